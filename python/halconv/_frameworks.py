"""What a call needs from NumPy, PyTorch or another framework, and how it runs a plan with that."""

import abc
import contextlib
import sys
from collections.abc import Callable, Sequence
from typing import Any

from . import _core
from ._plans import Layout, Planned
from ._threads import Threads
from ._types import check_type

_NO_CONTEXT = contextlib.nullcontext()


class Framework(abc.ABC):
    """In its methods, `device` is a CUDA device, or -1 for the CPU."""

    module_name: str
    type_name: str
    float32: Any  # As this framework has it.
    has_streams = True  # If it has none, a call on a GPU must wait for its own work.

    def __init__(self) -> None:
        self.module = sys.modules[self.module_name]
        self.type = getattr(self.module, self.type_name)
        self._dtypes: set[Any] = set()  # Those that have passed the check, which is slow.

    def accept(self, name: str, array: Any, leader: str) -> tuple[Any, int, Layout]:
        """Checks an array. Gives it, or a copy if a kernel cannot use it, with its address.

        The argument `leader` chose the framework.
        """
        if not isinstance(array, self.type):
            raise TypeError(
                f"{name} has type {type(array).__module__}.{type(array).__name__} but must "
                f"be a {self.module_name}.{self.type_name}, as {leader} is"
            )
        dtype = array.dtype
        if dtype not in self._dtypes and name != "where":  # A plan checks its mask's type.
            check_type(name, dtype)
            self._dtypes.add(dtype)
        self.check(name, array)
        if not self.is_usable(array):
            array = self.copy(array)
        address, strides, device = self.locate(array)
        return array, address, (array.shape, tuple(strides), device, dtype)

    @abc.abstractmethod
    def check(self, name: str, array: Any) -> None:
        """Refuses what only this framework's arrays can have wrong."""

    @abc.abstractmethod
    def is_usable(self, array: Any) -> bool:
        """Whether its values lie in its memory, each at a multiple of its size."""

    @abc.abstractmethod
    def locate(self, array: Any) -> tuple[int, Sequence[int], int]:
        """Its address, its strides in elements, and its device."""

    @abc.abstractmethod
    def empty(
        self, shape: tuple[int, ...], strides: tuple[int, ...], dtype: Any, like: Any, device: int
    ) -> Any:
        """The strides leave no gaps. Only PyTorch is asked for any but row-major ones."""

    @abc.abstractmethod
    def copy(self, array: Any) -> Any:
        """One that is dense and usable."""

    @abc.abstractmethod
    def assign(self, target: Any, source: Any) -> None:
        """Copies the values. Either array may be misaligned."""

    @abc.abstractmethod
    def threads(self) -> Threads:
        """Those for a call on the CPU."""

    def address(self, array: Any) -> int:
        return self.locate(array)[0]

    def stream(self, device: int) -> int:
        return 0

    def on_device_of(self, array: Any) -> contextlib.AbstractContextManager[Any]:
        return _NO_CONTEXT

    def call_uncompiled(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """A compiler might free an array whose address is still in use."""
        return function(*arguments)

    def note_written(self, out: Any) -> None:
        return

    def scratch(self, size: int, like: Any, device: int) -> Any:
        """An array of at least `size` bytes."""
        return self.empty((size // 4 + 1,), (1,), self.float32, like, device)

    def wait(self, device: int) -> None:
        if device >= 0 and not self.has_streams:
            _core.wait_for_default_stream(device)

    def run(
        self,
        planned: Planned,
        like: Any,
        first: int,
        second: int,
        bias: int,
        out: Any,
        target: int,
        extra: int = 0,
    ) -> Any:
        """Allocates the workspace, and the result if `out` is None, and runs the plan.

        The operands and the bias are addresses, and `target` is that of `out`. `extra` is that of
        a mask, or of what an epilogue reads. `like` is any array on the plan's device.
        """
        run, device, shape, strides, dtype, workspace_size, _, _ = planned
        if out is None:
            out = self.empty(shape, strides, dtype, like, device)
            target = self.address(out)
        room = 0
        if workspace_size:  # The allocator orders any reuse of it after the work on this stream.
            workspace = self.scratch(workspace_size, like, device)
            room = self.address(workspace)
        run(first, second, bias, target, room, 0 if device < 0 else self.stream(device), extra)
        if not self.has_streams:
            self.wait(device)
        return out
