"""The derivatives of each operation. They are the same operations again, to any order.

With y = forward(x, w), and g the gradient of an operation's own result:

    operation                  gradient of its first operand   and of its second
    forward(x, w)              input_gradient(g, w)            weight_gradient(x, g)
    input_gradient(dy, w)      forward(g, w)                   weight_gradient(g, dy)
    weight_gradient(x, dy)     input_gradient(dy, g)           forward(x, g)
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from .._operations import FORWARD, INPUT_GRADIENT, NAMES, WEIGHT_GRADIENT, explicit_padding
from .._options import ForGradients, Options
from ._elements import bounds_in

# Takes an operation, two operands, a bias, a size, an `out` and options.
Compute = Callable[..., Tensor]
Found = tuple[Tensor | None, Tensor | None, Tensor | None]

_ONE_BY_ONE = Options(channels_last=False)


def any_requires_grad(first: Tensor, second: Tensor, bias: Tensor | None) -> Any:
    return first.requires_grad or second.requires_grad or (bias is not None and bias.requires_grad)


def gradients(
    compute: Compute,
    operation: int,
    saved: Sequence[Any],
    g: Tensor,
    for_gradients: ForGradients,
    needed: Sequence[bool],
) -> Found:
    """Those of the two operands and the bias, where they are needed.

    `saved` has the operands, and the result if it was clamped.
    """
    first, second, result = saved
    options, for_first, for_second = for_gradients
    if not first.dtype is second.dtype is g.dtype:  # `model.double()` changes them in place.
        first_name, second_name, *_ = NAMES[operation]
        raise RuntimeError(
            f"{first_name} and {second_name} were {g.dtype} in the forward pass, but in the "
            f"backward pass they are {first.dtype} and {second.dtype}"
        )
    if result is not None:
        g = through_clamp(g, result, options.clamp)
    by_pytorch = options.gradients == "torch" and options.padding_mode == "zeros"
    if by_pytorch and first.numel() > 0 and second.numel() > 0:
        of_input, of_weight, of_bias = _by_pytorch(operation, first, second, g, options, needed)
        return _in_layout(of_input, for_first), _in_layout(of_weight, for_second), of_bias
    first_needed, second_needed, bias_needed, *_ = needed
    of_first = of_second = None
    if operation == WEIGHT_GRADIENT:
        if first_needed:
            of_first = compute(INPUT_GRADIENT, second, g, None, first.shape, None, for_first)
        if second_needed:
            of_second = compute(FORWARD, first, g, None, (), None, for_second)
    else:
        if first_needed:
            adjoint, size = (INPUT_GRADIENT, first.shape) if operation == FORWARD else (FORWARD, ())
            of_first = compute(adjoint, g, second, None, size, None, for_first)
        if second_needed:
            x, dy = (first, g) if operation == FORWARD else (g, first)
            of_second = compute(WEIGHT_GRADIENT, x, dy, None, second.shape, None, for_second)
    return of_first, of_second, _of_bias(compute, g, options) if bias_needed else None


def through_clamp(change: Tensor, result: Tensor, clamp: tuple[float, float]) -> Tensor:
    """As with ReLU, nothing passes where the result is at a bound."""
    passed: Tensor = torch.ops.aten.hardtanh_backward(
        change, result, *bounds_in(result.dtype, clamp)
    )
    return passed


def _of_bias(compute: Compute, g: Tensor, options: Options) -> Tensor:
    """A sum over each channel is the weight gradient of a 1 x 1 filter, for a gradient of ones."""
    if options.numerics != "ordered" and not options.rtol:
        return g.sum((0, 2, 3) if g.dim() == 4 else (1, 2))
    *batch, channels, height, width = g.shape
    ones = g.new_ones((*batch, 1, height, width))
    sums = compute(WEIGHT_GRADIENT, g, ones, None, (1, channels, 1, 1), None, _ONE_BY_ONE)
    return sums.view(channels)


def _in_layout(gradient: Tensor | None, options: Options) -> Tensor | None:
    layout = torch.channels_last if options.channels_last else torch.contiguous_format
    return None if gradient is None else gradient.contiguous(memory_format=layout)


def _by_pytorch(
    operation: int, input: Tensor, weight: Tensor, g: Tensor, options: Options, needed: Any
) -> Found:
    """For the two modules: a convolution, or a transposed one."""
    if input.dim() == 3:
        of_input, *rest = _by_pytorch(operation, input[None], weight, g[None], options, needed)
        return None if of_input is None else of_input[0], rest[0], rest[1]
    stride, dilation, transposed = options.stride, options.dilation, operation != FORWARD
    top, bottom, left, right = explicit_padding(input.shape, weight.shape, options)
    # PyTorch pads opposite sides alike, so other padding is made by hand and cropped off again.
    even = top == bottom and left == right
    padded = input if even else torch.nn.functional.pad(input, (left, right, top, bottom))
    output_padding = [
        (g.shape[2 + i] + 2 * pad - (weight.shape[2 + i] - 1) * dilation[i] - 1) % stride[i]
        if transposed
        else 0
        for i, pad in enumerate((top, left))
    ]
    of_input, of_weight, of_bias = torch.ops.aten.convolution_backward(
        g, padded, weight, [g.shape[1]], stride, [top, left] if even else [0, 0],
        dilation, transposed, output_padding, options.groups, list(needed[:3]),
    )  # fmt: skip
    if needed[0] and not even:
        of_input = of_input[..., top : top + input.shape[2], left : left + input.shape[3]]
    return (
        of_input if needed[0] else None,
        of_weight if needed[1] else None,
        of_bias if needed[2] else None,
    )
