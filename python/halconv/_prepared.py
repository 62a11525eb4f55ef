"""A convolution whose filter is prepared once and applied many times."""

from typing import Any, TypeVar

from ._dispatch import handler_for
from ._frameworks import Framework
from ._operations import FORWARD, read_size, strides_for
from ._options import Clamp, Numerics, Options, Padding, PaddingMode, Pair, integer, read_options
from ._plans import make_plan
from ._types import check_same_type

Array = TypeVar("Array")


class Plan:
    """`conv2d` with one weight and bias, for inputs of one shape and of the weight's type.

    The work that depends on the weight alone, such as its Fourier transform, is done here, once.
    The plan keeps copies, so later changes to `weight` and `bias` do not reach it. Calls record no
    gradients, and any number of threads may make them at once. Tracers and transforms, such as
    `torch.jit.trace` and `torch.func`, cannot see them, and are refused. Autocast does not apply
    to them, and their results are always dense NCHW.

    Args:
        input_size: The inputs' shape, (n, c, h, w) or (c, h, w).
        workspace_limit: The most bytes of workspace that a call may take. A larger problem goes in
            slices. By default it is about 1 GiB.
        epilogue: The name of a function of your own to apply to each sum. Its kernels must have
            been loaded with `load_kernels`.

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
        epilogue: str | None = None,
    ) -> None:
        if epilogue is not None and not isinstance(epilogue, str):
            raise TypeError(f"epilogue must be a name or None, not {type(epilogue).__name__}")
        options = Options(
            stride,
            padding,
            dilation,
            groups,
            numerics,
            kernel,
            rtol,
            clamp=clamp,
            padding_mode=padding_mode,
            benchmark=benchmark,
        )
        options = read_options(options)
        limit = 0 if workspace_limit is None else integer("workspace_limit", workspace_limit, 1)
        framework: Framework = handler_for(weight).framework_of("weight", weight)
        self._framework = framework
        self.input_size = read_size("input_size", input_size)
        framework.call_uncompiled(self._prepare, weight, bias, options, limit, epilogue)

    def _prepare(
        self, weight: Any, bias: Any, options: Options, limit: int, epilogue: str | None
    ) -> None:
        framework, size = self._framework, self.input_size
        weight, address, weight_layout = framework.accept("weight", weight, "weight")
        self._bias, self._bias_address, bias_layout = None, 0, None
        if bias is not None:
            own = framework.copy(framework.accept("bias", bias, "weight")[0])
            self._bias, self._bias_address, bias_layout = framework.accept("bias", own, "weight")

        _, _, device, dtype = weight_layout
        if bias_layout is not None:
            check_same_type("bias", bias_layout[3], "weight", dtype)
        layouts = (size, strides_for(size, False), device, dtype), weight_layout, bias_layout, None
        threads = framework.threads() if device < 0 else None
        with framework.on_device_of(weight):
            planned = make_plan(FORWARD, layouts, (), threads, options, False, limit, epilogue)
            plan, self.output_size = planned.plan, planned.output_shape
            self._planned = planned._replace(
                run=plan.run_prepared, workspace_size=plan.prepared_workspace_size
            )
            self._prepared = framework.scratch(plan.prepared_size, weight, device)
            self._prepared_address = framework.address(self._prepared)
            stream = 0 if device < 0 else framework.stream(device)
            plan.prepare_weight(address, self._prepared_address, stream)
            framework.wait(device)

    @property
    def kernel(self) -> str:
        return self._planned.plan.kernel

    @property
    def reason(self) -> str:
        """Why it has that kernel."""
        return self._planned.plan.reason

    @property
    def workspace_size(self) -> int:
        """The bytes that each call takes from the framework's allocator, beside its result."""
        return self._planned.workspace_size

    def __call__(
        self, input: Array, *, out: Array | None = None, extra: Array | None = None
    ) -> Array:
        """Gives the same bits as `conv2d`, if that uses the same kernel. `out` must be dense.

        `extra` is for an epilogue that reads one more array, of the result's shape.
        """
        result: Array = self._framework.call_uncompiled(self._convolve, input, out, extra)
        return result

    def __reduce__(self) -> Any:
        raise TypeError("a Plan belongs to one process: keep its weight, and make another")

    def _convolve(self, input: Any, out: Any, extra: Any) -> Any:
        framework, planned = self._framework, self._planned
        with framework.on_device_of(self._prepared):
            input, source = self._accept("input", input, self.input_size)
            room, target = (None, 0) if out is None else self._accept("out", out, self.output_size)
            extra, beside = (
                (None, 0) if extra is None else self._accept("extra", extra, self.output_size)
            )
            addresses = source, self._prepared_address, self._bias_address
            result = framework.run(planned, self._prepared, *addresses, room, target, beside)
            if out is None:
                return result
            if out is not result:
                framework.assign(out, result)
            framework.note_written(out)
        return out

    def _accept(self, name: str, array: Any, wanted: tuple[int, ...]) -> tuple[Any, int]:
        """Checks an array. Gives it or a dense copy, with its address."""
        framework = self._framework
        array, address, (shape, strides, device, dtype) = framework.accept(name, array, "weight")
        check_same_type(name, dtype, "weight", self._planned.dtype)
        if shape != wanted:
            raise ValueError(f"{name} has shape {tuple(shape)} but the plan is for {wanted}")
        if device != self._planned.device:
            raise ValueError(f"{name} is not on the device that the weight is on")
        steps = zip(shape, strides, strides_for(shape, False), strict=True)
        if 0 in shape or all(extent == 1 or own == usual for extent, own, usual in steps):
            return array, address
        if name == "out":
            raise ValueError("out must be dense, with its rows one after another")
        array = framework.copy(array)
        return array, framework.address(array)
