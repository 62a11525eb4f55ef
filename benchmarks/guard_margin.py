"""Tries to break the promise of rtol, on data that is chosen to be hard for an FFT.

Each output must be within rtol of a float64 sum, or have the bits of `ordered`. The closest call is
the largest error among the others, as a share of what rtol allows.
"""

import argparse
import math
import random
from collections.abc import Callable

import torch
import torch.nn.functional as F
from common import add_halconv_option, halconv_json
from torch import Tensor

import halconv

Pattern = Callable[[Tensor, Tensor, Tensor], Tensor]  # Of noise, and each element's column and row.


def patterns(rng: random.Random) -> tuple[dict[str, Pattern], dict[str, Pattern]]:
    across, down = (2 * math.pi * rng.randrange(16) / 32 for _ in range(2))
    faint, level = 10 ** rng.uniform(-7, 0), rng.uniform(1, 2)
    shared: dict[str, Pattern] = {
        "normal": lambda noise, x, y: noise,
        "constant": lambda noise, x, y: level + faint * noise,
        "sinusoid": lambda noise, x, y: torch.cos(across * x + down * y) + faint * noise,
        "chirp": lambda noise, x, y: torch.cos(0.05 * (x * x + y * y)) + faint * noise,
    }
    inputs: dict[str, Pattern] = {
        "spikes": lambda noise, x, y: torch.where(noise[:, :1] > 3.5, level, faint * noise),
        "lines": lambda noise, x, y: torch.where(y % 61 == 7, level, faint * noise),
        "30 decades": lambda noise, x, y: noise * 10 ** (30 * x / x.max() - 15),
        "denormals": lambda noise, x, y: noise * faint * 1e-36,
        "bad pixels": lambda noise, x, y: torch.where(noise > 4.5, math.nan, noise),
    }
    weights: dict[str, Pattern] = {
        "impulse": lambda noise, x, y: torch.where(x + y == 0, level, 0 * noise),
        "gaussian": lambda noise, x, y: torch.exp(-(x * x + y * y) / 30) + 0 * noise,
    }
    return shared | inputs, shared | weights


def fill(pattern: Pattern, shape: tuple[int, ...], device: str) -> Tensor:
    columns, rows = (torch.arange(size, device=device).double() for size in shape[:1:-1])
    return pattern(torch.randn(shape, device=device).double(), columns, rows[:, None]).float()


def draw_sizes(
    rng: random.Random, limits: dict[str, int], channels: int, device: str
) -> tuple[tuple[int, int], tuple[int, int]]:
    """The height and width of a filter, and of its outputs."""
    side = (1000 if channels < 4 else 2000 // channels + 60) // (1 if device == "cuda" else 6)
    least, most = limits["min_filter_width"], limits["max_filter_width"]
    if limits["max_filter_height"] < most:  # Such a kernel is for long lines.
        width = rng.randint(least, 1500 if channels < 4 else 200)
        return (rng.randint(1, 3), width), (side // 16, 3000)
    k = rng.randint(least, min(most, 70 if channels < 4 else 33))
    return (k, k), (side, side)


def trial(
    rng: random.Random, kernel: dict[str, object], device: str
) -> tuple[int, int, float, str]:
    """Gives the outputs, those that the FFT vouched for, the closest call, and the case."""
    limits: dict[str, int] = kernel["parameters"]  # type: ignore[assignment]
    channels = rng.choice([1, 1, 1, 2, 3, 16, 128])
    k, (rows, columns) = draw_sizes(rng, limits, channels, device)
    (input_name, input), (weight_name, weight) = (
        rng.choice(list(each.items())) for each in patterns(rng)
    )
    x = fill(input, (1, channels, rows + k[0], columns + k[1]), device)
    w = fill(weight, (4, channels, *k), device)
    cancels = channels > 1 and rng.random() < 0.5
    if cancels:  # Each output channel is left with a different share of the sum.
        w[:, channels // 2 :] *= (10 ** (-6 * torch.rand(4, 1, 1, 1, device=device))) - 1
    b = torch.randn(4, device=device) * rng.choice([0, 0, 1, 1e8])
    rtol = 10 ** rng.uniform(-5.5 if channels < 4 else -4.5, -0.5)

    got = halconv.conv2d(x, w, b, numerics="fast", rtol=rtol, kernel=str(kernel["name"]))
    ordered = halconv.conv2d(x, w, b)
    vouched = (got.view(torch.int32) != ordered.view(torch.int32)) & ~(
        got.isnan() & ordered.isnan()
    )
    with torch.backends.cudnn.flags(enabled=False):  # cuDNN might take an FFT itself.
        exact = torch.cat(
            [
                F.conv2d(x[:, :, top : top + 127 + k[0]].double(), w.double(), b.double())
                for top in range(0, rows + 1, 128)
            ],
            2,
        )
    share = ((got - exact).abs() / (rtol * exact.abs())).nan_to_num(math.inf).where(vouched, 0)
    what = f"{input_name} by {weight_name}, c={channels}, k={k}, {cancels=}, {rtol=:.1e}"
    what += f", {kernel['name']}"
    return got.numel(), int(vouched.sum()), float(share.max()), what


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda", choices=["cpu", "cuda"])
    parser.add_argument("--outputs", type=float, default=1e9)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--kernel", default="", help="only those whose names start so")
    add_halconv_option(parser)
    flags = parser.parse_args()
    listed = halconv_json(flags.halconv, "kernels", "--device", flags.device)
    kernels = [each for each in listed if each["method"] == "fft"]
    kernels = [each for each in kernels if each.get("isa") != "avx512"]
    kernels = [each for each in kernels if not each["parameters"].get("tensor_cores")]  # No rtol.
    kernels = [each for each in kernels if each["name"].startswith(flags.kernel)]
    rng = random.Random(flags.seed)
    torch.manual_seed(flags.seed)

    outputs, vouched, calls = 0, 0, []
    while outputs < flags.outputs:
        count, count_vouched, closest, what = trial(rng, rng.choice(kernels), flags.device)
        outputs, vouched = outputs + count, vouched + count_vouched
        calls.append((closest, what))
    print(f"{len(calls)} problems, {outputs} outputs, {vouched} of them not ordered's bits:")
    for closest, what in sorted(calls, reverse=True)[:5]:
        print(f"{closest:8.3f}  {what}")
    if max(calls)[0] > 1:
        raise SystemExit("the promise was broken")


if __name__ == "__main__":
    main()
