"""A bounded cache of plans, by all that decides one."""

import contextlib
import contextvars
import functools
import numbers
import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from . import _core
from ._operations import (
    FORWARD,
    INPUT_GRADIENT,
    NAMES,
    TRANSPOSED,
    Shape,
    Size,
    check_mask,
    check_shapes,
    forward_shapes,
    is_channels_last,
    strides_for,
)
from ._options import (
    NUMERICS,
    PADDING_MODES,
    ForGradients,
    Options,
    changed,
    for_gradients,
    read_options,
)
from ._threads import Threads
from ._types import TYPES, check_same_type, check_type, name_of

# An array's shape, its strides in elements, its CUDA device or -1, and its dtype.
Layout = tuple[tuple[int, ...], tuple[int, ...], int, Any]
# Those of the two operands, the bias and the output, the last two if they are given. A call with
# `where` adds that of its mask.
Layouts = tuple[Layout | None, ...]


class Planned(NamedTuple):
    run: Callable[[int, int, int, int, int, int, int], None]  # A method of `plan`.
    device: int
    output_shape: tuple[int, ...]
    output_strides: tuple[int, ...]  # For one that is yet to be made.
    dtype: Any  # As the arrays' framework has it.
    workspace_size: int
    plan: _core.Plan
    for_gradients: ForGradients


def _device_name(device: int) -> str:
    return "the CPU" if device < 0 else f"cuda:{device}"


def _check_device(name: str, device: int, leader: str, wanted: int) -> None:
    if device != wanted:
        here, there = _device_name(device), _device_name(wanted)
        raise ValueError(f"{name} is on {here} but {leader} is on {there}")


def _in_front(values: Sequence[int], filler: int) -> tuple[int, ...]:
    return (filler,) * (4 - len(values)) + tuple(values)


def problem_for(
    operation: int, first: Shape, second: Shape, size: Size, options: Options, dtype: Any
) -> _core.Problem:
    input, weight, _ = forward_shapes(operation, first, second, size)
    return _core.make_problem(
        _in_front(input, 1),
        weight,
        options.stride,
        None if isinstance(options.padding, str) else options.padding,
        options.dilation,
        options.groups,
        INPUT_GRADIENT if operation == TRANSPOSED else operation,
        options.clamp,
        PADDING_MODES.index(options.padding_mode),
        TYPES.index(name_of(dtype)),
    )


def make_plan(
    operation: int,
    layouts: Layouts,
    size: Size,
    threads: Threads | None,
    options: Options,
    follows_layout: bool,
    workspace_limit: int = 0,
    epilogue: str | None = None,
) -> Planned:
    """With `follows_layout`, a channels-last operand gives a channels-last result by default."""
    first, second, bias, out, *masks = layouts
    assert first is not None and second is not None
    device, dtype, names = first[2], first[3], NAMES[operation]
    for name, layout in zip(names, layouts, strict=False):
        if layout is None:
            continue
        check_type(name, layout[3])
        check_same_type(name, layout[3], names[0], dtype)
        _check_device(name, layout[2], names[0], device)
    check_shapes(operation, first[0], second[0], bias and bias[0], size, options)

    problem = problem_for(operation, first[0], second[0], size, options, dtype)
    shape = problem.output_shape()[-len(size or first[0]) :]
    if out is not None and tuple(out[0]) != shape:
        raise ValueError(f"out has shape {tuple(out[0])} but the result has {shape}")
    for mask in filter(None, masks):
        check_mask(mask[0], mask[3], shape)
        _check_device("where", mask[2], names[0], device)
        steps = [0 if length == 1 else step for length, step in zip(*mask[:2], strict=True)]
        problem.set_mask(_in_front(steps, 0), out is not None)
        options = changed(options, benchmark=False)  # Its time depends on the mask's values.

    first_last, second_last = is_channels_last(*first[:2]), is_channels_last(*second[:2])
    last = options.channels_last
    if last is None:
        last = follows_layout and (first_last or second_last)
    options = changed(options, channels_last=last and len(shape) == 4)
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
        *(threads or (0, 0)),
        epilogue,
    )
    later = for_gradients(options, first_last, second_last)
    return Planned(plan.run, device, shape, made, dtype, plan.workspace_size, plan, later)


def _is_constant(value: Any) -> bool:
    """Only what cannot change may be a key. A tensor can, and is hashed by its identity."""
    if isinstance(value, tuple):
        return all(map(_is_constant, value))
    return value is None or isinstance(value, (numbers.Number, str))


@functools.lru_cache(maxsize=512)
def _make(
    operation: int,
    layouts: Layouts,
    size: Size,
    options: Options,
    threads: Threads | None,
    follows_layout: bool,
    *_: Any,
) -> Planned:
    """The last arguments are only part of the key."""
    if not _is_constant(options):
        raise TypeError("an option is neither a number nor a string")
    return make_plan(operation, layouts, size, threads, read_options(options), follows_layout)


@functools.lru_cache(maxsize=128)
def separable_plan(
    images: Layout,
    filter_size: Size,
    options: Options,
    long_sums: bool,
    threads: Threads | None,
    _context: int,
) -> Planned:
    """A plan for a separable filter on planes of one channel."""
    options = read_options(options)
    shape, strides, device, dtype = images
    problem = problem_for(FORWARD, shape, (1, 1, *filter_size), (), options, dtype)
    problem.separable, problem.long_sums = True, long_sums
    layouts = strides, (0, 0, 0, 1), None, None
    numerics = NUMERICS.index(options.numerics)
    plan = _core.make_plan(
        problem, layouts, device, numerics, None, 0, False, 0, *(threads or (0, 0)), None
    )
    size, unused = problem.output_shape(), for_gradients(options, False, False)
    return Planned(
        plan.run, device, size, strides_for(size, False), dtype, plan.workspace_size, plan, unused
    )


def load_kernels(directory: str | os.PathLike[str]) -> list[str]:
    """Offers the winners of a directory from `halconv tune` to later calls. Gives their names.

    Each is chosen for the problem that it won on, on the same device with as many threads, and
    `kernel=` takes it anywhere. They are native code, so load only a directory that you trust.

    Raises:
        ValueError: A winner is damaged, or for another processor. None has been loaded.
    """
    names = _core.load_kernels(os.path.expanduser(directory))
    _make.cache_clear()
    separable_plan.cache_clear()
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
    options: Options,
    device: int,
    threads: Threads | None,
    follows_layout: bool,
) -> Planned:
    """`device` is the first operand's, and `threads` is None for a GPU."""
    # A plan must not outlive its CUDA context, or serve another.
    context = 0 if device < 0 else _core.cuda_context_id(device)
    make: Callable[..., Planned] = _make
    try:
        # With the types, a stride of 1.0 or True is refused even after a call with 1.
        planned = make(
            operation, layouts, size, options, threads, follows_layout, context,
            type(options.stride), type(options.padding), type(options.dilation),
            type(options.groups), type(options.rtol), type(options.benchmark),
        )  # fmt: skip
    except TypeError:  # An option is not a constant. If the fault is another, this raises it again.
        options = read_options(options)
        planned = make(operation, layouts, size, options, threads, follows_layout, context)
    if (kernels := _kernels_used.get()) is not None:
        kernels.append(planned.plan.kernel)
    return planned
