"""What `where=` saves, and how the GPU MODE entry fares, which is built on it."""

import argparse
import runpy
from functools import partial
from pathlib import Path

import torch
from guarded import GPUMODE, normal
from peers import median_ms

import halconv

ENTRY = runpy.run_path(str(Path(__file__).parents[1] / "examples/gpumode/submission.py"))
SHARES = 0.001, 0.002, 0.02, 1.0


def print_times(device: str) -> None:
    problems = {name: GPUMODE[name] for name in (("B1", "B4") if device == "cuda" else ("B1",))}
    problems |= {f"2048, k={k}": (1, 1, 2048, k) for k in (63, 15, 3)}
    print(f"{'ms':12}{'no mask':>10}" + "".join(f"{share:10.1%}" for share in SHARES))
    for name, sizes in problems.items():
        x, w = normal(*sizes, device)
        out = halconv.conv2d(x, w)
        masks = [None, *(torch.rand_like(out) < share for share in SHARES)]
        calls = [partial(halconv.conv2d, x, w, out=out, where=mask) for mask in masks]
        print(f"{name:12}" + "".join(f"{median_ms(call, device):10.3g}" for call in calls))


def refused_by_checker(name: str, seed: int) -> int:
    """`ordered` has the bits of the checker's reference."""
    torch.manual_seed(seed)
    x, w = normal(*GPUMODE[name], "cuda")
    wanted = halconv.conv2d(x, w)
    got = ENTRY["custom_kernel"]((x, w, torch.empty_like(wanted)))
    return int((~torch.isclose(got, wanted, rtol=1e-3, atol=1e-3)).sum())


def print_entry(seeds: int) -> None:
    for name, sizes in GPUMODE.items():
        x, w = normal(*sizes, "cuda")
        time = median_ms(partial(ENTRY["custom_kernel"], (x, w, halconv.conv2d(x, w))), "cuda")
        refused = sum(refused_by_checker(name, seed) for seed in range(seeds))
        print(f"the entry on {name}: {time:.3g} ms, and {refused} refused outputs in {seeds} seeds")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda", choices=["cpu", "cuda"])
    parser.add_argument("--seeds", type=int, default=3000, help="for the GPU MODE checker")
    flags = parser.parse_args()
    torch.manual_seed(0)
    print_times(flags.device)
    if flags.device == "cuda":
        print_entry(flags.seeds)


if __name__ == "__main__":
    main()
