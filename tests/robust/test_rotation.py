import numpy as np
import polars as pl
import pytest
from sklearn.decomposition._factor_analysis import _ortho_rotation

import projpursuit as pp

RNG = np.random.default_rng(0)
SIMPLE_STRUCTURE = np.kron(np.diag([0.9, 0.8, 0.6]), np.linspace(1, 0.7, 4)[:, None])
ROTATION = np.linalg.qr(RNG.normal(size=(3, 3)))[0]


@pytest.mark.parametrize("method", ["varimax", "quartimax"])
def test_orthogonal_rotations_match_scikit_learn(method):
    loadings = (SIMPLE_STRUCTURE + 0.2 * RNG.normal(size=SIMPLE_STRUCTURE.shape)) @ ROTATION
    result = pp.rotate_loadings(loadings, method)
    expected = _ortho_rotation(loadings, method, tol=1e-14, max_iter=10_000)
    order = np.argsort(-(expected**2).sum(axis=1))
    np.testing.assert_allclose(np.abs(result), np.abs(expected[order].T), atol=1e-5)
    np.testing.assert_allclose(result.rotation.T @ result.rotation, np.eye(3), atol=1e-12)


def test_oblimax_inverts_an_oblique_mixing():
    frame = pl.DataFrame(SIMPLE_STRUCTURE @ (ROTATION + 0.25)).with_columns(
        column=pl.Series(list("abcdefghijk$"))
    )
    result = pp.rotate_loadings(frame, "oblimax")
    assert (np.abs(result.loadings) > 1e-5).sum(axis=1).tolist() == [1] * 12
    assert result.summary()["column"][-1] == "$"
    result.plot().figure.canvas.draw()
    with pytest.raises(ValueError, match="transpose"):
        pp.rotate_loadings(SIMPLE_STRUCTURE.T)
