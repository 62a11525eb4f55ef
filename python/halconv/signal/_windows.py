"""Finds the outputs that need no sum, because their window holds a NaN, or nothing but zeros.

An FFT can vouch for neither kind, and would leave them all to the far slower direct sum.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._options import Options

_NUMPY_MODES: dict[str, Any] = {"zeros": "constant", "replicate": "edge", "circular": "wrap"}


def _windows_with(pixels: Any, weight: Any, options: Options) -> Any:
    """Which outputs have one of these pixels in their window. The result broadcasts to theirs."""
    batch, _, height, width = pixels.shape
    found = pixels.reshape(batch, options.groups, -1, height, width).any(2)
    widths = (0, 0), (0, 0), options.padding[:2], options.padding[2:]
    found = np.pad(found, widths, _NUMPY_MODES.get(options.padding_mode, options.padding_mode))
    for length in weight.shape[:1:-1]:  # Along the rows, and then down the columns.
        covered = 1
        while covered < length:  # Each round doubles the pixels that an element stands for.
            step = min(covered, length - covered)
            found, covered = found[..., :-step] | found[..., step:], covered + step
        found = found.swapaxes(2, 3)
    return found if options.groups == 1 else found.repeat(len(weight) // options.groups, 1)


def sum_the_others(
    conv2d: Callable[[Any, Any], Any], input: Any, weight: Any, options: Options
) -> Any:
    """For NumPy arrays. `conv2d` takes an input and a mask of the outputs to compute, or None."""
    is_nan, is_used = np.isnan(input), input != 0
    has_nan = is_nan.any()
    has_blanks = input.size - np.count_nonzero(is_used) >= weight[0].size
    if not (has_nan or has_blanks) or not np.isfinite(weight).all():  # Inf times zero is no zero.
        return conv2d(input, None)
    wanted = _windows_with(is_used, weight, options) if has_blanks else None
    if not has_nan:
        return conv2d(input, wanted)
    spoiled = _windows_with(is_nan, weight, options)
    input = input.copy()
    input[is_nan] = 0
    result = conv2d(input, ~spoiled if wanted is None else wanted & ~spoiled)
    np.copyto(result, np.nan, where=spoiled)
    return result
