"""One small example of every model and result. Every name in the data is invalid mathtext."""

from functools import cache

import numpy as np
import polars as pl

import projpursuit as pp
from tests.support.simulations import make_three_clusters


def make_invalid_mathtext(name):
    return f"${name}^$"


def create_example_factories(row_count=400, format_name=make_invalid_mathtext):
    """Return a factory for each example, keyed by its class name and an optional variant."""
    rng = np.random.default_rng(0)
    signal = make_three_clusters(row_count)
    X = np.c_[signal, rng.normal(size=(row_count, 2))] @ (np.eye(4) + 0.3 * rng.normal(size=(4, 4)))
    names = [format_name(name) for name in ("body_mass", "flipper_length", "bill_depth", "age")]
    frame = pl.DataFrame(X, schema=names)
    y = pl.Series(
        format_name("price"), np.sin(X[:, 0]) + X[:, 2] ** 2 + 0.3 * rng.normal(size=row_count)
    )
    labels = pl.Series(format_name("kind"), [format_name("near"), format_name("far")]).gather(
        (signal[:, 0] > 4) * 1
    )
    contaminated = frame.with_columns(pl.nth(3) + 12 * (pl.int_range(row_count) % 50 == 0))
    time = rng.uniform(0, 200, row_count)
    flux = (time / 3.7 % 1) ** 2 + 0.3 * np.sin(time / 0.19) + 0.1 * rng.normal(size=row_count)
    transients = np.convolve(rng.laplace(size=row_count) ** 3, [1, 0.8, -0.5, 0.2], "same")
    disk = 1.0 * (np.hypot(*np.ogrid[-12:20, -16:16]) < 8)
    angles = np.linspace(0, 180, 30, endpoint=False)

    fit_view = cache(lambda: pp.ProjectionPursuit().fit(frame))
    fit_periods = cache(
        lambda: pp.find_periods(time, flux, band=labels, min_period=1, n_components=2)
    )
    run_deconvolution = cache(lambda: pp.deconvolve(transients, 12))
    return {
        "Report": lambda: pp.create_report(frame.with_columns(labels)),
        "ProjectionPursuit": fit_view,
        "ProjectionPursuit line": lambda: pp.ProjectionPursuit(1).fit(frame),
        "Significance": lambda: fit_view().significance(frame, n_replicates=19),
        "Stability": lambda: fit_view().stability(frame, n_replicates=10),
        "PursuitClustering": lambda: pp.PursuitClustering(3).fit(frame),
        "Tour": lambda: pp.tour.guided(frame, color=labels),
        "PursuitRegressor": lambda: pp.PursuitRegressor(2).fit(frame, y),
        "PursuitClassifier": lambda: pp.PursuitClassifier(1).fit(frame, labels),
        "FunctionApproximation": lambda: pp.approximate_function(
            lambda x: x[:, 0] * x[:, 1], 2, n_terms=2, n_points=500
        ),
        "Curve": lambda: pp.smooth.spline(frame[names[2]], y),
        "OutlierDetector": lambda: pp.OutlierDetector().fit(contaminated),
        "StahelDonoho": lambda: pp.StahelDonoho().fit(contaminated),
        "RobustPCA": lambda: pp.RobustPCA(2).fit(contaminated),
        "PursuitDiscriminant": lambda: pp.PursuitDiscriminant().fit(frame, labels),
        "TwoSampleTest": lambda: pp.two_sample_test(
            frame[::2], contaminated[1::2], n_permutations=19
        ),
        "BlockPursuit": lambda: pp.BlockPursuit(
            {format_name("size"): names[:2], format_name("rest"): names[2:]}
        ).fit(frame),
        "Location": lambda: pp.location(frame, "median"),
        "Rotation": lambda: pp.rotate_loadings(fit_view().summary(), "varimax"),
        "PursuitDensity": lambda: pp.PursuitDensity(n_terms=3, n_estimators=1).fit(frame),
        "DensityApproximation": lambda: pp.approximate_density(
            lambda x: -np.abs(x).sum(axis=1), 2, n_terms=2, n_draws=2000
        ),
        "MarginalDivergence": lambda: pp.density.max_marginal_relative_entropy(frame, contaminated),
        "Reconstruction": lambda: pp.tomography.reconstruct(
            pp.tomography.project(disk, angles), angles
        ),
        "Periods": fit_periods,
        "PeriodSignificance": lambda: fit_periods().significance(),
        "Periodogram": lambda: pp.periodogram(time, flux, min_period=1),
        "Deconvolution": run_deconvolution,
        "Deconvolution channels": lambda: pp.deconvolve(
            pl.DataFrame({names[0]: transients, names[1]: transients[::-1]}), 12
        ),
        "DeconvolutionSignificance": lambda: run_deconvolution().significance(n_replicates=19),
    }
