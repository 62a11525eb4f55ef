"""Gives a filter's result its type and its place, and builds a complex one from real filters."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from .._types import name_of
from ..signal._libraries import library_of
from ..signal._operands import HALVES, fits_float32, is_complex, is_integer

# Filters a real image. It takes the image, the part of the taps to use, `cval` and the result's
# type. It may give a wider float than that.
RealFilter = Callable[[Any, Callable[[Any], Any], float, str], Any]

# Up to this many taps, a float32 sum of products of one sign is within a few roundings of exact.
SHORT_CHAIN = 33


def working_type(image: Any, result_type: str, taps: list[Any]) -> str:
    """Taps of both signs may cancel, and rounding them to float32 would then spoil the result."""
    is_narrow = fits_float32(name_of(image.dtype)) and result_type in ("float32", *HALVES)
    return "float32" if is_narrow and all(each.min() >= 0 for each in taps) else "float64"


def as_type(values: Any, name: str) -> Any:
    """An integer is cut toward zero, and wraps around if it does not fit, as in SciPy."""
    library = library_of(values)
    if not is_integer(name) or is_integer(name_of(values.dtype)):
        return library.cast(values, name)
    # The mean of equal pixels may come out a rounding too low, and would then lose a whole unit.
    values = values + library.xp.clip(values * 2.0**-44, -(2.0**-10), 2.0**-10)
    return library.cast(values if name == "uint64" else library.cast(values, "int64"), name)


def _is_array(output: Any) -> bool:
    return hasattr(output, "shape") and not isinstance(output, (type, np.dtype))


def _result_type(image: Any, output: Any, has_complex: bool) -> str:
    if _is_array(output) and tuple(output.shape) != tuple(image.shape):
        raise RuntimeError(
            f"output has shape {tuple(output.shape)} but input has {tuple(image.shape)}"
        )
    given = image.dtype if output is None else output.dtype if _is_array(output) else output
    is_known = output is None or str(given).startswith("torch.")
    name = name_of(given) if is_known else np.dtype(given).name
    if not (is_integer(name) or name.startswith(("float", "bfloat", "complex"))):
        raise RuntimeError(f"output must have numeric dtype, not {name}")
    if not has_complex or name.startswith("complex"):
        return name
    if _is_array(output) or isinstance(output, str):
        raise RuntimeError(f"output must have complex dtype, not {name}")
    if output is not None:
        warnings.warn("promoting specified output dtype to complex", stacklevel=6)
    return "complex64" if fits_float32(name) else "complex128"


def _by_parts(
    real_filter: RealFilter, image: Any, complex_taps: bool, cval: complex, name: str
) -> Any:
    join = library_of(image).complex
    if not is_complex(image):
        return join(
            *(real_filter(image, part, cval.real, "float64") for part in (np.real, np.imag))
        )
    # Complex taps make each part of the result a difference or a sum of two, which may cancel.
    part_type = "float32" if name == "complex64" and not complex_taps else "float64"

    def both_parts(of_taps: Callable[[Any], Any]) -> list[Any]:
        parts = (image.real, cval.real), (image.imag, cval.imag)
        return [real_filter(each, of_taps, fill, part_type) for each, fill in parts]

    real, imaginary = both_parts(np.real)
    if not complex_taps:
        return join(real, imaginary)
    turned_real, turned_imaginary = both_parts(np.imag)
    return join(real - turned_imaginary, imaginary + turned_real)


def deliver(real_filter: RealFilter, image: Any, complex_taps: bool, output: Any, cval: Any) -> Any:
    """Runs a filter on any image, and gives the result as `output` asks. That may be the image."""
    library, has_complex = library_of(image), complex_taps or is_complex(image)
    name = library.result_type(_result_type(image, output, has_complex))
    with library.keeping_types(image):
        if 0 in image.shape:
            result = library.zeros(tuple(image.shape), image)
        elif has_complex:
            result = _by_parts(real_filter, image, complex_taps, complex(cval), name)
        else:
            result = real_filter(image, np.real, float(cval), name)
        result = as_type(result, name)
        if _is_array(output):
            output[...] = result
            return output
        return library.copy(result) if result is image else library.dense(result)
