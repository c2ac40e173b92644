import datetime

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_breast_cancer, load_wine
from sklearn.metrics import log_loss
from sklearn.model_selection import cross_val_predict

import projpursuit as pp


def simulate_classes(n_classes, row_count=4000):
    """Rows, labels, and the probabilities that the labels were drawn from."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(row_count, 5))
    logits = np.c_[
        np.zeros(row_count), (X[:, 0] + X[:, 1]) ** 2 / 2 - 1, 2 * np.sin(X[:, 2] - X[:, 3])
    ]
    odds = np.exp(logits[:, :n_classes])
    true_probabilities = odds / odds.sum(axis=1, keepdims=True)
    return (
        X,
        (rng.random((row_count, 1)) > true_probabilities.cumsum(axis=1)).sum(axis=1),
        true_probabilities,
    )


X, LABELS, _ = simulate_classes(3, 1000)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    ("options", "max_error"),
    [
        ({}, 0.025),
        ({"n_estimators": 3}, 0.03),
        ({"loss": "squared_error"}, 0.04),
        ({"loss": "squared_error", "smoother": "supersmoother"}, 0.05),
    ],
)
def test_the_true_probabilities_are_recovered(n_classes, options, max_error):
    X, labels, true_probabilities = simulate_classes(n_classes)
    model = pp.PursuitClassifier(**options).fit(X, labels)
    assert abs(model.predict_proba(X) - true_probabilities).mean() < max_error
    assert model.feature_importances_[4] < 0.08
    if not options:
        assert model.n_terms_ == n_classes - 1


@pytest.mark.parametrize(("load", "max_error"), [(load_breast_cancer, 0.1), (load_wine, 0.12)])
def test_log_loss_is_low_on_separable_classes(load, max_error):
    X, y = load(return_X_y=True)
    probabilities = cross_val_predict(pp.PursuitClassifier(), X, y, method="predict_proba")
    assert log_loss(y, probabilities) < max_error


def test_noise_gives_the_class_frequencies():
    labels = np.random.default_rng(1).choice(3, 1000, p=[0.6, 0.3, 0.1])
    model = pp.PursuitClassifier().fit(X, labels)
    assert model.n_terms_ == 0
    assert_allclose(model.predict_proba(X[:1])[0], np.bincount(labels) / 1000)


def test_a_table_of_counts_gives_its_frequencies():
    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(5000, 2))
    labels = rng.random(5000) < np.where(X[:, 0] == X[:, 1], 0.8, 0.3)
    probabilities = pp.PursuitClassifier().fit(X, labels).predict_proba([[0, 0], [0, 1], [1, 1]])
    assert_allclose(probabilities[:, 1], [0.8, 0.3, 0.8], atol=0.03)


@pytest.mark.parametrize("loss", ["log_loss", "squared_error"])
def test_priors_and_costs_follow_friedmans_rule(loss):
    priors, costs = np.array([0.2, 0.1, 0.7]), np.array([[0, 1, 4], [9, 0, 2], [1, 1, 0]])
    base_probabilities = pp.PursuitClassifier(2, loss=loss).fit(X, LABELS).predict_proba(X)
    model = pp.PursuitClassifier(2, loss=loss, priors=priors, cost_matrix=costs).fit(X, LABELS)
    scores = base_probabilities * priors / np.bincount(LABELS)
    assert_allclose(model.predict_proba(X), scores / scores.sum(axis=1, keepdims=True))
    assert_array_equal(model.predict(X), np.einsum("ni,ij->nj", scores, costs).argmin(axis=1))
    assert (model.predict(X) != model.predict_proba(X).argmax(axis=1)).any()


def test_a_class_of_prior_zero_is_never_predicted():
    model = pp.PursuitClassifier(2, priors=[1, 0, 1]).fit(X, LABELS)
    assert_array_equal(model.predict_proba(1e3 * X)[:, 1], 0)


@pytest.mark.parametrize(
    "names",
    [
        np.array(["a", "b", "c"]),
        np.array([-5, 0, 2**62]),
        np.array([0.5, 1.5, 2.5]),
        np.array([datetime.date(2020, 1, day) for day in (1, 2, 3)]),
    ],
)
def test_labels_keep_their_type(names):
    expected = names[pp.PursuitClassifier(2).fit(X, LABELS).predict(X)]
    for labels in (names[LABELS], pl.Series(names[LABELS].tolist())):
        assert pp.PursuitClassifier(2).fit(X, labels).predict(X).tolist() == expected.tolist()


def test_a_class_with_one_row_is_supported():
    labels = np.where(np.arange(1000) == 0, 3, LABELS)
    model = pp.PursuitClassifier().fit(X, labels)
    assert model.score(X, labels) > 0.6
    assert model.predict_proba(X)[:, 3].mean() < 0.01


def test_summary_plot_and_path():
    model = pp.PursuitClassifier(2).fit(X, LABELS)
    assert model.summary().shape == (5, 4)
    assert len(model.plot().figure.axes) == 2
    assert model.path_[2].training_loss == pytest.approx(log_loss(LABELS, model.predict_proba(X)))


@pytest.mark.parametrize(
    ("options", "labels", "message"),
    [
        ({"priors": [0.5, 0.5]}, LABELS, "3 non-negative"),
        ({"cost_matrix": np.eye(2)}, LABELS, r"shape \(3, 3\)"),
        ({"smoother": "supersmoother"}, LABELS, "loss='squared_error'"),
        ({}, X[:, 0], "continuous"),
        ({}, np.ones(1000), "1 class"),
    ],
)
def test_invalid_input_raises(options, labels, message):
    with pytest.raises(ValueError, match=message):
        pp.PursuitClassifier(**options).fit(X, labels)
