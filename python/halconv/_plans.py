"""A bounded cache of plans, by all that decides one."""

import functools
import math
from typing import NamedTuple

from . import _core
from ._options import NAMES, Spelled, check_shapes, read_options

# An array's shape, its strides in elements, and its CUDA device or -1.
Layout = tuple[tuple[int, ...], tuple[int, ...], int]
# Those of the input, weight, bias and output, the last two if they are given.
Layouts = tuple[Layout | None, ...]

_threads = 0


class Planned(NamedTuple):
    plan: _core.Plan
    output_shape: tuple[int, ...]
    output_strides: tuple[int, ...]  # Of a dense one.
    workspace_size: int


def set_num_threads(threads: int) -> None:
    """Sets how many threads a call on the CPU may use.

    0 restores the default: PyTorch's own number for its tensors, and otherwise as many as the
    process's affinity and CPU quota allow.
    """
    global _threads
    if not isinstance(threads, int) or not 0 <= threads <= 4096:
        raise ValueError(f"threads is {threads!r} but must be an int from 0 to 4096")
    _threads = threads


def _device_name(device: int) -> str:
    return "the CPU" if device < 0 else f"cuda:{device}"


def _in_front(values: tuple[int, ...], filler: int) -> tuple[int, ...]:
    return (filler,) * (4 - len(values)) + tuple(values)


# Typed, so that a stride of 1.0 or True is refused even after a call with 1.
@functools.lru_cache(maxsize=512, typed=True)
def _make(layouts: Layouts, threads: int, *spelled: object) -> Planned:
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

    padding = None if options.padding == "same" else options.padding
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
        problem, strides, device, options.numerics == "fast", options.kernel, threads
    )
    dense = tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
    return Planned(plan, shape, dense, plan.workspace_size)


def plan_for(layouts: Layouts, spelled: Spelled, default_threads: int = 0) -> Planned:
    try:
        return _make(layouts, _threads or default_threads, *spelled)
    except TypeError:  # A list cannot be a key. If the fault is another, this raises it again.
        return _make(layouts, _threads or default_threads, *read_options(spelled))
