"""Awkward views, sizes and values, as PyTorch tensors on each device and in both numerics."""

import concurrent.futures

import pytest
import torch
import torch.nn.functional as F

import halconv

pytestmark = pytest.mark.parametrize("numerics", ["ordered", "fast"])


@pytest.fixture
def integers(device):
    """Small integers, whose sums are exact in any order."""
    return lambda *shape: torch.randint(-4, 5, shape, device=device).float()


def assert_right(got, numerics, *operands, **options):
    wanted = F.conv2d(*[each.cpu().double() for each in operands], **options).float()
    tolerance = 0 if numerics == "ordered" else 2e-3
    torch.testing.assert_close(got.cpu(), wanted, rtol=0, atol=tolerance)


VIEWS = {
    "sliced": lambda t: t.repeat_interleave(2, -1)[..., ::2],
    "transposed": lambda t: t.transpose(0, -1).contiguous().transpose(0, -1),
    "channels_last": lambda t: t.movedim(1 % t.dim(), -1).contiguous().movedim(-1, 1 % t.dim()),
    "odd_address": lambda t: torch.cat([t.new_zeros(1), t.flatten()])[1:].view(t.shape),
    "broadcast": lambda t: t[:1].expand_as(t),
}


@pytest.mark.parametrize("name", VIEWS)
def test_views_are_read_and_written(integers, numerics, name):
    view = VIEWS[name]
    operands = [view(integers(*shape)) for shape in [(2, 8, 40, 41), (8, 8, 13, 12), (8,)]]
    out = view(integers(2, 8, 28, 30))
    if name == "broadcast":
        with pytest.raises(ValueError, match="output overlaps itself"):
            halconv.conv2d(*operands, out=out, numerics=numerics)
        out = out.contiguous()
    halconv.conv2d(*operands, out=out, numerics=numerics)
    assert_right(out, numerics, *operands)


@pytest.mark.filterwarnings("ignore:Using padding='same'")
@pytest.mark.parametrize(
    ("input", "weight", "options"),
    [
        ((0, 3, 8, 8), (4, 3, 3, 3), {}),
        ((70000, 1, 3, 3), (1, 1, 3, 3), {}),
        ((1, 70000, 3, 3), (70000, 1, 3, 3), {"groups": 70000}),
        ((1, 2, 37, 40), (3, 2, 37, 40), {}),
        ((1, 2, 4, 5), (3, 2, 2, 2), {"padding": 40}),
        ((1, 8, 40, 41), (8, 8, 12, 4), {"padding": "same"}),
    ],
)
def test_sizes_at_the_edges(integers, numerics, input, weight, options):
    x, w = integers(*input), integers(*weight)
    assert_right(halconv.conv2d(x, w, **options, numerics=numerics), numerics, x, w, **options)


def test_a_tensor_beyond_32_bit_indices(device, numerics):
    side = 30000
    try:
        x = torch.empty(3, 1, side, side, device=device)  # Only its corners are ever touched.
    except RuntimeError:
        pytest.skip("there is no room for 11 GB")
    corners = torch.arange(12.0, device=device).view(3, 1, 2, 2)
    x[..., :: side - 1, :: side - 1] = corners
    got = halconv.conv2d(x, x.new_ones(1, 1, 1, 1), stride=side - 1, numerics=numerics)
    assert torch.equal(got, corners)


@pytest.mark.parametrize("bad", [torch.nan, torch.inf, -torch.inf])
def test_a_bad_value_reaches_only_its_windows(integers, numerics, bad):
    x, w = integers(1, 8, 70, 70), integers(8, 8, 15, 15).abs() + 1
    wanted = F.conv2d(x.cpu().double(), w.cpu().double()).float()
    x[0, 0, 20, 30] = wanted[..., 6:21, 16:31] = bad
    got = halconv.conv2d(x, w, numerics=numerics).cpu()
    torch.testing.assert_close(got, wanted, rtol=0, atol=1e-2, equal_nan=True)


def test_threads_make_their_first_calls_at_once(integers, numerics):
    cases = [(integers(1, 8, 30 + i, 33), integers(8, 8, 11, 11)) for i in range(16)]
    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda case: halconv.conv2d(*case, numerics=numerics), cases))
    for case, got in zip(cases, results, strict=True):
        assert_right(got, numerics, *case)


def test_running_out_of_device_memory_is_an_exception(gpu, numerics):
    one = torch.ones(1, 1, 1, 1, device="cuda")
    with pytest.raises(torch.OutOfMemoryError):
        halconv.conv2d(one.expand(65536, 1, 1, 1), one, padding=16383, numerics=numerics)
    assert halconv.conv2d(one, one, numerics=numerics) == 1
