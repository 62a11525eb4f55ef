"""Times one convolution by PyTorch and by halconv, and says whether halconv is worth taking."""

import contextlib
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from .._plans import kernels_used
from . import _internals

Step = Callable[[], object]
Forward = Callable[[], Tensor]

_MARGIN = 0.98  # A layer that is faster by less than this may only seem so.
COSTS_THE_HOST = "it would save the GPU less time than it adds on the host"


@dataclass
class LayerTimes:
    """Of all the calls that the example makes of one layer."""

    torch_ms: float = 0.0
    halconv_ms: float = 0.0
    kernel: str = ""  # halconv's, for the forward pass.
    backward: bool = False  # Whether the times include gradients.
    added_host_ms: float = 0.0  # On a GPU, how much longer halconv's launches take the host.

    @property
    def saving_ms(self) -> float:
        return self.torch_ms - self.halconv_ms


class Sketch(NamedTuple):
    """A tensor without its values."""

    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: torch.dtype
    device: torch.device
    wants_gradient: bool

    @classmethod
    def of(cls, tensor: Tensor) -> "Sketch":
        wanted = tensor.requires_grad and torch.is_grad_enabled()
        given = cls(tuple(tensor.shape), tensor.stride(), tensor.dtype, tensor.device, wanted)
        return given.without_gaps()

    def without_gaps(self) -> "Sketch":
        """The same order of axes."""
        given = torch.empty_strided(self.shape, self.strides, device="meta")
        return self._replace(strides=torch.empty_like(given).stride())

    def fill(self) -> Tensor:
        made = torch.empty_strided(self.shape, self.strides, dtype=self.dtype, device=self.device)
        own = torch.Generator(self.device)  # The program's random numbers stay as they were.
        return made.normal_(generator=own).requires_grad_(self.wants_gradient)


def _once_on_cpu(step: Step) -> float:
    start = time.perf_counter()
    step()
    return (time.perf_counter() - start) * 1e3


def _once_on_gpu(step: Step) -> float:
    """In a model the host runs ahead of the GPU. Here a busy wait lets it do the same."""
    start, stop = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    _internals.keep_gpu_busy(3_000_000)
    start.record()
    step()
    stop.record()
    stop.synchronize()
    return float(start.elapsed_time(stop))


def _race(steps: list[Step], device: torch.device) -> list[float]:
    """The steps take turns, so that a change in the machine's speed meets them alike."""
    on_gpu = device.type == "cuda"
    once = _once_on_gpu if on_gpu else _once_on_cpu
    with torch.cuda.device(device) if on_gpu else contextlib.nullcontext():
        for step in steps:
            step()
        rounds: list[list[float]] = []
        while len(rounds) < 3 or (len(rounds) < 9 and sum(map(sum, rounds)) < 200):
            rounds.append([once(step) for step in steps])
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def _added_host_ms(theirs: Step, ours: Step, device: torch.device) -> float:
    if device.type != "cuda":
        return 0.0

    def launching(step: Step) -> float:
        torch.cuda.synchronize(device)
        return _once_on_cpu(step)

    return max(statistics.median(launching(ours) - launching(theirs) for _ in range(9)), 0.0)


def time_both_ways(
    theirs: Forward, ours: Forward, operands: Sequence[Tensor | None], cast: torch.dtype | None
) -> LayerTimes:
    """With the gradients of the `operands` that require one. `cast` is autocast's type, if any."""
    tensors = [each for each in operands if each is not None]
    wanted, device = [each for each in tensors if each.requires_grad], tensors[0].device

    def forward(way: Forward) -> Tensor:
        with torch.autocast(device.type, cast, cast is not None, cache_enabled=False):
            return way()

    def step_of(way: Forward) -> Step:
        if not wanted:
            return lambda: forward(way)
        gradient = Sketch.of(forward(way).detach()).fill()
        return lambda: torch.autograd.grad(forward(way), wanted, gradient)

    with kernels_used() as kernels:
        forward(ours)
    steps = [step_of(theirs), step_of(ours)]
    torch_ms, halconv_ms = _race(steps, device)
    host_ms = _added_host_ms(steps[0], steps[1], device)
    return LayerTimes(torch_ms, halconv_ms, kernels[0], bool(wanted), host_ms)


def autocast_type(device: torch.device) -> torch.dtype | None:
    enabled = torch.is_autocast_enabled(device.type)
    return torch.get_autocast_dtype(device.type) if enabled else None


def why_not_faster(times: LayerTimes, cuda_graphs: bool = False) -> str | None:
    if times.halconv_ms >= _MARGIN * times.torch_ms:
        return "PyTorch is as fast or faster"
    # An eager step often waits for the host, and then gains nothing from a quicker kernel.
    return COSTS_THE_HOST if times.saving_ms <= times.added_host_ms and not cuda_graphs else None
