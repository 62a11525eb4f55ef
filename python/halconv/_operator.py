"""The custom operator `halconv::conv2d`, through which autograd and tracers see a call."""

import math
from typing import Any

import torch
from torch import Tensor
from torch._functorch.utils import enable_single_level_autograd_function
from torch.autograd import forward_ad
from torch.utils import _python_dispatch, flop_counter

from ._launch import launch
from ._options import NAMES, Options, Spelled, check_shapes, read_options


def _check(name: str, tensor: Any) -> None:
    if not isinstance(tensor, Tensor):
        raise TypeError(f"{name} has type {type(tensor).__name__} but must be a torch.Tensor")
    if tensor.dtype != torch.float32:
        raise TypeError(f"{name} has dtype {tensor.dtype} but must be torch.float32")
    if tensor.layout != torch.strided:
        raise TypeError(f"{name} has layout {tensor.layout} but must be dense")
    if tensor.device.type not in ("cpu", "cuda", "meta"):
        raise ValueError(f"{name} is on {tensor.device} but must be on the CPU or a CUDA device")


_library = torch.library.Library("halconv", "DEF")
_library.define(
    "conv2d(Tensor input, Tensor weight, Tensor? bias, SymInt[] stride, SymInt[] padding, "
    "SymInt[] dilation, SymInt groups, str numerics, str? kernel, float rtol=0.) -> Tensor",
    tags=(torch.Tag.pt2_compliant_tag,),
)
operator = torch.ops.halconv.conv2d.default


def _run(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    groups: int,
    numerics: str,
    kernel: str | None,
    rtol: float = 0.0,
) -> Tensor:
    """The input is 4-D, and the padding is (top, bottom, left, right)."""
    for name, tensor in zip(
        NAMES, (input, weight) if bias is None else (input, weight, bias), strict=False
    ):
        _check(name, tensor)
    options = (tuple(stride), tuple(padding), tuple(dilation), groups, numerics, kernel, rtol)
    return launch(input, weight, bias, None, options)


@torch.library.register_fake("halconv::conv2d", lib=_library)
def _(
    input: Tensor, weight: Tensor, bias: Any, stride: Any, padding: Any, dilation: Any, *_: Any
) -> Tensor:
    sizes = []
    for axis in (0, 1):
        padded = input.shape[2 + axis] + padding[2 * axis] + padding[2 * axis + 1]
        reach = (weight.shape[2 + axis] - 1) * dilation[axis] + 1
        torch._check_value(reach <= padded, lambda: "the filter is larger than the padded image")
        sizes.append((padded - reach) // stride[axis] + 1)
    return input.new_empty((input.shape[0], weight.shape[0], *sizes))


def _gradients(
    gradient: Tensor, input: Tensor, weight: Tensor, options: Any, needed: Any
) -> tuple[Tensor | None, ...]:
    if input.numel() == 0 or weight.numel() == 0:
        return torch.zeros_like(input), torch.zeros_like(weight), gradient.sum((0, 2, 3))
    stride, (top, bottom, left, right), dilation, groups = options[:4]
    # PyTorch pads opposite sides alike, so other padding is made by hand and cropped off again.
    even = top == bottom and left == right
    padded = input if even else torch.nn.functional.pad(input, (left, right, top, bottom))
    of_input, of_weight, of_bias = torch.ops.aten.convolution_backward(
        gradient, padded, weight, [weight.shape[0]], stride, [top, left] if even else [0, 0],
        dilation, False, [0, 0], groups, needed,
    )  # fmt: skip
    if of_input is not None and not even:
        of_input = of_input[..., top : top + input.shape[2], left : left + input.shape[3]]
    return of_input, of_weight, of_bias


class _Differentiable(torch.autograd.function._SingleLevelFunction):
    """The operator's gradients. `register_autograd` would drop tangents, and refuse torch.func.

    The dispatcher has already peeled off all but one of torch.func's transforms, as it does for a
    built-in operator. A plain autograd.Function would try to handle them again.
    """

    @staticmethod
    def forward(
        ctx: Any, input: Tensor, weight: Tensor, bias: Any, options: Any, modes: Any
    ) -> Any:
        ctx.save_for_backward(input, weight)
        ctx.options = options
        # `apply` has switched both modes off, but an outer transform still needs them.
        with (
            torch.set_grad_enabled(modes[0]),
            forward_ad._set_fwd_grad_enabled(modes[1]),
            torch._C._AutoDispatchBelowAutograd(),
        ):
            return operator(input, weight, bias, *options)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        needed = ctx.needs_input_grad[:3]
        input, weight = ctx.saved_tensors
        found = zip(_gradients(gradient, input, weight, ctx.options, needed), needed, strict=True)
        return (*(each if wanted else None for each, wanted in found), None, None)


def _record(input: Tensor, weight: Tensor, bias: Tensor | None, options: Any) -> Any:
    modes = torch.is_grad_enabled(), torch._C._is_fwd_grad_enabled()
    with enable_single_level_autograd_function():
        return _Differentiable.apply(input, weight, bias, options, modes)


def _differentiate(input: Tensor, weight: Tensor, bias: Tensor | None, *options: Any) -> Any:
    """Adds the forward mode. A Function's own `jvp` would give zeros when that mode is nested."""
    if forward_ad._current_level < 0 or not torch._C._is_fwd_grad_enabled():
        return _record(input, weight, bias, options)
    (input, of_input), (weight, of_weight), (bias, of_bias) = (
        (None, None) if each is None else forward_ad.unpack_dual(each)
        for each in (input, weight, bias)
    )
    result = _record(input, weight, bias, options)
    terms = [] if of_bias is None else [of_bias[:, None, None].expand_as(result)]
    if of_input is not None:
        terms.append(_record(of_input, weight, None, options))
    if of_weight is not None:
        terms.append(_record(input, of_weight, None, options))
    return forward_ad.make_dual(result, sum(terms)) if terms else result


def _in_float32(*arguments: Any) -> Any:
    """Under autocast, the layers before may have made the operands narrower."""
    widened = [each.float() if _is_narrow(each) else each for each in arguments]
    with torch.autocast(arguments[0].device.type, enabled=False):
        return operator(*widened)


def _is_narrow(value: Any) -> bool:
    return isinstance(value, Tensor) and value.dtype in (torch.float16, torch.bfloat16)


for _key, _kernel in (
    ("CPU", _run),
    ("CUDA", _run),
    ("Autograd", _differentiate),
    ("AutocastCPU", _in_float32),
    ("AutocastCUDA", _in_float32),
):
    _library.impl("conv2d", _kernel, _key)


def _flops(input: Tensor, weight: Tensor, *_: Any, out_val: Tensor, **__: Any) -> Any:
    return 2 * math.prod(out_val.shape) * math.prod(weight.shape[1:])


flop_counter.flop_registry[torch.ops.halconv.conv2d] = _flops


def _teach_flop_counters() -> None:
    """A counter copies the formulas when it is made, which may be before this import."""
    for mode in _python_dispatch._get_current_dispatch_mode_stack():
        formulas = getattr(getattr(mode, "counter", mode), "flop_registry", {})
        formulas.setdefault(torch.ops.halconv.conv2d, _flops)


def _explicit_padding(input: Tensor, weight: Tensor, options: Options) -> list[int]:
    if not isinstance(options.padding, str):
        return list(options.padding)
    padding = []
    for axis in (0, 1):
        size, stride = input.shape[axis - 2], options.stride[axis]
        reach = (weight.shape[2 + axis] - 1) * options.dilation[axis] + 1
        total = reach - 1 if stride == 1 else max(reach - 1 - (size - 1) % stride, 0)
        total = int(total) if torch.jit.is_tracing() else total  # There, a size is a tensor.
        padding += [total // 2, total - total // 2]
    return padding


def through_operator(input: Tensor, weight: Any, bias: Any, out: Any, spelled: Spelled) -> Tensor:
    options = read_options(spelled)
    tensors = [input, weight, bias, out]
    for i, name in enumerate(NAMES):
        tensor = tensors[i]
        if tensor is None and i > 1:
            continue
        if _is_narrow(tensor) and name != "out" and torch.is_autocast_enabled(tensor.device.type):
            tensor = tensors[i] = tensor.float()
        _check(name, tensor)
        if tensor.device != input.device:
            raise ValueError(f"{name} is on {tensor.device} but input is on {input.device}")
        if out is not None and tensor.requires_grad and torch.is_grad_enabled():
            raise ValueError(f"out= cannot record a gradient, but {name} requires one")
    input, weight, bias, _ = tensors
    check_shapes(input.shape, weight.shape, None if bias is None else bias.shape, options.groups)

    if not torch.compiler.is_dynamo_compiling():
        _teach_flop_counters()
    batched = input.dim() == 4
    result: Tensor = operator(
        input if batched else input.unsqueeze(0),
        weight,
        bias,
        list(options.stride),
        _explicit_padding(input, weight, options),
        list(options.dilation),
        options.groups,
        options.numerics,
        options.kernel,
        options.rtol,
    )
    result = result if batched else result.squeeze(0)
    if out is None:
        return result
    if out.shape != result.shape:
        raise ValueError(
            f"out has shape {tuple(out.shape)} but the result has {tuple(result.shape)}"
        )
    return out.copy_(result)  # type: ignore[no-any-return, unused-ignore]
