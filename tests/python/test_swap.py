"""The swap that measures, and the way back."""

import copy
import io
import pickle
import random

import pytest
import torch
from torch import nn
from torch.nn.utils import parametrizations, parametrize
from torch.testing import assert_close

import halconv.torch
from halconv.torch import _races, restore_convolutions, swap_convolutions


class Restless(nn.Module):
    """A forward pass changes all that it can."""

    def __init__(self):
        super().__init__()
        self.first = parametrizations.spectral_norm(
            nn.Conv2d(3, 8, 5, 2, 2, padding_mode="reflect")
        )
        self.twice, self.unused = nn.Conv2d(8, 8, 1), nn.Conv2d(1, 1, 1)
        self.up, self.norm = nn.ConvTranspose2d(8, 2, 3, 2), nn.BatchNorm2d(8)
        self.calls = 0

    def forward(self, x, scale=1.0):
        self.calls += 1
        x = nn.functional.dropout(self.norm(self.first(x.mul_(scale + random.random()))))
        return self.up(self.twice(self.twice(x)), output_size=(18, 18))


@pytest.fixture
def races(monkeypatch):
    """Each race runs, and then gets the next of these results."""
    results, race = [], _races._race
    monkeypatch.setattr(_races, "_race", lambda *given: race(*given) and results.pop(0))
    return results


@pytest.mark.parametrize("mode", [torch.enable_grad, torch.no_grad, torch.inference_mode])
def test_measuring_leaves_no_trace(device, mode):
    model, x = Restless().to(device), torch.randn(2, 3, 16, 16, device=device)
    model(x).sum().backward()

    def state():
        generators = [torch.get_rng_state()] + ([torch.cuda.get_rng_state()] if x.is_cuda else [])
        gradients = [p.grad for p in model.parameters() if p.grad is not None]
        return [each.clone() for each in (x, *model.state_dict().values(), *gradients, *generators)]

    before, parameters, dice = state(), list(model.parameters()), random.getstate()
    with mode():
        report = swap_convolutions(model, example={"x": x, "scale": 2.0})
    assert_close(state(), before, rtol=0, atol=0)
    assert all(a is b for a, b in zip(parameters, model.parameters(), strict=True))
    assert model.calls == 1 and random.getstate() == dice
    assert not any(module._forward_hooks for module in model.modules())

    assert report.swapped == ["first", "twice", "unused", "up"]  # Under ordered, all.
    assert report.times.keys() == {"first", "twice", "up"}
    for times in report.times.values():
        assert times.torch_ms > 0 and times.halconv_ms > 0 and times.kernel in str(report)
        assert times.backward == (mode is torch.enable_grad)


def test_only_the_winners_are_swapped(races):
    model = Restless()
    swap_convolutions(model)
    races += [[3.0, 1.0], [2.0, 1.5], [1.0, 0.999]]
    report = swap_convolutions(model, "fast", example=(torch.randn(2, 3, 16, 16), 2.0))
    assert report.swapped == ["first", "twice"] and report.saving_ms == 3.0
    assert "reach" in report.skipped["unused"] and "as fast" in report.skipped["up"]
    assert model.twice.numerics == "fast" and type(model.up) is nn.ConvTranspose2d
    *_, twice, up, total = str(report).splitlines()
    assert twice.split()[:4] == ["twice", "4.0000", "3.0000", "1.0000"] and "left alone" in up
    assert "3.0000 of the 8.0000 ms" in total


def test_a_layer_must_save_more_than_it_adds_on_the_host(races, monkeypatch):
    monkeypatch.setattr(_races, "_added_host_ms", lambda *_: 0.5)
    races += [[2, 1], [2, 1.6]]
    model = nn.Sequential(nn.Conv2d(1, 2, 1), nn.Conv2d(2, 1, 1))
    report = swap_convolutions(model, "fast", example=torch.ones(1, 4, 4))
    assert report.swapped == ["0"] and type(model[1]) is nn.Conv2d
    assert "adds on the host" in report.skipped["1"] and "1 left alone, though" in str(report)


def test_time_on_the_host_does_not_count_under_cuda_graphs(races, monkeypatch):
    monkeypatch.setattr(_races, "_added_host_ms", lambda *_: 0.5)
    races += [[2, 1.6], [2, 2.1]]
    model = nn.Sequential(nn.Conv2d(1, 2, 1), nn.Conv2d(2, 1, 1))
    report = swap_convolutions(model, "fast", example=torch.ones(1, 4, 4), cuda_graphs=True)
    assert report.swapped == ["0"] and "as fast" in report.skipped["1"]
    with pytest.raises(TypeError, match="cuda_graphs"):
        swap_convolutions(model, "fast", cuda_graphs="yes")


def test_layers_are_timed_under_the_callers_autocast(monkeypatch):
    dtypes = []
    monkeypatch.setattr(_races, "_race", lambda steps, _: dtypes.append(steps[0]().dtype) or [1, 1])
    with torch.no_grad(), torch.autocast("cpu"):
        swap_convolutions(nn.Conv2d(1, 1, 1), "fast", example=torch.ones(1, 4, 4))
    assert dtypes == [torch.bfloat16]


def test_a_bad_example_changes_nothing():
    model = Restless()
    with pytest.raises(RuntimeError, match="channels"):
        swap_convolutions(model, example=torch.ones(1, 5, 16, 16))
    assert type(model.twice) is nn.Conv2d and model.calls == 0
    assert all(isinstance(each, nn.Parameter) for each in model.parameters())
    with pytest.raises(ValueError, match="run the model once"):
        swap_convolutions(nn.LazyConv2d(1, 1), example=torch.ones(1, 1, 4, 4))


@pytest.mark.parametrize("norm", [parametrizations.weight_norm, parametrizations.spectral_norm])
def test_parametrised_layers_go_both_ways(norm):
    original, x = norm(nn.Conv2d(3, 4, 3)), torch.randn(1, 3, 8, 8)
    layer = copy.deepcopy(original)
    assert swap_convolutions(layer).swapped == [""]
    assert isinstance(layer, halconv.torch.Conv2d) and not isinstance(
        original, halconv.torch.Conv2d
    )
    assert_close(layer.state_dict(), original.state_dict(), rtol=0, atol=0)
    assert_close(
        *(
            torch.autograd.grad(m(x).square().sum(), list(m.parameters()))
            for m in (layer, original)
        ),
        rtol=1e-4,
        atol=1e-4,
    )
    restore_convolutions(layer)
    assert torch.equal(layer(x), original(x))
    swap_convolutions(layer)
    assert type(parametrize.remove_parametrizations(layer, "weight")) is halconv.torch.Conv2d


def test_a_restored_model_is_stock_again():
    model = nn.Sequential(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.ConvTranspose2d(4, 2, 2)).eval()
    before = repr(model)
    swap_convolutions(model, "fast", memory_format=torch.preserve_format)
    assert restore_convolutions(model).swapped == ["0", "2"]
    assert repr(model) == before and b"halconv" not in pickle.dumps(model)
    x = torch.randn(1, 3, 8, 8)
    assert_close(torch.ao.quantization.fuse_modules(model, ["0", "1"])(x), model(x))


@pytest.mark.parametrize("kind", [halconv.torch.Conv2d, halconv.torch.ConvTranspose2d])
def test_skip_init(kind):
    layer = nn.utils.skip_init(kind, 3, 4, 3, numerics="fast")
    assert layer.weight.device.type == "cpu" and layer.numerics == "fast"


@pytest.mark.parametrize("dynamo", [False, True])
def test_onnx_gets_plain_convolutions(dynamo):
    onnx = pytest.importorskip("onnx", reason="onnx is not installed")
    if dynamo:
        pytest.importorskip("onnxscript", reason="onnxscript is not installed")
    from onnx.reference import ReferenceEvaluator

    clamped = halconv.torch.Conv2d(4, 2, 2, padding="same", clamp=(0, None))
    model = nn.Sequential(
        nn.Conv2d(3, 4, 3, 2, 1), nn.ConvTranspose2d(4, 4, 3, 2, 1, 1), clamped
    ).eval()
    swap_convolutions(model)
    x, file = torch.randn(1, 3, 8, 8), io.BytesIO()
    if dynamo:
        proto = torch.onnx.export(model, (x,), dynamo=True).model_proto
    else:
        torch.onnx.export(model, (x,), file, dynamo=False)
        proto = onnx.load_from_string(file.getvalue())
    kinds = [node.op_type for node in proto.graph.node]
    assert [kind for kind in kinds if "Conv" in kind] == ["Conv", "ConvTranspose", "Conv"]
    (y,) = ReferenceEvaluator(proto).run(None, {proto.graph.input[0].name: x.numpy()})
    assert_close(torch.from_numpy(y), model(x))


def test_a_model_with_a_memory_format_can_be_saved(tmp_path):
    model = nn.Sequential(nn.Conv2d(3, 4, 3))
    halconv.torch.swap_convolutions(model, memory_format=torch.channels_last)
    torch.save(model, tmp_path / "model")
    loaded = torch.load(tmp_path / "model", weights_only=False)
    assert loaded(torch.randn(2, 3, 8, 8)).is_contiguous(memory_format=torch.channels_last)


def test_a_layer_with_four_paddings_is_not_restored():
    model = nn.Sequential(halconv.torch.Conv2d(3, 4, 3, padding=(0, 1, 0, 1)))
    assert str(halconv.torch.restore_convolutions(model)).startswith("restored 0")
    assert model(torch.randn(1, 3, 8, 8)).shape == (1, 4, 7, 7)
