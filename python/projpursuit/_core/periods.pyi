from typing import TypedDict, type_check_only

import numpy as np
from numpy.typing import NDArray

from projpursuit._input.times import Series
from projpursuit._runtime import Run
from projpursuit._typing import FloatArray
from projpursuit.periods._options import SearchOptions
from projpursuit.smooth._options import Smoother

__all__ = [
    "compute_periodogram",
    "compute_search_range",
    "evaluate_series",
    "find_periods",
    "find_periods_by_group",
    "test_component",
]

@type_check_only
class Component(TypedDict):
    period: float
    period_error: float
    alternatives: list[float]
    amplitude: float
    phase: float
    is_known: bool
    terms: FloatArray
    variance_explained: float
    parameter_count: float
    spectrum: FloatArray

@type_check_only
class Periods(TypedDict):
    components: list[Component]
    trend: list[list[float]]
    epoch: float
    baseline: float
    frequency_range: tuple[float, float]
    is_constant: bool
    converged: bool

@type_check_only
class GroupResult(TypedDict):
    components: list[dict[str, object]]
    min_period: float | None
    converged: bool | None
    is_constant: bool
    n_missing: int
    failure: str | None

def compute_periodogram(
    series: Series, frequencies: FloatArray, method: tuple[str, int] | Smoother, run: Run
) -> FloatArray: ...
def compute_search_range(
    time: FloatArray, min_period: float | None, max_period: float | None
) -> tuple[float, float, float]: ...
def find_periods(series: Series, options: SearchOptions, run: Run) -> Periods: ...
def find_periods_by_group(
    series: Series, group_lengths: NDArray[np.uintp], options: SearchOptions, run: Run
) -> list[GroupResult]: ...
def test_component(
    series: Series,
    component: tuple[float, int],
    frequency_range: tuple[float, float],
    removed: tuple[int, float],
    correlated: bool,
    run: Run,
) -> float: ...
def evaluate_series(phase: FloatArray, terms: FloatArray) -> FloatArray: ...
