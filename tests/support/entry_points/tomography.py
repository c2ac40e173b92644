from functools import partial

import numpy as np

import projpursuit as pp
from tests.support.entry_points import EntryPoint

ANGLES = [0, 40, 90, 150]


def create_slow_call(**options):
    sinogram = np.random.default_rng(0).exponential(size=(2048, 3000))
    return partial(pp.tomography.reconstruct, sinogram, range(3000), **options)


ENTRY_POINTS = [
    EntryPoint(
        "tomography.project",
        lambda X, y, **options: pp.tomography.project(X, ANGLES, circle=False, **options),
        uses_y=False,
    ),
    EntryPoint(
        "tomography.reconstruct",
        lambda X, y, **options: pp.tomography.reconstruct(X, ANGLES, max_sweeps=2, **options).image,
        slow=create_slow_call,
        uses_y=False,
        accepts_missing=True,
    ),
]
