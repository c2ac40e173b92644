from functools import partial

import numpy as np

import projpursuit as pp
from tests.support.entry_points import EntryPoint


def create_slow_fit(model, **options):
    X = np.random.default_rng(0).normal(size=(100_000, 40))
    return partial(model(60, n_estimators=20, **options).fit, X, X[:, 0] * X[:, 1] > 0)


def fit_regressor(X, y, **options):
    return pp.PursuitRegressor(2, **options).fit(X, y).directions_


def fit_classifier(X, y, **options):
    labels = np.arange(300) % 3
    return pp.PursuitClassifier(2, **options).fit(X, labels).directions_


ENTRY_POINTS = [
    EntryPoint(
        "PursuitRegressor",
        fit_regressor,
        slow=partial(create_slow_fit, pp.PursuitRegressor),
        model=partial(pp.PursuitRegressor, 2),
        accepts_missing=True,
    ),
    EntryPoint(
        "PursuitClassifier",
        fit_classifier,
        slow=partial(create_slow_fit, pp.PursuitClassifier),
        model=partial(pp.PursuitClassifier, 2),
        accepts_missing=True,
        uses_y=False,
    ),
]
