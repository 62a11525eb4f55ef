"""Under autocast, a convolution's operands are cast as they are for PyTorch's own."""

import contextlib
from typing import Any

import torch
from torch import Tensor

_ELIGIBLE = (torch.float32, torch.float16, torch.bfloat16)  # Autocast leaves float64 alone.


def _device_under_autocast(tensor: Any) -> str | None:
    """The kind of the tensor's device, if autocast would cast the tensor."""
    if not isinstance(tensor, Tensor) or tensor.dtype not in _ELIGIBLE:
        return None
    device = "cuda" if tensor.is_cuda else "cpu" if tensor.is_cpu else None  # `.device` is slow.
    return device if device and torch.is_autocast_enabled(device) else None


def _to(tensor: Any, dtype: torch.dtype) -> Any:
    if getattr(tensor, "dtype", dtype) == dtype or not _device_under_autocast(tensor):
        return tensor
    return tensor.to(dtype=dtype)


def cast(first: Any, second: Any, bias: Any, out: Any = None) -> tuple[Any, ...]:
    """Gives the first three. Autocast cannot change the type of an `out`, so they take that one."""
    device = _device_under_autocast(first)
    if not (device and (out is None or _device_under_autocast(out))):
        return first, second, bias
    dtype = torch.get_autocast_dtype(device) if out is None else out.dtype
    return _to(first, dtype), _to(second, dtype), _to(bias, dtype)


def suspended(tensor: Any) -> Any:
    """A context in which calls on this tensor's device keep the types that they are given."""
    if device := _device_under_autocast(tensor):
        return torch.autocast(device, enabled=False)
    return contextlib.nullcontext()
