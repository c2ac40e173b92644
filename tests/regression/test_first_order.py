"""The first-order engine: its linear start, its nested path, and finer knots."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import log_loss

import projpursuit as pp
from projpursuit._input import source
from tests.support.ridges import rmse


def simulate_mixed_table(row_count):
    """Return three numbers and eight flags, and a mean with steps, bumps and interactions."""
    rng = np.random.default_rng(0)
    X = np.c_[rng.normal(size=(row_count, 3)), rng.integers(2, size=(row_count, 8))]
    means = (X[:, 0] > 0.5) + np.cos(2 * X[:, 1]) + X[:, 2] * X[:, 3] + X[:, 4:].sum(axis=1) / 3
    return X, means + rng.normal(0, 0.3, row_count), means


X, Y, MEANS = simulate_mixed_table(4000)


def test_the_path_is_nested_and_sums_to_the_prediction():
    model = pp.PursuitRegressor().fit(X, Y)
    assert rmse(model.predict(X), MEANS) < 0.13
    path = model.path_
    assert_array_equal(path[3].directions, path[5].directions[:3])
    assert_allclose(path[model.n_terms_].predict(X), model.predict(X))
    assert path[0].held_out_loss > 0.9 > 0.1 > path[-1].held_out_loss
    Z = model.transform(X)
    terms = np.array([ridge(z) for ridge, z in zip(model.ridge_functions_, Z.T, strict=True)])
    assert_allclose(model.intercept_ + terms.sum(axis=0), model.predict(X))


@pytest.mark.parametrize("max_terms", [1, 2, 6])
def test_max_terms_bounds_the_model(max_terms):
    assert 1 <= pp.PursuitRegressor(max_terms=max_terms).fit(X, Y).n_terms_ <= max_terms


def test_members_are_identical_at_any_thread_count():
    serial, parallel = (pp.PursuitRegressor(n_estimators=3, n_threads=n).fit(X, Y) for n in (1, 3))
    assert_array_equal(serial.predict(X), parallel.predict(X))


def test_a_skewed_response_does_not_give_a_constant():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(10_000, 4))
    means = np.exp(X @ [0.5, 0.3, 0.3, 0])
    y = means * (rng.random(len(X)) < 0.05) * 20 * rng.lognormal(-0.5, 1, len(X))
    actual, linear = (
        rmse(model.fit(X, y).predict(X), means)
        for model in (pp.PursuitRegressor(), LinearRegression())
    )
    assert actual < 1.1 * linear


def test_many_classes_match_logistic_regression():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 8))
    labels = (X @ rng.normal(size=(8, 30)) + rng.gumbel(size=(4000, 30))).argmax(axis=1)
    actual, linear = (
        log_loss(labels[2000:], model.fit(X[:2000], labels[:2000]).predict_proba(X[2000:]))
        for model in (pp.PursuitClassifier(), LogisticRegression())
    )
    assert actual < 1.01 * linear


@pytest.mark.parametrize(("cycle_count", "column_count"), [(5, 1), (8, 1), (120, 1), (120, 3)])
def test_knots_follow_the_number_of_cycles(cycle_count, column_count):
    rng = np.random.default_rng(0)
    X = rng.uniform(size=(5000, column_count))
    means = np.sin(2 * np.pi * cycle_count * X[:, 0]) + X[:, -1]
    model = pp.PursuitRegressor().fit(X[:4000], means[:4000] + rng.normal(0, 0.2, 4000))
    assert rmse(model.predict(X[4000:]), means[4000:]) < 0.12
    assert_allclose(model.path_[model.n_terms_].predict(X), model.predict(X))


@pytest.mark.parametrize("loss", ["squared_error", "poisson"])
def test_a_large_source_improves_on_its_sample(loss, monkeypatch):
    monkeypatch.setattr(source, "MAX_WHOLE_VALUES", 50_000)
    monkeypatch.setattr(source, "SAMPLE_ROWS", 4000)
    X, y, means = simulate_mixed_table(40_000)
    if loss == "poisson":
        means = np.exp(means / 4)
        y = np.random.default_rng(1).poisson(means)
    else:
        y = y + np.random.default_rng(1).normal(0, 2, len(y))
    frame = pl.DataFrame(X).with_columns(y=y)
    model = pp.PursuitRegressor(loss=loss, max_terms=8).fit(frame.lazy(), "y")
    sampled = pp.PursuitRegressor(loss=loss, max_terms=8).fit(frame[model.sample_rows_], "y")
    assert rmse(model.predict(frame), means) < 0.9 * rmse(sampled.predict(frame), means)
