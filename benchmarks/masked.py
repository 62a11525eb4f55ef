"""What `where=` saves, and how the GPU MODE entry fares, which is built on it."""

import argparse
import runpy
from functools import partial
from pathlib import Path

import torch
from common import Times, print_times
from guarded import GPUMODE, normal
from peers import median_ms

import halconv

ENTRY = runpy.run_path(str(Path(__file__).parents[1] / "examples/gpumode/submission.py"))
SHARES = 0.001, 0.002, 0.02, 0.08, 1.0


def measure(device: str) -> Times:
    torch.manual_seed(0)
    problems = {name: GPUMODE[name] for name in (("B1", "B4") if device == "cuda" else ("B1",))}
    problems |= {f"2048², k = {k}": (1, 1, 2048, k) for k in (63, 15, 3)}
    times: Times = {}
    for name, sizes in problems.items():
        x, w = normal(*sizes, device)
        out = halconv.conv2d(x, w)
        masks = {"no mask": None} | {
            f"{100 * each:g}%": torch.rand_like(out) < each for each in SHARES
        }
        times[name] = {
            column: median_ms(partial(halconv.conv2d, x, w, out=out, where=mask), device)
            for column, mask in masks.items()
        }
    return times


def measure_entry() -> Times:
    times: Times = {}
    for name, sizes in GPUMODE.items():
        x, w = normal(*sizes, "cuda")
        call = partial(ENTRY["custom_kernel"], (x, w, halconv.conv2d(x, w)))
        times[name] = {"entry": median_ms(call, "cuda")}
    return times


def refused_by_checker(name: str, seed: int) -> int:
    """`ordered` has the bits of the checker's reference."""
    torch.manual_seed(seed)
    x, w = normal(*GPUMODE[name], "cuda")
    wanted = halconv.conv2d(x, w)
    got = ENTRY["custom_kernel"]((x, w, torch.empty_like(wanted)))
    return int((~torch.isclose(got, wanted, rtol=1e-3, atol=1e-3)).sum())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda", choices=["cpu", "cuda"])
    parser.add_argument("--seeds", type=int, default=3000, help="for the GPU MODE checker")
    flags = parser.parse_args()
    print_times(measure(flags.device))
    if flags.device == "cuda":
        print_times(measure_entry())
        for name in GPUMODE:
            refused = sum(refused_by_checker(name, seed) for seed in range(flags.seeds))
            print(f"{name}: the checker refused {refused} outputs in {flags.seeds} seeds")


if __name__ == "__main__":
    main()
