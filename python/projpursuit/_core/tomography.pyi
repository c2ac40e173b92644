from typing import Literal, TypedDict, type_check_only

from projpursuit._runtime import Run
from projpursuit._typing import FloatArray, TableValues

__all__ = ["back_project", "project", "reconstruct"]

@type_check_only
class _Reconstruction(TypedDict):
    image: FloatArray
    residuals: FloatArray
    stop_reason: Literal["matched", "stalled", "sweep_limit"]
    center: float
    noise_level: float
    dead_bins: list[int]
    is_truncated: bool

def project(image: FloatArray, angles: FloatArray, bin_count: int, run: Run) -> FloatArray: ...
def back_project(sinogram: TableValues, angles: FloatArray, size: int, run: Run) -> FloatArray: ...
def reconstruct(
    sinogram: TableValues,
    weights: TableValues | None,
    angles: FloatArray,
    run: Run,
    *,
    method: str,
    bounds: tuple[float, float],
    size: int,
    circle: bool,
    center: float | None,
    noise_level: float | None,
    relaxation: float | None,
    tolerance: float,
    max_sweeps: int,
) -> _Reconstruction: ...
