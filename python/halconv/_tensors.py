"""Calls on PyTorch tensors: direct where nothing is watching, and a custom operator elsewhere.

The dispatcher would cost more host time than all the rest, so plain calls go around it, even those
that record a gradient.
"""

from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

from . import _onnx
from ._derivatives import gradients
from ._dispatch import transpose
from ._launch import launch
from ._operations import Size
from ._operator import OPTIONS, library, through_operator
from ._options import Spelled, complete, integers, read_options

_PLAIN = (Tensor, torch.nn.Parameter)


def _needs_operator(tensors: tuple[Any, ...]) -> bool:
    """Whether a tracer or a transform must see the call, or a tensor is unusual."""
    if (
        torch.compiler.is_dynamo_compiling()
        or torch._C._len_torch_dispatch_stack()
        or torch._C._is_tracing()
        or torch._C._are_functorch_transforms_active()
        or forward_ad._current_level >= 0
    ):
        return True
    for tensor in tensors:
        if tensor is not None and (
            type(tensor) not in _PLAIN
            or tensor.dtype is not torch.float32
            or not torch._C._has_storage(tensor)
            or not (tensor.is_cuda or tensor.is_cpu)
            or tensor.is_neg()
        ):
            return True
    return False


class _Recorded(torch.autograd.function._SingleLevelFunction):
    """Its base is an autograd.Function without the checks for torch.func, which is not active."""

    @staticmethod
    def forward(ctx: Any, first: Tensor, second: Tensor, bias: Any, call: Any) -> Tensor:
        ctx.call = operation, size, options = call
        result = launch(operation, first, second, bias, size, None, options)
        ctx.save_for_backward(first, second, None if options[8] is None else result)
        return result

    @staticmethod
    def backward(ctx: Any, g: Tensor) -> tuple[Tensor | None, ...]:
        operation, _, options = ctx.call
        plain = not (torch.is_grad_enabled() or _needs_operator((g,)))
        run = launch if plain else compute
        return (
            *gradients(run, operation, ctx.saved_tensors, g, options, ctx.needs_input_grad),
            None,
        )


def check_memory_format(given: Any) -> None:
    if given not in (None, torch.contiguous_format, torch.preserve_format, torch.channels_last):
        raise ValueError(
            f"memory_format is {given!r} but must be None, torch.preserve_format, "
            "torch.contiguous_format or torch.channels_last"
        )


def _is_channels_last(tensor: Any) -> bool:
    """PyTorch's own rule: the channels are innermost, and NCHW is not an equally good name."""
    if not isinstance(tensor, Tensor) or tensor.dim() != 4:
        return False
    shape, strides, least = tensor.shape, tensor.stride(), 1
    for axis in (1, 3, 2, 0):
        if strides[axis] < least or (axis == 0 and least == strides[1]):
            return False
        least = strides[axis] * shape[axis]
    return True


def _with_layout(options: Spelled, input: Tensor, weight: Any) -> Spelled:
    """Turns a memory format into whether this call's result is channels-last."""
    given = options[9]
    if isinstance(given, bool):
        return options
    check_memory_format(given)
    if given == torch.preserve_format:
        last = _is_channels_last(input) or _is_channels_last(weight)
    else:
        last = given == torch.channels_last
    return (*options[:9], last and input.dim() == 4, *options[10:])


def compute(
    operation: int, first: Tensor, second: Any, bias: Any, size: Size, out: Any, options: Spelled
) -> Tensor:
    if options[9] is not None:
        options = _with_layout(options, first, second)
    if second is None or _needs_operator((first, second, bias, out)):
        return through_operator(operation, first, second, bias, size, out, options)
    if torch.is_grad_enabled() and torch._C._any_requires_grad(first, second, bias, out):
        if out is not None:  # It refuses, and says why.
            return through_operator(operation, first, second, bias, size, out, options)
        return _Recorded.apply(first, second, bias, (operation, size, options))  # type: ignore[no-any-return, unused-ignore]
    result = launch(operation, first, second, bias, size, out, options)
    if out is not None:
        torch.autograd.graph.increment_version(out)
    return result


def with_zeros_after(input: Tensor, rows: int, columns: int) -> Tensor:
    return torch.nn.functional.pad(input, (0, columns, 0, rows))


# torch.jit.trace would record the result's size as a constant. This operator works it out.
library.define(
    "conv_transpose2d(Tensor input, Tensor weight, Tensor? bias, SymInt[] output_padding, "
    f"{OPTIONS}) -> Tensor"
)


def _transpose(input: Tensor, weight: Tensor, bias: Any, extra: Any, *options: Any) -> Any:
    return transpose(input, weight, bias, extra, None, complete(options))


library.impl("conv_transpose2d", _transpose, "CompositeImplicitAutograd")


def is_tracing() -> bool:
    return torch.jit.is_tracing() or _onnx.is_exporting()  # type: ignore[no-any-return, unused-ignore]


def trace_transpose(input: Tensor, weight: Any, bias: Any, extra: Any, spelled: Spelled) -> Any:
    extra = integers("output_padding", extra, 2, 0)
    options = read_options(_with_layout(spelled, input, weight))
    if _onnx.is_exporting():
        return _onnx.conv_transpose2d(input, weight, bias, extra, options)
    return torch.ops.halconv.conv_transpose2d(input, weight, bias, extra, *options)
