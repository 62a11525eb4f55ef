"""Turns the times that `figures.py` stores into the tables of the manual."""

import statistics
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from names import OPERATIONS, PEER_NAMES

Times = Mapping[str, Mapping[str, Any]]
Table = list[list[Any]]  # The first row has the headings. A float is shown to three digits.

TITLES = {each: each.replace("_", " ").capitalize() for each in OPERATIONS}
HEADINGS = {
    "ordered": "`ordered`",
    "fast": "`fast`",
    "halconv tf32": "`tf32`",
    "prepared": "`fast`, prepared",
    **PEER_NAMES,
}
# The layers of the suite `half`, by kind.
HALF = {
    "depthwise, 3 x 3 to 7 x 7": ("dw3", "dw3down", "dw5", "dw7", "dw7deep"),
    "depthwise, 9 x 9 and larger": ("dw9", "dw13", "dw27", "dw31", "dw5x51"),
    "groups of 4 to 24 channels": ("group4", "group16", "group24"),
    "dense": ("res3x3", "res3x3deep", "res1x1", "down3", "vae3", "unet3"),
    "dense, 3 channels on one side": ("stem7", "rgb3"),
}
MODELS = {
    "largekernel": "Depthwise filters up to 31², as in RepLKNet",
    "convmixer_768_32": "ConvMixer-768/32",
    "regnety_032": "RegNetY-3.2GF",
    "convnext": "ConvNeXt-T",
    "efficientnet_b0": "EfficientNet-B0",
    "mobilenet": "MobileNetV2",
    "resnet50": "ResNet-50",
}


def shown(cell: Any) -> str:
    if not isinstance(cell, float):
        return "" if cell is None else str(cell)
    return f"{cell:,.0f}" if cell >= 99.95 else f"{cell:#.3g}"


def of(times: Times, operation: str, names: Iterable[str] | None = None) -> Times:
    """The rows of one operation, by their names or problems alone."""
    rows = {
        label.removesuffix(operation).removesuffix(",op=").strip(): row
        for label, row in times.items()
        if label.endswith(operation)
    }
    return rows if names is None else {name: rows[name] for name in names}


def speedups(times: Times, ours: str, *peers: str) -> list[float]:
    """Over the quickest of the peers. A row counts once for each layer that it stands for."""
    return [
        min(filter(None, map(row.get, peers))) / row[ours]
        for row in times.values()
        for _ in range(int(row.get("layers", 1)))
    ]


def mean(times: Times, ours: str, *peers: str) -> float:
    return statistics.geometric_mean(speedups(times, ours, *peers))


def plain(corner: str, times: Times, *columns: str) -> Table:
    """The times as they are. With no columns given, it has all of them."""
    columns = columns or tuple(next(iter(times.values())))
    rows = [[label, *map(row.get, columns)] for label, row in times.items()]
    return [[corner, *(HEADINGS.get(each, each) for each in columns)], *rows]


def turned(table: Table) -> Table:
    return [list(column) for column in zip(*table, strict=True)]


def renamed(table: Table, *headings: str) -> Table:
    return [list(headings), *table[1:]]


def beside_pytorch(times: Times) -> Table:
    """All three operations, in microseconds."""
    by_operation = [of(times, each) for each in OPERATIONS]
    headings = [word for each in TITLES.values() for word in (each, "PyTorch")]
    return [["Layer", *headings]] + [
        [name, *(1e3 * rows[name][side] for rows in by_operation for side in ("fast", "best"))]
        for name in by_operation[0]
    ]


def spreads(rows: Iterable[tuple[str, Times, str, str]]) -> Table:
    """Each row has a label, its times, our column and the peer's."""
    return [["Speed-up", "Geometric mean", "Least"]] + [
        [label, mean(times, ours, peer), min(speedups(times, ours, peer))]
        for label, times, ours, peer in rows
    ]


def in_each_operation(label: str, times: Times, *sides: str) -> list[Any]:
    return [
        (f"{label}: {heading.lower()}", rows, *sides)
        for operation, heading in TITLES.items()
        if (rows := of(times, operation))
    ]


def borders(times: Times) -> Table:
    modes = list(next(iter(times.values())))[1:]
    return [["Problem", "Zeros, in milliseconds", *(f"`{each}`" for each in modes)]] + [
        [
            label.removesuffix(" forward"),
            row["zeros"],
            *(f"{round(100 * (row[each] / row['zeros'] - 1)):+}%" for each in modes),
        ]
        for label, row in times.items()
    ]


def rows_and_columns(times: Times) -> Table:
    sides = [(each, way) for each in ("ordered", "fast") for way in ("row", "column")]
    lengths = dict.fromkeys(label.split()[0] for label in times)
    return [["Taps", *(f"`{each}`, {way}" for each, way in sides)]] + [
        [length, *(times[f"{length} {way}"][each] for each, way in sides)] for length in lengths
    ]


class Stored(dict[str, Times]):
    """Each section's times. It notes the machines of those that are read."""

    def __init__(self, sections: dict[str, Any]) -> None:
        super().__init__({name: each["times"] for name, each in sections.items()})
        self.sections = sections
        self.machines_read: list[str] = []

    def __getitem__(self, name: str) -> Times:
        self.machines_read.append(self.sections[name]["machine"])
        return super().__getitem__(name)


class Tables:
    def __init__(self, on_gpu: dict[str, Any], on_cpu: dict[str, Any]) -> None:
        self.sections = {"GPU": on_gpu, "CPU": on_cpu}
        self.gpu, self.cpu = Stored(on_gpu), Stored(on_cpu)

    def markdown(self, name: str) -> str:
        self.gpu.machines_read.clear()
        headings, *rows = self._makers()[name]()
        lines = [f"| {' | '.join(map(shown, row))} |\n" for row in (headings, *rows)]
        if cards := [each.split()[1] for each in dict.fromkeys(self.gpu.machines_read)]:
            lines.append(f"\n*Measured on an {' and an '.join(cards)}.*\n")
        return "".join([lines[0], "|---" * len(headings) + "|\n", *lines[1:]])

    def machines(self) -> Table:
        """A row for each run that some section comes from."""
        runs = dict.fromkeys(
            (device, each["machine"], each["pytorch"], each["day"])
            for device, sections in self.sections.items()
            for each in sections.values()
        )
        return [["Device", "Machine", "PyTorch", "Day"], *map(list, runs)]

    def kinds(self) -> Table:
        """The speed-up of each kind of layer, in each operation."""
        gpu = self.gpu

        def row(label: str, times: Times, *sides: str, names: Iterable[str] | None = None) -> Any:
            parts = [of(times, each) and of(times, each, names) for each in OPERATIONS]
            return [label, *(mean(each, *sides) if each else None for each in parts)]

        large = {**gpu["gradients"], **gpu["gpumode"]}
        four = ("B1", "B2", "B3", "B4")
        gaussians = {f"{sigma} forward": each for sigma, each in gpu["gaussians"].items()}
        return [
            ["Kind of layer", *TITLES.values()],
            *(
                row(f"bfloat16, {kind}", gpu["half"], "fast", "best", names=names)
                for kind, names in HALF.items()
            ),
            row("bfloat16, 1-D", gpu["lines"], "fast", "best"),
            row("float32, 8 x 8 to 32 x 32", large, "fast", "best", names=four),
            row("The same, over an FFT in PyTorch", gpu["gpumode"], "fast", "fft"),
            row(
                "The same, ordered over deterministic cuDNN",
                large,
                "ordered",
                "default",
                names=four,
            ),
            row("float32, ResNet-50's layers", gpu["resnet50"], "fast", "best"),
            row("TF32, ResNet-50's layers", gpu["resnet50"], "halconv tf32", "tf32"),
            row("TF32, dense and channels-last", gpu["dense_tf32"], "halconv tf32", "tf32"),
            row("Large image filters, over torch.fft", gpu["imaging"], "fast", "fft"),
            row("Gaussians, over CuPy", gaussians, "halconv", "peer"),
        ]

    def _filter_sizes(self) -> Table:
        spans = [*((k, k) for k in range(1, 7)), (7, 16), (17, len(self.gpu["filters"]))]
        table: Table = [["k", *(str(a) if a == b else f"{a} to {b}" for a, b in spans)]]
        for ours, peer in (("ordered", "default"), ("ordered", "best"), ("fast", "best")):
            ratios = speedups(self.gpu["filters"], ours, peer)
            ends = [map(shown, (min(ratios[a - 1 : b]), max(ratios[a - 1 : b]))) for a, b in spans]
            cells = (" to ".join(dict.fromkeys(each)) for each in ends)
            table.append([f"{HEADINGS[ours]} over {HEADINGS[peer]}", *cells])
        return table

    def _half_variants(self) -> Table:
        half, small = self.gpu["half"], HALF["depthwise, 3 x 3 to 7 x 7"]
        grouped = {label: row for label, row in half.items() if "float16" in row}
        return [
            ["Geometric mean", *TITLES.values()],
            ["`ordered`'s speed-up over PyTorch, on dw3 to dw7deep"]
            + [mean(of(half, each, small), "ordered", "best") for each in OPERATIONS],
            ["float16's time over bfloat16's, on the depthwise and grouped layers"]
            + [mean(of(grouped, each), "fast", "float16") for each in OPERATIONS],
        ]

    def _random_half(self) -> Table:
        rows = self.gpu["random_half"]
        dense = {problem: row for problem, row in rows.items() if ",groups=1," in problem}
        grouped = {problem: row for problem, row in rows.items() if problem not in dense}
        return spreads(
            in_each_operation("Depthwise and grouped", grouped, "fast", "best")
            + in_each_operation("Dense", dense, "fast", "best")
        )

    def _mixed(self, job: str) -> Table:
        rows = of(self.gpu["mixed"], job, MODELS)
        return [
            ["Model", "PyTorch, in milliseconds", "Swapped by example", "Every layer swapped"]
        ] + [
            [
                MODELS[name],
                row["stock"],
                row["stock"] / row["by example"],
                row["stock"] / row["all"],
            ]
            for name, row in rows.items()
        ]

    def _headline_models(self) -> Table:
        both = zip(self._mixed("inference")[1:], self._mixed("training")[1:], strict=True)
        return [["Model", "Inference", "Training step"]] + [[a[0], a[2], b[2]] for a, b in both]

    def _on_the_host(self) -> Table:
        eager, compiled = self.gpu["eager"], of(self.gpu["compiled"], "inference")
        ways = {
            "Eager training under `enabled`": (eager, "enabled"),
            "Eager training with every layer swapped": (eager, "swapped"),
            "Compiled float32 inference under `tf32`": (compiled, "tf32"),
        }
        return [["Speed-up", *(MODELS[name] for name in eager)]] + [
            [label, *speedups(times, way, "stock")] for label, (times, way) in ways.items()
        ]

    def _models(self, job: str) -> Table:
        peers = (HEADINGS[each] for each in ("tf32", "best", "default"))
        table = plain("", of(self.gpu["models"], job))
        return renamed(table, "Model", *peers, "`ordered`", "`fast`", "`tf32`")

    def _makers(self) -> dict[str, Callable[[], Table]]:
        gpu, cpu = self.gpu, self.cpu
        ours, cudnn = ("ordered", "fast"), ("default", "best")

        def forward(corner: str, times: Times, *columns: str) -> Table:
            return plain(corner, of(times, "forward"), *columns)

        def gradient(operation: str) -> Table:
            return plain("Layer", of(gpu["gradients"], operation), *ours, *cudnn)

        return {
            "machines": self.machines,
            "kinds": self.kinds,
            "headline": lambda: [
                *turned(
                    forward("Milliseconds", gpu["gpumode"], "ordered", "default", "fast", "best")
                ),
                turned(plain("", gpu["entry"]))[1],
            ],
            "headline_models": self._headline_models,
            "large_filters": lambda: turned(
                forward("Milliseconds", gpu["gpumode"], *ours, "prepared", *cudnn, "tf32", "fft")
            ),
            "entry": lambda: turned(plain("Milliseconds", gpu["entry"])),
            "filter_sizes": self._filter_sizes,
            "layers": lambda: forward(
                "Layer", gpu["layers"], *ours, "best", "halconv tf32", "tf32"
            ),
            "layer_lists": lambda: spreads(
                [
                    ("`real-shapes.tsv`, `ordered`", gpu["real_shapes"], "ordered", "best"),
                    ("`real-shapes.tsv`, `fast`", gpu["real_shapes"], "fast", "best"),
                    ("`random-layers.tsv`, `ordered`", gpu["odd_shapes"], "ordered", "best"),
                    ("`random-layers.tsv`, `fast`", gpu["odd_shapes"], "fast", "best"),
                ]
            ),
            "input_gradients": lambda: gradient("input_gradient"),
            "weight_gradients": lambda: gradient("weight_gradient"),
            "half": lambda: beside_pytorch(gpu["half"]),
            "half_variants": self._half_variants,
            "lines": lambda: beside_pytorch(gpu["lines"]),
            "random_half": self._random_half,
            "float64": lambda: plain("Problem", gpu["float64"], "ordered", "best", "fast", "cupy"),
            "imaging": lambda: turned(forward("Milliseconds", gpu["imaging"], "fast", "fft")),
            "borders": lambda: borders(gpu["borders"]),
            "columns": lambda: rows_and_columns(gpu["columns"]),
            "gaussians": lambda: turned(
                renamed(plain("", gpu["gaussians"]), "Sigma", "halconv", "CuPy")
            ),
            "inference": lambda: self._models("inference"),
            "training": lambda: self._models("training"),
            "mixed_inference": lambda: self._mixed("inference"),
            "mixed_training": lambda: self._mixed("training"),
            "on_the_host": self._on_the_host,
            "host": lambda: renamed(plain("", gpu["host"]), "Call", "Microseconds"),
            "guarded": lambda: plain("Problem", gpu["guarded"]),
            "masked": lambda: plain("Problem", gpu["masked"]),
            "cpu_large_filters": lambda: turned(
                forward("Milliseconds", cpu["gpumode"], *ours, "onednn")
            ),
            "cpu_layers": lambda: spreads(
                in_each_operation("`real-shapes.tsv`", cpu["real_shapes"], "ordered", "onednn")
                + in_each_operation("Random layers", cpu["random_gradients"], "ordered", "onednn")
            ),
            "cpu_imaging": lambda: turned(forward("float32", cpu["imaging"], "fast", "scipy")),
            "cpu_imaging_float64": lambda: turned(
                forward("float64", cpu["imaging_float64"], "fast", "scipy")
            ),
            "cpu_borders": lambda: borders(cpu["borders"]),
            "cpu_columns": lambda: rows_and_columns(cpu["columns"]),
            "cpu_gaussians": lambda: turned(
                renamed(plain("", cpu["gaussians"]), "Sigma", "halconv", "OpenCV")
            ),
            "cpu_awkward": lambda: renamed(
                plain("", cpu["awkward"]), "Data", "halconv's `convolve2d`", "SciPy's `fftconvolve`"
            ),
            "cpu_guarded": lambda: plain("Problem", cpu["guarded"]),
            "cpu_masked": lambda: plain("Problem", cpu["masked"]),
        }
