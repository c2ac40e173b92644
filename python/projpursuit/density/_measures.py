"""Divergences between two densities: Huber's (11.4), (11.5) and section 14."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from projpursuit import _plotting
from projpursuit._core.density import estimate_max_marginal_entropy
from projpursuit._display import Displayable
from projpursuit._input import Table, read_vector
from projpursuit._input.lazy import collect_together
from projpursuit._input.table import match_columns, open_table
from projpursuit._options import resolve_seed
from projpursuit._preprocessing import PreprocessingOptions, RawTable, fit_preprocessing
from projpursuit._runtime import Run
from projpursuit._typing import FloatArray, Missing, Progress, RandomState, TableLike, VectorLike

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MIN_ROW_COUNT = 20
"""The rows that each sample needs, in addition to two for each column."""


def relative_entropy(log_f: VectorLike, log_g: VectorLike) -> float:
    """Estimate `∫ f log(f / g)` from two normalised log densities at draws from `f`.

    Examples
    --------
    Unit normals one apart, for which it is 1/2:

    >>> x = np.random.default_rng(0).normal(size=100_000)
    >>> round(relative_entropy(-(x**2) / 2, -((x - 1) ** 2) / 2), 2)
    0.5
    """
    return float(-_compute_log_ratio(log_f, log_g).mean())


def hellinger_distance(log_f: VectorLike, log_g: VectorLike) -> float:
    """Estimate `∫ (√f - √g)²` from two normalised log densities at draws from `f`.

    This is Huber's form, between 0 and 2: twice the square of the metric.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=100_000)
    >>> round(hellinger_distance(-(x**2) / 2, -((x - 1) ** 2) / 2), 1)
    0.2
    """
    return max(float(2 - 2 * np.exp(_compute_log_ratio(log_f, log_g) / 2).mean()), 0.0)


@dataclass(frozen=True, eq=False)
class MarginalDivergence(Displayable):
    """The projection in which two distributions differ most.

    Attributes
    ----------
    value : float
        The relative entropy of the two marginals along `direction`.
    direction : ndarray of shape (n_columns,)
        In the units of the data. It gives the first sample unit variance.
    """

    value: float
    direction: FloatArray
    _names: list[str] = field(repr=False)
    _projections: tuple[FloatArray, FloatArray] = field(repr=False)

    def summary(self) -> pl.DataFrame:
        """Return the weight of each column in the direction."""
        return pl.DataFrame({"column": self._names, "direction": self.direction})

    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        """Draw the two samples along the direction."""
        ax = _plotting.get_axes(ax)
        _plotting.draw_histograms(ax, self._projections, ["F", "G"], density=True)
        ax.set_xlabel("projection")
        return ax


def max_marginal_relative_entropy(
    F: TableLike,
    G: TableLike,
    *,
    missing: Missing = "impute",
    random_state: RandomState = 0,
    n_threads: int | None = None,
    progress: Progress = "auto",
) -> MarginalDivergence:
    """Estimate the greatest relative entropy between projections of two samples.

    It is at most the relative entropy of `F`'s density from `G`'s, and zero only if they are equal.
    The direction is optimized on half of each sample and evaluated on the other half, and then the
    halves are swapped. Kernel estimates smooth the marginals, so large values are underestimated.

    Parameters
    ----------
    F, G : table
        The samples. The columns of `G` are matched to the numeric columns of `F`.
    missing : {"impute", "error"}
        Whether to fill missing values or refuse them. Each sample is imputed from its own rows.
    random_state, n_threads, progress
        As for `PursuitDensity`.

    Examples
    --------
    >>> F, G = np.random.default_rng(0).normal(size=(2, 20_000, 3))
    >>> G[:, 1] += 1
    >>> result = max_marginal_relative_entropy(F, G)
    >>> round(result.value, 1), int(abs(result.direction).argmax())
    (0.5, 1)
    """
    seed = resolve_seed(random_state)
    f_table, g_table = _read_samples(F, G, missing, seed, n_threads)
    min_row_count = MIN_ROW_COUNT + 2 * f_table.shape[1]
    if min(f_table.shape[0], g_table.shape[0]) < min_row_count:
        raise ValueError(
            f"F and G need at least {min_row_count} rows each;"
            f" F has {f_table.shape[0]} and G has {g_table.shape[0]}"
        )
    f_rows, g_rows = f_table.to_numpy(), g_table.to_numpy()
    center = np.median(f_rows, axis=0)
    scale = np.maximum(np.ptp(f_rows, axis=0), 1e-6 * np.ptp(g_rows, axis=0))
    scale[scale == 0] = 1
    f_rows, g_rows = ((rows - center) / scale for rows in (f_rows, g_rows))
    with Run(n_threads, progress, "max_marginal_relative_entropy") as run:
        value, direction = estimate_max_marginal_entropy(f_rows, g_rows, seed, run)
    direction *= np.sign(direction[np.abs(direction).argmax()])
    f_projection, g_projection = (
        rows[_plotting.sample_plot_rows(len(rows))] @ direction for rows in (f_rows, g_rows)
    )
    projections = (f_projection, g_projection)
    return MarginalDivergence(value, direction / scale, f_table.schema.names, projections)


def _read_samples(
    F: TableLike, G: TableLike, missing: Missing, seed: int, n_threads: int | None
) -> tuple[Table, Table]:
    """Preprocess each sample separately: a common imputer would shrink their difference."""
    options = PreprocessingOptions(missing=missing, preserve_ties=True)

    def preprocess_sample(sample: object, name: str, seed: int) -> Table:
        raw = RawTable.from_container(sample, options, name)
        return fit_preprocessing(raw, options, seed=seed, n_threads=n_threads, name=name)[1]

    f_table = preprocess_sample(F, "F", seed)
    g_columns = match_columns(open_table(G, "G"), f_table.schema, "G", "the comparison with F")
    g_table = preprocess_sample(g_columns, "G", seed ^ 1)
    if g_table.shape[1] != f_table.shape[1]:
        raise ValueError(f"G has {g_table.shape[1]} usable columns; F has {f_table.shape[1]}")
    return f_table, g_table


def _compute_log_ratio(log_f: VectorLike, log_g: VectorLike) -> FloatArray:
    """Return `log(g / f)`."""
    inputs = collect_together(log_f=log_f, log_g=log_g)
    log_f_values = read_vector(inputs["log_f"], "log_f")
    return read_vector(inputs["log_g"], "log_g", length=len(log_f_values)) - log_f_values
