"""Channels-last results."""

import copy
import itertools

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.testing import assert_close

import halconv
import halconv.torch

FORMATS = (torch.contiguous_format, torch.channels_last)


@pytest.mark.parametrize("name", ["conv2d", "conv_transpose2d"])
@pytest.mark.parametrize(
    ("channels", "k", "stride"), [(3, 3, 1), (20, 1, 1), (20, 3, 2), (1, 3, 1)]
)
def test_preserving_the_format_is_what_pytorch_does(device, name, channels, k, stride):
    for of_input, of_weight in itertools.product(FORMATS, FORMATS):
        x = torch.randn(2, channels, 9, 11, device=device).to(memory_format=of_input)
        w = torch.randn(channels, channels, k, k, device=device).to(memory_format=of_weight)
        dense = getattr(halconv, name)(x, w, None, stride)
        kept = getattr(halconv, name)(x, w, None, stride, memory_format=torch.preserve_format)
        assert dense.is_contiguous() and torch.equal(kept, dense)
        wanted = getattr(F, name)(x, w, None, stride)
        for layout in FORMATS:
            assert kept.is_contiguous(memory_format=layout) == wanted.is_contiguous(
                memory_format=layout
            )


@pytest.mark.parametrize("compiled", [False, True])
def test_a_swapped_model_stays_channels_last(device, compiled):
    layers = nn.Conv2d(3, 16, 3, padding=1, padding_mode="reflect"), nn.ConvTranspose2d(16, 8, 4, 2)
    original = nn.Sequential(*layers).to(device, memory_format=torch.channels_last)
    swapped = copy.deepcopy(original)
    halconv.torch.swap_convolutions(swapped, memory_format=torch.preserve_format)
    model = torch.compile(swapped, fullgraph=True, backend="aot_eager") if compiled else swapped
    x = (
        torch.randn(2, 3, 9, 9, device=device)
        .to(memory_format=torch.channels_last)
        .requires_grad_()
    )
    assert model(x).stride() == original(x).stride()
    found = [
        torch.autograd.grad(m(x).square().sum(), [x, *m.parameters()]) for m in (model, original)
    ]
    assert_close(*found, rtol=1e-4, atol=1e-4)


def test_other_formats_and_arrays_are_refused():
    x, w = torch.ones(1, 2, 3, 3), torch.ones(2, 2, 1, 1)
    assert halconv.conv2d(x, w, memory_format=torch.channels_last).stride(1) == 1
    with pytest.raises(ValueError, match="memory_format is 'nhwc'"):
        halconv.conv2d(x, w, memory_format="nhwc")
    with pytest.raises(TypeError, match="PyTorch tensors"):
        halconv.conv2d(np.asarray(x), np.asarray(w), memory_format=torch.preserve_format)
