"""Times PyTorch's, SciPy's and CuPy's convolutions by the method of `halconv bench`."""

import statistics
import time
from collections.abc import Callable
from functools import partial
from types import ModuleType

import fft_peer
import torch
from common import Convolution, configure_cudnn, numbers

PEERS = {"cuda": ("default", "best", "tf32", "fft", "cupy"), "cpu": ("onednn", "scipy")}


def once_on_gpu(call: Callable[[], object]) -> float:
    start, stop = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    # This flushes the L2 cache. It also keeps the GPU busy while Python queues the call.
    torch.zeros(512 << 20, dtype=torch.uint8, device="cuda")
    start.record()
    call()
    stop.record()
    stop.synchronize()
    return float(start.elapsed_time(stop))


def once_on_cpu(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return (time.perf_counter() - start) * 1e3


def median_ms(call: Callable[[], object], device: str) -> float:
    """A warm-up, then up to 51 calls. A CPU's times vary more than a GPU's, so it gets longer."""
    once, enough_ms = (once_on_gpu, 30) if device == "cuda" else (once_on_cpu, 500)
    call()
    times: list[float] = []
    while len(times) < 51 and sum(times) < (1000 if len(times) < 3 else enough_ms):
        times.append(once(call))
    return statistics.median(times)


def bare_image(convolution: Convolution) -> tuple[torch.Tensor, torch.Tensor] | None:
    """The two arguments of a "valid" `fftconvolve`, if the problem is no more than that."""
    fields = convolution.fields
    single = all(fields[key] == "1" for key in ("n", "c", "o"))
    steps = numbers(fields["stride"], 2) + numbers(fields["dilation"], 2)
    padded = any(numbers(fields["padding"], 4))
    if not single or max(steps) > 1 or padded or convolution.grad_output is not None:
        return None
    return (convolution.input[0, 0], convolution.weight[0, 0]) if has_fft(convolution) else None


def has_fft(convolution: Convolution) -> bool:
    return convolution.fields["dtype"] in ("float32", "float64")


def best_fft_ms(signal: ModuleType, arrays: list[object], device: str) -> float:
    ways = signal.fftconvolve, signal.oaconvolve
    return min(median_ms(partial(way, *arrays, "valid"), device) for way in ways)


def scipy_ms(tensors: tuple[torch.Tensor, ...]) -> float:
    """On as many threads as PyTorch has."""
    import scipy.fft
    import scipy.signal

    with scipy.fft.set_workers(torch.get_num_threads()):
        return best_fft_ms(scipy.signal, [each.numpy() for each in tensors], "cpu")


def cupy_ms(tensors: tuple[torch.Tensor, ...]) -> float:
    """CuPy and PyTorch both use the default stream, so PyTorch's events time it."""
    import cupy
    import cupyx.scipy.signal

    return best_fft_ms(cupyx.scipy.signal, [cupy.from_dlpack(each) for each in tensors], "cuda")


def peer_ms(peer: str, convolution: Convolution) -> float | None:
    """None if the peer cannot run the problem."""
    device = convolution.input.device.type
    configure_cudnn(peer if peer in ("best", "tf32", "untimed") else "default")
    if peer in ("scipy", "cupy"):
        tensors = bare_image(convolution)
        return None if tensors is None else (scipy_ms if peer == "scipy" else cupy_ms)(tensors)
    if peer != "fft":
        return median_ms(convolution.with_pytorch, device)
    if convolution.grad_output is not None or not has_fft(convolution):
        return None
    times = []
    expected = convolution.with_pytorch()
    for variant in fft_peer.variants(convolution):
        error = torch.dist(variant(), expected) / expected.norm()
        if not error < 1e-4:
            raise SystemExit(f"the FFT peer is off by {error} on {convolution.fields}")
        times.append(median_ms(variant, device))
    return min(times, default=None)
