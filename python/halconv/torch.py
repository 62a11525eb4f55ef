"""halconv in PyTorch models. Importing this registers the operators `torch.ops.halconv.*`."""

from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn

from . import _dispatch, _tensors
from ._operations import FORWARD
from ._options import Gradients, Numerics, Spelled, check_gradients, check_numerics

__all__ = ["Conv2d", "ConvTranspose2d", "SwapReport", "swap_convolutions"]


def _convolve(input: Tensor, weight: Tensor, bias: Tensor | None, options: Spelled) -> Tensor:
    # A pickled torch.fx graph holds the options that its release had. Later ones are then None.
    options += (None,) * (8 - len(options))
    return _tensors.compute(FORWARD, input, weight, bias, (), None, options)


def _transpose(input: Tensor, weight: Tensor, bias: Any, extra: Any, options: Spelled) -> Any:
    return _dispatch.transpose(input, weight, bias, extra, None, options)


# Symbolic tracing records these calls, and does not look inside.
torch.fx.wrap("_convolve")
torch.fx.wrap("_transpose")


class _Settings(nn.modules.conv._ConvNd):
    """What halconv's modules have beyond PyTorch's."""

    # Also for modules that were pickled without them.
    rtol: float | None = None
    gradients: Gradients = "halconv"

    def __init__(
        self,
        *args: Any,
        numerics: Numerics = "ordered",
        rtol: float | None = None,
        gradients: Gradients = "halconv",
        **kwargs: Any,
    ) -> None:
        check_numerics(numerics, rtol)
        check_gradients(gradients)
        super().__init__(*args, **kwargs)
        self.numerics, self.rtol, self.gradients = numerics, rtol, gradients

    def _options(self, padding: Any) -> Spelled:
        geometry = self.stride, padding, self.dilation, self.groups
        return (*geometry, self.numerics, None, self.rtol, self.gradients)

    def extra_repr(self) -> str:
        guard = f", rtol={self.rtol}" if self.rtol else ""
        whose = f", gradients={self.gradients!r}" if self.gradients != "halconv" else ""
        return f"{super().extra_repr()}, numerics={self.numerics!r}{guard}{whose}"


class Conv2d(_Settings, nn.Conv2d):
    """`torch.nn.Conv2d`, with the same arguments and `state_dict`.

    It also takes `numerics` and `rtol`, as `halconv.conv2d` does. With `gradients="torch"`, the
    backward pass is PyTorch's own.
    """

    def _conv_forward(self, input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        if self.padding_mode == "zeros":
            return _convolve(input, weight, bias, self._options(self.padding))
        padded = nn.functional.pad(input, self._reversed_padding_repeated_twice, self.padding_mode)
        return _convolve(padded, weight, bias, self._options(0))


class ConvTranspose2d(_Settings, nn.ConvTranspose2d):
    """`torch.nn.ConvTranspose2d`, with its arguments and `state_dict`, and `Conv2d`'s extras."""

    def forward(self, input: Tensor, output_size: list[int] | None = None) -> Tensor:
        sizes: Any = self.stride, self.padding, self.kernel_size, 2, self.dilation
        extra = self._output_padding(input, output_size, *sizes)
        result: Tensor = _transpose(
            input, self.weight, self.bias, extra, self._options(self.padding)
        )
        return result


_REPLACEMENTS = {nn.Conv2d: Conv2d, nn.ConvTranspose2d: ConvTranspose2d}


@dataclass
class SwapReport:
    """Modules by their names in the model."""

    swapped: list[str] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)  # With the reason for each.

    def __str__(self) -> str:
        lines = [f"swapped {len(self.swapped)} convolution(s), left {len(self.skipped)} alone"]
        return "\n".join(lines + [f"  {name}: {why}" for name, why in self.skipped.items()])


def _obstacle(module: nn.modules.conv._ConvNd) -> str | None:
    base = next((each for each in _REPLACEMENTS if isinstance(module, each)), None)
    if base is None:
        return f"{type(module).__name__} is not a plain 2-D convolution"
    if type(module) not in (base, _REPLACEMENTS[base]):
        name = type(module).__name__
        return f"{name} is a subclass of {base.__name__}, and may compute something else"
    if "forward" in vars(module) or "_conv_forward" in vars(module):
        return "its forward has been replaced"
    if module.weight.dtype != torch.float32:
        return f"its weight is {module.weight.dtype}, not torch.float32"
    if module.weight.device.type not in ("cpu", "cuda", "meta"):
        return f"it is on {module.weight.device}"
    return None


def swap_convolutions(
    model: nn.Module,
    *,
    numerics: Numerics = "ordered",
    rtol: float | None = None,
    gradients: Gradients = "halconv",
) -> SwapReport:
    """Makes each `nn.Conv2d` and `nn.ConvTranspose2d` in `model` halconv's, in place.

    The modules stay the same objects, so their parameters, hooks and optimisers are untouched.
    """
    check_numerics(numerics, rtol)
    check_gradients(gradients)
    report = SwapReport()
    for name, module in model.named_modules():
        if not isinstance(module, nn.modules.conv._ConvNd):
            continue
        if why := _obstacle(module):
            report.skipped[name] = why
            continue
        module.__class__ = ConvTranspose2d if module.transposed else Conv2d
        vars(module).update(numerics=numerics, rtol=rtol, gradients=gradients)
        report.swapped.append(name)
    return report
