"""Times PyTorch's and SciPy's convolutions by the method of `halconv bench`."""

import statistics
import time
from collections.abc import Callable
from functools import partial

import fft_peer
import torch
from common import Convolution, configure_cudnn, numbers

PEERS = {"cuda": ("default", "best", "tf32", "fft"), "cpu": ("onednn", "scipy")}
NAMES = {
    "default": "cuDNN default",
    "best": "cuDNN best",
    "tf32": "cuDNN TF32",
    "fft": "PyTorch FFT",
    "onednn": "oneDNN",
    "scipy": "SciPy",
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


def scipy_ms(convolution: Convolution) -> float | None:
    """The better of its two FFTs, on as many threads as PyTorch has. For one bare image only."""
    import scipy.fft
    import scipy.signal

    image, weight = convolution.input[0, 0].numpy(), convolution.weight[0, 0].numpy()
    single = all(convolution.fields[key] == "1" for key in ("n", "c", "o"))
    steps = numbers(convolution.fields["stride"], 2) + numbers(convolution.fields["dilation"], 2)
    padded = any(numbers(convolution.fields["padding"], 4))
    if not single or max(steps) > 1 or padded or convolution.grad_output is not None:
        return None
    with scipy.fft.set_workers(torch.get_num_threads()):
        ways = scipy.signal.fftconvolve, scipy.signal.oaconvolve
        return min(median_ms(partial(way, image, weight, "valid"), "cpu") for way in ways)


def peer_ms(peer: str, convolution: Convolution) -> float | None:
    """None if the peer cannot run the problem."""
    device = convolution.input.device.type
    configure_cudnn(peer if peer in ("best", "tf32") else "default")
    if peer == "scipy":
        return scipy_ms(convolution)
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
