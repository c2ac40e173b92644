import numpy as np
import pytest

import projpursuit as pp


def test_location_by_the_mean_is_the_mean():
    X = np.random.default_rng(0).normal(size=(500, 7))
    np.testing.assert_allclose(pp.location(X + 3, "mean"), X.mean(axis=0) + 3, rtol=1e-7)
    np.testing.assert_allclose(pp.location(X + 3, np.mean), X.mean(axis=0) + 3, rtol=1e-5)


@pytest.mark.parametrize("estimator", ["median", "trimmed_mean"])
@pytest.mark.parametrize("center", [[0.5, -2, 1], [1e9, 3, -40]])
@pytest.mark.parametrize("row_count", [100, 20_000])
def test_location_is_the_center_of_a_symmetric_sample(estimator, center, row_count):
    """Huber's Proposition 4.3."""
    half = np.random.default_rng(0).standard_cauchy(size=(row_count, 3))
    result = pp.location(np.r_[half, -half] + center, estimator)
    np.testing.assert_allclose(result.location, center, rtol=1e-12, atol=1e-4)
    assert result.summary()["location"].to_list() == result.location.tolist()
    assert len(result.plot().patches) == 3
