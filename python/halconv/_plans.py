"""A bounded cache of plans, by all that decides one."""

import functools
import math
from typing import NamedTuple

from . import _core
from ._options import NAMES, Spelled, check_shapes, read_options
from ._threads import Threads, threads_for

# An array's shape, its strides in elements, and its CUDA device or -1.
Layout = tuple[tuple[int, ...], tuple[int, ...], int]
# Those of the input, weight, bias and output, the last two if they are given.
Layouts = tuple[Layout | None, ...]


class Planned(NamedTuple):
    plan: _core.Plan
    output_shape: tuple[int, ...]
    output_strides: tuple[int, ...]  # Of a dense one.
    workspace_size: int


def _device_name(device: int) -> str:
    return "the CPU" if device < 0 else f"cuda:{device}"


def _in_front(values: tuple[int, ...], filler: int) -> tuple[int, ...]:
    return (filler,) * (4 - len(values)) + tuple(values)


# Typed, so that a stride of 1.0 or True is refused even after a call with 1.
@functools.lru_cache(maxsize=512, typed=True)
def _make(layouts: Layouts, threads: Threads, context: int, *spelled: object) -> Planned:
    """`context` is only a key: a plan must not outlive its CUDA context, or serve another."""
    options = read_options(spelled)  # type: ignore[arg-type]
    input, weight, bias, out = layouts
    assert input is not None and weight is not None
    device = input[2]
    for name, layout in zip(NAMES, layouts, strict=True):
        if layout is not None and layout[2] != device:
            raise ValueError(
                f"{name} is on {_device_name(layout[2])} but input is on {_device_name(device)}"
            )
    check_shapes(input[0], weight[0], bias and bias[0], options.groups)

    padding = None if isinstance(options.padding, str) else options.padding
    problem = _core.make_problem(
        _in_front(input[0], 1), weight[0], options.stride, padding, options.dilation, options.groups
    )
    shape = problem.output_shape()[-len(input[0]) :]
    if out is not None and tuple(out[0]) != shape:
        raise ValueError(f"out has shape {tuple(out[0])} but the result has {shape}")

    strides = (
        _in_front(input[1], 0),
        weight[1],
        bias and (*bias[1], 0, 0, 0),
        out and _in_front(out[1], 0),
    )
    plan = _core.make_plan(
        problem, strides, device, options.numerics == "fast", options.kernel, options.rtol, *threads
    )
    dense = tuple(
        math.prod(max(size, 1) for size in shape[axis + 1 :]) for axis in range(len(shape))
    )
    return Planned(plan, shape, dense, plan.workspace_size)


def plan_for(layouts: Layouts, spelled: Spelled, device: int, is_tensor: bool = False) -> Planned:
    """`device` is the input's."""
    threads = threads_for(is_tensor) if device < 0 else (0, 0)
    context = 0 if device < 0 else _core.cuda_context_id(device)
    try:
        return _make(layouts, threads, context, *spelled)
    except TypeError:  # A list cannot be a key. If the fault is another, this raises it again.
        return _make(layouts, threads, context, *read_options(spelled))
