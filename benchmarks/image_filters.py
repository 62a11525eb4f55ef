"""Times `halconv.ndimage.gaussian_filter`, and `halconv.signal.convolve2d` on awkward data."""

import argparse
import importlib
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import scipy.fft
import scipy.signal
import torch
from common import Times, print_times
from peers import median_ms

import halconv.ndimage
import halconv.signal


def peer_gaussian(image: Any, sigma: int) -> Callable[[], Any]:
    """OpenCV on a CPU and CuPy on a GPU, with the same taps and border as halconv's."""
    if not isinstance(image, np.ndarray):
        return partial(importlib.import_module("cupyx.scipy.ndimage").gaussian_filter, image, sigma)
    cv2, side = importlib.import_module("cv2"), 8 * sigma + 1
    return partial(cv2.GaussianBlur, image, (side, side), sigma, borderType=cv2.BORDER_REFLECT)


def gaussians(device: str) -> Times:
    on_gpu = device == "cuda"
    side, library = (4096, importlib.import_module("cupy")) if on_gpu else (2048, np)
    image = library.asarray(np.random.default_rng(0).random((side, side), np.float32))
    times: Times = {}
    for sigma in (1, 2, 4, 8, 16) if on_gpu else (1, 2, 3, 4, 5, 7, 10):
        ours, peer = (
            partial(halconv.ndimage.gaussian_filter, image, sigma),
            peer_gaussian(image, sigma),
        )
        if not abs(ours() - peer()).max() < 1e-5:
            raise RuntimeError(f"the two Gaussians differ at a sigma of {sigma}")
        times[str(sigma)] = {"halconv": median_ms(ours, device), "peer": median_ms(peer, device)}
    return times


def awkward_data() -> Times:
    """Each kind of data leaves an FFT many outputs that it cannot vouch for."""
    random = np.random.default_rng(0)
    noise, taps = random.random((2048, 2048), np.float32), random.random((63, 63), np.float32)
    sparse, holes = np.zeros_like(noise), noise.copy()
    sparse.flat[random.integers(noise.size, size=300)] = 1000
    holes.flat[random.integers(noise.size, size=noise.size // 10_000)] = np.nan
    cases = {
        "noise": (noise, taps),
        "300 stars on zeros": (sparse, taps),
        "a filter that sums to 0": (noise + 100, taps - taps.mean()),
        "one NaN in 10,000": (holes, taps),
        "denormals": (noise * np.float32(1e-40), taps),
    }
    functions = {"halconv": halconv.signal.convolve2d, "peer": scipy.signal.fftconvolve}
    with scipy.fft.set_workers(torch.get_num_threads()):
        return {
            name: {
                column: median_ms(partial(function, *operands, "same"), "cpu")
                for column, function in functions.items()
            }
            for name, operands in cases.items()
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda", choices=["cpu", "cuda"])
    device = parser.parse_args().device
    print_times(gaussians(device))
    if device == "cpu":
        print_times(awkward_data())


if __name__ == "__main__":
    main()
