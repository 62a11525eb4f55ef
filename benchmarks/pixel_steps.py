"""Looks for cliffs: filters that take far longer under `fast` than one a pixel smaller."""

import argparse
import functools
import statistics

import torch
from peers import once_on_cpu, once_on_gpu

import halconv

# Every length up to 70, and those around the sizes at which a filter is cut into parts.
LENGTHS = (*range(2, 71), *range(127, 132), *range(256, 260), *range(512, 516))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda", choices=["cpu", "cuda"])
    parser.add_argument("--side", type=int, default=4096, help="of the image")
    flags = parser.parse_args()
    image = torch.randn(1, 1, flags.side, flags.side, device=flags.device)
    once = once_on_gpu if image.is_cuda else once_on_cpu

    @functools.cache
    def milliseconds(height: int, width: int) -> float:
        weight = torch.randn(1, 1, height, width, device=flags.device)
        call = functools.partial(halconv.conv2d, image, weight, numerics="fast")
        call()
        return statistics.median(once(call) for _ in range(7))

    steps = [((k - 1, k - 1), (k, k)) for k in LENGTHS]
    for other in (1, 3, 7, 11):
        steps += [((other, k - 1), (other, k)) for k in LENGTHS]
        steps += [((k - 1, other), (k, other)) for k in LENGTHS]
    steps += [((k - 1, wide), (k, wide)) for k in range(2, 17) for wide in (64, 128, 1024)]
    steps += [((1, k - 1), (1, k)) for k in (*range(1024, 1028), *range(2049, 2053))]
    ratios = [(milliseconds(*large) / milliseconds(*small), small, large) for small, large in steps]
    print(f"The steepest of {len(steps)} steps:")
    for ratio, small, large in sorted(ratios, reverse=True)[:12]:
        print(f"{ratio:6.2f}  {small} at {milliseconds(*small):.3g} ms, to {large}")


if __name__ == "__main__":
    main()
