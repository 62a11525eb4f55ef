"""A convolution whose filter is prepared once and applied many times."""

from typing import Any, TypeVar

from ._arrays import framework_of, layout_of
from ._operations import FORWARD, read_size, strides_for
from ._options import Clamp, Numerics, Padding, PaddingMode, Pair, integer, read_options
from ._plans import make_plan
from ._threads import threads_for

Array = TypeVar("Array")


class Plan:
    """`conv2d` with one weight and bias, for inputs of one shape.

    The work that depends on the weight alone, such as its Fourier transform, is done here, once.
    The plan keeps copies, so later changes to `weight` and `bias` do not reach it. Calls record no
    gradients, and any number of threads may make them at once.

    Args:
        input_size: The inputs' shape, (n, c, h, w) or (c, h, w).
        workspace_limit: The most bytes of workspace that a call may take. A larger problem goes in
            slices. By default it is about 1 GiB.

    `conv2d` explains the other arguments.
    """

    def __init__(
        self,
        input_size: tuple[int, ...],
        weight: Any,
        bias: Any = None,
        stride: Pair = 1,
        padding: Padding = 0,
        dilation: Pair = 1,
        groups: int = 1,
        *,
        numerics: Numerics = "ordered",
        kernel: str | None = None,
        rtol: float | None = None,
        padding_mode: PaddingMode = "zeros",
        clamp: Clamp | None = None,
        workspace_limit: int | None = None,
        benchmark: bool = False,
    ) -> None:
        geometry = stride, padding, dilation, groups
        options = read_options(
            (*geometry, numerics, kernel, rtol, None, clamp, None, padding_mode, benchmark)
        )
        limit = 0 if workspace_limit is None else integer("workspace_limit", workspace_limit, 1)
        self._framework = framework = framework_of("weight", weight)
        address, weight_layout = layout_of(framework, "weight", weight, "weight")
        self._bias, self._bias_address, bias_layout = None, 0, None
        if bias is not None:
            layout_of(framework, "bias", bias, "weight")
            self._bias = framework.copy(bias)
            self._bias_address, bias_layout = layout_of(framework, "bias", self._bias, "weight")

        self.input_size = size = read_size("input_size", input_size)
        self._device = device = weight_layout[2]
        layouts = (size, strides_for(size, False), device), weight_layout, bias_layout, None
        threads = threads_for(framework.module_name == "torch") if device < 0 else (0, 0)
        with framework.on_device_of(weight):
            planned = make_plan(FORWARD, layouts, (), threads, options, limit)
            self._plan, self.output_size = planned.plan, planned.output_shape
            self._prepared = framework.empty((self._plan.prepared_size,), "uint8", weight)
            self._prepared_address = framework.address(self._prepared)
            self._plan.prepare_weight(address, self._prepared_address, framework.stream(device))
            framework.finish(device)

    @property
    def kernel(self) -> str:
        return self._plan.kernel

    @property
    def reason(self) -> str:
        """Why it has that kernel."""
        return self._plan.reason

    @property
    def workspace_size(self) -> int:
        """The bytes that each call takes from the framework's allocator, beside its result."""
        return self._plan.prepared_workspace_size

    def __call__(self, input: Array, *, out: Array | None = None) -> Array:
        """Gives the same bits as `conv2d`, if that uses the same kernel. `out` must be dense."""
        framework = self._framework
        with framework.on_device_of(self._prepared):
            if (source := self._dense("input", input, self.input_size)) is None:
                input = framework.copy(input)
                source = framework.address(input)
            if out is None:
                out = framework.empty(self.output_size, "float32", self._prepared)
                target = framework.address(out)
            elif (given := self._dense("out", out, self.output_size)) is None:
                raise ValueError("out must be dense, with its rows one after another")
            else:
                target = given
            workspace = framework.empty((self.workspace_size,), "uint8", self._prepared)
            self._plan.run_prepared(
                source,
                self._prepared_address,
                self._bias_address,
                target,
                framework.address(workspace),
                framework.stream(self._device),
            )
            framework.finish(self._device, out)
        return out

    def __reduce__(self) -> Any:
        raise TypeError("a Plan belongs to one process: keep its weight, and make another")

    def _dense(self, name: str, array: Any, wanted: tuple[int, ...]) -> int | None:
        """Checks an array. Gives its address, if it is dense."""
        address, (shape, strides, device) = layout_of(self._framework, name, array, "weight")
        if shape != wanted:
            raise ValueError(f"{name} has shape {tuple(shape)} but the plan is for {wanted}")
        if device != self._device:
            raise ValueError(f"{name} is not on the device that the weight is on")
        steps = zip(shape, strides, strides_for(shape, False), strict=True)
        dense = 0 in shape or all(extent == 1 or own == usual for extent, own, usual in steps)
        return address if dense else None
