"""Calls on PyTorch tensors: direct where nothing is watching, and a custom operator elsewhere.

The dispatcher would cost more host time than all the rest, so plain calls go around it, even those
that record a gradient.
"""

from typing import Any

import torch
from torch import Tensor, is_grad_enabled

from .._frameworks import Framework
from .._operations import FORWARD, TRANSPOSED, Size, check_mask, result_size
from .._options import Options, changed, integers, read_options
from . import _autocast, _jit, _onnx
from ._derivatives import any_requires_grad, gradients
from ._internals import SingleLevelFunction, is_any_autocast_enabled, needs_operator
from ._launch import TORCH, launch
from ._operator import deliver, through_operator


def framework_of(name: str, tensor: Tensor) -> Framework:
    return TORCH


class _Recorded(SingleLevelFunction):
    """The gradients of a direct call, during which torch.func is not active."""

    @staticmethod
    def forward(ctx: Any, first: Tensor, second: Tensor, bias: Any, call: Any) -> Tensor:
        ctx.operation, size, options, where = call
        result: Tensor = launch(ctx.operation, first, second, bias, size, None, options, ctx, where)
        ctx.save_for_backward(first, second, None if options.clamp is None else result)
        return result

    @staticmethod
    def backward(ctx: Any, g: Tensor) -> tuple[Tensor | None, ...]:
        saved = ctx.saved_tensors  # A hook may have put any kind of tensor in their place.
        operation, for_gradients, needed = ctx.operation, ctx.for_gradients, ctx.needs_input_grad
        if not (is_grad_enabled() or needs_operator(g, *saved)):
            return (*gradients(launch, operation, saved, g, for_gradients, needed), None)
        with _autocast.suspended(g):
            return (*gradients(compute, operation, saved, g, for_gradients, needed), None)


def check_memory_format(given: Any) -> None:
    if given not in (None, torch.contiguous_format, torch.preserve_format, torch.channels_last):
        raise ValueError(
            f"memory_format is {given!r} but must be None, torch.preserve_format, "
            "torch.contiguous_format or torch.channels_last"
        )


def _read_memory_format(options: Options) -> Options:
    given = options.channels_last
    if given is None or isinstance(given, bool):
        return options
    check_memory_format(given)
    last = None if given == torch.preserve_format else given == torch.channels_last
    return changed(options, channels_last=last)


def _is_traced_to_torchscript() -> bool:
    return torch.jit.is_tracing() and not _onnx.is_exporting()


def _compute_all_and_pick(
    input: Tensor, weight: Any, bias: Any, out: Any, options: Options, where: Any
) -> Tensor:
    """The operators have no mask, so a tracer sees the whole convolution and a choice."""
    if not isinstance(where, Tensor):
        raise TypeError(f"where has type {type(where).__name__} but must be a torch.Tensor")
    if where.device != input.device or where.layout != torch.strided:
        raise ValueError(f"where must be a dense tensor on {input.device}, as input is")
    whole = compute(
        FORWARD, input, weight, bias, (), None if out is None else torch.empty_like(out), options
    )
    check_mask(where.shape, where.dtype, whole.shape)
    return deliver(torch.where(where, whole, 0 if out is None else out), out)


def compute(
    operation: int,
    first: Tensor,
    second: Any,
    bias: Any,
    size: Size,
    out: Any,
    options: Options,
    where: Any = None,
) -> Tensor:
    if options.channels_last is not None:
        options = _read_memory_format(options)
    if where is not None and needs_operator(first, second, bias, out, where):
        return _compute_all_and_pick(first, second, bias, out, options, where)
    if second is None or needs_operator(first, second, bias, out):
        if _is_traced_to_torchscript() and _jit.has_traced_numbers(size, options):
            return _jit.record(operation, first, second, bias, size, out, options)
        return through_operator(operation, first, second, bias, size, out, options)
    if is_any_autocast_enabled():
        first, second, bias = _autocast.cast(first, second, bias, out)
    if is_grad_enabled() and (
        any_requires_grad(first, second, bias) or (out is not None and out.requires_grad)
    ):
        if out is not None:  # It refuses, and says why.
            return through_operator(operation, first, second, bias, size, out, options)
        recorded: Tensor = _Recorded.apply(first, second, bias, (operation, size, options, where))
        # This keeps the gradients of the other outputs from flowing back.
        return recorded if where is None else torch.where(where, recorded, 0)
    result: Tensor = launch(operation, first, second, bias, size, out, options, None, where)
    if out is not None:
        TORCH.note_written(out)
    return result


def compute_sized(
    operation: int, first: Tensor, second: Any, bias: Any, extent: Any, out: Any, options: Options
) -> Any:
    if _is_traced_to_torchscript():
        if operation == TRANSPOSED or _jit.has_traced_numbers(extent, options):
            options = _read_memory_format(options)
            return _jit.record(operation, first, second, bias, extent, out, options)
    elif operation == TRANSPOSED and out is None and _onnx.is_exporting():
        extra = integers("output_padding", extent, 2, 0)
        return _onnx.conv_transpose2d(first, second, bias, extra, read_options(options))
    size, (rows, columns) = result_size(operation, first, second, extent, options)
    if rows or columns:
        first = torch.nn.functional.pad(first, (0, columns, 0, rows))
    return compute(operation, first, second, bias, size, out, options)


_jit.implement(compute, compute_sized)
