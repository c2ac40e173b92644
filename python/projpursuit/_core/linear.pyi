from projpursuit._runtime import Run
from projpursuit._typing import FloatArray, TableValues

__all__ = ["all_finite", "project"]

def all_finite(values: FloatArray) -> bool: ...
def project(
    values: TableValues, center: FloatArray, directions: FloatArray, by_column: bool, run: Run
) -> FloatArray: ...
