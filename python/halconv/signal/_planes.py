"""Turns a mode and a boundary into padding, and stacks of 2-D arrays into a call of conv2d.

The two convolved axes come last. The others broadcast.
"""

import math
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np

from .._options import Options, PaddingMode
from ._libraries import library_of

Mode = Literal["full", "same", "valid"]
# Takes conv2d's input and weight, and options that have only their geometry.
Conv2d = Callable[[Any, Any, Options], Any]

_FOLD = 512  # Half the side of the largest FFT.
# Each of conv2d's padding modes, with its names in scipy.signal and in scipy.ndimage.
_NAMES: dict[PaddingMode, tuple[tuple[str, ...], tuple[str, ...]]] = {
    "symmetric": (("symm", "symmetric"), ("reflect", "grid-mirror")),
    "zeros": (("fill", "pad"), ("constant", "grid-constant")),
    "replicate": ((), ("nearest",)),
    "reflect": ((), ("mirror",)),
    "circular": (("wrap", "circular"), ("wrap", "grid-wrap")),
}
_BOUNDARIES, NDIMAGE_MODES = (
    {name: mode for mode, names in _NAMES.items() for name in names[module]} for module in (0, 1)
)


class Window(NamedTuple):
    """The outputs that a call wants, and what lies outside its image."""

    mode: Mode
    padding_mode: PaddingMode = "zeros"
    fillvalue: Any = 0
    later_centre: bool = False  # An even filter has two middle taps.


class Border(NamedTuple):
    padding: tuple[int, ...]  # (top, bottom, left, right)
    padding_mode: PaddingMode


def check_mode(mode: Any) -> None:
    if mode not in ("full", "same", "valid"):
        raise ValueError(f"mode is {mode!r} but must be 'full', 'same' or 'valid'")


def read_boundary(boundary: str) -> PaddingMode:
    if boundary not in _BOUNDARIES:
        raise ValueError(f"boundary is {boundary!r} but must be 'fill', 'wrap' or 'symm'")
    return _BOUNDARIES[boundary]


def span(window: Window, size: int, taps: int) -> range:
    """The outputs of the full convolution that a mode keeps, along one axis."""
    if window.mode == "valid":
        return range(min(size, taps) - 1, max(size, taps))
    if window.mode == "same":
        start = taps // 2 if window.later_centre else (taps - 1) // 2
        return range(start, start + size)
    if size + taps == 0:
        raise ValueError("in1 and in2 are both empty along an axis, and have no full convolution")
    return range(size + taps - 1)


def area(array: Any) -> int:
    return int(math.prod(array.shape[-2:]))


def zeros_if_empty(image: Any, taps: Any, window: Window) -> Any:
    """The result if it has no elements, or if they are sums of nothing. Otherwise None."""
    if 0 not in image.shape and 0 not in taps.shape:
        return None
    stack = np.broadcast_shapes(image.shape[:-2], taps.shape[:-2])
    shape = (*stack, *(len(span(window, image.shape[i], taps.shape[i])) for i in (-2, -1)))
    if 0 not in shape and area(taps):
        if area(image) or window.fillvalue != 0:
            return None
        if window.padding_mode != "zeros":
            raise ValueError("in1 is empty, so it has no pixels for the boundary to repeat")
    return library_of(image).zeros(shape, image)


def as_correlation(image: Any, taps: Any, window: Window) -> tuple[Any, Any, Border]:
    """Gives the image, the filter and the padding whose cross-correlation is this convolution."""
    library = library_of(image)
    spans = [span(window, image.shape[i], taps.shape[i]) for i in (-2, -1)]
    # Where only zeros lie outside, the two can change places: the smaller is the cheaper filter.
    if window.padding_mode == "zeros" and window.fillvalue == 0 and area(taps) > area(image):
        image, taps = taps, image
    padding: tuple[int, ...] = ()
    crop = []
    for kept, size, length in zip(spans, image.shape[-2:], taps.shape[-2:], strict=True):
        before, after = length - 1 - kept.start, kept.stop - size
        padding += max(before, 0), max(after, 0)
        crop.append(slice(max(-before, 0), size + min(after, 0)))
    image = image[..., crop[0], crop[1]]
    if window.fillvalue != 0:
        image, padding = library.pad(image, padding, window.fillvalue), (0, 0, 0, 0)
    return image, library.flip(taps, (-2, -1)), Border(padding, window.padding_mode)


def correlate(image: Any, taps: Any, border: Border, conv2d: Conv2d, folds: bool) -> Any:
    """`image` is (..., c, h, w) and `taps` is (..., o, c, kh, kw). The result is (..., o, h, w).

    `folds` lets long lines be folded, which may carry a NaN beyond its window.
    """
    (height, width), (rows, columns) = image.shape[-2:], taps.shape[-2:]
    lines = height == rows == 1 and border.padding_mode == "zeros"
    if folds and lines and min(width, columns) >= _FOLD // 2:
        return _correlate_lines(image, taps, border, conv2d)

    xp = library_of(image).xp
    stack = np.broadcast_shapes(image.shape[:-3], taps.shape[:-4])
    count, (outputs, inputs) = math.prod(stack), taps.shape[-4:-2]
    groups = 1 if math.prod(taps.shape[:-4]) == 1 else count  # Each with a filter of its own.
    if groups > 1:
        taps = xp.broadcast_to(taps, (*stack, *taps.shape[-4:]))
    if image.shape[:-3] != stack:
        image = xp.broadcast_to(image, (*stack, *image.shape[-3:]))
    result = conv2d(
        image.reshape(count // groups, groups * inputs, height, width),
        taps.reshape(groups * outputs, inputs, rows, columns),
        Options(padding=border.padding, groups=groups, padding_mode=border.padding_mode),
    )
    return result.reshape(*stack, outputs, *result.shape[-2:])


def _correlate_lines(line: Any, taps: Any, border: Border, conv2d: Conv2d) -> Any:
    """One row would leave an FFT's squares empty, so a long one is folded, and its filter too.

    Each row of the folded line goes on into the next. A row of taps then finds all of its samples
    in one row, and the outputs, read row by row, are those of the line.
    """
    library = library_of(line)
    *_, before, after = border.padding
    length, reach = line.shape[-1], taps.shape[-1]
    outputs = before + length + after - reach + 1
    tap_rows = math.ceil(reach / _FOLD)
    rows = math.ceil(outputs / _FOLD) + tap_rows
    line = library.pad(line, (0, 0, before, rows * _FOLD - before - length))
    line = line.reshape(*line.shape[:-2], rows, _FOLD)
    line = library.xp.concatenate((line[..., :-1, :], line[..., 1:, :-1]), -1)
    taps = library.pad(taps, (0, 0, 0, -reach % _FOLD)).reshape(*taps.shape[:-2], tap_rows, _FOLD)
    result = correlate(line, taps, Border((0, 0, 0, 0), "zeros"), conv2d, folds=False)
    return result.reshape(*result.shape[:-2], 1, -1)[..., :outputs]
