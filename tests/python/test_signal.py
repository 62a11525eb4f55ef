"""halconv.signal against SciPy."""

import itertools
import random
import runpy
from pathlib import Path

import numpy as np
import pytest
import scipy.signal
import torch
from numpy.testing import assert_allclose, assert_array_equal

import halconv
from halconv import signal

MODES = ("full", "same", "valid")


def integers(*shape, seed=0):
    return np.random.default_rng(seed).integers(-4, 5, shape).astype(np.float64)


def pairs(name, mode, count=25):
    """Either may be the larger, and filters are as often even as odd."""
    bits = random.Random(name + mode)
    for seed in range(count):
        sides = [bits.choices(range(1, 24), k=2) for _ in range(2)]
        if mode == "valid":
            sides = [sorted(each, reverse=seed % 2 == 0) for each in sides]
        first, second = zip(*sides, strict=True)
        yield integers(*first, seed=seed), integers(*second, seed=seed + count)


@pytest.mark.parametrize("name", ["convolve2d", "correlate2d"])
@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("outside", [("fill", 0), ("fill", -2.5), ("wrap", 0), ("symm", 7)])
def test_random_cases_agree_with_scipy(name, mode, outside):
    for in1, in2 in pairs(name, mode):
        wanted = getattr(scipy.signal, name)(in1, in2, mode, *outside)
        got = getattr(signal, name)(in1, in2, mode, *outside)
        assert_allclose(got, wanted, rtol=1e-13, strict=True)
        assert_array_equal(
            getattr(signal, name)(in1, in2, mode, *outside, numerics="ordered"), wanted
        )


@pytest.mark.parametrize("mode", MODES)
def test_fftconvolve_agrees_with_scipy(mode):
    large = [(integers(300, 280), integers(*shape)) for shape in ((130, 129), (1, 200), (6, 52))]
    lengths = [(5000, 700), (7, 10), (300, 2049), (1024, 1024), (1025, 512), (256, 257)]
    lines = [(integers(first), integers(second, seed=1)) for first, second in lengths]
    for in1, in2 in [*pairs("fftconvolve", mode), *large, *lines]:
        wanted = scipy.signal.fftconvolve(in1, in2, mode)
        got = signal.fftconvolve(in1, in2, mode)
        assert_allclose(got, wanted, atol=1e-14 * np.abs(wanted).max() + 1e-15, rtol=0, strict=True)


@pytest.mark.parametrize("shapes", [((37, 53), (1, 200)), ((1, 9), (5, 4)), ((3, 8), (7, 1))])
def test_valid_takes_a_line_that_is_longer_than_the_image(shapes):
    image, taps = (np.random.default_rng(0).normal(size=shape) for shape in shapes)
    wanted = scipy.signal.fftconvolve(image, taps, "valid")
    assert_allclose(signal.fftconvolve(image, taps, "valid"), wanted, atol=1e-4)
    for library in (scipy.signal, signal):  # Only fftconvolve does.
        for function in (library.convolve2d, library.correlate2d):
            with pytest.raises(ValueError, match="at least as large"):
                function(image, taps, "valid")


def test_a_faint_pixel_beside_a_bright_one_is_right_unless_told_otherwise():
    # Large enough for an FFT to win, however many cores share the direct sum.
    image, taps = np.ones((1000, 1000), "f4"), np.ones((41, 41), "f4")
    image[20, 20] = 1e12
    wanted = np.full((960, 960), float(taps.sum()))
    wanted[:21, :21] += 1e12
    assert_allclose(signal.convolve2d(image, taps, "valid"), wanted, rtol=2e-7)
    assert_allclose(signal.correlate2d(image, taps, "valid", rtol=1e-3), wanted, rtol=1e-3)
    assert_allclose(signal.fftconvolve(image, taps, "valid", rtol=1e-3), wanted, rtol=1e-3)
    assert not np.allclose(signal.fftconvolve(image, taps, "valid"), wanted, rtol=1e-3)


@pytest.mark.parametrize("dtype", ["?", "u1", ">i2", "<u2", ">f4", ">f8", "f2", "i8"])
def test_any_real_dtype_and_byte_order(dtype):
    in1, in2 = (np.abs(integers(*shape)).astype(dtype) for shape in ((9, 8), (3, 4)))
    wanted = scipy.signal.convolve2d(in1.astype(float), in2.astype(float))
    assert_array_equal(signal.convolve2d(in1, in2), wanted)


def test_lists_and_an_unaligned_read_only_buffer():
    unaligned = np.frombuffer(b"\0" + np.arange(6, dtype="f4").tobytes(), "f4", offset=1)
    got = signal.convolve2d(unaligned.reshape(2, 3), [[1, 10]], "valid")
    assert got.tolist() == [[1, 12], [34, 45]]


@pytest.mark.parametrize("stacks", [((3,), ()), ((), (2,)), ((3,), (3,)), ((2, 1), (3,))])
def test_stacks_broadcast(stacks):
    in1, in2 = integers(*stacks[0], 9, 12), integers(*stacks[1], 4, 5, seed=1)
    each = np.vectorize(scipy.signal.convolve2d, signature="(a,b),(c,d)->(e,f)")
    assert_array_equal(signal.convolve2d(in1, in2, axes=(-2, -1)), each(in1, in2))
    assert_allclose(signal.fftconvolve(in1, in2, axes=(-2, -1)), each(in1, in2), atol=1e-4)


def test_an_empty_stack():
    assert signal.convolve2d(np.zeros((0, 9, 9)), np.ones((3, 3)), axes=(1, 2)).shape == (0, 11, 11)


@pytest.mark.parametrize("name", signal.__all__)
def test_empty_arrays_give_what_scipy_gives(name):
    shapes = [((0, 3), (2, 2)), ((3, 3), (0, 2)), ((0, 0), (0, 0)), ((0, 0), (3, 3)), ((3,), (0,))]
    for (first, second), mode in itertools.product(shapes, MODES):
        arguments = np.ones(first), np.ones(second), mode
        try:
            wanted = getattr(scipy.signal, name)(*arguments)
        except ValueError:
            if name.endswith("2d") or first != (0, 0):  # There SciPy fails by accident.
                with pytest.raises(ValueError):
                    getattr(signal, name)(*arguments)
        else:
            assert_array_equal(getattr(signal, name)(*arguments), wanted, strict=True)


@pytest.mark.parametrize("name", ["convolve", "correlate", "fftconvolve", "oaconvolve"])
def test_random_shapes_axes_and_types_agree_with_scipy(name):
    bits = random.Random(name)
    for seed in range(150):
        rank, options = bits.randint(1, 4), {"mode": bits.choice(MODES)}
        axes = bits.sample(range(rank), bits.randint(1, min(rank, 2)))
        sides = [
            bits.choices(range(1, 9), k=2)
            if axis in axes
            else bits.choice([(1, 3), (4, 1), (1, 1)])
            for axis in range(rank)
        ]
        if name in ("fftconvolve", "oaconvolve") and seed % 2:
            options["axes"] = axes
            sides = [(2, 2) if each == (1, 1) else each for each in sides]
        arrays = [
            (integers(*shape, seed=seed) * (1 + 2j if dtype in "FD" else 1)).astype(dtype)
            for shape, dtype in zip(
                zip(*sides, strict=True), bits.choices("fdFDl", k=2), strict=True
            )
        ]
        try:
            wanted = getattr(scipy.signal, name)(*arrays, **options)
        except ValueError:
            with pytest.raises(ValueError, match="at least as large"):
                getattr(signal, name)(*arrays, **options)
        else:
            got = getattr(signal, name)(*arrays, **options)
            assert_allclose(got, wanted, atol=1e-3, strict=True)
            assert got.flags.c_contiguous


@pytest.mark.parametrize("name", ["convolve2d", "correlate2d", "fftconvolve"])
def test_colours_last_need_axes_and_are_not_mixed(name):
    red, mean = np.tile([9.0, 0, 0], (5, 5, 1)), np.ones((3, 3)) / 9
    with pytest.raises(ValueError, match="`axes`"):
        getattr(signal, name)(red, mean, "same")
    got = getattr(signal, name)(red, mean, "same", axes=(0, 1))
    assert got.shape == red.shape
    assert_allclose(got[2, 2], [9, 0, 0])


def test_one_axis_may_broadcast_along_the_other():
    got = signal.fftconvolve(np.ones((1, 6)), np.ones((2, 3)), "valid", axes=1)
    assert_allclose(got, np.full((2, 4), 3.0), strict=True)


def test_a_tensor_stays_on_its_device(device):
    in1, in2 = integers(2, 9, 12), integers(4, 5)
    got = signal.correlate2d(
        torch.tensor(in1, device=device), in2.astype(">f8"), fillvalue=3, axes=(1, 2)
    )
    assert got.device.type == device
    assert_array_equal(got.cpu()[1], scipy.signal.correlate2d(in1[1], in2, fillvalue=3))


@pytest.mark.parametrize("function", [signal.convolve2d, signal.fftconvolve])
def test_a_call_on_tensors_compiles_as_one_graph(function):
    image, taps = torch.rand(30, 30), torch.rand(17, 17)
    compiled = torch.compile(lambda a, b: function(a, b, "same"), fullgraph=True, backend="eager")
    assert_allclose(compiled(image, taps), function(image, taps, "same"), rtol=1e-5)


@pytest.mark.parametrize(
    ("change", "error", "words"),
    [
        ({"in1": np.ones((9, 9), object)}, TypeError, "dtype object"),
        ({"in1": np.ones((9, 9), np.longdouble)}, TypeError, "at most 64 bits"),
        ({"in1": np.ma.masked_less(np.eye(9), 1)}, TypeError, "masked"),
        ({"in1": np.ones(9)}, ValueError, "2-D"),
        ({"in1": np.ones((64, 64, 3))}, ValueError, "colours last"),
        ({"in1": np.ones((0, 3)), "boundary": "wrap"}, ValueError, "no pixels"),
        ({"axes": 0}, ValueError, "two axes"),
        ({"axes": (0, 2)}, ValueError, "have 2 dimension"),
        ({"axes": (0, -2)}, ValueError, "twice"),
        ({"axes": (0.0, 1)}, ValueError, "ints"),
        ({"fillvalue": 1j}, ValueError, "arrays are real"),
        ({"in1": [[1]], "in2": [[1]], "fillvalue": 0.5}, ValueError, "int64 does not hold"),
        ({"in2": np.ones((12, 3)), "mode": "valid"}, ValueError, "at least as large"),
        (
            {"in1": np.ones((2, 9, 9)), "in2": np.ones((3, 5, 5)), "axes": (1, 2)},
            ValueError,
            "broadcast",
        ),
        ({"mode": "Same"}, ValueError, "mode is"),
        ({"boundary": "mirror"}, ValueError, "boundary is"),
        ({"fillvalue": [1, 2]}, ValueError, "one number"),
        ({"rtol": 2}, ValueError, "rtol is"),
    ],
)
def test_errors_name_the_cause(change, error, words):
    with pytest.raises(error, match=words):
        signal.convolve2d(**{"in1": np.ones((9, 9)), "in2": np.ones((5, 5))} | change)


@pytest.mark.parametrize("function", [signal.fftconvolve, signal.convolve])
def test_three_axes_are_refused(function):
    with pytest.raises(ValueError, match="no 3-D convolution"):
        function(np.ones((3, 9, 9)), np.ones((3, 9, 9)))


@pytest.mark.parametrize(
    ("image", "advice"),
    [
        (np.ones((3, 9, 9), ">f4"), "native byte order.*astype"),
        (np.ones((3, 9, 9), "u2"), "astype"),
        (np.ones((9, 9), "f4"), "halconv.signal"),
        (np.ones((9, 9, 3), "f4"), "moveaxis"),
    ],
)
def test_conv2d_says_what_to_do_with_an_image_from_a_file(image, advice):
    with pytest.raises((TypeError, ValueError), match=advice):
        halconv.conv2d(image, np.ones((1, 3, 2, 2), "f4"))


def test_the_example_sharpens_the_stars_as_scipy_does():
    example = runpy.run_path(Path(__file__).resolve().parents[2] / "examples/imaging/deconvolve.py")
    images = example["main"](["--size", "256", "--steps", "30"])
    for name in ("halconv.signal", "halconv.Plan"):
        assert_allclose(images[name], images["scipy.signal"], atol=1e-3 * images[name].max())
    assert images["Deconvolved"].max() > 3 * images["Observed"].max()


@pytest.mark.parametrize("boundary", ["fill", "wrap", "symm"])
@pytest.mark.parametrize("kind", ["nan", "blanks", "both", "infinite tap"])
def test_windows_of_zeros_or_with_a_nan_are_as_in_a_direct_sum(boundary, kind):
    random = np.random.default_rng(0)
    images, taps = random.random((2, 60, 70)), random.random((2, 17, 20))
    if kind != "nan":
        images[:, 1:] *= random.random((2, 59, 70)) < 0.002
    if kind in ("nan", "both"):
        images[0, 0, 69], images[1, 30, 30], images[1, 45, 5] = np.nan, np.nan, np.inf
    if kind == "infinite tap":
        taps[0, 3, 3] = np.inf
    given = images.copy()
    got = signal.convolve2d(images, taps, "same", boundary, axes=(1, 2))
    for plane, image, own in zip(got, images, taps, strict=True):
        assert_allclose(plane, scipy.signal.convolve2d(image, own, "same", boundary), rtol=1e-12)
    assert_array_equal(images, given)
