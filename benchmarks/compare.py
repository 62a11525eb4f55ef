"""Times halconv beside cuDNN, through PyTorch, in one run and by one method.

python benchmarks/compare.py --suite gpumode
python benchmarks/compare.py --file benchmarks/real-shapes.tsv --peers best
"""

import argparse
import json
import statistics
from collections.abc import Callable
from pathlib import Path

import torch
from common import Convolution, add_halconv_option, configure_cudnn, halconv_json

PEERS = ("default", "best", "tf32")


def median_ms(call: Callable[[], object]) -> float:
    """As `halconv bench` times: a warm-up, then 3 to 101 calls, each from a flushed L2."""
    flush = torch.empty(256 << 20, dtype=torch.uint8, device="cuda")
    start, stop = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    call()
    times: list[float] = []
    while len(times) < 3 or (sum(times) < 500 and len(times) < 101):
        flush.zero_()
        start.record()
        call()
        stop.record()
        stop.synchronize()
        times.append(start.elapsed_time(stop))
    return statistics.median(times)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("problems", nargs="*", metavar="PROBLEM")
    parser.add_argument("--suite", choices=("gpumode", "layers", "filters"))
    parser.add_argument("--file", type=Path, help="problems, one at the start of each line")
    parser.add_argument("--numerics", choices=("ordered", "fast"), default="ordered")
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=PEERS)
    parser.add_argument("--json", action="store_true", help="print one object a line")
    add_halconv_option(parser)
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    selection = arguments.problems + (["--suite", arguments.suite] if arguments.suite else [])
    if arguments.file:
        lines = arguments.file.read_text().splitlines()
        selection += [line.split()[0] for line in lines if line.strip() and line[0] != "#"]
    flags = ["--device", "cuda", "--numerics", arguments.numerics]
    results = halconv_json(arguments.halconv, "bench", *selection, *flags)

    if not arguments.json:
        versions = f"PyTorch {torch.__version__}, cuDNN {torch.backends.cudnn.version()}"
        print(f"{torch.cuda.get_device_name()}, {versions}; ms, and halconv's speed-up")
        print(f"{'halconv':>9}" + "".join(f"{'cuDNN ' + peer:>18}" for peer in arguments.peers))
    for result in results:
        convolution = Convolution.random(result["problem"], "cuda")
        row = f"{result['median_ms']:9.4g}"
        for peer in arguments.peers:
            configure_cudnn(peer)
            ms = result[f"cudnn_{peer}_ms"] = median_ms(convolution.with_pytorch)
            row += f"{ms:10.4g} {ms / result['median_ms']:6.2f}x"
        label = result.get("name", result["problem"])
        print(json.dumps(result) if arguments.json else f"{row}  {label}", flush=True)


if __name__ == "__main__":
    main()
