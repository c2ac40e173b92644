"""The time to render a plot of a million rows, from `plot()` to the final pixels."""

from collections.abc import Callable, Iterator
from functools import partial

import matplotlib
import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes

import projpursuit as pp
from benches.harness import ReportRow, time_call

ROW_COUNT = 1_000_000


def render_plot(plot: Callable[[], Axes]) -> None:
    plot().figure.canvas.draw()
    pyplot.close("all")


def benchmark_million_rows() -> Iterator[ReportRow]:
    matplotlib.use("Agg")
    generator = np.random.default_rng(0)
    classes = generator.integers(2, size=ROW_COUNT)
    X = generator.normal(size=(ROW_COUNT, 4)) + np.outer(classes, [6, 0, 0, 0])
    y, names = np.sin(X[:, 1]) + 0.3 * X[:, 2], np.array(["one", "other"])[classes]
    time = np.sort(generator.uniform(0, 100, ROW_COUNT))
    flux = np.sin(time) + X[:, 3]
    plots: dict[str, Callable[[], Callable[[], Axes]]] = {
        "ProjectionPursuit, colored by text": lambda: partial(
            pp.ProjectionPursuit().fit(X).plot, X, color=names
        ),
        "PursuitClustering": lambda: pp.PursuitClustering(2).fit(X).plot,
        "Tour": lambda: pp.tour.grand(X, color=y).plot,
        "PursuitRegressor": lambda: pp.PursuitRegressor(2).fit(X, y).plot,
        "Curve": lambda: pp.smooth.spline(X[:, 1], y).plot,
        "StahelDonoho, scoring the rows": lambda: partial(pp.StahelDonoho().fit(X).plot, X),
        "RobustPCA, scoring the rows": lambda: partial(pp.RobustPCA(2).fit(X).plot, X),
        "PursuitDiscriminant": lambda: pp.PursuitDiscriminant().fit(X, classes).plot,
        "TwoSampleTest": lambda: pp.two_sample_test(X[::2], X[1::2], n_permutations=9).plot,
        "BlockPursuit": lambda: pp.BlockPursuit([[0, 1], [2, 3]]).fit(X).plot,
        "PursuitDensity": lambda: pp.PursuitDensity(n_terms=2, n_estimators=1).fit(X).plot,
        "Periods": lambda: pp.find_periods(time, flux, min_period=1).plot,
        "Periodogram": lambda: (
            pp.periodogram(
                time[::10_000], flux[::10_000], frequencies=np.linspace(0.1, 9, ROW_COUNT)
            ).plot
        ),
        "Deconvolution": lambda: pp.deconvolve(X[:, 0], 4).plot,
    }
    for name, prepare_plot in plots.items():
        yield ReportRow(
            f"plot of {name}", parallel_seconds=time_call(partial(render_plot, prepare_plot()))[0]
        )
