"""The most different projection of two samples."""

import numpy as np

from projpursuit import _plotting
from projpursuit._core import robust as core
from projpursuit._input import Table
from projpursuit._options import check_choice, check_integer, resolve_seed
from projpursuit._preprocessing import PreprocessingOptions
from projpursuit._preprocessing.pooling import fit_pooled_preprocessing
from projpursuit._runtime import Run
from projpursuit._typing import Missing, Progress, RandomState, TableLike
from projpursuit.robust._options import Difference
from projpursuit.robust._results import TwoSampleTest


def two_sample_test(
    X: TableLike,
    Y: TableLike,
    *,
    difference: Difference = "distribution",
    n_permutations: int = 999,
    missing: Missing = "impute",
    random_state: RandomState = 0,
    n_threads: int | None = None,
    progress: Progress = "auto",
) -> TwoSampleTest:
    """Test whether two samples have one distribution, along the direction where they differ most.

    The search is repeated for every permutation, so the p-value accounts for it. Imputation and
    clipping are fitted to the pooled rows, without regard to their sample, so it remains exact.

    Parameters
    ----------
    X, Y : table
        The samples. Named columns are matched by name.
    difference : {"distribution", "location", "scale"}
        What is maximized, for a projection of unit variance over both samples: the L2 distance of
        the two kernel density estimates; the distance of the means, which ranks samples as
        Hotelling's test does; or the absolute log ratio of the standard deviations.
    n_permutations : int
        The maximum number of permutations. The smallest p-value is `1 / (1 + n_permutations)`.
        They stop early if the p-value is clearly large, or provably below that smallest one.
    missing : {"impute", "error"}
        Whether missing values are filled from the other columns, or refused.
    random_state, n_threads, progress
        As for `ProjectionPursuit`.

    Examples
    --------
    The same means and covariances, but two clusters in the last column of `Y`:

    >>> import numpy as np
    >>> X, Y = np.random.default_rng(0).normal(size=(2, 300, 3))
    >>> Y[:, 2] = np.sign(Y[:, 2])
    >>> test = two_sample_test(X, Y, n_permutations=199)
    >>> test.p_value, int(test.loadings.argmax())
    (0.005, 2)
    """
    seed = resolve_seed(random_state)
    options = PreprocessingOptions(missing=missing, clip=True, allow_vector=True)
    preprocessing, table, first_row_count = fit_pooled_preprocessing(
        X, Y, options, seed=seed, n_threads=n_threads
    )
    with Run(n_threads, progress, "two_sample_test") as run:
        result = core.run_two_sample_test(
            table.values,
            first_row_count,
            check_choice("difference", difference, Difference),
            check_integer("n_permutations", n_permutations, 1, 10**7),
            seed,
            run,
        )
    if (rank := result["rank"]) < table.shape[1]:
        preprocessing = preprocessing._add_note(
            f"{table.shape[1]:,} columns reduced to rank {rank:,}"
        )
    plot_rows = _plotting.sample_plot_rows(table.shape[0])
    scores = (table.take(plot_rows).to_numpy() - result["center"]) @ result["direction"]
    return TwoSampleTest(
        statistic=result["statistic"],
        p_value=result["p_value"],
        direction=result["direction"],
        loadings=result["direction"] * result["column_scales"],
        null_statistics=result["null_values"],
        n_outliers=_count_clipped_rows(table),
        columns=tuple(table.schema.names),
        preprocessing=preprocessing,
        _plot_scores=[scores[plot_rows < first_row_count], scores[plot_rows >= first_row_count]],
    )


def _count_clipped_rows(table: Table) -> int:
    columns = table.stored if isinstance(table.stored, list) else table.stored.T
    is_clipped = np.zeros(table.shape[0], dtype=bool)
    for values, (low, high) in zip(columns, np.asarray(table.column_maps)[:, :2], strict=True):
        is_clipped |= (values < low) | (values > high)
    return int(np.count_nonzero(is_clipped))
