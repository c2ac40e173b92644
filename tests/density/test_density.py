"""Density estimates compared with known densities and numerical integrals."""

from functools import cache

import numpy as np
import pytest
from scipy import stats
from sklearn.datasets import load_wine
from sklearn.mixture import GaussianMixture

import projpursuit as pp

METHODS = ["gaussianize", "synthetic", "analytic", "product"]
MODELS = [*((method, "normal") for method in METHODS), ("synthetic", "t"), ("analytic", "t")]
MIXING = np.array([[2.0, 1.0], [-0.5, 1.5]])


def sample_mixed_sources(row_count, seed):
    """Return a mixture of a bimodal and a skewed source, and its log density."""
    rng = np.random.default_rng(seed)
    bimodal, skewed = (
        rng.normal(size=row_count) + rng.choice([-2.5, 2.5], row_count),
        rng.gamma(4, size=row_count),
    )
    log_densities = np.logaddexp(stats.norm.logpdf(bimodal, -2.5), stats.norm.logpdf(bimodal, 2.5))
    log_densities += stats.gamma.logpdf(skewed, 4) - np.log(2 * np.linalg.det(MIXING))
    return np.column_stack([bimodal, skewed]) @ MIXING, log_densities


X, (X_TEST, TRUE_LOG_DENSITIES) = sample_mixed_sources(1500, 0)[0], sample_mixed_sources(5000, 1)


@cache
def fit_model(method, start="normal"):
    return pp.PursuitDensity(method, start=start).fit(X)


@cache
def integrate_on_grid(method, start):
    """Integrate the density on a grid, and return the bin masses and edges."""
    edges = [np.linspace(-10, 10, 401) * column.std() + column.mean() for column in X.T]
    midpoints = np.meshgrid(*((edge[1:] + edge[:-1]) / 2 for edge in edges), indexing="ij")
    log_densities = fit_model(method, start).score_samples(np.stack(midpoints, -1).reshape(-1, 2))
    return np.exp(log_densities).reshape(400, 400) * np.prod(
        [edge[1] - edge[0] for edge in edges]
    ), edges


def compute_cosines(directions, axes):
    """Compare projections of uncorrelated sources, given their unmixing rows."""
    weights = directions @ np.linalg.inv(axes)
    return np.abs(weights) / np.linalg.norm(weights, axis=1, keepdims=True)


@pytest.mark.parametrize(("method", "start"), MODELS)
def test_the_density_integrates_to_one(method, start):
    error = fit_model(method, start).normalization_error_
    assert error < 0.02
    assert integrate_on_grid(method, start)[0].sum() == pytest.approx(1, abs=1e-3 + 4 * error)


@pytest.mark.parametrize(("method", "start"), MODELS)
def test_samples_follow_the_density(method, start):
    masses, edges = integrate_on_grid(method, start)
    expected = masses.reshape(40, 10, 40, 10).sum(axis=(1, 3)) / masses.sum()
    draws = fit_model(method, start).sample(40_000)
    counts = np.histogram2d(*draws.T, [edge[::10] for edge in edges])[0]
    is_populated = expected > 1e-3
    residuals = (counts - 40_000 * expected)[is_populated] / np.sqrt(
        40_000 * expected[is_populated]
    )
    assert np.mean(residuals**2) < (1.5 if method in ("gaussianize", "product") else 3)


@pytest.mark.parametrize(("method", "start"), MODELS)
def test_score_is_near_the_true_log_likelihood_and_finite_at_extreme_rows(method, start):
    model = fit_model(method, start)
    assert (
        -0.01
        < TRUE_LOG_DENSITIES.mean() - model.score(X_TEST)
        < (0.06 if start == "normal" else 0.15)
    )
    far_scores = model.score_samples([[1e3, 0], [-1e9, 1e9], [1e300, -1e300]])
    assert np.isfinite(far_scores).all()
    assert far_scores.max() < -25


def test_the_synthetic_density_is_normalised_in_many_dimensions():
    wine = load_wine().data
    model, proposal = pp.PursuitDensity("synthetic").fit(wine), pp.PursuitDensity().fit(wine)
    draws = proposal.sample(50_000)
    ratios = np.exp(model.score_samples(draws) - proposal.score_samples(draws))
    assert ratios.mean() == pytest.approx(1, abs=0.08)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("shape", [(100, 5), (3000, 10)])
def test_normal_data_get_no_terms(method, shape):
    """Huber's Example 16.1."""
    rows = np.random.default_rng(0).normal(size=shape) @ np.tri(shape[1])
    model = pp.PursuitDensity(method).fit(rows)
    normal = stats.multivariate_normal(rows.mean(axis=0), np.cov(rows.T, ddof=0))
    assert model.n_terms_ == 0
    assert model.summary().is_empty()
    np.testing.assert_allclose(model.score_samples(rows), normal.logpdf(rows), rtol=1e-6)


@pytest.mark.parametrize("method", ["analytic", "product"])
def test_product_factors_are_recovered_in_order_of_non_normality(method):
    rng, row_count = np.random.default_rng(0), 20_000
    bimodal = 0.3 * rng.normal(size=row_count) + rng.choice([-1, 1], row_count)
    factors = np.column_stack(
        [bimodal, rng.random(row_count), rng.beta(2, 2, row_count), rng.normal(size=row_count)]
    )
    mixing = rng.normal(size=(4, 4))
    model = pp.PursuitDensity(method).fit(factors / factors.std(axis=0) @ mixing)
    cosines = compute_cosines(model.estimators_[0].directions_[:3], np.linalg.inv(mixing).T)
    assert cosines.diagonal().min() > 0.98


def test_a_product_has_the_axes_of_the_sources_and_no_interaction():
    model, member = fit_model("product"), fit_model("product").estimators_[0]
    assert compute_cosines(member.directions_, np.linalg.inv(MIXING).T).diagonal().min() > 0.99
    # On a rectangle in those axes, a product has no interaction.
    corners = np.array([[0, 0], [1, 1], [0, 1], [1, 0]]) @ np.linalg.inv(member.directions_).T
    assert model.score_samples(corners + member.center_) @ [1, 1, -1, -1] == pytest.approx(
        0, abs=1e-9
    )


@pytest.mark.parametrize("method", METHODS)
def test_fixed_directions_are_kept_and_fit_model(method):
    directions = np.linalg.inv(MIXING).T
    model = pp.PursuitDensity(method, directions=directions).fit(X)
    np.testing.assert_allclose(
        compute_cosines(model.estimators_[0].directions_, directions), np.eye(2), atol=1e-6
    )
    assert TRUE_LOG_DENSITIES.mean() - model.score(X_TEST) < 0.06
    assert model.stop_reason_ == "fixed"


def test_backfitting_matches_every_fixed_marginal():
    directions = np.array([np.linalg.inv(MIXING).T[0], [1, 0], [0, 1], [1, 1]])

    model = pp.PursuitDensity("synthetic", directions=directions).fit(X_TEST)
    draws = model.sample(40_000) @ directions.T
    assert stats.ks_2samp(draws, X_TEST @ directions.T, method="asymp").statistic.max() < 0.02


@pytest.mark.parametrize("method", ["gaussianize", "product"])
def test_the_map_is_invertible_and_has_the_jacobian_of_the_density(method):
    member = fit_model(method).estimators_[0]
    normal = member.gaussianize(X_TEST)
    np.testing.assert_allclose(member.degaussianize(normal), X_TEST, atol=1e-7)
    assert stats.kstest(normal.ravel(), "norm").statistic < 0.045
    differences = [
        member.gaussianize(X_TEST + step) - member.gaussianize(X_TEST - step)
        for step in 1e-6 * np.eye(2)
    ]
    log_jacobians = np.linalg.slogdet(np.stack(differences, axis=-1) / 2e-6)[1]
    expected = stats.norm.logpdf(normal).sum(axis=1) + log_jacobians
    np.testing.assert_allclose(member.score_samples(X_TEST), expected, atol=1e-3)


def test_the_density_is_the_average_of_its_members():
    model = fit_model("gaussianize")
    densities = [np.exp(member.score_samples(X_TEST)) for member in model.estimators_]
    np.testing.assert_allclose(np.exp(model.score_samples(X_TEST)), np.mean(densities, axis=0))


def test_held_out_score_exceeds_a_gaussian_mixture_on_wine():
    wine = load_wine().data
    wine = np.random.default_rng(0).permutation(wine / wine.std(axis=0))
    mixtures = [GaussianMixture(count, random_state=0).fit(wine[:130]) for count in (1, 2, 3)]
    best_score = max(mixture.score(wine[130:]) for mixture in mixtures)
    assert pp.PursuitDensity().fit(wine[:130]).score(wine[130:]) > best_score


def test_multivariate_t_tails_are_fitted_and_not_excluded():
    distribution = stats.multivariate_t(np.zeros(6), df=5, seed=0)
    model, test_rows = pp.PursuitDensity().fit(distribution.rvs(5000)), distribution.rvs(5000)
    assert distribution.logpdf(test_rows).mean() - model.score(test_rows) < 0.05
    assert model.outliers_.sum() <= 3


def test_a_small_distant_group_in_a_large_table_is_a_mode():
    rows = np.random.default_rng(0).normal(size=(20_000, 2))
    rows[::100, 0] += 12
    model = pp.PursuitDensity().fit(rows)
    assert np.mean(model.sample(20_000)[:, 0] > 6) == pytest.approx(0.01, abs=0.003)


def test_product_does_not_overfit_its_normal_factors():
    rows, test_rows = np.random.default_rng(0).normal(size=(2, 600, 12))
    rows[::2, 0] += 6
    test_rows[::2, 0] += 6
    model, normal = pp.PursuitDensity("product").fit(rows), pp.PursuitDensity(n_terms=0).fit(rows)
    assert model.n_terms_ == 12
    assert model.score(test_rows) > normal.score(test_rows) + 0.3


def test_reaching_max_terms_warns():
    with pytest.warns(UserWarning, match="max_terms=1; raise max_terms") as records:
        model = pp.PursuitDensity(max_terms=1).fit(X)
    assert records[0].filename == __file__
    assert (model.n_terms_, model.stop_reason_) == (1, "term_limit")


@pytest.mark.parametrize("method", METHODS)
def test_summary_gains_sum_to_the_gain_over_the_normal(method):
    model = fit_model(method)
    member, summary = model.estimators_[0], model.summary()
    assert summary.columns == ["term", "gain", "x0", "x1"]
    start = stats.multivariate_normal(X.mean(axis=0), np.cov(X.T)).logpdf(X).mean()
    assert summary["gain"].sum() == pytest.approx(member.score_samples(X).mean() - start, abs=0.02)
    assert summary["gain"].arg_max() == 0
