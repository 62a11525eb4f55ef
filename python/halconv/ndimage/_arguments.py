"""Reads the arguments of `scipy.ndimage`'s filters. Each error has the type that SciPy's has."""

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._options import PaddingMode
from ..signal._libraries import library_of
from ..signal._operands import is_complex, read_array
from ..signal._planes import NDIMAGE_MODES

MOST_TAPS = 2**24


def read_input(input: Any, cval: Any) -> Any:
    image = read_array("input", input)
    _check_no_gradient("input", image)
    if not isinstance(cval, float) and np.iscomplexobj(cval) and not is_complex(image):
        raise ValueError(f"cval is {cval}, which is complex, but the input is real")
    return image


def read_weights(weights: Any, flips: bool) -> Any:
    """Gives a NumPy array of float64 or complex128, whose products with the input are the terms."""
    given = read_array("weights", weights)
    _check_no_gradient("weights", given)
    taps = library_of(given).on_host(given)
    taps = taps.astype("complex128" if np.iscomplexobj(taps) else "float64")
    return np.flip(taps) if flips else taps.conj()


def _check_no_gradient(name: str, array: Any) -> None:
    if getattr(array, "requires_grad", False) and library_of(array).xp.is_grad_enabled():
        raise ValueError(
            f"{name} requires a gradient, which halconv.ndimage does not record: detach it, or "
            "call halconv.conv2d"
        )


def read_mode(mode: Any) -> PaddingMode:
    if not isinstance(mode, str) or mode not in NDIMAGE_MODES:
        raise RuntimeError(
            f"mode is {mode!r} but must be one of {', '.join(map(repr, NDIMAGE_MODES))}"
        )
    return NDIMAGE_MODES[mode]


def read_axes(given: Any, rank: int) -> list[int]:
    if given is None:
        return list(range(rank))
    axes = [operator.index(each) for each in (given if np.iterable(given) else [given])]
    for axis in axes:
        if not -rank <= axis < rank:
            raise ValueError(f"axis {axis} is out of range for an input with {rank} dimension(s)")
    axes = [axis % rank for axis in axes]
    if len(set(axes)) < len(axes):
        raise ValueError(f"axes must be unique, but they are {given!r}")
    return axes


def for_each_axis(axes: Sequence[int], **arguments: Any) -> list[tuple[Any, ...]]:
    """Each axis with its value of each argument, which has one value or one for each axis."""
    columns = []
    for name, value in arguments.items():
        is_one = value is None or isinstance(value, (int, float, str)) or not np.iterable(value)
        values = [value] * len(axes) if is_one else list(value)
        if len(values) != len(axes):
            raise RuntimeError(
                f"{name} has {len(values)} value(s), but {len(axes)} axes are filtered: a sequence "
                "argument must have length equal to input rank, or to len(axes) if that is given"
            )
        columns.append(values)
    return list(zip(axes, *columns, strict=True))


def checked_length(name: str, count: int) -> int:
    if count > MOST_TAPS:
        raise ValueError(f"{name} is {count} but may be at most {MOST_TAPS}")
    return count


def taps_before(count: int, origin: Any, flips: bool) -> int:
    """How many taps lie before the one that meets the output's own pixel."""
    before = count // 2 + operator.index(origin)
    if not 0 <= before < count:
        raise ValueError(
            f"Invalid origin {origin}: with {count} weights it must be from {-(count // 2)} to "
            f"{(count - 1) // 2}"
        )
    return count - 1 - before if flips else before
