from functools import partial

import numpy as np

import projpursuit as pp
from tests.support.entry_points import EntryPoint


def create_slow_call(**options):
    series = np.random.default_rng(0).uniform(0, 1000, 200_000)
    return partial(pp.deconvolve, series, 300, "kolmogorov_smirnov", **options)


ENTRY_POINTS = [
    EntryPoint(
        "deconvolve",
        lambda X, y, **options: pp.deconvolve(X, 5, **options).output,
        slow=create_slow_call,
        uses_y=False,
    ),
]
