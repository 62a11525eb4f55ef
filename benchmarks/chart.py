"""Draws the pictures of the manual, for `figures.py`."""

from pathlib import Path

from matplotlib.figure import Figure
from tables import Tables, shown

# Label, colour and line style.
CURVES = {
    "default": ("cuDNN default", "#555555", "-"),
    "best": ("cuDNN best", "#555555", "--"),
    "tf32": ("cuDNN TF32 (10-bit operands)", "#999999", ":"),
    "fft": ("tiled FFT in PyTorch", "#2e8b57", "--"),
    "ordered": ("halconv ordered", "#1f66b4", "-"),
    "fast": ("halconv fast", "#d9480f", "-"),
}
BARS = ("#1f66b4", "#5fa8d3", "#e8a33d")


def draw_kinds(tables: Tables, file: Path) -> None:
    """A bar starts at the peer's speed, so a loss points to the left."""
    (_, *operations), *rows = tables.kinds()
    figure = Figure(figsize=(9.5, 6.4), layout="constrained")
    axes = figure.subplots()
    for i, (operation, colour) in enumerate(zip(operations, BARS, strict=True)):
        known = [(place, row[i + 1]) for place, row in enumerate(rows) if row[i + 1]]
        places, lengths = (
            [each + (i - 1) * 0.28 for each, _ in known],
            [each - 1 for _, each in known],
        )
        bars = axes.barh(places, lengths, 0.27, left=1, color=colour, label=operation)
        axes.bar_label(bars, [shown(each) for _, each in known], padding=2, fontsize=7)
    axes.axvline(1, color="black", linewidth=1)
    cards = {each["machine"].split()[1] for each in tables.sections["GPU"].values()}
    axes.set(
        title=f"halconv's speed-ups on NVIDIA's {' and '.join(sorted(cards))}",
        xlabel="times as quick as the other library; left of 1, halconv loses",
        xscale="log",
        xlim=(0.4, 64),
        ylim=(len(rows) - 0.5, -0.5),
        xticks=(0.5, 1, 2, 4, 8, 16, 32),
    )
    axes.title.set_fontsize(10)
    axes.set_yticks(range(len(rows)), [row[0] for row in rows])
    axes.xaxis.set_major_formatter("{x:g}")
    axes.minorticks_off()
    axes.grid(axis="x", alpha=0.2)
    axes.legend(loc="center right", bbox_to_anchor=(1, 0.28))
    figure.savefig(file, dpi=110)


def draw_filters(tables: Tables, file: Path) -> None:
    section = tables.sections["GPU"]["filters"]
    sizes = range(1, len(section["times"]) + 1)
    figure = Figure(figsize=(8, 4.5), layout="constrained")
    axes = figure.subplots()
    for column, (label, colour, style) in CURVES.items():
        width = 2.5 if label.startswith("halconv") else 1.5
        times = [row[column] for row in section["times"].values()]
        axes.plot(sizes, times, style, color=colour, linewidth=width, label=label)
    axes.set(
        title=f"4 images of 128 x 128, 64 channels in and out, on an {section['machine']}",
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
