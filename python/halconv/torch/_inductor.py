"""Lets Inductor keep images channels-last around a convolution that is quicker that way.

It does the same for PyTorch's own convolutions. The layout is then nearly free, because the
pointwise kernels between two layers can write any. Importing this file registers the rule. Like
`_internals.py`, it uses names that are not public.
"""

import functools
from typing import Any

import torch
from torch._inductor import ir, lowering
from torch._inductor.virtualized import V
from torch.fx import Node

from .._operations import WEIGHT_GRADIENT, strides_for
from .._options import changed
from .._plans import Layout, make_plan
from . import _internals
from ._launch import TORCH
from ._operator import OPERATORS, arguments_for, unpack

_MARGIN = 0.9  # An estimate that is lower by less than this may only seem so.


def _example(value: Any) -> Any:
    """With each symbolic size replaced by the one that it was traced with. That adds no guard."""
    return _internals.tree_map_only(torch.SymInt, lambda size: size.node.hint, value)


def _is_computed_here(operand: Node) -> bool:
    """The graph's own inputs are where they are."""
    return bool(operand.op == "call_function" and operand.meta["val"].dim() == 4)


def _layout(operand: Node | None, channels_last: bool) -> Layout | None:
    if operand is None:
        return None
    tensor = operand.meta["val"]
    shape, strides = _example((tuple(tensor.shape), tensor.stride()))
    if channels_last and _is_computed_here(operand):
        strides = strides_for(shape, True)
    return shape, strides, tensor.device.index if tensor.is_cuda else -1, tensor.dtype


def _estimated_ms(operation: int, node: Node, channels_last: bool) -> float:
    operands = unpack(operation, node.args)[1:4]
    values = _example(torch.fx.node.map_arg(node.args, lambda each: each.meta["val"]))
    first, _, _, size, options = unpack(operation, values)[1:]
    last = options.channels_last or (channels_last and operation != WEIGHT_GRADIENT)
    options = changed(options, channels_last=last, benchmark=False)
    layouts = (*(_layout(each, channels_last) for each in operands), None)
    threads = None if first.is_cuda else TORCH.threads()
    return make_plan(operation, layouts, size, threads, options, True).plan.estimated_ms


def _gains(operation: int, node: Node) -> bool:
    try:
        as_given, as_last = (_estimated_ms(operation, node, last) for last in (False, True))
    except (TypeError, ValueError):  # A size depends on the data, or a forced kernel refuses.
        return False
    return as_last < _MARGIN * as_given


def _keep_channels_last(node: Node, channels: int) -> None:
    """What the backward pass saves of this result and its activations need not become NCHW."""
    tensor, marked = node.meta.get("val"), V.graph.nodes_prefer_channels_last
    if getattr(tensor, "ndim", 0) == 4 and _example(tensor.shape[1]) == channels:
        marked.add(node)
        for user in node.users:
            if user not in marked and user.target not in OPERATORS:
                _keep_channels_last(user, channels)


def _lower(operation: int, *arguments: Any) -> Any:
    node, call = V.graph.current_node, lowering.fallback_handler(OPERATORS[operation])
    if not _gains(operation, node):
        return call(*lowering.constrain_to_fx_strides(node, *arguments)[0])
    _, *operands, bias, size, options = unpack(operation, arguments)
    for i in (0, 1):
        if _is_computed_here(node.args[i]):
            operands[i] = ir.ExternKernel.require_channels_last(operands[i])
    if operation != WEIGHT_GRADIENT:
        options = changed(options, channels_last=True)
        _keep_channels_last(node, _example(node.meta["val"].shape[1]))
    return call(*arguments_for(operation, operands[0], operands[1], bias, size, options))


for _operation, _operator in enumerate(OPERATORS):
    lowering.add_needs_realized_inputs(_operator)
    _register = lowering.register_lowering(_operator, type_promotion_kind=None)
    _register(functools.partial(_lower, _operation))
