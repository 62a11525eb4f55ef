"""The fused activation."""

import math

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

import halconv
import halconv.torch

BOUNDS = [(0, None), (0, 6), (-0.25, 0.5), (None, 1.0), (-math.inf, math.inf), (2, 2), (-1e99, 0)]


def operands(device, k=3):
    shapes = (2, 4, 40, 37), (4, 4, k, k), (4,)
    return [torch.randn(shape, device=device, requires_grad=True) for shape in shapes]


@pytest.mark.parametrize("clamp", BOUNDS)
@pytest.mark.parametrize("function", [halconv.conv2d, halconv.conv_transpose2d])
@pytest.mark.parametrize("stride", [1, 2])
def test_it_is_a_clamp_after_the_bias(device, clamp, function, stride):
    x, w, b = (each.detach() for each in operands(device))
    x[0, 1, 5, 5], x[1, 2, 20, 20] = math.nan, math.inf
    wanted = function(x, w, b, stride).double().clamp(*clamp).float()
    assert wanted.isnan().any()
    assert_close(function(x, w, b, stride, clamp=clamp), wanted, rtol=0, atol=0, equal_nan=True)


@pytest.mark.parametrize("rtol", [None, 1e-3])
def test_it_does_not_hide_an_inf_from_an_fft(device, rtol):
    x, w, b = (each.detach() for each in operands(device, 15))
    x[1, 2, 3, 3] = math.inf
    kernel = "fft32_k3to17" if device == "cuda" else "fft32_avx2"
    got = halconv.conv2d(x, w, b, clamp=(0, 6), numerics="fast", kernel=kernel, rtol=rtol)
    wanted = halconv.conv2d(x, w, b).clamp(0, 6)
    assert_close(got, wanted, rtol=2 * (rtol or 0), atol=0 if rtol else 2e-4)


def test_it_clamps_a_sum_of_no_terms():
    x, w = np.ones((1, 0, 2, 2), np.float32), np.ones((3, 0, 1, 1), np.float32)
    y = halconv.conv2d(x, w, np.float32([-1, 1, 9]), clamp=(0, 6))
    assert y[0, :, 1, 1].tolist() == [0, 1, 6]
    assert (halconv.conv2d(x, w, clamp=(2, 6)) == 2).all()


@pytest.mark.parametrize("name", ["conv2d", "conv_transpose2d"])
@pytest.mark.parametrize("compiled", [False, True])
def test_its_gradients_are_those_of_relu6(device, name, compiled):
    def ours(x, w, b):
        return getattr(halconv, name)(x, w, b, 2, clamp=(0, 6))

    def theirs(x, w, b):
        return F.relu6(getattr(F, name)(x, w, b, 2))

    given = operands(device)
    found = []
    for function in (
        torch.compile(ours, fullgraph=True, backend="aot_eager") if compiled else ours,
        theirs,
    ):
        found.append(torch.autograd.grad(function(*given).cos().sum(), given))
    assert_close(*found, rtol=1e-4, atol=1e-3)
    tangents = tuple(torch.randn_like(each) for each in given)
    pushed = [torch.func.jvp(each, tuple(given), tangents) for each in (ours, theirs)]
    assert_close(*pushed, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("gradients", ["halconv", "torch"])
def test_a_module_keeps_its_clamp(gradients):
    layer = halconv.torch.Conv2d(4, 4, 3, clamp=(0, None), gradients=gradients)
    assert "clamp=(0.0, inf)" in repr(layer)
    assert "clamp" in halconv.torch.restore_convolutions(layer).skipped[""]
    x = operands("cpu")[0]
    outputs = layer(x), F.conv2d(x, layer.weight, layer.bias).relu()
    assert_close(*(torch.autograd.grad(y.sum(), x) for y in outputs))


@pytest.mark.parametrize("clamp", [6, (0,), (1, 0), (0, math.nan), ("0", 6), (False, True), "relu"])
def test_bad_bounds_are_refused(clamp):
    with pytest.raises((TypeError, ValueError), match="clamp"):
        halconv.conv2d(*operands("cpu"), clamp=clamp)
