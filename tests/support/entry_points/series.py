from functools import partial

import numpy as np

import projpursuit as pp
from tests.support.entry_points import EntryPoint

GRID = np.linspace(0.05, 3, 3000)


def estimate_periods(time, value, **options):
    result = pp.find_periods(time, value, n_components=2, **options)
    return np.array([[component.period, component.period_error] for component in result.components])


def compute_power(method, time, value, **options):
    grid = GRID[::100] if method == "spline" else GRID
    return pp.periodogram(time, value, frequencies=grid, method=method, **options).power


def create_slow_call(function, *, series_count, **fixed_options):
    def prepare_call(**options):
        rng = np.random.default_rng(0)
        columns = [rng.uniform(0, 1000, 200_000) for _ in range(series_count)]
        return partial(function, *columns, **fixed_options, **options)

    return prepare_call


ENTRY_POINTS = [
    EntryPoint(
        "find_periods",
        estimate_periods,
        "vectors",
        create_slow_call(pp.find_periods, series_count=2, n_components=100),
        accepts_missing=True,
    ),
    *(
        EntryPoint(
            f"periodogram {method}",
            partial(compute_power, method),
            "vectors",
            create_slow_call(
                pp.periodogram,
                series_count=2,
                method=method,
                frequencies=np.geomspace(1, 9, 400_000),
            ),
            accepts_missing=True,
        )
        for method in ("fold", "sinusoid", "spline")
    ),
]
