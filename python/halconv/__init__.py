"""1-D and 2-D convolution and its gradients, for NumPy, PyTorch, CuPy and JAX arrays."""

import importlib
from collections.abc import Sequence
from typing import Any, TypeVar

from . import _core
from ._dispatch import handler_for
from ._lines import conv1d, conv_transpose1d
from ._operations import FORWARD, INPUT_GRADIENT, TRANSPOSED, WEIGHT_GRADIENT
from ._options import Clamp, Numerics, Options, Padding, PaddingMode, Pair
from ._plans import load_kernels
from ._prepared import Plan
from ._threads import set_num_threads

__all__ = [
    "Plan",
    "conv1d",
    "conv2d",
    "conv2d_input",
    "conv2d_weight",
    "conv_transpose1d",
    "conv_transpose2d",
    "load_kernels",
    "set_num_threads",
]
__version__ = _core.version()

Array = TypeVar("Array")


def __getattr__(name: str) -> Any:
    """`halconv.signal` needs NumPy, so it is imported at its first use."""
    if name != "signal":
        raise AttributeError(f"module 'halconv' has no attribute {name!r}")
    return importlib.import_module(".signal", __name__)


def conv2d(
    input: Array,
    weight: Any,
    bias: Any = None,
    stride: Pair = 1,
    padding: Padding = 0,
    dilation: Pair = 1,
    groups: int = 1,
    *,
    out: Array | None = None,
    where: Any = None,
    numerics: Numerics = "ordered",
    kernel: str | None = None,
    rtol: float | None = None,
    padding_mode: PaddingMode = "zeros",
    clamp: Clamp | None = None,
    memory_format: Any = None,
    benchmark: bool = False,
) -> Array:
    """Cross-correlates `input` with `weight`, as `torch.nn.functional.conv2d` does.

    The arrays must be of one kind, on one device, and all float16, bfloat16, float32 or float64.
    They may have any strides. The result has the same kind and type, or under PyTorch's autocast
    the type of that. On a GPU, the work is queued on the framework's current stream.

    Args:
        input: (n, c, h, w), or (c, h, w) for one image.
        weight: (o, c / groups, kh, kw).
        bias: (o,), or None.
        stride: An int, or (vertical, horizontal).
        padding: An int, (vertical, horizontal), (top, bottom, left, right), "valid" or "same".
        dilation: An int, or (vertical, horizontal).
        groups: How many independent groups the channels form.
        out: Where to write the result. It must not overlap the other arrays.
        where: A boolean array that broadcasts to the result, and picks the outputs to compute. The
            others keep what `out` holds, or are 0. Few outputs of a large filter take less time.
        numerics: "ordered" gives the same bits on every device. "fast" may reorder sums and use
            FFTs, and is at least as accurate on ordinary data. "tf32" may also round float32
            operands to 10 bits on a GPU, as PyTorch does by default.
        kernel: A kernel to force, by its name in `halconv kernels`.
        rtol: With "fast", makes each output either within this of the exact answer, relative to
            itself, or the same bits as "ordered" gives.
        padding_mode: What the padding holds: "zeros", "reflect", "replicate" or "circular", as
            in PyTorch, or "symmetric", as in NumPy. It may be wider than the image.
        clamp: (low, high), applied after the bias. (0, None) is ReLU, and (0, 6) is ReLU6.
        memory_format: For PyTorch tensors. By default the result is channels-last if the input or
            the weight is. `torch.contiguous_format` and `torch.channels_last` fix its layout.
        benchmark: Times the likely kernels at the first call with these shapes, and remembers the
            fastest in a file. Unless the numerics are "ordered", the bits depend on which wins.

    Raises:
        TypeError: An argument is of the wrong kind or dtype.
        ValueError: A shape, device or option is wrong. Nothing has been written.
    """
    options = Options(  # Keywords would cost this call a percent of its host time.
        stride, padding, dilation, groups, numerics, kernel, rtol, "halconv",
        clamp, memory_format, padding_mode, benchmark,
    )  # fmt: skip
    compute, mask = handler_for(input).compute, None if where is True else where
    result: Array = compute(FORWARD, input, weight, bias, (), out, options, mask)
    return result


def conv_transpose2d(
    input: Array,
    weight: Any,
    bias: Any = None,
    stride: Pair = 1,
    padding: Pair = 0,
    output_padding: Pair = 0,
    groups: int = 1,
    dilation: Pair = 1,
    *,
    out: Array | None = None,
    numerics: Numerics = "ordered",
    kernel: str | None = None,
    rtol: float | None = None,
    clamp: Clamp | None = None,
    memory_format: Any = None,
    benchmark: bool = False,
) -> Array:
    """As `torch.nn.functional.conv_transpose2d`: `conv2d_input`, plus a bias.

    `weight` is (c, o / groups, kh, kw). `output_padding` adds rows and columns at the result's
    bottom and right, and must be less than the stride or the dilation. `conv2d` explains the rest.
    """
    options = Options(
        stride,
        padding,
        dilation,
        groups,
        numerics,
        kernel,
        rtol,
        clamp=clamp,
        channels_last=memory_format,
        benchmark=benchmark,
    )
    compute = handler_for(input).compute_sized
    result: Array = compute(TRANSPOSED, input, weight, bias, output_padding, out, options)
    return result


def conv2d_input(
    input_size: Sequence[int],
    weight: Any,
    grad_output: Array,
    stride: Pair = 1,
    padding: Padding = 0,
    dilation: Pair = 1,
    groups: int = 1,
    *,
    out: Array | None = None,
    numerics: Numerics = "ordered",
    kernel: str | None = None,
    rtol: float | None = None,
    padding_mode: PaddingMode = "zeros",
    benchmark: bool = False,
) -> Array:
    """The gradient of `conv2d`'s input, as `torch.nn.grad.conv2d_input` gives it.

    `input_size` is that input's shape, and `grad_output` has the output's. The options are those of
    the convolution, and `conv2d` explains them.
    """
    options = Options(
        stride,
        padding,
        dilation,
        groups,
        numerics,
        kernel,
        rtol,
        padding_mode=padding_mode,
        benchmark=benchmark,
    )
    compute = handler_for(grad_output).compute_sized
    result: Array = compute(INPUT_GRADIENT, grad_output, weight, None, input_size, out, options)
    return result


def conv2d_weight(
    input: Array,
    weight_size: Sequence[int],
    grad_output: Any,
    stride: Pair = 1,
    padding: Padding = 0,
    dilation: Pair = 1,
    groups: int = 1,
    *,
    out: Array | None = None,
    numerics: Numerics = "ordered",
    kernel: str | None = None,
    rtol: float | None = None,
    padding_mode: PaddingMode = "zeros",
    benchmark: bool = False,
) -> Array:
    """The gradient of `conv2d`'s weight, as `torch.nn.grad.conv2d_weight` gives it.

    `weight_size` is that weight's shape, and `grad_output` has the output's. The options are those
    of the convolution, and `conv2d` explains them.
    """
    options = Options(
        stride,
        padding,
        dilation,
        groups,
        numerics,
        kernel,
        rtol,
        padding_mode=padding_mode,
        benchmark=benchmark,
    )
    compute = handler_for(input).compute_sized
    result: Array = compute(WEIGHT_GRADIENT, input, grad_output, None, weight_size, out, options)
    return result
