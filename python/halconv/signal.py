"""SciPy's 2-D convolutions, under SciPy's names and conventions. They compute in float32.

The arguments are 2-D arrays, or stacks of them whose leading axes broadcast, of any real dtype and
byte order. The result is float32. If `in1` is a PyTorch, CuPy or JAX array, so is the result, and
the work is done on its device.
"""

import math
import sys
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from . import conv2d
from ._options import Numerics, PaddingMode, check_numerics

__all__ = ["convolve2d", "correlate2d", "fftconvolve"]

Mode = Literal["full", "same", "valid"]

_FOLD = 512  # Half the side of the largest FFT.
_PADDING_MODES: dict[str, PaddingMode] = {
    **dict.fromkeys(("fill", "pad"), "zeros"),
    **dict.fromkeys(("wrap", "circular"), "circular"),
    **dict.fromkeys(("symm", "symmetric"), "symmetric"),
}


def convolve2d(
    in1: Any,
    in2: Any,
    mode: Mode = "full",
    boundary: str = "fill",
    fillvalue: float = 0,
    *,
    numerics: Numerics = "fast",
    rtol: float | None = 1e-3,
) -> Any:
    """As `scipy.signal.convolve2d`, in float32.

    Args:
        in1: The image.
        in2: The filter.
        mode: "full" gives every output that the two overlap in, "valid" those that need no
            boundary, and "same" the middle of the full result, as large as `in1`.
        boundary: What lies outside `in1`: "fill", "wrap" or "symm".
        fillvalue: The value for "fill".
        numerics: As in `halconv.conv2d`.
        rtol: With "fast", each output is either within this of the exact answer, relative to
            itself, or the direct sum. So a faint pixel beside a bright one is right. None is off.
    """
    image, taps = _operands(in1, in2)
    return _convolve(image, taps, mode, _boundary(boundary, fillvalue), numerics, rtol)


def correlate2d(
    in1: Any,
    in2: Any,
    mode: Mode = "full",
    boundary: str = "fill",
    fillvalue: float = 0,
    *,
    numerics: Numerics = "fast",
    rtol: float | None = 1e-3,
) -> Any:
    """As `scipy.signal.correlate2d`, in float32. `convolve2d` explains the arguments."""
    image, taps = _operands(in1, in2)
    outside = _boundary(boundary, fillvalue)
    return _convolve(image, _flipped(taps), mode, outside, numerics, rtol, later_centre=True)


def fftconvolve(
    in1: Any,
    in2: Any,
    mode: Mode = "full",
    axes: Sequence[int] | None = None,
    *,
    rtol: float | None = None,
) -> Any:
    """As `scipy.signal.fftconvolve` along the last two axes, in float32. It also takes two lines.

    As in SciPy, an output's error is relative to the largest values near it, unless `rtol` is
    given. Two stacks need `axes=(-2, -1)`, since SciPy would otherwise convolve along them too.
    """
    image, taps = _operands(in1, in2)
    rank = max(image.ndim, taps.ndim)
    last_axes = set(range(rank)[-2:])
    if axes is None:
        if any(min(sizes) > 1 for sizes in zip(_stack(image), _stack(taps), strict=False)):
            raise ValueError(
                "in1 and in2 are both stacks, and halconv has no 3-D convolution: "
                "pass axes=(-2, -1) to give each image its own filter"
            )
    elif {axis + rank if axis < 0 else axis for axis in np.atleast_1d(axes)} != last_axes:
        raise ValueError(f"axes is {axes} but must be the last two: move the others to the front")
    if image.ndim == taps.ndim == 1:
        return _convolve_lines(image[None], taps[None], mode, rtol)[0]
    if image.ndim == taps.ndim == 2 and image.shape[0] == taps.shape[0] == 1:
        return _convolve_lines(image, taps, mode, rtol)
    return _convolve(image, taps, mode, ("zeros", 0), "fast", rtol, broadcasts=True)


def _library(array: Any) -> Any:
    """The module that has the array's functions."""
    for module, kind in (("torch", "Tensor"), ("cupy", "ndarray"), ("jax.numpy", "ndarray")):
        if isinstance(array, getattr(sys.modules.get(module), kind, ())):
            return sys.modules[module]
    return np


def _float32(name: str, array: Any) -> Any:
    library = _library(array)
    if library is not np:
        if "complex" in str(array.dtype):
            raise TypeError(f"{name} has dtype {array.dtype} but must be real")
        return array.float() if library.__name__ == "torch" else library.asarray(array, "float32")
    if np.ma.is_masked(array):
        raise TypeError(f"{name} has masked values: fill them first")
    array = np.asarray(array)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{name} has dtype {array.dtype} but must be real")
    try:
        with np.errstate(over="raise"):
            return np.require(array, np.float32, "A")
    except FloatingPointError:
        raise ValueError(f"{name} has values beyond float32's range: scale it first") from None


def _operands(in1: Any, in2: Any) -> tuple[Any, Any]:
    image, taps = _float32("in1", in1), _float32("in2", in2)
    library = _library(image)
    if library is not np and _library(taps) is np:
        place = {} if library.__name__ == "cupy" else {"device": image.device}
        taps = library.asarray(taps.copy(), **place)
    return image, taps


def _boundary(boundary: str, fillvalue: Any) -> tuple[PaddingMode, float]:
    if boundary not in _PADDING_MODES:
        raise ValueError(f"boundary is {boundary!r} but must be 'fill', 'wrap' or 'symm'")
    if _PADDING_MODES[boundary] != "zeros":
        return _PADDING_MODES[boundary], 0
    value = _float32("fillvalue", fillvalue)
    if math.prod(value.shape) != 1:
        raise ValueError(f"fillvalue has shape {tuple(value.shape)} but must be one number")
    return "zeros", value.item()


def _stack(array: Any) -> tuple[int, ...]:
    """The leading axes, innermost first."""
    return tuple(array.shape[:-2])[::-1]


def _flipped(array: Any) -> Any:
    return _library(array).flip(array, tuple(range(array.ndim))[-2:])


def _span(mode: Mode, size: int, taps: int, later_centre: bool) -> range:
    """The outputs of the full convolution that a mode keeps, along one axis."""
    if mode == "full":
        return range(size + taps - 1)
    if mode == "valid":
        return range(min(size, taps) - 1, max(size, taps))
    # An even filter has two middle taps.
    start = taps // 2 if later_centre else (taps - 1) // 2
    return range(start, start + size)


def _check(image: Any, taps: Any, mode: Mode, broadcasts: bool = False) -> None:
    if mode not in ("full", "same", "valid"):
        raise ValueError(f"mode is {mode!r} but must be 'full', 'same' or 'valid'")
    for name, array in (("in1", image), ("in2", taps)):
        if array.ndim < 2 or 0 in array.shape[-2:]:
            raise ValueError(
                f"{name} has shape {tuple(array.shape)} but must be a 2-D array with some "
                "pixels, or a stack of them"
            )
    (height, width), (rows, columns) = image.shape[-2:], taps.shape[-2:]
    shapes = f"in1 has shape {tuple(image.shape)} and in2 {tuple(taps.shape)}"
    if image.ndim > 2 and width <= 4 < min(image.shape[-3], columns):
        raise ValueError(
            f"{shapes}, so in1 seems to have its colours last: pass numpy.moveaxis(in1, -1, 0)"
        )
    # SciPy's fftconvolve broadcasts along an axis of one pixel, and compares only the others.
    exempt = broadcasts and 1 in (height, rows, width, columns)
    if mode == "valid" and (height - rows) * (width - columns) < 0 and not exempt:
        raise ValueError(f"{shapes}, but for 'valid' one must be at least as large on both axes")
    if any(a != b and 1 not in (a, b) for a, b in zip(_stack(image), _stack(taps), strict=False)):
        raise ValueError(f"{shapes}, whose leading axes do not broadcast")


def _filled(image: Any, padding: list[int], value: float) -> Any:
    library = _library(image)
    if library.__name__ == "torch":
        return library.nn.functional.pad(image, padding[2:] + padding[:2], value=value)
    widths = [[0, 0]] * (image.ndim - 2) + [padding[:2], padding[2:]]
    return library.pad(image, widths, constant_values=value)


def _convolve_lines(line: Any, taps: Any, mode: Mode, rtol: float | None) -> Any:
    """One row would leave an FFT's squares empty, so a long one is folded, and its filter too.

    Each row of the folded line goes on into the next. A row of taps then finds all of its samples
    in one row, and the outputs, read row by row, are those of the line.
    """
    _check(line, taps, mode)
    if min(line.shape[1], taps.shape[1]) < _FOLD // 2:
        return _convolve(line, taps, mode, ("zeros", 0), "fast", rtol)
    span = _span(mode, line.shape[1], taps.shape[1], later_centre=False)
    line, taps = sorted((line, taps), key=lambda each: -each.shape[1])
    taps = _filled(taps, [0, 0, 0, -taps.shape[1] % _FOLD], 0)
    length = taps.shape[1]
    rows = math.ceil((len(span) + length) / _FOLD)
    line = _filled(line, [0, 0, length - 1, length + 2 * _FOLD], 0)[0, span.start :]
    line = line[: (rows + 1) * _FOLD].reshape(-1, _FOLD)
    folded = _library(line).concatenate((line[:-1], line[1:, :-1]), 1)
    result = _convolve(folded, taps.reshape(-1, _FOLD), "valid", ("zeros", 0), "fast", rtol)
    return result.reshape(1, -1)[:, : len(span)]


def _convolve(
    image: Any,
    taps: Any,
    mode: Mode,
    outside: tuple[PaddingMode, float],
    numerics: Numerics,
    rtol: float | None,
    later_centre: bool = False,
    broadcasts: bool = False,
) -> Any:
    _check(image, taps, mode, broadcasts)
    check_numerics("fast", rtol)
    spans = [_span(mode, image.shape[i], taps.shape[i], later_centre) for i in (-2, -1)]
    # Where only zeros lie outside, the two can change places: the smaller is the cheaper filter.
    padding_mode, fillvalue = outside = ("zeros", 0) if mode == "valid" else outside
    if outside == ("zeros", 0) and math.prod(taps.shape[-2:]) > math.prod(image.shape[-2:]):
        image, taps = taps, image

    padding, crop = [], []
    for span, size, length in zip(spans, image.shape[-2:], taps.shape[-2:], strict=True):
        before, after = length - 1 - span.start, span.stop - size
        padding += [max(before, 0), max(after, 0)]
        crop.append(slice(max(-before, 0), size + min(after, 0)))
    image = image[..., crop[0], crop[1]]
    if fillvalue != 0:
        image, padding = _filled(image, padding, fillvalue), [0] * 4

    stack = np.broadcast_shapes(image.shape[:-2], taps.shape[:-2])
    if math.prod(taps.shape[:-2]) == 1 or 0 in stack:
        groups, layout = 1, (math.prod(stack), 1)
    else:  # Each image is a channel with a filter of its own.
        groups, layout = math.prod(stack), (1, math.prod(stack))
        taps = _library(taps).broadcast_to(taps, stack + tuple(taps.shape[-2:]))
    image = _library(image).broadcast_to(image, stack + tuple(image.shape[-2:]))
    result = conv2d(
        image.reshape(*layout, *image.shape[-2:]),
        _flipped(taps).reshape(math.prod(taps.shape[:-2]), 1, *taps.shape[-2:]),
        padding=tuple(padding),
        groups=groups,
        numerics=numerics,
        rtol=rtol if numerics == "fast" else None,
        padding_mode=padding_mode,
    )
    return result.reshape(*stack, *result.shape[-2:])
