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

from ._operations import FORWARD, INPUT_GRADIENT, WEIGHT_GRADIENT, explicit_padding
from ._options import Spelled, read_clamp, read_options

# Takes an operation, two operands, a bias, a size, an `out` and options.
Compute = Callable[..., Tensor]
Found = tuple[Tensor | None, Tensor | None, Tensor | None]


def gradients(
    compute: Compute,
    operation: int,
    saved: Sequence[Any],
    g: Tensor,
    options: Spelled,
    needed: Sequence[bool],
) -> Found:
    """Those of the two operands and the bias, where they are needed.

    `saved` has the operands, and the result if it was clamped.
    """
    first, second, result = saved
    if result is not None:
        g = through_clamp(g, result, options[8])
    if (
        options[7] == "torch"
        and options[10] in (None, "zeros")
        and first.numel() > 0
        and second.numel() > 0
    ):
        return _by_pytorch(operation, first, second, g, options, needed)
    # A forced kernel and a clamp are for the operation itself, and channels-last is for images.
    of_images = (*options[:5], None, *options[6:8], None, *options[9:])
    of_weights = (*of_images[:9], None, *options[10:])
    calls: Any
    if operation == FORWARD:
        calls = (INPUT_GRADIENT, g, second, first.shape), (WEIGHT_GRADIENT, first, g, second.shape)
    elif operation == WEIGHT_GRADIENT:
        calls = (INPUT_GRADIENT, second, g, first.shape), (FORWARD, first, g, ())
    else:
        calls = (FORWARD, g, second, ()), (WEIGHT_GRADIENT, g, first, second.shape)
    found = [
        compute(
            which, a, b, None, size, None, of_weights if which == WEIGHT_GRADIENT else of_images
        )
        if wanted
        else None
        for (which, a, b, size), wanted in zip(calls, needed, strict=False)
    ]
    return found[0], found[1], _of_bias(compute, g, *options[4:7]) if needed[2] else None


def through_clamp(change: Tensor, result: Tensor, clamp: Any) -> Tensor:
    """As with ReLU, nothing passes where the result is at a bound."""
    passed: Tensor = torch.ops.aten.hardtanh_backward(change, result, *read_clamp(clamp) or ())
    return passed


def _of_bias(compute: Compute, g: Tensor, numerics: str, _: None, rtol: float | None) -> Tensor:
    """A sum over each channel is the weight gradient of a 1 x 1 filter, for a gradient of ones."""
    if numerics != "ordered" and not rtol:
        return g.sum((0, 2, 3) if g.dim() == 4 else (1, 2))
    *batch, channels, height, width = g.shape
    ones = g.new_ones((*batch, 1, height, width))
    options = (1, 0, 1, 1, "ordered", None, None, None, None, None, None, None)
    return compute(WEIGHT_GRADIENT, g, ones, None, (1, channels, 1, 1), None, options).view(
        channels
    )


def _by_pytorch(
    operation: int, input: Tensor, weight: Tensor, g: Tensor, spelled: Spelled, needed: Any
) -> Found:
    """For the two modules: a convolution, or a transposed one."""
    if input.dim() == 3:
        of_input, *rest = _by_pytorch(operation, input[None], weight, g[None], spelled, needed)
        return None if of_input is None else of_input[0], rest[0], rest[1]
    options = read_options(spelled)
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
