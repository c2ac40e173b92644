from functools import partial

import numpy as np

import projpursuit as pp
from tests.support.entry_points import EntryPoint


def sample_exponential(*shape):
    return np.random.default_rng(0).exponential(size=shape)


def create_density_entry_point(method, **settings):
    model = partial(pp.PursuitDensity, method, **settings)
    return EntryPoint(
        f"PursuitDensity-{method}",
        lambda X, y, **options: model(**options).fit(X).score_samples(X),
        model=model,
        slow=lambda **options: partial(
            pp.PursuitDensity(method, **options).fit, sample_exponential(200_000, 40)
        ),
        uses_y=False,
        accepts_missing=True,
    )


def find_marginal_direction(X, y, **options):
    reference = np.random.default_rng(0).normal(size=(100, 4))
    return pp.density.max_marginal_relative_entropy(X, reference, **options).direction


ENTRY_POINTS = [
    create_density_entry_point("gaussianize"),
    create_density_entry_point("synthetic", n_terms=1, n_estimators=1),
    create_density_entry_point("product"),
    EntryPoint(
        "max_marginal_relative_entropy", find_marginal_direction, uses_y=False, accepts_missing=True
    ),
]
