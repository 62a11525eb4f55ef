"""ONNX has no halconv, so its exporters are shown PyTorch's own convolutions."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ._options import Options


def is_exporting() -> bool:
    traced = torch.jit.is_tracing() or torch.compiler.is_compiling()  # These are quick to ask.
    return bool(traced and torch.onnx.is_in_onnx_export())


def _clamped(result: Tensor, options: Options) -> Tensor:
    return result if options.clamp is None else result.clamp(*options.clamp)


def conv2d(
    input: Tensor, weight: Tensor, bias: Any, padding: list[int], options: Options
) -> Tensor:
    top, bottom, left, right = padding
    if options.padding_mode == "symmetric":
        raise ValueError("ONNX has no symmetric padding")
    mode = "constant" if options.padding_mode == "zeros" else options.padding_mode
    if top != bottom or left != right or mode != "constant":
        input, top, left = F.pad(input, (left, right, top, bottom), mode), 0, 0
    geometry = options.stride, (top, left), options.dilation, options.groups
    return _clamped(F.conv2d(input, weight, bias, *geometry), options)


def conv_transpose2d(
    input: Tensor, weight: Tensor, bias: Any, extra: Any, options: Options
) -> Tensor:
    if isinstance(options.padding, str) or options.padding[::2] != options.padding[1::2]:
        raise ValueError("for ONNX, a transposed convolution's padding must be an int or a pair")
    geometry = options.stride, options.padding[::2], extra, options.groups, options.dilation
    return _clamped(F.conv_transpose2d(input, weight, bias, *geometry), options)
