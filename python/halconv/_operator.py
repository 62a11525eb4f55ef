"""The custom operator `halconv::conv2d`, through which autograd and tracers see a call."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

from ._launch import launch
from ._options import NAMES, Options, Spelled, check_shapes, read_options


def _check(name: str, tensor: Any) -> None:
    if not isinstance(tensor, Tensor):
        raise TypeError(f"{name} has type {type(tensor).__name__} but must be a torch.Tensor")
    if tensor.dtype != torch.float32:
        raise TypeError(f"{name} has dtype {tensor.dtype} but must be torch.float32")
    if tensor.layout != torch.strided:
        raise TypeError(f"{name} has layout {tensor.layout} but must be dense")
    if tensor.device.type not in ("cpu", "cuda", "meta"):
        raise ValueError(f"{name} is on {tensor.device} but must be on the CPU or a CUDA device")


@torch.library.custom_op("halconv::conv2d", mutates_args=(), device_types=("cpu", "cuda"))
def operator(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    groups: int,
    numerics: str,
    kernel: str | None,
) -> Tensor:
    """The input is 4-D, and the padding is (top, bottom, left, right)."""
    for name, tensor in zip(
        NAMES, (input, weight) if bias is None else (input, weight, bias), strict=False
    ):
        _check(name, tensor)
    options = (tuple(stride), tuple(padding), tuple(dilation), groups, numerics, kernel)
    return launch(input, weight, bias, None, options)


@operator.register_fake
def _(
    input: Tensor, weight: Tensor, bias: Any, stride: Any, padding: Any, dilation: Any, *_: Any
) -> Tensor:
    sizes = []
    for axis in (0, 1):
        padded = input.shape[2 + axis] + padding[2 * axis] + padding[2 * axis + 1]
        reach = (weight.shape[2 + axis] - 1) * dilation[axis] + 1
        torch._check_value(reach <= padded, lambda: "the filter is larger than the padded image")
        sizes.append((padded - reach) // stride[axis] + 1)
    return input.new_empty((input.shape[0], weight.shape[0], *sizes))


def _save(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.save_for_backward(*inputs[:2])
    ctx.options = inputs[3:7]


def _backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
    input, weight = ctx.saved_tensors
    stride, (top, bottom, left, right), dilation, groups = ctx.options
    # PyTorch pads opposite sides alike, so other padding is made by hand and cropped off again.
    even = top == bottom and left == right
    padded = input if even else torch.nn.functional.pad(input, (left, right, top, bottom))
    of_input, of_weight, of_bias = torch.ops.aten.convolution_backward(
        gradient, padded, weight, [weight.shape[0]], stride, [top, left] if even else [0, 0],
        dilation, False, [0, 0], groups, ctx.needs_input_grad[:3],
    )  # fmt: skip
    if of_input is not None and not even:
        of_input = of_input[..., top : top + input.shape[2], left : left + input.shape[3]]
    found = zip((of_input, of_weight, of_bias), ctx.needs_input_grad, strict=False)
    return (*(each if needed else None for each, needed in found), *[None] * 6)


operator.register_autograd(_backward, setup_context=_save)


def _explicit_padding(input: Tensor, weight: Tensor, options: Options) -> list[int]:
    if options.padding != "same":
        return list(options.padding)
    padding = []
    for axis in (0, 1):
        size, stride = input.shape[axis - 2], options.stride[axis]
        reach = (weight.shape[2 + axis] - 1) * options.dilation[axis] + 1
        total = reach - 1 if stride == 1 else max(reach - 1 - (size - 1) % stride, 0)
        total = int(total) if torch.jit.is_tracing() else total  # There, a size is a tensor.
        padding += [total // 2, total - total // 2]
    return padding


def through_operator(input: Tensor, weight: Any, bias: Any, out: Any, spelled: Spelled) -> Tensor:
    options = read_options(spelled)
    tensors = [input, weight, bias, out]
    for i, name in enumerate(NAMES):
        tensor = tensors[i]
        if tensor is None and i > 1:
            continue
        halved = isinstance(tensor, Tensor) and tensor.dtype in (torch.float16, torch.bfloat16)
        if halved and name != "out" and torch.is_autocast_enabled(tensor.device.type):
            tensor = tensors[i] = tensor.float()
        _check(name, tensor)
        if tensor.device != input.device:
            raise ValueError(f"{name} is on {tensor.device} but input is on {input.device}")
        if out is not None and tensor.requires_grad and torch.is_grad_enabled():
            raise ValueError(f"out= cannot record a gradient, but {name} requires one")
        if forward_ad._current_level >= 0 and forward_ad.unpack_dual(tensor).tangent is not None:
            raise ValueError(f"{name} has a tangent, but halconv has no forward-mode gradient")
    input, weight, bias, _ = tensors
    check_shapes(input.shape, weight.shape, None if bias is None else bias.shape, options.groups)

    batched = input.dim() == 4
    result: Tensor = operator(
        input if batched else input.unsqueeze(0),
        weight,
        bias,
        list(options.stride),
        _explicit_padding(input, weight, options),
        list(options.dilation),
        options.groups,
        options.numerics,
        options.kernel,
    )
    result = result if batched else result.squeeze(0)
    if out is None:
        return result
    if out.shape != result.shape:
        raise ValueError(
            f"out has shape {tuple(out.shape)} but the result has {tuple(result.shape)}"
        )
    return out.copy_(result)  # type: ignore[no-any-return, unused-ignore]
