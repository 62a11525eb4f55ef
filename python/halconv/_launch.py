"""Runs a plan on plain float32 PyTorch tensors, with PyTorch's allocator and stream."""

import torch
from torch import Tensor

from ._options import Spelled
from ._plans import plan_for

# What torch.compile's own code allocates with. It goes around the dispatcher.
_empty_on_gpu = torch._C._dynamo.guards._empty_strided_cuda


def launch(
    input: Tensor, weight: Tensor, bias: Tensor | None, out: Tensor | None, options: Spelled
) -> Tensor:
    device = input.get_device()
    layouts = (
        (input.shape, input.stride(), device),
        (weight.shape, weight.stride(), weight.get_device()),
        None if bias is None else (bias.shape, bias.stride(), bias.get_device()),
        None if out is None else (out.shape, out.stride(), out.get_device()),
    )
    plan, shape, strides, workspace_size = plan_for(layouts, options, device, True)
    if out is None:
        on_current_gpu = device >= 0 and device == torch._C._cuda_getDevice()
        out = (
            _empty_on_gpu(shape, strides, torch.float32)
            if on_current_gpu
            else input.new_empty(shape)
        )
    # The allocator orders any reuse of the workspace after the work on this stream.
    workspace = input.new_empty(workspace_size // 4 + 1) if workspace_size else None
    plan.run(
        input.data_ptr(),
        weight.data_ptr(),
        0 if bias is None else bias.data_ptr(),
        out.data_ptr(),
        0 if workspace is None else workspace.data_ptr(),
        0 if device < 0 else torch._C._cuda_getCurrentRawStream(device),
    )
    return out
