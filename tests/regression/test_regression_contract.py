"""The contracts of the regressor and the classifier: inputs, options and scikit-learn checks."""

import pickle

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.utils.estimator_checks import parametrize_with_checks

import projpursuit as pp
from tests.support.ridges import make_three_ridges, rmse

DATA = make_three_ridges(1000)
REFERENCE = pp.PursuitRegressor().fit(DATA.X, DATA.y).predict(DATA.X_test)
EXPECTED_FAILURES = {
    "check_sample_weight_equivalence_on_dense_data": (
        "weights are relative, so fits to weighted and to repeated rows are close but not equal"
    ),
}


@parametrize_with_checks(
    [
        pp.PursuitRegressor(),
        pp.PursuitRegressor(2, smoother="supersmoother"),
        pp.PursuitClassifier(),
        pp.PursuitClassifier(2, loss="squared_error"),
    ],
    expected_failed_checks=lambda model: {} if model.n_terms == "auto" else EXPECTED_FAILURES,
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("shift", "scale"), [(1e9, 1), (0, 1e150), (0, 1e-150), (0, np.logspace(-3, 3, 6))]
)
def test_predictions_are_equivariant_to_units(shift, scale):
    y_scale = np.max(scale)
    model = pp.PursuitRegressor().fit(DATA.X * scale + shift, DATA.y * y_scale + shift)
    predicted = (model.predict(DATA.X_test * scale + shift) - shift) / y_scale
    assert rmse(predicted, REFERENCE) < 2e-3


def test_predictions_are_invariant_to_row_order():
    model = pp.PursuitRegressor().fit(DATA.X[::-1], DATA.y[::-1])
    assert_allclose(model.predict(DATA.X_test), REFERENCE, atol=1e-4)


@pytest.mark.parametrize("options", [{}, {"n_estimators": 3}, {"smoother": "supersmoother"}])
def test_results_are_identical_at_any_thread_count(options):
    data = make_three_ridges(12_000)
    serial, parallel = (
        pp.PursuitRegressor(max_terms=4, n_threads=n, **options).fit(data.X, data.y) for n in (1, 3)
    )
    assert_array_equal(serial.predict(data.X), parallel.predict(data.X))


def test_constant_and_collinear_columns_keep_accuracy():
    def add_redundant_columns(X):
        return np.c_[X, np.full(len(X), 0.1), X[:, 0], X[:, 1] - 2 * X[:, 2]]

    model = pp.PursuitRegressor().fit(add_redundant_columns(DATA.X), DATA.y)
    assert not model.directions_[:, 6].any()
    assert abs(model.directions_).max() < 3
    assert rmse(model.predict(add_redundant_columns(DATA.X_test)), DATA.truth) < 1.2 * rmse(
        REFERENCE, DATA.truth
    )


EXTRA_TERM = pytest.mark.xfail(reason="a fourth term fits the clipped row: RMSE 0.048", strict=True)


@pytest.mark.parametrize("size", [30, 1e6, pytest.param(-1e300, marks=EXTRA_TERM)])
def test_outlying_values_are_clipped_and_keep_their_weight(size):
    X, y = DATA.X.copy(), DATA.y.copy()
    X[5, 2], y[9] = size, 1e4 * size
    model = pp.PursuitRegressor().fit(X, y)
    assert model.n_wild_rows_ == 2
    assert "responses of 1 rows" in model.preprocessing_.summary()["action"][-1]
    assert rmse(model.predict(DATA.X_test), REFERENCE) < 0.03
    assert DATA.error(model) < 1.1 * rmse(REFERENCE, DATA.truth)
    others = np.delete(y, 9)
    winsorized = y.clip(others.min(), others.max())
    constant = pp.PursuitRegressor(0).fit(X, y)
    assert_allclose(constant.intercept_, winsorized.mean())


def test_a_rare_indicator_is_not_an_outlier():
    rare = np.arange(1000) % 100 == 0
    X = np.c_[DATA.X, rare]
    model = pp.PursuitRegressor().fit(X, DATA.y + 5 * rare)
    assert model.n_wild_rows_ == 0
    assert rmse(model.predict(X[rare]), DATA.y[rare] + 5) < 0.5


def test_rows_of_weight_zero_are_ignored():
    X, y = np.r_[DATA.X, np.full((5, 6), np.nan)], np.r_[DATA.y, np.full(5, np.inf)]
    model = pp.PursuitRegressor().fit(X, y, sample_weight=np.arange(1005) < 1000)
    assert_array_equal(model.predict(DATA.X_test), REFERENCE)


def test_duplicated_noise_gives_no_terms():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(150, 5)), rng.normal(size=150)
    for copies in (2, 5):
        assert pp.PursuitRegressor().fit(np.tile(X, (copies, 1)), np.tile(y, copies)).n_terms_ == 0


def test_text_columns_are_encoded():
    color = np.array(["red", "green", "blue"])[np.arange(1000) % 3]
    frame = pl.DataFrame({"size": DATA.X[:, 0], "color": color})
    y = np.sin(DATA.X[:, 0] + (color == "red"))
    model = pp.PursuitRegressor().fit(frame, y)
    assert model.score(frame, y) > 0.999
    assert model.summary()["column"].to_list() == [
        "size",
        "color=blue",
        "color=green",
        "color=red",
    ]
    assert model.feature_importances_.shape == (2,)


@pytest.mark.parametrize("n_terms", ["auto", 2])
def test_degenerate_data_gives_a_line_or_the_mean(n_terms):
    model = pp.PursuitRegressor(n_terms)
    assert_array_equal(model.fit(DATA.X, np.full(1000, 0.1)).predict(DATA.X_test), 0.1)
    assert_allclose(model.fit([[1], [2]], [5, 5]).predict([[9]]), 5)
    assert_allclose(model.fit([[3]], [4]).predict([[9]]), 4)
    assert_allclose(model.fit(np.ones((4, 2)), [1, 2, 3, 6]).predict([[0, 0]]), 3)
    x = np.arange(20.0)[:, None]
    assert_allclose(model.fit(x, 2 * x[:, 0] + 1).predict([[4.5], [30]]), [10, 61], rtol=1e-3)
    assert_allclose(model.fit(x > 9, 3.0 * (x[:, 0] > 9)).predict([[0], [1]]), [0, 3], atol=1e-3)


def test_the_model_keeps_no_view_of_the_data_and_pickles():
    X, y = DATA.X.copy(), DATA.y.copy()
    model = pp.PursuitRegressor(3).fit(X, y)
    expected = pickle.loads(pickle.dumps(model)).predict_interval(DATA.X_test)
    X[:], y[:] = 0, 0
    assert_array_equal(model.predict_interval(DATA.X_test), expected)


@given(
    n=st.integers(2, 40),
    d=st.integers(1, 6),
    levels=st.sampled_from([2, 3, 1000]),
    seed=st.integers(0, 1000),
    options=st.fixed_dictionaries(
        {
            "n_terms": st.sampled_from(["auto", 1, 4]),
            "n_estimators": st.sampled_from([1, 2]),
            "smoother": st.sampled_from(["spline", "supersmoother", "running_median"]),
        }
    ),
)
def test_small_tied_tables_give_finite_predictions(n, d, levels, seed, options):
    rng = np.random.default_rng(seed)
    X, Y = rng.integers(levels, size=(n, d)), rng.integers(levels, size=(n, 1 + seed % 2))
    weights = rng.lognormal(0, seed % 5, n)
    loss = "huber" if seed % 3 == 0 else "squared_error"
    model = pp.PursuitRegressor(loss=loss, **options).fit(X, Y, sample_weight=weights)
    assert np.isfinite(model.predict(X + 1)).all()
    assert np.isfinite(model.feature_importances_).all()
    loss = "log_loss" if options["smoother"] == "spline" else "squared_error"
    classifier = pp.PursuitClassifier(loss=loss, **options).fit(X, np.arange(n) % 3, weights)
    assert_allclose(classifier.predict_proba(X + 1).sum(axis=1), 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_terms": "all"}, "'auto' or an integer"),
        ({"n_terms": 10**6}, "at most 200"),
        ({"smoother": "loess"}, "'spline', 'supersmoother'"),
        ({"span": 0.2}, "no span"),
        ({"optimizer": "joint", "backfit": "none"}, "requires smoother='spline'"),
        ({"loss": "absolute"}, "'squared_error', 'huber'"),
        ({"response_weights": [1, 2]}, "1 positive numbers"),
        ({"directions": np.eye(2)}, "directions has 2 columns, but X has 6"),
        ({"directions": np.zeros((1, 6))}, "does not vary along row 0"),
        ({"directions": np.eye(6), "n_terms": 2}, "there are 6 directions"),
    ],
)
def test_invalid_options_raise(options, message):
    with pytest.raises(ValueError, match=message):
        pp.PursuitRegressor(**options).fit(DATA.X, DATA.y)
