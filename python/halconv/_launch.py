"""Runs a plan on plain float32 PyTorch tensors, with PyTorch's allocator and stream."""

import torch
from torch import Tensor

from ._operations import Size
from ._options import Spelled
from ._plans import plan_for

# What torch.compile's own code allocates with. It goes around the dispatcher.
_empty_on_gpu = torch._C._dynamo.guards._empty_strided_cuda
_FLOAT = torch.float32


def launch(
    operation: int,
    first: Tensor,
    second: Tensor,
    bias: Tensor | None,
    size: Size,
    out: Tensor | None,
    options: Spelled,
) -> Tensor:
    device = first.get_device()
    layouts = (
        (first.shape, first.stride(), device),
        (second.shape, second.stride(), second.get_device()),
        None if bias is None else (bias.shape, bias.stride(), bias.get_device()),
        None if out is None else (out.shape, out.stride(), out.get_device()),
    )
    plan, shape, strides, workspace_size = plan_for(operation, layouts, size, options, device, True)
    on_current_gpu = device >= 0 and device == torch._C._cuda_getDevice()
    if out is None:
        out = (
            _empty_on_gpu(shape, strides, _FLOAT)
            if on_current_gpu
            else first.new_empty_strided(shape, strides)
        )
    workspace = None  # The allocator orders any reuse of it after the work on this stream.
    if workspace_size:
        floats = (workspace_size // 4 + 1,)
        workspace = (
            _empty_on_gpu(floats, (1,), _FLOAT) if on_current_gpu else first.new_empty(floats)
        )
    plan.run(
        first.data_ptr(),
        second.data_ptr(),
        0 if bias is None else bias.data_ptr(),
        out.data_ptr(),
        0 if workspace is None else workspace.data_ptr(),
        0 if device < 0 else torch._C._cuda_getCurrentRawStream(device),
    )
    return out
