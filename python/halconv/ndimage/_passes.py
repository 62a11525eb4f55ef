"""Filters along one axis after another. Two passes share a kernel where they can."""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .. import _separable
from .._options import Options, PaddingMode
from .._types import name_of
from ..signal._libraries import library_of
from ..signal._operands import is_integer
from . import _results

_WIDE = 32  # Rows of this many elements fill a kernel's vectors.


class Pass(NamedTuple):
    axis: int
    taps: Any  # A NumPy array.
    before: int  # The taps before the one that meets the output's own pixel.
    mode: PaddingMode

    @property
    def padding(self) -> tuple[int, int]:
        return self.before, len(self.taps) - 1 - self.before


def apply(image: Any, passes: list[Pass], output: Any, cval: Any) -> Any:
    complex_taps = any(np.iscomplexobj(each.taps) for each in passes)
    return _results.deliver(functools.partial(_of_reals, passes), image, complex_taps, output, cval)


def _of_reals(
    passes: list[Pass], image: Any, part: Callable[[Any], Any], cval: float, result_type: str
) -> Any:
    passes = [Pass(axis, part(taps), before, mode) for axis, taps, before, mode in passes]
    working = _results.working_type(image, result_type, [each.taps for each in passes])
    while passes:
        image = library_of(image).cast(image, working)
        # As in SciPy, each pass gives an integer result if the last one does.
        if (
            len(passes) > 1
            and not is_integer(result_type)
            and _go_together(image, passes[0], passes[1], cval)
        ):
            down, across = sorted(passes[:2], key=lambda each: each.axis)
            image, passes = _on_planes(image, down, across, cval), passes[2:]
        else:
            image, passes = _alone(image, passes[0], cval), passes[1:]
        if passes and is_integer(result_type):
            image = _results.as_type(image, result_type)
    return image


def _inner_size(image: Any, axis: int) -> int:
    return int(math.prod(image.shape[axis + 1 :]))


def _go_together(image: Any, first: Pass, second: Pass, cval: float) -> bool:
    """A constant other than 0 is put around the first pass's result too, so it needs two."""
    same_border = first.mode == second.mode and (first.mode != "zeros" or cval == 0)
    return same_border and _inner_size(image, max(first.axis, second.axis)) < _WIDE


def _alone(image: Any, only: Pass, cval: float) -> Any:
    """The other axes become the planes' rows or columns, whichever moves no data."""
    shape, inner = tuple(image.shape), _inner_size(image, only.axis)
    lines = image.reshape(-1, shape[only.axis], inner)
    only, nothing = (
        only._replace(axis=1),
        Pass(2 if inner >= _WIDE else 0, np.ones(1), 0, only.mode),
    )
    down, across = (only, nothing) if inner >= _WIDE else (nothing, only)
    return _on_planes(lines, down, across, cval).reshape(shape)


def _on_planes(image: Any, down: Pass, across: Pass, cval: float) -> Any:
    library, axes = library_of(image), (down.axis, across.axis)
    moves = axes != (image.ndim - 2, image.ndim - 1)
    moved = library.xp.moveaxis(image, axes, (-2, -1)) if moves else image
    planes, padding = moved.reshape(-1, 1, *moved.shape[-2:]), (*down.padding, *across.padding)
    if down.mode == "zeros" and cval != 0:
        planes, padding = library.pad(planes, padding, cval), (0, 0, 0, 0)
    working = name_of(image.dtype)
    taps = library.adopt(np.concatenate((across.taps, down.taps), dtype=working), image)
    sizes = len(down.taps), len(across.taps)
    # With long sums, `fast` allows subtotals in float32, which round no more than a short chain.
    long_sums = max(sizes) > _results.SHORT_CHAIN
    options = Options(
        numerics="fast" if long_sums else "ordered", padding=padding, padding_mode=down.mode
    )
    result = _separable.correlate(planes, taps, sizes, options, long_sums).reshape(moved.shape)
    return library.xp.moveaxis(result, (-2, -1), axes) if moves else result
