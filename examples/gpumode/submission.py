"""The entry point of the GPU MODE task conv2d_v2.

The task's checker compares with deterministic cuDNN, rounding errors included, so this uses the
default `ordered` numerics. docs/numerics.md explains why the more accurate `fast` would fail it.
"""

from torch import Tensor

import halconv


def custom_kernel(data: tuple[Tensor, Tensor, Tensor]) -> Tensor:
    input, kernel, output = data
    return halconv.conv2d(input, kernel, out=output)
