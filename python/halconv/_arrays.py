"""Calls on arrays that are read through DLPack or the buffer protocol."""

import contextlib
import sys
from typing import Any

from . import _core
from ._operations import NAMES, Size
from ._options import Spelled
from ._plans import Layout, plan_for


class NumPy:
    """What a call needs from a framework. The others differ from NumPy as little as they can."""

    module_name, type_name = "numpy", "ndarray"

    def __init__(self) -> None:
        self.module = sys.modules[self.module_name]
        self.type = getattr(self.module, self.type_name)
        self.float32: Any = "float32"

    def check(self, name: str, array: Any) -> None:
        if hasattr(array, "mask"):
            raise TypeError(f"{name} is a masked array: fill it first")
        if not array.flags.aligned:
            raise ValueError(f"{name}'s elements are not aligned to 4 bytes: pass a copy")
        if name == "out" and not array.flags.writeable:
            raise ValueError("out is read-only")

    def export(self, array: Any) -> object:
        return array

    def address(self, array: Any) -> int:
        return _core.locate(self.export(array))[0]

    def copy(self, array: Any) -> Any:
        """A dense one."""
        return array.copy()

    def on_device_of(self, array: Any) -> contextlib.AbstractContextManager[Any]:
        return contextlib.nullcontext()

    def empty(self, shape: tuple[int, ...], dtype: str, like: Any) -> Any:
        return self.module.empty(shape, dtype)

    def pad(self, array: Any, widths: list[tuple[int, int]]) -> Any:
        return self.module.pad(array, widths)

    def stream(self, device: int) -> int:
        return 0

    def finish(self, device: int, written: Any = None) -> None:
        pass


class CuPy(NumPy):
    module_name = "cupy"

    def check(self, name: str, array: Any) -> None:
        pass

    def export(self, array: Any) -> object:
        # The work goes on CuPy's own stream, so it need not wait.
        return array.__dlpack__(stream=-1)

    def on_device_of(self, array: Any) -> contextlib.AbstractContextManager[Any]:
        return self.module.cuda.Device(array.device.id)  # type: ignore[no-any-return]

    def stream(self, device: int) -> int:
        return int(self.module.cuda.get_current_stream().ptr)


class Jax(NumPy):
    """JAX shows no stream, so a call waits for its operands, and for its own work."""

    module_name, type_name = "jax", "Array"

    def check(self, name: str, array: Any) -> None:
        if isinstance(array, self.module.core.Tracer):
            raise TypeError(f"{name} is being traced: halconv cannot run under jit, grad or vmap")
        if name == "out":
            raise ValueError("out cannot be a JAX array, since those are immutable")
        if len(array.devices()) != 1 or array.device.platform not in ("cpu", "gpu"):
            raise ValueError(f"{name} must be on one CPU or CUDA device")

    def export(self, array: Any) -> object:
        return array.block_until_ready().__dlpack__()

    def empty(self, shape: tuple[int, ...], dtype: str, like: Any) -> Any:
        with self.module.ensure_compile_time_eval():
            return self.module.numpy.zeros(shape, dtype, device=like.device)

    def pad(self, array: Any, widths: list[tuple[int, int]]) -> Any:
        return self.module.numpy.pad(array, widths)

    def finish(self, device: int, written: Any = None) -> None:
        if device >= 0:
            _core.wait_for_default_stream(device)


class Torch(NumPy):
    """For a Plan only. Other calls on tensors go through `_tensors`, which records gradients."""

    module_name, type_name = "torch", "Tensor"

    def __init__(self) -> None:
        super().__init__()
        self.float32 = self.module.float32

    def check(self, name: str, array: Any) -> None:
        if array.requires_grad and self.module.is_grad_enabled():
            raise ValueError(f"{name} requires a gradient, which a Plan does not record: detach it")
        if not (array.is_cpu or array.is_cuda) or array.is_sparse or array.is_neg():
            raise ValueError(f"{name} must be a plain tensor on the CPU or a CUDA device")

    def export(self, array: Any) -> object:
        return self.module.utils.dlpack.to_dlpack(array.detach())

    def copy(self, array: Any) -> Any:
        return array.clone(memory_format=self.module.contiguous_format)

    def empty(self, shape: tuple[int, ...], dtype: str, like: Any) -> Any:
        return like.new_empty(shape, dtype=getattr(self.module, dtype))

    def stream(self, device: int) -> int:
        return 0 if device < 0 else int(self.module.cuda.current_stream(device).cuda_stream)

    def finish(self, device: int, written: Any = None) -> None:
        if written is not None:
            self.module.autograd.graph.increment_version(written)


_frameworks: dict[type, NumPy] = {}


def framework_of(name: str, input: Any) -> NumPy:
    if type(input) not in _frameworks:
        loaded = (kind() for kind in (NumPy, CuPy, Jax, Torch) if sys.modules.get(kind.module_name))
        found = next((each for each in loaded if isinstance(input, each.type)), None)
        if found is None:
            raise TypeError(
                f"{name} must be a NumPy, PyTorch, CuPy or JAX array, not {type(input).__name__}"
            )
        _frameworks[type(input)] = found
    return _frameworks[type(input)]


def layout_of(framework: NumPy, name: str, array: Any, leader: str) -> tuple[int, Layout]:
    """Checks an array, and gives its address too. The argument `leader` decided the framework."""
    if not isinstance(array, framework.type):
        raise TypeError(
            f"{name} has type {type(array).__module__}.{type(array).__name__} but must "
            f"be a {framework.module_name}.{framework.type_name}, as {leader} is"
        )
    if array.dtype != framework.float32:
        order = "" if getattr(array.dtype, "isnative", True) else " in native byte order"
        convert = "float()" if isinstance(framework, Torch) else 'astype("float32")'
        advice = "" if name == "out" else f": pass {name}.{convert}, or use halconv.signal"
        raise TypeError(f"{name} has dtype {array.dtype} but must be float32{order}{advice}")
    framework.check(name, array)
    address, strides, device = _core.locate(framework.export(array))
    return address, (array.shape, tuple(strides), device)


def with_zeros_after(input: Any, rows: int, columns: int) -> Any:
    widths = [(0, 0)] * (input.ndim - 2) + [(0, rows), (0, columns)]
    return framework_of("input", input).pad(input, widths)


def compute(
    operation: int, first: Any, second: Any, bias: Any, size: Size, out: Any, options: Spelled
) -> Any:
    if options[9] is not None:
        raise TypeError("memory_format is for PyTorch tensors: pass an `out` of any strides")
    names = NAMES[operation]
    framework = framework_of(names[0], first)
    addresses, layouts = [0, 0, 0, 0], [None, None, None, None]  # type: list[int], list[Any]
    for i, array in enumerate((first, second, bias, out)):
        if array is not None or i < 2:
            addresses[i], layouts[i] = layout_of(framework, names[i], array, names[0])
    device = layouts[0][2]

    with framework.on_device_of(first):
        plan, output_shape, _, workspace_size = plan_for(
            operation, tuple(layouts), size, options, device
        )
        if out is None:
            out = framework.empty(output_shape, "float32", first)
            addresses[3] = framework.address(out)
        workspace_address = 0
        if workspace_size:
            workspace = framework.empty((workspace_size,), "uint8", first)
            workspace_address = framework.address(workspace)
        plan.run(
            addresses[0],
            addresses[1],
            addresses[2],
            addresses[3],
            workspace_address,
            framework.stream(device),
        )
        framework.finish(device)
    return out
