"""Projection pursuit approximation of a density that is known up to a constant."""

from collections.abc import Callable
from dataclasses import dataclass, field
from numbers import Integral
from typing import TYPE_CHECKING, Literal

import numpy as np
import polars as pl

from projpursuit._core.density import sample_by_tempering
from projpursuit._display import Displayable
from projpursuit._input import read_vector
from projpursuit._options import check_integer, resolve_seed
from projpursuit._runtime import Run
from projpursuit._typing import FloatArray, Progress, RandomState, TableLike, VectorLike
from projpursuit.density._estimator import PursuitDensity
from projpursuit.density._measures import (
    hellinger_distance,
    max_marginal_relative_entropy,
    relative_entropy,
)
from projpursuit.density._options import Method

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from projpursuit._rowwise import Columns

MAX_DIMENSION = 100
MAX_DRAW_COUNT = 10_000_000


@dataclass(frozen=True, eq=False)
class DensityApproximation(Displayable):
    """A normalised approximation `g` to a density `f`. Calling it gives `log g` at each row.

    Attributes
    ----------
    directions : ndarray of shape (n_terms, n_dimensions)
    relative_entropy : ndarray of shape (n_terms + 1,)
        `∫ f log(f / g)` before any term and after each.
    hellinger_distance : ndarray of shape (n_terms + 1,)
        `∫ (√f - √g)²`, likewise.
    max_marginal_relative_entropy : float
        The largest decrease in relative entropy that one more exact term could give.
    log_normalizer : float
        The logarithm of the integral of the given function: for a posterior, the evidence.
    """

    directions: FloatArray
    relative_entropy: FloatArray
    hellinger_distance: FloatArray
    max_marginal_relative_entropy: float
    log_normalizer: float
    _model: PursuitDensity = field(repr=False)

    def __call__(self, X: TableLike) -> FloatArray:
        """Return the log density at each row."""
        return self._model.score_samples(X)

    def expr(self, *columns: "Columns") -> pl.Expr:
        """Return the log density as a Polars expression, as a model's `expr` does."""
        return self._model.expr(*columns)

    def sample(self, n_samples: int = 1, random_state: RandomState = 0) -> FloatArray:
        """Return random rows."""
        return self._model.sample(n_samples, random_state)

    def summary(self) -> pl.DataFrame:
        """Return the errors before any term and after each."""
        return pl.DataFrame(
            {
                "terms": np.arange(len(self.relative_entropy)),
                "relative_entropy": self.relative_entropy,
                "hellinger_distance": self.hellinger_distance,
            }
        )

    def plot(self, *, terms: range = range(8), ax: "Axes | None" = None) -> "Axes":
        """Draw the marginals of `f`, as the data, against those of `g` along each direction."""
        return self._model.plot(terms=terms, ax=ax)


def approximate_density(
    log_f: Callable[[FloatArray], VectorLike],
    center: int | VectorLike,
    *,
    scale: float | VectorLike = 1.0,
    method: Method = "synthetic",
    n_terms: Literal["auto"] | int = "auto",
    n_draws: int = 40_000,
    random_state: RandomState = 0,
    n_threads: int | None = None,
    progress: Progress = "auto",
) -> DensityApproximation:
    """Approximate a known density, such as a posterior, by a normal times ridge factors.

    The integrals of Huber's section 13 are taken over draws from `f`, made by sequential Monte
    Carlo. Half of them fit the terms, and the other half measure the errors.

    Parameters
    ----------
    log_f : callable
        Takes a matrix with a point in each row, and returns the log density at each, up to a
        constant; `-inf` outside the support. It is called on one thread, some hundreds of times.
    center : vector or int
        A point in or near the high-density region; or the number of dimensions, for the origin.
    scale : float or vector
        The approximate spread of the density around `center`. Overestimate it if in doubt: too
        small a value can miss a separate mode.
    method : {"synthetic", "analytic", "gaussianize", "product"}
        As in `PursuitDensity`.
    n_terms : "auto" or int
        `"auto"` stops when the log likelihood of held-out draws no longer improves.
    n_draws : int
        More draws resolve finer detail, and measure the errors more precisely.
    random_state : int, Generator or None
    n_threads : int, optional
    progress : "auto" or bool

    Examples
    --------
    >>> def log_banana(x):
    ...     return -(x[:, 0] ** 2) / 2 - (x[:, 1] - x[:, 0] ** 2 / 2) ** 2 / 2
    >>> result = approximate_density(log_banana, [0, 0])
    >>> result.relative_entropy[[0, -1]].round(1)
    array([0.2, 0. ])
    >>> round(result.log_normalizer, 1)  # log 2π
    1.8
    """
    if not callable(log_f):
        raise TypeError(f"log_f must be a function of a matrix of points; got {log_f!r}")
    origin, scales = _read_center_and_scale(center, scale)
    dimension = len(origin)
    half_count = check_integer("n_draws", n_draws, max(1000, 50 * dimension), MAX_DRAW_COUNT) // 2
    generator = np.random.default_rng(resolve_seed(random_state))

    with Run(n_threads, progress, "approximate_density") as run:
        draws = origin + scales * sample_by_tempering(
            lambda points: _call_log_density(log_f, origin + scales * points),
            dimension,
            2 * half_count,
            resolve_seed(generator),
            run,
        )
    model = PursuitDensity(
        method,
        n_terms=n_terms,
        n_estimators=1,
        backfit=False,
        outliers="keep",
        bounds=None,
        missing="error",
        random_state=resolve_seed(generator),
        n_threads=n_threads,
        progress=progress,
    ).fit(draws[:half_count])

    f_draws, g_draws = draws[half_count:], model.sample(half_count, generator)
    log_f_values = _call_log_density(log_f, f_draws)
    stages = model.estimators_[0].staged_score_samples(f_draws)
    # Geometric bridge sampling: two estimates of ∫ √(fg), each with a finite variance.
    log_normalizer = float(
        np.logaddexp.reduce((_call_log_density(log_f, g_draws) - model.score_samples(g_draws)) / 2)
        - np.logaddexp.reduce((stages[:, -1] - log_f_values) / 2)
    )
    log_f_values = log_f_values - log_normalizer
    residual_divergence = max_marginal_relative_entropy(
        f_draws, g_draws, random_state=generator, n_threads=n_threads
    )
    entropies = [max(relative_entropy(log_f_values, log_g), 0.0) for log_g in stages.T]
    distances = [hellinger_distance(log_f_values, log_g) for log_g in stages.T]
    return DensityApproximation(
        directions=model.estimators_[0].directions_,
        relative_entropy=np.array(entropies),
        hellinger_distance=np.array(distances),
        max_marginal_relative_entropy=residual_divergence.value,
        log_normalizer=log_normalizer,
        _model=model,
    )


def _read_center_and_scale(
    center: int | VectorLike, scale: float | VectorLike
) -> tuple[FloatArray, FloatArray]:
    if isinstance(center, Integral):
        center = np.zeros(check_integer("the number of dimensions", center, 1, MAX_DIMENSION))
    origin = read_vector(center, "center")
    dimension = check_integer("the number of dimensions", len(origin), 1, MAX_DIMENSION)
    scales = read_vector(
        np.full(dimension, scale) if np.isscalar(scale) else scale, "scale", length=dimension
    )
    if (scales <= 0).any():
        raise ValueError(f"scale must be positive; got {scales.min()}")
    return origin, scales


def _call_log_density(log_f: Callable[[FloatArray], VectorLike], points: FloatArray) -> FloatArray:
    """Call `log_f` on a copy of `points`, which it may overwrite, and validate its result."""
    values = np.asarray(log_f(points.copy()), dtype=np.float64)
    if values.shape not in ((len(points),), (len(points), 1)):
        raise ValueError(
            f"log_f must return one number for each row; given a matrix of shape {points.shape},"
            f" it returned the shape {values.shape}"
        )
    values = values.reshape(-1)
    if (invalid_rows := np.flatnonzero(~(values < np.inf))).size:
        row = invalid_rows[0]
        raise ValueError(
            f"log_f returned {values[row]} at {points[row].tolist()}; it must return a finite"
            " number, or -inf outside the support"
        )
    return values
