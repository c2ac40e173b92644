"""Wide tables, rounding residuals and repeated rows, in views and in clusterings."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.decomposition import PCA
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import scale

import projpursuit as pp
from tests.support.simulations import min_canonical_correlation


def get_notes(model):
    return " ".join(model.preprocessing_.summary().filter(role="table")["action"])


def make_wide_table(row_count, column_count):
    """Return two clusters that differ in every column, and their labels."""
    rng, labels = np.random.default_rng(0), np.arange(row_count) % 2
    shift = np.outer(labels, rng.normal(size=column_count))
    return rng.normal(size=(row_count, column_count)) + shift, labels


@pytest.mark.parametrize("column_count", [59, 300, 5001])
def test_a_wide_table_is_searched_in_its_leading_principal_components(column_count):
    table, labels = make_wide_table(60, column_count)
    model = pp.ProjectionPursuit().fit(table)
    view = model.transform(table)
    assert f"{column_count:,} columns reduced to 6 principal" in get_notes(model)
    assert_allclose(np.cov(view.T, ddof=0), np.eye(2), atol=1e-9)
    axes = PCA(6, svd_solver="full").fit(scale(table)).components_
    assert_allclose(model.loadings_ @ axes.T @ axes, model.loadings_, atol=1e-9)
    assert min_canonical_correlation(view[:, 0], labels) > 0.9


def test_a_table_with_enough_rows_keeps_its_rank():
    assert get_notes(pp.ProjectionPursuit(1).fit(make_wide_table(30, 28)[0])) == ""


def test_a_wide_table_keeps_the_requested_components():
    assert pp.ProjectionPursuit(5).fit_transform(make_wide_table(12, 40)[0]).shape == (12, 5)


def test_an_isolated_row_of_a_wide_table_is_excluded():
    table, labels = make_wide_table(60, 300)
    table[7] *= 100
    model = pp.ProjectionPursuit(1).fit(table)
    assert np.flatnonzero(model.outliers_).tolist() == [7]
    assert "1 isolated row" in get_notes(model)
    inliers = ~model.outliers_
    assert min_canonical_correlation(model.transform(table[inliers]), labels[inliers]) > 0.9


@pytest.mark.parametrize("column_count", [300, 5001])
def test_a_wide_table_is_clustered(column_count, tmp_path):
    table, labels = make_wide_table(60, column_count)
    pp.save(pp.PursuitClustering().fit(table), tmp_path / "model.npz")
    model = pp.load(tmp_path / "model.npz")
    assert adjusted_rand_score(labels, model.labels_) == 1
    members = model.preprocessing_.transform(table)[model.labels_ == 0]
    summary = model.summary().filter(cluster=0)
    assert_allclose(summary["center"], members.mean(axis=0))
    assert_allclose(summary["sd"], members.std(axis=0))


@pytest.mark.parametrize("minutes_scale", [50, 5000], ids=["dense lattice", "sparse lattice"])
@pytest.mark.parametrize(("fee", "is_reduced"), [(0, True), (0.05, False)])
def test_only_a_rounding_residual_is_out_of_the_rank(minutes_scale, fee, is_reduced):
    rng = np.random.default_rng(0)
    minutes, other = minutes_scale * rng.normal(size=2000), rng.normal(size=2000)
    charge = np.round(0.17 * minutes + fee * rng.choice([-1, 1], 2000), 2)
    model = pp.ProjectionPursuit(1, index="entropy").fit(np.c_[minutes, charge, other])
    assert ("from 3 to 2: directions that vary only by rounding" in get_notes(model)) == is_reduced
    assert (abs(model.loadings_).max() < 2) == is_reduced


def test_dependent_columns_are_reported():
    table = np.random.default_rng(0).normal(size=(200, 3))
    model = pp.ProjectionPursuit().fit(np.c_[table, table.sum(axis=1)])
    assert "from 4 to 3: linearly dependent" in get_notes(model)


def test_repeated_rows_give_the_p_values_of_the_distinct_rows():
    table = np.random.default_rng(0).normal(size=(150, 4))
    model = pp.ProjectionPursuit(1).fit(table)
    expected, actual = (model.significance(np.repeat(table, n, 0), n_replicates=19) for n in (1, 3))
    assert actual.n_rows == 150
    assert_array_equal(actual.p_values, expected.p_values)


def test_repeated_rows_are_no_clusters():
    table = np.repeat(np.random.default_rng(0).normal(size=(40, 4)), np.arange(40) + 1, 0)
    model = pp.PursuitClustering().fit(table)
    assert model.n_clusters_ == 1
    assert "780 repeated row" in get_notes(model)
    assert_allclose(model.cluster_centers_[0], table.mean(axis=0))


@pytest.mark.parametrize("column_count", [1, 2])
def test_rows_that_are_equal_by_rounding_remain_evidence(column_count):
    labels = np.arange(2000) % 2
    noise = np.random.default_rng(0).normal(size=(2000, column_count))
    table = np.round(4 * noise + 22 * labels[:, None])
    model = pp.PursuitClustering().fit(table)
    assert "repeated" not in get_notes(model)
    assert adjusted_rand_score(labels, model.labels_) > 0.95


@pytest.mark.parametrize("n_clusters", ["auto", 2])
def test_a_small_distant_group_is_a_cluster(n_clusters):
    labels = np.arange(2000) < 30
    table = np.random.default_rng(0).normal(size=(2000, 5)) + 13 * labels[:, None]
    assert_array_equal(pp.PursuitClustering(n_clusters).fit_predict(table), labels)


@pytest.mark.parametrize("index", ["lda", "pda"])
def test_supervised_indices_take_categories_and_missing_labels(index):
    rng, codes = np.random.default_rng(0), np.arange(200) % 2
    colors = np.where((rng.random(200) < 0.95) == codes, "red", "blue")
    labels = pl.Series(codes).scatter([0, 1], None)
    frame = pl.DataFrame({"noise": rng.normal(size=200), "color": colors, "label": labels})
    model = pp.ProjectionPursuit(1, index=index).fit(frame, "label")
    assert model.summary()["column"].to_list() == ["noise", "color=blue", "color=red"]
    assert min_canonical_correlation(model.transform(frame), codes) > 0.8
    assert model.significance(frame, "label", n_replicates=19).p_values[0] == 0.05
    assert len(model.outliers_) == 200
    assert_array_equal(model._plotted_rows, np.arange(2, 200))
