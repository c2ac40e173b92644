"""The results of a density fit: an ensemble member, and the sample of training rows."""

import itertools
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from projpursuit._core import density as _core
from projpursuit._input import Table, read_table
from projpursuit._options import resolve_seed
from projpursuit._preprocessing import Preprocessing
from projpursuit._runtime import Run
from projpursuit._typing import BoolArray, FloatArray, RandomState, TableLike
from projpursuit.density._options import check_sample_count
from projpursuit.density._support import Support

if TYPE_CHECKING:
    import polars as pl

    from projpursuit._core.density import _MemberState
    from projpursuit._rowwise import Columns


@dataclass(frozen=True, eq=False)
class RowSample:
    """The rows that a plot draws, and over which the summary averages."""

    values: FloatArray
    weights: FloatArray
    is_outlier: BoolArray


@dataclass(frozen=True, eq=False)
class RidgeDensity:
    """A normalised density made of ridge terms: one of `PursuitDensity.estimators_`.

    Examples
    --------
    >>> import numpy as np
    >>> import projpursuit as pp
    >>> X = np.random.default_rng(0).exponential(size=(500, 2))
    >>> member = pp.PursuitDensity().fit(X).estimators_[0]
    >>> np.allclose(member.degaussianize(member.gaussianize(X)), X)
    True
    """

    _state: "_MemberState" = field(repr=False)
    _preprocessing: Preprocessing = field(repr=False)
    _n_threads: int | None = field(repr=False)
    _support: Support = field(repr=False)

    @property
    def center_(self) -> FloatArray:
        """The center of the start density."""
        return self._state["center"]

    @property
    def loadings_(self) -> FloatArray:
        """The directions on columns of unit robust scale. Each row's largest is positive."""
        directions = self._state["directions"]
        loadings: FloatArray = directions @ self._state["whitening"][: directions.shape[1]]
        loadings[loadings.max(axis=1) < -loadings.min(axis=1)] *= -1
        return loadings

    @property
    def directions_(self) -> FloatArray:
        """A row for each term, in the units of the data and in the order of fitting.

        Under `"gaussianize"`, a direction applies to the rows after all earlier maps.
        """
        return self.loadings_ / self._state["scale"]

    @property
    def n_terms_(self) -> int:
        """The number of terms."""
        return len(self._state["directions"])

    @property
    def n_components_(self) -> int:
        """The number of normal densities in the start."""
        return len(self._state["mixture"] or [None])

    def score_samples(self, X: TableLike) -> FloatArray:
        """Return the log density at each row."""
        with Run(self._n_threads) as run:
            return self._compute_log_density(self._read_table(X), run)[:, 0]

    def expr(self, *columns: "Columns") -> "pl.Expr":
        """Return `score_samples` as a Polars expression, as a model's `expr` does."""
        from projpursuit._rowwise import create_table_expression

        return create_table_expression(self.score_samples, self._preprocessing, columns).alias(
            "score_samples"
        )

    def staged_score_samples(self, X: TableLike) -> FloatArray:
        """Return the log density at each row, in a column for each number of terms from 0."""
        with Run(self._n_threads) as run:
            return self._compute_log_density(self._read_table(X), run, is_staged=True)

    def sample(self, n_samples: int = 1, random_state: RandomState = 0) -> FloatArray:
        """Return random rows."""
        count = check_sample_count(n_samples, len(self.center_))
        with Run(self._n_threads) as run:
            return self._sample_rows(count, resolve_seed(random_state), run)

    def gaussianize(self, X: TableLike) -> FloatArray:
        """Map rows to coordinates in which the density is standard normal.

        Only the methods `"gaussianize"` and `"product"` have such a map.
        """
        with Run(self._n_threads) as run:
            return _core.gaussianize_rows(self._state, self._read_table(X).values, run)

    def degaussianize(self, Z: TableLike) -> FloatArray:
        """Apply the inverse of `gaussianize`."""
        table = read_table(Z, name="Z")
        if table.shape[1] != len(self.center_):
            raise ValueError(f"Z must have {len(self.center_)} columns; it has {table.shape[1]}")
        with Run(self._n_threads) as run:
            whitened = _core.degaussianize_rows(self._state, table.values, run)
            return self._unwhiten_rows(whitened, run)

    def _read_table(self, X: TableLike) -> Table:
        return self._preprocessing._encode_table(X, owner="the density", n_threads=self._n_threads)

    def _compute_log_density(
        self, table: Table, run: Run, *, is_staged: bool = False
    ) -> FloatArray:
        log_densities = _core.compute_log_density(self._state, table.values, is_staged, run)
        log_determinant = np.linalg.slogdet(self._state["whitening"]).logabsdet
        log_densities += log_determinant - np.log(self._state["scale"]).sum()
        return log_densities

    def _sample_rows(self, count: int, seed: int, run: Run) -> FloatArray:
        redraw_seeds = map(resolve_seed, itertools.repeat(np.random.default_rng(seed)))
        seeds = itertools.chain([seed], redraw_seeds)

        def draw_rows(row_count: int) -> FloatArray:
            whitened = _core.sample_rows(self._state, row_count, next(seeds), run)
            return self._unwhiten_rows(whitened, run)

        return self._support.sample_rows(draw_rows, count)

    def _unwhiten_rows(self, whitened: FloatArray, run: Run) -> FloatArray:
        """Return the rows with these leading whitened coordinates, and zero for any others."""
        rows: FloatArray = whitened @ np.linalg.inv(self._state["whitening"]).T[: whitened.shape[1]]
        rows *= self._state["scale"]
        rows += self.center_
        if bound_maps := self._state["bound_maps"]:
            return _core.invert_bound_maps(bound_maps, rows, run)
        return rows
