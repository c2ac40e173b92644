"""The density estimator on irregular and invalid inputs."""

import pickle
import warnings

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn.covariance import OAS
from sklearn.utils.estimator_checks import parametrize_with_checks

import projpursuit as pp

METHODS = ["gaussianize", "synthetic", "analytic", "product"]
RNG = np.random.default_rng(0)
X, X_TEST = np.split(RNG.gamma(3, size=(1600, 3)) @ RNG.normal(size=(3, 3)), 2)
MODEL = pp.PursuitDensity().fit(X)


def get_expected_failures(_):
    reason = "weights are relative, and do not increase the sample size as duplicate rows do"
    return {"check_sample_weight_equivalence_on_dense_data": reason}


@parametrize_with_checks(
    [pp.PursuitDensity(), pp.PursuitDensity("synthetic", n_terms=1, n_estimators=1)],
    expected_failed_checks=get_expected_failures,
)
@pytest.mark.filterwarnings("ignore:more than half")
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("scale", "shift"), [(1, 1e9), ([1e-3, 1, 1e3], 0), (1e150, 0), (1e-150, 0)]
)
def test_units_change_the_density_only_by_their_jacobian(scale, shift):
    model = pp.PursuitDensity().fit(X * scale + shift)
    log_densities = model.score_samples(X_TEST * scale + shift) + np.log(scale * np.ones(3)).sum()
    assert np.median(np.abs(log_densities - MODEL.score_samples(X_TEST))) < 0.05
    np.testing.assert_allclose(((model.sample(4000) - shift) / scale).std(0), X.std(0), rtol=0.1)


def test_sorted_or_repeated_rows_give_the_same_quality():
    for rows in (X[X[:, 0].argsort()], np.repeat(X, 3, axis=0)):
        assert pp.PursuitDensity().fit(rows).score(X_TEST) == pytest.approx(
            MODEL.score(X_TEST), abs=0.06
        )


@pytest.mark.parametrize("method", METHODS)
def test_isolated_outliers_are_excluded_and_reported(method):
    contaminated = X.copy()
    contaminated[5, 1], contaminated[[9, 11]] = 1e6, [[90, 90, -90], [-200, 0, 0]]
    model, clean_model = (pp.PursuitDensity(method).fit(rows) for rows in (contaminated, X))
    assert {5, 9, 11} <= set(np.flatnonzero(model.outliers_))
    assert model.outliers_.sum() < 6
    assert model.score(X_TEST) == pytest.approx(clean_model.score(X_TEST), abs=0.08)


@pytest.mark.parametrize("method", METHODS)
def test_density_of_discrete_columns_matches_their_probability_mass(method):
    rng = np.random.default_rng(0)
    rows = np.column_stack([rng.poisson(4, 2000), rng.random(2000) < 0.3, rng.normal(size=2000)])
    model = pp.PursuitDensity(method).fit(rows)
    expected = stats.poisson.logpmf(rows[:, 0], 4) + stats.bernoulli.logpmf(rows[:, 1], 0.3)
    expected += stats.norm.logpdf(rows[:, 2])
    np.testing.assert_allclose(model.resolution_, [1, 1, 0])
    assert model.score(rows) == pytest.approx(expected.mean(), abs=0.25)


def test_duplicates_explained_by_rounding_are_not_merged():
    rows = np.random.default_rng(0).integers(12, size=(10_000, 2))
    log_densities = (
        pp.PursuitDensity().fit(rows).estimators_[0].score_samples(rows[(rows % 11).all(1)])
    )
    np.testing.assert_allclose(log_densities, -np.log(144), atol=0.5)


def test_constant_and_dependent_columns_are_preserved():
    def append_degenerate_columns(rows):
        return np.column_stack([rows, np.full(len(rows), 7.0), rows[:, 0] - 2 * rows[:, 1]])

    model = pp.PursuitDensity().fit(append_degenerate_columns(X))
    assert (
        np.corrcoef(
            model.score_samples(append_degenerate_columns(X_TEST)), MODEL.score_samples(X_TEST)
        )[0, 1]
        > 0.97
    )
    assert not model.estimators_[0].loadings_[:, 3].any()
    draws = model.sample(50)
    np.testing.assert_allclose(draws, append_degenerate_columns(draws[:, :3]), atol=1e-7)
    assert model.score(append_degenerate_columns(X_TEST) + np.eye(5)[4]) < -1e3


def test_mostly_identical_rows_warn():
    rows = np.where(np.arange(800)[:, None] < 480, X[0], X)
    with pytest.warns(UserWarning, match="identical"):
        model = pp.PursuitDensity().fit(rows)
    assert model.score(rows[:1]) > model.score_samples(X_TEST).mean() > -10


@pytest.mark.parametrize("method", METHODS)
def test_sample_weights_reweight_the_density(method):
    rows = np.random.default_rng(0).normal(size=(4000, 2))
    weights = np.where(rows[:, 0] > 0, 4.0, 1.0)
    draws = pp.PursuitDensity(method).fit(rows, sample_weight=weights).sample(8000)
    assert np.mean(draws[:, 0] > 0) == pytest.approx(0.8, abs=0.04)


def test_rows_of_zero_weight_are_ignored():
    model = pp.PursuitDensity().fit(np.r_[[[np.nan] * 3], X], sample_weight=np.r_[0, np.ones(800)])
    expected = pp.PursuitDensity().fit(X, sample_weight=np.ones(800))
    np.testing.assert_array_equal(model.score_samples(X_TEST), expected.score_samples(X_TEST))
    assert model.outliers_.shape == (801,)


def get_actions(model):
    return model.preprocessing_.summary()["action"].to_list()


def test_the_summary_lists_every_preparation_step():
    assert get_actions(MODEL) == ["none"] * 3
    rows = np.r_[X, X[:7], [[1e4, 0, 0]]]
    rows = np.c_[rows[:, :2], rows[:, 2].round(), rows[:, 0] + rows[:, 1]]
    assert get_actions(pp.PursuitDensity(n_terms=0).fit(rows)) == [
        "none",
        "none",
        "dequantized with uniform noise of width 1",
        "constant or linearly dependent: modeled by a narrow normal residual",
        "1 isolated row(s) excluded; see outliers_",
        "7 duplicate row(s) merged into weights",
    ]


@pytest.mark.parametrize(("group_size", "outlier_count"), [(3, 3), (30, 0)])
def test_a_distant_group_is_not_excluded(group_size, outlier_count):
    rows = np.random.default_rng(0).normal(size=(800, 3))
    rows[:group_size, 0] += 100
    assert pp.PursuitDensity(n_terms=0).fit(rows).outliers_.sum() == outlier_count


def test_a_row_with_missing_values_is_scored_at_its_imputed_values():
    incomplete = np.where(np.eye(4, 3, dtype=bool), np.nan, X_TEST[:4])
    imputed = MODEL.preprocessing_.transform(incomplete)
    for model in MODEL, MODEL.estimators_[0]:
        expected = model.score_samples(imputed)
        np.testing.assert_array_equal(model.score_samples(incomplete), expected)
        actual = pl.DataFrame(incomplete).fill_nan(None).select(model.expr()).to_series()
        np.testing.assert_allclose(actual, expected)


def test_imputation_preserves_the_resolution_of_discrete_columns():
    rng = np.random.default_rng(0)
    rows = np.column_stack([rng.poisson(20, 2000), rng.random(2000) < 0.3, rng.normal(size=2000)])
    model = pp.PursuitDensity().fit(np.where(rng.random(rows.shape) < 0.1, np.nan, rows))
    np.testing.assert_allclose(model.resolution_, [1, 1, 0])
    assert model.score(rows) == pytest.approx(pp.PursuitDensity().fit(rows).score(rows), abs=0.05)


def test_samples_and_directions_omit_excluded_columns():
    frame = pl.DataFrame(X, schema=["a", "b", "c"]).insert_column(0, pl.Series("text", ["p"] * 800))
    with pytest.warns(UserWarning, match="'text'"):
        model = pp.PursuitDensity(directions=pl.DataFrame({"c": 1, "b": 0, "a": 0})).fit(frame)
    assert model.sample(2).shape == (2, 3)
    assert model.summary().columns == ["term", "gain", "a", "b", "c"]
    np.testing.assert_allclose(model.estimators_[0].loadings_[0, :2], 0, atol=1e-9)


def test_score_is_weighted_and_ignores_rows_of_zero_weight():
    actual = MODEL.score(np.r_[X_TEST[:2], [[np.inf] * 3]], sample_weight=[1, 3, 0])
    assert actual == pytest.approx(MODEL.score_samples(X_TEST[:2]) @ [0.25, 0.75])


def test_wide_table_matches_oracle_approximating_shrinkage():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(240, 2)) @ rng.normal(size=(2, 60)) + rng.normal(size=(240, 60))
    training, held_out = np.split(rows * np.geomspace(1e-3, 1e3, 60), [40])
    center, scale = training.mean(axis=0), training.std(axis=0)
    reference = OAS().fit((training - center) / scale)
    expected = reference.score((held_out - center) / scale) - np.log(scale).sum()
    model = pp.PursuitDensity().fit(training)
    assert model.score(held_out) == pytest.approx(expected, abs=0.5)
    assert np.linalg.matrix_rank(model.sample(100) / scale) == 60


@pytest.mark.parametrize(("row_count", "is_shrunk"), [(12, True), (13, False)])
def test_correlations_are_shrunk_only_with_too_few_rows(row_count, is_shrunk):
    rows = np.random.default_rng(0).normal(size=(row_count, 10))
    model = pp.PursuitDensity(outliers="keep").fit(rows)
    assert ("shrunk" in get_actions(model)[-1]) == is_shrunk


def test_two_rows_give_independent_normal_columns():
    expected = stats.norm.logpdf(X_TEST, X[:2].mean(axis=0), X[:2].std(axis=0)).sum(axis=1)
    np.testing.assert_allclose(pp.PursuitDensity().fit(X[:2]).score_samples(X_TEST), expected)


@pytest.mark.parametrize("method", METHODS)
def test_wide_table_takes_fixed_terms(method):
    training, held_out = np.random.default_rng(0).normal(size=(2, 12, 20))
    options = {"directions": np.eye(20)} if method == "product" else {"n_terms": 2}
    model = pp.PursuitDensity(method, **options).fit(training)
    assert model.score(held_out) > 2 * stats.norm.logpdf(held_out).sum(axis=1).mean()


def test_marginal_divergence_imputes_each_sample_from_its_own_rows():
    rng = np.random.default_rng(0)
    samples = rng.normal(size=(2, 4000, 3)) + np.array([[[0, 0, 0]], [[0, 1, 0]]])
    samples[rng.random(samples.shape) < 0.2] = np.nan
    result = pp.density.max_marginal_relative_entropy(*samples)
    assert result.value == pytest.approx(0.5, abs=0.1)
    with pytest.raises(ValueError, match="of F has a missing value"):
        pp.density.max_marginal_relative_entropy(*samples, missing="error")


def test_unpickled_model_applies_as_an_expression():
    frame = pl.DataFrame(X_TEST, schema=["a", "b", "c"])
    actual = frame.select(pickle.loads(pickle.dumps(MODEL)).expr()).to_series()
    np.testing.assert_array_equal(actual, MODEL.score_samples(X_TEST))


def test_large_fits_give_the_same_bits_on_any_number_of_threads():
    rows = np.random.default_rng(0).exponential(size=(70_000, 2))
    serial, parallel = (
        pp.PursuitDensity(n_estimators=1, n_threads=count).fit(rows) for count in (1, 3)
    )
    np.testing.assert_array_equal(serial.score_samples(rows), parallel.score_samples(rows))
    np.testing.assert_array_equal(serial.sample(10_000), parallel.sample(10_000))


def test_column_names_are_escaped_in_the_plot_and_unique_in_the_summary():
    frame = pl.DataFrame(np.r_[X, [[500, 0, 0]]], schema=["$a^$", "gain", "$c_$"])
    model = pp.PursuitDensity().fit(frame)
    ax = model.plot(terms=range(3))
    ax.figure.canvas.draw()
    assert len(ax.get_yticks()) == 3
    assert [text.get_text() for text in ax.get_legend().texts] == ["data", "model", "outlier"]
    assert model.summary().columns == ["term", "gain", "$a^$", "gain_", "$c_$"]


@pytest.mark.parametrize(
    ("options", "rows", "message"),
    [
        ({}, np.ones((9, 2)), "constant"),
        ({}, np.ones((3, 1001)), "limit"),
        ({"method": "kernel"}, X, "'gaussianize', 'synthetic'"),
        ({"start": "t"}, X, "needs the method"),
        ({"n_terms": "all"}, X, "'auto' or an integer"),
        ({"method": "product", "n_terms": 2}, X, "leave n_terms"),
        ({"directions": [[1, 0]]}, X, "directions has 2"),
        ({"directions": [[1, 0, 0], [0, 0, 0]]}, X, "row 1 of directions"),
        ({"method": "product", "directions": [[1, 0, 0]]}, X, "3 independent directions"),
    ],
)
def test_invalid_input_raises_a_descriptive_error(options, rows, message):
    with pytest.raises(ValueError, match=message):
        pp.PursuitDensity(**options).fit(rows)


COLUMN_GENERATORS = {
    "normal": lambda rng, row_count: rng.normal(size=row_count),
    "cauchy": lambda rng, row_count: rng.standard_cauchy(row_count) ** 3,
    "binary": lambda rng, row_count: rng.random(row_count) < 0.1,
    "rounded": lambda rng, row_count: rng.normal(size=row_count).round(1),
    "half zero": lambda rng, row_count: rng.normal(size=row_count).clip(0),
    "constant": lambda rng, row_count: np.ones(row_count),
    "trend": lambda rng, row_count: np.arange(row_count),
    "far groups": lambda rng, row_count: (
        rng.normal(size=row_count) + 1e6 * rng.integers(2, size=row_count)
    ),
}


@settings(max_examples=60)
@given(
    row_count=st.sampled_from([2, 3, 7, 12, 40, 150]),
    column_types=st.lists(st.sampled_from(list(COLUMN_GENERATORS)), min_size=1, max_size=4),
    unit=st.sampled_from([1e-150, 1, 1e150]),
    method=st.sampled_from(METHODS),
    term_count=st.sampled_from(["auto", 0, 4]),
    member_count=st.sampled_from([1, 2]),
    outliers=st.sampled_from(["set_aside", "keep"]),
    is_weighted=st.booleans(),
)
def test_any_table_gives_a_finite_density_or_a_value_error(
    row_count, column_types, unit, method, term_count, member_count, outliers, is_weighted
):
    rng = np.random.default_rng(row_count)
    rows = unit * np.column_stack(
        [COLUMN_GENERATORS[column_type](rng, row_count) for column_type in column_types]
    )
    model = pp.PursuitDensity(method, max_terms=8, n_estimators=member_count, outliers=outliers)
    model.set_params(n_terms="auto" if method == "product" else term_count)
    weights = rng.lognormal(0, 3, row_count) if is_weighted else None
    if not np.ptp(rows, axis=0).any():
        with pytest.raises(ValueError, match="constant"):
            model.fit(rows, sample_weight=weights)
        return
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        model.fit(rows, sample_weight=weights)
    assert np.isfinite(model.score_samples(np.r_[rows, -7 * rows])).all()
    assert np.isfinite(model.sample(20)).all()
    assert np.isfinite(model.summary().to_numpy()).all()
