"""Calls on NumPy, CuPy and JAX arrays, which are read through DLPack or the buffer protocol."""

import contextlib
import math
import sys
from typing import Any

from . import _core, _threads
from ._frameworks import Framework
from ._operations import NAMES, Size, result_size
from ._options import Options
from ._plans import plan_for


class NumPy(Framework):
    module_name, type_name = "numpy", "ndarray"

    def __init__(self) -> None:
        super().__init__()
        self.float32 = sys.modules["numpy"].dtype("float32")  # CuPy and JAX use it too.

    def check(self, name: str, array: Any) -> None:
        if hasattr(array, "mask"):
            raise TypeError(f"{name} is a masked array: fill it first")
        if name == "out" and not array.flags.writeable:
            raise ValueError("out is read-only")

    def is_usable(self, array: Any) -> bool:
        aligned: bool = array.flags.aligned
        return aligned

    def locate(self, array: Any) -> tuple[int, list[int], int]:
        # bfloat16 comes from the package ml_dtypes, and NumPy cannot export it.
        return _core.locate(array.view("uint16") if array.itemsize == 2 else array)

    def empty(self, shape: Size, strides: Size, dtype: Any, like: Any, device: int) -> Any:
        return self.module.empty(shape, dtype)

    def copy(self, array: Any) -> Any:
        return array.copy()

    def assign(self, target: Any, source: Any) -> None:
        target[...] = source

    def pad(self, array: Any, widths: list[tuple[int, int]]) -> Any:
        return self.module.pad(array, widths)

    def threads(self) -> _threads.Threads:
        if _threads.OPENMP_BINDS and sys.modules.get("torch"):
            from .torch._launch import TORCH

            return TORCH.threads()
        return _threads.wanted, 0


class CuPy(NumPy):
    module_name = "cupy"

    def check(self, name: str, array: Any) -> None:
        pass

    def is_usable(self, array: Any) -> bool:
        return not math.gcd(array.data.ptr, *array.strides) % array.itemsize

    def copy(self, array: Any) -> Any:
        with self.on_device_of(array):
            if self.is_usable(array):
                return array.copy()
            result = self.module.empty(array.shape, array.dtype)
            self.assign(result, array)
        return result

    def assign(self, target: Any, source: Any) -> None:
        # CuPy's own kernels cannot load a misaligned element either, so it goes byte by byte.
        target[..., None].view("uint8")[...] = source[..., None].view("uint8")

    def locate(self, array: Any) -> tuple[int, list[int], int]:
        bits = array.view("uint16") if array.itemsize == 2 else array
        # The work goes on CuPy's own stream, so it need not wait.
        return _core.locate(bits.__dlpack__(stream=-1))

    def address(self, array: Any) -> int:
        return int(array.data.ptr)

    def on_device_of(self, array: Any) -> contextlib.AbstractContextManager[Any]:
        return self.module.cuda.Device(array.device.id)  # type: ignore[no-any-return]

    def stream(self, device: int) -> int:
        return int(self.module.cuda.get_current_stream().ptr)


class Jax(NumPy):
    """JAX shows no stream, so a call waits for its operands, and for its own work."""

    module_name, type_name = "jax", "Array"
    has_streams = False

    def check(self, name: str, array: Any) -> None:
        if isinstance(array, self.module.core.Tracer):
            raise TypeError(f"{name} is being traced: halconv cannot run under jit, grad or vmap")
        if name == "out":
            raise ValueError("out cannot be a JAX array, since those are immutable")
        if len(array.devices()) != 1 or array.device.platform not in ("cpu", "gpu"):
            raise ValueError(f"{name} must be on one CPU or CUDA device")

    def is_usable(self, array: Any) -> bool:
        return True

    def locate(self, array: Any) -> tuple[int, list[int], int]:
        return _core.locate(array.block_until_ready().__dlpack__())

    def empty(self, shape: Size, strides: Size, dtype: Any, like: Any, device: int) -> Any:
        with self.module.ensure_compile_time_eval(), self._allowing(dtype):
            return self.module.numpy.zeros(shape, dtype, device=like.device)

    def pad(self, array: Any, widths: list[tuple[int, int]]) -> Any:
        with self._allowing(array.dtype):
            return self.module.numpy.pad(array, widths)

    def with_64_bits(self) -> Any:
        """Outside this context, JAX may silently give 32 bits where it is asked for 64."""
        home = self.module if hasattr(self.module, "enable_x64") else self.module.experimental
        return home.enable_x64(True)

    def _allowing(self, dtype: Any) -> Any:
        return self.with_64_bits() if dtype.itemsize == 8 else contextlib.nullcontext()


_frameworks: dict[type, NumPy] = {}


def framework_of(name: str, array: Any) -> NumPy:
    if type(array) not in _frameworks:
        loaded = (kind() for kind in (NumPy, CuPy, Jax) if sys.modules.get(kind.module_name))
        found = next((each for each in loaded if isinstance(array, each.type)), None)
        if found is None:
            raise TypeError(
                f"{name} must be a NumPy, PyTorch, CuPy or JAX array, not {type(array).__name__}"
            )
        _frameworks[type(array)] = found
    return _frameworks[type(array)]


def compute(
    operation: int,
    first: Any,
    second: Any,
    bias: Any,
    size: Size,
    out: Any,
    options: Options,
    where: Any = None,
) -> Any:
    if options.channels_last is not None:
        raise TypeError("memory_format is for PyTorch tensors: pass an `out` of any strides")
    names = NAMES[operation]
    framework = framework_of(names[0], first)
    arrays = [first, second, bias, out]  # This keeps any copies alive.
    addresses, layouts = [0, 0, 0, 0], [None, None, None, None]  # type: list[int], list[Any]
    for i, array in enumerate(arrays):
        if array is not None or i < 2:
            arrays[i], addresses[i], layouts[i] = framework.accept(names[i], array, names[0])
    device, of_mask = layouts[0][2], 0
    if where is not None:
        where, of_mask, layout = framework.accept("where", where, names[0])
        layouts.append(layout)

    with framework.on_device_of(first):
        threads = framework.threads() if device < 0 else None
        planned = plan_for(operation, tuple(layouts), size, options, device, threads, False)
        of_first, of_second, of_bias, of_out = addresses
        result = framework.run(
            planned, first, of_first, of_second, of_bias, arrays[-1], of_out, of_mask
        )
        if out is None or out is result:
            return result
        framework.assign(out, result)
    return out


def compute_sized(
    operation: int, first: Any, second: Any, bias: Any, extent: Any, out: Any, options: Options
) -> Any:
    size, (rows, columns) = result_size(operation, first, second, extent, options)
    if rows or columns:
        widths = [(0, 0)] * (first.ndim - 2) + [(0, rows), (0, columns)]
        first = framework_of("input", first).pad(first, widths)
    return compute(operation, first, second, bias, size, out, options)
