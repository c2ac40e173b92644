"""The default plane of a table of rank 1 is a line."""

import numpy as np
import pytest

import projpursuit as pp


@pytest.mark.parametrize("factors", [[1], [1, -2, 0]])
def test_a_table_of_rank_one_gets_one_component(factors):
    x = np.random.default_rng(0).normal(size=100)
    with pytest.warns(UserWarning, match="rank 1"):
        scores = pp.ProjectionPursuit().fit_transform(np.outer(x, factors))
    assert scores.shape == (100, 1)
    assert abs(np.corrcoef(scores[:, 0], x)[0, 1]) == pytest.approx(1)
    with pytest.raises(ValueError, match="n_components=3 exceeds"):
        pp.ProjectionPursuit(3).fit(np.outer(x, factors))
