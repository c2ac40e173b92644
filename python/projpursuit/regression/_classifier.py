"""Projection pursuit classification."""

from dataclasses import replace
from typing import Literal, Self

import numpy as np

from projpursuit._base import ClassifierMixin, TransformerMixin, by_partition, fit_atomically
from projpursuit._input.labelled import read_labelled_matrix, read_labelled_vector
from projpursuit._options import check_choice
from projpursuit._preprocessing import Batch
from projpursuit._typing import (
    ColumnTransform,
    FloatArray,
    IntArray,
    LabelArray,
    LabelsLike,
    Missing,
    Progress,
    RandomState,
    TableLike,
    VectorLike,
)
from projpursuit.regression._fitting import TrainingRows
from projpursuit.regression._model import RidgeModel
from projpursuit.regression._monotonic import MonotonicConstraints
from projpursuit.regression._options import Backfit, Optimizer
from projpursuit.regression._results import RidgeSum
from projpursuit.regression._training import encode_targets
from projpursuit.smooth._options import SmootherName

type ClassificationLoss = Literal["log_loss", "squared_error"]

# The floor on the curvature in working residuals, which keeps confidently misclassified rows
# within the range of a plot.
MIN_PLOT_CURVATURE = 0.1
# Least-squares indicators can leave [0, 1]. This floor keeps every probability positive.
MIN_INDICATOR = 1e-4


class PursuitClassifier(ClassifierMixin, TransformerMixin, RidgeModel):
    """Classification by a sum of smooth functions of projections, shared by the classes.

    The sum gives the logits (with two classes, that of the second), or under
    `loss="squared_error"` the class indicators.
    Text, dates and missing values are encoded by `preprocessing_`.

    Parameters
    ----------
    n_terms : "auto" or int
        The number of ridge terms, of each member. "auto" starts from a linear model, adds curves
        while the held-out loss falls, and gives no terms on pure noise.
    max_terms : int
        The most terms that "auto" tries.
    n_estimators : int
        The number of models to average. Ten are more accurate than one, and harder to interpret.
    loss : {"log_loss", "squared_error"}
        The multinomial likelihood, or Friedman's least squares on class indicators. Only the
        second supports other smoothers, optimizers and kinds of backfitting.
    priors : array-like of shape (n_classes,), optional
        The class frequencies where the model will be used, by label or in the order of `classes_`.
        By default, those of the training rows. They change the probabilities.
    cost_matrix : array-like of shape (n_classes, n_classes), optional
        `cost_matrix[true, predicted]`. `predict` then takes the class of least expected cost.
    monotonic_cst : mapping or array-like, optional
        For each column of `X`, or for those that a mapping names: 1 if the second of two classes
        must not get less probable as the column rises, -1 for the reverse, and 0 for no constraint.
    smoother : {"spline", "supersmoother", "running_lines", "running_median", "friedman_stuetzle"}
        The smoother of the ridge functions.
    span, bass, df : "auto" or float
        The smoother's options, as in `projpursuit.smooth`.
    optimizer : {"auto", "joint", "gauss_newton", "rosenbrock"}
        "joint" optimizes all parameters together, and requires the default smoother and `backfit`.
        The other two fit one term at a time. "auto" is "joint" if possible, else "gauss_newton".
    backfit : {"directions", "functions", "none"}
        What is refitted in the earlier terms when one is added.
    missing : {"impute", "error"}
        Whether missing values in `X` are imputed and rows without `y` left out, or both refused.
    column_transform : {"auto", "power", None}
        A monotone transform of each numeric column: "auto" applies asinh to heavy-tailed columns
        only, and "power" fits a Yeo-Johnson transform to every one.
    random_state : int, generator or None
        The seed of the folds and of the search.
    n_threads : int, optional
        By default, the cores available. The result does not depend on it.
    progress : "auto" or bool
        Whether a long call shows a progress bar.

    Attributes
    ----------
    classes_ : ndarray
        The labels, sorted.
    priors_ : ndarray of shape (n_classes,)
        The priors in use.

    The other attributes are those of `PursuitRegressor`.

    Examples
    --------
    >>> import numpy as np, projpursuit as pp
    >>> X = np.random.default_rng(0).normal(size=(1000, 3))
    >>> labels = np.where(abs(X[:, 0] - X[:, 1]) < 1, "near", "far")
    >>> pp.PursuitClassifier().fit(X, labels).predict([[1, 1, 0], [2, -1, 0]]).tolist()
    ['near', 'far']
    """

    _TARGET = "classes"

    classes_: LabelArray
    priors_: FloatArray
    _prior_ratios: FloatArray
    _costs: FloatArray | None

    def __init__(
        self,
        n_terms: int | Literal["auto"] = "auto",
        *,
        max_terms: int = 40,
        n_estimators: int = 1,
        loss: ClassificationLoss = "log_loss",
        priors: VectorLike | None = None,
        cost_matrix: TableLike | None = None,
        monotonic_cst: MonotonicConstraints = None,
        smoother: SmootherName = "spline",
        span: float | Literal["auto"] = "auto",
        bass: float = 0.0,
        df: float | Literal["auto"] = "auto",
        optimizer: Optimizer = "auto",
        backfit: Backfit = "directions",
        missing: Missing = "impute",
        column_transform: ColumnTransform = "auto",
        random_state: RandomState = 0,
        n_threads: int | None = None,
        progress: Progress = "auto",
    ) -> None:
        self.n_terms = n_terms
        self.max_terms = max_terms
        self.n_estimators = n_estimators
        self.loss = loss
        self.priors = priors
        self.cost_matrix = cost_matrix
        self.monotonic_cst = monotonic_cst
        self.smoother = smoother
        self.span = span
        self.bass = bass
        self.df = df
        self.optimizer = optimizer
        self.backfit = backfit
        self.missing = missing
        self.column_transform = column_transform
        self.random_state = random_state
        self.n_threads = n_threads
        self.progress = progress

    @fit_atomically
    def fit(
        self,
        X: TableLike,
        y: LabelsLike | TableLike,
        sample_weight: VectorLike | TableLike | str | None = None,
        *,
        groups: LabelsLike | TableLike | None = None,
    ) -> Self:
        """Fit to labels of any type. The inputs are as in `PursuitRegressor.fit`."""
        is_logistic = check_choice("loss", self.loss, ClassificationLoss) == "log_loss"
        options = self._check_options(is_logistic=is_logistic)
        inputs = {"X": X, "y": y, "sample_weight": sample_weight, "groups": groups}
        data = self._read_training(inputs, self._create_preprocessing_options())
        classes, class_weights = np.asarray(data.batch.classes), np.asarray(data.class_weights)
        labels, frequencies = classes.tolist(), class_weights / class_weights.sum()
        priors, costs = frequencies, None
        if self.priors is not None:
            priors = _read_priors(self.priors, labels)
        if self.cost_matrix is not None:
            costs = read_labelled_matrix(self.cost_matrix, "cost_matrix", labels)
        response_weights = np.ones(1 if len(classes) == 2 else len(classes))
        self._fit_training_data(data, replace(options, response_weights=response_weights))
        self.classes_, self.priors_ = classes, priors
        self._prior_ratios, self._costs = priors / frequencies, costs
        return self

    def _compute_probabilities(self, outputs: FloatArray, prior_ratios: FloatArray) -> FloatArray:
        """Return the class probabilities, reweighted by `prior_ratios`."""
        is_logistic = self._options.is_logistic
        # One row for each class, because numpy reduces along short rows slowly.
        scores = np.ascontiguousarray(outputs.T)
        if len(scores) == 1:
            scores = np.concatenate([np.zeros_like(scores) if is_logistic else 1 - scores, scores])
        if is_logistic:
            scores[prior_ratios == 0] = -np.inf
            scores -= scores.max(axis=0)
            np.exp(scores, out=scores)
        else:
            np.clip(scores, MIN_INDICATOR, None, out=scores)
        scores *= prior_ratios[:, None]
        scores /= scores.sum(axis=0)
        return scores.T

    def _predict_means(self, X: TableLike, ridge_sum: RidgeSum) -> FloatArray:
        outputs = self._predict_outputs(self._read_table(X).values, ridge_sum)
        return self._compute_probabilities(outputs, self._prior_ratios)

    def _select_classes(self, probabilities: FloatArray) -> IntArray:
        """Return each row's class index of least expected cost."""
        risks = -probabilities if self._costs is None else probabilities @ self._costs
        indices: IntArray = risks.argmin(axis=1)
        return indices

    def _find_class_indices(self, batch: Batch) -> IntArray:
        """Return the index in `classes_` of each row's label, or -1 for an unknown label."""
        labels, classes = np.asarray(batch.classes).tolist(), self.classes_.tolist()
        if isinstance(labels[0], str) != isinstance(classes[0], str):
            raise ValueError(f"y has labels such as {labels[0]!r}, but classes_ has {classes[0]!r}")
        index_of = {label: index for index, label in enumerate(classes)}
        indices: IntArray = np.array([index_of.get(label, -1) for label in labels])[batch.codes]
        return indices

    def _describe_outputs(self) -> tuple[FloatArray, tuple[str, list[str]]]:
        shifts = np.zeros(len(self.classes_))
        if self._options.is_logistic:
            with np.errstate(divide="ignore"):
                shifts = np.log(self._prior_ratios)
        names = list(map(str, self.classes_.tolist()))
        return np.diff(shifts) if len(shifts) == 2 else shifts, ("class", names)

    def _encode_targets(self, batch: Batch) -> FloatArray:
        indices = self._find_class_indices(batch)
        if indices.min() < 0:
            label = np.asarray(batch.classes).tolist()[np.asarray(batch.codes)[indices.argmin()]]
            raise ValueError(f"y has the label {label!r}, which is not in classes_")
        return encode_targets(replace(batch, classes=self.classes_, codes=indices))

    def _predict_batch(self, batch: Batch) -> tuple[FloatArray, FloatArray]:
        outputs = self._predict_outputs(batch.table.values, self._ridge_sum)
        predicted = self._select_classes(self._compute_probabilities(outputs, self._prior_ratios))
        return self._find_class_indices(batch).astype(np.float64), predicted.astype(np.float64)

    def _compute_residuals(self, rows: TrainingRows, loadings: FloatArray) -> FloatArray:
        outputs = self._predict_outputs(rows.x, self._ridge_sum)
        if not self._options.is_logistic:
            return (rows.y - outputs) @ loadings.T
        # The working residuals of iteratively reweighted least squares.
        means = self._compute_probabilities(outputs, np.ones(len(self.classes_)))[
            :, -rows.y.shape[1] :
        ]
        curvature = means @ loadings.T**2 - (means @ loadings.T) ** 2
        residuals: FloatArray = (rows.y - means) @ loadings.T
        residuals /= np.maximum(curvature, MIN_PLOT_CURVATURE)
        return residuals

    @by_partition
    def predict_proba(self, X: TableLike) -> FloatArray:
        """Return each class's probability under `priors_`, in the order of `classes_`."""
        return self._predict_means(X, self._get_ridge_sum())

    @by_partition
    def predict(self, X: TableLike) -> LabelArray:
        """Return the label of least expected cost; without costs, the most probable."""
        indices = self._select_classes(self.predict_proba(X))
        return np.asarray(self.classes_.take(indices))

    def score(
        self,
        X: TableLike,
        y: LabelsLike | TableLike,
        sample_weight: VectorLike | TableLike | str | None = None,
    ) -> float:
        """Return the accuracy of `predict`. The inputs are as in `fit`."""
        inputs = {"X": X, "y": y, "sample_weight": sample_weight}
        actual, predicted, weights = self._predict_labelled_rows(inputs)
        return float(np.average(actual == predicted, weights=weights))

    @by_partition
    def transform(self, X: TableLike) -> FloatArray:
        """Return the projections, `(preprocessing_.transform(X) - center_) @ directions_.T`."""
        return self._compute_projections(X)


def _read_priors(values: VectorLike, labels: list[object]) -> FloatArray:
    priors, class_count = read_labelled_vector(values, "priors", labels), len(labels)
    if len(priors) != class_count or priors.min() < 0 or priors.max() == 0:
        raise ValueError(
            f"priors must be {class_count} non-negative numbers, one for each class, not all 0"
        )
    return priors / float(priors.sum())
