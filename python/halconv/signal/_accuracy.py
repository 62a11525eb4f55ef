"""The ways to call conv2d on real floats, each with the accuracy that one of SciPy's methods has.

Each is a `Conv2d` of `_planes`. It may give float64 for float32, which its caller then rounds.
"""

import functools
import math
from typing import Any

import numpy as np

from .._dispatch import handler_for
from .._operations import FORWARD, strides_for
from .._options import Numerics, Options, changed
from .._plans import plan_for
from .._types import name_of
from . import _windows
from ._integers import DIRECT_BITS, bits_for
from ._libraries import library_of

# Up to this many terms, a direct sum is about as quick as an FFT in float64.
FEW_TERMS = 256
# Up to this many, a direct sum of float32 is off by less than its last bit, as a rule.
_SHORT_CHAIN = 32
# Up to this many, a direct sum rounds about as much as an FFT of the same type. In float64, where
# the remedy takes three sums, it may round up to twice as much.
_LIKE_AN_FFT = {"float32": 100, "float64": 1024}
# For few outputs, a float32 plan may take small squares and cut the filter into parts, which it
# adds in one chain. Up to this many terms, that chain is too short to show.
_FEW_PARTS = 2**16


def _terms(weight: Any) -> int:
    return int(math.prod(weight.shape[1:]))


def _is_float32(array: Any) -> bool:
    return name_of(array.dtype) == "float32"


def _widened(*arrays: Any) -> list[Any]:
    return [library_of(each).cast(each, "float64") for each in arrays]


def as_asked(
    input: Any,
    weight: Any,
    options: Options,
    *,
    numerics: Numerics,
    rtol: float | None = None,
    where: Any = None,
) -> Any:
    options = changed(options, numerics=numerics, rtol=rtol)
    return handler_for(input).compute(FORWARD, input, weight, None, (), None, options, where)


def like_direct(input: Any, weight: Any, options: Options, ends_narrow: bool = False) -> Any:
    """Each output is as good as a direct sum makes it, even beside far larger ones.

    `ends_narrow` says that the caller will round a float64 result to float32 or less.
    """
    terms = _terms(weight)
    # An FFT in float64 gives nearly every float32 output its last bit. For float64 outputs, the
    # tolerance is what a direct sum of as many terms can promise.
    rtol = 2.0**-24 if ends_narrow or _is_float32(input) else terms * 2.0**-53
    if terms <= FEW_TERMS:
        operands = _widened(input, weight) if terms > _SHORT_CHAIN else [input, weight]
        return as_asked(operands[0], operands[1], options, numerics="ordered")

    def guarded(images: Any, where: Any) -> Any:
        images, taps = _widened(images, weight)
        return as_asked(images, taps, options, numerics="fast", rtol=rtol, where=where)

    # Other libraries would have to wait for their device, or could not trace the choice.
    if isinstance(input, np.ndarray):
        return _windows.sum_the_others(guarded, input, weight, options)
    return guarded(input, None)


def like_fft(input: Any, weight: Any, options: Options) -> Any:
    """The error is relative to the largest values nearby, and does not grow with the filter.

    A plan takes a direct sum where that is quicker, as it is for few outputs. That sum's error does
    grow, so it is given more digits.
    """
    fast = functools.partial(as_asked, options=options, numerics="fast")
    terms = _terms(weight)
    if terms <= _LIKE_AN_FFT[name_of(input.dtype)] or _takes_accurate_fft(input, weight, options):
        return fast(input, weight)
    if _is_float32(input):
        return fast(*_widened(input, weight))
    # The sum for the two leading parts is exact, and the rest is too small for its error to show.
    bits = (DIRECT_BITS - bits_for(terms)) // 2
    of_input, of_weight = _leading_part(input, bits), _leading_part(weight, bits)
    rest = fast(input - of_input, weight) + fast(of_input, weight - of_weight)
    return fast(of_input, of_weight) + rest


def _leading_part(array: Any, bits: int) -> Any:
    """Truncates to multiples of one power of two, of which the largest has this many bits."""
    xp = library_of(array).xp
    finite = xp.nan_to_num(array, posinf=0.0, neginf=0.0)
    unit = 2.0 ** (xp.ceil(xp.log2(abs(finite).max() + 2.0**-900)) - bits)
    return xp.trunc(finite / unit) * unit


def _takes_accurate_fft(input: Any, weight: Any, options: Options) -> bool:
    place = library_of(input).place(input)
    if place is None:
        return False
    device, threads = place
    layouts = [
        (tuple(each.shape), strides_for(each.shape, False), device, each.dtype)
        for each in (input, weight)
    ]
    options = changed(options, numerics="fast")
    planned = plan_for(FORWARD, (*layouts, None, None), (), options, device, threads, False)
    has_many_parts = _terms(weight) > max(_FEW_PARTS, math.prod(planned.output_shape[-2:]))
    return planned.plan.method == "fft" and not (has_many_parts and _is_float32(input))
