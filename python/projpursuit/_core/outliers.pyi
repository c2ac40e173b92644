from typing import TypedDict, type_check_only

from projpursuit._runtime import Run
from projpursuit._typing import FloatArray, TableValues

__all__ = [
    "compute_cutoff",
    "compute_outlyingness",
    "compute_squared_distances",
    "compute_subspace_contributions",
    "compute_subspace_distances",
    "explain_distances",
    "fit_robust_pca",
    "fit_stahel_donoho",
    "summarize_reference",
]

@type_check_only
class _Calibration(TypedDict):
    distribution: str
    parameters: FloatArray

@type_check_only
class _Scorer(TypedDict):
    column_centers: FloatArray
    column_scales: FloatArray
    location: FloatArray
    whitening_matrix: FloatArray
    reference: FloatArray | None
    variance_floors: FloatArray
    skew_adjusted: bool
    directions: FloatArray
    spreads: FloatArray
    inlier_center: FloatArray
    inlier_whitening_matrix: FloatArray

@type_check_only
class _StahelDonohoFit(TypedDict):
    scorer: _Scorer
    raw_location: FloatArray
    raw_scatter: FloatArray
    scatter: FloatArray
    deepest_point: FloatArray
    calibration: _Calibration
    reduced_rank: int | None
    mostly_identical: bool

@type_check_only
class _PcaCalibration(TypedDict):
    score: _Calibration
    orthogonal: _Calibration
    score_fraction: float
    orthogonal_fraction: float

@type_check_only
class _PcaFit(TypedDict):
    center: FloatArray
    components: FloatArray
    scales: FloatArray
    column_units: FloatArray
    variance_ratios: FloatArray
    calibration: _PcaCalibration
    column_scales: FloatArray
    mostly_identical: bool

def compute_cutoff(calibration: _Calibration, level: float) -> float: ...
def fit_stahel_donoho(
    values: TableValues,
    run: Run,
    *,
    weight_function: str,
    refit: bool,
    skew_adjusted: bool,
    seed: int,
) -> _StahelDonohoFit: ...
def compute_squared_distances(values: TableValues, scorer: _Scorer, run: Run) -> FloatArray: ...
def explain_distances(
    values: TableValues, scorer: _Scorer, run: Run
) -> tuple[FloatArray, FloatArray]: ...
def compute_outlyingness(
    values: TableValues, scorer: _Scorer, include_directions: bool, run: Run
) -> tuple[FloatArray, FloatArray]: ...
def summarize_reference(scorer: _Scorer, run: Run) -> tuple[FloatArray, FloatArray]: ...
def fit_robust_pca(
    values: TableValues,
    run: Run,
    *,
    component_count: int,
    scale: str,
    trim: float,
    refit: bool,
    standardize: bool,
    seed: int,
) -> _PcaFit: ...
def compute_subspace_distances(
    values: TableValues, subspace: tuple[FloatArray, ...], run: Run
) -> tuple[FloatArray, FloatArray]: ...
def compute_subspace_contributions(
    values: TableValues, subspace: tuple[FloatArray, ...], cutoffs: tuple[float, float], run: Run
) -> FloatArray: ...
