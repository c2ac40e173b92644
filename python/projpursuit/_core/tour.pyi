from typing import TypedDict, type_check_only

from projpursuit._core.explore import _Rank
from projpursuit._runtime import Run
from projpursuit._typing import FloatArray, TableValues
from projpursuit.explore._options import SearchSettings
from projpursuit.indices._base import IndexSpec

__all__ = ["build_grand_tour", "build_guided_tour", "build_planned_tour"]

@type_check_only
class _Tour(TypedDict):
    center: FloatArray
    scale: FloatArray
    frames: FloatArray
    keyframe_indices: list[int]
    index_values: FloatArray
    rank: _Rank
    outlier_count: int

def build_grand_tour(
    values: TableValues,
    view_count: int,
    keep_correlations: bool,
    settings: SearchSettings,
    max_step: float,
    run: Run,
) -> _Tour: ...
def build_planned_tour(
    values: TableValues,
    bases: list[FloatArray],
    settings: SearchSettings,
    max_step: float,
    run: Run,
) -> _Tour: ...
def build_guided_tour(
    values: TableValues,
    index: IndexSpec,
    start: FloatArray | None,
    settings: SearchSettings,
    max_step: float,
    run: Run,
) -> _Tour: ...
