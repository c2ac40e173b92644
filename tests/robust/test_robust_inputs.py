"""Wide, short and incomplete tables, and rows that must not be lost."""

import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import projpursuit as pp

ignore_warnings = pytest.mark.filterwarnings("ignore::UserWarning")


def sample_normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def list_notes(preprocessing):
    return " ".join(preprocessing.summary().filter(role="table")["action"])


@pytest.mark.parametrize(("row_count", "is_reduced"), [(21, True), (22, False)])
def test_stahel_donoho_reduces_the_rank_below_two_extra_rows(row_count, is_reduced):
    with warnings.catch_warnings(record=True, action="always") as caught:
        model = pp.StahelDonoho().fit(sample_normal(row_count, 20))
    assert len(caught) == is_reduced
    assert ("rank 4" in list_notes(model.preprocessing_)) == is_reduced
    assert np.linalg.matrix_rank(model.covariance_) == 20


@ignore_warnings
@pytest.mark.parametrize("shift", [100, 1e12])
def test_stahel_donoho_flags_and_explains_an_outlier_in_a_wide_table(shift, tmp_path):
    X = sample_normal(60, 200) + 50
    X[7, 30] += shift
    model = pp.StahelDonoho().fit(X)
    assert model.outliers_[7]
    assert model.outliers_.sum() <= 8
    assert model.explain(X)["columns"][7].to_list() == ["x30"]
    assert_allclose(model.location_, 50, atol=1)
    pp.save(model, tmp_path / "model.pp")
    assert_array_equal(pp.load(tmp_path / "model.pp").score_samples(X), model.score_samples(X))


@ignore_warnings
def test_wide_distances_are_those_of_the_reported_location_and_covariance():
    X = sample_normal(40, 100) * np.geomspace(0.1, 10, 100)
    model = pp.StahelDonoho().fit(X)
    variances, axes = np.linalg.eigh(model.covariance_)
    whitened = sample_normal(5, 8, seed=1)
    points = model.location_ + (whitened * np.sqrt(variances[-8:])) @ axes[:, -8:].T
    assert_allclose(model.mahalanobis(points), (whitened**2).sum(axis=1), rtol=1e-6)


@ignore_warnings
@pytest.mark.parametrize("column_count", [2, 5])
@pytest.mark.parametrize("row_count", [2, 3])
@pytest.mark.parametrize(
    "model",
    [
        pp.StahelDonoho(refit=False),
        pp.StahelDonoho(skew_adjusted=True),
        pp.RobustPCA(),
        pp.RobustPCA(scale="qn", refit=False),
        *(pp.BlockPursuit([[0], [1]], dependence=d) for d in ("covariance", "spearman", "smooth")),
        pp.PursuitDiscriminant("fisher"),
    ],
    ids=repr,
)
def test_every_option_fits_two_and_three_rows(model, row_count, column_count):
    X = sample_normal(row_count, column_count)
    model.fit(X, np.arange(row_count) % 2)
    output = model.score_samples(X) if isinstance(model, pp.StahelDonoho) else model.transform(X)
    assert np.isfinite(output).all()
    assert np.isfinite(model.summary().select(pl.selectors.numeric()).to_numpy()).all()


@pytest.mark.parametrize("difference", ["distribution", "location", "scale"])
def test_two_single_rows_do_not_differ(difference):
    assert pp.two_sample_test([[0, 1, 2]], [[3, 5, 4]], difference=difference).p_value == 1


def test_robust_pca_of_two_rows_is_their_difference():
    with pytest.warns(UserWarning, match="n_components=2 reduced to the rank of X, 1"):
        model = pp.RobustPCA().fit([[0, 0, 1], [3, 4, 1]])
    assert_allclose(model.components_, [[0.6, 0.8, 0]])
    with pytest.raises(ValueError, match="n_components=4 exceeds the 3 feature"):
        pp.RobustPCA(4).fit(sample_normal(20, 3))


@pytest.mark.parametrize(("row_count", "is_reduced"), [(20, True), (21, False)])
def test_blocks_are_reduced_when_their_ranks_reach_the_row_count(row_count, is_reduced):
    model = pp.BlockPursuit([range(10), range(10, 20)]).fit(sample_normal(row_count, 20))
    assert ("'block2': reduced to rank 2" in list_notes(model.preprocessing_)) == is_reduced
    assert (model.dependences_[0] < 0.8) == is_reduced


def test_wide_blocks_recover_a_common_factor_in_new_rows():
    X = sample_normal(540, 200) + sample_normal(540, 1, seed=1)
    model = pp.BlockPursuit([range(100), range(100, 200)]).fit(X[:40])
    assert np.corrcoef(model.transform(X[40:]).T)[0, 1] > 0.95
    assert_allclose(model.transform(X[:40]).std(axis=0, ddof=1), 1, rtol=1e-5)


@ignore_warnings
def test_block_indices_count_excluded_columns():
    numbers = pl.DataFrame(sample_normal(100, 3), schema=list("abc"))
    frame = numbers.select(pl.lit("text").alias("note"), pl.all())
    model = pp.BlockPursuit([[0, 1], [2, 3]]).fit(frame)
    assert model.summary().equals(pp.BlockPursuit([[0], [1, 2]]).fit(numbers).summary())
    with pytest.raises(ValueError, match=r"'block1' has no usable column.*'note'"):
        pp.BlockPursuit([[0], [2, 3]]).fit(frame)


def test_blocks_list_an_isolated_row_by_its_input_index():
    X = sample_normal(300, 4)
    X[:2], X[10, 0] = np.nan, 1e6
    model = pp.BlockPursuit([[0, 1], [2, 3]], dependence="spearman").fit(X)
    assert np.flatnonzero(model.outliers_).tolist() == [10]
    assert "1 isolated rows excluded" in list_notes(model.preprocessing_)


def test_stahel_donoho_flags_incomplete_rows_as_predict_does():
    X = sample_normal(400, 4)
    X[:3], X[3::5, 1], X[8, 0] = np.nan, np.nan, 20
    model = pp.StahelDonoho().fit(X)
    assert_array_equal(model.outliers_, model.predict(X) == -1)
    assert model.outliers_[8]


@pytest.mark.parametrize("shift", [8, 1000])
def test_the_discriminant_recalls_a_rare_distant_class(shift):
    X, y = sample_normal(2000, 3), np.arange(2000) < 3
    X[y, 0] += shift
    assert_array_equal(pp.PursuitDiscriminant().fit(X, y).predict(X), y)


def test_a_small_distant_sample_is_not_excluded():
    Y = sample_normal(40, 3, seed=1) + 20 * (np.arange(40) > 2)[:, None]
    assert pp.two_sample_test(sample_normal(2000, 3), Y, n_permutations=99).p_value == 0.01


def test_p_values_are_uniform_with_missing_and_clipped_values():
    def compute_rank(seed):
        generator = np.random.default_rng(seed)
        pooled = generator.standard_cauchy((70, 3))
        pooled[generator.random(pooled.shape) < 0.15] = np.nan
        test = pp.two_sample_test(
            pooled[:20], pooled[20:], difference="location", n_permutations=19
        )
        return round(20 * test.p_value)

    ranks = np.array([compute_rank(seed) for seed in range(200)])
    assert stats.chisquare(np.bincount((ranks - 1) // 4, minlength=5)).pvalue > 0.005


def test_a_shift_is_detected_in_wide_samples():
    X, Y = sample_normal(2, 20, 100)
    test = pp.two_sample_test(X, Y + 1, n_permutations=99)
    assert test.p_value == 0.01
    assert "100 columns reduced to rank" in list_notes(test.preprocessing)


def test_an_identifier_that_restarts_in_each_sample_is_excluded():
    X, Y = (
        pd.DataFrame({"id": np.arange(count), "a": sample_normal(count, seed=count)})
        for count in (30, 90)
    )
    with pytest.warns(UserWarning, match="'id'"):
        test = pp.two_sample_test(X, Y, n_permutations=9)
    assert test.columns == ("a",)
    assert test.preprocessing.summary()["role"].to_list() == ["excluded", "number"]


def test_an_invalid_value_is_reported_in_its_own_sample():
    X, Y = sample_normal(2, 30, 2)
    Y[4, 1] = np.inf
    with pytest.raises(ValueError, match=r"'x1' of Y.*row 4"):
        pp.two_sample_test(X, Y)
