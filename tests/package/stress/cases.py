"""For each entry point: its options, the errors that it may raise, and checks of its result."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import get_args

import numpy as np

import projpursuit as pp
from tests.package.stress import rejections
from tests.package.stress.assertions import (
    assert_linear_transform,
    assert_monte_carlo_p_values,
    assert_no_worse_than_mean,
    assert_orthonormal_rows,
    assert_scores_every_row,
    assert_within_range,
)
from tests.package.stress.rejections import Rejection, require_rows

SMOOTHERS = [name for name in pp.smooth.__all__ if inspect.isfunction(getattr(pp.smooth, name))]
REPLICATE_COUNT = 3

# The rejections that several table methods share.
SUPERVISED_REJECTIONS = (rejections.MISSING_VALUE,)
UNSUPERVISED_REJECTIONS = (rejections.MISSING_VALUE, rejections.TEXT_COLUMN)
WHITENING_REJECTIONS = (
    *UNSUPERVISED_REJECTIONS,
    rejections.WIDE_TABLE,
    rejections.CONSTANT_TABLE,
    require_rows(2),
)
SEARCH_REJECTIONS = (rejections.CONSTANT_TABLE, require_rows(2), rejections.TOO_FEW_NONEMPTY_ROWS)
VIEW_REJECTIONS = (
    *SEARCH_REJECTIONS,
    rejections.RANK_BELOW_N_COMPONENTS,
    rejections.SINGLETON_CLASSES,
    rejections.SINGULAR_UNWHITENED_VIEW,
    rejections.REMOVAL_WITH_CLASSES,
)


@dataclass(frozen=True)
class StressCase:
    """`run(data, **options)` returns a result, and `check(result, data, options)` tests it."""

    run: Callable
    check: Callable
    options: Mapping[str, Sequence]
    rejections: Sequence[Rejection] = ()
    defects: Sequence[str] = ("missing", "text")


def fit_view(data, **options):
    return pp.ProjectionPursuit(**options).fit(data.table, data.labels)


def check_projection(model, data, options):
    assert_scores_every_row(model, data.table)
    if data.defect is None:
        assert_linear_transform(model, data.X, model.components_)
        assert not model.components_[:, np.ptp(data.X, axis=0) == 0].any()


def check_view(model, data, options):
    check_projection(model, data, options)
    is_reduced = options["n_components"] == 2 and "rank 1" in " ".join(
        model.preprocessing_.summary()["action"]
    )
    assert len(model.components_) == (1 if is_reduced else options["n_components"])
    if data.defect is None and options["sphering"] in ("robust", "classical"):
        variances = model.transform(data.X)[~model.outliers_].var(axis=0)
        np.testing.assert_allclose(variances, 1, rtol=1e-2)


def run_significance(data, null, **options):
    model = fit_view(data, **options)
    return model.significance(data.table, data.labels, null=null, n_replicates=REPLICATE_COUNT)


def check_significance(result, data, options):
    assert_monte_carlo_p_values(np.r_[result.p_values, result.joint_p_value], REPLICATE_COUNT)
    assert (np.diff(result.p_values) >= 0).all()


def run_stability(data, **options):
    return fit_view(data, **options).stability(
        data.table, data.labels, n_replicates=REPLICATE_COUNT
    )


def check_stability(result, data, options):
    assert ((result.angles >= 0) & (result.angles <= 90)).all()
    assert (result.lower <= result.upper).all()


def check_clustering(model, data, options):
    assert_scores_every_row(model, data.table)
    assert options["n_clusters"] in ("auto", model.n_clusters_)
    assert set(model.labels_) == set(range(model.n_clusters_))
    np.testing.assert_array_equal(model.predict(data.table), model.labels_)


def check_regressor(model, data, options):
    assert_scores_every_row(model, data.table)
    predicted = model.predict(data.table)
    assert np.isfinite(predicted).all()
    if np.ptp(data.y) == 0:
        np.testing.assert_allclose(predicted, data.y, rtol=1e-12)
    if data.defect is None and (options["smoother"], options["loss"]) == (
        "spline",
        "squared_error",
    ):
        assert_no_worse_than_mean(predicted, data.y)


def check_classifier(model, data, options):
    assert_scores_every_row(model, data.table)
    probabilities = model.predict_proba(data.table)
    assert (probabilities >= 0).all()
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    predicted = np.searchsorted(model.classes_, model.predict(data.table))
    np.testing.assert_allclose(np.choose(predicted, probabilities.T), probabilities.max(axis=1))


def check_discriminant(model, data, options):
    assert_scores_every_row(model, data.table)
    if data.defect is None:
        assert_linear_transform(model, model.preprocessing_.transform(data.X), model.components_)
        assert not model.components_[:, np.ptp(data.X, axis=0) == 0].any()
    assert set(model.predict(data.table)) <= set(data.labels)


def check_detector(model, data, options):
    assert_scores_every_row(model, data.table)
    np.testing.assert_array_equal(model.predict(data.table) < 0, model.outliers_)
    assert model.explain(data.table)["outlier"].to_list() == model.outliers_.tolist()


def check_stahel_donoho(model, data, options):
    assert_scores_every_row(model, data.table)
    outlyingness = model.outlyingness(data.table)
    assert (outlyingness >= 0).all()
    np.testing.assert_allclose(model.depth(data.table), 1 / (1 + outlyingness))
    np.testing.assert_array_equal(model.predict(data.table) < 0, model.outliers_)
    assert (np.diag(model.covariance_) >= 0).all()
    if data.defect is None:
        assert_within_range(model.location_, data.X)


def check_robust_pca(model, data, options):
    check_projection(model, data, options)
    assert_orthonormal_rows(model.components_)
    assert (np.diff(model.scales_) <= 0).all()


def run_two_sample_test(data, divisor, difference):
    samples = data.table[: data.row_count // divisor], data.table[data.row_count // divisor :]
    return pp.two_sample_test(*samples, difference=difference, n_permutations=REPLICATE_COUNT)


def check_two_sample_test(result, data, options):
    assert result.statistic >= 0
    assert_monte_carlo_p_values(result.p_value, REPLICATE_COUNT)


def fit_blocks(data, dependence):
    table = np.c_[data.y, data.table]
    return pp.BlockPursuit([[0], range(1, table.shape[1])], dependence=dependence).fit(table)


def check_blocks(model, data, options):
    table = np.c_[data.y, data.table]
    assert_scores_every_row(model, table)
    if options["dependence"] != "covariance":
        assert abs(model.dependences_[0]) <= 1 + 1e-6
    if data.defect is None and options["dependence"] == "pearson":
        scores = model.transform(table)[~model.outliers_]
        assert abs(np.corrcoef(scores.T)[0, 1] - model.dependences_[0]) < 1e-4


def check_location(result, data, options):
    assert np.isfinite(result.location).all()
    if data.defect is None and options["estimator"] == "mean":
        tolerance = 1e-6 * np.abs(data.X).max()
        np.testing.assert_allclose(result.location, data.X.mean(axis=0), rtol=0, atol=tolerance)


def check_rotation(result, data, options):
    tolerance = 1e-12 * np.abs(data.X).max()
    np.testing.assert_allclose(result.loadings, data.X @ result.rotation, rtol=0, atol=tolerance)
    np.testing.assert_allclose(np.linalg.norm(result.rotation, axis=0), 1)
    if options["method"] != "oblimax":
        assert_orthonormal_rows(result.rotation)


def check_tour(tour, data, options):
    assert np.isfinite(tour.frames).all()
    assert (np.abs(tour.frames).max(axis=2) > 0).all()
    if data.defect is None:
        assert not tour.frames[:, :, np.ptp(data.X, axis=0) == 0].any()


def check_curve(curve, data, options):
    x = data.X[:, 0]
    assert np.isfinite([curve.fitted, curve(1.5 * x)]).all()
    if options["name"] == "running_median" or np.ptp(data.y) == 0:
        assert_within_range(curve.fitted, data.y)
    if options["name"] == "spline":
        assert_no_worse_than_mean(curve.fitted, data.y)


def check_periods(result, data, options):
    assert np.isfinite(result.predict(data.X[:, 0])).all()
    assert np.ptp(data.y) > 0 or not result.components
    for component in result.components:
        assert result.min_period * (1 - 1e-9) <= component.period <= result.max_period * (1 + 1e-9)


def check_deconvolution(result, data, options):
    expected = np.convolve(data.y - result.center, np.ravel(result.filter), "valid")
    np.testing.assert_allclose(result.output, expected, atol=1e-5 * np.abs(expected).max())


INFERENCE_OPTIONS = {
    "n_components": [1, 2],
    "index": ["entropy", "holes", "lda"],
    "sphering": ["auto", "classical", "off"],
}

CASES = {
    "ProjectionPursuit": StressCase(
        fit_view,
        check_view,
        {
            "n_components": [1, 2, 3],
            "index": get_args(pp.indices.IndexName),
            "strategy": ["joint", "stepwise", "backward", "deflation", "removal"],
            "sphering": ["robust", "classical", "standardize", "off"],
        },
        VIEW_REJECTIONS,
    ),
    "significance": StressCase(
        run_significance,
        check_significance,
        {**INFERENCE_OPTIONS, "null": ["normal", "elliptical", "independent"]},
        VIEW_REJECTIONS,
    ),
    "stability": StressCase(
        run_stability,
        check_stability,
        INFERENCE_OPTIONS,
        (*VIEW_REJECTIONS, rejections.SMALL_BOOTSTRAP),
    ),
    "PursuitClustering": StressCase(
        lambda data, **options: pp.PursuitClustering(**options).fit(data.table),
        check_clustering,
        {"n_clusters": ["auto", 1, 2, 4]},
        (*SEARCH_REJECTIONS, rejections.TOO_MANY_CLUSTERS),
    ),
    "tour": StressCase(
        lambda data, name: getattr(pp.tour, name)(data.table),
        check_tour,
        {"name": ["grand", "guided"]},
        (*WHITENING_REJECTIONS, rejections.RANK_BELOW_TWO),
    ),
    "PursuitRegressor": StressCase(
        lambda data, **options: pp.PursuitRegressor(**options).fit(data.table, data.y),
        check_regressor,
        {"n_terms": ["auto", 1, 2], "smoother": SMOOTHERS, "loss": ["squared_error", "huber"]},
        SUPERVISED_REJECTIONS,
    ),
    "PursuitClassifier": StressCase(
        lambda data, **options: pp.PursuitClassifier(**options).fit(data.table, data.labels),
        check_classifier,
        {"n_terms": ["auto", 2]},
        (*SUPERVISED_REJECTIONS, rejections.SINGLE_CLASS),
    ),
    "PursuitDiscriminant": StressCase(
        lambda data, **options: pp.PursuitDiscriminant(**options).fit(data.table, data.labels),
        check_discriminant,
        {"criterion": ["robust", "within_mad", "total_mad", "fisher"]},
        (rejections.SINGLE_CLASS,),
    ),
    "OutlierDetector": StressCase(
        lambda data, **options: pp.OutlierDetector(**options).fit(data.table),
        check_detector,
        {"level": [0.025, 0.2]},
        (require_rows(2),),
    ),
    "StahelDonoho": StressCase(
        lambda data, **options: pp.StahelDonoho(**options).fit(data.table),
        check_stahel_donoho,
        {
            "weights": ["huber", "gaussian", "hard"],
            "refit": [True, False],
            "skew_adjusted": [False, True],
        },
        (require_rows(2),),
    ),
    "RobustPCA": StressCase(
        lambda data, **options: pp.RobustPCA(**options).fit(data.table),
        check_robust_pca,
        {"n_components": [1, 2], "scale": ["mad", "qn", "trimmed", "std"], "refit": [True, False]},
        (
            rejections.CONSTANT_TABLE,
            rejections.FEWER_COLUMNS_THAN_COMPONENTS,
            require_rows(2, "column|feature"),
        ),
    ),
    "two_sample_test": StressCase(
        run_two_sample_test,
        check_two_sample_test,
        {"divisor": [2, 4], "difference": ["distribution", "location", "scale"]},
        (rejections.CONSTANT_TABLE, rejections.EMPTY_SAMPLE),
    ),
    "BlockPursuit": StressCase(
        fit_blocks,
        check_blocks,
        {"dependence": ["pearson", "covariance", "spearman", "smooth"]},
        (rejections.CONSTANT_BLOCK, require_rows(2)),
        defects=("missing",),
    ),
    "location": StressCase(
        lambda data, **options: pp.location(data.table, **options),
        check_location,
        {"estimator": ["median", "trimmed_mean", "mean"]},
    ),
    "rotate_loadings": StressCase(
        lambda data, **options: pp.rotate_loadings(data.X, **options),
        check_rotation,
        {"method": ["varimax", "quartimax", "oblimax"]},
        (rejections.MORE_FACTORS_THAN_VARIABLES,),
        defects=(),
    ),
    "smooth": StressCase(
        lambda data, name: getattr(pp.smooth, name)(data.X[:, 0], data.y),
        check_curve,
        {"name": SMOOTHERS},
        defects=(),
    ),
    "find_periods": StressCase(
        lambda data, **options: pp.find_periods(data.X[:, 0], data.y, **options),
        check_periods,
        {"n_components": [1, "auto"]},
        (require_rows(5, r"points"), rejections.EQUAL_TIMES, rejections.TOO_MANY_CYCLES),
        defects=(),
    ),
    "deconvolve": StressCase(
        lambda data, **options: pp.deconvolve(data.y, **options),
        check_deconvolution,
        {"length": [1, 3], "index": ["entropy", "kurtosis"]},
        (rejections.SHORT_SERIES, rejections.CONSTANT_SERIES),
        defects=(),
    ),
}
