"""halconv in PyTorch models. Importing this registers the operators `torch.ops.halconv.*`."""

from typing import Any

import torch
from torch import Tensor, nn

from . import _dispatch, _swap, _tensors
from ._layer_times import LayerTimes
from ._operations import FORWARD
from ._options import (
    Clamp,
    Gradients,
    Numerics,
    Spelled,
    check_benchmark,
    check_gradients,
    check_numerics,
    complete,
    read_clamp,
)
from ._swap import SwapReport

__all__ = [
    "Conv2d",
    "ConvTranspose2d",
    "LayerTimes",
    "SwapReport",
    "restore_convolutions",
    "swap_convolutions",
]


_NARROW = (torch.float16, torch.bfloat16)
# A module keeps the name, because torch.save cannot store the format itself.
_FORMATS = {
    None: None,
    "preserve_format": torch.preserve_format,
    "contiguous_format": torch.contiguous_format,
    "channels_last": torch.channels_last,
}


def _narrowly(function: Any, input: Tensor, weight: Tensor, bias: Any, *rest: Any) -> Any:
    """A float16 or bfloat16 layer is computed in float32, and rounded once."""
    if input.dtype != weight.dtype and not torch.is_autocast_enabled(input.device.type):
        raise TypeError(f"input has dtype {input.dtype} but the layer's weight has {weight.dtype}")
    wide_bias = None if bias is None else bias.float()
    return function(input.float(), weight.float(), wide_bias, *rest).to(weight.dtype)


def _convolve(input: Tensor, weight: Tensor, bias: Tensor | None, options: Spelled) -> Any:
    if weight.dtype in _NARROW:
        return _narrowly(_convolve, input, weight, bias, options)
    return _tensors.compute(FORWARD, input, weight, bias, (), None, complete(options))


def _transpose(input: Tensor, weight: Tensor, bias: Any, extra: Any, options: Spelled) -> Any:
    if weight.dtype in _NARROW:
        return _narrowly(_transpose, input, weight, bias, extra, options)
    return _dispatch.transpose(input, weight, bias, extra, None, complete(options))


# Symbolic tracing records these calls, and does not look inside.
torch.fx.wrap("_convolve")
torch.fx.wrap("_transpose")


def _checked(
    numerics: Any, rtol: Any, gradients: Any, memory_format: Any, benchmark: Any
) -> dict[str, Any]:
    check_benchmark(benchmark)
    check_numerics(numerics, rtol)
    check_gradients(gradients)
    _tensors.check_memory_format(memory_format)
    name = next(name for name, each in _FORMATS.items() if each == memory_format)
    return dict(
        numerics=numerics, rtol=rtol, gradients=gradients, memory_format=name, benchmark=benchmark
    )


class _Settings(nn.modules.conv._ConvNd):
    """What halconv's modules have beyond PyTorch's."""

    # Also for modules that were pickled without them.
    numerics: Numerics = "ordered"
    rtol: float | None = None
    gradients: Gradients = "halconv"
    clamp: Clamp | None = None
    memory_format: str | None = None
    benchmark: bool = False

    def __init__(
        self,
        *args: Any,
        numerics: Numerics = "ordered",
        rtol: float | None = None,
        gradients: Gradients = "halconv",
        clamp: Clamp | None = None,
        memory_format: torch.memory_format | None = None,
        benchmark: bool = False,
        device: Any = None,  # torch.nn.utils.skip_init looks for it by name.
        **kwargs: Any,
    ) -> None:
        settings = _checked(numerics, rtol, gradients, memory_format, benchmark)
        self.clamp = read_clamp(clamp)
        if kwargs.get("padding_mode") == "symmetric":  # PyTorch would refuse it.
            settings["padding_mode"], kwargs["padding_mode"] = "symmetric", "reflect"
        super().__init__(*args, **kwargs, **({} if device is None else {"device": device}))
        self.__dict__.update(settings)

    def _options(self, padding: Any, padding_mode: str = "zeros") -> Spelled:
        geometry = self.stride, padding, self.dilation, self.groups
        return (
            *geometry,
            self.numerics,
            None,
            self.rtol,
            self.gradients,
            self.clamp,
            _FORMATS[self.memory_format],
            padding_mode,
            self.benchmark,
        )

    def extra_repr(self) -> str:
        words = [super().extra_repr(), f"numerics={self.numerics!r}"]
        for name in ("rtol", "gradients", "clamp", "memory_format", "benchmark"):
            if (value := getattr(self, name)) and value != getattr(_Settings, name):
                words.append(f"{name}={value!r}")
        return ", ".join(words)


class Conv2d(_Settings, nn.Conv2d):
    """`torch.nn.Conv2d`, with the same arguments and `state_dict`.

    It also takes `numerics`, `rtol`, `clamp`, `memory_format` and `benchmark`, as `halconv.conv2d`
    does. With `gradients="torch"`, the backward pass is PyTorch's own. `padding_mode` may also be
    "symmetric".
    """

    def _conv_forward(self, input: Tensor, weight: Tensor, bias: Tensor | None) -> Any:
        if self.gradients == "halconv" or self.padding_mode in ("zeros", "symmetric"):
            return _convolve(input, weight, bias, self._options(self.padding, self.padding_mode))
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


_OURS = {nn.Conv2d: Conv2d, nn.ConvTranspose2d: ConvTranspose2d}


def swap_convolutions(
    model: nn.Module,
    numerics: Numerics = "ordered",
    *,
    rtol: float | None = None,
    gradients: Gradients = "halconv",
    memory_format: torch.memory_format | None = None,
    example: Any = None,
    benchmark: bool = False,
) -> SwapReport:
    """Makes each `nn.Conv2d` and `nn.ConvTranspose2d` in `model` halconv's, in place.

    The modules stay the same objects, so their parameters, hooks and optimisers are untouched.
    `Conv2d` explains the settings.

    `example` is an input for the model: a tensor, a tuple of arguments or a dict of keywords. With
    one, each layer is timed both ways, and only those that halconv makes faster are swapped. Under
    "ordered" all are, for the sake of their bits. Call this as you will call the model: TF32,
    autocast and `torch.no_grad` all count.
    """
    if isinstance(numerics, Tensor):
        raise TypeError("the second argument is the numerics: pass an input as example=")
    return _swap.swap(
        model, _OURS, _checked(numerics, rtol, gradients, memory_format, benchmark), example
    )


def restore_convolutions(model: nn.Module) -> SwapReport:
    """Makes each of halconv's modules in `model` PyTorch's again, as quantisation needs."""
    return _swap.restore(model, _OURS)
