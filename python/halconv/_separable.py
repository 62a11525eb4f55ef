"""Applies a row of taps and a column of taps to a stack of planes, of any framework."""

from typing import Any

from . import _core
from ._dispatch import handler_for
from ._frameworks import Framework
from ._operations import Size
from ._options import Options
from ._plans import separable_plan


def _run(framework: Framework, planes: Any, taps: Any, *problem: Any) -> Any:
    planes, source, layout = framework.accept("input", planes, "input")
    taps, weight, _ = framework.accept("weights", taps, "input")
    device = layout[2]
    with framework.on_device_of(planes):
        place = (framework.threads(), 0) if device < 0 else (None, _core.cuda_context_id(device))
        return framework.run(
            separable_plan(layout, *problem, *place), planes, source, weight, 0, None, 0
        )


def correlate(planes: Any, taps: Any, filter_size: Size, options: Options, long_sums: bool) -> Any:
    """`planes` is (n, 1, h, w), and `filter_size` is (height, width).

    `taps` is dense, with the row's taps and then the column's.
    """
    framework = handler_for(planes).framework_of("input", planes)
    return framework.call_uncompiled(_run, framework, planes, taps, filter_size, options, long_sums)
