"""halconv.torch.enabled, and what a swap says that it cannot reach."""

import contextlib
import warnings

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint
from torchvision.transforms import GaussianBlur

import halconv
import halconv.torch
from halconv.torch import _enabled, enabled

needs_traced_modes = pytest.mark.skipif(
    torch.__version__ < "2.6", reason="torch.compile cannot trace a function mode before 2.6"
)


@contextlib.contextmanager
def stock_convolutions():
    """Gives a list that afterwards has the convolutions that PyTorch ran, gradients included."""
    found = []
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        yield found
    names = ("aten::convolution", "aten::convolution_backward")
    found += [each.name for each in profile.events() if each.name in names]


class Standardised(nn.Conv2d):
    """As in normaliser-free networks."""

    def forward(self, x):
        weight = self.weight - self.weight.mean((1, 2, 3), keepdim=True)
        return F.conv2d(x, weight, self.bias, self.stride, self.padding)


class Mixed(nn.Module):
    """It makes seven convolutions, of which a swap can take only two."""

    def __init__(self):
        super().__init__()
        self.plain, self.standardised = nn.Conv2d(3, 4, 3), Standardised(4, 4, 3, padding=1)
        self.experts = nn.Parameter(torch.randn(4, 1, 3, 3) / 3)
        self.line = nn.Conv1d(4, 2, 3, stride=2)

    def forward(self, x):
        x = self.standardised(self.plain(x).tanh())
        x = torch.conv2d(input=x, weight=self.experts, padding="same", groups=4)
        x = torch.convolution(x, self.experts, None, [2, 2], [1, 1], [1, 1], True, [1, 0], 4)
        x = torch.ops.aten.conv2d.default(x, self.experts, None, [2], [0], [1], 4)
        return F.conv_transpose1d(self.line(x.flatten(2)), self.line.weight, None, 2, 1, 1)


def step(model, x):
    y = model(x)
    return y, torch.autograd.grad(y.square().sum(), list(model.parameters()))


def test_every_way_of_calling_is_taken_with_its_gradients(device):
    model, x = Mixed().to(device), torch.randn(2, 3, 9, 10, device=device)
    with stock_convolutions() as before:
        wanted = step(model, x)
    with stock_convolutions() as left:
        with enabled() as block:
            y = model(x)
        gradients = torch.autograd.grad(y.square().sum(), list(model.parameters()))
    assert (len(before), left) == (14, [])
    assert (block.report.taken, block.report.skipped) == (7, {})
    assert_close((y, gradients), wanted, rtol=1e-4, atol=1e-4)


def test_a_blur_in_torchvision_is_taken():
    image, blur = torch.rand(3, 20, 20), GaussianBlur(7, 1.5)
    with stock_convolutions() as left, enabled("fast"):
        got = blur(image)
    assert left == []
    assert_close(got, blur(image))


def test_the_innermost_block_sets_the_numerics_and_a_decorator_makes_one():
    x, w = torch.randn(1, 1, 200, 200), torch.randn(1, 1, 41, 41)
    ordered, fast = (halconv.conv2d(x, w, numerics=each) for each in ("ordered", "fast"))
    assert not torch.equal(ordered, fast)
    with enabled():
        assert torch.equal(enabled(numerics="fast")(F.conv2d)(x, w), fast)
        assert torch.equal(F.conv2d(x, w), ordered)
    with stock_convolutions() as afterwards:
        F.conv2d(x[..., :41, :41], w)
    assert afterwards == ["aten::convolution"]


def test_bad_settings_are_refused():
    with pytest.raises(TypeError, match=r"write @enabled\(\)"):
        enabled(print)
    with pytest.raises(ValueError, match="rtol needs numerics='fast'"):
        enabled(rtol=1e-3)


@pytest.mark.parametrize("reentrant", [False, True])
def test_a_checkpoint_runs_again_as_it_did_in_the_block(reentrant):
    model, x = Mixed(), torch.randn(2, 3, 9, 10, requires_grad=True)
    with enabled():
        (wanted,) = torch.autograd.grad(model(x).sum(), x)
    with stock_convolutions() as left:
        with enabled():
            y = checkpoint(model, x, use_reentrant=reentrant)
        y.sum().backward()
    assert left == []
    assert torch.equal(x.grad, wanted)
    with stock_convolutions() as outside:
        checkpoint(model.plain, x, use_reentrant=reentrant).sum().backward()
    assert outside.count("aten::convolution") == 2


def test_what_halconv_cannot_take_goes_to_pytorch_with_one_warning():
    volume, complex_image = torch.randn(1, 2, 4, 4, 4), torch.randn(1, 2, 4, 4, dtype=torch.cfloat)
    warns = pytest.warns(UserWarning, match="left conv3d with a 1x2x4x4x4 weight")
    with warns as caught, enabled() as block:
        got = F.conv3d(volume, volume), F.conv2d(complex_image, complex_image)
        F.conv3d(volume, volume)
    assert len(caught) == 1
    assert_close(got, (F.conv3d(volume, volume), F.conv2d(complex_image, complex_image)))
    first, second = block.report.skipped.values()
    assert "only 1-D and 2-D" in first
    assert "complex64" in second
    assert str(block.report).startswith("took 0 eager call(s), left 2 kind(s) to PyTorch\n  conv3d")


def test_a_mistake_raises_pytorchs_own_error():
    with enabled() as block, pytest.raises(RuntimeError, match="to have 3 channels"):
        F.conv2d(torch.randn(1, 2, 5, 5), torch.randn(1, 3, 3, 3))
    assert block.report.skipped == {}


def test_autocast_and_channels_last_give_what_pytorch_gives(device):
    model = Mixed().to(device, memory_format=torch.channels_last).standardised
    x = torch.randn(2, 4, 9, 10, device=device).to(memory_format=torch.channels_last)
    with torch.autocast(device, torch.bfloat16):
        wanted = model(x)
        with enabled("fast"):
            got = model(x)
    assert_close(got, wanted, check_stride=True, rtol=0.02, atol=0.02)


def test_transforms_and_export_see_halconvs_operators():
    model, x = Mixed(), torch.randn(2, 3, 9, 10)
    with enabled():
        wanted = model(x)
        assert torch.equal(torch.vmap(model.plain)(x), model.plain(x))
    program = torch.export.export(Decorated(model), (x,), strict=False)
    assert program.graph_module.code.count("torch.ops.halconv.") == 7
    assert torch.equal(program.module()(x), wanted)


class Decorated(nn.Sequential):
    @enabled()
    def forward(self, x):
        return self[0](x)


@needs_traced_modes
@pytest.mark.parametrize("where", ["around", "inside", "decorator"])
def test_it_compiles_to_one_graph_with_no_stock_convolution(where):
    torch.compiler.reset()
    model, x = Mixed(), torch.randn(2, 3, 9, 10)

    def inside(x):
        with enabled("ordered"):
            return model(x)

    function = dict(around=model, inside=inside, decorator=Decorated(model))[where]
    compiled = torch.compile(function, backend="aot_eager", fullgraph=True)

    def run():
        with enabled() if where == "around" else contextlib.nullcontext():
            return compiled(x)

    run()
    with stock_convolutions() as left, torch._dynamo.config.patch(error_on_recompile=True):
        y = run()
        y.sum().backward()
    assert left == []
    assert torch.equal(y, inside(x))


@needs_traced_modes
def test_a_compiled_function_follows_whether_a_block_is_in_force():
    torch.compiler.reset()
    volume, image = torch.randn(1, 2, 4, 4, 4), torch.randn(1, 2, 4, 4)

    @torch.compile(backend="eager", fullgraph=True)
    def both(volume, image):
        return F.conv3d(volume, volume), F.conv2d(image, image)

    both(volume, image)
    with pytest.warns(UserWarning, match="left conv3d"), enabled() as block:
        both(volume, image)
    assert len(block.report.skipped) == 1
    for context, count in ((enabled(), 1), (contextlib.nullcontext(), 2)):
        with stock_convolutions() as left, context:
            both(volume, image)
        assert len(left) == count


@pytest.mark.parametrize("compiled", [False, pytest.param(True, marks=needs_traced_modes)])
def test_benchmark_times_each_shape_once_and_follows_the_winner(monkeypatch, compiled):
    """The race is real, but its verdict is replaced: from the second on, PyTorch wins."""
    torch.compiler.reset()
    _enabled._race.cache_clear()
    races = []

    def verdict(times):
        races.append(times)
        return "PyTorch is as fast or faster" if len(races) > 1 else None

    monkeypatch.setattr(_enabled, "why_not_faster", verdict)
    model = nn.Sequential(nn.Conv2d(2, 3, 3), nn.Flatten(2), nn.ConvTranspose1d(3, 2, 3, stride=2))
    x, state = torch.randn(2, 2, 6, 6), torch.get_rng_state()
    run = (
        torch.compile(model, backend="aot_eager", fullgraph=True, dynamic=True)
        if compiled
        else model
    )
    with warnings.catch_warnings(), enabled("fast", benchmark=True) as block:
        warnings.filterwarnings("error", "halconv")
        checkpoint(run, x, use_reentrant=False).sum().backward()
        timed = len(races)
        with stock_convolutions() as left:
            y = run(x)
    assert len(races) == timed
    assert sum(each.backward for each in races) == 2
    assert all(each.torch_ms > 0 and each.halconv_ms > 0 for each in races)
    assert left == ["aten::convolution"]
    assert list(block.report.skipped.values()) == ["PyTorch is as fast or faster"]
    assert torch.equal(torch.get_rng_state(), state)
    assert_close(y, model(x))


def test_a_swap_with_an_example_counts_the_calls_beyond_its_reach():
    model, x = Mixed(), torch.randn(2, 3, 9, 10)
    for _ in range(2):  # The second time, two layers are halconv's already.
        report = halconv.torch.swap_convolutions(model, example=x)
        assert (report.swapped, report.unreached) == (["plain", "line"], 5)
    assert "5 call(s) of convolutions are beyond a swap's reach" in str(report)


def test_an_eager_call_shows_in_the_profiler():
    x, w = torch.randn(1, 2, 8, 8), torch.randn(3, 2, 3, 3, requires_grad=True)
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        halconv.conv2d(x, w).sum().backward()
    ours = [each.name.split(": ") for each in profile.events() if each.name.startswith("halconv ")]
    assert [label for label, _ in ours] == ["halconv forward", "halconv weight gradient"]
    assert ours[0][1] == halconv.Plan(x.shape, w.detach()).kernel


def test_a_decorated_generator_is_in_the_block_only_while_it_runs():
    block, x = halconv.torch.enabled(), torch.randn(1, 1, 5, 5)

    @block
    def twice():
        for _ in range(2):
            yield torch.conv2d(x, x)

    for _ in twice():
        torch.conv2d(x, x)
    assert block.report.taken == 2
