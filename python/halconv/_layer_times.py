"""Times a model's convolutions both ways, as the model calls them, and changes nothing in it."""

import contextlib
import functools
import itertools
import random
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.utils import _pytree

from ._plans import kernels_used

Step = Callable[[], object]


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
        strides = torch.empty_like(tensor, device="meta").stride()  # Its order of axes, no gaps.
        wanted = tensor.requires_grad and torch.is_grad_enabled()
        return cls(tuple(tensor.shape), strides, tensor.dtype, tensor.device, wanted)

    def fill(self) -> Tensor:
        made = torch.empty_strided(self.shape, self.strides, dtype=self.dtype, device=self.device)
        return made.normal_().requires_grad_(self.wants_gradient)


class Call(NamedTuple):
    """All that the time of one call depends on. Models repeat their layers, and share these."""

    kind: Any
    arguments: tuple[tuple[str, Any], ...]  # Of the layer's constructor.
    output_size: tuple[int, ...] | None  # A transposed convolution may be told it.
    input: Sketch
    weight: Sketch
    bias: Sketch | None
    autocast: torch.dtype | None


_ARGUMENTS = (
    "in_channels",
    "out_channels",
    "kernel_size",
    "stride",
    "padding",
    "dilation",
    "groups",
    "padding_mode",
)


def _note_call(calls: list[Call], layer: Any, args: Any, kwargs: Any, output: Tensor) -> None:
    input = args[0] if args else kwargs["input"]
    names = (*_ARGUMENTS, "output_padding") if layer.transposed else _ARGUMENTS
    device, bias = input.device.type, layer.bias
    if device not in ("cpu", "cuda"):
        raise ValueError(f"the example is on {input.device}, where nothing can be timed")
    calls.append(
        Call(
            nn.ConvTranspose2d if layer.transposed else nn.Conv2d,
            tuple((name, getattr(layer, name)) for name in names),
            tuple(output.shape) if layer.transposed else None,
            Sketch.of(input),
            Sketch.of(layer.weight),
            None if bias is None else Sketch.of(bias),
            torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else None,
        )
    )


def _copy(tensor: Tensor) -> Tensor:
    return tensor.detach().requires_grad_(tensor.requires_grad).clone()


@contextlib.contextmanager
def _kept_as_it_is(model: nn.Module) -> Iterator[None]:
    """A forward pass may update batch norm's statistics, count its calls, or draw random numbers.

    So it gets copies of the tensors, and each module's attributes are put back afterwards.
    """
    tensors = dict(itertools.chain(model.named_parameters(), model.named_buffers()))
    if lazy := [name for name, each in tensors.items() if nn.parameter.is_lazy(each)]:
        raise ValueError(f"{lazy[0]} is not initialised yet: run the model once before the swap")
    copies = {id(each): _copy(each) for each in tensors.values()}
    with contextlib.ExitStack() as undo:
        gpus = range(torch.cuda.device_count()) if torch.cuda.is_initialized() else ()
        undo.enter_context(torch.random.fork_rng(gpus))
        undo.callback(random.setstate, random.getstate())
        if numpy := sys.modules.get("numpy"):
            undo.callback(numpy.random.set_state, numpy.random.get_state())
        for module in model.modules():
            undo.callback(_put_back, vars(module), dict(vars(module)))
            for table in (module._parameters, module._buffers):
                undo.callback(_put_back, table, dict(table))
                for name, each in table.items():
                    table[name] = copies.get(id(each))
        yield


def _put_back(table: Any, saved: dict[str, Any]) -> None:
    for name in set(table.keys()) - set(saved):
        del table[name]
    for name, value in saved.items():
        table[name] = value


def _record(model: nn.Module, example: Any, layers: dict[str, Any]) -> dict[str, list[Call]]:
    example = _pytree.tree_map_only(Tensor, _copy, example)  # A model may change it in place.
    calls: dict[str, list[Call]] = {name: [] for name in layers}
    with contextlib.ExitStack() as hooks:
        for name, layer in layers.items():
            note = functools.partial(_note_call, calls[name])
            hooks.enter_context(layer.register_forward_hook(note, with_kwargs=True, prepend=True))
        if isinstance(example, dict):
            model(**example)
        else:
            model(*(example if isinstance(example, tuple) else (example,)))
    return calls


def _once_on_cpu(step: Step) -> float:
    start = time.perf_counter()
    step()
    return (time.perf_counter() - start) * 1e3


def _once_on_gpu(step: Step) -> float:
    """In a model the host runs ahead of the GPU. Here a busy wait lets it do the same."""
    start, stop = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    torch.cuda._sleep(3_000_000)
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


def _time_call(call: Call, convert: Callable[[nn.Module], None]) -> LayerTimes:
    """On layers of its own, with random values, so that none of the model's hooks run."""
    input, weight = call.input.fill(), call.weight.fill()
    bias = call.bias and call.bias.fill()
    wanted = [each for each in (input, weight, bias) if each is not None and each.requires_grad]
    theirs, ours = (call.kind(**dict(call.arguments), device="meta") for _ in range(2))
    convert(ours)
    for layer in (theirs, ours):
        layer._parameters.update(weight=weight, bias=bias)

    def forward(layer: nn.Module) -> Tensor:
        cast = call.autocast
        with torch.autocast(input.device.type, cast, cast is not None, cache_enabled=False):
            result: Tensor = layer(input, call.output_size) if call.output_size else layer(input)
        return result

    def step_of(layer: nn.Module) -> Step:
        if not wanted:
            return lambda: forward(layer)
        gradient = torch.randn_like(forward(layer))
        return lambda: torch.autograd.grad(forward(layer), wanted, gradient)

    with kernels_used() as kernels:
        forward(ours)
    steps = [step_of(theirs), step_of(ours)]
    torch_ms, halconv_ms = _race(steps, input.device)
    host_ms = _added_host_ms(steps[0], steps[1], input.device)
    return LayerTimes(torch_ms, halconv_ms, kernels[0], bool(wanted), host_ms)


def time_layers(
    model: nn.Module, example: Any, layers: dict[str, Any], convert: Callable[[nn.Module], None]
) -> dict[str, LayerTimes]:
    """`convert` makes a layer halconv's. Layers that the example does not reach are left out."""
    time_call = functools.cache(functools.partial(_time_call, convert=convert))
    found = {}
    with _kept_as_it_is(model):
        for name, calls in _record(model, example, layers).items():
            if times := [time_call(call) for call in calls]:
                found[name] = LayerTimes(
                    sum(each.torch_ms for each in times),
                    sum(each.halconv_ms for each in times),
                    ", ".join(dict.fromkeys(each.kernel for each in times)),
                    any(each.backward for each in times),
                    sum(each.added_host_ms for each in times),
                )
    return found
