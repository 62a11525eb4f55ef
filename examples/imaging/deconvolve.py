"""Sharpens a blurred star field by Richardson-Lucy deconvolution, with halconv and with SciPy.

python examples/imaging/deconvolve.py --picture stars.png
"""

import argparse
import os
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from types import ModuleType

import numpy as np
import scipy.fft
import scipy.signal
from numpy.typing import NDArray

import halconv
import halconv.signal

Image = NDArray[np.float32]
Blur = Callable[[Image], Image]

SKY = 20.0  # Photons in each pixel.


def point_spread_function(size: int) -> Image:
    """A tilted core with wide wings, as a telescope sees a star through the air."""
    y, x = np.mgrid[:size, :size] - size // 2
    spot = (1 + (x * x + x * y + 1.5 * y * y) / 30) ** -2.5
    psf: Image = (spot / spot.sum()).astype(np.float32)
    return psf


def observe(size: int, psf: Image) -> tuple[Image, Image]:
    """The true sky, and a blurred exposure of it with photon noise."""
    generator = np.random.default_rng(0)
    stars = 4000 * (1 + generator.pareto(1.2, (size, size)).clip(max=300))
    sky = SKY + stars * (generator.random((size, size)) < 0.002)
    blurred = halconv.signal.convolve2d(sky, psf, "same")
    return sky.astype(np.float32), generator.poisson(blurred).astype(np.float32)


def richardson_lucy(seen: Image, blur: Blur, blur_back: Blur, steps: int) -> Image:
    """`blur_back` uses the point-spread function turned by 180 degrees."""
    coverage = blur_back(np.ones_like(seen))  # Below 1 at the edges, where light is lost.
    estimate = np.full_like(seen, seen.mean())
    for _ in range(steps):
        estimate *= blur_back(seen / blur(estimate))
        estimate /= coverage
    return estimate


def by_signal(module: ModuleType, psf: Image, _shape: tuple[int, ...]) -> Blur:
    """The same line serves both libraries."""
    return partial(module.fftconvolve, in2=psf, mode="same")


def by_plan(psf: Image, shape: tuple[int, ...]) -> Blur:
    """The filter is transformed only once. A plan correlates, as conv2d does, hence the turn."""
    plan = halconv.Plan((1, *shape), psf[None, None, ::-1, ::-1], padding="same", numerics="fast")
    return lambda image: plan(image[None])[0]


def draw(images: dict[str, Image], path: Path) -> None:
    import matplotlib.pyplot as plt

    figure, panels = plt.subplots(1, len(images), figsize=(9, 3.3), layout="constrained")
    for panel, (title, image) in zip(panels, images.items(), strict=True):
        panel.imshow(np.arcsinh(image[64:224, 64:224] / (5 * SKY)), cmap="gray", vmin=0, vmax=4)
        panel.set_title(title)
        panel.set_axis_off()
    figure.savefig(path)


def main(words: list[str] | None = None) -> dict[str, Image]:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=2048, help="the image's side")
    parser.add_argument("--steps", type=int, default=50)
    parser.add_argument("--picture", type=Path, help="draw before and after in this file")
    arguments = parser.parse_args(words)

    psf = point_spread_function(63)
    sky, seen = observe(arguments.size, psf)
    ways: dict[str, Callable[[Image, tuple[int, ...]], Blur]] = {
        "scipy.signal": partial(by_signal, scipy.signal),
        "halconv.signal": partial(by_signal, halconv.signal),
        "halconv.Plan": by_plan,
    }
    results = {}
    for name, make in ways.items():
        start = time.perf_counter()
        with scipy.fft.set_workers(len(os.sched_getaffinity(0))):
            blur, blur_back = make(psf, seen.shape), make(psf[::-1, ::-1], seen.shape)
            results[name] = richardson_lucy(seen, blur, blur_back, arguments.steps)
        seconds = time.perf_counter() - start
        gap = np.abs(results[name] - results["scipy.signal"]).max() / results[name].max()
        print(f"{name:15} {seconds:6.2f} s, within {gap:.0e} of SciPy's result")
    images = {"Observed": seen, "Deconvolved": results["halconv.Plan"], "The true sky": sky}
    if arguments.picture:
        draw(images, arguments.picture)
    return images | results


if __name__ == "__main__":
    main()
