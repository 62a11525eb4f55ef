"""A bounded cache of plans, by all that decides one."""

import contextlib
import contextvars
import functools
import os
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from . import _core
from ._operations import (
    INPUT_GRADIENT,
    NAMES,
    TRANSPOSED,
    Size,
    check_shapes,
    forward_shapes,
    strides_for,
)
from ._options import NUMERICS, PADDING_MODES, Options, Spelled, read_options
from ._threads import Threads, threads_for

# An array's shape, its strides in elements, and its CUDA device or -1.
Layout = tuple[tuple[int, ...], tuple[int, ...], int]
# Those of the two operands, the bias and the output, the last two if they are given.
Layouts = tuple[Layout | None, ...]


class Planned(NamedTuple):
    plan: _core.Plan
    output_shape: tuple[int, ...]
    output_strides: tuple[int, ...]  # For one that is yet to be made.
    workspace_size: int


def _device_name(device: int) -> str:
    return "the CPU" if device < 0 else f"cuda:{device}"


def _in_front(values: Sequence[int], filler: int) -> tuple[int, ...]:
    return (filler,) * (4 - len(values)) + tuple(values)


def make_plan(
    operation: int,
    layouts: Layouts,
    size: Size,
    threads: Threads,
    options: Options,
    workspace_limit: int = 0,
) -> Planned:
    first, second, bias, out = layouts
    assert first is not None and second is not None
    device, names = first[2], NAMES[operation]
    for name, layout in zip(names, layouts, strict=True):
        if layout is not None and layout[2] != device:
            here, there = _device_name(layout[2]), _device_name(device)
            raise ValueError(f"{name} is on {here} but {names[0]} is on {there}")
    check_shapes(operation, first[0], second[0], bias and bias[0], size, options)

    input, weight, _ = forward_shapes(operation, first[0], second[0], size)
    problem = _core.make_problem(
        _in_front(input, 1),
        weight,
        options.stride,
        None if isinstance(options.padding, str) else options.padding,
        options.dilation,
        options.groups,
        INPUT_GRADIENT if operation == TRANSPOSED else operation,
        options.clamp,
        PADDING_MODES.index(options.padding_mode),
    )
    shape = problem.output_shape()[-len(size or input) :]
    if out is not None and tuple(out[0]) != shape:
        raise ValueError(f"out has shape {tuple(out[0])} but the result has {shape}")

    made = strides_for(shape, options.channels_last)
    strides = (
        _in_front(first[1], 0),
        _in_front(second[1], 0),
        bias and (*bias[1], 0, 0, 0),
        _in_front(out[1] if out else made, 0),
    )
    plan = _core.make_plan(
        problem,
        strides,
        device,
        NUMERICS.index(options.numerics),
        options.kernel,
        options.rtol,
        options.benchmark,
        workspace_limit,
        *threads,
    )
    return Planned(plan, shape, made, plan.workspace_size)


# Typed, so that a stride of 1.0 or True is refused even after a call with 1.
@functools.lru_cache(maxsize=512, typed=True)
def _make(
    operation: int, layouts: Layouts, size: Size, threads: Threads, context: int, *spelled: object
) -> Planned:
    """`context` is only a key: a plan must not outlive its CUDA context, or serve another."""
    return make_plan(operation, layouts, size, threads, read_options(spelled))


def load_kernels(directory: str | os.PathLike[str]) -> list[str]:
    """Offers the winners of a directory from `halconv tune` to later calls. Gives their names.

    Each is chosen for the problem that it won on, on the same device with as many threads, and
    `kernel=` takes it anywhere. They are native code, so load only a directory that you trust.

    Raises:
        ValueError: A winner is damaged, or for another processor. None has been loaded.
    """
    names = _core.load_kernels(os.path.expanduser(directory))
    _make.cache_clear()
    return names


_kernels_used = contextvars.ContextVar[list[str] | None]("kernels_used", default=None)


@contextlib.contextmanager
def kernels_used() -> Iterator[list[str]]:
    """Collects the names of the kernels that this thread's calls use."""
    kernels: list[str] = []
    token = _kernels_used.set(kernels)
    try:
        yield kernels
    finally:
        _kernels_used.reset(token)


def plan_for(
    operation: int,
    layouts: Layouts,
    size: Size,
    spelled: Spelled,
    device: int,
    is_tensor: bool = False,
) -> Planned:
    """`device` is the first operand's."""
    threads = threads_for(is_tensor) if device < 0 else (0, 0)
    context = 0 if device < 0 else _core.cuda_context_id(device)
    try:
        planned = _make(operation, layouts, size, threads, context, *spelled)
    except TypeError:  # A list cannot be a key. If the fault is another, this raises it again.
        planned = _make(operation, layouts, size, threads, context, *read_options(spelled))
    if (kernels := _kernels_used.get()) is not None:
        kernels.append(planned.plan.kernel)
    return planned
