"""Times halconv beside PyTorch's convolutions, on problems of your choice.

python benchmarks/compare.py                               the forward suites, on the GPU
python benchmarks/compare.py --file benchmarks/real-shapes.tsv --numerics ordered --peers best
python benchmarks/compare.py --suite gradients
python benchmarks/compare.py --file benchmarks/real-shapes.tsv --op weight_gradient
python benchmarks/compare.py --suite imaging --numerics fast --device cpu --peers scipy
python benchmarks/compare.py --suite half --peers best
python benchmarks/compare.py --device cpu n=4,c=64,h=128,w=128,o=64,k=8
python benchmarks/compare.py n=32,c=64,h=56,w=56,o=64,k=3,padding=1,dtype=float16,layout=nhwc
"""

import argparse
import itertools
import statistics
from pathlib import Path

import torch
from common import add_halconv_option
from layers import (
    OURS,
    in_operations,
    listed,
    operation_of,
    read_problems,
    time_problem,
)
from names import OPERATIONS, PEER_NAMES
from peers import PEERS

SUITES = ("gpumode", "layers", "filters", "gradients", "imaging", "half", "lines")
NUMERICS = ("ordered", "fast", "tf32")
# Each numerics is compared with the peers that promise the same.
PAIRS = (
    ("ordered", "default"),
    ("fast", "best"),
    ("halconv tf32", "tf32"),
    ("ordered", "onednn"),
    ("fast", "scipy"),
    ("fast", "cupy"),
)

Row = tuple[str, int, dict[str, float | None]]  # A problem, its number of layers, and its times.


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("problems", nargs="*", metavar="PROBLEM")
    parser.add_argument(
        "--suite",
        nargs="+",
        choices=SUITES,
        help="default: the forward ones, if no problem is given",
    )
    parser.add_argument("--file", type=Path, help="problems, one at the start of each line")
    parser.add_argument("--op", nargs="+", choices=OPERATIONS, help="for problems without op=")
    parser.add_argument("--device", choices=PEERS, default="cuda")
    parser.add_argument("--numerics", nargs="+", choices=NUMERICS, default=NUMERICS[:2])
    parser.add_argument("--peers", nargs="+", choices=PEER_NAMES, help="default: all of PyTorch's")
    add_halconv_option(parser)
    arguments = parser.parse_args()

    arguments.suite = arguments.suite or (
        () if arguments.problems or arguments.file else SUITES[:3]
    )
    arguments.peers = arguments.peers or [
        each for each in PEERS[arguments.device] if each not in ("scipy", "cupy")
    ]
    if not set(arguments.peers) <= set(PEERS[arguments.device]):
        parser.error(f"the peers on {arguments.device} are {', '.join(PEERS[arguments.device])}")
    if arguments.device == "cuda" and not torch.cuda.is_available():
        parser.error("PyTorch sees no GPU: try --device cpu")
    return arguments


def chosen_problems(arguments: argparse.Namespace) -> list[tuple[str, str, int]]:
    """Each has a label, its full text, and the number of layers that it stands for."""
    chosen = []
    for suite in arguments.suite:
        chosen += [(*each, 1) for each in listed(arguments.halconv, "--suite", suite).items()]
    counts = dict.fromkeys(arguments.problems, 1)
    counts |= read_problems(arguments.file) if arguments.file else {}
    for problem, count in counts.items():
        given = in_operations([problem], arguments.op) if arguments.op else [problem]
        chosen += [(*each, count) for each in listed(arguments.halconv, *given).items()]
    return chosen


def print_means(rows: list[Row]) -> None:
    for operation, (ours, theirs) in itertools.product(OPERATIONS, PAIRS):
        ratios = []
        for problem, count, times in rows:
            own, peer = times.get(ours), times.get(theirs)
            if operation_of(problem) == operation and own and peer:
                ratios += [peer / own] * count
        if len(ratios) > 1:
            print(
                f"{operation}, {ours} over {PEER_NAMES[theirs]}: "
                f"geometric mean {statistics.geometric_mean(ratios):.2f}, least {min(ratios):.2f}"
            )


def main() -> None:
    arguments = parse_arguments()
    columns = [column for column, numerics in OURS.items() if numerics in arguments.numerics]
    columns += arguments.peers
    name = torch.cuda.get_device_name() if arguments.device == "cuda" else "CPU"
    print(f"{name}, PyTorch {torch.__version__}; milliseconds")
    print("".join(f"{PEER_NAMES.get(column, column):>15}" for column in columns))
    rows: list[Row] = []
    for label, problem, count in chosen_problems(arguments):
        times = time_problem(problem, arguments.device, columns)
        cells = ("-" if ms is None else f"{ms:.4g}" for ms in times.values())
        print("".join(f"{cell:>15}" for cell in cells), "", label, flush=True)
        rows.append((problem, count, times))
    print_means(rows)


if __name__ == "__main__":
    main()
