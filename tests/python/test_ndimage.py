"""halconv.ndimage against scipy.ndimage."""

import numpy as np
import pytest
import scipy.ndimage
import torch

from halconv import ndimage

MODES = ["reflect", "mirror", "nearest", "wrap", "constant"]
TYPES = ["float32", "float32", "float64", "uint8", "int16", "complex64"]


def draw_call(rng):
    """A function's name, its input, and its other arguments."""
    rank = rng.integers(1, 5)
    shape = rng.choice([1, 2, 5, 9, 40], rank, p=[0.1, 0.1, 0.3, 0.3, 0.2])
    dtype = rng.choice(TYPES)
    image = rng.uniform(0, 200, shape) + (rng.uniform(0, 9, shape) * 1j if "x" in dtype else 0)
    image = image.astype(dtype)
    image = image.T if rng.random() < 0.2 else image[::-1] if rng.random() < 0.2 else image
    axes = rng.permutation(rank)[: rng.integers(1, rank + 1)].tolist()
    name = rng.choice(ndimage.__all__)
    given = {"mode": rng.choice(MODES), "cval": rng.choice([0, 7.5])}
    if dtype == "uint8" and not name.startswith("uniform"):
        given["output"] = "float32"  # Its result may be below 0.
    if name.endswith("1d"):
        given["axis"] = axes[0] - rank * rng.integers(2)
    else:
        given["axes"] = axes
    count = None if name.endswith("1d") else len(axes)
    if name.startswith("gaussian"):
        given |= {"sigma": rng.choice([0.6, 2, 5], count), "order": rng.choice([0, 0, 1, 2], count)}
    elif name.startswith("uniform"):
        given |= {"size": rng.choice([3, 4, 35], count), "origin": rng.integers(-1, 2)}
    else:
        # SciPy's borders go wrong where weights of several axes are longer than the image.
        sizes = [min(rng.integers(1, 8), image.shape[axis]) for axis in sorted(axes)]
        sizes = [rng.integers(1, 12)] if name.endswith("1d") else [*sizes[:2], 1, 1][: len(axes)]
        weights = rng.normal(size=sizes) if rng.random() < 0.5 else rng.random(sizes)
        given["weights"] = weights * (1 + 2j if dtype == "complex64" and rng.integers(2) else 1)
        given["origin"] = -rng.integers(min(sizes) // 2 + 1)
    if not name.endswith("1d") and name.endswith("filter") and rng.random() < 0.3:
        given["mode"] = rng.choice(MODES, len(axes)).tolist()
    return name, image, given


@pytest.mark.parametrize("seed", range(4))
def test_random_calls_give_scipy_s_results(seed):
    rng = np.random.default_rng(seed)
    for _ in range(150):
        name, image, given = draw_call(rng)
        wanted, got = (getattr(each, name)(image, **given) for each in (scipy.ndimage, ndimage))
        assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape), (name, given)
        if got.dtype.kind in "iu":  # Each pass may land on the other side of a whole number.
            allowed = 2 * image.ndim
        else:
            allowed = 20 * np.finfo(got.dtype).eps * max(200, abs(wanted).max())
        assert abs(got + 0j - wanted).max() <= allowed, (name, image.dtype, image.shape, given)


@pytest.mark.parametrize("sigma", [1, 4, 10])
@pytest.mark.parametrize("order", [0, 2])
def test_float32_is_within_a_few_roundings_even_beside_a_large_offset(sigma, order):
    image = (1e4 + np.random.default_rng(0).random((120, 1100))).astype(np.float32)
    exact = scipy.ndimage.gaussian_filter(image.astype(float), sigma, order)
    got = ndimage.gaussian_filter(image, sigma, order)
    np.testing.assert_allclose(got, exact, rtol=6 * 2.0**-23, atol=1e-11)


@pytest.mark.parametrize("sigma", [8, 16, 32])
def test_a_wide_gaussian_is_as_accurate_as_a_narrow_one(device, sigma):
    image = (1000 + np.random.default_rng(sigma).random((700, 900))).astype(np.float32)
    got = ndimage.gaussian_filter(torch.from_numpy(image).to(device), sigma).cpu().numpy()
    exact = scipy.ndimage.gaussian_filter(image.astype(np.float64), sigma)
    assert got.dtype == np.float32 and np.abs(got / exact - 1).max() < 6 * 2.0**-23


def test_a_flat_integer_image_keeps_its_value():
    for value in range(1, 256, 7):
        image = np.full((6, 7), value, np.uint8)
        assert (ndimage.gaussian_filter(image, 1.3) == value).all()
        assert (ndimage.uniform_filter(image, 7) == value).all()


def test_a_nan_or_an_inf_under_a_zero_weight_does_no_harm():
    image = np.arange(81.0).reshape(9, 9)
    image[2, 2], image[5, 5], image[5, 7] = np.nan, np.inf, np.inf
    weights = [[0, 1, 0], [-1, 0, 1], [0, 2, 0]]
    wanted = scipy.ndimage.convolve(image, weights)
    np.testing.assert_array_equal(ndimage.convolve(image, weights), wanted)


def test_the_output_may_be_the_input_and_is_otherwise_never_that():
    image = np.random.default_rng(0).random((20, 30))
    wanted = ndimage.gaussian_filter(image, 2)
    assert not np.shares_memory(ndimage.gaussian_filter(image, 0), image)
    assert ndimage.gaussian_filter(image, 2, output=image) is image
    np.testing.assert_array_equal(image, wanted)


@pytest.mark.parametrize("dtype", [torch.float32, torch.uint8, torch.bfloat16])
def test_a_tensor_stays_on_its_device(device, dtype):
    image = (100 * torch.rand(30, 40, 3, device=device)).to(dtype)
    weights = torch.rand(3, 4, 1, device=device) / 6
    for call in (
        lambda module, x, _: module.gaussian_filter(x, (2, 2, 0)),
        lambda module, x, w: module.convolve(x, w, mode="constant", cval=3),
    ):
        got = call(ndimage, image, weights)
        assert (got.dtype, got.device) == (dtype, image.device)
        wanted = call(scipy.ndimage, image.double().cpu().numpy(), weights.cpu().numpy())
        error = abs(got.double().cpu().numpy() - wanted).max()
        assert error < {torch.float32: 1e-4, torch.uint8: 2, torch.bfloat16: 1}[dtype]


def test_a_jax_array_gives_one():
    jax = pytest.importorskip("jax")
    image = np.random.default_rng(0).random((20, 30), np.float32)
    got = ndimage.gaussian_filter(jax.numpy.asarray(image), 2, order=1)
    assert isinstance(got, jax.Array)
    np.testing.assert_array_equal(got, ndimage.gaussian_filter(image, 2, order=1))


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda x: ndimage.convolve(x, np.ones((2, 2, 2))), ValueError, "no 3-D convolution"),
        (lambda x: ndimage.gaussian_filter(x, 1, mode="edge"), RuntimeError, "mode is 'edge'"),
        (lambda x: ndimage.gaussian_filter(x, (1, 2)), RuntimeError, "sigma has 2 value"),
        (lambda x: ndimage.gaussian_filter(x, np.nan), ValueError, "sigma is nan"),
        (lambda x: ndimage.gaussian_filter(x, 1e9), ValueError, "may be at most"),
        (lambda x: ndimage.correlate1d(x, [1, 2], origin=1), ValueError, "from -1 to 0"),
        (lambda x: ndimage.uniform_filter(x, output=x[0]), RuntimeError, "output has shape"),
        (lambda x: ndimage.uniform_filter(torch.tensor(x).requires_grad_()), ValueError, "detach"),
    ],
)
def test_errors_name_their_cause(call, error, words):
    with pytest.raises(error, match=words):
        call(np.ones((4, 4, 4)))
