"""Times halconv beside PyTorch's convolutions, in one run and by one method.

python benchmarks/compare.py --chart docs/filters.png      the forward suites, on the GPU
python benchmarks/compare.py --file benchmarks/real-shapes.tsv --numerics ordered --peers best
python benchmarks/compare.py --suite gradients
python benchmarks/compare.py --file benchmarks/real-shapes.tsv --op weight_gradient
python benchmarks/compare.py --device cpu n=4,c=64,h=128,w=128,o=64,k=8
"""

import argparse
import json
import sys
from pathlib import Path
from typing import Any

import torch
from common import Convolution, add_halconv_option, halconv_json
from peers import NAMES, PEERS, peer_ms

SUITES = ("gpumode", "layers", "filters", "gradients")
OPERATIONS = ("forward", "input_gradient", "weight_gradient")
NUMERICS = ("ordered", "fast")
LABELS = {"ordered": "ordered", "fast": "fast", "prepared": "fast, prepared", **NAMES}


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
    parser.add_argument("--numerics", nargs="+", choices=NUMERICS, default=NUMERICS)
    parser.add_argument("--peers", nargs="+", choices=NAMES, help="default: all for the device")
    parser.add_argument("--json", type=Path, help="also write the times here, one object a line")
    parser.add_argument("--chart", type=Path, help="draw the suite `filters` in this image")
    add_halconv_option(parser)
    arguments = parser.parse_args()

    if arguments.file:
        lines = arguments.file.read_text().splitlines()
        arguments.problems += [line.split()[0] for line in lines if line.strip() and line[0] != "#"]
    if arguments.op:
        arguments.problems = [
            f"{each},op={op}" for op in arguments.op for each in arguments.problems
        ]
    arguments.suite = arguments.suite or (() if arguments.problems else SUITES[:3])
    arguments.peers = arguments.peers or PEERS[arguments.device]
    if not set(arguments.peers) <= set(PEERS[arguments.device]):
        parser.error(f"the peers on {arguments.device} are {', '.join(PEERS[arguments.device])}")
    if arguments.chart and "filters" not in arguments.suite:
        parser.error("--chart needs the suite `filters`")
    if arguments.device == "cuda" and not torch.cuda.is_available():
        parser.error("PyTorch sees no GPU: try --device cpu")
    return arguments


def time_halconv(arguments: argparse.Namespace, selection: list[str]) -> list[dict[str, Any]]:
    """A row for each problem, with milliseconds under "ms"."""
    rows: dict[str, dict[str, Any]] = {}
    for numerics in arguments.numerics:
        flags = ["--device", arguments.device, "--numerics", numerics]
        flags += ["--prepared"] if numerics == "fast" else []
        for result in halconv_json(arguments.halconv, "bench", *selection, *flags):
            fields = {
                key: result[key]
                for key in ("name", "problem", "device", "threads")
                if key in result
            }
            row = rows.setdefault(result["problem"], {**fields, "ms": {}, "kernels": {}})
            row["ms"][numerics] = result["median_ms"]
            row["kernels"][numerics] = result["kernel"]
            if numerics == "fast":
                row["ms"]["prepared"] = result.get("prepared_ms")
    return list(rows.values())


def print_row(row: dict[str, Any], first: bool) -> None:
    if first:
        print(f"{row['device']}, PyTorch {torch.__version__}; milliseconds")
        print("".join(f"{LABELS[column]:>15}" for column in row["ms"]))
    cells = ("-" if ms is None else f"{ms:.4g}" for ms in row["ms"].values())
    operation = row["problem"].partition(",op=")[2]
    label = f"{row['name']} {operation}".strip() if "name" in row else row["problem"]
    print("".join(f"{cell:>15}" for cell in cells), "", label, flush=True)


def main() -> None:
    arguments = parse_arguments()
    if arguments.chart:
        import chart  # Before the long part, in case Matplotlib is missing.

    selections = [["--suite", suite] for suite in arguments.suite]
    selections += [arguments.problems] if arguments.problems else []
    rows: list[dict[str, Any]] = []
    for selection in selections:
        for row in time_halconv(arguments, selection):
            if "threads" in row:
                torch.set_num_threads(row["threads"])
            convolution = Convolution.random(row["problem"], arguments.device)
            row["ms"] |= {peer: peer_ms(peer, convolution) for peer in arguments.peers}
            row["suite"] = selection[1] if selection[0] == "--suite" else None
            print_row(row, first=not rows)
            rows.append(row)

    if arguments.json:
        arguments.json.write_text("".join(json.dumps(row) + "\n" for row in rows))
    if arguments.chart:
        chart.draw(rows, arguments.chart)
        print(f"drew {arguments.chart}", file=sys.stderr)


if __name__ == "__main__":
    main()
