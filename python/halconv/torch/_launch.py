"""Runs a plan on plain tensors, with PyTorch's allocator, stream and threads."""

import ctypes
import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, get_num_threads
from torch.autograd import forward_ad

from .. import _threads
from .._frameworks import Framework
from .._operations import Size, strides_for
from .._options import Options
from .._plans import Layouts, plan_for
from . import _exit, _internals
from ._elements import has_channels_last
from ._internals import current_gpu, current_stream, empty_on_cpu, empty_on_gpu, is_profiling

_LABELS = "forward", "input gradient", "weight gradient", "transposed"  # By operation.


@functools.cache
def _openmp() -> int:
    """Looking a symbol up in a library searches those that it links, too."""
    start_region = getattr(ctypes.CDLL(_internals.NATIVE_LIBRARY), "GOMP_parallel", 0)
    return ctypes.cast(start_region, ctypes.c_void_p).value or 0


class Torch(Framework):
    module_name, type_name = "torch", "Tensor"
    float32 = torch.float32
    address: Any = staticmethod(Tensor.data_ptr)
    stream: Any = staticmethod(current_stream)
    note_written: Any = staticmethod(torch.autograd.graph.increment_version)

    def check(self, name: str, array: Any) -> None:
        """For a Plan only. Other calls hand such tensors to the operators."""
        if _internals.is_recording():
            raise RuntimeError(
                "a Plan cannot be traced, exported or transformed, since PyTorch does not see its "
                "work: call halconv.conv2d here"
            )
        if _internals.may_have_tangents() and forward_ad.unpack_dual(array).tangent is not None:
            raise ValueError(f"{name} has a tangent, which a Plan would drop: call halconv.conv2d")
        if array.requires_grad and torch.is_grad_enabled():
            raise ValueError(f"{name} requires a gradient, which a Plan does not record: detach it")
        if not (array.is_cpu or array.is_cuda) or not _internals.has_memory(array):
            raise ValueError(f"{name} must be a plain tensor on the CPU or a CUDA device")

    def is_usable(self, array: Any) -> bool:
        return not (array.data_ptr() % array.itemsize or _internals.is_lazy(array))

    def locate(self, array: Any) -> tuple[int, tuple[int, ...], int]:
        return array.data_ptr(), array.stride(), array.get_device()

    def empty(self, shape: Size, strides: Size, dtype: Any, like: Any, device: int) -> Any:
        if device < 0:
            return empty_on_cpu(shape, strides, dtype)
        if device == current_gpu():
            return empty_on_gpu(shape, strides, dtype)
        return like.new_empty_strided(shape, strides, dtype=dtype)

    def copy(self, array: Any, channels_last: bool = False) -> Any:
        shape = tuple(array.shape)
        strides = strides_for(shape, channels_last)
        result = self.empty(shape, strides, array.dtype, array, array.get_device())
        self.assign(result, array)
        return result

    def assign(self, target: Any, source: Any) -> None:
        # PyTorch's own CUDA kernels cannot load a misaligned element, so it goes byte by byte.
        if (target.data_ptr() | source.data_ptr()) % source.itemsize:
            target, source = (each.unsqueeze(-1).view(torch.uint8) for each in (target, source))
        target.copy_(source)

    def call_uncompiled(self, function: Callable[..., Any], *arguments: Any) -> Any:
        if torch.compiler.is_dynamo_compiling():
            function = torch.compiler.disable(function)
        return function(*arguments)

    def threads(self) -> _threads.Threads:
        """PyTorch's threads spin between its operators, so others would wait for their cores."""
        count = get_num_threads()
        # A DataLoader's worker has one. If it was the first to import halconv, nothing else shows
        # that it is the child of a fork, in which OpenMP hangs.
        lends = count > 1 or _threads.OPENMP_BINDS
        return _threads.wanted or count, _openmp() if lends else 0


TORCH = Torch()
_exit.stop_daemon_threads_at_exit()


def launch(
    operation: int,
    first: Tensor,
    second: Tensor,
    bias: Tensor | None,
    size: Size,
    out: Tensor | None,
    options: Options,
    ctx: Any = None,
    where: Tensor | None = None,
) -> Any:
    """The caller has checked the tensors' kinds. Their types are checked when the plan is made.

    An autograd `ctx` is given the options as they were read: a list or a tensor might change later.
    """
    of_first, of_second = first.data_ptr(), second.data_ptr()
    of_bias = 0 if bias is None else bias.data_ptr()
    of_out = 0 if out is None else out.data_ptr()
    # A tensor of zeros may have no memory, and so no address. An empty one has none either.
    has_null = not (of_first and of_second and (of_bias or bias is None))
    addresses = of_first | of_second | of_bias | of_out
    if has_null or (addresses % 8 and addresses % first.itemsize):
        given = first, second, bias, out
        if not all(each is None or TORCH.is_usable(each) for each in given):
            return _launch_on_copies(operation, given, size, options, ctx, where)
    device = first.get_device()
    layouts: Layouts = (
        (first.shape, first.stride(), device, first.dtype),
        (second.shape, second.stride(), second.get_device(), second.dtype),
        None if bias is None else (bias.shape, bias.stride(), bias.get_device(), bias.dtype),
        None if out is None else (out.shape, out.stride(), out.get_device(), out.dtype),
    )
    of_mask = 0
    if where is not None:
        of_mask = where.data_ptr()
        layouts += ((where.shape, where.stride(), where.get_device(), where.dtype),)
    threads = TORCH.threads() if device < 0 else None
    planned = plan_for(operation, layouts, size, options, device, threads, True)
    if ctx is not None:
        ctx.for_gradients = planned.for_gradients
    if not is_profiling():
        return TORCH.run(planned, first, of_first, of_second, of_bias, out, of_out, of_mask)
    with torch.profiler.record_function(f"halconv {_LABELS[operation]}: {planned.plan.kernel}"):
        return TORCH.run(planned, first, of_first, of_second, of_bias, out, of_out, of_mask)


def _launch_on_copies(
    operation: int, given: tuple[Any, ...], size: Size, options: Options, ctx: Any, where: Any
) -> Any:
    """A tensor that is mapped from a file, as a model's parameters may be, can lie anywhere."""
    *_, out = given
    first, second, bias, room = (
        each if each is None or TORCH.is_usable(each) else TORCH.copy(each, has_channels_last(each))
        for each in given
    )
    result = launch(operation, first, second, bias, size, room, options, ctx, where)
    if out is None or out is result:
        return result
    TORCH.assign(out, result)
    return out
