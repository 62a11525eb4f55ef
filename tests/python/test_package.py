"""The installed wheel, and the examples that are written for it."""

import importlib.metadata
import json
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import halconv

ROOT = Path(__file__).resolve().parents[2]
FILES = {file.name: file for file in importlib.metadata.files("halconv")}


def test_it_comes_from_an_installation_with_its_types():
    assert ROOT / "python" not in Path(halconv.__file__).parents
    assert {"py.typed", "_core.pyi"} <= FILES.keys()
    assert halconv.__version__ == importlib.metadata.version("halconv")


def test_it_links_nothing_but_its_kernels_and_the_c_library():
    core = Path(halconv._core.__file__)
    for file in (core, core.with_name("halconv")):
        needed = re.findall(r"(lib\w+)\.so", subprocess.check_output(["ldd", file], text=True))
        assert "libhalconv_kernels" in needed
        needed = set(needed) - {"libhalconv_kernels"}
        assert "libc" in needed and needed <= {"libc", "libm", "libdl", "libpthread"}


def test_importing_it_imports_no_framework():
    code = "import halconv, sys; print({'torch', 'numpy', 'jax', 'cupy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_the_command_has_both_kinds_of_kernel():
    script = Path(sys.executable).with_name("halconv")
    lines = subprocess.check_output([script, "kernels", "--json"]).splitlines()
    assert {json.loads(line)["target"] for line in lines} == {"cpu", "cuda"}


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_the_manuals_examples_run(page):
    examples = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    assert examples
    subprocess.run([sys.executable, "-c", "\n".join(examples)], check=True)


TESTS = [(1, 16, 32, 4), (2, 16, 32, 4), (1, 32, 64, 4), (2, 32, 64, 8), (1, 64, 128, 8)]
BENCHMARKS = [(4, 64, 128, 8), (4, 64, 128, 16), (2, 128, 256, 16), (1, 128, 256, 32)]


@pytest.mark.parametrize(("n", "c", "size", "k"), TESTS + BENCHMARKS)
def test_the_submission_passes_the_tasks_check(device, n, c, size, k):
    if device == "cpu" and (n, c, size, k) not in TESTS:
        pytest.skip("the benchmarks' check needs cuDNN's own rounding")
    custom_kernel = runpy.run_path(str(ROOT / "examples/gpumode/submission.py"))["custom_kernel"]
    x, w = torch.randn(n, c, size, size, device=device), torch.randn(c, c, k, k, device=device)
    output = torch.full((n, c, size - k + 1, size - k + 1), torch.nan, device=device)
    assert custom_kernel((x, w, output)) is output
    torch.testing.assert_close(output, torch.conv2d(x, w), rtol=1e-3, atol=1e-3)
