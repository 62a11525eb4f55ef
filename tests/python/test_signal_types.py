"""The types and the accuracy of halconv.signal's results."""

import itertools
import random

import numpy as np
import pytest
import scipy.signal
import torch
from numpy.testing import assert_allclose, assert_array_equal

from halconv import signal


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape)


@pytest.mark.parametrize("name", signal.__all__)
def test_floats_give_the_type_that_scipy_gives(name):
    for first, second in itertools.product("?BhifdFD", "fdFD"):
        in1, in2 = (np.abs(3 * normal(5, 6))).astype(first), normal(3, 2).astype(second)
        in1, in2 = (e * (1 - 2j) if e.dtype.kind == "c" else e for e in (in1, in2))
        for arrays in ((in1, in2), (in2, in1)):
            wanted = getattr(scipy.signal, name)(*arrays)
            assert_allclose(getattr(signal, name)(*arrays), wanted, atol=1e-4, strict=True)


def test_complex_input_and_fill():
    assert signal.convolve2d([[1.0]], [[1j]]).tolist() == [[1j]]
    arguments = normal(4, 5), normal(2, 3) * (1 + 1j), "full", "fill", 2 - 3j
    assert_allclose(signal.correlate2d(*arguments), scipy.signal.correlate2d(*arguments))
    assert signal.convolve2d([[complex(1, np.inf)]], [[2.0]]).tolist() == [[complex(2, np.inf)]]


def test_float64_keeps_its_range_and_digits():
    assert signal.convolve2d([[1e-50]], [[1]]).item() == 1e-50
    assert signal.convolve2d([[1e30]], [[1e10]]).item() == 1e40
    x, mean = np.array([[30000.0, 30001, 30002]]), np.ones((1, 3)) / 3
    variance = signal.convolve2d(x * x, mean, "valid") - signal.convolve2d(x, mean, "valid") ** 2
    assert_allclose(variance, 2 / 3, rtol=1e-6)


def test_a_template_is_found_on_a_bright_background():
    """Normalised cross-correlation, from sums over each window, as scikit-image computes it."""
    image = 10000 + np.array([[0, 1, 0, 2], [3, 0, 2, 1]])
    template, ones = image[:, :2], np.ones((2, 2))
    sums, squares = (signal.fftconvolve(each, ones, "valid") for each in (image, image**2))
    products = signal.fftconvolve(image, template[::-1, ::-1], "valid")
    spread = np.sqrt((squares - sums**2 / 4) * 4 * template.var())
    assert_allclose((products - sums * template.mean()) / spread, [[1, -0.739, 0.739]], atol=1e-3)


@pytest.mark.parametrize(
    ("side", "k"), [(1026, 1023), (520, 511), (130, 127), (40, 31), (300, 9), (400, 63)]
)
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_fftconvolve_is_as_accurate_as_scipy_however_few_the_outputs(side, k, dtype):
    image, mean = (1000 + 3 * normal(side, side)).astype(dtype), np.full((k, k), k**-2, dtype)
    exact = scipy.signal.fftconvolve(image.astype("g") - 1000, mean.astype("g"), "valid")
    exact += 1000 * k * k * np.longdouble(mean[0, 0])
    got = signal.fftconvolve(image, mean, "valid")
    assert got.dtype == dtype
    assert np.sqrt(np.mean((got / exact - 1) ** 2)) < 2 * np.finfo(dtype).eps


def test_a_long_float64_sum_keeps_an_inf_to_its_window_and_has_gradients(device):
    image, taps = torch.tensor(normal(41, 41), device=device), np.abs(normal(40, 40))
    gradient = torch.autograd.grad(
        signal.fftconvolve(image.requires_grad_(), taps, "valid").sum(), image
    )
    assert_allclose(gradient[0].cpu(), scipy.signal.convolve2d(np.ones((2, 2)), taps[::-1, ::-1]))
    image = np.zeros((41, 41))
    image[0, 0] = np.inf
    assert signal.fftconvolve(image, taps, "valid").tolist() == [[np.inf, 0], [0, 0]]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_convolve2d_is_as_accurate_as_scipy_beside_a_bright_star(dtype):
    image, taps = np.abs(normal(150, 150)).astype(dtype), np.abs(normal(25, 25)).astype(dtype)
    image[70, 70] = 1e5
    exact = scipy.signal.convolve2d(image.astype("g"), taps.astype("g"), "valid")
    ours, theirs = (
        np.abs(each.convolve2d(image, taps, "valid") / exact - 1).max()
        for each in (signal, scipy.signal)
    )
    # SciPy adds its terms in fours, which halves the error of a direct sum in the same type.
    assert ours <= (theirs if dtype == "float32" else 2.5 * theirs)


def test_integers_are_exact():
    counts = signal.convolve2d(np.ones((100, 100), int), np.ones((37, 37), int), "same")
    assert counts.dtype == np.int64 and counts[50, 50] == 1369
    assert signal.convolve2d([[100000000, 100000001]], [[1, -1]], "valid").tolist() == [[1]]
    assert signal.correlate2d([[True, True]], [[True, True]]).tolist() == [[1, 2, 1]]
    assert signal.convolve(np.uint8([200, 200]), np.uint8([2, 1])).tolist() == [400, 600, 200]


@pytest.mark.parametrize(("side", "k"), [(7, 3), (120, 33)])
def test_integers_of_every_width_are_exact(side, k):
    """SciPy's sums of int64 are exact while they fit. The larger filter goes through an FFT."""
    bits, generator = random.Random(0), np.random.default_rng(0)
    room = 62 - (k * k).bit_length()
    for first in (1, 8, 16, 26, 40, room - 1):
        second = bits.choice([1, room - first])
        in1 = generator.integers(bits.choice([0, -(2**first)]), 2**first, (side, side))
        in2 = generator.integers(bits.choice([0, -(2**second)]), 2**second, (k, k))
        arguments = in1, in2, "same", bits.choice(["fill", "wrap"]), 2**first - 1
        wanted = scipy.signal.convolve2d(*arguments)
        assert_array_equal(signal.convolve2d(*arguments), wanted, strict=True)


def test_only_a_sum_beyond_int64_overflows():
    most = 2**63 - 1
    for row, taps, wanted in (
        ([most - 1, 1], [1, 1], most),
        ([-most, -1], [1, 1], -most - 1),
        ([most, most - 1], [most, -most], -most),  # Each of its terms is far too large.
    ):
        assert signal.convolve2d([row], [taps], "valid").item() == wanted
    for row, taps in (([most, 1], [1, 1]), ([-most, -2], [1, 1]), ([2**32], [2**32])):
        with pytest.raises(OverflowError, match="does not fit in int64"):
            signal.convolve2d([row], [taps], "valid")
    with pytest.raises(OverflowError, match="in1 has values beyond int64"):
        signal.convolve2d(np.uint64([[2**63]]), [[1]])


@pytest.fixture(params=["torch", "jax.numpy", "cupy"])
def library(request):
    return pytest.importorskip(request.param, reason=f"{request.param} is not installed")


def on_host(array):
    return np.array(array.tolist(), str(array.dtype).removeprefix("torch."))


@pytest.mark.parametrize("dtype", ["uint16", "float32", "complex64"])
def test_other_libraries_agree_with_numpy(library, dtype):
    in1, in2 = (np.abs(9 * normal(*shape)).astype(dtype) for shape in ((30, 30), (17, 17)))
    in2 = in2 * (1 + 1j) if dtype == "complex64" else in2
    for function in (signal.correlate2d, signal.fftconvolve):
        got, wanted = function(library.asarray(in1), in2), function(in1, in2)
        assert isinstance(got, type(library.asarray(in1)))
        if library.__name__ == "jax.numpy":  # It has 32 bits unless it is told otherwise.
            wanted = on_host(library.asarray(wanted))
        assert_allclose(on_host(got), wanted, rtol=1e-5, atol=1e-6 * wanted.real.max(), strict=True)


def test_tensors_keep_their_types_under_autocast(device):
    in1, in2 = (torch.randint(2**20, (n, n), device=device) for n in (40, 20))
    wanted = scipy.signal.convolve2d(in1.cpu().numpy(), in2.cpu().numpy(), fillvalue=7)
    with torch.autocast(device, torch.bfloat16):
        assert_array_equal(signal.convolve2d(in1, in2, fillvalue=7).cpu(), wanted)
        small = in1.float(), in2[:3, :3].float()
        got = signal.convolve2d(*small)
    assert torch.equal(got, signal.convolve2d(*small))


def test_jax_errors_name_their_causes():
    jax = pytest.importorskip("jax", reason="JAX is not installed")
    with pytest.raises(TypeError, match="in1 is being traced: halconv cannot run under jit"):
        jax.jit(lambda image: signal.convolve2d(image, np.ones((2, 2))))(jax.numpy.ones((4, 4)))
    with pytest.raises(OverflowError, match="does not fit in int32"):
        signal.convolve2d(jax.numpy.full((1, 1), 2**16), [[2**15]])
