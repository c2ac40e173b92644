"""The default significance test rejects groups, and accepts skewness, ties and copies."""

import numpy as np
import pytest

import projpursuit as pp
from tests.support.simulations import embed_in_noise, make_ring, make_two_clusters


def compute_significance(X, **options):
    return pp.ProjectionPursuit().fit(X).significance(X, **options)


@pytest.mark.parametrize(
    "sample_table",
    [
        lambda rng: rng.normal(size=(200, 4)),
        lambda rng: rng.lognormal(size=(200, 4)),
        lambda rng: rng.poisson(2, size=(200, 4)),
        lambda rng: np.repeat(rng.normal(size=(100, 4)), 3, axis=0),
    ],
    ids=["normal", "lognormal", "counts", "copies"],
)
def test_tables_without_groups_are_rarely_significant(sample_table):
    tables = (sample_table(np.random.default_rng(seed)) for seed in range(12))
    p_values = np.array([compute_significance(X, n_replicates=19).p_values[0] for X in tables])
    assert np.sum(p_values <= 0.05) <= 2
    assert np.median(p_values) > 0.2


def test_clusters_are_significant_beside_skewed_columns():
    X = np.c_[make_two_clusters(1000), np.random.default_rng(0).lognormal(size=(1000, 3))]
    model = pp.ProjectionPursuit().fit(X)
    result = model.significance(X)
    assert len(result.view_p_values) == len(model.views_)
    assert result.p_values[0] == result.view_p_values[0] == result.joint_p_value == 0.005


def test_clear_results_stop_early():
    ring = compute_significance(embed_in_noise(make_ring(500), 5))
    assert ring.p_values.tolist() == [0.005, 0.005]
    noise = compute_significance(np.random.default_rng(0).normal(size=(500, 5)))
    assert noise.view_p_values.min() > 0.05
    assert max(len(ring.null_values[0]), len(noise.null_values[0])) < 40


def test_a_named_index_accepts_skewed_columns_under_the_unimodal_null():
    X = np.random.default_rng(0).lognormal(size=(300, 3))
    model = pp.ProjectionPursuit(1, index="entropy").fit(X)
    assert model.significance(X, n_replicates=39).p_values[0] > 0.05
    assert model.significance(X, null="normal", n_replicates=39).p_values[0] == 0.025


def test_auto_keeps_no_direction_of_skewed_noise():
    X = np.random.default_rng(0).lognormal(size=(400, 4))
    assert pp.ProjectionPursuit("auto").fit(X).n_components_ == 0
    assert pp.ProjectionPursuit("auto", index="entropy").fit(X).n_components_ > 0
