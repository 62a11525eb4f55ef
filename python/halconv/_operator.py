"""The custom operators `halconv::*`, through which tracers and torch.func see a call."""

import functools
import math
from typing import Any

import torch
from torch import Tensor
from torch._functorch.utils import enable_single_level_autograd_function
from torch.autograd import forward_ad
from torch.utils import _python_dispatch, flop_counter

from . import _onnx
from ._derivatives import gradients, through_clamp
from ._launch import launch
from ._operations import (
    FORWARD,
    INPUT_GRADIENT,
    NAMES,
    WEIGHT_GRADIENT,
    Size,
    check_shapes,
    explicit_padding,
    forward_shapes,
    output_shape,
)
from ._options import Options, Spelled, read_options


def _check(name: str, tensor: Any) -> None:
    if not isinstance(tensor, Tensor):
        raise TypeError(f"{name} has type {type(tensor).__name__} but must be a torch.Tensor")
    if tensor.dtype != torch.float32:
        raise TypeError(f"{name} has dtype {tensor.dtype} but must be torch.float32")
    if tensor.layout != torch.strided:
        raise TypeError(f"{name} has layout {tensor.layout} but must be dense")
    if tensor.device.type not in ("cpu", "cuda", "meta"):
        raise ValueError(f"{name} is on {tensor.device} but must be on the CPU or a CUDA device")


# Stored models hold these, so they may only gain arguments at their ends. Images are 4-D, and the
# padding is (top, bottom, left, right).
_SCHEMAS = (
    ("conv2d", "Tensor input, Tensor weight, Tensor? bias"),
    ("conv2d_input", "Tensor grad_output, Tensor weight, Tensor? bias, SymInt[] input_size"),
    ("conv2d_weight", "Tensor input, Tensor grad_output, SymInt[] weight_size"),
)
OPTIONS = (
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
_operators = tuple(packet.default for packet in _packets)


def _call(operation: int, first: Any, second: Any, bias: Any, size: Any, options: Any) -> Tensor:
    rest = ((bias,), (bias, list(size)), (list(size),))[operation]
    result: Tensor = _operators[operation](first, second, *rest, *options)
    return result


def _unpack(operation: int, arguments: tuple[Any, ...]) -> tuple[Any, ...]:
    """Gives the arguments of `_call` again. The dispatcher leaves out those with default values."""
    first, second, *rest = arguments
    bias = None if operation == WEIGHT_GRADIENT else rest.pop(0)
    size = () if operation == FORWARD else tuple(rest.pop(0))
    rest += (0.0, "halconv", None, False, "zeros", False)[len(rest) - 6 :]
    options = (*map(tuple, rest[:3]), *rest[3:8], rest[8] and tuple(rest[8]), *rest[9:])
    return operation, first, second, bias, size, options


def _run(operation: int, first: Any, second: Any, bias: Any, size: Size, options: Any) -> Tensor:
    for name, tensor in zip(NAMES[operation], (first, second, bias), strict=False):
        if tensor is not None:
            _check(name, tensor)
    return launch(operation, first, second, bias, size, None, options)


def _fake(operation: int, first: Tensor, second: Any, _: Any, size: Size, options: Any) -> Tensor:
    read = Options(*options)
    shape = size or output_shape(first.shape, second.shape, read)
    layout = torch.channels_last if read.channels_last else torch.contiguous_format
    return torch.empty(shape, dtype=first.dtype, device=first.device, memory_format=layout)


class _Differentiable(torch.autograd.function._SingleLevelFunction):
    """The operators' gradients. `register_autograd` would drop tangents, and refuse torch.func.

    The dispatcher has already peeled off all but one of torch.func's transforms, as it does for a
    built-in operator. A plain autograd.Function would try to handle them again.
    """

    @staticmethod
    def forward(ctx: Any, first: Tensor, second: Tensor, bias: Any, call: Any, modes: Any) -> Any:
        ctx.operation, size, ctx.options = call
        # `apply` has switched both modes off, but an outer transform still needs them.
        with (
            torch.set_grad_enabled(modes[0]),
            forward_ad._set_fwd_grad_enabled(modes[1]),
            torch._C._AutoDispatchBelowAutograd(),
        ):
            result = _call(ctx.operation, first, second, bias, size, ctx.options)
        ctx.save_for_backward(first, second, None if ctx.options[8] is None else result)
        return result

    @staticmethod
    def backward(ctx: Any, g: Tensor) -> tuple[Tensor | None, ...]:
        saved, needed = ctx.saved_tensors, ctx.needs_input_grad
        found = gradients(through_operator, ctx.operation, saved, g, ctx.options, needed)
        return (*found, None, None)


def _differentiate(
    operation: int, first: Any, second: Any, bias: Any, size: Size, options: Any
) -> Any:
    """Adds the forward mode. A Function's own `jvp` would give zeros when that mode is nested."""

    def record(first: Tensor, second: Tensor, bias: Tensor | None, options: Any = options) -> Any:
        modes = torch.is_grad_enabled(), torch._C._is_fwd_grad_enabled()
        with enable_single_level_autograd_function():
            return _Differentiable.apply(first, second, bias, (operation, size, options), modes)

    if forward_ad._current_level < 0 or not torch._C._is_fwd_grad_enabled():
        return record(first, second, bias)
    (first, of_first), (second, of_second), (bias, of_bias) = (
        (None, None) if each is None else forward_ad.unpack_dual(each)
        for each in (first, second, bias)
    )
    result = record(first, second, bias)
    clamp, linear = options[8], (*options[:8], None, *options[9:])
    terms = [] if of_bias is None else [of_bias[:, None, None].expand_as(result)]
    if of_first is not None:
        terms.append(record(of_first, second, None, linear))
    if of_second is not None:
        terms.append(record(first, of_second, None, linear))
    if not terms:
        return result
    tangent: Any = sum(terms)
    return forward_ad.make_dual(result, through_clamp(tangent, result, clamp) if clamp else tangent)


def _in_float32(operation: int, *arguments: Any) -> Any:
    """Under autocast, the layers before may have made the operands narrower."""
    widened = [each.float() if _is_narrow(each) else each for each in arguments]
    with torch.autocast(arguments[0].device.type, enabled=False):
        return _call(operation, *widened)


def _is_narrow(value: Any) -> bool:
    return isinstance(value, Tensor) and value.dtype in (torch.float16, torch.bfloat16)


def _vmap(operation: int, info: Any, axes: tuple[Any, ...], *arguments: Any) -> tuple[Tensor, int]:
    """More images join the batch. Anything else is a loop, which keeps each sample's bits."""
    _, first, second, bias, size, options = _unpack(operation, arguments)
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
        return lambda *arguments: function(*_unpack(operation, arguments))

    for key, kernel in (
        ("CPU", _run),
        ("CUDA", _run),
        ("Autograd", _differentiate),
        ("AutocastCPU", _in_float32),
        ("AutocastCUDA", _in_float32),
    ):
        library.impl(name, unpacking(kernel), key)
    torch.library.register_fake(f"halconv::{name}", unpacking(_fake), lib=library)
    if hasattr(torch.library, "register_vmap"):  # PyTorch 2.4 loops, with a warning.
        rule = functools.partial(_vmap, operation)
        torch.library.register_vmap(f"halconv::{name}", rule, lib=library)
    flop_counter.flop_registry[_packets[operation]] = functools.partial(_flops, operation)


for _operation, (_name, _operands) in enumerate(_SCHEMAS):
    _register(_operation, _name)


def _teach_flop_counters() -> None:
    """A counter copies the formulas when it is made, which may be before this import."""
    for mode in _python_dispatch._get_current_dispatch_mode_stack():
        formulas = getattr(getattr(mode, "counter", mode), "flop_registry", {})
        for packet in _packets:
            formulas.setdefault(packet, flop_counter.flop_registry[packet])


def through_operator(
    operation: int, first: Tensor, second: Any, bias: Any, size: Size, out: Any, spelled: Spelled
) -> Tensor:
    options, names = read_options(spelled), NAMES[operation]
    tensors = [first, second, bias, out]
    for i, name in enumerate(names):
        tensor = tensors[i]
        if tensor is None and i > 1:
            continue
        if _is_narrow(tensor) and name != "out" and torch.is_autocast_enabled(tensor.device.type):
            tensor = tensors[i] = tensor.float()
        _check(name, tensor)
        if tensor.device != first.device:
            raise ValueError(f"{name} is on {tensor.device} but {names[0]} is on {first.device}")
        if out is not None and tensor.requires_grad and torch.is_grad_enabled():
            raise ValueError(f"out= cannot record a gradient, but {name} requires one")
    first, second, bias, _ = tensors
    bias_shape = None if bias is None else bias.shape
    check_shapes(operation, first.shape, second.shape, bias_shape, size, options)

    input, weight, _ = forward_shapes(operation, first.shape, second.shape, size)
    padding = explicit_padding(input, weight, options)
    if torch.jit.is_tracing():  # There, a size is a tensor.
        padding = [int(each) for each in padding]
    if operation == FORWARD and out is None and _onnx.is_exporting():
        return _onnx.conv2d(first, second, bias, padding, options)
    if not torch.compiler.is_dynamo_compiling():
        _teach_flop_counters()
    settings = (list(options.stride), padding, list(options.dilation), *options[3:])
    if operation not in (FORWARD, WEIGHT_GRADIENT):
        operation = INPUT_GRADIENT
    if first.dim() == 4:
        result = _call(operation, first, second, bias, size, settings)
    elif operation == WEIGHT_GRADIENT:
        result = _call(operation, first[None], second[None], None, size, settings)
    else:
        result = _call(operation, first[None], second, bias, (1, *size), settings).squeeze(0)
    if out is None:
        return result
    if out.shape != result.shape:
        raise ValueError(
            f"out has shape {tuple(out.shape)} but the result has {tuple(result.shape)}"
        )
    return out.copy_(result)  # type: ignore[no-any-return, unused-ignore]
