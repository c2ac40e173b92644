from typing import Protocol, TypedDict, type_check_only

from projpursuit._runtime import Run
from projpursuit._typing import FloatArray
from projpursuit.indices._base import IndexSpec

__all__ = ["convolve", "deconvolve", "run_noise_test"]

@type_check_only
class _SearchSpec(Protocol):
    @property
    def stack_shape(self) -> tuple[int, int, int]: ...
    @property
    def filter_shape(self) -> tuple[int, int]: ...
    @property
    def window_count(self) -> int: ...
    @property
    def index(self) -> IndexSpec: ...

@type_check_only
class Deconvolution(TypedDict):
    filter: FloatArray
    centers: FloatArray
    output: FloatArray
    wavelet: FloatArray
    delay: list[int]
    input_index_value: float
    index_value: float
    input_kurtosis: float
    kurtosis: float
    rate: float | None
    is_rate_targeted: bool
    outliers: list[int]
    window_count: int
    converged: bool

def deconvolve(
    signals: FloatArray,
    filter_shape: tuple[int, int],
    index: IndexSpec,
    period_range: tuple[float, float] | None,
    robust: bool,
    run: Run,
) -> Deconvolution: ...
def run_noise_test(
    search: _SearchSpec, observed: float, replicate_count: int, seed: int, run: Run
) -> tuple[float, FloatArray]: ...
def convolve(
    signals: FloatArray, filter_shape: tuple[int, int], filter: FloatArray, run: Run
) -> FloatArray: ...
