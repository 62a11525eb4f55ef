"""Checks that `ordered` gives the bits of deterministic cuDNN with TF32 off, on GPU and CPU.

cuDNN promises no order of summation. On an H100 it happens to use halconv's on these problems: the
tests and benchmarks of the GPU MODE task conv2d_v2.
"""

import argparse

import torch
from common import (
    BENCHMARKS,
    TESTS,
    Convolution,
    add_halconv_option,
    configure_cudnn,
    square_problem,
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_halconv_option(parser)
    command = parser.parse_args().halconv
    configure_cudnn("default")
    print(torch.cuda.get_device_name())
    failures = 0
    for sizes in TESTS + BENCHMARKS:
        problem = square_problem(*sizes)
        convolution = Convolution.random(problem, "cuda")
        expected = convolution.with_pytorch().cpu()
        for device in ("cuda", "cpu"):
            equal = torch.equal(convolution.with_halconv(command, device), expected)
            failures += not equal
            print(f"{'equal' if equal else 'DIFFERENT':9} {device:4} {problem}", flush=True)
    raise SystemExit(1 if failures else 0)


if __name__ == "__main__":
    main()
