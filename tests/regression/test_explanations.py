"""Contributions, importances, intervals of varying width and confidence bands."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import projpursuit as pp
from projpursuit.regression._plots import estimate_standard_errors


def make_frame(row_count, seed=0):
    rng = np.random.default_rng(seed)
    frame = pl.DataFrame(rng.normal(size=(row_count, 3)), schema=["a", "b", "c"])
    return frame.with_columns(color=rng.choice(list("stuvwxyz"), row_count)), rng


def sum_contributions(explanation):
    return explanation.select(pl.sum_horizontal(pl.selectors.float())).to_series().to_numpy()


def test_contributions_of_an_additive_model_are_its_functions():
    X, rng = make_frame(2000)
    y = 2 * X["a"] + X["b"] ** 2 + 3 * (X["color"] == "x").to_numpy() + rng.normal(0, 0.05, 2000)
    model = pp.PursuitRegressor().fit(X, y)
    explanation = model.explain(X)
    assert explanation.columns == ["intercept", "a", "b", "c", "color"]
    assert_allclose(sum_contributions(explanation), model.predict(X), atol=1e-9)
    for name, expected in (
        ("a", 2 * X["a"]),
        ("b", X["b"] ** 2),
        ("color", 3.0 * (X["color"] == "x").to_numpy()),
    ):
        assert (explanation[name] - expected).std() < 0.1
    assert X.select(model.expr(method="explain")).unnest("explanation").equals(explanation)
    deviations = np.array([2, 2**0.5, 0, 3 * (7 / 64) ** 0.5])
    assert_allclose(model.feature_importances_, deviations / deviations.sum(), atol=0.03)
    assert model.summary()["importance"].sum() == pytest.approx(1)


@pytest.mark.parametrize("class_count", [2, 3])
def test_contributions_of_a_classifier_sum_to_its_logits(class_count):
    X, rng = make_frame(600)
    y = np.digitize(X["a"] + rng.normal(size=600), [0, 1][: class_count - 1])
    model = pp.PursuitClassifier(priors=np.arange(1, class_count + 1)).fit(X, y)
    logits = sum_contributions(model.explain(X)).reshape(600, -1)
    odds = np.exp(np.c_[np.zeros(600), logits] if class_count == 2 else logits)
    assert_allclose(odds / odds.sum(axis=1, keepdims=True), model.predict_proba(X), atol=1e-9)
    assert X.select(model.expr(method="explain")).height == 600


def test_an_input_named_intercept_keeps_its_own_column():
    X = pl.DataFrame({"intercept": np.arange(30.0)})
    assert pp.PursuitRegressor().fit(X, X["intercept"]).explain(X).columns == [
        "intercept",
        "intercept_",
    ]


def draw_heteroscedastic_rows(row_count, seed):
    X, rng = make_frame(row_count, seed)
    return X, np.exp(
        X["a"].to_numpy() + 0.2 * np.exp(X["b"].to_numpy() / 2) * rng.normal(size=row_count)
    )


def test_intervals_cover_in_each_fifth_and_survive_saving(tmp_path):
    model = pp.PursuitRegressor().fit(*draw_heteroscedastic_rows(2500, 0))
    X, y = draw_heteroscedastic_rows(10_000, 1)
    lower, upper = model.predict_interval(X)
    is_covered = (lower <= y) & (y <= upper)
    for ordering in model.predict(X), X["b"]:
        coverages = is_covered[np.argsort(ordering)].reshape(5, -1).mean(axis=1)
        assert abs(coverages - 0.9).max() < 0.06
    assert lower.min() >= 0
    pp.save(model, tmp_path / "model.npz")
    loaded = pp.load(tmp_path / "model.npz")
    assert_array_equal(loaded.predict_interval(X, 0.837), model.predict_interval(X, 0.837))
    assert_array_equal(loaded.feature_importances_, model.feature_importances_)


@pytest.mark.parametrize(("row_count", "has_one_width"), [(199, True), (200, False)])
def test_few_errors_give_one_width(row_count, has_one_width):
    model = pp.PursuitRegressor().fit(*draw_heteroscedastic_rows(500, 0))
    X, y = draw_heteroscedastic_rows(row_count, 1)
    lower, upper = model.calibrate(X, y).predict_interval(X)
    assert (np.ptp(upper - lower) < 1e-9) == has_one_width


@pytest.mark.parametrize("row_count", [190, 2000])
def test_intervals_cover_the_weighted_population(row_count):
    rng = np.random.default_rng(0)
    x, is_noisy = rng.normal(size=(row_count, 1)), np.arange(row_count) % 5 == 0
    y = x[:, 0] + np.where(is_noisy, 2, 0.1) * rng.normal(size=row_count)
    lower, upper = (
        pp.PursuitRegressor().fit(x, y, np.where(is_noisy, 4, 1)).predict_interval(x, 0.8)
    )
    # Half of the population is noisy, so 60% of that half lies within the interval.
    assert np.mean(upper - lower) == pytest.approx(2 * 2 * 0.8416, rel=0.3)


def test_standard_errors_match_the_spread_of_refitted_curves():
    rng = np.random.default_rng(0)
    z, grid = np.linspace(0, 1, 400), np.array([0.1, 0.5, 0.9])
    noises = rng.normal(size=(300, 400)) * (0.5 + z)
    basis = np.array([np.interp(np.r_[z, grid], np.linspace(0, 1, 6), hat) for hat in np.eye(6)]).T
    curves = basis[400:] @ np.linalg.lstsq(basis[:400], noises.T)[0]
    estimates = np.mean([estimate_standard_errors(z, noise, grid) for noise in noises[:20]], axis=0)
    assert_allclose(estimates, curves.std(axis=1), rtol=0.12)


def test_a_censored_target_is_refused():
    X, rng = make_frame(50)
    y = pl.DataFrame({"status": rng.integers(2, size=50), "time": rng.exponential(size=50)})
    for target in y, y.select(e=pl.col("status") > 0, t="time").to_numpy(structured=True):
        with pytest.raises(ValueError, match="censor"):
            pp.PursuitRegressor().fit(X, target)
    assert pp.PursuitRegressor().fit(X, y.to_numpy()).predict(X).shape == (50, 2)
