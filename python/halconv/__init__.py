"""Float32 2-D convolution for NumPy, PyTorch, CuPy and JAX arrays."""

import sys
from collections.abc import Callable
from typing import Any, TypeVar

from . import _arrays, _core
from ._options import Numerics, Padding, Pair
from ._threads import set_num_threads

__all__ = ["conv2d", "set_num_threads"]
__version__ = _core.version()

Array = TypeVar("Array")

_handlers: dict[type, Callable[..., Any]] = {}  # Saves each call an import statement.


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
            FFTs, and is at least as accurate on ordinary data.
        kernel: A kernel to force, by its name in `halconv kernels`.
        rtol: With "fast", makes each output either within this of the exact answer, relative to
            itself, or the same bits as "ordered" gives.

    Raises:
        TypeError: An argument is of the wrong kind or dtype.
        ValueError: A shape, device or option is wrong. Nothing has been written.
    """
    options = (stride, padding, dilation, groups, numerics, kernel, rtol)
    handler = _handlers.get(type(input)) or _find_handler(input)
    result: Array = handler(input, weight, bias, out, options)
    return result


def _find_handler(input: Any) -> Callable[..., Any]:
    torch = sys.modules.get("torch")
    if torch is None or not isinstance(input, torch.Tensor):
        return _arrays.conv2d
    import halconv._tensors as tensors

    if not torch.compiler.is_compiling():
        _handlers[type(input)] = tensors.conv2d
    return tensors.conv2d
