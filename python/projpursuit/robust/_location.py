"""Multivariate location by pursuit."""

from projpursuit._core import robust as core
from projpursuit._options import check_choice, check_number, resolve_seed
from projpursuit._preprocessing import PreprocessingOptions, read_training_data
from projpursuit._runtime import Run
from projpursuit._typing import Missing, Progress, RandomState, TableLike
from projpursuit.indices._resolve import IndexFunction, create_function_spec
from projpursuit.robust._options import EstimatorName
from projpursuit.robust._results import Location


def location(
    X: TableLike,
    estimator: EstimatorName | IndexFunction = "median",
    *,
    trim: float = 0.2,
    missing: Missing = "impute",
    random_state: RandomState = 0,
    n_threads: int | None = None,
    progress: Progress = "auto",
) -> Location:
    """Estimate location as `a * Q(X @ a)`, for the unit `a` that maximizes an estimator `Q`.

    This is Huber's Example 4.1. With the mean it gives the mean. With any other estimator, by his
    Proposition 4.3, it is unique and translation equivariant only if some point makes `Q` zero in
    every direction, as the center of a centrally symmetric sample does. Otherwise the
    result depends on the origin, and its error grows with the distance from it. For an equivariant
    robust location, use `StahelDonoho`.

    Parameters
    ----------
    X : table
        The rows.
    estimator : {"median", "trimmed_mean", "mean"} or callable
        A location estimator of a vector.
    trim : float
        The fraction trimmed from each tail for `"trimmed_mean"`.
    missing : {"impute", "error"}
        Whether missing values are filled from the other columns, or refused.
    random_state, n_threads, progress
        As for `ProjectionPursuit`.

    Examples
    --------
    >>> location([[1, 0], [3, 8], [2, 1]], "mean").location.round(6)
    array([2., 3.])
    """
    seed, options = (
        resolve_seed(random_state),
        PreprocessingOptions(missing=missing, allow_vector=True),
    )
    data = read_training_data({"X": X}, options, seed=seed, n_threads=n_threads, allow_sample=False)
    table = data.batch.table
    trims = {"median": 0.5, "trimmed_mean": check_number("trim", trim, 0, 0.5), "mean": 0.0}
    with Run(1 if callable(estimator) else n_threads, progress, "location") as run:
        direction, value = core.estimate_location(
            table.values,
            create_function_spec(estimator, per_axis=True)
            if callable(estimator)
            else trims[check_choice("estimator", estimator, trims)],
            seed,
            run,
        )
    return Location(
        value * direction, direction, value, tuple(table.schema.names), data.preprocessing
    )
