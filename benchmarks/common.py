"""What the benchmark scripts share: problems as PyTorch sees them, and the halconv command."""

import argparse
import json
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F

ROOT = Path(__file__).resolve().parent.parent

# Measurements by row and by column. One that could not be made is None.
Times = dict[str, dict[str, Any]]

# The GPU MODE task conv2d_v2, as (n, c = o, h = w, k).
TESTS = [(1, 16, 32, 4), (2, 16, 32, 4), (1, 32, 64, 4), (2, 32, 64, 8), (1, 64, 128, 8)]
BENCHMARKS = [(4, 64, 128, 8), (4, 64, 128, 16), (2, 128, 256, 16), (1, 128, 256, 32)]


def square_problem(n: int, c: int, size: int, k: int) -> str:
    return f"n={n},c={c},h={size},w={size},o={c},k={k}"


def numbers(text: str, count: int) -> list[int]:
    """Expands "1" or "1x2" to `count` numbers."""
    given = [int(word) for word in text.split("x")]
    return [given[i * len(given) // count] for i in range(count)]


@dataclass
class Convolution:
    """Random operands for a problem string with explicit padding, as halconv prints it."""

    fields: dict[str, str]
    input: torch.Tensor
    weight: torch.Tensor
    bias: torch.Tensor | None
    grad_output: torch.Tensor | None = None  # For a gradient.

    @classmethod
    def random(cls, problem: str, device: str) -> "Convolution":
        fields = {"stride": "1", "padding": "0", "dilation": "1", "groups": "1", "bias": "0"}
        fields |= {"dtype": "float32", "layout": "nchw", "op": "forward", "padding_mode": "zeros"}
        fields.update(dict(field.split("=") for field in problem.split(",")))
        n, c, h, w, o, groups = (int(fields[key]) for key in ("n", "c", "h", "w", "o", "groups"))
        dtype = getattr(torch, fields["dtype"])
        layout = {"nchw": torch.contiguous_format, "nhwc": torch.channels_last}[fields["layout"]]

        def normal(*shape: int) -> torch.Tensor:
            return torch.randn(shape, dtype=dtype, device=device).to(memory_format=layout)

        made = cls(
            fields,
            normal(n, c, h, w),
            normal(o, c // groups, *numbers(fields["k"], 2)),
            torch.randn(o, dtype=dtype, device=device) if fields["bias"] == "1" else None,
        )
        if fields["op"] != "forward":
            shapes_only = cls(fields, made.input.to("meta"), made.weight.to("meta"), None)
            made.grad_output = normal(*shapes_only.forward().shape)
        return made

    def with_pytorch(self) -> torch.Tensor:
        if self.grad_output is None:
            return self.forward()
        top, bottom, left, right = numbers(self.fields["padding"], 4)
        if top != bottom or left != right:
            raise SystemExit("PyTorch's gradients take only the same padding on opposite sides")
        of_weight = self.fields["op"] == "weight_gradient"
        found: torch.Tensor = torch.ops.aten.convolution_backward(
            self.grad_output, self.input, self.weight, None, numbers(self.fields["stride"], 2),
            (top, left), numbers(self.fields["dilation"], 2), False, (0, 0),
            int(self.fields["groups"]), (not of_weight, of_weight, False),
        )[of_weight]  # fmt: skip
        return found

    def forward(self) -> torch.Tensor:
        top, bottom, left, right = numbers(self.fields["padding"], 4)
        mode = self.fields["padding_mode"].replace("zeros", "constant")
        even = top == bottom and left == right and mode == "constant"
        return F.conv2d(
            self.input if even else F.pad(self.input, (left, right, top, bottom), mode),
            self.weight,
            self.bias,
            numbers(self.fields["stride"], 2),
            (top, left) if even else 0,
            numbers(self.fields["dilation"], 2),
            int(self.fields["groups"]),
        )

    def with_halconv(self, command: str, device: str, numerics: str = "ordered") -> torch.Tensor:
        """For a problem with no options. The result is on the CPU."""
        with tempfile.TemporaryDirectory() as directory:
            x, w, y = (str(Path(directory) / f"{name}.npy") for name in "xwy")
            np.save(x, self.input.cpu().numpy())
            np.save(w, self.weight.cpu().numpy())
            files = ("--input", x, "--weight", w, "--output", y)
            halconv_json(command, "run", *files, "--device", device, "--numerics", numerics)
            return torch.from_numpy(np.load(y))


def configure_cudnn(mode: str) -> None:
    """The default mode is deterministic. `best` and `tf32` let cuDNN time its algorithms.

    `untimed` is PyTorch as it comes, in which cuDNN chooses by its own rules. PyTorch remembers
    a choice by the settings for determinism and TF32, so `best` and `untimed` differ in those.
    """
    torch.backends.cudnn.deterministic = mode == "default"
    torch.backends.cudnn.benchmark = mode in ("best", "tf32")
    torch.backends.cudnn.allow_tf32 = mode in ("tf32", "untimed")
    torch.backends.cuda.matmul.allow_tf32 = mode == "tf32"


def print_times(times: Times) -> None:
    columns = list(dict.fromkeys(column for row in times.values() for column in row))
    print("".join(f"{column:>{max(len(column) + 2, 11)}}" for column in columns))
    for label, row in times.items():
        cells = ("-" if row.get(each) is None else f"{row[each]:.4g}" for each in columns)
        widths = (max(len(column) + 2, 11) for column in columns)
        print("".join(map(str.rjust, cells, widths)), "", label, flush=True)


def add_halconv_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--halconv", default=str(ROOT / "build/bin/halconv"), help="the command")


def halconv_json(command: str, *arguments: str) -> Iterator[dict[str, Any]]:
    done = subprocess.run([command, *arguments, "--json"], stdout=subprocess.PIPE, text=True)
    if done.returncode != 0:
        raise SystemExit(f"{done.stdout}halconv exited with {done.returncode}")
    return (json.loads(line) for line in done.stdout.splitlines())
