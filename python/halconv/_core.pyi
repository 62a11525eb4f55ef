from collections.abc import Sequence

class Problem:
    separable: int
    long_sums: int
    def output_shape(self) -> tuple[int, int, int, int]: ...
    def text(self, has_bias: bool, channels_last: bool, /) -> str: ...
    def set_mask(self, strides: Sequence[int], keeps: bool, /) -> None: ...

class Plan:
    @property
    def workspace_size(self) -> int: ...
    @property
    def kernel(self) -> str: ...
    @property
    def reason(self) -> str: ...
    @property
    def method(self) -> str: ...
    @property
    def estimated_ms(self) -> float: ...
    @property
    def prepared_size(self) -> int: ...
    @property
    def prepared_workspace_size(self) -> int: ...
    def prepare_weight(self, weight: int, prepared: int, stream: int, /) -> None: ...
    def run_prepared(
        self,
        input: int,
        prepared: int,
        bias: int,
        output: int,
        workspace: int,
        stream: int,
        extra: int,
        /,
    ) -> None: ...
    def run(
        self,
        input: int,
        weight: int,
        bias: int,
        output: int,
        workspace: int,
        stream: int,
        extra: int,
        /,
    ) -> None: ...

def make_problem(
    input: Sequence[int],
    weight: Sequence[int],
    stride: Sequence[int],
    padding: Sequence[int] | None,
    dilation: Sequence[int],
    groups: int,
    operation: int,
    clamp: Sequence[float] | None,
    padding_mode: int,
    type: int,
    /,
) -> Problem: ...
def make_plan(
    problem: Problem,
    strides: Sequence[Sequence[int] | None],
    device: int,
    numerics: int,
    kernel: str | None,
    rtol: float,
    benchmark: bool,
    workspace_limit: int,
    threads: int,
    start_region: int,
    epilogue: str | None,
    /,
) -> Plan: ...
def load_kernels(directory: str, /) -> list[str]: ...
def cuda_context_id(device: int, /) -> int: ...
def locate(array: object, /) -> tuple[int, list[int], int]: ...
def wait_for_default_stream(device: int, /) -> None: ...
def stop_other_threads() -> None: ...
def version() -> str: ...
