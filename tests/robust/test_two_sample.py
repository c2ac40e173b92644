import numpy as np
import polars as pl
import pytest
from scipy import linalg, stats

import projpursuit as pp


def simulate_samples(seed, row_count=60, column_count=4):
    rng = np.random.default_rng(seed)
    return rng.standard_t(5, size=(row_count, column_count)), rng.standard_t(
        5, size=(row_count + 20, column_count)
    )


@pytest.mark.parametrize("difference", ["distribution", "location", "scale"])
def test_p_values_are_uniform_under_the_null_hypothesis(difference):
    tests = (
        pp.two_sample_test(*simulate_samples(seed), difference=difference, n_permutations=19)
        for seed in range(200)
    )
    ranks = np.array([round(20 * test.p_value) for test in tests])
    assert stats.chisquare(np.bincount((ranks - 1) // 4, minlength=5)).pvalue > 0.005


def test_location_and_scale_have_their_closed_forms():
    X, Y = np.random.default_rng(0).normal(size=(2, 100, 4))
    Y = Y * [1, 1, 1.2, 1] + [0.3, 0, 0, 0]
    mean_difference, pooled_covariance = (
        X.mean(axis=0) - Y.mean(axis=0),
        np.cov(np.r_[X, Y].T, ddof=0),
    )
    test = pp.two_sample_test(X, Y, difference="location", n_permutations=4999)
    assert test.statistic == pytest.approx(
        np.sqrt(mean_difference @ np.linalg.solve(pooled_covariance, mean_difference)), rel=1e-5
    )
    hotelling = (
        50 * mean_difference @ np.linalg.solve((np.cov(X.T) + np.cov(Y.T)) / 2, mean_difference)
    )
    assert test.p_value == pytest.approx(stats.f.sf(hotelling * 195 / (4 * 198), 4, 195), rel=0.7)
    ratios = linalg.eigvalsh(np.cov(X.T), np.cov(Y.T))
    test = pp.two_sample_test(X, Y, difference="scale")
    assert test.statistic == pytest.approx(np.abs(np.log(ratios)).max() / 2, rel=0.01)


def test_a_difference_of_shape_alone_is_detected_in_its_column():
    rng = np.random.default_rng(0)
    X, Y = rng.normal(size=(2, 300, 6))
    Y[:, 4] = 0.95 * np.sign(Y[:, 4]) + 0.3 * rng.normal(size=300)
    X[0, 0] = 1e6
    first, second = pl.DataFrame(X, schema=list("abcd$f")), pl.DataFrame(Y, schema=list("abcd$f"))
    test = pp.two_sample_test(first, second.select(reversed(second.columns)), n_permutations=199)
    assert (test.p_value, test.n_outliers) == (0.005, 1)
    assert test.summary().sort("loading")["column"][-1] == "$"
    assert pp.two_sample_test(X, Y, difference="location").p_value > 0.05
    test.plot().figure.canvas.draw()


@pytest.mark.parametrize("difference", ["distribution", "location"])
def test_a_small_distant_sample_is_detected_after_few_permutations(difference):
    rng = np.random.default_rng(0)
    X, Y = rng.normal(size=(2000, 3)), rng.normal(size=(40, 3)) + 20 * (np.arange(40) > 2)[:, None]
    test = pp.two_sample_test(X, Y, difference=difference)
    assert (test.p_value, len(test.null_statistics)) == (0.001, 32)


def test_a_moderate_difference_gets_every_permutation():
    X, Y = np.random.default_rng(0).normal(size=(2, 100, 3))
    test = pp.two_sample_test(X, Y + np.array([0.8, 0, 0]), difference="location")
    assert (test.p_value, len(test.null_statistics)) == (0.001, 999)


def test_a_statistic_that_depends_on_one_row_does_not_stop_the_test():
    X, Y = np.split(np.random.default_rng(0).normal(size=(300, 1)), [297])
    Y[0] = 1e3
    assert 0.004 < pp.two_sample_test(X, Y, difference="location").p_value < 0.02
