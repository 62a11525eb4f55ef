"""Padding that repeats the image's pixels."""

import random

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.testing import assert_close

import halconv
import halconv.torch

NUMPY = {"reflect": "reflect", "replicate": "edge", "circular": "wrap", "symmetric": "symmetric"}


def padded(x, padding, mode):
    rows = np.pad(np.arange(x.shape[-2]), padding[:2], NUMPY[mode])
    columns = np.pad(np.arange(x.shape[-1]), padding[2:], NUMPY[mode])
    return x[..., rows, :][..., columns]


@pytest.mark.parametrize("mode", NUMPY)
def test_random_cases_and_their_gradients_agree_with_numpy_pad(device, mode):
    bits = random.Random(mode)
    for _ in range(20):
        size, padding = bits.choices(range(1, 12), k=2), tuple(bits.choices(range(1, 15), k=4))
        stride = bits.choice((1, 1, 2, 3))
        x, w = (
            torch.randint(-4, 5, shape, device=device).float().requires_grad_()
            for shape in ((2, 3, *size), (2, 3, 3, 2))
        )
        got = halconv.conv2d(x, w, None, stride, padding, padding_mode=mode)
        wanted = F.conv2d(padded(x.double(), padding, mode), w.double(), None, stride).float()
        g = torch.randint_like(got, -4, 5)
        assert torch.equal(got, wanted)
        gradients = torch.autograd.grad(wanted, (x, w), g)
        assert_close(torch.autograd.grad(got, (x, w), g), gradients, rtol=0, atol=0)

        x, w, g = (each.detach().cpu().numpy() for each in (x, w, g))
        of_input = halconv.conv2d_input(x.shape, w, g, stride, padding, padding_mode=mode)
        of_weight = halconv.conv2d_weight(x, w.shape, g, stride, padding, padding_mode=mode)
        assert np.array_equal(of_input, gradients[0].cpu())
        assert np.array_equal(of_weight, gradients[1].cpu())


@pytest.mark.parametrize("mode", ["reflect", "replicate", "circular"])
@pytest.mark.parametrize("way", ["eager", "compiled", "torch"])
def test_modules_agree_with_pytorch(device, mode, way):
    theirs = nn.Conv2d(2, 3, (4, 3), padding="same", padding_mode=mode).double().to(device)
    gradients = "torch" if way == "torch" else "halconv"
    ours = halconv.torch.Conv2d(
        2, 3, (4, 3), padding="same", padding_mode=mode, gradients=gradients, device=device
    )
    ours.load_state_dict(theirs.state_dict())
    call = torch.compile(ours, backend="aot_eager", fullgraph=True) if way == "compiled" else ours
    x = torch.randn(2, 2, 9, 8, device=device, requires_grad=True)
    got = torch.autograd.grad(call(x).square().sum(), (x, ours.weight))
    wanted = torch.autograd.grad(theirs(x.double()).square().sum(), (x, theirs.weight))
    tolerance = 5e-2 if way == "torch" else 1e-4  # PyTorch's backward may use TF32.
    assert_close(got, wanted, rtol=tolerance, atol=tolerance, check_dtype=False)


def test_a_symmetric_module_has_no_way_back():
    model = nn.Sequential(halconv.torch.Conv2d(1, 1, 3, padding=1, padding_mode="symmetric"))
    x = torch.randn(1, 1, 4, 4)
    assert_close(model(x), F.conv2d(padded(x, (1,) * 4, "symmetric"), *model.parameters()))
    assert "symmetric" in halconv.torch.restore_convolutions(model).skipped["0"]


def test_an_unknown_mode_is_refused():
    x = np.ones((1, 1, 3, 3), np.float32)
    with pytest.raises(ValueError, match="padding_mode is 'wrap' but must be one of"):
        halconv.conv2d(x, x, padding_mode="wrap")
