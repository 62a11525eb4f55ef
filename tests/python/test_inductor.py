"""Layouts under torch.compile's default backend."""

import copy

import pytest
import torch
from torch import nn
from torch.testing import assert_close

import halconv.torch
from halconv.torch import _operator


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem, self.inner = nn.Conv2d(3, 16, 3, padding=1), nn.Conv2d(16, 16, 3, padding=1)
        self.last = nn.ConvTranspose2d(16, 8, 2, stride=2)

    def forward(self, x):
        x = self.stem(x).relu()
        return self.last(x + self.inner(x).relu())


@pytest.fixture
def launches(monkeypatch):
    """For each call of an operator, whether its first operand and its result are channels-last."""
    seen, launch = [], _operator.launch

    def watched(operation, first, *rest):
        result = launch(operation, first, *rest)
        seen.append((first.stride(1) == 1, result.stride(1) == 1))
        return result

    monkeypatch.setattr(_operator, "launch", watched)
    torch.compiler.reset()
    with torch._inductor.config.patch(force_disable_caches=True):
        yield seen


def test_images_between_layers_become_channels_last_where_that_is_quicker(monkeypatch, launches):
    from halconv.torch import _inductor

    # A CPU is quicker in NCHW, so it is told the opposite. The plans are still made.
    estimate = _inductor._estimated_ms
    monkeypatch.setattr(_inductor, "_estimated_ms", lambda *call: estimate(*call) * (not call[2]))
    model, x = Residual(), torch.randn(2, 3, 12, 10)
    halconv.torch.swap_convolutions(model)
    got = torch.compile(model, fullgraph=True, dynamic=True)(x)
    assert launches == [(False, True), (True, True), (True, True)]
    wanted = model(x)
    assert_close(got, wanted, rtol=0, atol=0, check_stride=True)
    g, leaves = torch.randn_like(got), list(model.parameters())
    gradients = [torch.autograd.grad(each, leaves, g) for each in (got, wanted)]
    assert_close(*gradients, rtol=0, atol=0, check_stride=True)


def test_each_device_keeps_the_layout_that_suits_it(device, launches):
    stock = Residual().to(device, torch.bfloat16)
    x = torch.randn(16, 3, 64, 64, device=device, dtype=torch.bfloat16)
    model = copy.deepcopy(stock)
    halconv.torch.swap_convolutions(model, "fast")
    with torch.no_grad():
        got = torch.compile(model, fullgraph=True)(x)
        assert_close(got, stock(x), rtol=0.02, atol=0.02, check_stride=True)
    assert launches[1] == (device == "cuda", device == "cuda")
