"""Measures each method's error against float64 on the GPU MODE benchmarks, on the GPU.

It also counts the outputs that the task's checker refuses: those beyond rtol = atol = 1e-3 of
deterministic cuDNN with TF32 off.
"""

import argparse

import torch
import torch.nn.functional as F
from common import BENCHMARKS, Convolution, add_halconv_option, configure_cudnn, square_problem


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_halconv_option(parser)
    command = parser.parse_args().halconv
    print(f"{torch.cuda.get_device_name()}; relative L2 error, and outputs refused")
    torch.manual_seed(0)
    for sizes in BENCHMARKS:
        problem = square_problem(*sizes)
        convolution = Convolution.random(problem, "cuda")
        exact = F.conv2d(convolution.input.double(), convolution.weight.double())
        answers = {}
        for mode in ("default", "best", "tf32"):
            configure_cudnn(mode)
            answers[f"cuDNN {mode}"] = convolution.with_pytorch()
        for numerics in ("ordered", "fast"):
            answers[numerics] = convolution.with_halconv(command, "cuda", numerics).cuda()
        answers["float64, rounded"] = exact.float()

        repeats = torch.equal(
            answers["fast"].cpu(), convolution.with_halconv(command, "cuda", "fast")
        )
        print(problem, "- fast repeats its bits" if repeats else "- FAST DOES NOT REPEAT ITS BITS")
        for name, answer in answers.items():
            error = torch.dist(answer.double(), exact) / exact.norm()
            refused = (~torch.isclose(answer, answers["cuDNN default"], rtol=1e-3, atol=1e-3)).sum()
            print(f"  {name:17} {error:8.1e} {refused:9}", flush=True)


if __name__ == "__main__":
    main()
