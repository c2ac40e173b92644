from functools import partial

import numpy as np

import projpursuit as pp
from projpursuit._input import read_vector
from tests.support.entry_points import EntryPoint


def sample_noise(*shape):
    return np.random.default_rng(0).normal(size=shape)


def create_estimator_entry_point(name, model, attribute, slow):
    def fit_attribute(X, y, **options):
        return getattr(model(**options).fit(X), attribute)

    return EntryPoint(
        name, fit_attribute, model=model, slow=slow, uses_y=False, accepts_missing=True
    )


def fit_discriminant(X, y, **options):
    labels = read_vector(y, "y") > 0
    return pp.PursuitDiscriminant(**options).fit(X, labels).components_


ENTRY_POINTS = [
    create_estimator_entry_point(
        "OutlierDetector",
        pp.OutlierDetector,
        "offset_",
        lambda **options: partial(pp.OutlierDetector(**options).fit, sample_noise(1_000_000, 30)),
    ),
    create_estimator_entry_point(
        "StahelDonoho",
        pp.StahelDonoho,
        "raw_covariance_",
        lambda **options: partial(
            pp.StahelDonoho(skew_adjusted=True, **options).fit, sample_noise(1_000_000, 5)
        ),
    ),
    create_estimator_entry_point(
        "RobustPCA",
        pp.RobustPCA,
        "components_",
        lambda **options: partial(
            pp.RobustPCA(30, refit=False, **options).fit, sample_noise(100_000, 40)
        ),
    ),
    create_estimator_entry_point(
        "BlockPursuit",
        partial(pp.BlockPursuit, [[0, 1], [2, 3]], dependence="smooth"),
        "components_",
        lambda **options: partial(
            pp.BlockPursuit(
                np.arange(40).reshape(10, 4).tolist(), dependence="smooth", **options
            ).fit,
            sample_noise(100_000, 40),
        ),
    ),
    EntryPoint(
        "PursuitDiscriminant",
        fit_discriminant,
        model=pp.PursuitDiscriminant,
        accepts_missing=True,
        slow=lambda **options: partial(
            pp.PursuitDiscriminant("within_mad", **options).fit,
            sample_noise(50_000, 20),
            np.arange(50_000) % 50,
        ),
    ),
    EntryPoint(
        "two_sample_test",
        lambda X, y, **options: (
            pp.two_sample_test(X, X, n_permutations=30, **options).null_statistics
        ),
        slow=lambda **options: partial(
            pp.two_sample_test, sample_noise(50_000, 9), sample_noise(50_000, 9) + 0.025, **options
        ),
        uses_y=False,
        accepts_missing=True,
    ),
    EntryPoint(
        "location",
        lambda X, y, **options: pp.location(X, **options).location,
        uses_y=False,
        accepts_missing=True,
    ),
    EntryPoint(
        "rotate_loadings",
        lambda X, y, **options: pp.rotate_loadings(X, **options).rotation,
        uses_y=False,
    ),
]
