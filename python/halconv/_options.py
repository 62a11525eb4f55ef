"""Reads a call's options as PyTorch spells them."""

import operator
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

Pair = int | Sequence[int]
Padding = int | Sequence[int] | str
Numerics = Literal["ordered", "fast", "tf32"]
NUMERICS = ("ordered", "fast", "tf32")  # As halconv_numerics numbers them.
Gradients = Literal["halconv", "torch"]

# The fields of Options, as the caller gave them.
Spelled = tuple[Any, ...]


class Options(NamedTuple):
    stride: tuple[int, ...]
    padding: tuple[int, ...] | Literal["same"]  # Top, bottom, left, right.
    dilation: tuple[int, ...]
    groups: int
    numerics: Numerics
    kernel: str | None
    rtol: float  # 0 for none.
    gradients: Gradients  # Whose kernels autograd uses.


def integer(name: str, value: Any, least: int) -> int:
    number: int = value
    # A size that a tracer keeps symbolic must stay so, and cannot be asked much.
    if type(value) is not int and type(value).__name__ != "SymInt":
        is_array = getattr(value, "ndim", 0) > 0
        if isinstance(value, bool) or is_array or not hasattr(value, "__index__"):
            raise TypeError(f"{name} must be made of ints, not {type(value).__name__}")
        number = operator.index(value)
    if number < least:
        raise ValueError(f"{name} is {number} but must be at least {least}")
    if number >= 2**63:
        raise ValueError(f"{name} is {number}, which is too large")
    return number


def integers(name: str, value: Any, count: int, least: int) -> tuple[int, ...]:
    """Repeats each of one, two or `count` values as often as it takes."""
    values = value if isinstance(value, (tuple, list)) else (value,)
    if len(values) not in (1, 2, count):
        forms = "an int or a pair" if count == 2 else "an int, a pair or one for each side"
        raise ValueError(f"{name} has {len(values)} values but must be {forms}")
    return tuple(integer(name, values[i * len(values) // count], least) for i in range(count))


def _padding(value: Any) -> tuple[int, ...] | Literal["same"]:
    if not isinstance(value, str):
        return integers("padding", value, 4, 0)
    if value not in ("same", "valid"):
        raise ValueError(f"padding is {value!r} but must be 'same', 'valid' or numbers")
    return "same" if value == "same" else (0, 0, 0, 0)


def check_numerics(numerics: Any, rtol: Any) -> None:
    if numerics not in NUMERICS:
        raise ValueError(f"numerics is {numerics!r} but must be 'ordered' or 'fast', or 'tf32'")
    if rtol is None:
        return
    if isinstance(rtol, (bool, str)) or not (isinstance(rtol, float) or hasattr(rtol, "__float__")):
        raise TypeError(f"rtol must be a number or None, not {type(rtol).__name__}")
    if not 0 <= rtol < 1:
        raise ValueError(
            f"rtol is {rtol} but must be above 0 and below 1, or else 0 or None for off"
        )
    if rtol > 0 and numerics != "fast":
        raise ValueError(f"rtol needs numerics='fast', not {numerics!r}")


def check_gradients(gradients: Any) -> None:
    if gradients not in ("halconv", "torch"):
        raise ValueError(f"gradients is {gradients!r} but must be 'halconv' or 'torch'")


def read_options(spelled: Spelled) -> Options:
    stride, padding, dilation, groups, numerics, kernel, rtol, gradients = spelled
    check_numerics(numerics, rtol)
    if kernel is not None and not isinstance(kernel, str):
        raise TypeError(f"kernel must be a name or None, not {type(kernel).__name__}")
    return Options(
        integers("stride", stride, 2, 1),
        _padding(padding),
        integers("dilation", dilation, 2, 1),
        integer("groups", groups, 1),
        numerics,
        kernel,
        0.0 if rtol is None else float(rtol),
        gradients or "halconv",
    )
