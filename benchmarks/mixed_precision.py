"""Times whole models as people train them: under bfloat16 autocast, with channels-last tensors.

Eager steps of these models wait for the host, so by default each is replayed from a CUDA graph.

python benchmarks/mixed_precision.py
python benchmarks/mixed_precision.py convnext --eager
python benchmarks/mixed_precision.py convnext --losses 20
"""

import argparse
import copy
import functools
import statistics
from collections.abc import Callable
from typing import Any

import torch
from common import Times, configure_cudnn, print_times
from models import median_ms
from networks import NETWORKS, TIMM_NETWORKS
from torch import Tensor, nn

import halconv.torch

MODELS = NETWORKS | TIMM_NETWORKS
USUAL = ("largekernel", *TIMM_NETWORKS, "convnext", "mobilenet", "resnet50")


def autocast() -> Any:
    return torch.autocast("cuda", torch.bfloat16, cache_enabled=False)


def step(model: nn.Module, x: Tensor) -> Tensor:
    with autocast():
        loss: Tensor = (model(x).float() - 1).square().mean()
    if model.training:
        model.zero_grad()
        loss.backward()
    return loss.detach()


def captured(model: nn.Module, x: Tensor) -> Callable[[], None]:
    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        step(model, x)  # Plans are made, and cuDNN chooses its algorithms.
    with torch.cuda.graph(graph, stream=stream):
        step(model, x)
    replay: Callable[[], None] = graph.replay
    return replay


def build(name: str, layout: Any = torch.channels_last) -> tuple[nn.Module, Tensor]:
    make, shape = MODELS[name]
    torch.manual_seed(0)
    with torch.device("cuda"):
        model, x = make(), torch.randn(shape)
    return model.to(memory_format=layout), x.to(memory_format=layout)


def swapped(model: nn.Module, x: Tensor | None) -> nn.Module:
    """With no example, every layer is swapped."""
    model = copy.deepcopy(model)
    with autocast():
        halconv.torch.swap_convolutions(model, "fast", example=x, cuda_graphs=True)
    return model


def measure_graphs(name: str) -> Times:
    """PyTorch has the better of its two memory formats."""
    (model, x), (in_nchw, x_in_nchw) = build(name), build(name, torch.contiguous_format)
    times: Times = {}
    for job in ("inference", "training"):
        with torch.set_grad_enabled(job == "training"):
            model.train(job == "training"), in_nchw.train(job == "training")
            ways = {"stock": model, "by example": swapped(model, x), "all": swapped(model, None)}
            row = {way: median_ms(captured(each, x), True) for way, each in ways.items()}
            row["stock"] = min(row["stock"], median_ms(captured(in_nchw, x_in_nchw), True))
        times[f"{name} {job}"] = row
    return times


def measure_eager(name: str) -> Times:
    """The ways take turns, because a host's speed drifts."""
    model, x = build(name)
    stock = functools.partial(step, model, x)
    ways: dict[str, Callable[[], object]] = {
        "stock": stock,
        "enabled": halconv.torch.enabled("fast")(stock),
        "swapped": functools.partial(step, swapped(model, None), x),
    }
    rounds = [{way: median_ms(call, True) for way, call in ways.items()} for _ in range(3)]
    return {name: {way: statistics.median(each[way] for each in rounds) for way in ways}}


def print_losses(name: str, steps: int) -> None:
    stock, x = build(name)
    for way, model in (("halconv", swapped(stock, None)), ("stock", stock)):
        torch.manual_seed(0)
        optimizer = torch.optim.AdamW(model.parameters(), 1e-4)
        losses = []
        for _ in range(steps):
            losses.append(float(step(model, x)))
            optimizer.step()
        print(f"{name} {way:8}", *(f"{each:.4f}" for each in losses), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("models", nargs="*", metavar="MODEL", help=", ".join(MODELS))
    parser.add_argument("--losses", type=int, metavar="STEPS", help="train, instead of timing")
    parser.add_argument("--eager", action="store_true", help="time eager steps under `enabled`")
    arguments = parser.parse_args()
    if unknown := set(arguments.models) - set(MODELS):
        parser.error(f"{unknown.pop()} is not one of {', '.join(MODELS)}")
    if not torch.cuda.is_available():
        parser.error("PyTorch sees no GPU")
    configure_cudnn("best")
    if not arguments.losses:
        print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}; milliseconds")
    for name in arguments.models or USUAL:
        if arguments.losses:
            print_losses(name, arguments.losses)
        else:
            print_times((measure_eager if arguments.eager else measure_graphs)(name))


if __name__ == "__main__":
    main()
