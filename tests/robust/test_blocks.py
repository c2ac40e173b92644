import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn.cross_decomposition import PLSSVD
from sklearn.utils.estimator_checks import parametrize_with_checks

import projpursuit as pp
from tests.support.simulations import embed_in_noise, min_canonical_correlation

RNG = np.random.default_rng(0)
LATENT = RNG.normal(size=500)
LEFT, RIGHT, THIRD = (embed_in_noise(LATENT + 0.5 * RNG.normal(size=500), d, d) for d in (4, 3, 2))
X = np.c_[LEFT, RIGHT]
BLOCKS = [range(4), range(4, 7)]
LONG_LATENT, *LONG_NOISE = np.random.default_rng(1).normal(size=(3, 40_000))
LONG_X = np.c_[
    embed_in_noise(LONG_LATENT + LONG_NOISE[0], 4),
    embed_in_noise(LONG_LATENT + LONG_NOISE[1], 3, 1) + 1e3,
]


@parametrize_with_checks([pp.BlockPursuit([[0], [1]])])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize("X", [X, LONG_X])
def test_pearson_is_canonical_correlation(X):
    model = pp.BlockPursuit(BLOCKS).fit(X)
    bases = [np.linalg.qr(block - block.mean(axis=0))[0] for block in (X[:, :4], X[:, 4:])]
    left, values, right = np.linalg.svd(bases[0].T @ bases[1])
    assert model.dependences_ == pytest.approx([values[0]], rel=1e-6)
    scores = model.transform(X)
    assert min_canonical_correlation(scores[:, 0], bases[0] @ left[:, 0]) > 1 - 1e-9
    assert min_canonical_correlation(scores[:, 1], bases[1] @ right[0]) > 1 - 1e-9
    np.testing.assert_allclose(np.cov(scores.T), [[1, values[0]], [values[0], 1]])


@pytest.mark.parametrize("X", [X, X[:3], LONG_X, LONG_X[:, [0, 1, 2, 2, 4, 5, 6]]])
def test_covariance_is_partial_least_squares(X):
    model = pp.BlockPursuit(BLOCKS, dependence="covariance").fit(X)
    expected = PLSSVD(1, scale=False).fit(X[:, :4], X[:, 4:])
    weights = np.r_[expected.x_weights_[:, 0], expected.y_weights_[:, 0]]
    np.testing.assert_allclose(np.abs(model.components_.sum(axis=0)), np.abs(weights), atol=1e-5)
    assert model.dependences_[0] == pytest.approx(np.cov(model.transform(X).T)[0, 1], rel=1e-6)


def test_spearman_detects_a_monotone_relation_despite_an_outlier():
    table = np.c_[
        embed_in_noise(LATENT, 4),
        embed_in_noise(np.exp(LATENT) + 0.05 * RNG.normal(size=500), 3, 1),
    ]
    table[3, 1] = 1e6
    model = pp.BlockPursuit(BLOCKS, dependence="spearman").fit(table)
    scores = model.transform(table)[~model.outliers_]
    assert model.dependences_[0] == pytest.approx(stats.spearmanr(scores).statistic, abs=1e-5)
    assert model.dependences_[0] > 0.99


@pytest.mark.parametrize("link", [np.square, lambda z: np.cos(2 * z)])
def test_only_the_spline_measure_detects_a_nonlinear_relation(link):
    response = link(LATENT) + 0.2 * RNG.normal(size=500)
    table = np.c_[embed_in_noise(response, 4), embed_in_noise(LATENT, 3, 1)]
    scores = pp.BlockPursuit(BLOCKS, dependence="smooth").fit_transform(table)
    assert (
        min(
            min_canonical_correlation(scores[:, 0], response),
            min_canonical_correlation(scores[:, 1], LATENT),
        )
        > 0.98
    )
    assert pp.BlockPursuit(BLOCKS).fit(table).dependences_[0] < 0.35


@pytest.mark.parametrize(("dependence", "link"), [("spearman", np.tanh), ("smooth", np.abs)])
def test_weak_dependence_is_detected_in_a_long_table(dependence, link):
    response = link(LONG_LATENT) + 2 * LONG_NOISE[0]
    table = np.c_[embed_in_noise(response, 4), embed_in_noise(LONG_LATENT, 3, 1)]
    scores = pp.BlockPursuit(BLOCKS, dependence=dependence).fit_transform(table)
    assert (
        min(
            min_canonical_correlation(scores[:, 0], response),
            min_canonical_correlation(scores[:, 1], LONG_LATENT),
        )
        > 0.998
    )


def test_links_between_named_blocks_determine_the_directions():
    other = RNG.normal(size=500)
    frame = pl.DataFrame(
        {
            "note": ["text"] * 500,
            "a1": LATENT,
            "a2": other,
            "$b": LATENT + THIRD[:, 0] * 0.01,
            "b2": RNG.normal(size=500),
            "c1": other,
            "c2": LATENT + 2 * RNG.normal(size=500),
        }
    )
    blocks = {"A": ["a1", "a2"], "B": ["$b", "b2"], "C": ["c2", "c1"]}
    chain = pp.BlockPursuit(blocks, links=[("A", "B"), ("B", "C")]).fit(frame)
    assert min_canonical_correlation(chain.transform(frame)[:, 2], frame["c2"].to_numpy()) > 0.95
    star = pp.BlockPursuit(blocks, links=[("A", "C"), ("B", "C")]).fit(frame)
    assert min_canonical_correlation(star.transform(frame)[:, 2], other) > 0.8
    assert chain.summary()["block"].to_list() == list("AABBCC")
    assert chain.get_feature_names_out().tolist() == list("ABC")
    chain.plot(link=1).figure.canvas.draw()


@pytest.mark.parametrize(
    ("blocks", "options", "message"),
    [
        ([[0, 1]], {}, "at least two"),
        ([[0, 1], [1, 2]], {}, "more than one block"),
        ([[0], ["y"]], {}, "no column 'y'"),
        ([[0], [1], [2]], {"links": [(0, 1)]}, "no link"),
    ],
)
def test_invalid_blocks_are_rejected(blocks, options, message):
    with pytest.raises(ValueError, match=message):
        pp.BlockPursuit(blocks, **options).fit(X[:6])
