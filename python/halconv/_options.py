"""Reads a call's options as PyTorch spells them."""

import math
import operator
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

Pair = int | Sequence[int]
Padding = int | Sequence[int] | str
Numerics = Literal["ordered", "fast", "tf32"]
NUMERICS = ("ordered", "fast", "tf32")  # As halconv_numerics numbers them.
PaddingMode = Literal["zeros", "reflect", "replicate", "circular", "symmetric"]
PADDING_MODES = ("zeros", "reflect", "replicate", "circular", "symmetric")  # And these.
_LARGEST = 3.4028234663852886e38  # Of float32.
Gradients = Literal["halconv", "torch"]

Clamp = tuple[float | None, float | None]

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
    clamp: tuple[float, ...] | None
    channels_last: bool  # Of the result. Where it is spelled, it may be a torch.memory_format.
    padding_mode: PaddingMode
    benchmark: bool


def complete(spelled: Spelled) -> Spelled:
    """A stored model holds the options that its release had. Later ones are then None."""
    return spelled + (None,) * (len(Options._fields) - len(spelled))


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
    if isinstance(value, str) and value in PADDING_MODES:
        raise ValueError(f"padding is {value!r} but must be a width: that is a padding_mode")
    if not isinstance(value, str):
        return integers("padding", value, 4, 0)
    if value not in ("same", "valid"):
        raise ValueError(f"padding is {value!r} but must be 'same', 'valid' or numbers")
    return "same" if value == "same" else (0, 0, 0, 0)


def _is_number(value: Any) -> bool:
    if isinstance(value, (bool, str)):
        return False
    return isinstance(value, (int, float)) or hasattr(value, "__float__")


def check_numerics(numerics: Any, rtol: Any) -> None:
    if numerics not in NUMERICS:
        raise ValueError(f"numerics is {numerics!r} but must be 'ordered' or 'fast', or 'tf32'")
    if rtol is None:
        return
    if not _is_number(rtol):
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


def check_benchmark(benchmark: Any) -> None:
    if benchmark is not None and not isinstance(benchmark, bool):
        raise TypeError(f"benchmark must be True or False, not {type(benchmark).__name__}")


def read_clamp(clamp: Any) -> tuple[float, float] | None:
    if clamp is None:
        return None
    if not isinstance(clamp, (tuple, list)) or len(clamp) != 2:
        raise TypeError(f"clamp is {clamp!r} but must be (low, high), with None for no bound")
    for bound in clamp:
        if bound is not None and not _is_number(bound):
            raise TypeError(f"clamp's bounds must be numbers or None, not {type(bound).__name__}")
        if getattr(bound, "requires_grad", False):
            raise TypeError("clamp's bounds are constants, and cannot have a gradient")
    low = -math.inf if clamp[0] is None else float(clamp[0])
    high = math.inf if clamp[1] is None else float(clamp[1])
    if not low <= high:
        raise ValueError(f"clamp is {tuple(clamp)} but must have low <= high, and no NaN")
    # A bound beyond float32's range is as good as infinite.
    return (low * math.inf if abs(low) > _LARGEST else low), (
        high * math.inf if abs(high) > _LARGEST else high
    )


def read_options(spelled: Spelled) -> Options:
    stride, padding, dilation, groups, numerics, kernel, rtol, gradients = spelled[:8]
    clamp, layout, padding_mode, benchmark = spelled[8:]
    check_benchmark(benchmark)
    if padding_mode is not None and padding_mode not in PADDING_MODES:
        raise ValueError(f"padding_mode is {padding_mode!r} but must be one of {PADDING_MODES}")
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
        read_clamp(clamp),
        layout is True,
        padding_mode or "zeros",
        bool(benchmark),
    )
