"""Recovers a point-spread function by gradient descent, from a star field and its blurred copy.

Under `ordered` numerics the convolution and its gradient have the same bits on every device. So the
whole fit does, and this runs it on each device that there is to show that.
"""

import hashlib

import torch

import halconv.torch

SIZE, STEPS = 21, 200


def make_data() -> tuple[torch.Tensor, torch.Tensor]:
    """Stars of many brightnesses, and a tilted, elongated spot."""
    generator = torch.Generator().manual_seed(0)
    brightness, luck = torch.rand((2, 2, 1, 192, 192), generator=generator)
    y, x = torch.meshgrid(*[torch.linspace(-3, 3, SIZE)] * 2, indexing="ij")
    spot = 1 / (1 + x * x + x * y + 2 * y * y) ** 2
    return brightness * (luck < 0.01), (spot / spot.sum())[None, None]


def fit(stars: torch.Tensor, truth: torch.Tensor, device: str) -> torch.Tensor:
    # The energy of the stars bounds the curvature, and so the step. It is found once, on the CPU.
    rate = 0.15 / float(stars.double().square().sum())
    stars = stars.to(device)
    seen = halconv.conv2d(stars, truth.to(device), padding="same")
    psf = torch.zeros_like(truth, device=device, requires_grad=True)
    for _ in range(STEPS):
        # The gradient of half the squared error is the error itself.
        blurred = halconv.conv2d(stars, psf, padding="same")
        (gradient,) = torch.autograd.grad(blurred, psf, blurred.detach() - seen)
        # Two steps, each rounded. An optimiser may fuse them on one device and not on another.
        psf.detach().sub_(gradient * rate)
    return psf.detach().cpu()


def main() -> None:
    stars, truth = make_data()
    devices = ["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"]
    fits = [fit(stars, truth, device) for device in devices]
    for device, psf in zip(devices, fits, strict=True):
        error = torch.dist(psf, truth) / truth.norm()
        digest = hashlib.sha256(psf.numpy().tobytes()).hexdigest()[:16]
        print(f"{device:5} relative error {error:.1e}, weights' hash {digest}")
    if not torch.equal(fits[0], fits[-1]):
        raise SystemExit("the devices disagree")


if __name__ == "__main__":
    main()
