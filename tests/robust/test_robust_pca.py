import numpy as np
import pytest
from scipy import stats
from scipy.linalg import subspace_angles
from sklearn.decomposition import PCA
from sklearn.utils.estimator_checks import parametrize_with_checks

import projpursuit as pp


def simulate_low_rank(row_count, column_count, outlier_fraction=0.0, shift=40.0):
    rng = np.random.default_rng([row_count, column_count])
    rows = rng.normal(size=(row_count, column_count)) * np.r_[10, 7, 4, np.ones(column_count - 3)]
    rows[: int(outlier_fraction * row_count), 3] += shift
    rotation = np.linalg.qr(rng.normal(size=(column_count, column_count)))[0]
    return rows @ rotation + 5, rotation[:3]


def measure_angle_degrees(left, right):
    return np.degrees(subspace_angles(left.T, right.T).max())


@parametrize_with_checks([pp.RobustPCA(1), pp.RobustPCA(2, scale="qn", refit=False)])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize("shape", [(300, 8), (3000, 6), (40, 100)])
def test_the_standard_deviation_gives_pca(shape):
    X = simulate_low_rank(*shape)[0]
    model, expected = (
        pp.RobustPCA(3, scale="std", refit=False).fit(X),
        PCA(3, svd_solver="full").fit(X),
    )
    np.testing.assert_allclose(model.components_, expected.components_, atol=1e-8)
    np.testing.assert_allclose(model.scales_**2, expected.explained_variance_)
    np.testing.assert_allclose(model.explained_variance_ratio_, expected.explained_variance_ratio_)
    np.testing.assert_allclose(model.transform(X), expected.transform(X), atol=1e-7)


def compute_naive_qn(values):
    half = len(values) // 2 + 1
    pairs = np.abs(values[:, None] - values)[np.triu_indices(len(values), 1)]
    return np.sort(pairs)[half * (half - 1) // 2 - 1] / (2**0.5 * stats.norm.ppf(5 / 8))


def compute_naive_trimmed_scale(values):
    quantile = stats.norm.ppf(0.8)
    return stats.trimboth(values, 0.2).std(ddof=1) / stats.truncnorm(-quantile, quantile).std()


@pytest.mark.parametrize(
    ("scale", "compute_naive_scale"),
    [
        ("mad", lambda values: stats.median_abs_deviation(values, scale="normal")),
        ("qn", compute_naive_qn),
        ("trimmed", compute_naive_trimmed_scale),
    ],
)
def test_the_raw_pursuit_reaches_the_maximum_scale(scale, compute_naive_scale):
    X = np.random.default_rng(0).standard_t(3, size=(120, 2)) @ [[2, 1], [0, 1]]
    model = pp.RobustPCA(2, scale=scale, refit=False).fit(X)
    np.testing.assert_allclose(
        model.scales_, [compute_naive_scale(X @ axis) for axis in model.components_]
    )
    np.testing.assert_allclose(model.components_ @ model.components_.T, np.eye(2), atol=1e-12)
    maximum = max(
        compute_naive_scale(X @ [np.cos(angle), np.sin(angle)])
        for angle in np.linspace(0, np.pi, 500)
    )
    assert model.scales_[0] > 0.985 * maximum


@pytest.mark.parametrize(
    ("row_count", "column_count", "outlier_fraction", "shift"),
    [(3000, 20, 0.1, 40), (1000, 10, 0.35, 12), (500, 10, 0.2, 1e9), (100, 400, 0.1, 40)],
)
@pytest.mark.parametrize("scale", ["mad", "qn"])
def test_the_refit_is_as_accurate_as_pca_of_the_clean_rows(
    row_count, column_count, outlier_fraction, shift, scale
):
    (X, axes), outlier_count = (
        simulate_low_rank(row_count, column_count, outlier_fraction, shift),
        int(outlier_fraction * row_count),
    )
    model = pp.RobustPCA(3, scale=scale).fit(X)
    assert (
        measure_angle_degrees(model.components_, axes)
        < 1.2 * measure_angle_degrees(PCA(3).fit(X[outlier_count:]).components_, axes) + 0.2
    )
    assert model.outliers_[:outlier_count].all()
    assert model.outliers_[outlier_count:].mean() < 0.06


def test_distances_inverse_and_outlier_map():
    X = simulate_low_rank(2000, 6)[0]
    model = pp.RobustPCA(3).fit(X)
    scores = model.transform(X)
    residual_norms = np.linalg.norm(X - model.inverse_transform(scores), axis=1)
    np.testing.assert_allclose(model.orthogonal_distances(X), residual_norms)
    np.testing.assert_allclose(
        model.score_distances(X), np.linalg.norm(scores / model.scales_, axis=1)
    )
    np.testing.assert_allclose(model.scales_, [10, 7, 4], rtol=0.06)
    assert 0.01 < model.outliers_.mean() < 0.04
    assert len(model.plot().collections[1].get_offsets()) == model.outliers_.sum()
    assert model.summary().columns == ["column", "center", "pc1", "pc2", "pc3"]


@pytest.mark.parametrize(("factor", "offset"), [(1, 1e9), (1e150, 0), (1e-150, 0)])
def test_equivariance_under_translation_and_common_scaling(factor, offset):
    X = np.c_[simulate_low_rank(400, 5, 0.1)[0], np.ones(400)]
    first, second = (pp.RobustPCA(3).fit(table) for table in (X, factor * X + offset))
    np.testing.assert_allclose(second.components_, first.components_, atol=1e-5)
    np.testing.assert_allclose(second.scales_, factor * first.scales_, rtol=1e-5)
    np.testing.assert_array_equal(second.outliers_, first.outliers_)
    assert (second.components_[:, -1] == 0).all()


def test_mostly_identical_rows_warn_and_keep_a_scale():
    X = simulate_low_rank(200, 5)[0]
    X[:120] = X[0]
    with pytest.warns(UserWarning, match="identical"):
        assert (pp.RobustPCA(2).fit(X).scales_ > 1).all()


@pytest.mark.parametrize(
    ("options", "tolerance"),
    [({}, 2), ({"refit": False}, 15), ({"scale": "std", "refit": False}, 1e-3)],
)
def test_subspace_iteration_finds_the_components_of_a_large_table(options, tolerance):
    X = np.random.default_rng(0).normal(size=(300, 400)) * np.r_[30, 20, np.ones(398)]
    model, expected = pp.RobustPCA(2, **options).fit(X), PCA(2, svd_solver="full").fit(X)
    assert measure_angle_degrees(model.components_, expected.components_) < tolerance


def test_a_large_table_excludes_its_outliers():
    X, axes = simulate_low_rank(300, 400, 0.2)
    model = pp.RobustPCA(3).fit(X)
    clean_angle = measure_angle_degrees(PCA(3).fit(X[60:]).components_, axes)
    assert measure_angle_degrees(model.components_, axes) < 1.2 * clean_angle
    assert model.outliers_[:60].all()


def test_standardized_columns_remove_the_dependence_on_units():
    X, units = simulate_low_rank(400, 5, 0.1)[0], np.array([1e-3, 1, 1e3, 5, 1])
    first, second = (pp.RobustPCA(3, standardize=True).fit(table) for table in (X, X * units))
    np.testing.assert_allclose(second.transform(X * units), first.transform(X), atol=1e-5)
    np.testing.assert_array_equal(second.outliers_, first.outliers_)
    residuals = (X - first.inverse_transform(first.transform(X))) / first.column_units_
    np.testing.assert_allclose(first.orthogonal_distances(X), np.linalg.norm(residuals, axis=1))


def test_explained_variance_ignores_outliers():
    model = pp.RobustPCA(3).fit(simulate_low_rank(3000, 8, 0.2)[0])
    expected = np.array([100, 49, 16])
    np.testing.assert_allclose(model.explained_variance_, expected, rtol=0.1)
    np.testing.assert_allclose(model.explained_variance_ratio_, expected / 170, rtol=0.1)
