"""Microseconds of host time for a call and a training step on small CUDA tensors."""

import functools
import statistics
import time
from collections.abc import Callable

import torch
from common import Times, print_times

import halconv.torch


def microseconds(call: Callable[[], object]) -> float:
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(20):
        call()
    return (time.perf_counter() - start) / 20 * 1e6


def training_step(layer: torch.nn.Module, x: torch.Tensor) -> None:
    """All three gradients."""
    layer(x).sum().backward()


def measure() -> Times:
    x, w, b = (torch.randn(shape, device="cuda") for shape in ((2, 4, 11, 13), (6, 4, 4, 2), (6,)))
    out = halconv.conv2d(x, w, b, padding=1)
    calls: dict[str, Callable[[], object]] = {
        "halconv.conv2d": lambda: halconv.conv2d(x, w, b, padding=1),
        "the same with out=": lambda: halconv.conv2d(x, w, b, padding=1, out=out),
        "torch.conv2d": lambda: torch.conv2d(x, w, b, padding=1),
    }
    leaf = x.clone().requires_grad_()
    for name, layer in (
        ("torch.nn.Conv2d", torch.nn.Conv2d(4, 6, 3, padding=1)),
        ("ordered", halconv.torch.Conv2d(4, 6, 3, padding=1)),
        ("fast", halconv.torch.Conv2d(4, 6, 3, padding=1, numerics="fast")),
    ):
        calls[f"training step, {name}"] = functools.partial(training_step, layer.cuda(), leaf)
    # They take turns, because a host's speed drifts.
    rounds = [{name: microseconds(call) for name, call in calls.items()} for _ in range(40)]
    return {name: {"µs": statistics.median(times[name] for times in rounds)} for name in calls}


if __name__ == "__main__":
    print_times(measure())
