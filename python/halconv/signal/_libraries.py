"""The few array functions that NumPy, CuPy, PyTorch and JAX spell differently.

A type is named by a string, such as "float32".
"""

import contextlib
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

from .._arrays import framework_of
from .._threads import Threads
from .._types import name_of


class NumPy:
    """CuPy is the same. `xp` is the module with the functions that all four have in common."""

    def __init__(self, xp: Any) -> None:
        self.xp = xp

    def adopt(self, array: Any, like: Any) -> Any:
        """Puts a NumPy array on the device of `like`."""
        with framework_of("input", like).on_device_of(like):
            return self.xp.asarray(array)

    def on_host(self, array: Any) -> Any:
        """As a NumPy array."""
        return array.get() if hasattr(array, "get") else np.asarray(array)

    def copy(self, array: Any) -> Any:
        return array.copy()

    def cast(self, array: Any, name: str) -> Any:
        return array if array.dtype == name else array.astype(name)

    def flip(self, array: Any, axes: tuple[int, ...]) -> Any:
        return self.xp.flip(array, axes)

    def result_type(self, name: str) -> str:
        """The nearest type that the caller's program can work with."""
        return name

    def pad(self, array: Any, padding: tuple[int, ...], value: Any = 0) -> Any:
        """`padding` is (top, bottom, left, right)."""
        widths = [(0, 0)] * (array.ndim - 2) + [padding[:2], padding[2:]]
        return self.xp.pad(array, widths, constant_values=value)

    def zeros(self, shape: tuple[int, ...], like: Any) -> Any:
        return self.xp.zeros(shape, like.dtype)

    def complex(self, real: Any, imaginary: Any) -> Any:
        """`real + 1j * imaginary` would turn an Inf into NaN."""
        result = real.astype(np.result_type(real.dtype, "complex64"))
        result.imag = imaginary
        return result

    def dense(self, array: Any) -> Any:
        return array if array.flags.c_contiguous else array.copy()

    def place(self, array: Any) -> tuple[int, Threads | None] | None:
        """The device and the threads that a plan for it gets, or None if it is being traced."""
        framework = framework_of("in1", array)
        device = framework.locate(array)[2]
        return device, framework.threads() if device < 0 else None

    def keeping_types(self, array: Any) -> contextlib.AbstractContextManager[Any]:
        """A context in which the library narrows nothing on its own."""
        return contextlib.nullcontext()


class Jax(NumPy):
    def __init__(self, xp: Any) -> None:
        super().__init__(xp)
        self.jax = sys.modules["jax"]
        self._has_64_bits = self.jax.config.jax_enable_x64

    def adopt(self, array: Any, like: Any) -> Any:
        return self.xp.asarray(array, device=like.device)

    def result_type(self, name: str) -> str:
        narrower = {"int64": "int32", "float64": "float32", "complex128": "complex64"}
        return name if self._has_64_bits else narrower.get(name, name)

    def zeros(self, shape: tuple[int, ...], like: Any) -> Any:
        return self.xp.zeros(shape, like.dtype, device=like.device)

    def complex(self, real: Any, imaginary: Any) -> Any:
        return self.jax.lax.complex(real, imaginary)

    def dense(self, array: Any) -> Any:
        return array

    @contextlib.contextmanager
    def keeping_types(self, array: Any) -> Iterator[None]:
        framework: Any = framework_of("in1", array)
        with self.jax.ensure_compile_time_eval(), framework.with_64_bits():
            yield


class Torch(NumPy):
    def adopt(self, array: Any, like: Any) -> Any:
        # A blocking copy would make the host wait for all of the GPU's earlier work.
        return self.xp.asarray(array.copy(), device="cpu").to(like.device, non_blocking=True)

    def on_host(self, array: Any) -> Any:
        return (array.double() if array.is_floating_point() else array).numpy(force=True)

    def copy(self, array: Any) -> Any:
        return array.clone(memory_format=self.xp.contiguous_format)

    def cast(self, array: Any, name: str) -> Any:
        return array.to(getattr(self.xp, name))

    def flip(self, array: Any, axes: tuple[int, ...]) -> Any:
        """PyTorch cannot flip its wider unsigned types, but signed ones hold the same bits."""
        name = name_of(array.dtype)
        if not name.startswith("uint"):
            return array.flip(axes)
        return array.view(getattr(self.xp, name[1:])).flip(axes).view(array.dtype)

    def pad(self, array: Any, padding: tuple[int, ...], value: Any = 0) -> Any:
        top, _, left, _ = padding
        *stack, height, width = array.shape
        # PyTorch's own `pad` takes the value as a float, which is neither complex nor an int64.
        result = array.new_full(
            (*stack, height + sum(padding[:2]), width + sum(padding[2:])), value
        )
        result[..., top : top + height, left : left + width] = array
        return result

    def zeros(self, shape: tuple[int, ...], like: Any) -> Any:
        return like.new_zeros(shape)

    def complex(self, real: Any, imaginary: Any) -> Any:
        return self.xp.complex(real, imaginary)

    def dense(self, array: Any) -> Any:
        return array.contiguous()

    def place(self, array: Any) -> tuple[int, Threads | None] | None:
        from ..torch._launch import TORCH

        if self.xp.compiler.is_compiling() or array.is_meta:
            return None
        return array.get_device(), TORCH.threads() if array.is_cpu else None

    def keeping_types(self, array: Any) -> contextlib.AbstractContextManager[Any]:
        if array.is_cpu or array.is_cuda:
            return self.xp.autocast(array.device.type, enabled=False)  # type: ignore[no-any-return]
        return contextlib.nullcontext()


_KINDS = (("torch", "Tensor", Torch), ("cupy", "ndarray", NumPy), ("jax.numpy", "ndarray", Jax))


def library_of(array: Any) -> NumPy:
    """Anything but a PyTorch, CuPy or JAX array is NumPy's to read."""
    for name, kind, library in _KINDS:
        module = sys.modules.get(name)
        if module is not None and isinstance(array, getattr(module, kind, ())):
            return library(module)
    return NumPy(np)
