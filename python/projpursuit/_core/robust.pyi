from typing import TypedDict, type_check_only

import numpy as np
from numpy.typing import NDArray

from projpursuit._runtime import Run
from projpursuit._typing import FloatArray, IntArray, TableValues
from projpursuit.indices._base import IndexSpec

__all__ = [
    "compute_class_log_odds",
    "estimate_location",
    "find_rotation",
    "fit_blocks",
    "fit_splits",
    "predict_classes",
    "run_two_sample_test",
]

@type_check_only
class _PairwiseSplits(TypedDict):
    center: FloatArray
    column_scales: FloatArray
    directions: FloatArray
    thresholds: FloatArray
    separations: FloatArray

@type_check_only
class _TwoSampleResult(TypedDict):
    statistic: float
    p_value: float
    null_values: FloatArray
    direction: FloatArray
    center: FloatArray
    column_scales: FloatArray
    rank: int

@type_check_only
class _BlockFit(TypedDict):
    center: FloatArray
    column_scales: FloatArray
    directions: FloatArray
    dependences: FloatArray
    outliers: NDArray[np.uintp]
    reduced_ranks: list[int | None]
    mostly_identical: bool
    converged: bool

def fit_splits(
    values: TableValues, labels: IntArray, criterion: str, seed: int, run: Run
) -> _PairwiseSplits: ...
def predict_classes(
    values: TableValues, splits: tuple[list[float], FloatArray, list[float], list[float]], run: Run
) -> NDArray[np.uintp]: ...
def compute_class_log_odds(
    values: TableValues, splits: tuple[list[float], FloatArray, list[float], list[float]], run: Run
) -> FloatArray: ...
def run_two_sample_test(
    values: TableValues,
    first_row_count: int,
    difference: str,
    permutation_count: int,
    seed: int,
    run: Run,
) -> _TwoSampleResult: ...
def fit_blocks(
    values: TableValues,
    block_sizes: list[int],
    links: list[tuple[int, int]],
    dependence: str,
    seed: int,
    run: Run,
) -> _BlockFit: ...
def find_rotation(
    loadings: FloatArray, method: str, normalize: bool, seed: int, run: Run
) -> FloatArray: ...
def estimate_location(
    values: TableValues, estimator: float | IndexSpec, seed: int, run: Run
) -> tuple[FloatArray, float]: ...
