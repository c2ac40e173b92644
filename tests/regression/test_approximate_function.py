import numpy as np
import pytest
from numpy.testing import assert_allclose

import projpursuit as pp
from tests.support.ridges import rmse


def compute_product(x):
    return x[:, 0] * x[:, 1]


@pytest.mark.parametrize(
    ("options", "expected_std"),
    [({}, np.sqrt(7) / 12), ({"bounds": (-1, 1)}, 1 / 3), ({"measure": "normal"}, 1)],
)
def test_a_product_takes_two_terms(options, expected_std):
    fit = pp.approximate_function(compute_product, 2, **options)
    assert fit.n_terms == 2
    assert fit.errors[0] == pytest.approx(expected_std, rel=0.04)
    assert fit.errors[2] < 0.01 * expected_std
    assert_allclose(fit([[0.5, 0.25]]), 0.125, atol=1e-3)


def test_the_first_term_is_the_conditional_expectation():
    # Under the normal, E(x₁x₂ | z) = ±(z² - 1) / 2 on a diagonal, which leaves half the variance.
    fit = pp.approximate_function(compute_product, 2, measure="normal", n_terms=1, n_points=50_000)
    assert_allclose(abs(fit.directions), np.sqrt(0.5), atol=0.03)
    z = np.linspace(-2, 2, 9)
    assert_allclose(
        fit.ridge_functions[0](z) * np.sign(fit.directions.prod()), (z**2 - 1) / 2, atol=0.08
    )
    assert fit.errors[1] == pytest.approx(np.sqrt(0.5), rel=0.04)


@pytest.mark.parametrize("backfit", ["directions", "functions", "none"])
def test_error_decreases_with_each_term_for_an_exponential(backfit):
    fit = pp.approximate_function(
        lambda x: np.exp(compute_product(x)), bounds=[(-1, 1), (-1, 1)], n_terms=6, backfit=backfit
    )
    assert (fit.errors[1:] < 0.95 * fit.errors[:-1]).all()
    assert fit.errors[6] < (1e-3 if backfit == "directions" else 3e-2)
    points = np.random.default_rng(1).uniform(-1, 1, (500_000, 2))
    for n_terms in (0, 3, 6):
        squared_errors = (fit(points, n_terms) - np.exp(compute_product(points))) ** 2
        # `fit.errors` is a Monte Carlo estimate from 10,000 other points.
        standard_error = squared_errors.std() * np.sqrt(1 / 10_000 + 1 / len(points))
        assert abs(fit.errors[n_terms] ** 2 - squared_errors.mean()) < 3 * standard_error


def test_errors_are_computed_on_the_points_that_were_not_fitted():
    points = np.random.default_rng(0).uniform(-1, 1, (2000, 2))
    fit = pp.approximate_function(
        compute_product, measure=lambda *_: points, n_terms=2, n_points=1000
    )
    held_out = points[1::2]
    expected = [rmse(fit(held_out, n_terms), compute_product(held_out)) for n_terms in range(3)]
    assert_allclose(fit.errors, expected, rtol=1e-6)


def test_a_sampler_sets_the_measure():
    def sample_line(generator, n):
        return np.outer(generator.uniform(1, 2, n), [1, 3])

    fit = pp.approximate_function(compute_product, measure=sample_line)
    assert fit.n_terms == 1
    assert fit.summary()["column"].to_list() == ["x0", "x1"]
    assert len(fit.plot().lines) == 1


def test_a_constant_takes_no_terms():
    fit = pp.approximate_function(lambda x: np.full(len(x), 7.0), 3)
    assert (fit.n_terms, fit.intercept, fit.errors.tolist()) == (0, 7, [0])


@pytest.mark.parametrize(
    ("f", "options", "message"),
    [
        (compute_product, {}, "n_features"),
        (compute_product, {"bounds": [(1, 0), (0, 1)]}, "low < high"),
        (compute_product, {"n_features": 2, "measure": "cauchy"}, "'uniform', 'normal'"),
        (compute_product, {"bounds": [(0, 1)] * 2, "measure": "normal"}, "bounds requires"),
        (lambda x: x[0], {"n_features": 2}, "the result of f has 2 rows"),
        (lambda x: x[:, 0] * np.nan, {"n_features": 2}, "the result of f has a missing value"),
    ],
)
def test_invalid_input_raises(f, options, message):
    with pytest.raises(ValueError, match=message):
        pp.approximate_function(f, **options)
