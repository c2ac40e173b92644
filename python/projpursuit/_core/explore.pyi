from typing import TypedDict, type_check_only

import numpy as np
from numpy.typing import NDArray

from projpursuit._runtime import Run
from projpursuit._typing import FloatArray, TableValues
from projpursuit.explore._options import SearchSettings, TestSettings
from projpursuit.explore._results import ViewKind
from projpursuit.indices._base import IndexSpec

__all__ = [
    "bootstrap_views",
    "count_separated_directions",
    "find_distinct_rows",
    "find_views",
    "test_directions",
    "test_separation",
    "test_view",
]

@type_check_only
class _View(TypedDict):
    components: FloatArray
    index_value: float
    component_values: FloatArray
    start_count: int
    converged: bool
    kind: ViewKind

@type_check_only
class _Relation(TypedDict):
    column: int
    coefficients: FloatArray
    intercept: float
    residual_scale: float

@type_check_only
class _Rank(TypedDict):
    varying_count: int
    dimension: int
    rounding_count: int
    is_wide: bool

@type_check_only
class _ViewFit(TypedDict):
    center: FloatArray
    scale: FloatArray
    outliers: NDArray[np.uintp]
    rank: _Rank
    mostly_identical: bool
    views: list[_View]
    relations: list[_Relation]

@type_check_only
class _DirectionTests(TypedDict):
    components: FloatArray
    scale: FloatArray
    index_values: list[float]
    p_values: list[float]
    null_values: list[FloatArray]

@type_check_only
class _BootstrapResult(TypedDict):
    components: list[FloatArray]
    covariances: list[FloatArray]
    in_bag_values: list[float]
    out_of_bag_values: list[float]
    scale: FloatArray

def find_views(
    values: TableValues, index: IndexSpec, settings: SearchSettings, run: Run
) -> _ViewFit: ...
def find_distinct_rows(
    values: TableValues, index: IndexSpec, run: Run
) -> NDArray[np.uintp] | None: ...
def test_directions(
    values: TableValues,
    index: IndexSpec,
    settings: SearchSettings,
    test_settings: TestSettings,
    run: Run,
) -> _DirectionTests: ...
def test_separation(
    values: TableValues,
    index: IndexSpec,
    settings: SearchSettings,
    fitted_views: list[FloatArray],
    max_replicates: int,
    run: Run,
) -> tuple[_DirectionTests, FloatArray, int]: ...
def count_separated_directions(
    values: TableValues,
    index: IndexSpec,
    settings: SearchSettings,
    max_replicates: int,
    level: float,
    run: Run,
) -> int: ...
def test_view(
    values: TableValues,
    index: IndexSpec,
    settings: SearchSettings,
    test_settings: TestSettings,
    run: Run,
) -> float: ...
def bootstrap_views(
    values: TableValues,
    index: IndexSpec,
    settings: SearchSettings,
    reference: FloatArray,
    replicate_count: int,
    run: Run,
) -> _BootstrapResult: ...
