"""Both gradients and the transposed convolution, as functions and under autograd."""

import copy
import random
import runpy
from pathlib import Path

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.autograd import forward_ad
from torch.testing import assert_close

import halconv.torch

pytestmark = pytest.mark.filterwarnings("ignore")


def random_problem(seed):
    draw = random.Random(seed)
    pair = lambda most, least=1: (draw.randint(least, most), draw.randint(least, most))  # noqa: E731
    groups, filter = draw.choice([1, 1, 2, 5]), pair(draw.choice([3, 7, 15]))
    options = {"stride": pair(draw.choice([1, 4])), "padding": pair(5, 0), "groups": groups}
    options["dilation"] = pair(draw.choice([1, 3]))
    image = [
        (k - 1) * d + draw.randint(1, 30) for k, d in zip(filter, options["dilation"], strict=True)
    ]
    c, o = pair(draw.choice([1, 9]))
    torch.manual_seed(seed)
    x, w = torch.randn(draw.randint(1, 4), c * groups, *image), torch.randn(o * groups, c, *filter)
    return x, w, torch.randn_like(F.conv2d(x, w, **options)), options


def error(got, wanted):
    return float(torch.dist(got.cpu().double(), wanted) / (wanted.norm() + 1e-30))


def integers(device, *shapes):
    return tuple(torch.randint(-3, 4, shape, device=device).float() for shape in shapes)


@pytest.mark.parametrize("numerics", ["ordered", "fast"])
def test_random_problems_agree_with_pytorch_in_float64(device, numerics):
    for seed in range(100):
        *tensors, options = random_problem(seed)
        x, w, g = (each.to(device) for each in tensors)
        x64, w64, g64 = (each.double() for each in tensors)
        ours = {**options, "numerics": numerics}
        wanted = torch.nn.grad.conv2d_input(x.shape, w64, g64, **options)
        assert error(halconv.conv2d_input(x.shape, w, g, **ours), wanted) < 2e-6, seed
        wanted = torch.nn.grad.conv2d_weight(x64, w.shape, g64, **options)
        assert error(halconv.conv2d_weight(x, w.shape, g, **ours), wanted) < 2e-6, seed

        # The padding may not take the whole result away.
        ours["padding"] = options["padding"] = tuple(
            min(pad, k // 2 * (k % 2))
            for pad, k in zip(options["padding"], w.shape[2:], strict=True)
        )
        extra = [max(pair) - 1 for pair in zip(options["stride"], options["dilation"], strict=True)]
        b = x[0, :, 0, 0]
        wanted = F.conv_transpose2d(g64, w64, b.cpu().double(), output_padding=extra, **options)
        got = halconv.conv_transpose2d(g, w, b, output_padding=extra, **ours)
        assert got.shape == wanted.shape and error(got, wanted) < 2e-6, seed


def test_the_cpu_and_the_gpu_give_the_same_bits(gpu):
    for seed in range(100):
        x, w, g, options = random_problem(seed)
        found = []
        for device in ("cpu", "cuda"):
            leaves = [each.detach().to(device).requires_grad_() for each in (x, w, w[:, 0, 0, 0])]
            y = halconv.conv2d(*leaves, **options)
            found.append([each.cpu() for each in torch.autograd.grad(y, leaves, g.to(device))])
        assert_close(*found, rtol=0, atol=0)


@pytest.mark.parametrize("kind", ["numpy", "jax.numpy", "cupy"])
def test_other_arrays_give_the_same_bits(kind):
    module = pytest.importorskip(kind, reason=f"{kind} is not installed")
    x, w, g, options = random_problem(7)
    wide = {"dilation": 3, "output_padding": 2, "groups": options["groups"]}
    for call in (
        lambda x, w, g: halconv.conv2d_input(x.shape, w, g, **options),
        lambda x, w, g: halconv.conv2d_weight(x, w.shape, g, **options),
        lambda x, w, g: halconv.conv2d_weight(x[0], w.shape, g[0], **options),
        lambda x, w, g: halconv.conv_transpose2d(g[0], w, **wide),
    ):
        got = call(*(module.asarray(each.numpy()) for each in (x, w, g)))
        assert got.tolist() == call(x, w, g).tolist()


def test_out_may_be_a_view():
    x, w, g, options = random_problem(3)
    x, w, g = (each.numpy() for each in (x, w, g))
    out = np.zeros(w.shape[::-1], np.float32).T
    assert halconv.conv2d_weight(x, w.shape, g, **options, out=out) is out
    assert np.array_equal(out, halconv.conv2d_weight(x, w.shape, g, **options))


OPTIONS = {"stride": (2, 1), "padding": (1, 2), "groups": 2}
X, W, Y = (2, 4, 7, 5), (6, 2, 3, 2), (2, 6, 4, 8)
CALLS = {
    "conv2d": ((X, W, (6,)), lambda m, _, *a: m.conv2d(*a, **OPTIONS)),
    "one image": ((X[1:], W, (6,)), lambda m, _, *a: m.conv2d(*a, **OPTIONS)),
    "transposed": ((Y, W, (4,)), lambda m, _, *a: m.conv_transpose2d(*a, **OPTIONS)),
    "input": ((W, Y), lambda _, m, w, g: m.conv2d_input(X, w, g, **OPTIONS)),
    "weight": ((X, Y), lambda _, m, x, g: m.conv2d_weight(x, W, g, **OPTIONS)),
}


def second_derivatives(f, operands):
    leaves = [each.clone().requires_grad_() for each in operands]
    firsts = torch.autograd.grad(f(*leaves).square().sum(), leaves, create_graph=True)
    return firsts, torch.autograd.grad(sum(each.sum() for each in firsts), leaves)


def forward_mode(f, operands):
    with forward_ad.dual_level():
        duals = [forward_ad.make_dual(each, each.flip(-1)) for each in operands]
        return forward_ad.unpack_dual(f(*duals)).tangent


def per_sample(f, operands):
    every = tuple(range(len(operands)))
    gradient = torch.func.grad(lambda *given: f(*given).square().sum(), every)
    samples = torch.stack([operands[0], 2 * operands[0], operands[0].flip(-1)])
    return torch.func.vmap(gradient, (0, *[None] * len(operands[1:])))(samples, *operands[1:])


def jacobian(f, operands):
    return torch.autograd.functional.jacobian(f, operands, vectorize=True)


def compiled(f, operands):
    torch.compiler.reset()
    leaves = [each.clone().requires_grad_() for each in operands]
    result = torch.compile(f, fullgraph=True, dynamic=True, backend="aot_eager")(*leaves)
    return torch.autograd.grad(result.square().sum(), leaves)


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize(
    "derive", [second_derivatives, forward_mode, per_sample, jacobian, compiled]
)
def test_derivatives_are_exact_on_integers(device, name, derive):
    shapes, call = CALLS[name]
    operands = integers(device, *shapes)
    ours = derive(lambda *given: call(halconv, halconv, *given), operands)
    exact = tuple(each.double().cpu() for each in operands)
    theirs = (second_derivatives if derive is compiled else derive)(
        lambda *given: call(F, torch.nn.grad, *given), exact
    )
    theirs = theirs[0] if derive is compiled else theirs
    assert_close(ours, theirs, rtol=0, atol=0, check_dtype=False, check_device=False)


def test_the_gradients_operators_pass_opcheck(device):
    x, w, g, b = (each.requires_grad_() for each in integers(device, X, W, Y, (4,)))
    options = ([2, 1], [1, 1, 2, 2], [1, 1], 2, "ordered", None)
    torch.library.opcheck(torch.ops.halconv.conv2d_input.default, (g, w, b, list(X), *options))
    torch.library.opcheck(torch.ops.halconv.conv2d_weight.default, (x, g, list(W), *options))


@pytest.mark.parametrize("gradients", ["halconv", "torch"])
def test_a_swapped_autoencoder_trains(device, gradients):
    stock = nn.Sequential(
        nn.Conv2d(3, 8, 4, 2, 1), nn.ConvTranspose2d(8, 4, 3, 2, 1, output_padding=1, groups=2)
    ).to(device)
    swapped = copy.deepcopy(stock)
    assert halconv.torch.swap_convolutions(swapped, gradients=gradients).swapped == ["0", "1"]
    assert type(swapped[1]) is halconv.torch.ConvTranspose2d
    x = torch.randn(2, 3, 12, 10, device=device)
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        swapped(x).square().sum().backward()
    used = {event.name for event in profile.events()}
    assert ("aten::convolution_backward" in used) == (gradients == "torch")
    stock(x).square().sum().backward()
    assert_close(
        *[[p.grad for p in m.parameters()] for m in (swapped, stock)], rtol=1e-4, atol=1e-4
    )

    hidden = stock[0](x)
    assert_close(swapped[1](hidden, output_size=(11, 10)), stock[1](hidden, output_size=(11, 10)))
    assert_close(torch.fx.symbolic_trace(swapped)(x), stock(x))
    assert_close(torch.export.export(swapped, (x,)).module()(x), stock(x))
    assert_close(torch.jit.trace(swapped, (x[:1, :, 4:],))(x), stock(x))


def test_mistakes_are_named():
    x, w, g = (np.zeros(shape, np.float32) for shape in (X, W, Y))
    for words, call in {
        r"grad_output has shape \(2, 6, 4, 8\) but": lambda: halconv.conv2d_input(
            X, w, g, groups=2
        ),
        "but input_size has 4": lambda: halconv.conv2d_input(X, w, g),
        "weight_size is": lambda: halconv.conv2d_weight(x, W[1:], g),
        "weight_size must be a shape": lambda: halconv.conv2d_weight(x, w, g),
        "grad_output has dtype": lambda: halconv.conv2d_weight(x, W, g.astype(float)),
        "is for 6 channels, but input has 4": lambda: halconv.conv_transpose2d(x, w),
        "output_padding is 2": lambda: halconv.conv_transpose2d(g, w, None, 2, 0, 2),
        "takes away all": lambda: halconv.conv_transpose2d(g, w, padding=9),
        "not 'same'": lambda: halconv.conv_transpose2d(g, w, padding="same"),
        "gradients is 'ours'": lambda: halconv.torch.Conv2d(1, 1, 1, gradients="ours"),
    }.items():
        with pytest.raises((TypeError, ValueError), match=words):
            call()


def test_the_example_fits_its_point_spread_function(device):
    example = runpy.run_path(Path(__file__).resolve().parents[2] / "examples/training/fit_psf.py")
    stars, truth = example["make_data"]()
    found = example["fit"](stars, truth, device)
    assert error(found, truth.double()) < 1e-4
    assert device == "cpu" or torch.equal(found, example["fit"](stars, truth, "cpu"))
