"""halconv in PyTorch models. Importing this registers the operator `torch.ops.halconv.conv2d`.

Only the forward pass is halconv's. Gradients come from PyTorch's own convolution backward.
"""

from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn

from . import _tensors
from ._options import Numerics, Spelled, check_numerics

__all__ = ["Conv2d", "SwapReport", "swap_convolutions"]


def _convolve(input: Tensor, weight: Tensor, bias: Tensor | None, options: Spelled) -> Tensor:
    # A pickled torch.fx graph holds the options that its release had. Later ones are then None.
    return _tensors.conv2d(input, weight, bias, None, options + (None,) * (7 - len(options)))


torch.fx.wrap("_convolve")  # Symbolic tracing records the call, and does not look inside.


class Conv2d(nn.Conv2d):
    """`torch.nn.Conv2d`, with the same arguments and `state_dict`, and halconv's numerics."""

    rtol: float | None = None  # Also for modules that were pickled without one.

    def __init__(
        self, *args: Any, numerics: Numerics = "ordered", rtol: float | None = None, **kwargs: Any
    ) -> None:
        check_numerics(numerics, rtol)
        super().__init__(*args, **kwargs)
        self.numerics, self.rtol = numerics, rtol

    def _conv_forward(self, input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        padding: Any = self.padding
        if self.padding_mode != "zeros":
            input = nn.functional.pad(
                input, self._reversed_padding_repeated_twice, self.padding_mode
            )
            padding = 0
        options = (self.stride, padding, self.dilation, self.groups, self.numerics, None, self.rtol)
        return _convolve(input, weight, bias, options)

    def extra_repr(self) -> str:
        guard = f", rtol={self.rtol}" if self.rtol else ""
        return f"{super().extra_repr()}, numerics={self.numerics!r}{guard}"


@dataclass
class SwapReport:
    """Modules by their names in the model."""

    swapped: list[str] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)  # With the reason for each.

    def __str__(self) -> str:
        lines = [f"swapped {len(self.swapped)} convolution(s), left {len(self.skipped)} alone"]
        return "\n".join(lines + [f"  {name}: {why}" for name, why in self.skipped.items()])


def _obstacle(module: nn.modules.conv._ConvNd) -> str | None:
    if not isinstance(module, nn.Conv2d):
        return f"{type(module).__name__} is not a plain 2-D convolution"
    if type(module) not in (nn.Conv2d, Conv2d):
        return f"{type(module).__name__} is a subclass of Conv2d, and may compute something else"
    if "forward" in vars(module) or "_conv_forward" in vars(module):
        return "its forward has been replaced"
    if module.weight.dtype != torch.float32:
        return f"its weight is {module.weight.dtype}, not torch.float32"
    if module.weight.device.type not in ("cpu", "cuda", "meta"):
        return f"it is on {module.weight.device}"
    return None


def swap_convolutions(
    model: nn.Module, *, numerics: Numerics = "ordered", rtol: float | None = None
) -> SwapReport:
    """Makes each `nn.Conv2d` in `model` a halconv `Conv2d`, in place.

    The modules stay the same objects, so their parameters, hooks and optimisers are untouched.
    """
    check_numerics(numerics, rtol)
    report = SwapReport()
    for name, module in model.named_modules():
        if not isinstance(module, nn.modules.conv._ConvNd):
            continue
        if why := _obstacle(module):
            report.skipped[name] = why
            continue
        module.__class__ = Conv2d
        vars(module).update(numerics=numerics, rtol=rtol)
        report.swapped.append(name)
    return report
