"""Linear filters with the names, arguments, result types and accuracy of `scipy.ndimage`.

If the input is a PyTorch, CuPy or JAX array, so is the result, and the work is done on its device.
`output` may be a dtype, or an array to write to. `mode` says what lies beyond the input's edges:

    "reflect" (or "grid-mirror")      c b a | a b c | c b a
    "mirror"                            c b | a b c | b a
    "nearest"                         a a a | a b c | c c c
    "wrap" (or "grid-wrap")           a b c | a b c | a b c
    "constant" (or "grid-constant")   `cval` everywhere
"""

import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np

from . import _arguments, _general, _passes
from ._arguments import for_each_axis, read_axes
from ._passes import Pass

__all__ = [
    "convolve",
    "convolve1d",
    "correlate",
    "correlate1d",
    "gaussian_filter",
    "gaussian_filter1d",
    "uniform_filter",
    "uniform_filter1d",
]

Axes = int | Sequence[int] | None
Modes = str | Sequence[str]
Integers = int | Sequence[int]


def correlate(
    input: Any,
    weights: Any,
    output: Any = None,
    mode: str = "reflect",
    cval: complex = 0.0,
    origin: Integers = 0,
    *,
    axes: Axes = None,
) -> Any:
    """As `scipy.ndimage.correlate`, for weights that are longer than 1 along at most two axes."""
    return _in_any_rank(input, weights, output, mode, cval, origin, axes, False)


def convolve(
    input: Any,
    weights: Any,
    output: Any = None,
    mode: str = "reflect",
    cval: complex = 0.0,
    origin: Integers = 0,
    *,
    axes: Axes = None,
) -> Any:
    """As `scipy.ndimage.convolve`, for weights that are longer than 1 along at most two axes."""
    return _in_any_rank(input, weights, output, mode, cval, origin, axes, True)


def correlate1d(
    input: Any,
    weights: Any,
    axis: int = -1,
    output: Any = None,
    mode: str = "reflect",
    cval: complex = 0.0,
    origin: int = 0,
) -> Any:
    """As `scipy.ndimage.correlate1d`."""
    return _along_one_axis(input, weights, axis, output, mode, cval, origin, False)


def convolve1d(
    input: Any,
    weights: Any,
    axis: int = -1,
    output: Any = None,
    mode: str = "reflect",
    cval: complex = 0.0,
    origin: int = 0,
) -> Any:
    """As `scipy.ndimage.convolve1d`."""
    return _along_one_axis(input, weights, axis, output, mode, cval, origin, True)


def gaussian_filter1d(
    input: Any,
    sigma: float,
    axis: int = -1,
    order: int = 0,
    output: Any = None,
    mode: str = "reflect",
    cval: complex = 0.0,
    truncate: float = 4.0,
    *,
    radius: int | None = None,
) -> Any:
    """As `scipy.ndimage.gaussian_filter1d`."""
    return correlate1d(input, _gaussian(sigma, order, truncate, radius), axis, output, mode, cval)


def gaussian_filter(
    input: Any,
    sigma: float | Sequence[float],
    order: Integers = 0,
    output: Any = None,
    mode: Modes = "reflect",
    cval: complex = 0.0,
    truncate: float = 4.0,
    *,
    radius: Integers | None = None,
    axes: Axes = None,
) -> Any:
    """As `scipy.ndimage.gaussian_filter`, along any number of axes."""
    image = _arguments.read_input(input, cval)
    passes, last, taps = [], None, np.ones(1)
    for axis, width, derivative, border, reach in for_each_axis(
        read_axes(axes, image.ndim), sigma=sigma, order=order, mode=mode, radius=radius
    ):
        if not width <= 1e-15:
            if (shape := (width, derivative, reach)) != last:  # Often all are alike.
                last, taps = shape, _gaussian(width, derivative, truncate, reach)
            passes.append(Pass(axis, taps, len(taps) // 2, _arguments.read_mode(border)))
    return _passes.apply(image, passes, output, cval)


def uniform_filter1d(
    input: Any,
    size: int,
    axis: int = -1,
    output: Any = None,
    mode: str = "reflect",
    cval: complex = 0.0,
    origin: int = 0,
) -> Any:
    """As `scipy.ndimage.uniform_filter1d`."""
    if size < 1:
        raise RuntimeError(f"size is {size} but must be at least 1")
    return uniform_filter(input, size, output, mode, cval, origin, axes=axis)


def uniform_filter(
    input: Any,
    size: Integers = 3,
    output: Any = None,
    mode: Modes = "reflect",
    cval: complex = 0.0,
    origin: Integers = 0,
    *,
    axes: Axes = None,
) -> Any:
    """As `scipy.ndimage.uniform_filter`, along any number of axes."""
    image = _arguments.read_input(input, cval)
    passes = []
    for axis, length, shift, border in for_each_axis(
        read_axes(axes, image.ndim), size=size, origin=origin, mode=mode
    ):
        if length > 1:
            count = _arguments.checked_length("size", int(length))
            before = _arguments.taps_before(count, shift, False)
            passes.append(
                Pass(axis, np.full(count, 1 / count), before, _arguments.read_mode(border))
            )
    return _passes.apply(image, passes, output, cval)


def _gaussian(sigma: Any, order: Any, truncate: float, radius: Any) -> Any:
    """The taps to correlate with. A Gaussian's derivative is itself times a Hermite polynomial."""
    sigma = float(sigma)
    if not 0 < sigma < np.inf:
        raise ValueError(f"sigma is {sigma} but must be a finite number above 0")
    if not isinstance(order, numbers.Integral) or int(order) < 0:
        raise ValueError(f"order is {order!r} but must be a non-negative integer")
    radius = int(truncate * sigma + 0.5) if radius is None else radius
    if not isinstance(radius, numbers.Integral) or int(radius) < 0:
        raise ValueError(f"Radius must be a nonnegative integer, not {radius!r}")
    count = _arguments.checked_length("the Gaussian's length", 2 * int(radius) + 1)
    distances = np.arange(-(count // 2), count // 2 + 1.0) / sigma
    bell = np.exp(distances * distances * -0.5)
    if order == 0:
        return bell / bell.sum()
    hermite = np.polynomial.hermite_e.hermeval(distances, [0] * int(order) + [1])
    return bell / bell.sum() * hermite / sigma ** int(order)


def _along_one_axis(
    input: Any, weights: Any, axis: int, output: Any, mode: str, cval: Any, origin: int, flips: bool
) -> Any:
    image, taps = _arguments.read_input(input, cval), _arguments.read_weights(weights, flips)
    if taps.ndim != 1 or taps.size == 0:
        raise RuntimeError(f"weights has shape {taps.shape} but must be 1-D, and not empty")
    before = _arguments.taps_before(len(taps), origin, flips)
    only = Pass(read_axes([axis], image.ndim)[0], taps, before, _arguments.read_mode(mode))
    return _passes.apply(image, [only], output, cval)


def _in_any_rank(
    input: Any,
    weights: Any,
    output: Any,
    mode: str,
    cval: Any,
    origin: Any,
    axes: Axes,
    flips: bool,
) -> Any:
    image, taps = _arguments.read_input(input, cval), _arguments.read_weights(weights, flips)
    given = read_axes(axes, image.ndim)
    if taps.ndim != len(given) or taps.size == 0:
        rank = sum(size > 0 for size in taps.shape)
        raise RuntimeError(f"weights.ndim ({rank}) must match len(axes) ({len(given)})")
    # As in SciPy, the axes of the weights are in ascending order, whatever the order of `axes`.
    taps = np.expand_dims(taps, [axis for axis in range(image.ndim) if axis not in given])
    origins = dict(
        for_each_axis(given if len(given) < image.ndim else sorted(given), origin=origin)
    )
    before = [
        _arguments.taps_before(size, origins.get(axis, 0), flips)
        for axis, size in enumerate(taps.shape)
    ]
    return _general.apply(image, taps, before, _arguments.read_mode(mode), output, cval)
