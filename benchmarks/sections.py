"""What `figures.py` measures. Each section gives the times behind a table or a few of them."""

import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

import guarded
import host_time
import image_filters
import masked
import mixed_precision
import models
from common import Convolution, Times, configure_cudnn
from draw_layers import draw_layers
from layers import halconv_call, in_operations, listed, read_problems, time_problem
from many_layers import time_many
from names import OPERATIONS
from networks import NETWORKS
from peers import median_ms

HERE = Path(__file__).parent
IMAGE = "n=1,c=1,h=4096,w=4096,o=1"
HALF = ",dtype=bfloat16,layout=nhwc"
MODES = ("zeros", "reflect", "replicate", "circular", "symmetric")


def joined(parts: Iterable[Times]) -> Times:
    return {label: row for part in parts for label, row in part.items()}


class Sections:
    def __init__(self, command: str, device: str) -> None:
        self.command, self.device = command, device

    def suite(self, name: str) -> dict[str, str]:
        return listed(self.command, "--suite", name)

    def time(self, problems: Mapping[str, str] | Sequence[str], *columns: str) -> Times:
        labelled = problems if isinstance(problems, Mapping) else {each: each for each in problems}
        return {label: time_problem(each, self.device, columns) for label, each in labelled.items()}

    def of_suite(self, name: str, *columns: str) -> Times:
        return self.time(self.suite(name), *columns)

    def of_file(self, name: str, operations: Sequence[str], *columns: str) -> Times:
        """Each row also says how many layers it stands for."""
        return {
            label: row | {"layers": count}
            for problem, count in read_problems(HERE / name).items()
            for label, row in self.time(in_operations([problem], operations), *columns).items()
        }

    def half(self) -> Times:
        times: Times = {}
        for label, problem in self.suite("half").items():
            is_grouped = "groups" in problem
            columns = ["best", "fast", *(["ordered"] if is_grouped else [])]
            times[label] = time_problem(problem, "cuda", columns)
            if is_grouped:
                in_float16 = problem.replace("bfloat16", "float16")
                times[label]["float16"] = time_problem(in_float16, "cuda", ["fast"])["fast"]
        return times

    def dense_tf32(self) -> Times:
        names = ("res", "down", "vae", "unet")
        problems = {
            label: problem.replace("bfloat16", "float32")
            for label, problem in self.suite("half").items()
            if label.startswith(names)
        }
        return self.time(problems, "tf32", "halconv tf32")

    def float64(self) -> Times:
        layers = {
            "B1": self.suite("gpumode")["B1 forward"],
            "res3x3": self.suite("layers")["res3x3 forward"],
            "4096², k = 15": f"{IMAGE},k=15",
        }
        images = {f"4096², k = {k}": f"{IMAGE},k={k}" for k in (63, 255)}
        return self.time(in_float64(layers), "best", "ordered") | self.time(
            in_float64(images), "cupy", "fast"
        )

    def borders(self) -> Times:
        """Each filter of the suite `imaging` keeps the image's size. On a GPU, so does dw3."""
        problems = {
            label: next(iter(listed(self.command, f"{problem},padding=same").values()))
            for label, problem in self.suite("imaging").items()
        }
        problems["dw3 float32"] = self.suite("layers")["dw3 forward"]
        if self.device == "cuda":
            problems["dw3 bfloat16"] = self.suite("half")["dw3 forward"]
        times: Times = {}
        for label, problem in problems.items():
            convolution = Convolution.random(problem, self.device)
            times[label] = {}
            for mode in MODES:
                convolution.fields["padding_mode"] = mode
                times[label][mode] = median_ms(halconv_call(convolution, "fast"), self.device)
        return times

    def columns(self) -> Times:
        return joined(
            self.time({f"{k} {way}": f"{IMAGE},k={size}"}, "ordered", "fast")
            for k in (64, 128, 256, 1024)
            for way, size in (("row", f"1x{k}"), ("column", f"{k}x1"))
        )

    def on_gpu(self) -> dict[str, Callable[[], Times]]:
        of = functools.partial
        cudnn, forward = ("default", "best", "tf32"), OPERATIONS[:1]
        three = ("resnet50", "mobilenet", "convnext")
        ways = ("stock", "float32", "deterministic", "ordered", "fast", "tf32")
        return {
            "gpumode": of(self.of_suite, "gpumode", *cudnn, "fft", "ordered", "fast", "prepared"),
            "entry": masked.measure_entry,
            "guarded": of(guarded.measure, "cuda"),
            "masked": of(masked.measure, "cuda"),
            "half": self.half,
            "dense_tf32": self.dense_tf32,
            "lines": of(self.of_suite, "lines", "best", "fast"),
            "imaging": of(self.of_suite, "imaging", "fft", "fast"),
            "borders": self.borders,
            "columns": self.columns,
            "gaussians": of(image_filters.gaussians, "cuda"),
            "float64": self.float64,
            "host": host_time.measure,
            "mixed": of(in_mixed_precision, mixed_precision.measure_graphs, mixed_precision.USUAL),
            "eager": of(in_mixed_precision, mixed_precision.measure_eager, three),
            "compiled": lambda: joined(
                models.measure(each, "inference", ("stock", "tf32"), compiled=True)
                for each in three
            ),
            "resnet50": of(
                self.of_file, "resnet50.tsv", OPERATIONS, "best", "tf32", "fast", "halconv tf32"
            ),
            "layers": of(
                self.of_suite, "layers", "best", "tf32", "ordered", "fast", "halconv tf32"
            ),
            "random_half": lambda: time_many(
                in_operations(draw_layers(200, seed=7, grouped=True) + random_dense(200))
            ),
            "filters": of(self.of_suite, "filters", *cudnn, "fft", "ordered", "fast"),
            "gradients": of(self.of_suite, "gradients", "default", "best", "ordered", "fast"),
            "real_shapes": of(self.of_file, "real-shapes.tsv", forward, "best", "ordered", "fast"),
            "odd_shapes": of(self.of_file, "random-layers.tsv", forward, "best", "ordered", "fast"),
            "models": lambda: joined(
                models.measure(name, job, ways)
                for name in NETWORKS
                for job in ("inference", "training")
            ),
        }

    def on_cpu(self) -> dict[str, Callable[[], Times]]:
        of = functools.partial
        first_two = dict(list(self.suite("gpumode").items())[:2])
        gradients = in_operations(
            (each.split(",op=")[0] for each in draw_layers(200, seed=31, gflop=0.5, mixed=True)),
            OPERATIONS[1:],
        )
        return {
            "gpumode": of(self.time, first_two, "onednn", "ordered", "fast"),
            "real_shapes": of(self.of_file, "real-shapes.tsv", OPERATIONS, "onednn", "ordered"),
            "random_gradients": of(self.time, gradients, "onednn", "ordered"),
            "imaging": of(self.of_suite, "imaging", "scipy", "fast"),
            "imaging_float64": of(self.time, in_float64(self.suite("imaging")), "scipy", "fast"),
            "borders": self.borders,
            "columns": self.columns,
            "gaussians": of(image_filters.gaussians, "cpu"),
            "awkward": image_filters.awkward_data,
            "guarded": of(guarded.measure, "cpu", 3.5e-3),
            "masked": of(masked.measure, "cpu"),
        }


def in_float64(problems: Mapping[str, str]) -> dict[str, str]:
    return {label: f"{problem},dtype=float64" for label, problem in problems.items()}


def random_dense(count: int) -> list[str]:
    dense = [each for each in draw_layers(2 * count, seed=7) if each.endswith("groups=1")]
    return [each + HALF for each in dense[:count]]


def in_mixed_precision(measure: Callable[[str], Times], names: Iterable[str]) -> Times:
    configure_cudnn("best")
    return joined(map(measure, names))
