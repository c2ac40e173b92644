from projpursuit._runtime import Run
from projpursuit._typing import FloatArray
from projpursuit.smooth._options import Smoother

__all__ = ["evaluate_polyline", "evaluate_spline", "evaluate_spline_derivative", "fit_smoother"]

type _TailPoints = tuple[tuple[float, float] | None, tuple[float, float] | None]

def fit_smoother(
    x: FloatArray,
    y: FloatArray,
    weights: FloatArray | None,
    period: float | None,
    options: Smoother,
    run: Run,
) -> tuple[
    FloatArray,
    FloatArray,
    FloatArray,
    tuple[float, float, FloatArray, _TailPoints, FloatArray | None, float] | None,
]: ...
def evaluate_polyline(
    x: FloatArray, y: FloatArray, period: float | None, queries: FloatArray, run: Run
) -> FloatArray: ...
def evaluate_spline(
    low: float,
    high: float,
    coefficients: FloatArray,
    period: float | None,
    queries: FloatArray,
    run: Run,
    tail_points: _TailPoints | None = None,
) -> FloatArray: ...
def evaluate_spline_derivative(
    low: float, high: float, coefficients: FloatArray, queries: FloatArray, run: Run
) -> FloatArray: ...
