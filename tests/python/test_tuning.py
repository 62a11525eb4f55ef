"""Tuned kernels without a rebuild, and choice by measurement."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import halconv
import halconv.torch

ROOT = Path(__file__).resolve().parents[2]


def test_the_manual_goes_from_a_slow_problem_to_a_tuned_kernel(tmp_path):
    if "HALCONV_TEST_BUILD" not in os.environ:
        pytest.skip("tuning needs a build directory, which ./dev python-test gives")
    page = (ROOT / "docs/tuning.md").read_text().split("\n## ")[1]
    commands = "".join(re.findall(r"```sh\n(.*?)```", page, re.DOTALL))
    program = "".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL))
    (tmp_path / "build").symlink_to(os.environ["HALCONV_TEST_BUILD"])
    fewer = re.sub(r"--candidates \d+", "--candidates 2", commands)
    subprocess.run(["sh", "-ec", fewer], cwd=tmp_path, check=True)

    # Whether two candidates really win is no matter for a test, so the plan is made to lose.
    baselines = tmp_path / "tuning/baselines.jsonl"
    slow = json.loads(baselines.read_text()) | {"median_ms": 1e6, "min_ms": 1e6}
    baselines.write_text(json.dumps(slow))
    checks = """
import torch
assert np.array_equal(y, halconv.conv2d(x, w, **options, kernel=names[0]))
assert plan.kernel == names[0] and "measured" in plan.reason
exact = torch.conv2d(torch.from_numpy(x).double(), torch.from_numpy(w).double(), **options)
assert np.allclose(y, exact, rtol=1e-5)
"""
    subprocess.run([sys.executable, "-c", program + checks], cwd=tmp_path, check=True)


def test_a_directory_with_no_kernels_is_named(tmp_path):
    with pytest.raises(ValueError, match="has no working kernel"):
        halconv.load_kernels(tmp_path)


def test_benchmarking_keeps_ordered_bits_through_training(device, tmp_path):
    layer = halconv.torch.Conv2d(6, 10, 3, padding=1, device=device, benchmark=True)
    x = torch.randn(2, 6, 19, 23, device=device, requires_grad=True)

    def step():
        y = layer(x)
        return y, *torch.autograd.grad(y.square().sum(), (x, layer.weight, layer.bias))

    timed = step()
    assert "op=weight_gradient" in (tmp_path / "choices.tsv").read_text()
    exported = torch.export.export(layer, (x,)).module()
    assert torch.equal(exported(x), timed[0])
    layer.benchmark = False
    assert all(map(torch.equal, step(), timed))


def test_benchmark_must_be_a_bool():
    with pytest.raises(TypeError, match="benchmark must be True or False"):
        halconv.conv2d(torch.ones(1, 4, 4), torch.ones(1, 1, 1, 1), benchmark="yes")
