"""Float32 2-D convolution and its gradients, for NumPy, PyTorch, CuPy and JAX arrays."""

import importlib
from collections.abc import Sequence
from typing import Any, TypeVar

from . import _core
from ._dispatch import handler_for, transpose
from ._operations import FORWARD, INPUT_GRADIENT, WEIGHT_GRADIENT, read_size
from ._options import Clamp, Numerics, Padding, PaddingMode, Pair
from ._plans import load_kernels
from ._prepared import Plan
from ._threads import set_num_threads

__all__ = [
    "Plan",
    "conv2d",
    "conv2d_input",
    "conv2d_weight",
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
    numerics: Numerics = "ordered",
    kernel: str | None = None,
    rtol: float | None = None,
    padding_mode: PaddingMode = "zeros",
    clamp: Clamp | None = None,
    memory_format: Any = None,
    benchmark: bool = False,
) -> Array:
    """Cross-correlates `input` with `weight`, as `torch.nn.functional.conv2d` does.

    The arrays must be float32, of one kind and on one device, and may have any strides. The result
    is of that kind too. On a GPU, the work is queued on the framework's current stream.

    Args:
        input: (n, c, h, w), or (c, h, w) for one image.
        weight: (o, c / groups, kh, kw).
        bias: (o,), or None.
        stride: An int, or (vertical, horizontal).
        padding: An int, (vertical, horizontal), (top, bottom, left, right), "valid" or "same".
        dilation: An int, or (vertical, horizontal).
        groups: How many independent groups the channels form.
        out: Where to write the result. It must not overlap the other arrays.
        numerics: "ordered" gives the same bits on every device. "fast" may reorder sums and use
            FFTs, and is at least as accurate on ordinary data. "tf32" may also round the operands
            to 10 bits on a GPU, as PyTorch does by default.
        kernel: A kernel to force, by its name in `halconv kernels`.
        rtol: With "fast", makes each output either within this of the exact answer, relative to
            itself, or the same bits as "ordered" gives.
        padding_mode: What the padding holds: "zeros", "reflect", "replicate" or "circular", as
            in PyTorch, or "symmetric", as in NumPy. It may be wider than the image.
        clamp: (low, high), applied after the bias. (0, None) is ReLU, and (0, 6) is ReLU6.
        memory_format: For PyTorch tensors. With `torch.preserve_format`, the result is
            channels-last if the input or the weight is. By default it is dense NCHW.
        benchmark: Times the likely kernels at the first call with these shapes, and remembers the
            fastest in a file. Unless the numerics are "ordered", the bits depend on which wins.

    Raises:
        TypeError: An argument is of the wrong kind or dtype.
        ValueError: A shape, device or option is wrong. Nothing has been written.
    """
    geometry = stride, padding, dilation, groups
    options = (
        *geometry,
        numerics,
        kernel,
        rtol,
        None,
        clamp,
        memory_format,
        padding_mode,
        benchmark,
    )
    result: Array = handler_for(input).compute(FORWARD, input, weight, bias, (), out, options)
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
    geometry = stride, padding, dilation, groups
    options = (*geometry, numerics, kernel, rtol, None, clamp, memory_format, None, benchmark)
    result: Array = transpose(input, weight, bias, output_padding, out, options)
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
    geometry = stride, padding, dilation, groups
    options = (*geometry, numerics, kernel, rtol, None, None, None, padding_mode, benchmark)
    size, compute = read_size("input_size", input_size), handler_for(grad_output).compute
    result: Array = compute(INPUT_GRADIENT, grad_output, weight, None, size, out, options)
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
    geometry = stride, padding, dilation, groups
    options = (*geometry, numerics, kernel, rtol, None, None, None, padding_mode, benchmark)
    size, compute = read_size("weight_size", weight_size), handler_for(input).compute
    result: Array = compute(WEIGHT_GRADIENT, input, grad_output, None, size, out, options)
    return result
