"""The words for operations and peers. This needs no PyTorch, so that `tables.py` can use it."""

OPERATIONS = ("forward", "input_gradient", "weight_gradient")
PEER_NAMES = {
    "default": "cuDNN default",
    "best": "cuDNN best",
    "tf32": "cuDNN TF32",
    "fft": "PyTorch FFT",
    "onednn": "oneDNN",
    "scipy": "SciPy",
    "cupy": "CuPy",
}
