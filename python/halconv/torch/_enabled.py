"""Sends every convolution in a block of code to halconv, however the code calls it."""

import functools
import inspect
import operator
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor
from torch.compiler import is_dynamo_compiling
from torch.overrides import TorchFunctionMode

from .. import _lines
from .._operations import FORWARD, TRANSPOSED
from .._options import Numerics, Options, check_benchmark, check_numerics
from . import _internals, _tensors
from ._functions import READERS, Convolution
from ._races import Sketch, autocast_type, time_both_ways, why_not_faster


@dataclass
class EnabledReport:
    """What became of the convolutions in a block."""

    taken: int = 0  # Calls that halconv computed, apart from those in compiled code.
    skipped: dict[str, str] = field(default_factory=dict)  # The reason for each other kind of call.

    def __str__(self) -> str:
        lines = [f"took {self.taken} eager call(s), left {len(self.skipped)} kind(s) to PyTorch"]
        return "\n".join(lines + [f"  {call}: {why}" for call, why in self.skipped.items()])


class enabled(TorchFunctionMode):  # In lower case, as PyTorch names its own, such as no_grad.
    """Computes each 1-D and 2-D convolution in a `with` block, or a decorated function, by halconv.

    That includes transposed ones, and their gradients, even if those run after the block. A call
    that halconv cannot take goes to PyTorch. The first of those gives a warning, and `report` has
    them all. `halconv.conv2d` explains `numerics` and `rtol`.

    With `benchmark`, halconv chooses its kernels by timing. Under "fast" or "tf32" it also times
    PyTorch on each new shape, and leaves that shape to PyTorch unless halconv is quicker.
    """

    def __init__(
        self, numerics: Numerics = "ordered", rtol: float | None = None, benchmark: bool = False
    ) -> None:
        if callable(numerics):
            raise TypeError("as a decorator it needs its brackets: write @enabled()")
        check_numerics(numerics, rtol)
        check_benchmark(benchmark)
        self.numerics, self.rtol, self.benchmark = numerics, rtol, benchmark
        self.report, self._has_warned = EnabledReport(), False

    def __call__(self, function: Callable[..., Any]) -> Callable[..., Any]:
        if inspect.isgeneratorfunction(function):  # Its body runs later, a piece at a time.
            return _internals.in_context(lambda: self, function)

        @functools.wraps(function)
        def decorated(*args: Any, **kwargs: Any) -> Any:
            with self:
                return function(*args, **kwargs)

        return decorated

    def __torch_function__(
        self, func: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        if func not in READERS:  # Every other function in the block waits for these two lines.
            return func(*args, **kwargs) if kwargs else func(*args)
        kwargs = kwargs or {}
        call = READERS[func](*args, **kwargs)
        why, was_timed = _obstacle(call), False
        try:
            if why is None and self.benchmark and self.numerics != "ordered":
                why = _why_slower(_as_constants(call), self.numerics, self.rtol)
                was_timed = True
            if why is None:
                result = _compute(call, self.numerics, self.rtol, self.benchmark)
                if not is_dynamo_compiling():  # It would compile again for each new count.
                    self.report.taken += 1
                return result
        except (TypeError, ValueError) as refusal:  # If PyTorch refuses too, it says why itself.
            why, was_timed = str(refusal), False
        result = func(*args, **kwargs)
        self.report.skipped[_describe(call)] = why
        if not was_timed and (is_dynamo_compiling() or not self._has_warned):
            self._has_warned = True
            _warn(_describe(call), why)
        return result


def _compute(call: Convolution, numerics: Numerics, rtol: float | None, benchmark: bool) -> Any:
    axes, transposed, input, weight, bias, stride, padding, dilation, extra, groups = call
    options = Options(stride, padding, dilation, groups, numerics, None, rtol, benchmark=benchmark)
    if axes == 1:
        operation = TRANSPOSED if transposed else FORWARD
        return _lines.compute(operation, input, weight, bias, extra, None, options)
    if transposed:
        return _tensors.compute_sized(TRANSPOSED, input, weight, bias, extra, None, options)
    return _tensors.compute(FORWARD, input, weight, bias, (), None, options)


def _fixed(sizes: Any) -> tuple[int, ...]:
    """Where torch.compile keeps a size symbolic, this makes it compile for the present value."""
    return tuple([operator.index(size) for size in sizes])


def _as_constants(call: Convolution) -> tuple[Any, ...]:
    """The call without its tensors' values, in a form that torch.compile can hand to Python."""

    def constant(value: Any) -> Any:
        if not isinstance(value, Tensor):
            return tuple(value) if isinstance(value, list) else value
        wanted = value.requires_grad and torch.is_grad_enabled()
        return _fixed(value.shape), _fixed(value.stride()), value.dtype, value.device, wanted

    return tuple([constant(each) for each in call])


@torch.compiler.assume_constant_result
def _why_slower(constants: tuple[Any, ...], numerics: Numerics, rtol: float | None) -> str | None:
    call = Convolution(*constants)
    device = Sketch(*call.input).device
    if device.type not in ("cpu", "cuda") or _internals.is_recording():  # Nothing can be timed.
        return None
    return _race(call, numerics, rtol, autocast_type(device))


@functools.cache
def _race(call: Convolution, numerics: Numerics, rtol: float | None, cast: Any) -> str | None:
    # Neither another block nor a checkpoint's hooks may see these calls.
    hooks = torch.autograd.graph.saved_tensors_hooks(Tensor.detach, lambda tensor: tensor)
    with _internals.without_function_modes(), hooks:
        tensors = [each and Sketch(*each).without_gaps().fill() for each in call[2:5]]
        filled = call._replace(input=tensors[0], weight=tensors[1], bias=tensors[2])
        ours = functools.partial(_compute, filled, numerics, rtol, True)
        return why_not_faster(time_both_ways(filled.by_pytorch, ours, tensors, cast))


@torch.compiler.assume_constant_result  # Compiled code warns once, as it is compiled.
def _warn(call: str, why: str) -> None:
    # A compiled graph's own call comes by once more. From one place, Python shows that only once.
    message = f"halconv left {call} to PyTorch: {why}. The block's report lists any others."
    warnings.warn(message, stacklevel=1)


def _obstacle(call: Convolution) -> str | None:
    if call.axes not in (1, 2):
        return "halconv has only 1-D and 2-D convolutions"
    for tensor in (call.input, call.weight, call.bias):
        if isinstance(tensor, Tensor) and _internals.has_own_operators(tensor):
            return f"{type(tensor).__name__} is a kind of tensor with its own operators"
    return None


def _describe(call: Convolution) -> str:
    shape = "x".join([str(size) for size in _fixed(call.weight.shape)])
    return f"{call.name} with a {shape} weight of {call.input.dtype} on {call.input.device.type}"


def _as_in_this_block(function: Callable[..., Any]) -> Callable[..., Any]:
    """A checkpoint runs its function again in the backward pass, where no block is in force."""
    for mode in reversed(_internals.function_modes()):
        if isinstance(mode, enabled):
            function = mode(function)
    return function


_internals.wrap_checkpointed_functions(_as_in_this_block)
