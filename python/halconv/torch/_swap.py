"""Changes the classes of a model's convolutions, to halconv's and back."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from torch import nn
from torch.nn.utils import parametrize

from . import _elements, _internals
from ._layer_times import stock_class, time_layers
from ._races import COSTS_THE_HOST, LayerTimes, why_not_faster

Classes = dict[Any, Any]  # halconv's, by PyTorch's.
Settings = dict[str, Any]


@dataclass
class SwapReport:
    """Modules by their names in the model. It prints as a table."""

    swapped: list[str] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)  # With the reason for each.
    times: dict[str, LayerTimes] = field(default_factory=dict)  # Of those that were timed.
    verb: str = "swapped"
    unreached: int = 0  # The example's calls of convolutions that no swap can take.

    @property
    def saving_ms(self) -> float:
        """What the swap is expected to save on the example. Under "ordered" it may be negative."""
        return sum(each.saving_ms for name, each in self.times.items() if name in self.swapped)

    def __str__(self) -> str:
        lines = [f"{self.verb} {len(self.swapped)} convolution(s), left {len(self.skipped)} alone"]
        lines += [
            f"  {name}: {why}" for name, why in self.skipped.items() if name not in self.times
        ]
        if self.unreached:
            lines.append(
                f"{self.unreached} call(s) of convolutions are beyond a swap's reach: "
                "halconv.torch.enabled takes those that are 1-D or 2-D"
            )
        return "\n".join(lines + (self._table() if self.times else []))

    def _table(self) -> list[str]:
        width = max(len("layer"), *map(len, self.times))
        lines = [f"{'layer':{width}}  PyTorch ms  halconv ms   saving ms  kernel"]
        for name, each in self.times.items():
            saving = f"{each.saving_ms:.4f}" if name in self.swapped else "left alone"
            times = f"{each.torch_ms:12.4f}{each.halconv_ms:12.4f}{saving:>12}"
            lines.append(f"{name:{width}}{times}  {each.kernel}")
        if names := [name for name, why in self.skipped.items() if why == COSTS_THE_HOST]:
            lines.append(f"{len(names)} left alone, though faster: for each, {COSTS_THE_HOST}")
        before = sum(each.torch_ms for each in self.times.values())
        step = "forward and backward" if any(t.backward for t in self.times.values()) else "forward"
        total = f"{self.saving_ms:.4f} of the {before:.4f} ms that these layers take"
        return [*lines, f"expected saving: {total}, {step}"]


def _convolutions(model: nn.Module) -> Iterator[tuple[str, Any]]:
    if not isinstance(model, nn.Module):
        raise TypeError(f"model must be a torch.nn.Module, not {type(model).__name__}")
    return (each for each in model.named_modules() if isinstance(each[1], _internals.ConvNd))


def _set_class(module: nn.Module, kind: type) -> None:
    # A parametrised module has a class of its own, which its deep copies share.
    if parametrize.is_parametrized(module):
        kind = type(type(module).__name__, (kind,), dict(vars(type(module))))
    module.__class__ = kind


def _to_ours(module: Any, classes: Classes, settings: Settings) -> None:
    _set_class(module, classes[stock_class(module)])
    vars(module).update(settings)


def _to_theirs(module: Any) -> None:
    _set_class(module, stock_class(module))
    for name in ("numerics", "rtol", "gradients", "clamp", "memory_format", "benchmark"):
        vars(module).pop(name, None)


def _is_ours(module: nn.Module, classes: Classes) -> bool:
    return isinstance(module, tuple(classes.values()))


def _beyond_pytorch(module: Any, classes: Classes) -> str | None:
    if _is_ours(module, classes) and module.clamp is not None:
        return "PyTorch's layer has no clamp"
    if not isinstance(module.padding, str) and len(module.padding) > len(module.kernel_size):
        return "PyTorch's layer has no padding per side"
    return "PyTorch has no symmetric padding" if module.padding_mode == "symmetric" else None


def _obstacle(module: Any, classes: Classes) -> str | None:
    kind = parametrize.type_before_parametrizations(module)
    base = next((each for each in classes if issubclass(kind, each)), None)
    if base is None:
        return f"{kind.__name__} is not a plain 1-D or 2-D convolution"
    if kind not in (base, classes[base]):
        return f"{kind.__name__} is a subclass of {base.__name__}, and may compute something else"
    if any(name in vars(module) for name in _internals.FORWARD_METHODS):
        return "its forward has been replaced"
    # Reading a parametrised weight would compute it, and spectral_norm would take a step.
    computed = parametrize.is_parametrized(module, "weight")
    weight = (
        next(iter(module.parametrizations.weight.state_dict().values()))
        if computed
        else module.weight
    )
    if weight.dtype not in _elements.DTYPES:
        return f"its weight is {weight.dtype}, which halconv does not take"
    if weight.device.type not in _elements.DEVICE_TYPES:
        return f"it is on {weight.device}"
    return None


def swap(
    model: nn.Module, classes: Classes, settings: Settings, example: Any, cuda_graphs: bool
) -> SwapReport:
    layers = dict(_convolutions(model))
    obstacles = {name: _obstacle(module, classes) for name, module in layers.items()}
    report = SwapReport()
    if example is not None:  # Before any change, in case the model refuses it.
        candidates = {
            name: module
            for name, module in layers.items()
            if not (obstacles[name] or _beyond_pytorch(module, classes))
        }
        convert = functools.partial(_to_ours, classes=classes, settings=settings)
        report.times, report.unreached = time_layers(model, example, candidates, convert)
    chooses = example is not None and settings["numerics"] != "ordered"
    for name, module in layers.items():
        why = obstacles[name]
        if why is None and chooses and not _beyond_pytorch(module, classes):
            times = report.times.get(name)
            why = why_not_faster(times, cuda_graphs) if times else "the example does not reach it"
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
