from collections.abc import Callable
from typing import Protocol, TypedDict, type_check_only

from projpursuit._runtime import Run
from projpursuit._typing import FloatArray, IntArray, TableValues
from projpursuit.regression._options import FitOptions

__all__ = ["fit_models", "merge_sums", "predict_outputs", "sum_partition"]

@type_check_only
class RidgeSum(Protocol):
    @property
    def center(self) -> FloatArray: ...
    @property
    def intercept(self) -> FloatArray: ...
    @property
    def directions(self) -> FloatArray: ...
    @property
    def knot_ranges(self) -> FloatArray: ...
    @property
    def coefficients(self) -> FloatArray: ...
    @property
    def loadings(self) -> FloatArray: ...

@type_check_only
class MemberArrays(TypedDict):
    term_count: int
    round_count: int
    converged: bool
    intercepts: FloatArray
    directions: FloatArray
    knot_ranges: FloatArray
    coefficients: FloatArray
    loadings: FloatArray
    training_losses: FloatArray
    held_out_losses: FloatArray
    term_importances: FloatArray
    column_importances: FloatArray

def fit_models(
    x: TableValues,
    y: TableValues,
    row_values: tuple[FloatArray | None, IntArray | None],
    source: tuple[int, Callable[[bytes], bytes]] | None,
    option_values: FitOptions,
    run: Run,
) -> tuple[FloatArray, FloatArray, list[MemberArrays]]: ...
def sum_partition(
    task: bytes,
    first_row: int,
    x: TableValues,
    y: TableValues,
    weights: FloatArray | None,
    run: Run,
) -> bytes: ...
def merge_sums(first: bytes, second: bytes) -> bytes: ...
def predict_outputs(x: TableValues, ridge_sum: RidgeSum, run: Run) -> FloatArray: ...
