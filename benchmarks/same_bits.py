"""Checks that `ordered` gives the bits of deterministic cuDNN with TF32 off, on GPU and CPU.

cuDNN promises no order of summation. On an H100 it happens to use halconv's on these problems: the
tests and benchmarks of the GPU MODE task conv2d_v2.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import torch
from common import Convolution, add_halconv_option, configure_cudnn, halconv_json

# (n, c = o, h = w, k)
TESTS = [(1, 16, 32, 4), (2, 16, 32, 4), (1, 32, 64, 4), (2, 32, 64, 8), (1, 64, 128, 8)]
BENCHMARKS = [(4, 64, 128, 8), (4, 64, 128, 16), (2, 128, 256, 16), (1, 128, 256, 32)]


def with_halconv(command: str, convolution: Convolution, device: str) -> torch.Tensor:
    with tempfile.TemporaryDirectory() as directory:
        x, w, y = (str(Path(directory) / f"{name}.npy") for name in "xwy")
        np.save(x, convolution.input.cpu().numpy())
        np.save(w, convolution.weight.cpu().numpy())
        halconv_json(command, "run", "--input", x, "--weight", w, "--output", y, "--device", device)
        return torch.from_numpy(np.load(y))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_halconv_option(parser)
    command = parser.parse_args().halconv
    configure_cudnn("default")
    print(torch.cuda.get_device_name())
    failures = 0
    for n, c, size, k in TESTS + BENCHMARKS:
        problem = f"n={n},c={c},h={size},w={size},o={c},k={k}"
        convolution = Convolution.random(problem, "cuda")
        expected = convolution.with_pytorch().cpu()
        for device in ("cuda", "cpu"):
            equal = torch.equal(with_halconv(command, convolution, device), expected)
            failures += not equal
            print(f"{'equal' if equal else 'DIFFERENT':9} {device:4} {problem}", flush=True)
    raise SystemExit(1 if failures else 0)


if __name__ == "__main__":
    main()
