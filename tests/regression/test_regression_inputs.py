"""What the preprocessing layer means for the regressor and the classifier."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import accuracy_score, r2_score

import projpursuit as pp
from tests.support.ridges import rmse

X = np.random.default_rng(0).normal(size=(600, 3))
Y = X[:, 0] + np.sin(X[:, 1]) + 0.1 * np.random.default_rng(1).normal(size=600)
FRAME = pd.DataFrame(X, columns=list("abc"))
LABELS = np.where(Y > 0.5, "yes", "no")
SKEWED = np.c_[np.exp(2 * X[:, 0]), X[:, 1:]]


@pytest.mark.parametrize(("value", "winsorized_value"), [(99, 99), (101, 1), (-101, -1)])
def test_only_responses_beyond_the_cutoff_are_winsorized(value, winsorized_value):
    # The median is 0, and the 98th percentile of the distances from it is 1.
    y = np.r_[np.resize([-1.0, 0.0, 1.0], 599), value]
    model = pp.PursuitRegressor(0).fit(X, y)
    assert model.intercept_[0] == pytest.approx(np.r_[y[:-1], winsorized_value].mean())
    assert model.n_wild_rows_ == (value != winsorized_value)


@pytest.mark.parametrize(("nonzero_count", "total"), [(9, 1e6 + 8), (10, 10)])
def test_a_cutoff_requires_ten_responses_off_the_median(nonzero_count, total):
    y = np.r_[1e6, np.arange(1, 600) < nonzero_count]
    assert pp.PursuitRegressor(0).fit(X, y).intercept_[0] == pytest.approx(total / 600)


def test_one_huge_response_does_not_distort_target_encoding_or_intervals():
    codes = np.arange(600) % 20
    frame, y = FRAME.assign(shop=[f"s{code}" for code in codes]), Y + codes % 4
    clean, contaminated = (
        pp.PursuitRegressor(2).fit(frame, values) for values in (y, np.r_[1e6, y[1:]])
    )
    assert rmse(contaminated.predict(frame), clean.predict(frame)) < 0.1 * y.std()
    widths = [np.ptp(model.predict_interval(frame[:1])) for model in (clean, contaminated)]
    assert widths[1] == pytest.approx(widths[0], rel=0.25)


@pytest.mark.parametrize("convert", [np.ascontiguousarray, pl.DataFrame])
def test_rows_with_clipped_values_are_counted_once(convert):
    values = X.copy()
    values[3, :2], values[599, 2] = 1e3, -1e3
    assert pp.PursuitClassifier(1).fit(convert(values), LABELS).n_wild_rows_ == 2


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [True, False, False]),
        ({"column_transform": "power"}, [True, True, True]),
        ({"column_transform": None}, [False, False, False]),
        ({"directions": np.eye(3)}, [False, False, False]),
    ],
)
def test_directions_apply_to_the_transformed_columns(options, expected):
    model = pp.PursuitRegressor(**options).fit(SKEWED, Y)
    assert (
        model.preprocessing_.summary()["action"].str.contains("transform")[:3].to_list() == expected
    )
    projections = (model.preprocessing_.transform(SKEWED) - model.center_) @ model.directions_.T
    assert_allclose(model.transform(SKEWED), projections, atol=1e-12)
    terms = [ridge(z) for ridge, z in zip(model.ridge_functions_, projections.T, strict=True)]
    assert_allclose(model.intercept_ + np.sum(terms, axis=0), model.predict(SKEWED), atol=1e-12)


def test_an_unknown_column_transform_is_refused():
    with pytest.raises(ValueError, match="column_transform must be one of 'auto', 'power', None"):
        pp.PursuitClassifier(column_transform="log").fit(X, LABELS)


def test_fixed_directions_match_by_label_and_may_omit_indicators():
    frame = FRAME.assign(a=FRAME["a"].mask(FRAME.index < 9))
    directions = pd.DataFrame({"c": [3.0], "a": [1.0], "b": [2.0]})
    for values in directions, [[1, 2, 3]], [[1, 0, 2, 3]]:
        model = pp.PursuitRegressor(directions=values).fit(frame, Y)
        assert_array_equal(model.directions_, [[1, 0, 2, 3]])
    with pytest.raises(ValueError, match=r"directions lacks.*'c'"):
        pp.PursuitRegressor(directions=directions.rename(columns={"c": "z"})).fit(frame, Y)


def test_importances_cover_every_input_column():
    frame = FRAME.assign(a=FRAME["a"].mask(FRAME.index < 9), id=range(600))
    with pytest.warns(UserWarning, match="'id'"):
        model = pp.PursuitRegressor(2).fit(frame, Y)
    a, indicator, b, c = model.summary()["importance"]
    assert_allclose(model.feature_importances_, [a + indicator, b, c, 0])


def test_priors_and_costs_match_by_label():
    costs = pd.DataFrame([[0, 20], [1, 0]], index=["yes", "no"], columns=["yes", "no"])
    priors = pd.Series({"yes": 0.9, "no": 0.1})
    labelled = pp.PursuitClassifier(1, priors=priors, cost_matrix=costs).fit(X, LABELS)
    ordered = pp.PursuitClassifier(1, priors=[0.1, 0.9], cost_matrix=[[0, 1], [20, 0]])
    assert_array_equal(labelled.predict(X), ordered.fit(X, LABELS).predict(X))


def test_responses_match_by_label_also_after_loading(tmp_path):
    responses = pd.DataFrame({"small": Y, "large": 100 * X[:, 2]})
    model = pp.PursuitRegressor(1, response_weights=pd.Series({"large": 1e-9, "small": 1}))
    pp.save(model.fit(X, responses), tmp_path / "model.npz")
    expected = r2_score(responses, model.predict(X))
    assert r2_score(Y, model.predict(X)[:, 0]) > 0.9
    for fitted in model, pp.load(tmp_path / "model.npz"):
        assert fitted.score(X, responses[["large", "small"]]) == pytest.approx(expected)
        widths = np.ptp(
            fitted.calibrate(X, responses[["large", "small"]]).predict_interval(X[:1]), 0
        )
        assert widths[0, 0] < 2 < widths[0, 1]


def test_accuracy_is_weighted_and_counts_unknown_labels_as_errors():
    model = pp.PursuitClassifier(1).fit(X, LABELS)
    labels, weights = np.where(X[:, 2] > 1, "new", LABELS), np.arange(600) % 3
    expected = accuracy_score(labels, model.predict(X), sample_weight=weights)
    assert model.score(X, labels, weights) == pytest.approx(expected)
    with pytest.raises(ValueError, match="classes_ has 'no'"):
        model.score(X, Y > 0)


def test_frequently_repeated_digit_strings_are_a_category():
    codes = np.arange(600) % 6
    frame = FRAME.assign(zip=[f"0{code}100" for code in codes])
    assert pp.PursuitRegressor(1).fit(frame[:180], codes[:180] % 2).score(frame, codes % 2) > 0.99
    for refused in frame[:179], frame.assign(zip=frame["zip"] + ",5"):
        with pytest.raises(ValueError, match="mostly numbers"):
            pp.PursuitRegressor(1).fit(refused, "a")
