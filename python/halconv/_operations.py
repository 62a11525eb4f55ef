"""The three operations, and the shapes that each takes and gives.

Each has two operands, as in halconv_run. A gradient's shape does not follow from theirs, so a call
states it as its `size`.
"""

from collections.abc import Sequence
from typing import Any

from ._options import Options, integer, integers, read_options
from ._types import name_of

Shape = Sequence[int]
Size = tuple[int, ...]  # Empty for FORWARD.

# As halconv_operation numbers them. A transposed convolution is an input gradient by other names.
FORWARD, INPUT_GRADIENT, WEIGHT_GRADIENT, TRANSPOSED = range(4)

# What the caller knows the two operands, the bias and the result as.
NAMES = (
    ("input", "weight", "bias", "out"),
    ("grad_output", "weight", "bias", "out"),
    ("input", "grad_output", "bias", "out"),
    ("input", "weight", "bias", "out"),
)


def read_size(name: str, value: Any) -> Size:
    if not isinstance(value, (tuple, list)):
        raise TypeError(f"{name} must be a shape, not {type(value).__name__}")
    return tuple(integer(name, each, 0) for each in value)


def forward_shapes(operation: int, first: Shape, second: Shape, size: Size) -> tuple[Shape, ...]:
    """Those of the forward convolution's input, weight and output. The last may be empty."""
    if operation == FORWARD:
        return first, second, ()
    return (first, size, second) if operation == WEIGHT_GRADIENT else (size, second, first)


def explicit_padding(input: Shape, weight: Shape, options: Options) -> list[int]:
    if not isinstance(options.padding, str):
        return list(options.padding)
    padding = []
    for axis in (0, 1):
        size, stride = input[axis - 2], options.stride[axis]
        reach = (weight[2 + axis] - 1) * options.dilation[axis] + 1
        total = reach - 1 if stride == 1 else reach - 1 - (size - 1) % stride
        if reach < stride:  # max(total, 0), with no branch on the size for a tracer to freeze.
            total = (total + abs(total)) // 2
        padding += [total // 2, total - total // 2]
    return padding


def output_shape(input: Shape, weight: Shape, options: Options) -> Size:
    """Of the forward convolution. Unlike the library's, this works on a tracer's symbols too."""
    padding, sizes = explicit_padding(input, weight, options), []
    for axis in (0, 1):
        padded = input[axis - 2] + padding[2 * axis] + padding[2 * axis + 1]
        reach = (weight[2 + axis] - 1) * options.dilation[axis] + 1
        if reach > padded:
            raise ValueError("the filter is larger than the padded image")
        sizes.append((padded - reach) // options.stride[axis] + 1)
    return (*input[:-3], weight[0], *sizes)


def strides_for(shape: Shape, channels_last: bool) -> Size:
    """Those of a result with no gaps."""
    strides, step = [0] * len(shape), 1
    for axis in (1, 3, 2, 0) if channels_last else reversed(range(len(shape))):
        strides[axis] = step
        step *= max(shape[axis], 1)
    return tuple(strides)


def is_channels_last(shape: Shape, strides: Sequence[int]) -> bool:
    """PyTorch's own rule: the channels are innermost, and NCHW is not an equally good name."""
    if len(shape) != 4:
        return False
    least = 1
    for axis in (1, 3, 2, 0):
        if strides[axis] < least or (axis == 0 and least == strides[1]):
            return False
        least = strides[axis] * shape[axis]
    return True


def _check_ranks(input: Shape, weight: Shape, input_name: str, weight_name: str, axes: str) -> None:
    if len(input) not in (3, 4):
        advice = ": index it with [None], or use halconv.signal" if len(input) == 2 else ""
        raise ValueError(
            f"{input_name} {tuple(input)} but must be (n, c, h, w) or (c, h, w){advice}"
        )
    if len(weight) != 4:
        advice = ": index it with [None, None]" if len(weight) == 2 else ""
        raise ValueError(f"{weight_name} {tuple(weight)} but must be ({axes}, kh, kw){advice}")


def check_shapes(
    operation: int, first: Shape, second: Shape, bias: Shape | None, size: Size, options: Options
) -> None:
    input, weight, output = forward_shapes(operation, first, second, size)
    input_name = "input_size" if operation == INPUT_GRADIENT else "input"
    input_is = "input_size is" if operation == INPUT_GRADIENT else "input has shape"
    weight_is = "weight_size is" if operation == WEIGHT_GRADIENT else "weight has shape"
    _check_ranks(input, weight, input_is, weight_is, "o, c / groups")
    if weight[1] * options.groups != input[-3]:
        colours_last = input[-1] == weight[1] * options.groups or input[-1] in (3, 4)
        advice = "; if its channels come last, move them with moveaxis(input, -1, -3)"
        raise ValueError(
            f"{weight_is} {tuple(weight)}, which with groups={options.groups} is for "
            f"{weight[1] * options.groups} channels, but {input_name} has {input[-3]}"
            f"{advice if colours_last else ''}"
        )
    channels = weight[0] if operation == FORWARD else input[-3]
    if bias is not None and (len(bias) != 1 or bias[0] != channels):
        raise ValueError(f"bias has shape {tuple(bias)} but must be ({channels},)")
    if operation != FORWARD and tuple(output) != (wanted := output_shape(input, weight, options)):
        raise ValueError(
            f"grad_output has shape {tuple(output)} but the convolution's output has {wanted}"
        )


def check_mask(shape: Shape, dtype: Any, output: Shape) -> None:
    if name_of(dtype) != "bool":
        raise TypeError(f"where has dtype {dtype} but must be bool: pass where=mask != 0")
    axes = range(-len(shape), 0)
    if len(shape) > len(output) or any([shape[i] != 1 and shape[i] != output[i] for i in axes]):
        raise ValueError(
            f"where has shape {tuple(shape)}, which does not broadcast to the result's "
            f"{tuple(output)}"
        )


def result_size(
    operation: int, first: Any, second: Any, extent: Any, options: Options
) -> tuple[Size, Size]:
    """The result's shape, and the rows and columns of zeros to put after the first operand.

    `extent` is the caller's `input_size`, `weight_size` or `output_padding`.
    """
    if operation != TRANSPOSED:
        name = "input_size" if operation == INPUT_GRADIENT else "weight_size"
        return read_size(name, extent), (0, 0)
    input, weight = shape_of("input", first), shape_of("weight", second)
    return _transposed_size(input, weight, extent, read_options(options))


def shape_of(name: str, array: Any) -> Any:
    try:
        return array.shape
    except AttributeError:
        raise TypeError(f"{name} must be an array, not {type(array).__name__}") from None


def _transposed_size(
    input: Shape, weight: Shape, output_padding: Any, options: Options
) -> tuple[Size, Size]:
    """The input needs zeros only if `output_padding` reaches a stride, as a dilation may allow."""
    _check_ranks(input, weight, "input has shape", "weight has shape", "c, o / groups")
    if weight[0] != input[-3]:
        raise ValueError(
            f"weight has shape {tuple(weight)}, which in a transposed convolution is for "
            f"{weight[0]} channels, but input has {input[-3]}"
        )
    if isinstance(options.padding, str):
        raise ValueError("a transposed convolution's padding must be numbers, not 'same'")
    sizes, missing = [], []
    for axis, extra in enumerate(integers("output_padding", output_padding, 2, 0)):
        stride, dilation = options.stride[axis], options.dilation[axis]
        if extra >= max(stride, dilation):
            raise ValueError(
                f"output_padding is {extra} but must be less than the stride or the dilation"
            )
        whole = (input[axis - 2] - 1) * stride + (weight[2 + axis] - 1) * dilation + 1 + extra
        sizes.append(whole - options.padding[2 * axis] - options.padding[2 * axis + 1])
        missing.append(extra // stride)
        if input[axis - 2] < 1:
            raise ValueError(f"input has shape {tuple(input)}, with no pixels")
        if sizes[-1] < 1:
            raise ValueError(f"the padding takes away all {whole} of the result's {_AXES[axis]}")
    return (*input[:-3], weight[1] * options.groups, *sizes), tuple(missing)


_AXES = ("rows", "columns")
