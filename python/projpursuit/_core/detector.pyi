from typing import Any

from projpursuit._core.outliers import _Calibration
from projpursuit._runtime import Run
from projpursuit._typing import FloatArray, TableValues

__all__ = ["compute_contributions", "compute_outlyingness", "fit_detector"]

def fit_detector(
    values: TableValues, seed: int, run: Run
) -> tuple[dict[str, Any], _Calibration, bool]: ...
def compute_outlyingness(values: TableValues, state: dict[str, Any], run: Run) -> FloatArray: ...
def compute_contributions(values: TableValues, state: dict[str, Any], run: Run) -> FloatArray: ...
