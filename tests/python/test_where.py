"""Computing only the outputs that a mask picks."""

import math

import jax.numpy as jnp
import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

import halconv


def operands(device, k=3, dtype=torch.float32):
    shapes = (2, 16, 40, 47), (3, 16, k, k), (3,)
    return [torch.randn(shape, device=device, dtype=dtype) for shape in shapes]


def assert_same(got, wanted):
    assert_close(got, wanted, rtol=0, atol=0, equal_nan=True)


@pytest.mark.parametrize("k", [3, 31])
@pytest.mark.parametrize("shape", [(2, 3, 40, 47), (40, 47), (3, 1, 1), (2, 1, 40, 1), ()])
@pytest.mark.parametrize("share", [0.003, 0.6])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float64])
def test_the_wanted_outputs_have_their_usual_bits(device, k, shape, share, dtype):
    x, w, b = operands(device, k, dtype)
    x[1, 0, 3, 3] = math.nan
    mask = torch.rand(shape, device=device) < share
    options = dict(padding="same", padding_mode="reflect", clamp=(-5, None))
    whole = halconv.conv2d(x, w, b, **options)
    assert_same(halconv.conv2d(x, w, b, where=mask, **options), torch.where(mask, whole, 0))

    out = torch.randn_like(whole, memory_format=torch.channels_last)
    out[..., ::3] = math.nan
    wanted = torch.where(mask, whole, out)
    assert halconv.conv2d(x, w, b, where=mask, out=out, **options) is out
    assert_same(out, wanted)


@pytest.mark.parametrize("library", [np, jnp])
def test_other_arrays_take_a_mask_too(library):
    image, box = library.ones((1, 5, 6), "float32"), library.ones((1, 1, 2, 2), "float32")
    got = halconv.conv2d(image, box, where=library.eye(4, 5, dtype=bool))
    assert np.array_equal(got, 4 * np.eye(4, 5)[None])
    assert np.array_equal(halconv.conv2d(image, box, where=True), np.full((1, 4, 5), 4))


def test_a_mask_is_read_again_at_each_call():
    image, box, mask = np.ones((1, 40, 40)), np.ones((1, 1, 31, 31)), np.zeros(10, bool)
    assert not halconv.conv2d(image, box, where=mask).any()
    mask[4] = True
    assert halconv.conv2d(image, box, where=mask, benchmark=True).sum() == 10 * 31 * 31


@pytest.mark.parametrize("compiled", [False, True])
def test_only_the_wanted_outputs_have_gradients(device, compiled):
    leaves = [each.requires_grad_() for each in operands(device, 9, torch.float64)]
    mask = torch.rand(32, 39, device=device) < 0.1

    def ours(x, w, b):
        return halconv.conv2d(x, w, b, where=mask)

    got = (torch.compile(ours, backend="aot_eager", fullgraph=True) if compiled else ours)(*leaves)
    wanted = torch.where(mask, F.conv2d(*leaves), 0)
    assert_close(got, wanted)
    g = torch.randn_like(wanted)
    assert_close(torch.autograd.grad(got, leaves, g), torch.autograd.grad(wanted, leaves, g))


def test_a_compiled_call_keeps_what_out_holds():
    x, w, _ = operands("cpu")
    mask, out = torch.rand(45) < 0.5, torch.full((2, 3, 38, 45), 7.0)
    call = torch.compile(lambda: halconv.conv2d(x, w, where=mask, out=out), backend="aot_eager")
    call()
    assert_same(out, torch.where(mask, halconv.conv2d(x, w), 7))


@pytest.mark.parametrize(
    ("mask", "error", "words"),
    [
        (torch.ones(38, 45), TypeError, "where has dtype torch.float32 but must be bool"),
        (torch.ones(40, 47, dtype=torch.bool), ValueError, "does not broadcast"),
        (torch.ones(1, 2, 3, 38, 45, dtype=torch.bool), ValueError, "does not broadcast"),
        (torch.ones(45, dtype=torch.bool, device="meta"), ValueError, "dense tensor on cpu"),
        (np.ones((38, 45), bool), TypeError, "where has type ndarray"),
    ],
)
def test_a_wrong_mask_is_refused_before_out_is_written(mask, error, words):
    x, w, _ = operands("cpu")
    out = torch.zeros(2, 3, 38, 45)
    with pytest.raises(error, match=words):
        halconv.conv2d(x, w, where=mask, out=out)
    assert not out.any()


@pytest.mark.parametrize("shape", [(6,), (4, 1), (2, 4, 6), ()])
def test_conv1d_takes_a_mask_of_its_own_result(shape):
    x, w, mask = torch.randn(2, 4, 9), torch.randn(4, 4, 4), torch.rand(shape) < 0.5
    assert_same(halconv.conv1d(x, w, where=mask), torch.where(mask, halconv.conv1d(x, w), 0))
