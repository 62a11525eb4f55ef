"""Times whole models, stock beside swapped: inference, and a training step.

python benchmarks/models.py
python benchmarks/models.py resnet50 --ways stock tf32 --profile
python benchmarks/models.py resnet50 --ways stock tf32 --compile
"""

import argparse
import copy
import functools
import itertools
import statistics
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from common import Times, configure_cudnn, print_times
from networks import NETWORKS
from peers import once_on_cpu, once_on_gpu
from torch import Tensor, nn

import halconv.torch

# Each way's cuDNN mode, and the numerics of its swap. `measured` swaps with an example.
WAYS: dict[str, tuple[str, Any]] = {
    "stock": ("tf32", None),
    "float32": ("best", None),
    "deterministic": ("default", None),
    "ordered": ("default", "ordered"),
    "fast": ("best", "fast"),
    "tf32": ("tf32", "tf32"),
    "measured": ("tf32", "tf32"),
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("models", nargs="*", metavar="MODEL", help=", ".join(NETWORKS))
    parser.add_argument("--ways", nargs="+", choices=WAYS, default=list(WAYS))
    parser.add_argument("--device", choices=("cuda", "cpu"), default="cuda")
    parser.add_argument("--batch", type=int, help="instead of each model's own")
    parser.add_argument("--profile", action="store_true", help="list each step's longest kernels")
    parser.add_argument("--compile", action="store_true", help="time inference under torch.compile")
    arguments = parser.parse_args()
    if unknown := set(arguments.models) - set(NETWORKS):
        parser.error(f"{unknown.pop()} is not one of {', '.join(NETWORKS)}")
    if arguments.device == "cuda" and not torch.cuda.is_available():
        parser.error("PyTorch sees no GPU: try --device cpu --batch 1")
    return arguments


def step(model: nn.Module, x: Tensor) -> None:
    if model.training:
        model.zero_grad()
        model(x).square().mean().backward()
    else:
        model(x)


def prepare(original: nn.Module, x: Tensor, way: str) -> nn.Module:
    mode, numerics = WAYS[way]
    configure_cudnn(mode)
    torch.backends.cuda.matmul.allow_tf32 = False  # As PyTorch comes.
    model = copy.deepcopy(original)
    if numerics:
        halconv.torch.swap_convolutions(
            model,
            numerics,
            example=x if way == "measured" else None,
        )
    return model


def check(model: nn.Module, x: Tensor, expected: Tensor, way: str) -> None:
    with torch.no_grad():
        error = torch.dist(model(x), expected) / expected.norm()
    if not error < (2e-2 if WAYS[way][0] == "tf32" else 1e-4):
        raise RuntimeError(f"{way} is off by {error}")


def median_ms(call: Callable[[], object], on_gpu: bool) -> float:
    """Two warm-ups, then 5 to 31 steps, for up to a third of a second."""
    once = once_on_gpu if on_gpu else once_on_cpu
    once(call), once(call)
    times: list[float] = []
    while len(times) < 5 or (sum(times) < 333 and len(times) < 31):
        times.append(once(call))
    return statistics.median(times)


def print_profile(call: Callable[[], None], on_gpu: bool) -> None:
    kind = torch.profiler.ProfilerActivity
    with torch.profiler.profile(activities=[kind.CUDA if on_gpu else kind.CPU]) as profile:
        call()
    field = "self_device_time_total" if on_gpu else "self_cpu_time_total"
    rows = [(getattr(row, field) / 1e3, row.count, row.key) for row in profile.key_averages()]
    for ms, count, name in sorted(rows, reverse=True)[:20]:
        print(f"{ms:12.3f} ms in {count:3}  {name[:90]}")


def steps(
    name: str,
    training: bool,
    ways: Sequence[str],
    device: str = "cuda",
    batch: int | None = None,
    compiled: bool = False,
) -> Iterator[tuple[str, Callable[[], None]]]:
    """Each way, and its step. cuDNN's settings are that way's until the next one is drawn."""
    make, (own_batch, *image) = NETWORKS[name]
    torch.manual_seed(0)  # Some weights leave the autoencoder's last ReLU nothing to check.
    original = make().to(device).train(training)
    x = torch.randn(batch or own_batch, *image, device=device)
    expected = None if training else prepare(original, x, "deterministic")(x)
    for way in ways:
        model = prepare(original, x, way)
        if compiled:
            torch.compiler.reset()
            model.compile()
        if expected is not None:
            check(model, x, expected, way)
        yield way, functools.partial(step, model, x)


def measure(name: str, job: str, ways: Sequence[str], device: str = "cuda", **more: Any) -> Times:
    """`job` is "inference" or "training"."""
    with torch.set_grad_enabled(job == "training"):
        calls = steps(name, job == "training", ways, device, **more)
        return {f"{name} {job}": {way: median_ms(call, device == "cuda") for way, call in calls}}


def main() -> None:
    arguments = parse_arguments()
    on_gpu = arguments.device == "cuda"
    device = torch.cuda.get_device_name() if on_gpu else "CPU"
    print(f"{device}, PyTorch {torch.__version__}; milliseconds")
    more = {"batch": arguments.batch, "compiled": arguments.compile}
    kinds = ("inference",) if arguments.compile else ("inference", "training")
    jobs = list(itertools.product(arguments.models or NETWORKS, kinds))
    for name, job in jobs:
        print_times(measure(name, job, arguments.ways, arguments.device, **more))

    # Last, because launches stay slower once the profiler has run.
    for name, job in jobs if arguments.profile else ():
        with torch.set_grad_enabled(job == "training"):
            for way, call in steps(
                name, job == "training", arguments.ways, arguments.device, **more
            ):
                print(f"{name} {job}, {way}")
                call()
                print_profile(call, on_gpu)


if __name__ == "__main__":
    main()
