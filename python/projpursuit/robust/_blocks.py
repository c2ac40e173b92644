"""Dependence between blocks of columns."""

import itertools
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Literal, Self

import numpy as np
import polars as pl
from sklearn.exceptions import ConvergenceWarning

from projpursuit import _plotting
from projpursuit._base import (
    Estimator,
    TransformerMixin,
    by_partition,
    fit_atomically,
    warn_of_identical_rows,
)
from projpursuit._core import robust as core
from projpursuit._input import Schema
from projpursuit._input.errors import warn_caller
from projpursuit._options import check_choice, check_integer, resolve_seed
from projpursuit._preprocessing import PreprocessingOptions
from projpursuit._typing import (
    BoolArray,
    FloatArray,
    IntArray,
    LabelsLike,
    Missing,
    NameArray,
    Progress,
    RandomState,
    TableLike,
)
from projpursuit.robust import _plots
from projpursuit.robust._options import Blocks, Dependence, Key

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class BlockPursuit(TransformerMixin, Estimator):
    """Find one direction in each block of columns, maximizing the dependence of their scores.

    The sum of the absolute dependences over the linked pairs is maximized, as Bookstein proposes
    in the discussion of Huber's paper.

    Parameters
    ----------
    blocks : list of lists, or dict of lists
        The columns of each block, by name or by index. A dict also names the blocks. If all are
        given by name, other columns of a frame are ignored.
    dependence : {"pearson", "covariance", "spearman", "smooth"}
        For two blocks, `"pearson"` is canonical correlation and `"covariance"` is partial least
        squares. `"spearman"` detects monotone relations. `"smooth"` is the correlation of one score
        with its spline regression on the other, in the order that gives the larger value, and
        detects nonlinear relations. The last two exclude isolated outliers.
    links : list of pairs, optional
        The path diagram, by the blocks' names or indices. By default all pairs.
    missing : {"impute", "error"}
        Whether missing values are filled from the other columns, or refused.
    random_state, n_threads, progress
        As for `ProjectionPursuit`.

    Attributes
    ----------
    center_ : ndarray of shape (n_columns,)
        The column means.
    components_, loadings_ : ndarray of shape (n_blocks, n_columns)
        Each block's direction, zero outside it: in the units of the data, and on standardized
        columns. Scores have unit variance, except that `"covariance"` directions have unit length.
    links_ : ndarray of shape (n_links, 2)
        The indices of the linked blocks.
    dependences_ : ndarray of shape (n_links,)
        The dependence along each link.
    outliers_ : ndarray of bool
        The excluded rows.
    stop_reason_ : {"converged", "evaluation_limit"}
        Why the optimizer stopped.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(500, 4))
    >>> X[:, 3] = X[:, 0] ** 2  # uncorrelated, but dependent
    >>> BlockPursuit([[0, 1], [2, 3]], dependence="smooth").fit(X).dependences_.round(2)
    array([1.])
    """

    center_: FloatArray
    components_: FloatArray
    loadings_: FloatArray
    links_: IntArray
    dependences_: FloatArray
    outliers_: BoolArray
    stop_reason_: Literal["converged", "evaluation_limit"]
    _block_names: list[str]
    _block_sizes: list[int]
    _block_columns: list[int]
    _plot_scores: FloatArray | None

    def __init__(
        self,
        blocks: Blocks,
        *,
        dependence: Dependence = "pearson",
        links: Sequence[tuple[Key, Key]] | None = None,
        missing: Missing = "impute",
        random_state: RandomState = 0,
        n_threads: int | None = None,
        progress: Progress = "auto",
    ) -> None:
        self.blocks = blocks
        self.dependence = dependence
        self.links = links
        self.missing = missing
        self.random_state = random_state
        self.n_threads = n_threads
        self.progress = progress

    @fit_atomically
    def fit(self, X: TableLike, y: object = None) -> Self:
        """Find the directions."""
        dependence = check_choice("dependence", self.dependence, Dependence)
        names, blocks = _read_blocks(self.blocks)
        links = _read_links(self.links, names)
        keys = [key for block in blocks for key in block]
        named_keys = [key for key in keys if isinstance(key, str)]
        select = named_keys if len(named_keys) == len(keys) else None
        # The linear measures use every row, so clipping bounds their leverage instead.
        is_linear = dependence in ("pearson", "covariance")
        options = PreprocessingOptions(missing=self.missing, select=select, clip=is_linear)
        data = self._read_training({"X": X}, options)
        table = data.batch.table
        columns, sizes = _resolve_block_columns(blocks, names, table.schema)
        with self._create_run() as run:
            result = core.fit_blocks(
                table.select_columns(columns).values,
                sizes,
                links,
                dependence,
                resolve_seed(self.random_state),
                run,
            )
        if not result["converged"]:
            message = "the optimizer reached its evaluation limit before the directions converged"
            warn_caller(message, ConvergenceWarning)
        warn_of_identical_rows(
            result["mostly_identical"], "the other rows determine the directions"
        )
        center, scale = np.zeros((2, table.shape[1]))
        center[columns], scale[columns] = result["center"], result["column_scales"]
        components = np.zeros((len(blocks), table.shape[1]))
        components[np.repeat(np.arange(len(blocks)), sizes), columns] = result["directions"]
        plot_rows = np.setdiff1d(
            _plotting.sample_plot_rows(table.shape[0]), result["outliers"].astype(np.int64)
        )
        scores = self._project(table.take(plot_rows), center, components)

        self._plot_scores, self._block_names = scores, names
        self._block_columns, self._block_sizes = columns, sizes
        self.center_, self.components_, self.loadings_ = center, components, components * scale
        self.links_ = np.array(links)
        self.dependences_ = result["dependences"]
        self.outliers_ = np.isin(np.arange(table.shape[0]), result["outliers"])
        self.stop_reason_ = "converged" if result["converged"] else "evaluation_limit"
        self._store_training(data)
        if outlier_count := len(result["outliers"]):
            note = f"{outlier_count:,} isolated rows excluded; see outliers_"
            self.preprocessing_ = self.preprocessing_._add_note(note)
        for name, rank in zip(names, result["reduced_ranks"], strict=True):
            if rank is not None:
                note = f"too few rows for the columns of block {name!r}: reduced to rank {rank:,}"
                self.preprocessing_ = self.preprocessing_._add_note(note)
        return self

    @by_partition
    def transform(self, X: TableLike) -> FloatArray:
        """Return `(X - center_) @ components_.T`: each block's score."""
        return self._project(self._read_table(X), self.center_, self.components_)

    def get_feature_names_out(self, input_features: LabelsLike | None = None) -> NameArray:
        """Return the names of the blocks."""
        self._create_output_names("", 0, input_features)
        return np.array(self._block_names, dtype=object)

    def summary(self) -> pl.DataFrame:
        """Return each column's block, weight and standardized loading."""
        self._check_fitted()
        names = self._schema.names
        return pl.DataFrame(
            {
                "column": [names[column] for column in self._block_columns],
                "block": np.repeat(self._block_names, self._block_sizes),
                "weight": self.components_.sum(axis=0)[self._block_columns],
                "loading": self.loadings_.sum(axis=0)[self._block_columns],
            }
        )

    def plot(
        self, X: TableLike | None = None, *, link: int = 0, ax: "Axes | None" = None
    ) -> "Axes":
        """Draw the scores of the two blocks of a link: the fitted rows, or those of `X`.

        A model that was saved without its training rows needs `X`.
        """
        self._check_fitted()
        pair = self.links_[check_integer("link", link, 0, len(self.links_) - 1)]
        if X is None:
            scores = _plots.require_training_rows(self._plot_scores)
        else:
            table = self._read_table(X)
            sample = table.take(_plotting.sample_plot_rows(table.shape[0]))
            scores = self._project(sample, self.center_, self.components_)
        axis_labels = [
            _plotting.format_direction(self.loadings_[i], self._schema.names, self._block_names[i])
            for i in pair
        ]
        return _plots.plot_link(ax, scores[:, pair], axis_labels, self.dependences_[link])


def _read_blocks(blocks: Blocks) -> tuple[list[str], list[Sequence[Key]]]:
    """Return the name and the column keys of each block."""
    if isinstance(blocks, Mapping):
        names, keys = [str(name) for name in blocks], list(blocks.values())
    else:
        names, keys = [f"block{i + 1}" for i in range(len(blocks))], list(blocks)
    if len(keys) < 2 or any(isinstance(block, str | int) or len(block) == 0 for block in keys):
        raise ValueError("blocks must be at least two lists of columns, none of them empty")
    return names, keys


def _resolve_block_columns(
    blocks: list[Sequence[Key]], names: list[str], schema: Schema
) -> tuple[list[int], list[int]]:
    """Return the encoded column indices of all blocks, concatenated, and the size of each block."""
    inputs = list(schema.inputs)
    input_indices = {name: index for index, name in enumerate(inputs)}
    encoded_indices = {index: column for column, index in enumerate(schema.input_indices)}
    seen: set[int] = set()
    columns, sizes = [], []
    for name, block in zip(names, blocks, strict=True):
        indices = _resolve_indices(block, input_indices, "column")
        for key, index in zip(block, indices, strict=True):
            if index in seen:
                raise ValueError(f"column {key!r} is in more than one block")
            seen.add(index)
        usable = [encoded_indices[index] for index in indices if index in encoded_indices]
        if not usable:
            listed = ", ".join(repr(inputs[index]) for index in indices)
            raise ValueError(f"block {name!r} has no usable column; excluded: {listed}")
        columns += usable
        sizes.append(len(usable))
    return columns, sizes


def _resolve_indices(keys: Sequence[Key], indices: dict[str, int], kind: str) -> list[int]:
    """Return the index of each key, given the index of each name."""
    count = len(indices)
    description = f"the index of a {kind}, with {count} feature(s),"

    def resolve_key(key: Key) -> int:
        if not isinstance(key, str):
            return check_integer(description, key, 0, count - 1)
        if key not in indices:
            listed = ", ".join(map(repr, indices))
            raise ValueError(f"there is no {kind} {key!r}; there are {listed}")
        return indices[key]

    return [key if type(key) is int and 0 <= key < count else resolve_key(key) for key in keys]


def _read_links(links: Sequence[tuple[Key, Key]] | None, names: list[str]) -> list[tuple[int, int]]:
    if links is None:
        return list(itertools.combinations(range(len(names)), 2))
    indices = {name: index for index, name in enumerate(names)}
    pairs = [(a, b) for a, b in (_resolve_indices(link, indices, "block") for link in links)]
    if len({frozenset(pair) for pair in pairs if pair[0] != pair[1]}) < len(pairs):
        raise ValueError("links must join different blocks, each pair once")
    if unlinked := [name for block, name in enumerate(names) if not any(block in p for p in pairs)]:
        raise ValueError(f"block {unlinked[0]!r} has no link, so its direction is undetermined")
    return pairs
