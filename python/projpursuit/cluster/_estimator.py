"""The clustering estimator."""

import math
from typing import TYPE_CHECKING, Literal, Self

import numpy as np
import polars as pl

from projpursuit._base import (
    ClusterMixin,
    Estimator,
    by_partition,
    fit_atomically,
    warn_of_identical_rows,
)
from projpursuit._core.cluster import build_tree, predict_labels, predict_probabilities
from projpursuit._input import Table
from projpursuit._options import check_choice, check_integer, check_number, resolve_seed
from projpursuit._plotting import sample_plot_rows
from projpursuit._preprocessing import PreprocessingOptions, TrainingData
from projpursuit._preprocessing.rank import add_rank_notes
from projpursuit._typing import FloatArray, IntArray, Missing, Progress, RandomState, TableLike
from projpursuit.cluster._mixture import Mixture
from projpursuit.cluster._plot import plot_splits
from projpursuit.cluster._results import Split
from projpursuit.cluster._summary import summarize_clusters

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from projpursuit._core.cluster import _Split

MAX_PLOTTED_SPLITS = 9
MAX_PLOTTED_SCORES = 5000


class PursuitClustering(ClusterMixin, Estimator):
    """Split the rows recursively along projections, and refine the clusters by a mixture fit.

    It finds clusters that differ in few of the dimensions, that overlap, or that are small and
    distant. The result does not depend on the units of the columns. Skewness and heavy tails cause
    no splits.

    Parameters
    ----------
    n_clusters : int or "auto"
        `"auto"` splits until no split is significant. An integer makes that many clusters, using
        the best splits.
    level : float
        The largest p-value at which `"auto"` splits.
    min_cluster_size : int
        The approximate minimum number of distinct rows on each side of a split.
    missing, random_state, n_threads, progress
        As for `ProjectionPursuit`.

    Attributes
    ----------
    labels_ : ndarray of shape (n_rows,)
        The cluster of each row. Clusters are numbered by decreasing size.
    n_clusters_ : int
        The number of clusters.
    cluster_centers_ : ndarray of shape (n_clusters, n_columns)
        The mean of each cluster, after imputation and clipping.
    covariances_ : ndarray of shape (n_clusters, n_columns, n_columns)
        The covariance of each cluster. Past 5,000 columns it holds only the variances, in the
        shape `(n_clusters, 1, n_columns)`.
    tree_ : list of Split
        The splits in the order they were made. The first is the root. They explain the clusters:
        the mixture can assign a row near a hyperplane to its other side.
    preprocessing_ : Preprocessing
        What was done to the table. No row is excluded from the search, unless it is empty.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(600, 5)) * [30, 30, 30, 1, 1]
    >>> X[:100, 3] += 10
    >>> X[100:300, 4] += 10
    >>> np.bincount(PursuitClustering().fit(X).labels_)
    array([300, 200, 100])
    """

    labels_: IntArray
    n_clusters_: int
    cluster_centers_: FloatArray
    covariances_: FloatArray
    tree_: list[Split]
    # `None` if the labels follow the hyperplanes of `tree_`.
    _mixture: Mixture | None
    # The plotted training scores of each split. `None` if loaded without training rows.
    _split_scores: list[FloatArray] | None

    def __init__(
        self,
        n_clusters: int | Literal["auto"] = "auto",
        *,
        level: float = 0.01,
        min_cluster_size: int = 5,
        missing: Missing = "impute",
        random_state: RandomState = 0,
        n_threads: int | None = None,
        progress: Progress = "auto",
    ) -> None:
        self.n_clusters = n_clusters
        self.level = level
        self.min_cluster_size = min_cluster_size
        self.missing = missing
        self.random_state = random_state
        self.n_threads = n_threads
        self.progress = progress

    @fit_atomically
    def fit(self, X: TableLike, y: object = None) -> Self:
        """Grow the tree on `X`, and refine its leaves."""
        if isinstance(self.n_clusters, str):
            check_choice("n_clusters", self.n_clusters, ["auto"])
            cluster_count = None
        else:
            cluster_count = check_integer("n_clusters", self.n_clusters)
        level = check_number("level", self.level, 1e-5, 0.5)
        min_size = check_integer("min_cluster_size", self.min_cluster_size)
        data = self._read_training({"X": X}, PreprocessingOptions(missing=self.missing, clip=True))
        table = data.batch.table
        seed = resolve_seed(self.random_state)
        with self._create_run() as run:
            result = build_tree(table.values, cluster_count, level, min_size, seed, run)
        warn_of_identical_rows(
            result["mostly_identical"], "repeated rows are no evidence for a split"
        )

        leaf_sizes = np.bincount(result["labels"])
        leaves_by_size = np.argsort(-leaf_sizes, kind="stable")
        leaf_labels = np.argsort(leaves_by_size)
        labels = leaf_labels[result["labels"]]
        tree = _create_tree(result["splits"], leaf_labels, leaf_sizes[leaves_by_size])
        split_scores = [self._sample_split_scores(table, labels, split) for split in tree]

        self.labels_ = labels
        self.n_clusters_ = len(leaf_sizes)
        self.cluster_centers_ = np.array(result["centers"])[leaves_by_size]
        self.covariances_ = np.array(result["covariances"])[leaves_by_size]
        self.tree_ = tree
        mixture = result["mixture"]
        self._mixture = None if mixture is None else Mixture.from_record(mixture, leaves_by_size)
        self._split_scores = split_scores
        self._store_training(data)
        self.preprocessing_ = add_rank_notes(self.preprocessing_, result["rank"])
        if repeated_count := result["repeated_count"]:
            note = f"{repeated_count:,} repeated row(s) not counted as evidence for a split"
            self.preprocessing_ = self.preprocessing_._add_note(note)
        return self

    @by_partition
    def predict(self, X: TableLike) -> IntArray:
        """Return the most probable cluster of each row."""
        return self._assign_labels(self._read_table(X))

    @by_partition
    def predict_proba(self, X: TableLike) -> FloatArray:
        """Return the probability of each cluster, in the shape `(n_rows, n_clusters)`.

        A model without a mixture follows `tree_`, and returns only 0 and 1. That is one saved by
        version 0.1, or one whose clusters are too small to model.
        """
        table = self._read_table(X)
        if self._mixture is None:
            return np.eye(self.n_clusters_)[self._descend_tree(table)]
        with self._create_run() as run:
            return predict_probabilities(table.values, self._mixture, run)

    def summary(self) -> pl.DataFrame:
        """Describe each cluster, with a row for each cluster and column.

        `n_rows`, `center` and `sd` are the cluster's size, mean and standard deviation.
        `effect_size` is its mean minus that of all other rows, over the root mean square of the two
        standard deviations (Cohen's d), and at most 1,000 in magnitude. `rank` is 1 for the column
        with the largest magnitude, which best distinguishes the cluster.
        """
        self._check_fitted()
        return summarize_clusters(
            np.bincount(self.labels_), self.cluster_centers_, self.covariances_, self._schema.names
        )

    def plot(
        self, X: TableLike | None = None, *, split: int | None = None, ax: "Axes | None" = None
    ) -> "Axes":
        """Draw a histogram of the rows along each split's direction, and return the first panel.

        Parameters
        ----------
        X : table, optional
            The rows to draw. By default the training rows. Required if the model was loaded
            without them.
        split : int, optional
            The index into `tree_`. By default the first nine splits are drawn.
        ax : matplotlib.axes.Axes, optional
            The axes to draw one split on, by default the first.
        """
        self._check_fitted()
        selection = slice(MAX_PLOTTED_SPLITS)
        if split is not None:
            split_index = check_integer("split", split, 0, len(self.tree_) - 1)
            selection = slice(split_index, split_index + 1)
        splits = self.tree_[selection]
        if X is not None:
            table = self._read_table(X)
            labels = self._assign_labels(table)
            split_scores = [self._sample_split_scores(table, labels, node) for node in splits]
        elif self._split_scores is not None:
            split_scores = self._split_scores[selection]
        else:
            raise ValueError(
                "this model was saved without training rows; pass X to plot, or save it with"
                " include_training_rows=True"
            )
        return plot_splits(splits, split_scores, self._schema.names, ax)

    def _expand_row_attributes(self, data: TrainingData) -> None:
        labels = self.predict(data.inputs["X"])
        # The fit drew missing values at random, so their conditional means can leave a leaf empty.
        fitted_rows = np.arange(len(labels)) if data.rows is None else data.rows
        if len(np.unique(labels)) < self.n_clusters_:
            labels[fitted_rows] = self.labels_
        self.labels_ = labels

    def _assign_labels(self, table: Table) -> IntArray:
        if self._mixture is None:
            return self._descend_tree(table)
        with self._create_run() as run:
            return predict_labels(table.values, self._mixture, run)

    def _descend_tree(self, table: Table) -> IntArray:
        # During the descent, each row holds the smallest label of its current subtree.
        labels = np.zeros(table.shape[0], np.int64)
        for split in self.tree_:
            rows = np.flatnonzero(labels == min(split.below + split.above))
            is_above = self._compute_split_scores(table, rows, split) > split.threshold
            labels[rows] = np.where(is_above, split.above[0], split.below[0])
        return labels

    def _compute_split_scores(self, table: Table, rows: IntArray, split: Split) -> FloatArray:
        if not rows.size:
            return np.empty(0)
        return self._project(table.take(rows), split.center, split.direction[None])[:, 0]

    def _sample_split_scores(self, table: Table, labels: IntArray, split: Split) -> FloatArray:
        """Return evenly spaced order statistics of the scores of the rows that reach `split`."""
        rows = np.flatnonzero(np.isin(labels, split.below + split.above))
        scores = self._compute_split_scores(table, rows[sample_plot_rows(len(rows))], split)
        stride = max(math.ceil(len(scores) / MAX_PLOTTED_SCORES), 1)
        return np.sort(scores)[::stride].copy()


def _create_tree(
    records: "list[_Split]", leaf_labels: IntArray, cluster_sizes: IntArray
) -> list[Split]:
    """Convert the splits from Rust, in which split `i` moves rows from its parent to leaf `i + 1`.

    `leaf_labels` maps each leaf to its cluster label, and `cluster_sizes` is indexed by label.
    """
    # Undoing the splits in reverse order accumulates the labels of each subtree.
    subtree_labels: list[tuple[int, ...]] = [(int(label),) for label in leaf_labels]
    tree = []
    for new_leaf, record in reversed(list(enumerate(records, start=1))):
        below, above = subtree_labels[record["parent"]], subtree_labels[new_leaf]
        subtree_labels[record["parent"]] = tuple(sorted(below + above))
        tree.append(
            Split(
                below=below,
                above=above,
                center=record["center"],
                direction=record["direction"],
                loadings=record["direction"] * record["scale"],
                threshold=record["threshold"],
                evidence=record["evidence"],
                p_value=record["p_value"],
                n_rows=int(cluster_sizes[list(below + above)].sum()),
            )
        )
    return tree[::-1]
