"""Degenerate tables for the stress test, and their properties computed without projpursuit."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from hypothesis import strategies as st

COLUMN_GENERATORS = {
    "normal": lambda rng, X: rng.normal(size=len(X)),
    "constant": lambda rng, X: np.full(len(X), 3.0),
    "binary": lambda rng, X: 1.0 * (rng.random(len(X)) < 0.3),
    "rounded": lambda rng, X: rng.normal(size=len(X)).round(),
    "single nonzero": lambda rng, X: 1.0 * (np.arange(len(X)) == 0),
    "cauchy": lambda rng, X: rng.standard_cauchy(len(X)),
    "clusters": lambda rng, X: rng.normal(size=len(X)) + 1e3 * (rng.random(len(X)) < 0.5),
    "outlier": lambda rng, X: rng.normal(size=len(X)) + 1e12 * (np.arange(len(X)) == 1),
    "collinear": lambda rng, X: X.sum(axis=1),
    "evenly spaced": lambda rng, X: np.arange(len(X)),
}


def compute_rank(X):
    """Return the rank of the standardized columns, ignoring the rounding of an offset of 1e9."""
    X = X[:, np.ptp(X, axis=0) > 0] if len(X) else X[:, :0]
    if not X.size:
        return 0
    shifted = (X - X[0]) / np.ptp(X, axis=0)
    return np.linalg.matrix_rank(shifted - shifted.mean(axis=0), rtol=1e-5)


def compute_inlier_rank(X):
    """Return the lowest rank that remains once a method has excluded isolated outliers.

    Those are the row that is 1e12 off, and any one other, such as a column's only nonzero value.
    """
    return min(compute_rank(np.delete(X, [index, 1 % len(X)], axis=0)) for index in range(len(X)))


@dataclass
class StressInput:
    """A numeric table `X`, a response `y`, and an optional `defect` that `table` adds to `X`."""

    X: np.ndarray
    y: np.ndarray
    defect: str | None = None

    @cached_property
    def table(self):
        """What a table method is given. Closed forms in `X` hold only if `defect` is None."""
        if self.defect == "missing":
            table = self.X.copy()
            table[-1, 0] = np.nan
            return table
        if self.defect == "text":
            levels = pl.Series("text", ["a", "b"]).gather(np.arange(self.row_count) % 2)
            return pl.DataFrame(self.X, orient="row").with_columns(levels)
        return self.X

    @property
    def row_count(self):
        return len(self.X)

    @cached_property
    def labels(self):
        """The tercile of `y`, with ties broken by row order."""
        return np.argsort(np.argsort(self.y, stable=True)) * 3 // self.row_count

    @cached_property
    def distinct_row_count(self):
        return len(np.unique(self.X, axis=0))

    @cached_property
    def varying_column_count(self):
        return int(np.count_nonzero(np.ptp(self.X, axis=0)))

    @cached_property
    def inlier_rank(self):
        return compute_inlier_rank(self.X)


@st.composite
def generate_inputs(draw, defects=()):
    row_count = draw(st.sampled_from([40, 150, 12, 5, 3, 2, 1]))
    generator_names = draw(
        st.lists(st.sampled_from(list(COLUMN_GENERATORS)), min_size=2, max_size=8)
    )
    rng, X = np.random.default_rng(draw(st.integers(0, 1000))), np.zeros((row_count, 0))
    for name in generator_names:
        X = np.c_[X, COLUMN_GENERATORS[name](rng, X)]
    duplicate_fraction = draw(st.sampled_from([0, 0, 0.6]))
    X[: int(row_count * duplicate_fraction)] = X[0]
    offset, scale = draw(st.sampled_from([0, 0, 1e9])), draw(st.sampled_from([1, 1, 1e-100, 1e100]))
    X = (X + offset) * scale
    return StressInput(X[:, :-1], X[:, -1], draw(st.sampled_from([None] * 10 + list(defects))))
