from functools import partial

import numpy as np

import projpursuit as pp
from tests.support.entry_points import EntryPoint


def prepare_slow_fit(**options):
    X = np.random.default_rng(0).normal(size=(100_000, 100))
    return partial(pp.ProjectionPursuit(50, n_starts=2000, **options).fit, X)


def prepare_slow_method(name, arguments, **options):
    X = np.random.default_rng(0).exponential(size=(5000, 20))
    model = pp.ProjectionPursuit(**options).fit(X)
    return partial(getattr(model, name), X, n_replicates=10_000, **arguments)


def prepare_slow_clustering(**options):
    X = np.random.default_rng(0).normal(size=(100_000, 60))
    return partial(pp.PursuitClustering(500, **options).fit, X)


def fit_model(X, **options):
    return pp.ProjectionPursuit(**options).fit(X)


ENTRY_POINTS = [
    EntryPoint(
        "significance",
        lambda X, y, **options: (
            fit_model(X, **options).significance(X, n_replicates=3).index_values
        ),
        slow=partial(prepare_slow_method, "significance", {"null": "normal"}),
        uses_y=False,
        accepts_missing=True,
    ),
    EntryPoint(
        "stability",
        lambda X, y, **options: fit_model(X, **options).stability(X, n_replicates=2).lower,
        slow=partial(prepare_slow_method, "stability", {}),
        uses_y=False,
        accepts_missing=True,
    ),
    EntryPoint(
        "PursuitClustering",
        lambda X, y, **options: pp.PursuitClustering(3, **options).fit(X).cluster_centers_,
        slow=prepare_slow_clustering,
        model=partial(pp.PursuitClustering, 3),
        uses_y=False,
        accepts_missing=True,
    ),
    EntryPoint(
        "ProjectionPursuit",
        lambda X, y, **options: pp.ProjectionPursuit(**options).fit(X).components_,
        slow=prepare_slow_fit,
        model=pp.ProjectionPursuit,
        uses_y=False,
        accepts_missing=True,
    ),
    EntryPoint("indices", lambda X, y, **_: pp.indices.Holes().gradient(X), uses_y=False),
]
