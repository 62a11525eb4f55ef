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
Gradients = Literal["halconv", "torch"]

Clamp = tuple[float | None, float | None]


class Options(NamedTuple):
    """All of a call but its arrays.

    A call starts with them as its caller spelled them, since a cached plan needs no more. The
    comments give the form that `read_options` leaves them in.

    Stored models hold them in this order, and only as many as their release had. So a new one goes
    last, with a default: here, in `read_options`, and in `torch._operator.OPTIONS`.
    """

    stride: Any = 1  # (vertical, horizontal)
    padding: Any = 0  # (top, bottom, left, right), or "same"
    dilation: Any = 1  # (vertical, horizontal)
    groups: int = 1
    numerics: Numerics = "ordered"
    kernel: str | None = None
    rtol: Any = None  # A float, which is 0 for none.
    gradients: Gradients = "halconv"  # Whose kernels autograd uses.
    clamp: Any = None  # Two floats, or None.
    # Whether the result is, or None to follow the operands. A caller gives a torch.memory_format.
    channels_last: Any = None
    padding_mode: PaddingMode = "zeros"
    benchmark: bool = False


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
        raise ValueError(f"numerics is {numerics!r} but must be 'ordered', 'fast' or 'tf32'")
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
    return low, high


def read_options(given: Options) -> Options:
    """Checks the options, and gives each its one form. Reading them again changes nothing."""
    check_benchmark(given.benchmark)
    if given.padding_mode is not None and given.padding_mode not in PADDING_MODES:
        raise ValueError(
            f"padding_mode is {given.padding_mode!r} but must be one of {PADDING_MODES}"
        )
    check_numerics(given.numerics, given.rtol)
    if given.kernel is not None and not isinstance(given.kernel, str):
        raise TypeError(f"kernel must be a name or None, not {type(given.kernel).__name__}")
    return Options(
        stride=integers("stride", given.stride, 2, 1),
        padding=_padding(given.padding),
        dilation=integers("dilation", given.dilation, 2, 1),
        groups=integer("groups", given.groups, 1),
        numerics=given.numerics,
        kernel=given.kernel,
        rtol=0.0 if given.rtol is None else float(given.rtol),
        gradients=given.gradients,
        clamp=read_clamp(given.clamp),
        channels_last=given.channels_last if isinstance(given.channels_last, bool) else None,
        padding_mode=given.padding_mode or "zeros",
        benchmark=bool(given.benchmark),
    )


_NAMES = Options._fields


class ForGradients(NamedTuple):
    """The options of a call as they were read, and those for the gradient of each operand."""

    own: Options
    of_first: Options
    of_second: Options


def for_gradients(options: Options, first_last: bool, second_last: bool) -> ForGradients:
    """A gradient is channels-last if its operand is. It has no forced kernel, and no clamp."""
    plain = changed(options, kernel=None, clamp=None)
    of_first, of_second = (changed(plain, channels_last=each) for each in (first_last, second_last))
    return ForGradients(options, of_first, of_second)


def changed(options: Options, **changes: Any) -> Options:
    """As `_replace`, which torch.compile cannot trace in PyTorch 2.4."""
    values: list[Any] = [changes.get(name, options[i]) for i, name in enumerate(_NAMES)]
    return Options(*values)
