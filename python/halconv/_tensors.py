"""conv2d for PyTorch: a direct call where nothing is watching, and a custom operator elsewhere."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

from ._launch import launch
from ._operator import through_operator
from ._options import Spelled

_PLAIN = (Tensor, torch.nn.Parameter)


def _needs_operator(tensors: tuple[Any, ...]) -> bool:
    """Whether a tracer, a transform or autograd must see the call, or a tensor is unusual."""
    if (
        torch.compiler.is_dynamo_compiling()
        or torch._C._len_torch_dispatch_stack()
        or torch._C._is_tracing()
        or torch._C._are_functorch_transforms_active()
        or forward_ad._current_level >= 0
    ):
        return True
    for tensor in tensors:
        if tensor is not None and (
            type(tensor) not in _PLAIN
            or tensor.dtype is not torch.float32
            or tensor.layout is not torch.strided
            or not (tensor.is_cuda or tensor.is_cpu)
            or (tensor.requires_grad and torch.is_grad_enabled())
            or tensor.is_neg()
        ):
            return True
    return False


def conv2d(input: Tensor, weight: Any, bias: Any, out: Any, options: Spelled) -> Tensor:
    """The dispatcher would cost more host time than all the rest, so plain calls go around it."""
    if weight is None or _needs_operator((input, weight, bias, out)):
        return through_operator(input, weight, bias, out, options)
    result = launch(input, weight, bias, out, options)
    if out is not None:
        torch.autograd.graph.increment_version(out)
    return result
