"""Draws time against filter size, from what `compare.py --json` wrote."""

import argparse
import json
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

# Label, colour and line style.
CURVES = {
    "default": ("cuDNN default", "#555555", "-"),
    "best": ("cuDNN best", "#555555", "--"),
    "tf32": ("cuDNN TF32 (10-bit operands)", "#999999", ":"),
    "fft": ("tiled FFT in PyTorch", "#2e8b57", "--"),
    "onednn": ("oneDNN", "#555555", "-"),
    "ordered": ("halconv ordered", "#1f66b4", "-"),
    "fast": ("halconv fast", "#d9480f", "-"),
}


def draw(rows: list[dict[str, Any]], file: Path) -> None:
    rows = [row for row in rows if row["suite"] == "filters"]
    if not rows:
        raise SystemExit("the results do not hold the suite `filters`")
    sizes = [int(row["name"].removeprefix("k")) for row in rows]
    figure = Figure(figsize=(8, 4.5), layout="constrained")
    axes = figure.subplots()
    for column, (label, colour, style) in CURVES.items():
        if column in rows[0]["ms"]:
            width = 2.5 if label.startswith("halconv") else 1.5
            times = [row["ms"][column] for row in rows]
            axes.plot(sizes, times, style, color=colour, linewidth=width, label=label)
    axes.set(
        title=f"4 images of 128 x 128, 64 channels in and out, on an {rows[0]['device']}",
        xlabel="filter side",
        ylabel="milliseconds (lower is better)",
        yscale="log",
        xlim=(sizes[0], sizes[-1]),
        xticks=sizes[::2],
    )
    axes.yaxis.set_major_formatter("{x:g}")
    axes.grid(which="both", alpha=0.2)
    axes.legend(loc="lower right", ncols=2, fontsize="small")
    figure.savefig(file, dpi=110)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("image", type=Path)
    arguments = parser.parse_args()
    draw([json.loads(line) for line in arguments.results.read_text().splitlines()], arguments.image)
