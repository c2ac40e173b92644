"""The log-link and quantile losses, offsets, groups and monotone constraints."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import norm

import projpursuit as pp
from tests.support.ridges import rmse

RNG = np.random.default_rng(0)
X = RNG.normal(size=(4000, 4))
LOG_RATE = 0.6 * np.sin(2 * X[:, 0]) + 0.3 * X[:, 1]
OFFSET = np.log(RNG.uniform(0.1, 8, len(X)))
MEANS = np.exp(LOG_RATE + OFFSET)
COUNTS = RNG.poisson(MEANS)
RESPONSES = {
    "poisson": COUNTS,
    "gamma": RNG.gamma(3, MEANS / 3),
    "tweedie": RNG.gamma(2 * RNG.poisson(2 * MEANS**0.5), MEANS**0.5 / 4),
}


@pytest.mark.parametrize("loss", RESPONSES)
@pytest.mark.parametrize("options", [{}, {"n_terms": 3}, {"directions": np.eye(4)[:2]}])
def test_log_link_losses_recover_the_rate(loss, options):
    model = pp.PursuitRegressor(loss=loss, **options).fit(X, RESPONSES[loss], offset=OFFSET)
    assert rmse(np.log(model.predict(X)), LOG_RATE) < 0.12
    assert_allclose(model.predict(X, offset=OFFSET), model.predict(X) * np.exp(OFFSET))
    assert_allclose(model.explain(X).sum_horizontal(), np.log(model.predict(X)), atol=1e-9)


def test_a_constant_poisson_rate_is_total_count_over_total_exposure():
    model = pp.PursuitRegressor(0, loss="poisson").fit(X, COUNTS, offset=OFFSET)
    assert_allclose(model.predict(X[:1]), COUNTS.sum() / np.exp(OFFSET).sum(), rtol=1e-5)


def test_an_offset_under_the_identity_link_is_subtracted():
    y = LOG_RATE + OFFSET
    model = pp.PursuitRegressor(2).fit(X, y, offset=OFFSET)
    expected = pp.PursuitRegressor(2).fit(X, y - OFFSET).predict(X) + OFFSET
    assert_array_equal(model.predict(X, offset=OFFSET), expected)


def test_a_named_offset_works_in_intervals_plots_and_files(tmp_path):
    frame = pl.DataFrame(X).with_columns(claims=COUNTS, log_years=OFFSET)
    model = pp.PursuitRegressor(loss="poisson", monotonic_cst={"column_1": 1})
    model.fit(frame[:1500], "claims", offset="log_years")
    lower, upper = model.predict_interval(frame, offset="log_years")
    assert 0.86 < np.mean(((lower <= COUNTS) & (upper >= COUNTS))[1500:]) < 0.97
    assert model.score(frame, "claims", offset="log_years") > 0.6
    assert model.plot().collections
    for include_rows in (False, True):
        pp.save(model, tmp_path / "model", include_training_rows=include_rows)
        loaded = pp.load(tmp_path / "model")
        assert_array_equal(loaded.predict(frame), model.predict(frame))
        assert_array_equal(loaded.predict_interval(frame, offset="log_years"), (lower, upper))


@pytest.mark.parametrize("level", [0.1, 0.5, 0.9])
def test_the_quantile_loss_recovers_a_conditional_quantile(level):
    deviations = 0.3 + 0.3 * abs(X[:, 2])
    y = LOG_RATE + deviations * np.random.default_rng(1).normal(size=len(X))
    predicted = pp.PursuitRegressor(loss="quantile", quantile=level).fit(X, y).predict(X)
    assert np.mean(y < predicted) == pytest.approx(level, abs=0.002)
    assert rmse(predicted, LOG_RATE + deviations * norm.ppf(level)) < 0.15


@pytest.mark.parametrize(
    "options", [{}, {"n_terms": 3}, {"n_estimators": 2}, {"loss": "huber"}, {"loss": "poisson"}]
)
def test_monotone_constraints_hold_against_the_data(options):
    table = np.c_[X[:, :3], X[:, 3] + X[:, 0]][:1500]
    table[::7, 3] = np.nan
    y = 12 + np.sin(3 * X[:1500, 0]) + X[:1500, 0] - X[:1500, 1] ** 2 / 4 + np.sin(2 * X[:1500, 2])
    y -= X[:1500, 3] / 2
    model = pp.PursuitRegressor(monotonic_cst=[1, -1, 0, 0], **options).fit(table, y)
    assert model.score(table, y) > 0.6
    for column, sign in (0, 1), (1, -1):
        rows = np.repeat(table[:30], 200, axis=0)
        rows[:, column] = np.tile(np.linspace(-12, 12, 200), 30)
        assert (sign * np.diff(model.predict(rows).reshape(30, 200))).min() > -1e-12


def test_a_monotone_classifier_has_monotone_probabilities():
    labels = np.sin(3 * X[:, 0]) + X[:, 0] + X[:, 1] > 0
    model = pp.PursuitClassifier(monotonic_cst=[1, 0, 0, 0]).fit(X, labels)
    rows = np.c_[np.linspace(-4, 4, 500), np.zeros((500, 3))]
    probabilities = model.predict_proba(rows)[:, 1]
    assert np.diff(probabilities).min() > -1e-12
    assert np.ptp(probabilities) > 0.9


def test_groups_prevent_fitting_the_subjects():
    rng = np.random.default_rng(0)
    subjects, groups = rng.normal(size=(100, 6)), np.arange(1000) % 100
    table = subjects[groups] + 0.01 * rng.normal(size=(1000, 6))
    y = (subjects[:, 0] + rng.normal(size=100))[groups]
    new_rows = rng.normal(size=(2000, 6))
    grouped, ungrouped = (
        rmse(pp.PursuitRegressor().fit(table, y, groups=labels).predict(new_rows), new_rows[:, 0])
        for labels in (groups, None)
    )
    assert grouped < 0.35 < 0.5 < ungrouped


@pytest.mark.parametrize(
    ("options", "y", "message"),
    [
        ({"loss": "poisson"}, COUNTS - 1, "y >= 0; the minimum of y is -1"),
        ({"loss": "gamma"}, COUNTS, "requires y > 0"),
        ({"loss": "tweedie"}, 0 * COUNTS, "0 in every row"),
        ({"loss": "tweedie", "tweedie_power": 3}, COUNTS, "tweedie_power"),
        ({"loss": "quantile", "quantile": 1}, COUNTS, "quantile"),
        ({"loss": "poisson", "smoother": "supersmoother"}, COUNTS, "default smoother"),
        ({"monotonic_cst": [1, 0]}, COUNTS, "2 entries, but X has 4"),
        ({"monotonic_cst": [2, 0, 0, 0]}, COUNTS, "only -1, 0 and 1"),
        ({"monotonic_cst": {"age": 1}}, COUNTS, "'age', which is not a column"),
        ({"monotonic_cst": [1, 0, 0, 0]}, X[:, :2], "one response or two classes"),
        ({"monotonic_cst": [1, 0, 0, 0], "directions": np.eye(4)}, COUNTS, "with directions"),
    ],
)
def test_invalid_losses_and_constraints_raise(options, y, message):
    with pytest.raises(ValueError, match=message):
        pp.PursuitRegressor(**options).fit(X, y)


def test_a_category_cannot_be_monotone():
    frame = pl.DataFrame({"size": X[:, 0], "color": np.where(X[:, 1] > 0, "red", "blue")})
    with pytest.raises(ValueError, match="'color', which is a category"):
        pp.PursuitRegressor(monotonic_cst={"color": 1}).fit(frame, COUNTS)
