"""Approximation of known densities, the measures of fit, and Huber's lemmas on them."""

import numpy as np
import pytest
from scipy import stats

import projpursuit as pp
from projpursuit.density import hellinger_distance, max_marginal_relative_entropy, relative_entropy

GRID = np.stack(np.meshgrid(*[np.linspace(-12, 12, 481)] * 2, indexing="ij"), -1).reshape(-1, 2)
BIN_AREA = 0.05**2


def compute_log_f(x):
    """Two unequal modes along the first_column axis, times a logistic; normalised."""
    left, right = stats.norm.logpdf(x[:, 0], -2, 0.7), stats.norm.logpdf(x[:, 0], 2)
    residual = x[:, 1] - 0.3 * x[:, 0]
    return np.logaddexp(left + np.log(0.3), right + np.log(0.7)) + stats.logistic.logpdf(
        residual, 0, 0.6
    )


@pytest.fixture(scope="module")
def approximation():
    return pp.approximate_density(lambda x: compute_log_f(x) + 100, [0, 0], scale=2)


def test_the_errors_and_the_constant_match_numerical_integrals(approximation):
    f, g = np.exp(compute_log_f(GRID)), np.exp(approximation(GRID))
    assert BIN_AREA * g.sum() == pytest.approx(1, abs=0.015)
    assert approximation.log_normalizer == pytest.approx(100, abs=0.02)
    assert approximation.relative_entropy[-1] == pytest.approx(
        BIN_AREA * f @ np.log(f / g), abs=0.01
    )
    assert approximation.hellinger_distance[-1] == pytest.approx(
        BIN_AREA * ((f**0.5 - g**0.5) ** 2).sum(), abs=0.005
    )
    assert approximation.relative_entropy[-1] < 0.02
    assert approximation.max_marginal_relative_entropy < 0.01
    assert approximation.summary().height == len(approximation.directions) + 1
    assert np.mean(approximation.sample(20_000)[:, 0] < -0.3) == pytest.approx(0.305, abs=0.015)
    assert len(approximation.plot(terms=range(2)).get_yticks()) == 2


def test_lemma_12_3_orders_the_distances(approximation):
    f = np.exp(compute_log_f(GRID))
    stages = np.exp(approximation._model.estimators_[0].staged_score_samples(GRID)).T
    for g, hellinger in zip(stages, approximation.hellinger_distance, strict=True):
        g = g / (BIN_AREA * g.sum())
        assert (
            hellinger <= BIN_AREA * np.abs(f - g).sum() <= np.sqrt(2 * BIN_AREA * f @ np.log(f / g))
        )


def test_lemma_13_1_a_term_gains_the_relative_entropy_of_its_marginals():
    rng, row_count = np.random.default_rng(0), 60_000
    first_column = np.where(
        rng.random(row_count) < 0.3, rng.normal(-2, 0.7, row_count), rng.normal(2, 1, row_count)
    )
    rows = np.column_stack([first_column, 0.3 * first_column + rng.logistic(0, 0.6, row_count)])
    model = pp.PursuitDensity("synthetic", directions=[[1, 0]], backfit=False).fit(rows)
    f, stages = np.exp(compute_log_f(GRID)), model.estimators_[0].staged_score_samples(GRID)
    f_1, g_1 = (0.05 * joint.reshape(481, 481).sum(axis=1) for joint in (f, np.exp(stages[:, 0])))
    gain = BIN_AREA * f @ (stages[:, 1] - stages[:, 0])
    assert gain == pytest.approx(0.05 * f_1 @ np.log(f_1 / g_1), abs=0.015)


@pytest.mark.parametrize("method", ["synthetic", "analytic", "gaussianize", "product"])
def test_a_posterior_with_bounded_support_far_from_the_start(method):
    def compute_log_posterior(x):
        return stats.gamma.logpdf(x[:, 0], 3, scale=50) + stats.norm.logpdf(x[:, 1], 30, 0.01) - 7

    approximation = pp.approximate_density(compute_log_posterior, 2, method=method, n_draws=8000)
    assert approximation.log_normalizer == pytest.approx(-7, abs=0.05)
    assert approximation.relative_entropy[0] == pytest.approx(0.12, abs=0.04)
    assert approximation.relative_entropy[-1] < 0.05
    np.testing.assert_allclose(approximation.sample(5000).mean(axis=0), [150, 30], rtol=0.05)


def test_a_normal_in_twenty_dimensions_needs_no_terms():
    distribution = stats.multivariate_normal(
        np.arange(20) / 4, 0.5 + np.diag(np.geomspace(0.01, 9, 20))
    )
    approximation = pp.approximate_density(distribution.logpdf, 20, n_draws=8000)
    assert len(approximation.directions) == 0
    assert approximation.relative_entropy[0] < 0.1
    assert approximation.log_normalizer == pytest.approx(0, abs=0.1)


def test_the_measures_match_their_closed_forms_for_normals():
    F, G = np.random.default_rng(0).normal(size=(2, 40_000, 4))
    G[:, 2] *= 2
    log_densities = stats.norm.logpdf(F[:, 2]), stats.norm.logpdf(F[:, 2], scale=2)
    expected = np.log(2) + 1 / 8 - 1 / 2
    assert relative_entropy(*log_densities) == pytest.approx(expected, abs=0.01)
    assert hellinger_distance(*log_densities) == pytest.approx(2 - 2 * np.sqrt(0.8), abs=0.01)
    marginal = max_marginal_relative_entropy(1e9 + F, 1e9 + G)
    assert marginal.value == pytest.approx(expected, abs=0.02)
    np.testing.assert_allclose(marginal.summary()["direction"], [0, 0, 1, 0], atol=0.05)
    assert len(marginal.plot().patches) == 2
    assert max_marginal_relative_entropy(*np.split(F, 2)).value < 0.005


def test_exception_in_log_f_propagates():
    with pytest.raises(ZeroDivisionError):
        pp.approximate_density(lambda x: 1 / 0, 2)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: x.sum(), "one number for each row"),
        (lambda x: np.where(x[:, 0] > 1, np.nan, 0), "returned nan at"),
        (lambda x: np.full(len(x), -np.inf), "finite at only 0 of 2000 points"),
        (lambda x: x[:, 0], "integral is finite"),
        (lambda x: np.zeros(len(x)), "integral is finite"),
    ],
)
def test_invalid_log_f_raises_value_error(function, message):
    with pytest.raises(ValueError, match=message):
        pp.approximate_density(function, 2, n_draws=2000)
