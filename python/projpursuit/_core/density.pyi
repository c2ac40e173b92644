from collections.abc import Callable
from typing import TypedDict, type_check_only

import numpy as np
from numpy.typing import NDArray

from projpursuit._runtime import Run
from projpursuit._typing import FloatArray, TableValues

__all__ = [
    "compute_log_density",
    "degaussianize_rows",
    "estimate_max_marginal_entropy",
    "fit_density",
    "gaussianize_rows",
    "invert_bound_maps",
    "sample_by_tempering",
    "sample_rows",
]

@type_check_only
class _BoundState(TypedDict):
    column: int
    edge: float
    softness: float
    anchor: float
    min_position: float

@type_check_only
class _ComponentState(TypedDict):
    weight: float
    mean: FloatArray
    whitening: FloatArray

@type_check_only
class _MemberState(TypedDict):
    bound_maps: list[_BoundState] | None
    mixture: list[_ComponentState] | None
    center: FloatArray
    scale: FloatArray
    whitening: FloatArray
    directions: FloatArray
    curve_origins: FloatArray
    curve_steps: FloatArray
    curve_lengths: NDArray[np.int64]
    curve_coefficients: FloatArray
    radial_map: FloatArray | None
    start: str | None
    log_integrals: FloatArray | None

@type_check_only
class _DensityFit(TypedDict):
    members: list[_MemberState]
    path: FloatArray
    reached_term_limit: bool
    normalization_error: float
    outliers: NDArray[np.uintp]
    resolution: FloatArray
    bounds: FloatArray
    bound_margins: FloatArray
    is_mostly_identical: bool
    merged_row_count: int
    dependent_columns: list[int]
    shrinkage: float | None

def fit_density(
    values: TableValues,
    weights: FloatArray | None,
    run: Run,
    *,
    method: str,
    start: str,
    backfit: bool,
    term_count: int | None,
    max_term_count: int,
    member_count: int,
    directions: FloatArray | None,
    exclude_outliers: bool,
    detect_bounds: bool,
    seed: int,
) -> _DensityFit: ...
def compute_log_density(
    state: _MemberState, values: TableValues, is_staged: bool, run: Run
) -> FloatArray: ...
def gaussianize_rows(state: _MemberState, values: TableValues, run: Run) -> FloatArray: ...
def degaussianize_rows(state: _MemberState, values: TableValues, run: Run) -> FloatArray: ...
def invert_bound_maps(bound_maps: list[_BoundState], rows: FloatArray, run: Run) -> FloatArray: ...
def sample_rows(state: _MemberState, count: int, seed: int, run: Run) -> FloatArray: ...
def sample_by_tempering(
    log_f: Callable[[FloatArray], FloatArray], dimension: int, count: int, seed: int, run: Run
) -> FloatArray: ...
def estimate_max_marginal_entropy(
    f_values: TableValues, g_values: TableValues, seed: int, run: Run
) -> tuple[float, FloatArray]: ...
