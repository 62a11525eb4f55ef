"""Changes the classes of a model's convolutions, to halconv's and back."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import nn
from torch.nn.utils import parametrize

from ._layer_times import LayerTimes, time_layers

Classes = dict[Any, Any]  # halconv's, by PyTorch's.
Settings = dict[str, Any]

_MARGIN = 0.98  # A layer that is faster by less than this may only seem so.
_COSTS_THE_HOST = "it would save the GPU less time than it adds on the host"


@dataclass
class SwapReport:
    """Modules by their names in the model. It prints as a table."""

    swapped: list[str] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)  # With the reason for each.
    times: dict[str, LayerTimes] = field(default_factory=dict)  # Of those that were timed.
    verb: str = "swapped"

    @property
    def saving_ms(self) -> float:
        """What the swap is expected to save on the example. Under "ordered" it may be negative."""
        return sum(each.saving_ms for name, each in self.times.items() if name in self.swapped)

    def __str__(self) -> str:
        lines = [f"{self.verb} {len(self.swapped)} convolution(s), left {len(self.skipped)} alone"]
        lines += [
            f"  {name}: {why}" for name, why in self.skipped.items() if name not in self.times
        ]
        return "\n".join(lines + (self._table() if self.times else []))

    def _table(self) -> list[str]:
        width = max(len("layer"), *map(len, self.times))
        lines = [f"{'layer':{width}}  PyTorch ms  halconv ms   saving ms  kernel"]
        for name, each in self.times.items():
            saving = f"{each.saving_ms:.4f}" if name in self.swapped else "left alone"
            times = f"{each.torch_ms:12.4f}{each.halconv_ms:12.4f}{saving:>12}"
            lines.append(f"{name:{width}}{times}  {each.kernel}")
        if names := [name for name, why in self.skipped.items() if why == _COSTS_THE_HOST]:
            lines.append(f"{len(names)} left alone, though faster: for each, {_COSTS_THE_HOST}")
        before = sum(each.torch_ms for each in self.times.values())
        step = "forward and backward" if any(t.backward for t in self.times.values()) else "forward"
        total = f"{self.saving_ms:.4f} of the {before:.4f} ms that these layers take"
        return [*lines, f"expected saving: {total}, {step}"]


def _convolutions(model: nn.Module) -> Iterator[tuple[str, Any]]:
    if not isinstance(model, nn.Module):
        raise TypeError(f"model must be a torch.nn.Module, not {type(model).__name__}")
    return (each for each in model.named_modules() if isinstance(each[1], nn.modules.conv._ConvNd))


def _set_class(module: nn.Module, kind: type) -> None:
    # A parametrised module has a class of its own, which its deep copies share.
    if parametrize.is_parametrized(module):
        kind = type(type(module).__name__, (kind,), dict(vars(type(module))))
    module.__class__ = kind


def _to_ours(module: Any, classes: Classes, settings: Settings) -> None:
    _set_class(module, classes[nn.ConvTranspose2d if module.transposed else nn.Conv2d])
    vars(module).update(settings)


def _to_theirs(module: Any) -> None:
    _set_class(module, nn.ConvTranspose2d if module.transposed else nn.Conv2d)
    for name in ("numerics", "rtol", "gradients", "clamp", "memory_format", "benchmark"):
        vars(module).pop(name, None)


def _is_ours(module: nn.Module, classes: Classes) -> bool:
    return isinstance(module, tuple(classes.values()))


def _beyond_pytorch(module: Any, classes: Classes) -> str | None:
    if _is_ours(module, classes) and module.clamp is not None:
        return "PyTorch's layer has no clamp"
    if not isinstance(module.padding, str) and len(module.padding) == 4:
        return "PyTorch's layer has no padding per side"
    return "PyTorch has no symmetric padding" if module.padding_mode == "symmetric" else None


def _obstacle(module: Any, classes: Classes, narrow: bool) -> str | None:
    kind = parametrize.type_before_parametrizations(module)
    base = next((each for each in classes if issubclass(kind, each)), None)
    if base is None:
        return f"{kind.__name__} is not a plain 2-D convolution"
    if kind not in (base, classes[base]):
        return f"{kind.__name__} is a subclass of {base.__name__}, and may compute something else"
    if "forward" in vars(module) or "_conv_forward" in vars(module):
        return "its forward has been replaced"
    # Reading a parametrised weight would compute it, and spectral_norm would take a step.
    computed = parametrize.is_parametrized(module, "weight")
    weight = (
        next(iter(module.parametrizations.weight.state_dict().values()))
        if computed
        else module.weight
    )
    is_narrow = weight.dtype in (torch.float16, torch.bfloat16)
    if weight.dtype != torch.float32 and not (is_narrow and (narrow or kind is not base)):
        hint = ", and only a swap with example= takes that" if is_narrow else ""
        return f"its weight is {weight.dtype}, not torch.float32{hint}"
    if weight.device.type not in ("cpu", "cuda", "meta"):
        return f"it is on {weight.device}"
    return None


def _verdict(times: LayerTimes | None) -> str | None:
    if times is None:
        return "the example does not reach it"
    if times.halconv_ms >= _MARGIN * times.torch_ms:
        return "PyTorch is as fast or faster"
    # An eager step often waits for the host, and then gains nothing from a quicker kernel.
    return _COSTS_THE_HOST if times.saving_ms <= times.added_host_ms else None


def swap(model: nn.Module, classes: Classes, settings: Settings, example: Any) -> SwapReport:
    layers = dict(_convolutions(model))
    narrow = example is not None
    obstacles = {name: _obstacle(module, classes, narrow) for name, module in layers.items()}
    report = SwapReport()
    if example is not None:  # Before any change, in case the model refuses it.
        candidates = {
            name: module
            for name, module in layers.items()
            if not (obstacles[name] or _beyond_pytorch(module, classes))
        }
        convert = functools.partial(_to_ours, classes=classes, settings=settings)
        report.times = time_layers(model, example, candidates, convert)
    chooses = example is not None and settings["numerics"] != "ordered"
    for name, module in layers.items():
        why = obstacles[name]
        if why is None and chooses and not _beyond_pytorch(module, classes):
            why = _verdict(report.times.get(name))
            if why and _is_ours(module, classes):
                _to_theirs(module)
        if why:
            report.skipped[name] = why
        else:
            _to_ours(module, classes, settings)
            report.swapped.append(name)
    return report


def restore(model: nn.Module, classes: Classes) -> SwapReport:
    report = SwapReport(verb="restored")
    for name, module in _convolutions(model):
        if not _is_ours(module, classes):
            continue
        if (kind := parametrize.type_before_parametrizations(module)) not in classes.values():
            report.skipped[name] = f"{kind.__name__} is a subclass, and may compute something else"
        elif why := _beyond_pytorch(module, classes):
            report.skipped[name] = why
        else:
            _to_theirs(module)
            report.swapped.append(name)
    return report
