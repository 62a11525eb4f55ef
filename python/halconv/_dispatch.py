"""Finds the code for a kind of array."""

import sys
from typing import Any

from . import _arrays
from ._operations import TRANSPOSED, transposed_size
from ._options import Spelled, read_options

_handlers: dict[type, Any] = {}  # Saves each call an import statement.


def handler_for(array: Any) -> Any:
    """The module `_arrays` or `_tensors`."""
    if (known := _handlers.get(type(array))) is not None:
        return known
    torch = sys.modules.get("torch")
    if torch is None or not isinstance(array, torch.Tensor):
        return _arrays
    import halconv._tensors as tensors

    if not torch.compiler.is_compiling():
        _handlers[type(array)] = tensors
    return tensors


def transpose(
    input: Any, weight: Any, bias: Any, output_padding: Any, out: Any, spelled: Spelled
) -> Any:
    for name, array in (("input", input), ("weight", weight)):
        if not hasattr(array, "shape"):
            raise TypeError(f"{name} must be an array, not {type(array).__name__}")
    options, handler = read_options(spelled), handler_for(input)
    if handler is not _arrays and handler.is_tracing() and out is None:
        return handler.trace_transpose(input, weight, bias, output_padding, spelled)
    size, missing = transposed_size(input.shape, weight.shape, output_padding, options)
    if any(missing):
        input = handler.with_zeros_after(input, *missing)
    return handler.compute(TRANSPOSED, input, weight, bias, size, out, (*options[:9], *spelled[9:]))
