"""The custom operators `halconv::*`, through which tracers and torch.func see a call."""

import functools
import importlib
import math
import sys
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad
from torch.utils import flop_counter

from .._operations import (
    FORWARD,
    INPUT_GRADIENT,
    NAMES,
    WEIGHT_GRADIENT,
    Size,
    check_shapes,
    forward_shapes,
    output_shape,
)
from .._options import Options, changed, for_gradients, read_options
from .._types import check_same_type
from . import _autocast, _internals, _onnx
from ._derivatives import any_requires_grad, gradients, through_clamp
from ._elements import check_tensor, has_channels_last
from ._launch import launch

# Stored models hold these, so they may only gain arguments at their ends. Images are 4-D, and the
# padding is (top, bottom, left, right), or empty for "same", which depends on the image's size.
_SCHEMAS = (
    ("conv2d", "Tensor input, Tensor weight, Tensor? bias"),
    ("conv2d_input", "Tensor grad_output, Tensor weight, Tensor? bias, SymInt[] input_size"),
    ("conv2d_weight", "Tensor input, Tensor grad_output, SymInt[] weight_size"),
)
OPTIONS = (  # The fields of Options, in their order.
    "SymInt[] stride, SymInt[] padding, SymInt[] dilation, SymInt groups, str numerics, "
    'str? kernel, float rtol=0., str gradients="halconv", float[]? clamp=None, '
    'bool channels_last=False, str padding_mode="zeros", bool benchmark=False'
)
library = torch.library.Library("halconv", "DEF")
for _name, _operands in _SCHEMAS:
    library.define(
        f"{_name}({_operands}, {OPTIONS}) -> Tensor", tags=(torch.Tag.pt2_compliant_tag,)
    )
_packets = [getattr(torch.ops.halconv, name) for name, _ in _SCHEMAS]
OPERATORS = tuple(packet.default for packet in _packets)
_CLAMP = Options._fields.index("clamp")
_DEFAULTS = read_options(Options(channels_last=False))


def with_layout(options: Options, first: Any, second: Any) -> Options:
    """An operator is told its result's layout, since the graph around it may depend on that."""
    last = options.channels_last
    if last is None:
        last = has_channels_last(first) or has_channels_last(second)
    return changed(options, channels_last=last and first.dim() == 4)


def to_arguments(options: Options) -> tuple[Any, ...]:
    """The arguments that OPTIONS declares, from options that have been read and have a layout."""
    stride, padding, *rest = options
    return stride, () if isinstance(padding, str) else padding, *rest


def from_arguments(arguments: Sequence[Any]) -> Options:
    """The reverse. The dispatcher leaves out the last ones if they have their default values."""
    values: list[Any] = [*arguments, *_DEFAULTS[len(arguments) :]]
    values[:3] = tuple(values[0]), tuple(values[1]) or "same", tuple(values[2])
    values[_CLAMP] = values[_CLAMP] and tuple(values[_CLAMP])
    return Options(*values)


def arguments_for(
    operation: int, first: Any, second: Any, bias: Any, size: Any, options: Options
) -> tuple[Any, ...]:
    rest = ((bias,), (bias, list(size)), (list(size),))[operation]
    return first, second, *rest, *to_arguments(options)


def _call(operation: int, *call: Any) -> Tensor:
    result: Tensor = OPERATORS[operation](*arguments_for(operation, *call))
    return result


def unpack(operation: int, arguments: tuple[Any, ...]) -> tuple[Any, ...]:
    """The reverse of `arguments_for`."""
    first, second, *rest = arguments
    bias = None if operation == WEIGHT_GRADIENT else rest.pop(0)
    size = () if operation == FORWARD else tuple(rest.pop(0))
    return operation, first, second, bias, size, from_arguments(rest)


def read_call(function: Any, arguments: tuple[Any, ...]) -> tuple[Any, ...] | None:
    """The same for a call that a dispatch mode sees, or None if it is not one of halconv's."""
    return unpack(OPERATORS.index(function), arguments) if function in OPERATORS else None


def _run(
    operation: int, first: Any, second: Any, bias: Any, size: Size, options: Options
) -> Tensor:
    for name, tensor in zip(NAMES[operation], (first, second, bias), strict=False):
        if tensor is not None:
            check_tensor(name, tensor)
    result: Tensor = launch(operation, first, second, bias, size, None, options)
    return result


def _fake(
    operation: int, first: Tensor, second: Any, _: Any, size: Size, options: Options
) -> Tensor:
    if _internals.INDUCTOR in sys.modules:  # It is slow to import, so we wait until it is in use.
        importlib.import_module("._inductor", __package__)
    shape = size or output_shape(first.shape, second.shape, options)
    layout = torch.channels_last if options.channels_last else torch.contiguous_format
    return torch.empty(shape, dtype=first.dtype, device=first.device, memory_format=layout)


class _Differentiable(_internals.SingleLevelFunction):
    """The operators' gradients. `register_autograd` would drop tangents, and refuse torch.func.

    The dispatcher has already peeled off all but one of torch.func's transforms, as it does for a
    built-in operator. A plain autograd.Function would try to handle them again.
    """

    @staticmethod
    def forward(
        ctx: Any, first: Tensor, second: Tensor, bias: Any, call: Any, forward_mode: bool
    ) -> Any:
        ctx.operation, size, options = call
        ctx.for_gradients = for_gradients(
            options, has_channels_last(first), has_channels_last(second)
        )
        # `apply` has switched both modes off, but an outer transform still needs them.
        with (
            torch.enable_grad(),
            _internals.set_forward_mode_enabled(forward_mode),
            _internals.below_autograd(),
        ):
            result = _call(ctx.operation, first, second, bias, size, options)
        ctx.save_for_backward(first, second, None if options.clamp is None else result)
        return result

    @staticmethod
    def backward(ctx: Any, g: Tensor) -> tuple[Tensor | None, ...]:
        saved, needed = ctx.saved_tensors, ctx.needs_input_grad
        with _autocast.suspended(g):
            found = gradients(through_operator, ctx.operation, saved, g, ctx.for_gradients, needed)
        return (*found, None, None)


def _differentiate(
    operation: int, first: Any, second: Any, bias: Any, size: Size, options: Options
) -> Any:
    """Adds the forward mode. A Function's own `jvp` would give zeros when that mode is nested."""
    if _onnx.is_exporting():  # Its exporter is going over a program that holds the operators.
        return _onnx.convolve(operation, first, second, bias, size, options)

    def record(
        first: Tensor, second: Tensor, bias: Tensor | None, options: Options = options
    ) -> Any:
        if not (torch.is_grad_enabled() and any_requires_grad(first, second, bias)):
            with _internals.below_autograd():
                return _call(operation, first, second, bias, size, options)
        forward_mode = _internals.is_forward_mode_enabled()
        with _internals.allowing_single_level_functions():
            return _Differentiable.apply(
                first, second, bias, (operation, size, options), forward_mode
            )

    if not _internals.may_have_tangents():
        return record(first, second, bias)
    (first, of_first), (second, of_second), (bias, of_bias) = (
        (None, None) if each is None else forward_ad.unpack_dual(each)
        for each in (first, second, bias)
    )
    result = record(first, second, bias)
    clamp, linear = options.clamp, changed(options, clamp=None)
    terms = [] if of_bias is None else [of_bias[:, None, None].expand_as(result)]
    if of_first is not None:
        terms.append(record(of_first, second, None, linear))
    if of_second is not None:
        terms.append(record(first, of_second, None, linear))
    if not terms:
        return result
    tangent: Any = sum(terms)
    return forward_ad.make_dual(result, through_clamp(tangent, result, clamp) if clamp else tangent)


def _with_shortcut(operation: int, dispatch: Callable[..., Any]) -> Callable[..., Any]:
    """Compiled code calls the operators on plain tensors, which the dispatcher would only delay."""

    @functools.wraps(dispatch)
    def call(*arguments: Any, **named: Any) -> Any:
        if not (named or _internals.is_in_function_mode() or _internals.is_any_autocast_enabled()):
            _, first, second, bias, size, options = unpack(operation, arguments)
            if not (
                _internals.needs_operator(first, second, bias)
                or (torch.is_grad_enabled() and any_requires_grad(first, second, bias))
            ):
                return launch(operation, first, second, bias, size, None, options)
        return dispatch(*arguments, **named)

    return call


def _under_autocast(operation: int, first: Any, second: Any, bias: Any, *rest: Any) -> Tensor:
    operands = _autocast.cast(first, second, bias)
    with torch.autocast(first.device.type, enabled=False):
        return _call(operation, *operands, *rest)


def _vmap(operation: int, info: Any, axes: tuple[Any, ...], *arguments: Any) -> tuple[Tensor, int]:
    """More images join the batch. Anything else is a loop, which keeps each sample's bits."""
    _, first, second, bias, size, options = unpack(operation, arguments)
    axes = (*axes[:2], None if bias is None else axes[2])
    if operation != WEIGHT_GRADIENT and axes[1] is None and axes[2] is None:
        images = first.movedim(axes[0], 0)
        size = size and (images.shape[0] * size[0], *size[1:])
        result = _call(operation, images.flatten(0, 1), second, bias, size, options)
        return result.unflatten(0, images.shape[:2]), 0
    results = []
    for i in range(info.batch_size):
        a, b, c = (
            each if axis is None else each.select(axis, i)
            for each, axis in zip((first, second, bias), axes, strict=True)
        )
        results.append(_call(operation, a, b, c, size, options))
    return torch.stack(results), 0


def _flops(operation: int, first: Any, second: Any, *_: Any, out_val: Any, **__: Any) -> Any:
    shapes = forward_shapes(operation, first.shape, second.shape, out_val.shape)
    return 2 * math.prod(shapes[2] or out_val.shape) * math.prod(shapes[1][1:])


def _register(operation: int, name: str) -> None:
    def unpacking(function: Any) -> Any:
        return lambda *arguments: function(*unpack(operation, arguments))

    for key, kernel in (
        ("CPU", _run),
        ("CUDA", _run),
        ("Autograd", _differentiate),
        ("AutocastCPU", _under_autocast),
        ("AutocastCUDA", _under_autocast),
    ):
        library.impl(name, unpacking(kernel), key)
    torch.library.register_fake(f"halconv::{name}", unpacking(_fake), lib=library)
    if hasattr(torch.library, "register_vmap"):  # PyTorch 2.4 loops, with a warning.
        rule = functools.partial(_vmap, operation)
        torch.library.register_vmap(f"halconv::{name}", rule, lib=library)
    _internals.wrap_dispatcher(OPERATORS[operation], functools.partial(_with_shortcut, operation))
    flop_counter.flop_registry[_packets[operation]] = functools.partial(_flops, operation)


for _operation, (_name, _operands) in enumerate(_SCHEMAS):
    _register(_operation, _name)


def _teach_flop_counters() -> None:
    """A counter copies the formulas when it is made, which may be before this import."""
    for mode in _internals.dispatch_modes():
        formulas = getattr(getattr(mode, "counter", mode), "flop_registry", {})
        for packet in _packets:
            formulas.setdefault(packet, flop_counter.flop_registry[packet])


def through_operator(
    operation: int, first: Tensor, second: Any, bias: Any, size: Size, out: Any, options: Options
) -> Tensor:
    options, names = read_options(options), NAMES[operation]
    first, second, bias = _autocast.cast(first, second, bias, out)
    for i, tensor in enumerate((first, second, bias, out)):
        if tensor is None and i > 1:
            continue
        name = names[i]
        check_tensor(name, tensor)
        check_same_type(name, tensor.dtype, names[0], first.dtype)
        if tensor.device != first.device:
            raise ValueError(f"{name} is on {tensor.device} but {names[0]} is on {first.device}")
        if out is not None and tensor.requires_grad and torch.is_grad_enabled():
            raise ValueError(f"out= cannot record a gradient, but {name} requires one")
    options = with_layout(options, first, second)
    bias_shape = None if bias is None else bias.shape
    check_shapes(operation, first.shape, second.shape, bias_shape, size, options)

    if not torch.compiler.is_dynamo_compiling():
        _teach_flop_counters()
    if operation not in (FORWARD, WEIGHT_GRADIENT):
        operation = INPUT_GRADIENT
    if out is None:
        return _call_on_any_rank(operation, first, second, bias, size, options)
    with _autocast.suspended(first):
        return deliver(_call_on_any_rank(operation, first, second, bias, size, options), out)


def _call_on_any_rank(
    operation: int, first: Tensor, second: Tensor, bias: Any, size: Size, options: Options
) -> Tensor:
    call = _onnx.convolve if _onnx.is_exporting() else _call
    if first.dim() == 4:
        return call(operation, first, second, bias, size, options)
    if operation == WEIGHT_GRADIENT:
        return call(operation, first[None], second[None], None, size, options)
    return call(operation, first[None], second, bias, size and (1, *size), options).squeeze(0)


def deliver(result: Tensor, out: Any) -> Tensor:
    if out is None:
        return result
    if out.shape != result.shape:
        raise ValueError(
            f"out has shape {tuple(out.shape)} but the result has {tuple(result.shape)}"
        )
    return out.copy_(result)  # type: ignore[no-any-return, unused-ignore]
