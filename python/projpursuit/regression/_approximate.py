"""The abstract version of regression (Huber 1985, §9): ridge sums for a known function."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Literal

import numpy as np

from projpursuit._display import Displayable
from projpursuit._input import Schema, read_table, read_vector
from projpursuit._options import check_choice, check_integer, check_number, resolve_seed
from projpursuit._plotting import sample_plot_rows
from projpursuit._runtime import Run
from projpursuit._typing import FloatArray, Progress, RandomState, TableLike, VectorLike
from projpursuit.regression._fitting import fit_ridge_sums
from projpursuit.regression._options import Backfit, check_fit_options
from projpursuit.regression._plots import plot_terms
from projpursuit.regression._results import (
    FitResult,
    RidgeFunction,
    compute_unit_loadings,
    create_summary_frame,
    normalize_importances,
)
from projpursuit.smooth._options import create_smoother

if TYPE_CHECKING:
    import polars as pl
    from matplotlib.axes import Axes

    from projpursuit._rowwise import Columns

type Sampler = Callable[[np.random.Generator, int], TableLike]

# The limit on points times variables: 1.6 GB.
MAX_VALUES = 200_000_000


@dataclass(frozen=True, eq=False)
class FunctionApproximation(Displayable):
    """A sum of ridge functions. Call it on a table of points.

    Attributes
    ----------
    n_terms : int
    errors : ndarray of shape (n_terms + 1,)
        `errors[m]` is the root mean square error of the fit of `m` terms, under the measure, on
        points that were not fitted. `errors[0]` is the function's standard deviation.
    center : ndarray of shape (n_features,)
    directions : ndarray of shape (n_terms, n_features)
    ridge_functions : tuple of RidgeFunction
        Functions of `(x - center) @ directions.T`.
    intercept : float
    """

    n_terms: int
    errors: FloatArray
    center: FloatArray = field(repr=False)
    directions: FloatArray = field(repr=False)
    ridge_functions: tuple[RidgeFunction, ...] = field(repr=False)
    intercept: float = field(repr=False)
    _result: FitResult = field(repr=False)
    _schema: Schema = field(repr=False)
    _plot_points: tuple[FloatArray, FloatArray] = field(repr=False)

    def __call__(self, X: TableLike, n_terms: int | None = None) -> FloatArray:
        """Return the approximation at each row of `X`; with `n_terms`, that with fewer terms."""
        term_count = (
            self.n_terms if n_terms is None else check_integer("n_terms", n_terms, 0, self.n_terms)
        )
        table = read_table(X, schema=self._schema, owner="the approximation")
        with Run() as run:
            return (
                self._result.get_ridge_sum(term_count)
                .predict_outputs(table.values, run)
                .reshape(-1)
            )

    def expr(self, *columns: "Columns") -> "pl.Expr":
        """Return the approximation as a Polars expression, as a model's `expr` does."""
        from projpursuit._rowwise import create_table_expression

        return create_table_expression(self, self._schema, columns).alias("prediction")

    def summary(self) -> "pl.DataFrame":
        """Return a row for each variable: its importance, and its loading in each term."""
        importances = normalize_importances(self._result.members[0].column_importances)
        loadings = compute_unit_loadings(self.directions, self._result.scale)
        return create_summary_frame(self._schema.names, loadings, importances)

    def plot(self, term: int | None = None, *, ax: "Axes | None" = None) -> "Axes":
        """Draw the ridge functions, or one of them, over their partial residuals."""
        x, y = self._plot_points
        residuals = np.broadcast_to((y - self(x))[:, None], (len(y), self.n_terms))
        loadings = compute_unit_loadings(self.directions, self._result.scale)
        return plot_terms(
            self._result.get_ridge_sum(self.n_terms),
            loadings,
            self._schema.names,
            term,
            ax,
            x=x,
            residuals=residuals,
        )


def approximate_function(
    f: Callable[[FloatArray], VectorLike],
    n_features: int | None = None,
    *,
    measure: Literal["uniform", "normal"] | Sampler = "uniform",
    bounds: VectorLike | TableLike | None = None,
    n_terms: int | Literal["auto"] = "auto",
    max_terms: int = 10,
    tolerance: float = 1e-3,
    backfit: Backfit = "directions",
    n_points: int = 10_000,
    random_state: RandomState = 0,
    n_threads: int | None = None,
    progress: Progress = "auto",
) -> FunctionApproximation:
    """Approximate a known function by a sum of ridge functions, in mean square under a measure.

    Parameters
    ----------
    f : callable
        Takes an array of shape (n, n_features) and returns n values.
    n_features : int, optional
        The number of variables, unless `bounds` or a sampler determines it.
    measure : "uniform", "normal" or callable
        Uniform on `bounds`, standard normal, or a sampler: `measure(generator, n)` gives n points.
    bounds : (low, high), or one such pair for each variable
        By default the unit cube.
    n_terms : "auto" or int
        "auto" adds terms until the error is within `tolerance`, or there are `max_terms`.
    max_terms : int
    tolerance : float
        The target error, as a fraction of the function's standard deviation.
    backfit : {"directions", "functions", "none"}
        What is refitted in the earlier terms. "none" is the greedy expansion.
    n_points : int
        The number of points drawn for fitting. The same number is drawn to estimate `errors`.
    random_state : int, generator or None
    n_threads : int, optional
    progress : "auto" or bool

    Returns
    -------
    FunctionApproximation

    Examples
    --------
    >>> import projpursuit as pp
    >>> product = pp.approximate_function(lambda x: x[:, 0] * x[:, 1], 2, bounds=(-1, 1))
    >>> product.n_terms, product([[0.5, 0.5]]).round(3)
    (2, array([0.25]))
    """
    options = check_fit_options(
        n_terms=n_terms,
        max_terms=max_terms,
        smoother=create_smoother("spline"),
        optimizer="auto",
        backfit=backfit,
        seed=resolve_seed(random_state),
        converge_every_size=True,
    )
    tolerance = check_number("tolerance", tolerance, 0, 1)
    n_points = check_integer("n_points", n_points, 10, MAX_VALUES // 2)
    sampler = _create_sampler(measure, bounds, n_features, 2 * n_points)
    table = read_table(
        sampler(np.random.default_rng(options.seed), 2 * n_points), name="the sample"
    )
    if table.shape[0] != 2 * n_points or n_features not in (None, table.shape[1]):
        expected = 2 * n_points, n_features or table.shape[1]
        raise ValueError(f"the sample has shape {table.shape}, not {expected}")
    x = table.to_numpy()
    y = read_vector(f(x.copy()), "the result of f", length=len(x))
    # Split into even and odd points, in case a sampler returns them sorted.
    (x_train, y_train), (x_test, y_test) = [(x[k::2].copy(), y[k::2].copy()) for k in (0, 1)]
    if options.n_terms is None:
        options = replace(options, n_terms=options.max_terms, target_loss=tolerance**2 / 2)
    with Run(n_threads, progress, "approximate_function") as run:
        result = fit_ridge_sums(x_train, y_train[:, None], None, options, run)
        path = [result.get_ridge_sum(count) for count in range(result.members[0].term_count + 1)]
        errors = [_compute_rms(y_test - step.predict_outputs(x_test, run)[:, 0]) for step in path]
    ridge_sum, plot_rows = path[-1], sample_plot_rows(n_points)
    return FunctionApproximation(
        n_terms=len(path) - 1,
        errors=np.array(errors),
        center=result.center,
        directions=ridge_sum.directions,
        ridge_functions=ridge_sum.create_ridge_functions(),
        intercept=float(ridge_sum.intercept[0]),
        _result=result,
        _schema=table.schema,
        _plot_points=(x_test[plot_rows], y_test[plot_rows]),
    )


def _compute_rms(values: FloatArray) -> float:
    """Return the root mean square. Scaling by the maximum prevents overflow."""
    largest = float(np.abs(values).max())
    return largest and largest * float(np.sqrt(np.mean((values / largest) ** 2)))


def _create_sampler(
    measure: Literal["uniform", "normal"] | Sampler,
    bounds: VectorLike | TableLike | None,
    n_features: int | None,
    n_points: int,
) -> Sampler:
    if bounds is not None and measure != "uniform":
        raise ValueError("bounds requires measure='uniform'")
    if callable(measure):
        return measure
    check_choice("measure", measure, ("uniform", "normal"))
    limits = np.asarray((0, 1) if bounds is None else bounds, dtype=np.float64)
    if n_features is None and limits.ndim != 2:
        raise ValueError("pass n_features, or bounds with a pair for each variable")
    variable_count = check_integer(
        "n_features", len(limits) if n_features is None else n_features, 1, MAX_VALUES // n_points
    )
    if (
        limits.shape not in ((2,), (variable_count, 2))
        or not np.isfinite(limits).all()
        or (limits[..., 0] >= limits[..., 1]).any()
    ):
        raise ValueError(
            f"bounds must be a finite pair (low, high) with low < high, or"
            f" {variable_count} such pairs"
        )
    if measure == "normal":
        return lambda generator, n: generator.standard_normal((n, variable_count))
    return lambda generator, n: generator.uniform(
        limits[..., 0], limits[..., 1], (n, variable_count)
    )
