import numpy as np
import pytest
from sklearn.datasets import load_iris, load_wine
from sklearn.metrics import adjusted_rand_score
from sklearn.utils.estimator_checks import parametrize_with_checks

import projpursuit as pp
from tests.support.simulations import embed_in_noise

TETRAHEDRON = np.array([[1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]]) * 7 / 8**0.5


def sample_clusters(centers, row_count, column_count, proportions=None):
    rng = np.random.default_rng(0)
    centers = np.array(centers, float).reshape(len(centers), -1)
    labels = rng.choice(len(centers), row_count, p=proportions)
    return embed_in_noise(
        centers[labels] + rng.normal(size=(row_count, centers.shape[1])), column_count
    ), labels


@pytest.mark.parametrize(
    ("centers", "proportions"),
    [(TETRAHEDRON, None), (np.arange(6) * 7, None), ([0, 9], [0.95, 0.05])],
    ids=["tetrahedron", "collinear", "imbalanced"],
)
def test_embedded_clusters_are_recovered_and_counted(centers, proportions):
    X, truth = sample_clusters(centers, 1500, 10, proportions)
    model = pp.PursuitClustering().fit(X)
    assert model.n_clusters_ == len(centers) == len(model.tree_) + 1
    assert adjusted_rand_score(truth, model.labels_) > 0.97
    assert all(split.p_value <= 0.01 for split in model.tree_)


@pytest.mark.parametrize("distribution", ["normal", "uniform", "lognormal", "standard_cauchy"])
@pytest.mark.parametrize("size", [(60, 10), (1000, 4), (20_000, 2)])
def test_a_unimodal_distribution_is_one_cluster(distribution, size):
    X = getattr(np.random.default_rng(1), distribution)(size=size)
    model = pp.PursuitClustering().fit(X)
    assert (model.n_clusters_, model.tree_) == (1, [])
    assert not model.predict(X).any()


def test_every_cluster_of_a_grid_is_found():
    X, truth = sample_clusters(6 * np.indices((5, 5)).reshape(2, -1).T, 2500, 2)
    model = pp.PursuitClustering().fit(X)
    assert model.n_clusters_ == 25
    assert adjusted_rand_score(truth, model.labels_) > 0.97


def test_skewed_noise_does_not_mask_clusters():
    X, truth = sample_clusters([0, 6], 1000, 1)
    X = np.c_[X, np.random.default_rng(0).exponential(size=(1000, 8))]
    assert adjusted_rand_score(truth, pp.PursuitClustering().fit(X).labels_) > 0.95


def test_attributes_match_their_definitions():
    X, _ = sample_clusters(TETRAHEDRON, 1600, 5, [0.4, 0.3, 0.2, 0.1])
    model = pp.PursuitClustering().fit(X[:800])
    assert np.array_equal(model.predict(X[:800]), model.labels_)
    assert np.all(np.diff(np.bincount(model.labels_)) < 0)
    for label in range(4):
        rows = X[:800][model.labels_ == label]
        np.testing.assert_allclose(model.cluster_centers_[label], rows.mean(axis=0))
        np.testing.assert_allclose(model.covariances_[label], np.cov(rows.T, bias=True))
    agreement_count = 0
    for row, label in zip(X[800:], model.predict(X[800:]), strict=True):
        subtree_labels = (0, 1, 2, 3)
        for split in model.tree_:
            if sorted(split.below + split.above) == list(subtree_labels):
                is_above = (row - split.center) @ split.direction > split.threshold
                subtree_labels = split.above if is_above else split.below
        agreement_count += subtree_labels == (label,)
    assert agreement_count > 0.99 * 800


def test_labels_are_invariant_to_units_thread_count_and_one_outlier():
    X, _ = sample_clusters(TETRAHEDRON, 1000, 5)
    model = pp.PursuitClustering(n_threads=1).fit(X)
    assert np.array_equal(pp.PursuitClustering(n_threads=2).fit(X).labels_, model.labels_)
    perturbed = X * [1e-3, 1e3, 1, 1, 1] + [0, 1e9, 0, 0, 0]
    perturbed[0, 2] = 1e6
    perturbed_model = pp.PursuitClustering().fit(perturbed)
    assert adjusted_rand_score(model.labels_, perturbed_model.labels_) > 0.98
    assert np.abs(perturbed_model.cluster_centers_[:, 2]).max() < 100


@pytest.mark.parametrize("load_dataset", [load_iris, load_wine])
def test_a_given_count_recovers_known_classes(load_dataset):
    X, y = load_dataset(return_X_y=True)
    model = pp.PursuitClustering(3).fit(X)
    assert adjusted_rand_score(y, model.labels_) > 0.9
    assert model.tree_[0].p_value is None


def test_errors_name_the_cause():
    rng = np.random.default_rng(0)
    with pytest.raises(ValueError, match="too large for X"):
        pp.PursuitClustering(21).fit(rng.normal(size=(20, 4)))
    with pytest.raises(ValueError, match="every column of X is constant"):
        pp.PursuitClustering().fit(np.ones((5, 10)))


def test_clusters_with_heavy_tails_are_found_and_their_clipped_tails_are_not():
    labels = np.arange(20_000) % 2
    X = np.random.default_rng(0).standard_t(1.5, size=(20_000, 2)) + np.outer(labels, [20, 0])
    model = pp.PursuitClustering().fit(X)
    assert model.n_clusters_ == 2
    assert adjusted_rand_score(labels, model.labels_) > 0.9


@parametrize_with_checks([pp.PursuitClustering()])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)
