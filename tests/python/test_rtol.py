"""rtol, on the images that a plain FFT gets wrong."""

import pickle

import pytest
import torch
import torch.nn.functional as F
from torch import nn

import halconv
import halconv.torch


def guarded(x, w, **options):
    return halconv.conv2d(x, w, numerics="fast", rtol=1e-4, **options)


def filled_image(device):
    x = torch.ones(1, 1, 512, 512, device=device)
    x[0, 0, 20, 20] = 1e20
    return x


def test_a_fill_value_stays_in_its_windows(device):
    x, w = filled_image(device), torch.ones(1, 1, 41, 41, device=device)
    assert halconv.conv2d(x, w, numerics="fast")[0, 0, 22, 22].item() != pytest.approx(
        1681, rel=0.1
    )
    torch.testing.assert_close(guarded(x, w), halconv.conv2d(x, w), rtol=1e-4, atol=0)


def test_a_hole_in_a_mask_stays_zero(device):
    mask = torch.ones(1, 1, 512, 512, device=device)
    mask[..., 100:200, 100:200] = 0
    got = guarded(mask, torch.rand(1, 1, 41, 41, device=device))
    assert (got[..., 100:160, 100:160] == 0).all() and (got >= 0).all()


def test_modules_keep_it_through_swapping_pickling_and_export(device):
    model = nn.Sequential(nn.Conv2d(1, 1, 41, bias=False)).to(device).requires_grad_(False)
    model[0].weight.fill_(1)
    halconv.torch.swap_convolutions(model, numerics="fast", rtol=1e-4)
    assert "rtol=0.0001" in repr(model)
    x = filled_image(device)
    for each in (
        model,
        pickle.loads(pickle.dumps(model)),
        torch.export.export(model, (x,)).module(),
    ):
        assert each(x)[0, 0, 22, 22].item() == pytest.approx(1681, rel=1e-4)


def test_gradients_flow(device):
    x = torch.randn(1, 2, 40, 40, device=device, requires_grad=True)
    w = torch.randn(3, 2, 9, 9, device=device)
    got, wanted = (torch.autograd.grad(f(x, w).sum(), x) for f in (guarded, F.conv2d))
    torch.testing.assert_close(got, wanted)


def test_a_graph_judges_each_replays_data_afresh(gpu):
    x, w = torch.ones(1, 1, 512, 512, device="cuda"), torch.ones(1, 1, 41, 41, device="cuda")
    guarded(x, w)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        got = guarded(x, w)
    x.copy_(filled_image("cuda"))
    graph.replay()
    torch.testing.assert_close(got, halconv.conv2d(x, w), rtol=1e-4, atol=0)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"rtol": 1e-4}, ValueError, "needs numerics='fast'"),
        ({"numerics": "fast", "rtol": 1}, ValueError, "below 1"),
        ({"numerics": "fast", "rtol": -1e-4}, ValueError, "above 0"),
        ({"numerics": "fast", "rtol": float("nan")}, ValueError, "rtol is nan"),
        ({"numerics": "fast", "rtol": "1e-4"}, TypeError, "must be a number"),
    ],
)
def test_a_bad_rtol_is_named(options, error, message):
    with pytest.raises(error, match=message):
        halconv.conv2d(torch.ones(1, 1, 8, 8), torch.ones(1, 1, 3, 3), **options)
    with pytest.raises(error, match=message):
        halconv.torch.Conv2d(1, 1, 3, **options)
