from typing import Literal

from projpursuit._runtime import Run
from projpursuit._typing import CodeArray, FloatArray, ImputerArrays, IntArray, TableValues

__all__ = [
    "fill_missing",
    "fit_column_maps",
    "fit_imputer",
    "fit_target_encodings",
    "invert_column_maps",
    "look_up_levels",
    "materialize_table",
]

def fit_column_maps(
    values: TableValues, clip: bool, transform: Literal["identity", "auto", "power"], run: Run
) -> FloatArray: ...
def materialize_table(values: TableValues) -> FloatArray: ...
def invert_column_maps(images: FloatArray, column_maps: FloatArray) -> FloatArray: ...
def fit_imputer(
    values: TableValues, has_missing: bool, use_mixture: bool, run: Run
) -> ImputerArrays: ...
def fill_missing(
    values: TableValues, incomplete: list[int], imputer: ImputerArrays, seed: int | None, run: Run
) -> FloatArray: ...
def fit_target_encodings(
    columns: list[tuple[CodeArray, int]],
    responses: FloatArray,
    weights: FloatArray | None,
    groups: IntArray | None,
    seed: int,
    run: Run,
) -> list[tuple[FloatArray, FloatArray]]: ...
def look_up_levels(codes: CodeArray, level_values: FloatArray) -> FloatArray: ...
