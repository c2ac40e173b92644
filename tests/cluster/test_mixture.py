"""The mixture that refines the splits, and the summary of its clusters."""

import numpy as np
import polars as pl
import pytest
from scipy.stats import norm
from sklearn.metrics import adjusted_rand_score

import projpursuit as pp


def sample_two_groups(offset, row_count=2000, fraction=0.5):
    rng = np.random.default_rng(0)
    labels = (np.arange(row_count) < fraction * row_count).astype(int)
    return rng.normal(size=(row_count, len(offset))) + np.outer(labels, offset), labels


def test_probabilities_match_the_posterior_of_the_generating_mixture():
    X, _ = sample_two_groups([4, 0], 4000, 0.3)
    model = pp.PursuitClustering().fit(X)
    probabilities = model.predict_proba(X)
    densities = np.c_[0.7 * norm.pdf(X[:, 0]), 0.3 * norm.pdf(X[:, 0], 4)]
    expected = densities / densities.sum(axis=1, keepdims=True)
    assert np.abs(probabilities - expected).mean() < 0.01
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    np.testing.assert_array_equal(probabilities.argmax(axis=1), model.labels_)
    assert np.isfinite(model.predict_proba([[1e300, -1e300]])).all()


def test_the_probability_expression_has_a_field_for_each_cluster():
    frame = pl.DataFrame(sample_two_groups([6, 0], 200)[0], ["x", "y"])
    model = pp.PursuitClustering().fit(frame)
    result = frame.select(model.expr(method="predict_proba")).unnest("probability")
    assert result.columns == ["0", "1"]
    np.testing.assert_array_equal(result.to_numpy(), model.predict_proba(frame))


def test_crossing_groups_are_found_without_a_valley():
    X, labels = sample_two_groups([0, 0], 1000)
    X = (X * np.where(labels[:, None], [4, 0.5], [0.5, 4])) @ [[1, 1], [1, -1]]
    model = pp.PursuitClustering().fit(X)
    assert model.n_clusters_ == 2
    # The Bayes rule misclassifies 2 arctan(1 / 8) / π = 8% of the rows.
    assert adjusted_rand_score(labels, model.labels_) > 0.65


@pytest.mark.parametrize(("distance", "expected_count"), [(1.5, 1), (3.5, 2)])
def test_overlapping_groups_need_three_standard_deviations(distance, expected_count):
    X, _ = sample_two_groups([distance / 2] * 4, fraction=0.25)
    assert pp.PursuitClustering().fit(X).n_clusters_ == expected_count


@pytest.mark.parametrize("n_clusters", ["auto", 3])
def test_a_small_distant_group_is_a_cluster_and_does_not_mask_others(n_clusters):
    X, _ = sample_two_groups([7, 0, 0], 5000)
    X[:25] += 1000
    sizes = np.bincount(pp.PursuitClustering(n_clusters).fit_predict(X))
    np.testing.assert_allclose(sizes, [2500, 2475, 25], rtol=0.005)


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_the_components_do_not_drift_to_the_tails_of_skewed_noise(seed):
    X, labels = sample_two_groups([5, 0, 0], 1000)
    X = np.c_[X, np.random.default_rng(seed).lognormal(size=(1000, 3))]
    assert adjusted_rand_score(labels, pp.PursuitClustering().fit_predict(X)) > 0.93


@pytest.mark.parametrize("cluster_count", [7, 15, 20])
def test_tiny_clusters_are_never_empty(cluster_count):
    X = np.random.default_rng(0).normal(size=(20, 4))
    model = pp.PursuitClustering(cluster_count).fit(X)
    assert set(model.labels_) == set(range(cluster_count))
    np.testing.assert_array_equal(model.predict(X), model.labels_)
    np.testing.assert_array_equal(model.predict_proba(X).argmax(axis=1), model.labels_)


def test_the_summary_ranks_columns_by_cohens_d():
    X, _ = sample_two_groups([0, 8, 0], 900, 0.2)
    X[-300:, 2] -= 8
    model = pp.PursuitClustering().fit(np.c_[X, np.ones(900)])
    summary = model.summary()
    for label in range(3):
        inside, outside = X[model.labels_ == label], X[model.labels_ != label]
        deviations = np.sqrt((inside.var(axis=0) + outside.var(axis=0)) / 2)
        expected = (inside.mean(axis=0) - outside.mean(axis=0)) / deviations
        np.testing.assert_allclose(summary.filter(cluster=label)["effect_size"], [*expected, 0])
    assert summary.filter(cluster=1)["rank"].to_list() == [3, 2, 1, 4]
    assert summary.filter(cluster=2)["rank"].to_list() == [3, 1, 2, 4]
