"""The automatic spline takes as many knots as the signal needs, and no more."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import projpursuit as pp


@pytest.mark.parametrize(("cycle_count", "noise"), [(120, 0.1), (400, 0.1), (120, 2.0)])
def test_many_cycles_are_followed(cycle_count, noise):
    x = np.linspace(0, 1, 5000)
    expected = np.sin(2 * np.pi * cycle_count * x)
    curve = pp.smooth.spline(x, expected + np.random.default_rng(0).normal(0, noise, 5000))
    # A fit with five degrees of freedom for each cycle has this error.
    assert np.mean((curve.fitted - expected) ** 2) < 1.5 * noise**2 * 5 * cycle_count / 5000


def test_x_over_orders_of_magnitude_is_resolved_everywhere():
    rng = np.random.default_rng(0)
    log_x = rng.uniform(-8, 8, 2000)
    curve = pp.smooth.spline(np.exp(log_x), np.sin(log_x) + rng.normal(0, 0.1, 2000))
    grid = np.linspace(-7.5, 7.5, 200)
    assert np.sqrt(np.mean((curve(np.exp(grid)) - np.sin(grid)) ** 2)) < 0.03
    assert_allclose(curve(np.exp(log_x)), curve.fitted, atol=1e-12)


@pytest.mark.parametrize("seed", range(5))
def test_a_noisy_line_stays_a_line_for_crowded_x(seed):
    rng = np.random.default_rng(seed)
    x = rng.lognormal(size=1000)
    assert pp.smooth.spline(x, x + rng.normal(size=1000)).df < 4
