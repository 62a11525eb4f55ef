"""1-D convolutions. Each is a 2-D one on images of a single row, so nothing is copied."""

from typing import Any, TypeVar

from . import _arrays
from ._dispatch import handler_for
from ._operations import FORWARD, TRANSPOSED, shape_of
from ._options import Clamp, Numerics, Options, Padding, PaddingMode, Pair, changed

Array = TypeVar("Array")


def _only(name: str, value: Any) -> Any:
    if not isinstance(value, (tuple, list)):
        return value
    if len(value) != 1:
        raise ValueError(f"{name} has {len(value)} values but must be one int")
    return value[0]


def _padding_of_row(padding: Any) -> Any:
    if isinstance(padding, str):
        return padding
    widths = padding if isinstance(padding, (tuple, list)) else (padding,)
    if len(widths) not in (1, 2):
        raise ValueError(f"padding has {len(widths)} values but must be an int or (left, right)")
    return 0, 0, widths[0], widths[-1]


def _check_shapes(operation: int, input: Any, weight: Any, out: Any, groups: Any) -> None:
    """The 2-D functions would name shapes that the caller has never seen."""
    signals, taps = tuple(shape_of("input", input)), tuple(shape_of("weight", weight))
    if len(signals) not in (2, 3):
        raise ValueError(f"input has shape {signals} but must be (n, c, length) or (c, length)")
    axes = "o, c / groups" if operation == FORWARD else "c, o / groups"
    if len(taps) != 3:
        raise ValueError(f"weight has shape {taps} but must be ({axes}, k)")
    if out is not None and len(shape_of("out", out)) != len(signals):
        raise ValueError(f"out has shape {tuple(out.shape)} but must have {len(signals)} axes")
    # A tracer's sizes are tensors, and anything else is refused later.
    if type(groups) is type(taps[0]) is type(signals[-2]) is int:
        channels = taps[1] * groups if operation == FORWARD else taps[0]
        if channels != signals[-2]:
            raise ValueError(
                f"weight has shape {taps}, which as ({axes}, k) with groups={groups} is for "
                f"{channels} channels, but input has {signals[-2]}"
            )


def compute(
    operation: int,
    input: Any,
    weight: Any,
    bias: Any,
    extra: Any,
    out: Any,
    options: Options,
    where: Any = None,
) -> Any:
    """`extra` is the `output_padding` of a transposed convolution. All sizes are for one axis."""
    _check_shapes(operation, input, weight, out, options.groups)
    handler = handler_for(input)
    options = changed(
        options,
        stride=(1, _only("stride", options.stride)),
        padding=_padding_of_row(options.padding),
        dilation=(1, _only("dilation", options.dilation)),
        channels_last=None if handler is _arrays else False,  # PyTorch's 1-D results are dense.
    )
    operands = input[..., None, :], weight[..., None, :], bias
    rows = None if out is None else out[..., None, :]
    if operation == FORWARD:
        mask = where[..., None, :] if getattr(where, "ndim", 0) > 0 else where
        result = handler.compute(FORWARD, *operands, (), rows, options, mask)
    else:
        extra = 0, _only("output_padding", extra)
        result = handler.compute_sized(TRANSPOSED, *operands, extra, rows, options)
    return result.squeeze(-2) if out is None else out


def conv1d(
    input: Array,
    weight: Any,
    bias: Any = None,
    stride: Pair = 1,
    padding: Padding = 0,
    dilation: Pair = 1,
    groups: int = 1,
    *,
    out: Array | None = None,
    where: Any = None,
    numerics: Numerics = "ordered",
    kernel: str | None = None,
    rtol: float | None = None,
    padding_mode: PaddingMode = "zeros",
    clamp: Clamp | None = None,
    benchmark: bool = False,
) -> Array:
    """As `torch.nn.functional.conv1d`.

    `input` is (n, c, length) or (c, length), and `weight` is (o, c / groups, k). `padding` may also
    be (left, right), so (k - 1, 0) makes the filter causal. `conv2d` explains the rest.
    """
    options = Options(
        stride, padding, dilation, groups, numerics, kernel, rtol,
        clamp=clamp, padding_mode=padding_mode, benchmark=benchmark,
    )  # fmt: skip
    result: Array = compute(
        FORWARD, input, weight, bias, 0, out, options, None if where is True else where
    )
    return result


def conv_transpose1d(
    input: Array,
    weight: Any,
    bias: Any = None,
    stride: Pair = 1,
    padding: Pair = 0,
    output_padding: Pair = 0,
    groups: int = 1,
    dilation: Pair = 1,
    *,
    out: Array | None = None,
    numerics: Numerics = "ordered",
    kernel: str | None = None,
    rtol: float | None = None,
    clamp: Clamp | None = None,
    benchmark: bool = False,
) -> Array:
    """As `torch.nn.functional.conv_transpose1d`, whose `weight` is (c, o / groups, k).

    `conv1d` and `conv_transpose2d` explain the rest.
    """
    options = Options(
        stride, padding, dilation, groups, numerics, kernel, rtol, clamp=clamp, benchmark=benchmark
    )
    result: Array = compute(TRANSPOSED, input, weight, bias, output_padding, out, options)
    return result
