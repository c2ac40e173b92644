# mypy: disallow-any-expr, disallow-any-explicit, disallow-any-unimported
"""A script that uses every public name. test_typing.py type-checks it and runs it."""

import math
import random
import tempfile
from pathlib import Path
from typing import assert_type

import numpy as np
import polars as pl
from matplotlib.axes import Axes

import projpursuit as pp

type FloatArray = "np.ndarray[tuple[int, ...], np.dtype[np.float64]]"
type IntArray = "np.ndarray[tuple[int, ...], np.dtype[np.int64]]"

generator = random.Random(0)
rows = [[generator.gauss(6 * (i % 2), 1), generator.gauss(), generator.gauss()] for i in range(200)]
X = pl.DataFrame(rows, schema=["a", "b", "c"], orient="row")
y = [math.sin(a) + b for a, b, _ in rows]
labels = ["low" if a < 3 else "high" for a, _, _ in rows]
time = [generator.uniform(0, 50) for _ in rows]
flux = [math.sin(2 * t) + generator.gauss(0, 0.1) for t in time]


def compute_log_laplace(points: FloatArray) -> list[float]:
    values: list[list[float]] = points.tolist()
    return [-sum(map(math.fabs, row)) for row in values]


def use_exploration() -> None:
    model = pp.ProjectionPursuit(2, index=pp.indices.Entropy(), strategy="joint").fit(X)
    assert_type(model.relations_, list[pp.Relation])
    model.inverse_transform(model.transform(X))
    assert_type(model.transform(X.lazy()), FloatArray)
    assert_type(model.fit_transform(rows), FloatArray)
    assert_type(model.views_[0], pp.View)
    assert_type(model.summary(), pl.DataFrame)
    assert_type(model.plot(color=labels), Axes)
    assert_type(model.significance(X, null="elliptical", n_replicates=9), pp.Significance)
    assert_type(model.stability(X, n_replicates=5), pp.Stability)
    assert_type(pp.sample_size(10, 0.05, 0.27), int)
    assert_type(pp.PursuitClustering(2).fit(X).tree_[0], pp.Split)
    X.with_columns(model.expr())
    assert_type(pp.__version__, str)
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "model.npz")
        pp.save(model, path)
        assert_type(pp.load(path, pp.ProjectionPursuit), pp.ProjectionPursuit)
        pp.load(path).expr()


def use_report() -> None:
    report = assert_type(pp.create_report(X), pp.Report)
    assert_type(report.views, pl.DataFrame)
    assert_type(report.view_model, pp.ProjectionPursuit)
    assert_type(report.view_model.preprocessing_, pp.Preprocessing)


def use_indices() -> None:
    indices: list[pp.indices.Index] = [
        pp.indices.CentralMass(),
        pp.indices.ChiSquare(),
        pp.indices.Cumulant(3),
        pp.indices.FisherInformation(),
        pp.indices.FriedmanTukey(),
        pp.indices.FriedmanTukey1974(),
        pp.indices.Holes(),
        pp.indices.KolmogorovSmirnov(),
        pp.indices.Kurtosis(),
        pp.indices.LDA(),
        pp.indices.Legendre(),
        pp.indices.LogCosh(),
        pp.indices.NaturalHermite(),
        pp.indices.Valley(),
        pp.indices.PDA(penalty=0.1),
    ]
    for index in indices:
        assert_type(index(y, labels), float)
        assert_type(index.properties, pp.indices.IndexProperties)


def use_tours() -> None:
    tour = assert_type(pp.tour.grand(X, color=labels), pp.tour.Tour)
    assert_type(pp.tour.guided(X, labels, index="lda", start=("a", "b")).frames, FloatArray)
    assert_type(pp.tour.between(X, [("a", "b"), ("b", "c")]).stops, IntArray)
    viewer = assert_type(tour.show(), pp.tour.Viewer)
    assert_type(viewer.tour, pp.tour.Tour)
    viewer.selection = [1, 2]
    assert_type(viewer.view, FloatArray)
    with tempfile.TemporaryDirectory() as directory:
        tour.save(Path(directory, "tour.html"))


def use_regression() -> None:
    model = pp.PursuitRegressor(1, smoother="spline").fit(X, y)
    assert_type(model.predict(X), FloatArray)
    assert_type(model.score(X, y), float)
    ridge = assert_type(model.ridge_functions_[0], pp.RidgeFunction)
    assert_type(ridge(0.5), float)
    classifier = pp.PursuitClassifier(1).fit(X, labels)
    assert_type(classifier.predict_proba(X), FloatArray)
    classifier.predict(X)
    assert_type(
        pp.approximate_function(compute_log_laplace, 2, n_terms=1, n_points=200),
        pp.FunctionApproximation,
    )


def use_smoothers() -> None:
    assert_type(pp.smooth.spline(time, flux, df=5), pp.smooth.Curve)
    assert_type(pp.smooth.supersmoother(time, flux)(1.0), float)
    assert_type(pp.smooth.running_lines(time, flux)([1.0]), FloatArray)
    assert_type(pp.smooth.running_median(time, flux).fitted, FloatArray)
    assert_type(pp.smooth.friedman_stuetzle(time, flux).expr("a"), pl.Expr)


def use_robust_methods() -> None:
    assert_type(pp.StahelDonoho(weights="hard").fit_predict(X), IntArray)
    assert_type(pp.OutlierDetector(level=0.01).fit(X).explain(X), pl.DataFrame)
    assert_type(pp.RobustPCA(2, scale="qn").fit(X).components_, FloatArray)
    assert_type(pp.PursuitDiscriminant(criterion="fisher").fit(X, labels).score(X, labels), float)
    assert_type(pp.two_sample_test(X.head(100), X.tail(100), n_permutations=9), pp.TwoSampleTest)
    assert_type(pp.BlockPursuit([["a"], ["b", "c"]]).fit(X).dependences_, FloatArray)
    assert_type(pp.location(X, "median"), pp.Location)
    assert_type(pp.rotate_loadings(X.head(8), "varimax"), pp.Rotation)


def use_saving() -> None:
    with tempfile.TemporaryDirectory() as directory:
        pp.save(pp.StahelDonoho().fit(X), path := Path(directory, "model.npz"))
        assert_type(pp.load(path, pp.StahelDonoho), pp.StahelDonoho)
        assert_type(pp.load(path).n_features_in_, int)
    assert_type(pp.__version__, str)


def use_densities() -> None:
    model = pp.PursuitDensity(method="gaussianize", n_terms=1, n_estimators=1).fit(X)
    member = assert_type(model.estimators_[0], pp.density.RidgeDensity)
    assert_type(pp.density.relative_entropy(model.score_samples(X), member.score_samples(X)), float)
    assert_type(pp.density.hellinger_distance(y, y), float)
    result = pp.density.max_marginal_relative_entropy(X, model.sample(200))
    assert_type(result, pp.density.MarginalDivergence)
    assert_type(
        pp.approximate_density(compute_log_laplace, 2, n_terms=1, n_draws=1000),
        pp.DensityApproximation,
    )
    sinogram = pp.tomography.project([y[i : i + 8] for i in range(8)], [0, 60, 120], circle=False)
    image = pp.tomography.reconstruct(sinogram, [0, 60, 120], circle=False, method="additive")
    assert_type(image, pp.tomography.Reconstruction)
    assert_type(pp.tomography.back_project(sinogram, [0, 60, 120], circle=False), FloatArray)


def use_time_series() -> None:
    result = assert_type(pp.find_periods(time, flux, 0.1, min_period=1), pp.Periods)
    assert_type(result.components[0], pp.PeriodicComponent)
    assert_type(pp.find_periods(time, flux, period=[2.0, 3.0]).mean_level, float)
    assert_type(result.significance().p_values, FloatArray)
    assert_type(pp.periodogram(time, flux, min_period=1, method="sinusoid"), pp.Periodogram)
    assert_type(pp.deconvolve(y, 4, index="kurtosis"), pp.Deconvolution)
    stars = X.with_columns(t=pl.Series(time), m=pl.Series(flux), star=pl.Series(labels))
    assert_type(pp.find_periods("t", "m", data=stars, by="star", min_period=1), pl.DataFrame)
    stars.select(pp.expr.period("t", "m", min_period=1))
    stars.select(pp.expr.find_periods("t", "m", min_period=1))
    stars.select(
        a=pp.expr.deconvolve("m", 4),
        b=pp.expr.outlyingness("a", "b"),
        c=pp.expr.spline("t", "m"),
        d=pp.expr.supersmoother("t", "m"),
        e=pp.expr.running_lines("t", "m"),
        f=pp.expr.running_median("t", "m"),
        g=pp.expr.friedman_stuetzle("t", "m"),
    )


def make_invalid_calls() -> None:
    """Never run. Under `--strict`, an `ignore` with nothing to ignore is itself an error."""
    pp.ProjectionPursuit(index="entrpy")  # type: ignore[arg-type]
    pp.ProjectionPursuit("two")  # type: ignore[arg-type]
    pp.ProjectionPursuit(n_component=2)  # type: ignore[call-arg]
    pp.ProjectionPursuit().significance(X, null="t")  # type: ignore[arg-type]
    pp.ProjectionPursuit().fit(3.0)  # type: ignore[arg-type]
    pp.ProjectionPursuit().expr(method="guess")  # type: ignore[arg-type]
    pp.PursuitClustering("many")  # type: ignore[arg-type]
    pp.PursuitRegressor(smoother="loess")  # type: ignore[arg-type]
    pp.PursuitClassifier(loss="huber")  # type: ignore[arg-type]
    pp.PursuitDensity(method="kernel")  # type: ignore[arg-type]
    pp.PursuitDiscriminant(criterion="t")  # type: ignore[arg-type]
    pp.StahelDonoho(weights="soft")  # type: ignore[arg-type]
    pp.RobustPCA(2, scale="iqr")  # type: ignore[arg-type]
    pp.BlockPursuit([["a"], ["b"]], dependence="kendall")  # type: ignore[arg-type]
    pp.two_sample_test(X, X, difference="mean")  # type: ignore[arg-type]
    pp.rotate_loadings(X, "promax")  # type: ignore[arg-type]
    pp.smooth.spline(time, flux, df="many")  # type: ignore[arg-type]
    pp.periodogram(time, flux, method="fft")  # type: ignore[arg-type]
    pp.deconvolve(y, 4, index="minimum")  # type: ignore[arg-type]
    pp.tomography.reconstruct(rows, y, method="filtered")  # type: ignore[arg-type]
    pp.tour.grand(X, sphering=True)  # type: ignore[arg-type]
    pp.expr.period("t", "m", binary="yes")  # type: ignore[arg-type]
    pp.save(X, "table.npz")  # type: ignore[arg-type]
    pp.grand_tour(X)  # type: ignore[attr-defined]


SCENARIOS = (
    use_exploration,
    use_report,
    use_indices,
    use_tours,
    use_regression,
    use_smoothers,
    use_robust_methods,
    use_saving,
    use_densities,
    use_time_series,
)
