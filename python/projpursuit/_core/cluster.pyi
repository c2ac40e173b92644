from typing import TypedDict, type_check_only

from projpursuit._core.explore import _Rank
from projpursuit._runtime import Run
from projpursuit._typing import FloatArray, IntArray, TableValues
from projpursuit.cluster._mixture import Mixture

__all__ = ["build_tree", "predict_labels", "predict_probabilities"]

@type_check_only
class _Split(TypedDict):
    parent: int
    center: FloatArray
    direction: FloatArray
    scale: FloatArray
    threshold: float
    evidence: float
    p_value: float | None

@type_check_only
class _Mixture(TypedDict):
    center: list[float]
    projection: FloatArray
    log_factors: list[float]
    means: list[list[float]]
    whitening: list[FloatArray]
    degrees_of_freedom: float

@type_check_only
class _ClusterTree(TypedDict):
    labels: IntArray
    centers: list[list[float]]
    covariances: list[FloatArray]
    splits: list[_Split]
    mixture: _Mixture | None
    rank: _Rank
    repeated_count: int
    mostly_identical: bool

def build_tree(
    values: TableValues,
    cluster_count: int | None,
    level: float,
    min_cluster_size: int,
    seed: int,
    run: Run,
) -> _ClusterTree: ...
def predict_labels(values: TableValues, mixture: Mixture, run: Run) -> IntArray: ...
def predict_probabilities(values: TableValues, mixture: Mixture, run: Run) -> FloatArray: ...
