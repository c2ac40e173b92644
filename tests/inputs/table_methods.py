"""Every method that takes a table, behind one interface, and a table that suits them all."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl
import pytest
from sklearn.base import is_classifier

import projpursuit as pp

NAMES = ["a", "b", "c", "d"]


def make_table(row_count=400, seed=0):
    """Return two clusters that differ in `a` and `b`, and a response."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(row_count, 4))
    X[:, :2] += 6 * (np.arange(row_count) % 5 < 2)[:, None]
    X[:, 3] += X[:, 2]
    y = X[:, 0] + np.sin(X[:, 2]) + 0.2 * rng.normal(size=row_count)
    return pl.DataFrame(X, schema=NAMES), y


@dataclass(frozen=True)
class TableMethod:
    """An estimator, and the name of its method that gives a number for each row."""

    name: str
    create_model: Callable
    output_method: str
    is_supervised: bool = False

    def fit_model(self, X, y, fit_options=None, **options):
        model = self.create_model(**options)
        if is_classifier(model):
            y = np.where(np.isnan(y), np.nan, y > 2)
        return model.fit(X, y, **fit_options or {})

    def compute_output(self, model, X):
        output = np.asarray(getattr(model, self.output_method)(X), float)
        return output.reshape(len(output), -1)[:, -1]


def create_block_pursuit(**options):
    return pp.BlockPursuit([[0, 2], [1]], **options)


METHODS = [
    TableMethod("view", lambda **options: pp.ProjectionPursuit(1, **options), "transform"),
    TableMethod("clustering", lambda **options: pp.PursuitClustering(2, **options), "predict"),
    TableMethod("density", lambda **o: pp.PursuitDensity(n_estimators=2, **o), "score_samples"),
    TableMethod("detector", lambda **options: pp.OutlierDetector(**options), "score_samples"),
    TableMethod("stahel_donoho", lambda **options: pp.StahelDonoho(**options), "score_samples"),
    TableMethod("robust_pca", lambda **options: pp.RobustPCA(1, **options), "transform"),
    TableMethod("blocks", create_block_pursuit, "transform"),
    TableMethod(
        "regressor", lambda **options: pp.PursuitRegressor(**options), "predict", is_supervised=True
    ),
    TableMethod(
        "classifier",
        lambda **options: pp.PursuitClassifier(**options),
        "predict_proba",
        is_supervised=True,
    ),
    TableMethod(
        "discriminant",
        lambda **options: pp.PursuitDiscriminant(**options),
        "transform",
        is_supervised=True,
    ),
]

FUNCTIONS = {
    "two_sample_test": lambda X, **options: (
        pp.two_sample_test(X[::2], X[1::2], n_permutations=9, **options).loadings
    ),
    "location": lambda X, **options: pp.location(X, "median", **options).location,
    "grand_tour": lambda X, **options: pp.tour.grand(X, **options).frames,
    "guided_tour": lambda X, **options: pp.tour.guided(X, **options).frames,
}


def for_each_method(condition=lambda method: True):
    methods = list(filter(condition, METHODS))
    return pytest.mark.parametrize("method", methods, ids=lambda method: method.name)


def compute_agreement(first, second):
    """Return the absolute correlation."""
    return abs(np.corrcoef(first, second)[0, 1])
