"""`tf32`, and the promise of `fast` where its kernels split their operands."""

import pytest
import torch
import torch.nn.functional as F

import halconv.torch

SPLITTING = [
    "tensor_tile_128x32",
    "warpgroup_tile_64x128",
    "warpgroup_tile_64x64_packed",
    "warpgroup_window_k3_16x8x64",
]


@pytest.fixture(params=SPLITTING)
def kernel(request, gpu):
    if request.param.startswith("warpgroup") and torch.cuda.get_device_capability() != (9, 0):
        pytest.skip("this GPU has no wgmma")
    return request.param


def error(got, x, w):
    wanted = F.conv2d(x.double(), w.double())
    return float(torch.dist(got.double(), wanted) / wanted.norm())


def test_tf32_is_fast_on_a_cpu():
    x, w = torch.randn(2, 32, 20, 20), torch.randn(32, 32, 3, 3)
    results = [halconv.conv2d(x, w, numerics=numerics) for numerics in ("tf32", "fast")]
    assert torch.equal(*results)
    with pytest.raises(ValueError, match="rtol needs"):
        halconv.conv2d(x, w, numerics="tf32", rtol=1e-3)


def test_tf32_rounds_as_cudnn_does_and_only_on_request(gpu):
    x = torch.randn(32, 128, 28, 28, device="cuda", requires_grad=True)
    w = torch.randn(128, 128, 3, 3, device="cuda", requires_grad=True)
    g = torch.randn(32, 128, 26, 26, device="cuda")
    y = F.conv2d(x.double(), w.double())
    exact = (y, *torch.autograd.grad(y, (x, w), g.double()))
    for numerics, least, most in (("tf32", 2e-4, 4e-4), ("fast", 0, 2e-6)):
        y = halconv.conv2d(x, w, numerics=numerics)
        for got, wanted in zip((y, *torch.autograd.grad(y, (x, w), g)), exact, strict=True):
            assert least < torch.dist(got.double(), wanted.double()) / wanted.norm() < most
    with pytest.raises(ValueError, match="only tf32 numerics allow"):
        halconv.conv2d(x, w, numerics="fast", kernel="tensor_tile_tf32_128x64")


@pytest.mark.parametrize("draw", [torch.randn, torch.rand])
def test_a_deep_sum_keeps_float32_accuracy(kernel, draw):
    x, w = draw(1, 8192, 12, 12, device="cuda"), draw(64, 8192, 3, 3, device="cuda")
    assert error(halconv.conv2d(x, w, numerics="fast", kernel=kernel), x, w) < 2e-6


@pytest.mark.parametrize("scales", [(1e-39, 1e30), (1e-36, 1), (1e30, 1e-38), (5e37, 1e-3)])
def test_the_ends_of_the_range_keep_it_too(kernel, scales):
    x, w = torch.randn(2, 40, 20, 20, device="cuda"), torch.randn(70, 40, 3, 3, device="cuda")
    x, w = x * scales[0], w * scales[1]
    assert error(halconv.conv2d(x, w, numerics="fast", kernel=kernel), x, w) < 2e-6


def test_a_tensor_may_start_at_any_float(gpu):
    memory = torch.randn(2 * 64 * 16 * 16 + 3, device="cuda")
    for offset in range(4):
        x = memory[offset:][: 2 * 64 * 16 * 16].view(2, 64, 16, 16)
        w = memory[3 - offset :][: 64 * 64].view(64, 64, 1, 1)
        got = halconv.conv2d(x, w, numerics="fast", kernel="tensor_tile_k1_128x64")
        assert error(got, x, w) < 2e-6
