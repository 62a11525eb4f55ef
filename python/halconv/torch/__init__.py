"""halconv in PyTorch models. Importing this registers the operators `torch.ops.halconv.*`.

Stored models name the four classes in this module, and the functions that torch.fx wraps.
"""

import importlib
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor, nn

from .. import _lines
from .._operations import FORWARD, TRANSPOSED
from .._options import (
    Clamp,
    Gradients,
    Numerics,
    Options,
    changed,
    check_benchmark,
    check_gradients,
    check_numerics,
    read_clamp,
)
from . import _internals, _tensors

if TYPE_CHECKING:
    from ._enabled import EnabledReport, enabled
    from ._problems import problems
    from ._races import LayerTimes
    from ._swap import SwapReport

__all__ = [
    "Conv1d",
    "Conv2d",
    "ConvTranspose1d",
    "ConvTranspose2d",
    "EnabledReport",
    "LayerTimes",
    "SwapReport",
    "enabled",
    "problems",
    "restore_convolutions",
    "swap_convolutions",
]
_HOMES = dict(
    EnabledReport="._enabled",
    enabled="._enabled",
    problems="._problems",
    LayerTimes="._races",
    SwapReport="._swap",
)


def __getattr__(name: str) -> Any:
    """The first call on a tensor imports this package, and should not wait for these modules."""
    if name not in _HOMES:
        raise AttributeError(f"module 'halconv.torch' has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name], __name__), name)


# The fields of Options. A torch.fx graph can store a plain tuple without naming a class.
Stored = tuple[Any, ...]
# A module keeps the name, because torch.save cannot store the format itself.
_FORMAT_NAMES = {
    None: "preserve_format",
    torch.preserve_format: "preserve_format",
    torch.contiguous_format: "contiguous_format",
    torch.channels_last: "channels_last",
}
# Releases up to 0.2.0 stored None for their default, which was dense NCHW. The code around such a
# layer may rely on that, as `view` does, so it keeps its meaning.
_CHANNELS_LAST = {
    None: False,
    "preserve_format": None,
    "contiguous_format": False,
    "channels_last": True,
}


def _forward(input: Tensor, weight: Tensor, bias: Tensor | None, options: Stored) -> Any:
    return _tensors.compute(FORWARD, input, weight, bias, (), None, Options(*options))


def _transposed(input: Tensor, weight: Tensor, bias: Any, extra: Any, options: Stored) -> Any:
    return _tensors.compute_sized(TRANSPOSED, input, weight, bias, extra, None, Options(*options))


def _on_lines(
    operation: int, input: Any, weight: Any, bias: Any, extra: Any, options: Stored
) -> Any:
    return _lines.compute(operation, input, weight, bias, extra, None, Options(*options))


def _dense_by_default(stored: Stored) -> Options:
    options = Options(*stored)
    return changed(options, channels_last=False) if options.channels_last is None else options


def _convolve(input: Tensor, weight: Tensor, bias: Tensor | None, options: Stored) -> Any:
    """The torch.fx graphs of releases up to 0.2.0 call this and `_transpose`."""
    return _forward(input, weight, bias, _dense_by_default(options))


def _transpose(input: Tensor, weight: Tensor, bias: Any, extra: Any, options: Stored) -> Any:
    return _transposed(input, weight, bias, extra, _dense_by_default(options))


# Symbolic tracing records these calls, and does not look inside.
torch.fx.wrap("_forward")
torch.fx.wrap("_transposed")
torch.fx.wrap("_on_lines")
torch.fx.wrap("_convolve")
torch.fx.wrap("_transpose")


def _checked(
    numerics: Any, rtol: Any, gradients: Any, memory_format: Any, benchmark: Any
) -> dict[str, Any]:
    check_benchmark(benchmark)
    check_numerics(numerics, rtol)
    check_gradients(gradients)
    _tensors.check_memory_format(memory_format)
    name = _FORMAT_NAMES[memory_format]
    return dict(
        numerics=numerics, rtol=rtol, gradients=gradients, memory_format=name, benchmark=benchmark
    )


class _Settings(_internals.ConvNd):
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

    def _options(self, padding: Any, padding_mode: str = "zeros") -> Stored:
        geometry = self.stride, padding, self.dilation, self.groups
        return (
            *geometry,
            self.numerics,
            None,  # A module forces no kernel.
            self.rtol,
            self.gradients,
            self.clamp,
            _CHANNELS_LAST[self.memory_format],
            padding_mode,
            self.benchmark,
        )

    def extra_repr(self) -> str:
        words = [super().extra_repr(), f"numerics={self.numerics!r}"]
        for name in ("rtol", "gradients", "clamp", "memory_format", "benchmark"):
            if (value := getattr(self, name)) and value not in ("halconv", "preserve_format"):
                words.append(f"{name}={value!r}")
        return ", ".join(words)


class _Forward(_Settings):
    def _conv_forward(self, input: Tensor, weight: Tensor, bias: Tensor | None) -> Any:
        options = self._options(self.padding, self.padding_mode)
        if self.gradients == "torch" and self.padding_mode not in ("zeros", "symmetric"):
            input = nn.functional.pad(input, _internals.pad_widths(self), self.padding_mode)
            options = self._options(0)
        if len(self.kernel_size) == 1:
            return _on_lines(FORWARD, input, weight, bias, 0, options)
        return _forward(input, weight, bias, options)


class _Transposed(_Settings):
    def forward(self, input: Tensor, output_size: list[int] | None = None) -> Any:
        extra = _internals.output_padding(self, input, output_size)
        arguments = input, self.weight, self.bias, extra, self._options(self.padding)
        if len(self.kernel_size) == 1:
            return _on_lines(TRANSPOSED, *arguments)
        return _transposed(*arguments)


class Conv2d(_Forward, nn.Conv2d):
    """`torch.nn.Conv2d`, with the same arguments and `state_dict`.

    It also takes `numerics`, `rtol`, `clamp`, `memory_format` and `benchmark`, as `halconv.conv2d`
    does. With `gradients="torch"`, the backward pass is PyTorch's own. `padding_mode` may also be
    "symmetric".
    """


class ConvTranspose2d(_Transposed, nn.ConvTranspose2d):
    """`torch.nn.ConvTranspose2d`, with its arguments and `state_dict`, and `Conv2d`'s extras."""


class Conv1d(_Forward, nn.Conv1d):
    """`torch.nn.Conv1d`, with `Conv2d`'s extras. Its result is dense, whatever `memory_format`."""


class ConvTranspose1d(_Transposed, nn.ConvTranspose1d):
    """`torch.nn.ConvTranspose1d`, with `Conv1d`'s extras."""


_OURS = {
    nn.Conv1d: Conv1d,
    nn.Conv2d: Conv2d,
    nn.ConvTranspose1d: ConvTranspose1d,
    nn.ConvTranspose2d: ConvTranspose2d,
}


def swap_convolutions(
    model: nn.Module,
    numerics: Numerics = "ordered",
    *,
    rtol: float | None = None,
    gradients: Gradients = "halconv",
    memory_format: torch.memory_format | None = None,
    example: Any = None,
    benchmark: bool = False,
    cuda_graphs: bool = False,
) -> "SwapReport":
    """Makes each 1-D or 2-D convolution module in `model` halconv's, in place.

    The modules stay the same objects, so their parameters, hooks and optimisers are untouched.
    `Conv2d` explains the settings.

    `example` is an input for the model: a tensor, a tuple of arguments or a dict of keywords. With
    one, each layer is timed both ways, and only those that halconv makes faster are swapped. Under
    "ordered" all are, for the sake of their bits. Call this as you will call the model: TF32,
    autocast and `torch.no_grad` all count. Set `cuda_graphs` if you will replay the model from a
    CUDA graph. A layer's time on the host then does not count against it.
    """
    from . import _swap

    if isinstance(numerics, Tensor):
        raise TypeError("the second argument is the numerics: pass an input as example=")
    if not isinstance(cuda_graphs, bool):
        raise TypeError(f"cuda_graphs must be True or False, not {type(cuda_graphs).__name__}")
    settings = _checked(numerics, rtol, gradients, memory_format, benchmark)
    return _swap.swap(model, _OURS, settings, example, cuda_graphs)


def restore_convolutions(model: nn.Module) -> "SwapReport":
    """Makes each of halconv's modules in `model` PyTorch's again, as quantisation needs."""
    from . import _swap

    return _swap.restore(model, _OURS)
