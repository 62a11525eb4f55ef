"""The element types that a plan takes. A `dtype` is that of any framework."""

import functools
from typing import Any

TYPES = ("float32", "float16", "bfloat16", "float64")  # As halconv_type numbers them.


_numpy_name = functools.lru_cache(maxsize=64)(str)  # NumPy takes microseconds to spell a type.


def name_of(dtype: Any) -> str:
    """NumPy spells a type in the other byte order as ">f4", so that is none of TYPES."""
    return _numpy_name(dtype) if hasattr(dtype, "kind") else str(dtype).removeprefix("torch.")


def check_type(name: str, dtype: Any) -> None:
    if name_of(dtype) in TYPES:
        return
    order = "" if getattr(dtype, "isnative", True) else " in native byte order"
    conversion = "float()" if str(dtype).startswith("torch.") else 'astype("float32")'
    advice = "" if name == "out" else f": pass {name}.{conversion}, or use halconv.signal"
    raise TypeError(
        f"{name} has dtype {dtype} but must be float16, bfloat16, float32 or float64{order}{advice}"
    )


def check_same_type(name: str, dtype: Any, leader: str, wanted: Any) -> None:
    if dtype != wanted:
        raise TypeError(
            f"{name} has dtype {dtype} but {leader} has dtype {wanted}, and they must be the same"
        )
