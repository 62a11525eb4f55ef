"""What rtol costs, and what bad pixels cost, beside `ordered` and `fast` on clean data."""

import argparse
from collections.abc import Iterator
from typing import Any

import torch
from common import BENCHMARKS, Times, print_times
from peers import median_ms
from torch import Tensor

import halconv

GPUMODE = {f"B{i + 1}": sizes for i, sizes in enumerate(BENCHMARKS)}

Case = tuple[str, Tensor, Tensor, float]


def normal(n: int, channels: int, size: int, k: int, device: str) -> tuple[Tensor, Tensor]:
    return torch.randn(n, channels, size, size, device=device), torch.randn(
        channels, channels, k, k, device=device
    )


def cases(device: str, rtol: float) -> Iterator[Case]:
    on_gpu = device == "cuda"
    for name in GPUMODE if on_gpu else ["B1"]:
        yield name, *normal(*GPUMODE[name], device), rtol
    side = 2048 if on_gpu else 1024
    yield f"{side}², k = 63", *normal(1, 1, side, 63, device), rtol
    if not on_gpu:
        return
    sky = 1 + torch.rand(1, 1, 4096, 4096, device=device) / 10
    sky.view(-1)[torch.randint(sky.numel(), (200,))] = 1e6
    offsets = torch.arange(-31, 32, device=device)
    gaussian = torch.exp(-(offsets[:, None] ** 2 + offsets**2) / 200)
    yield "psf63 with 200 stars", sky, (gaussian / gaussian.sum())[None, None], 1e-4


def spoiled(x: Tensor, share: float) -> Tensor:
    """With NaN in this share of the pixels, and at least in the middle one."""
    bad = torch.rand_like(x) < share
    bad[0, 0, x.shape[2] // 2, x.shape[3] // 2] = True
    return x.masked_fill(bad, torch.nan)


def measure(device: str, rtol: float = 2e-3) -> Times:
    def time(x: Tensor, w: Tensor, **options: Any) -> float:
        out = halconv.conv2d(x, w, **options)
        return median_ms(lambda: halconv.conv2d(x, w, out=out, **options), device)

    torch.manual_seed(0)
    return {
        name: {
            "ordered": time(x, w),
            "fast": time(x, w, numerics="fast"),
            "one NaN": time(spoiled(x, 0), w, numerics="fast"),
            "all NaN": time(spoiled(x, 1), w, numerics="fast"),
            "rtol": time(x, w, numerics="fast", rtol=own),
            "rtol, one NaN": time(spoiled(x, 0), w, numerics="fast", rtol=own),
            "rtol, zeros": time(0 * x, w, numerics="fast", rtol=own),
        }
        for name, x, w, own in cases(device, rtol)
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda", choices=["cpu", "cuda"])
    parser.add_argument("--rtol", type=float, default=2e-3)
    print_times(measure(**vars(parser.parse_args())))


if __name__ == "__main__":
    main()
