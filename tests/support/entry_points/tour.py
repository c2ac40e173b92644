from functools import partial

import numpy as np

import projpursuit as pp
from tests.support.entry_points import EntryPoint


def create_slow_call(**options):
    X = np.random.default_rng(0).normal(size=(100_000, 100))
    return partial(pp.tour.guided, X, start=("x0", "x1"), optimizer="rosenbrock", **options)


def compute_between_frames(X, y, **options):
    return pp.tour.between(X, [np.eye(4)[:2], np.eye(4)[2:]], **options).frames


TABLE_OPTIONS = {"uses_y": False, "accepts_missing": True}
ENTRY_POINTS = [
    EntryPoint(
        "tour.grand",
        lambda X, y, **options: pp.tour.grand(X, n_views=2, **options).frames,
        **TABLE_OPTIONS,
    ),
    EntryPoint(
        "tour.guided",
        lambda X, y, **options: pp.tour.guided(X, **options).frames,
        slow=create_slow_call,
        **TABLE_OPTIONS,
    ),
    EntryPoint("tour.between", compute_between_frames, **TABLE_OPTIONS),
]
