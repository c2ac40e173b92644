"""The spline at x beyond its knots."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import projpursuit as pp
from tests.smooth.test_smooth import create_sine_sample


@pytest.mark.parametrize("row_count", [12, 300])
@pytest.mark.parametrize("extreme_x", [-1e12, 1e6, 1e150])
def test_extreme_x_is_fitted_without_changing_the_other_rows(row_count, extreme_x):
    x, y, _ = create_sine_sample(row_count)
    curve = pp.smooth.spline(np.append(x, extreme_x), np.append(y, 5))
    assert_allclose(curve.fitted, [*pp.smooth.spline(x, y).fitted, 5], atol=0.01)
    assert_allclose(curve([*x, extreme_x]), curve.fitted, atol=1e-9)


@pytest.mark.parametrize("distant_x", [-3, 1.9, 2.1, 8, 12])
def test_distant_x_leaves_enough_knots_for_the_other_rows(distant_x):
    x = np.linspace(0, 1, 1000)
    y = np.sin(30 * x) + np.random.default_rng(0).normal(0, 0.1, 1000)
    fitted = pp.smooth.spline(np.append(x, distant_x), np.append(y, 0)).fitted
    assert np.std(fitted[:-1] - np.sin(30 * x)) < 0.03


def test_distant_group_gets_its_weighted_mean():
    x, y, weights = create_sine_sample(200)
    x[:10], y[:10] = 1e9, y[:10] + 7
    fitted = pp.smooth.spline(x, y, weights=weights).fitted
    assert_allclose(fitted[:10], np.average(y[:10], weights=weights[:10]), atol=1e-4)


def test_line_is_reproduced_through_heavy_tails():
    x = np.random.default_rng(0).standard_cauchy(500)
    curve = pp.smooth.spline(x, 2 * x + 1)
    assert_allclose(curve([*x, 1e5]), 2 * np.append(x, 1e5) + 1, rtol=1e-5, atol=1e-5)


def test_two_degrees_of_freedom_give_the_unweighted_least_squares_line():
    x, y, _ = create_sine_sample(100)
    x[:3] = -40, 30, 50
    expected = np.polyval(np.polyfit(x, y, 1), x)
    assert_allclose(pp.smooth.spline(x, y, df=2).fitted, expected, atol=2e-3)
