"""halconv in a process with OpenMP, signals, forks and CUDA contexts. Each test starts its own."""

import os
import subprocess
import sys

import pytest

TENSORS = """
import os, halconv, torch
x, w = torch.ones(8, 16, 96, 96), torch.ones(16, 16, 5, 5)
torch.set_num_threads(2)
(x * x).sum()  # This starts OpenMP's threads.
"""


def output_of(code, **environment):
    command = [sys.executable, "-c", code]
    return subprocess.check_output(command, text=True, env=os.environ | environment, timeout=120)


@pytest.mark.parametrize("arrays", ["x, w", "x.numpy(), w.numpy()"])
def test_bound_openmp_threads_do_the_work(arrays):
    code = f"""
def ticks():
    tasks = os.listdir("/proc/self/task")
    return {{t: int(open(f"/proc/self/task/{{t}}/stat").read().split()[13]) for t in tasks}}
before = ticks()
while sum(ticks().values()) < sum(before.values()) + 50:
    assert halconv.conv2d({arrays}).min() == 400
after = ticks()
print(after.keys() == before.keys(), sum(after[t] > before.get(t, 0) + 2 for t in after))
"""
    printed = output_of(TENSORS + code, OMP_PROC_BIND="true", OMP_WAIT_POLICY="passive")
    assert printed.split() == ["True", "2"]


def test_a_forked_child_does_not_wait_for_its_parents_threads():
    code = """
halconv.conv2d(x, w)
if os.fork() == 0:
    import signal
    signal.alarm(60)
    print(halconv.conv2d(x, w).numpy().min(), flush=True)
    os._exit(0)
os.wait()
"""
    assert output_of(TENSORS + code) == "400.0\n"


@pytest.mark.parametrize("library", ["numpy", "torch"])
def test_ctrl_c_stops_a_call_that_would_take_an_hour(library):
    code = f"""
import os, signal, threading, halconv, {library} as lib
signal.signal(signal.SIGINT, signal.default_int_handler)
x = lib.ones((1, 8, 2048, 2048), dtype=lib.float32)
w = lib.ones((256, 8, 128, 128), dtype=lib.float32)
small = lambda: float(halconv.conv2d(x[..., :4, :4], w[..., :4, :4]).min())
small()
threading.Timer(1, os.kill, (os.getpid(), signal.SIGINT)).start()
try:
    halconv.conv2d(x, w)
except KeyboardInterrupt:
    print("interrupted", small())
"""
    assert output_of(code) == "interrupted 128.0\n"


def test_plans_follow_the_cuda_context(gpu):
    pytest.importorskip("cupy", reason="CuPy is not installed")
    code = """
import ctypes, cupy, halconv
driver = ctypes.CDLL("libcuda.so.1")
cupy.cuda.set_allocator(None)
cupy.cuda.set_pinned_memory_allocator(None)
def convolve():
    import numpy
    x, w = (cupy.asarray(numpy.ones(s, "f")) for s in ((1, 2, 8, 8), (3, 2, 3, 3)))
    print(halconv.conv2d(x, w).get().min())
assert driver.cuInit(0) == 0
for _ in range(2):
    context = ctypes.c_void_p()
    assert driver.cuCtxCreate_v2(ctypes.byref(context), 0, 0) == 0
    convolve()
    assert driver.cuCtxDestroy_v2(context) == 0
for _ in range(2):
    convolve()
    assert driver.cuDevicePrimaryCtxReset_v2(0) == 0
"""
    assert output_of(code).split() == ["18.0"] * 4


def test_a_graph_may_allocate_the_workspace(gpu):
    code = """
import halconv, torch
x, w = torch.zeros(2, 16, 91, 93, device="cuda"), torch.randn(16, 16, 17, 17, device="cuda")
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    y = halconv.conv2d(x, w, numerics="fast")
x.normal_()
graph.replay()
print(torch.equal(y, halconv.conv2d(x, w, numerics="fast")))
"""
    assert output_of(code, PYTORCH_CUDA_ALLOC_CONF="backend:cudaMallocAsync") == "True\n"
