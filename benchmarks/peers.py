"""Times PyTorch's convolutions by the method of `halconv bench`."""

import statistics
import time
from collections.abc import Callable

import fft_peer
import torch
from common import Convolution, configure_cudnn

PEERS = {"cuda": ("default", "best", "tf32", "fft"), "cpu": ("onednn",)}
NAMES = {
    "default": "cuDNN default",
    "best": "cuDNN best",
    "tf32": "cuDNN TF32",
    "fft": "PyTorch FFT",
    "onednn": "oneDNN",
}


def once_on_gpu(call: Callable[[], object]) -> float:
    start, stop = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    torch.zeros(256 << 20, dtype=torch.uint8, device="cuda")  # Flushes the L2 cache.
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
    """A warm-up, then 3 to 101 calls, for up to half a second."""
    once = once_on_gpu if device == "cuda" else once_on_cpu
    call()
    times: list[float] = []
    while len(times) < 3 or (sum(times) < 500 and len(times) < 101):
        times.append(once(call))
    return statistics.median(times)


def peer_ms(peer: str, convolution: Convolution) -> float | None:
    """None if the peer cannot run the problem."""
    device = convolution.input.device.type
    configure_cudnn(peer if peer in ("best", "tf32") else "default")
    if peer != "fft":
        return median_ms(convolution.with_pytorch, device)
    if convolution.grad_output is not None:
        return None
    times = []
    expected = convolution.with_pytorch()
    for variant in fft_peer.variants(convolution):
        error = torch.dist(variant(), expected) / expected.norm()
        if not error < 1e-4:
            raise SystemExit(f"the FFT peer is off by {error} on {convolution.fields}")
        times.append(median_ms(variant, device))
    return min(times, default=None)
