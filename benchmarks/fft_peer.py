"""Convolution by FFT in PyTorch alone (cuFFT and cuBLAS): the peer of halconv's `fast`."""

from collections.abc import Callable
from functools import partial

import torch
import torch.nn.functional as F
from common import Convolution, numbers

TILES = (32, 64, 128)


def overlap_save(convolution: Convolution, tile_height: int, tile_width: int) -> torch.Tensor:
    image, weight, groups = convolution.input, convolution.weight, int(convolution.fields["groups"])
    top, bottom, left, right = numbers(convolution.fields["padding"], 4)
    n, _, height, width = image.shape
    o, c, filter_height, filter_width = weight.shape
    rows, columns = (
        height + top + bottom - filter_height + 1,
        width + left + right - filter_width + 1,
    )
    step_y, step_x = tile_height - filter_height + 1, tile_width - filter_width + 1
    down, across = -(-rows // step_y), -(-columns // step_x)

    border = (left, right + across * step_x - columns, top, bottom + down * step_y - rows)
    padded = F.pad(image, border) if any(border) else image
    inputs = torch.fft.rfft2(padded.unfold(2, tile_height, step_y).unfold(3, tile_width, step_x))
    filters = torch.fft.rfft2(weight, s=(tile_height, tile_width)).conj()
    inputs, filters = inputs.unflatten(1, (groups, c)), filters.unflatten(0, (groups, o // groups))
    if c == 1:
        product = inputs * filters.unsqueeze(3)
    else:
        product = torch.einsum("ngcyxuv,gocuv->ngoyxuv", inputs, filters)

    tiles = torch.fft.irfft2(product, s=(tile_height, tile_width))[..., :step_y, :step_x]
    output = tiles.transpose(4, 5).reshape(n, o, down * step_y, across * step_x)
    output = output[..., :rows, :columns].contiguous()
    if convolution.bias is not None:
        output += convolution.bias.view(-1, 1, 1)
    return output  # type: ignore[no-any-return, unused-ignore]


def variants(convolution: Convolution) -> list[Callable[[], torch.Tensor]]:
    """One for each tile that can hold the filter. With one input channel, the whole image too."""
    fields = convolution.fields
    if numbers(fields["stride"], 2) + numbers(fields["dilation"], 2) != [1, 1, 1, 1]:
        return []
    o, c, filter_height, filter_width = convolution.weight.shape
    sizes = [(tile, tile) for tile in TILES if 4 * max(filter_height, filter_width) <= 3 * tile]
    if c == 1:
        top, bottom, left, right = numbers(fields["padding"], 4)
        height, width = convolution.input.shape[2:]
        sizes.append((height + top + bottom, width + left + right))
    affordable = 1 << 29  # Elements of the filters' spectra.
    return [
        partial(overlap_save, convolution, *size)
        for size in sizes
        if o * c * size[0] * size[1] <= affordable
    ]
