"""Times hundreds of small channels-last problems beside cuDNN, with several processes.

cuDNN compiles kernels while it searches for its best algorithm. That takes about a second for each
problem, nearly all of it on the CPU, so the processes search at the same time. They then take turns
to time, each with the GPU to itself.
"""

import itertools
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from typing import Any

from common import Times, configure_cudnn
from layers import in_each_layout, time_problem

# One process's search may disturb another's. cuDNN's choice by its own rules is not affected by
# that, so the better of the two counts.
MODES = ("best", "untimed")


_shared: dict[str, Any] = {}  # A worker's barrier and lock.


def _share(barrier: Any, lock: Any) -> None:
    _shared.update(barrier=barrier, lock=lock)


def _work(problems: list[str]) -> Times:
    try:
        for problem in problems:
            for convolution, mode in itertools.product(in_each_layout(problem, "cuda"), MODES):
                configure_cudnn(mode)
                convolution.with_pytorch()
    finally:
        _shared["barrier"].wait()
    with _shared["lock"]:
        rows = {each: time_problem(each, "cuda", (*MODES, "fast")) for each in problems}
    return {
        problem: {"best": min(filter(None, map(row.get, MODES))), "fast": row["fast"]}
        for problem, row in rows.items()
    }


def time_many(problems: list[str]) -> Times:
    count = min(len(os.sched_getaffinity(0)), 14)
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(
        count, context, _share, (context.Barrier(count), context.Lock())
    ) as pool:
        shares = [pool.submit(_work, problems[i::count]) for i in range(count)]
        times = {problem: row for share in shares for problem, row in share.result().items()}
    return {problem: times[problem] for problem in problems}
