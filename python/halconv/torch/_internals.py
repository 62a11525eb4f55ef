"""Every name of PyTorch's that is not public. Check this file against each new version.

Some have no public equal, and the others save time on every call.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import torch
from torch import Tensor, nn
from torch._functorch.utils import enable_single_level_autograd_function
from torch._subclasses import FakeTensor
from torch._subclasses.functional_tensor import FunctionalTensor
from torch.autograd import forward_ad
from torch.compiler import is_dynamo_compiling
from torch.utils import _contextlib, _python_dispatch, _pytree, checkpoint

# Memory and streams. torch.compile's own code allocates with these two, around the dispatcher.
empty_on_cpu = torch._C._dynamo.guards._empty_strided_cpu
empty_on_gpu = torch._C._dynamo.guards._empty_strided_cuda
# A build without CUDA lacks the next two.
current_gpu: Any = getattr(torch._C, "_cuda_getDevice", None)
current_stream: Any = getattr(torch._C, "_cuda_getCurrentRawStream", None)
keep_gpu_busy = torch.cuda._sleep
NATIVE_LIBRARY = torch._C.__file__

# Autograd and autocast.
is_any_autocast_enabled = torch._C._is_any_autocast_enabled
allowing_single_level_functions = enable_single_level_autograd_function
below_autograd = torch._C._AutoDispatchBelowAutograd
set_forward_mode_enabled = forward_ad._set_fwd_grad_enabled
is_forward_mode_enabled = torch._C._is_fwd_grad_enabled


class SingleLevelFunction(torch.autograd.Function):
    """An autograd.Function whose `apply` goes straight to C++, and leaves torch.func alone."""

    apply = vars(torch._C._FunctionBase)["apply"]


def may_have_tangents() -> bool:
    return bool(forward_ad._current_level >= 0 and is_forward_mode_enabled())


# Tracers and transforms.
INDUCTOR = "torch._inductor.lowering"
DispatchMode: TypeAlias = _python_dispatch.TorchDispatchMode
dispatch_modes = _python_dispatch._get_current_dispatch_mode_stack
_count_dispatch_modes = torch._C._len_torch_dispatch_stack
_count_pre_dispatch_modes = torch._ops._len_torch_dispatch_stack_pre_dispatch  # This one is slow.
_is_jit_tracing = torch._C._is_tracing
_are_transforms_active = torch._C._are_functorch_transforms_active
_has_storage = torch._C._has_storage
_ModeKey = torch._C._TorchDispatchModeKey
_TRACING_MODES = (_ModeKey.PROXY, _ModeKey.FAKE, _ModeKey.FUNCTIONAL)
_PLAIN = (Tensor, nn.Parameter)
_KNOWN = (*_PLAIN, FakeTensor, FunctionalTensor)


def needs_operator(*tensors: Any) -> bool:
    """Whether a tracer or a transform must see the call, or a tensor is not just its memory."""
    if (
        is_dynamo_compiling()
        or _count_dispatch_modes()
        or (_python_dispatch._is_in_torch_dispatch_mode and _count_pre_dispatch_modes())
        or _is_jit_tracing()
        or _are_transforms_active()
        or forward_ad._current_level >= 0
    ):
        return True
    for tensor in tensors:
        if tensor is not None and (
            type(tensor) not in _PLAIN
            or not _has_storage(tensor)
            or not (tensor.is_cuda or tensor.is_cpu)
            or tensor.is_neg()
        ):
            return True
    return False


def wrap_dispatcher(operator: Any, wrap: Callable[[Any], Any]) -> None:
    """From now on, a call of this overload from Python goes to `wrap(its dispatcher)`."""
    operator._op = wrap(operator._op)


def is_recording() -> bool:
    """Whether a tracer or a transform is active. A mode that only observes, or counts, is not."""
    if _is_jit_tracing() or _are_transforms_active():
        return True
    if _count_dispatch_modes() and any(map(torch._C._get_dispatch_mode, _TRACING_MODES)):
        return True
    return bool(_python_dispatch._is_in_torch_dispatch_mode and _count_pre_dispatch_modes())


def _overrides_dispatch(tensor: Tensor) -> bool:
    return type(tensor).__torch_dispatch__ is not Tensor.__torch_dispatch__


def has_memory(tensor: Tensor) -> bool:
    """A sparse tensor, a transform's wrapper and a subclass with its own operators have none."""
    return not _overrides_dispatch(tensor) and bool(_has_storage(tensor))


def has_own_operators(tensor: Tensor) -> bool:
    """As a distributed or a quantised tensor has. A tracer's stand-ins know halconv's too."""
    return type(tensor) not in _KNOWN and _overrides_dispatch(tensor)


def is_lazy(tensor: Tensor) -> bool:
    """Whether a flag says that its values are all zero, or are minus those in its memory."""
    return bool(tensor.is_neg() or tensor._is_zerotensor())


# Profilers, function modes and checkpoints.
is_profiling = torch._C._autograd._profiler_enabled
function_modes = torch.overrides._get_current_function_mode_stack
in_context: Callable[[Any, Any], Callable[..., Any]] = _contextlib.context_decorator
is_in_function_mode = torch._C._is_torch_function_mode_enabled
without_function_modes = torch._C.DisableTorchFunction


def wrap_checkpointed_functions(wrap: Callable[[Any], Any]) -> None:
    """From now on, a checkpoint keeps `wrap(function)` to run again. PyTorch has no hook for it."""
    reentrant: Any = checkpoint.CheckpointFunction
    forward, generator = reentrant.forward, checkpoint._checkpoint_without_reentrant_generator
    reentrant.forward = staticmethod(lambda ctx, run, *rest: forward(ctx, wrap(run), *rest))
    checkpoint._checkpoint_without_reentrant_generator = lambda run, /, *rest, **named: generator(
        wrap(run), *rest, **named
    )


# Modules. `Conv2d` also overrides `_conv_forward`, which PyTorch's `forward` calls.
ConvNd: TypeAlias = nn.modules.conv._ConvNd
FORWARD_METHODS = ("forward", "_conv_forward")
tree_map_only = _pytree.tree_map_only
tree_leaves = _pytree.tree_leaves


def pad_widths(layer: Any) -> Any:
    """A layer's padding, as `torch.nn.functional.pad` takes it."""
    return layer._reversed_padding_repeated_twice


def output_padding(layer: Any, input: Tensor, output_size: list[int] | None) -> Any:
    geometry = (
        layer.stride,
        layer.padding,
        layer.kernel_size,
        len(layer.kernel_size),
        layer.dilation,
    )
    return layer._output_padding(input, output_size, *geometry)


def parameter_table(module: nn.Module) -> Any:
    return module._parameters


def buffer_table(module: nn.Module) -> Any:
    return module._buffers
