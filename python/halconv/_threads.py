"""Which threads a call on the CPU runs on."""

import ctypes
import functools
import os
import sys

# How many, or 0 for all that the process may use; and the address of the GOMP_parallel that starts
# them, or 0 for halconv's own.
Threads = tuple[int, int]

_wanted = 0
_forked = False
# OpenMP then ties the main thread to one core, and threads that halconv started would inherit that.
_BOUND = os.environ.get("OMP_PROC_BIND", "false").lower() != "false" or bool(
    {"OMP_PLACES", "GOMP_CPU_AFFINITY"} & os.environ.keys()
)


def set_num_threads(threads: int) -> None:
    """Sets how many threads a call on the CPU may use.

    0 restores the default: PyTorch's own number for its tensors, and otherwise as many as the
    process's affinity and CPU quota allow.
    """
    global _wanted
    if not isinstance(threads, int) or not 0 <= threads <= 4096:
        raise ValueError(f"threads is {threads!r} but must be an int from 0 to 4096")
    _wanted = threads


@functools.cache
def _openmp_of_pytorch() -> int:
    """Looking a symbol up in a library searches those that it links, too."""
    start_region = getattr(ctypes.CDLL(sys.modules["torch"]._C.__file__), "GOMP_parallel", 0)
    return ctypes.cast(start_region, ctypes.c_void_p).value or 0


def threads_for(is_tensor: bool) -> Threads:
    """PyTorch's threads spin between its operators, so others beside them would wait for cores."""
    torch = sys.modules.get("torch") if is_tensor or _BOUND else None
    if torch is None:
        return _wanted, 0
    return _wanted or torch.get_num_threads(), 0 if _forked else _openmp_of_pytorch()


def _note_fork() -> None:
    global _forked
    _forked = True  # GCC's OpenMP runtime would wait for the parent's threads for ever.


os.register_at_fork(after_in_child=_note_fork)
