"""Linear discriminants by pursuit."""

from typing import TYPE_CHECKING, Self

import numpy as np
import polars as pl

from projpursuit import _plotting
from projpursuit._base import (
    ClassifierMixin,
    Estimator,
    TransformerMixin,
    by_partition,
    fit_atomically,
)
from projpursuit._core import robust as core
from projpursuit._input import Table, read_labels
from projpursuit._input.lazy import collect_together
from projpursuit._options import check_choice, check_integer, resolve_seed
from projpursuit._preprocessing import PreprocessingOptions
from projpursuit._preprocessing.batches import resolve_column_names
from projpursuit._typing import (
    FloatArray,
    IntArray,
    LabelArray,
    LabelsLike,
    Missing,
    NameArray,
    Progress,
    RandomState,
    TableLike,
    VectorLike,
)
from projpursuit.robust import _plots
from projpursuit.robust._options import Criterion

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# The splits of ten classes. The scores that are stored for `plot` grow with the split count.
MAX_STORED_SPLIT_COUNT = 45


class PursuitDiscriminant(ClassifierMixin, TransformerMixin, Estimator):
    """A linear classifier whose direction is the projection that best separates two classes.

    More classes get a split for each pair. Prediction is by sequential elimination: the best class
    so far is compared with each next class by their split. Above ten classes, `"robust"` and
    `"fisher"` shrink each pair's covariance toward that of all classes, and need no search.

    The directions apply to `preprocessing_.transform(X)`, in which categories and dates are encoded
    and extreme values are clipped.

    Parameters
    ----------
    criterion : {"robust", "within_mad", "total_mad", "fisher"}
        `"fisher"` is Huber's (6.1), the classical discriminant. `"total_mad"` is (6.2), the
        difference of medians over the MAD of both classes. `"within_mad"` divides by the MAD about
        each class's own median, as Huber conjectured to be better; it is. `"robust"` is that
        criterion with the interquartile mean instead of each median, which is more accurate still.
        With few rows for each column (under 10 for `"robust"`, 2 for `"fisher"`, else 5), some
        direction separates any classes by chance, so Fisher's is used with a shrunk covariance.
    missing : {"impute", "error"}
        Whether missing values are filled from the other columns, or refused.
    random_state, n_threads, progress
        As for `ProjectionPursuit`.

    Attributes
    ----------
    classes_ : ndarray
        The labels, sorted.
    pairs_ : ndarray of shape (n_splits, 2)
        The indices in `classes_` of the two classes of each split.
    center_ : ndarray of shape (n_columns,)
        The column medians.
    components_, loadings_ : ndarray of shape (n_splits, n_columns)
        The direction of each split, toward its second class and with unit within-class scale:
        in the units of the data, and on robustly standardized columns.
    thresholds_ : ndarray of shape (n_splits,)
        The value of `transform` above which the second class is chosen, given the class sizes.
    separations_ : ndarray of shape (n_splits,)
        The distance between the two classes along each direction.

    Examples
    --------
    >>> import numpy as np
    >>> X, y = np.random.default_rng(0).normal(size=(200, 2)), np.repeat(["a", "b"], 100)
    >>> X[100:, 0] += 4
    >>> X[:10] = [500, 0]  # ten outliers in class a
    >>> PursuitDiscriminant().fit(X, y).predict([[0, 0], [4, 0]]).tolist()
    ['a', 'b']
    """

    classes_: LabelArray
    pairs_: IntArray
    center_: FloatArray
    components_: FloatArray
    loadings_: FloatArray
    thresholds_: FloatArray
    separations_: FloatArray
    _plot_data: tuple[FloatArray, IntArray] | None

    def __init__(
        self,
        criterion: Criterion = "robust",
        *,
        missing: Missing = "impute",
        random_state: RandomState = 0,
        n_threads: int | None = None,
        progress: Progress = "auto",
    ) -> None:
        self.criterion = criterion
        self.missing = missing
        self.random_state = random_state
        self.n_threads = n_threads
        self.progress = progress

    @fit_atomically
    def fit(self, X: TableLike, y: LabelsLike | TableLike) -> Self:
        """Find a split for each pair of classes of `y`, which may name a column of `X`."""
        criterion = check_choice("criterion", self.criterion, Criterion)
        # A uniform sample of a large source could omit a rare class.
        data = self._read_training({"X": X, "y": y}, self._create_options(), allow_sample=False)
        table = data.batch.table
        classes, codes = np.asarray(data.batch.classes), np.asarray(data.batch.codes)
        with self._create_run() as run:
            result = core.fit_splits(
                table.values, codes, criterion, resolve_seed(self.random_state), run
            )
        plot_rows = _plotting.sample_plot_rows(len(codes))
        plot_directions = result["directions"][:MAX_STORED_SPLIT_COUNT]
        scores = self._project(table.take(plot_rows), result["center"], plot_directions)

        self._plot_data = scores, codes[plot_rows]
        self.classes_ = classes
        self.pairs_ = list_class_pairs(len(classes))
        self.center_ = result["center"]
        self.components_ = result["directions"]
        self.loadings_ = result["directions"] * result["column_scales"]
        self.thresholds_ = result["thresholds"]
        self.separations_ = result["separations"]
        self._store_training(data)
        return self

    @by_partition
    def transform(self, X: TableLike) -> FloatArray:
        """Return `(preprocessing_.transform(X) - center_) @ components_.T`, a column per split."""
        return self._project(self._read_table(X), self.center_, self.components_)

    @by_partition
    def predict(self, X: TableLike) -> LabelArray:
        """Return the class of each row."""
        return self._predict_classes(self._read_table(X))

    @by_partition
    def decision_function(self, X: TableLike) -> FloatArray:
        """Return the log odds of the second of two classes; with more, each log probability."""
        log_odds = self._compute_log_odds(X)
        if len(self.classes_) == 2:
            return log_odds[:, 1] - log_odds[:, 0]
        log_odds -= np.log(np.exp(log_odds).sum(axis=1, keepdims=True))
        return log_odds

    @by_partition
    def predict_proba(self, X: TableLike) -> FloatArray:
        """Return each class's probability, in the order of `classes_`.

        The odds of a class against the predicted one are those of two normal densities with unit
        scale along their split, weighted by the class sizes.
        """
        odds = np.exp(self._compute_log_odds(X))
        odds /= odds.sum(axis=1, keepdims=True)
        return odds

    def score(
        self,
        X: TableLike,
        y: LabelsLike | TableLike,
        sample_weight: VectorLike | TableLike | str | None = None,
    ) -> float:
        """Return the weighted accuracy over the rows that have a label."""
        inputs = {"X": X, "y": y, "sample_weight": sample_weight}
        batch = self._read_batch(inputs, self._create_options())
        labels = np.asarray(batch.classes)[np.asarray(batch.codes)]
        predictions = self._predict_classes(batch.table)
        return float(np.average(labels == predictions, weights=batch.weights))

    def get_feature_names_out(self, input_features: LabelsLike | None = None) -> NameArray:
        """Return the names of the splits: `split1`, `split2`, ..."""
        self._check_fitted()
        return self._create_output_names("split", len(self.pairs_), input_features)

    def summary(self) -> pl.DataFrame:
        """Return the loadings: a row for each column, and a column for each split."""
        self._check_fitted()
        splits = {
            self._format_split_name(split): loadings
            for split, loadings in enumerate(self.loadings_)
        }
        return pl.DataFrame({"column": self._schema.names, **splits})

    def plot(
        self,
        X: TableLike | None = None,
        y: LabelsLike | None = None,
        *,
        split: int = 0,
        ax: "Axes | None" = None,
    ) -> "Axes":
        """Draw the two classes of a split along its direction: the fitted rows, or those of `X`.

        The rows of `X` are grouped by `y` or, without it, by their predicted class. `X` is required
        after the first 45 splits, and for a model that was saved without its training rows.
        """
        self._check_fitted()
        if X is None:
            if y is not None:
                raise ValueError("y was given without X")
            all_scores, codes = _plots.require_training_rows(self._plot_data)
            split = check_integer("split", split, 0, all_scores.shape[1] - 1)
            scores, labels = all_scores[:, split], self.classes_[codes]
        else:
            split = check_integer("split", split, 0, len(self.pairs_) - 1)
            inputs = resolve_column_names(collect_together(X=X, y=y))
            table = self._read_table(inputs["X"])
            scores, labels = self._sample_split_scores(table, inputs["y"], split)
        pair = self.classes_[self.pairs_[split]]
        class_scores = [scores[labels == label] for label in pair]
        if not any(map(len, class_scores)):
            raise ValueError(f"no row to plot is in either class of split {split}: {pair.tolist()}")
        axis_label = _plotting.format_direction(self.loadings_[split], self._schema.names)
        class_names = [str(label) for label in pair]
        return _plots.plot_split(ax, class_scores, class_names, self.thresholds_[split], axis_label)

    def _create_options(self) -> PreprocessingOptions:
        return PreprocessingOptions(missing=self.missing, target="classes", clip=True)

    def _list_split_arrays(self) -> tuple[list[float], FloatArray, list[float], list[float]]:
        thresholds, separations = self.thresholds_.tolist(), self.separations_.tolist()
        return self.center_.tolist(), self.components_, thresholds, separations

    def _compute_log_odds(self, X: TableLike) -> FloatArray:
        table = self._read_table(X)
        with self._create_run() as run:
            return core.compute_class_log_odds(table.values, self._list_split_arrays(), run)

    def _predict_classes(self, table: Table) -> LabelArray:
        with self._create_run() as run:
            codes = core.predict_classes(table.values, self._list_split_arrays(), run)
        return self.classes_[codes]

    def _sample_split_scores(
        self, table: Table, y: LabelsLike | None, split: int
    ) -> tuple[FloatArray, LabelArray]:
        """Return the score along one split, and the label, of each row that a plot draws."""
        plot_rows = _plotting.sample_plot_rows(table.shape[0])
        sample = table.take(plot_rows)
        scores = self._project(sample, self.center_, self.components_[[split]])[:, 0]
        if y is None:
            return scores, self._predict_classes(sample)
        classes, codes = read_labels(y, length=table.shape[0])
        return scores, classes[codes[plot_rows]]

    def _format_split_name(self, split: int) -> str:
        first, second = self.classes_[self.pairs_[split]]
        return f"{second} vs {first}"


def list_class_pairs(n_classes: int) -> IntArray:
    """Return the class indices `(i, j)` of each split, `i < j`, ordered by `j` and then `i`."""
    return np.column_stack(np.tril_indices(n_classes, -1)[::-1])
