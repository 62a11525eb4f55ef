"""Times one problem with halconv and with its peers, on the same tensors and by one method."""

import functools
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import torch
from common import Convolution, halconv_json, numbers
from names import OPERATIONS
from peers import median_ms, peer_ms

import halconv

# The columns that are halconv's, with their numerics. `prepared` runs a `halconv.Plan`.
OURS = {"ordered": "ordered", "fast": "fast", "halconv tf32": "tf32", "prepared": "fast"}
# How far halconv's result may be from PyTorch's, in the L2 norm. Both round, in their own orders.
TOLERANCES = {"float64": 1e-11, "float32": 2e-3, "float16": 4e-3, "bfloat16": 2e-2}


def listed(command: str, *selection: str) -> dict[str, str]:
    """A suite's problems, or the given ones, in full. A label is a name and an operation."""
    rows = halconv_json(command, "bench", *selection, "--list")
    return {
        f"{row['name']} {operation_of(row['problem'])}" if row["name"] else row["problem"]: (
            row["problem"]
        )
        for row in rows
    }


def operation_of(problem: str) -> str:
    return dict(field.split("=") for field in problem.split(",")).get("op", "forward")


def read_problems(file: Path) -> dict[str, int]:
    """Each line starts with a problem. A number after it says how many layers have that shape."""
    lines = [line.split() for line in file.read_text().splitlines() if not line.startswith("#")]
    return {
        problem: int(notes[0]) if notes and notes[0].isdigit() else 1
        for problem, *notes in filter(None, lines)
    }


def in_operations(problems: Iterable[str], operations: Sequence[str] = OPERATIONS) -> list[str]:
    return [f"{each},op={operation}" for each in problems for operation in operations]


def unbound_call(convolution: Convolution, column: str) -> Callable[..., torch.Tensor]:
    fields, x, w = convolution.fields, convolution.input, convolution.weight
    options: dict[str, Any] = {
        "stride": tuple(numbers(fields["stride"], 2)),
        "padding": tuple(numbers(fields["padding"], 4)),
        "dilation": tuple(numbers(fields["dilation"], 2)),
        "groups": int(fields["groups"]),
        "padding_mode": fields["padding_mode"],
        "numerics": OURS[column],
    }
    if column == "prepared":
        return functools.partial(halconv.Plan(tuple(x.shape), w, convolution.bias, **options), x)
    calls: dict[str, tuple[Any, ...]] = {
        "forward": (halconv.conv2d, x, w, convolution.bias),
        "input_gradient": (halconv.conv2d_input, x.shape, w, convolution.grad_output),
        "weight_gradient": (halconv.conv2d_weight, x, w.shape, convolution.grad_output),
    }
    function, *operands = calls[fields["op"]]
    return functools.partial(function, *operands, **options)


def halconv_call(convolution: Convolution, column: str) -> Callable[[], torch.Tensor]:
    """It writes to the same output each time."""
    call = unbound_call(convolution, column)
    return functools.partial(call, out=call())


def in_each_layout(problem: str, device: str) -> list[Convolution]:
    """PyTorch can be quicker on a depthwise or grouped layer if it gets NCHW tensors instead."""
    own = Convolution.random(problem, device)
    if own.fields["layout"] == "nchw" or own.fields["groups"] == "1":
        return [own]
    return [own, Convolution.random(problem.replace("nhwc", "nchw"), device)]


def error_of(got: torch.Tensor, expected: torch.Tensor | None, convolution: Convolution) -> float:
    """A large filter's direct sum would take long, so it gets a sample of a thousand outputs."""
    if expected is None and convolution.grad_output is None:
        sample = torch.rand(got.shape, device=got.device) < 1000 / got.numel()
        got, expected = got[sample], unbound_call(convolution, "ordered")(where=sample)[sample]
    elif expected is None:
        expected = unbound_call(convolution, "ordered")()
    return float(torch.dist(got.double(), expected.double()) / expected.double().norm())


def time_problem(problem: str, device: str, columns: Sequence[str]) -> dict[str, float | None]:
    """The milliseconds of each column, which is one of OURS or a peer in its better layout.

    halconv's results are checked against cuDNN's or oneDNN's, if that is a column. Otherwise they
    are checked against `ordered`.
    """
    layouts = in_each_layout(problem, device)
    convolution = layouts[0]
    times: dict[str, float | None] = dict.fromkeys(columns)
    expected = None
    for peer in (each for each in columns if each not in OURS):
        times[peer] = min(filter(None, (peer_ms(peer, each) for each in layouts)), default=None)
        if expected is None and peer in ("default", "best", "tf32", "onednn"):
            expected = convolution.with_pytorch()
    for column in (each for each in columns if each in OURS):
        if column == "prepared" and convolution.grad_output is not None:
            continue
        call = halconv_call(convolution, column)
        error = error_of(call(), expected, convolution)
        if not error < TOLERANCES[convolution.fields["dtype"]]:
            raise RuntimeError(f"{column} is off by {error:.3g} on {problem}")
        times[column] = median_ms(call, device)
    return times
