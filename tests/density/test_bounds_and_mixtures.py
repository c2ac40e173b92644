"""Bounded columns, mixtures of normals and small groups."""

from functools import cache

import numpy as np
import pytest
from scipy import stats
from sklearn.mixture import GaussianMixture
from sklearn.utils import get_tags

import projpursuit as pp

DISTRIBUTIONS = [stats.expon(), stats.lognorm(1), stats.uniform(), stats.gamma(0.5)]


def sample_bounded_columns(row_count, seed):
    rng = np.random.default_rng(seed)
    return np.column_stack([column.rvs(row_count, random_state=rng) for column in DISTRIBUTIONS])


def sample_mixture(row_count, column_count, component_count, separation):
    """Return training and test rows of normals with random covariances of different sizes."""
    rng = np.random.default_rng(1)
    means = separation * rng.normal(size=(component_count, column_count))
    roots = rng.normal(size=(component_count, column_count, column_count)) / column_count**0.5
    roots *= rng.lognormal(0, 0.6, (component_count, 1, 1))
    labels = rng.integers(component_count, size=2 * row_count)
    noise = rng.normal(size=(2 * row_count, column_count))
    return np.split(means[labels] + np.einsum("nij,nj->ni", roots[labels], noise), 2)


@cache
def fit_bounded_mixture():
    """Return rows with a bound and unlike, skewed groups, and their density."""
    rng = np.random.default_rng(0)
    skewed, noise = rng.gamma(3, size=3000), rng.normal(size=3000)
    rows = np.c_[skewed, rng.choice([-1, 1], 3000) * (skewed - 3) + 0.1 * noise]
    return rows, pp.PursuitDensity().fit(rows)


@pytest.mark.parametrize("method", ["gaussianize", "synthetic", "analytic", "product"])
def test_samples_are_within_the_bounds(method):
    rows = sample_bounded_columns(500, 0)[:, :3] * [1, -1, 100]
    model = pp.PursuitDensity(method, max_terms=200).fit(rows)
    np.testing.assert_array_equal(model.bounds_, [[0, np.inf], [-np.inf, 0], [0, 100]])
    for draws in model.sample(5000), model.estimators_[0].sample(5000):
        assert ((draws > model.bounds_[:, 0]) & (draws < model.bounds_[:, 1])).all()


def test_bounded_density_is_near_the_true_one_and_finite_beyond_the_bounds():
    rows, test_rows = sample_bounded_columns(2000, 0), sample_bounded_columns(5000, 1)
    model, unbounded = (pp.PursuitDensity(bounds=bounds).fit(rows) for bounds in ("auto", None))
    expected = sum(
        d.logpdf(values).mean() for d, values in zip(DISTRIBUTIONS, test_rows.T, strict=True)
    )
    assert expected - model.score(test_rows) < min(0.1, expected - unbounded.score(test_rows))
    assert np.isinf(unbounded.bounds_).all()
    assert unbounded.sample(5000).min() < 0
    scores = model.score_samples([[value, 1, 0.5, 1] for value in (0.5, -0.5, -50, -1e300)])
    assert np.isfinite(scores).all()
    assert (np.diff(scores) < -5).all()


def test_tied_limits_are_sampled_exactly_and_at_their_rate():
    rng = np.random.default_rng(0)
    is_zero = rng.random(3000) < 0.4
    rows = np.c_[np.where(is_zero, 0, rng.gamma(4, size=3000)), rng.integers(1, 6, 3000)]
    draws = pp.PursuitDensity().fit(rows).sample(20_000)
    assert (draws.min(axis=0).tolist(), draws[:, 1].max()) == ([0, 1], 5)
    np.testing.assert_allclose((draws == [0, 5]).mean(axis=0), [0.4, 0.2], atol=0.04)


def test_bounded_columns_keep_their_linear_relation():
    draws = pp.PursuitDensity().fit(np.random.default_rng(0).dirichlet([1, 1, 2], 800)).sample(4000)
    assert draws.min() > 0
    np.testing.assert_allclose(draws.sum(axis=1), 1)


@pytest.mark.parametrize(
    "case", [(2000, 5, 3, 2), (3000, 5, 3, 0), (3000, 10, 4, 1), (4000, 8, 8, 3)]
)
def test_unlike_normals_are_fitted_as_well_as_by_a_gaussian_mixture(case):
    rows, test_rows = sample_mixture(*case)
    expected = GaussianMixture(case[2], n_init=2, random_state=0).fit(rows).score(test_rows)
    model = pp.PursuitDensity().fit(rows)
    assert model.score(test_rows) > expected - 0.03
    assert model.n_components_ == case[2]


def test_groups_of_one_covariance_need_no_mixture():
    rows = np.random.default_rng(0).normal(size=(2000, 4))
    rows[::2, 0] += 6
    model = pp.PursuitDensity().fit(rows)
    assert model.n_components_ == 1
    assert np.abs(model.estimators_[0].loadings_[0]).argmax() == 0


@pytest.mark.parametrize(("group_size", "column_count"), [(10, 5), (25, 10)])
def test_a_small_group_has_its_mass_and_density(group_size, column_count):
    rows, test_rows = np.random.default_rng(0).normal(size=(2, 4000, column_count))
    shift, fraction = 20 * np.eye(column_count)[0], group_size / 4000
    rows[:group_size] += shift
    model = pp.PursuitDensity().fit(rows)
    assert not model.outliers_.any()
    assert np.mean(model.sample(40_000)[:, 0] > 15) == pytest.approx(fraction, rel=0.35)
    expected = np.log(fraction) + stats.norm.logpdf(test_rows).sum(axis=1).mean()
    assert model.score(test_rows + shift) > expected - 2


def test_bounds_mixture_and_terms_form_one_invertible_normalised_map():
    rows, model = fit_bounded_mixture()
    member = model.estimators_[0]
    assert (member.n_components_ > 1, member.n_terms_ > 0, model.bounds_[0, 0]) == (True, True, 0)
    normal = member.gaussianize(rows)
    np.testing.assert_allclose(member.degaussianize(normal), rows, atol=1e-6)
    differences = [
        member.gaussianize(rows + step) - member.gaussianize(rows - step)
        for step in 1e-7 * np.eye(2)
    ]
    log_jacobians = np.linalg.slogdet(np.stack(differences, axis=-1) / 2e-7)[1]
    expected = stats.norm.logpdf(normal).sum(axis=1) + log_jacobians
    np.testing.assert_allclose(member.score_samples(rows), expected, atol=1e-3)
    assert stats.ks_2samp(model.sample(20_000), rows).statistic.max() < 0.03
    far_scores = model.score_samples([[1e3, 0], [-1e9, 1e9], [1e300, -1e300]])
    assert np.isfinite(far_scores).all()
    assert far_scores.max() < -25


def test_bounds_and_mixture_are_saved(tmp_path):
    rows, model = fit_bounded_mixture()
    pp.save(model, tmp_path / "model.npz")
    loaded = pp.load(tmp_path / "model.npz")
    np.testing.assert_array_equal(loaded.score_samples(rows), model.score_samples(rows))
    np.testing.assert_array_equal(loaded.sample(2000), model.sample(2000))


def test_the_estimator_has_the_density_tag():
    assert get_tags(pp.PursuitDensity()).estimator_type == "density_estimator"
