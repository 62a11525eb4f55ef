"""Computes a convolution of any type from convolutions of real floats."""

import functools
import operator
from typing import Any, NamedTuple

from . import _accuracy, _integers, _planes
from ._axes import Axes
from ._libraries import library_of
from ._operands import HALVES, is_complex, is_integer
from ._planes import Border, Conv2d, Window


class Method(NamedTuple):
    """How floats are convolved."""

    conv2d: Conv2d
    folds: bool = False  # As in `_planes.correlate`.


def _working_copies(first: Any, second: Any, result_type: str) -> tuple[Any, Any]:
    """Of 32 or 64 bits, and complex only if they were."""
    if is_integer(result_type):
        return _integers.to_int64("in1", first), _integers.to_int64("in2", second)
    real = "float32" if result_type in (*HALVES, "float32", "complex64") else "float64"
    cast = library_of(first).cast
    first, second = (cast(e, result_type if is_complex(e) else real) for e in (first, second))
    return first, second


def _of_reals(image: Any, taps: Any, border: Border, method: Method) -> Any:
    image, taps = image[..., None, :, :], taps[..., None, None, :, :]
    return _planes.correlate(image, taps, border, *method)[..., 0, :, :]


def _of_complex(image: Any, taps: Any, border: Border, method: Method) -> Any:
    """The two parts are channels, so each part of the result is one sum, and is rounded as one."""
    library = library_of(image)
    stack = library.xp.stack
    if not is_complex(taps):
        parts = _of_reals(
            stack((image.real, image.imag), -3), taps[..., None, :, :], border, method
        )
    else:
        if is_complex(image):
            image = stack((image.real, image.imag), -3)
            rows = stack((taps.real, -taps.imag), -3), stack((taps.imag, taps.real), -3)
        else:
            image = image[..., None, :, :]
            rows = taps.real[..., None, :, :], taps.imag[..., None, :, :]
        parts = _planes.correlate(image, stack(rows, -4), border, *method)
    return library.complex(parts[..., 0, :, :], parts[..., 1, :, :])


def _of_integers(image: Any, taps: Any, border: Border, result_type: str) -> Any:
    terms = _planes.area(taps)
    term_bits = _integers.bits_for(terms)
    by_fft = terms > _accuracy.FEW_TERMS and term_bits <= _integers.FFT_BITS - 4
    conv2d = functools.partial(_accuracy.as_asked, numerics="fast" if by_fft else "ordered")
    of_digits = functools.partial(_of_reals, border=border, method=Method(conv2d, folds=by_fft))
    bits = (_integers.FFT_BITS if by_fft else _integers.DIRECT_BITS) - term_bits
    return _integers.exactly(of_digits, image, taps, bits, result_type)


def _of_planes(image: Any, taps: Any, window: Window, result_type: str, method: Method) -> Any:
    if (zeros := _planes.zeros_if_empty(image, taps, window)) is not None:
        return zeros
    if isinstance(window.fillvalue, complex):
        image = library_of(image).cast(image, result_type)
    image, taps, border = _planes.as_correlation(image, taps, window)
    if is_integer(result_type):
        return _of_integers(image, taps, border, result_type)
    if is_complex(image) or is_complex(taps):
        return _of_complex(image, taps, border, method)
    return _of_reals(image, taps, border, method)


def _moved(array: Any, source: Axes, target: Axes) -> Any:
    """Most calls have their axes in place already, and a GPU would wait while these were moved."""
    if tuple(source) == tuple(target):
        return array
    return library_of(array).xp.moveaxis(array, source, target)


def convolution(
    first: Any, second: Any, axes: Axes, window: Window, result_type: str, method: Method
) -> Any:
    """Along one or two axes. The arrays have as many dimensions, and the others broadcast."""
    library = library_of(first)
    last = tuple(range(first.ndim - len(axes), first.ndim))
    arrays = [_moved(each, axes, last) for each in _working_copies(first, second, result_type)]
    image, taps = (each[..., None, :] if len(axes) == 1 else each for each in arrays)
    result = _of_planes(image, taps, window, result_type, method)
    result = _moved(result[..., 0, :] if len(axes) == 1 else result, last, axes)
    return library.dense(library.cast(result, result_type))


def product(first: Any, second: Any, result_type: str) -> Any:
    """A convolution along no axis, of arrays that are not empty."""
    first, second = _working_copies(first, second, result_type)
    if is_integer(result_type):
        result = _integers.exactly(operator.mul, first, second, _integers.DIRECT_BITS, result_type)
    else:
        result = first * second
    return library_of(result).cast(result, result_type)
