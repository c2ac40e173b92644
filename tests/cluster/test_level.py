"""Tables without groups are one cluster."""

import numpy as np
import pytest

import projpursuit as pp

SAMPLERS = {
    "normal": lambda rng, size: rng.normal(size=size),
    "correlated_lognormal": lambda rng, size: np.exp(
        0.7 * (rng.normal(size=size) + rng.normal(size=(size[0], 1)))
    ),
    "counts": lambda rng, size: rng.poisson(rng.uniform(0.3, 20, size[1]), size),
    "log_counts": lambda rng, size: np.log1p(rng.negative_binomial(2, 0.2, size)),
    "mixed_uniform": lambda rng, size: rng.random(size) @ rng.normal(size=(size[1], size[1])),
    "multivariate_t": lambda rng, size: (
        rng.normal(size=size) / np.sqrt(rng.chisquare(4, (size[0], 1)))
    ),
    "duplicated": lambda rng, size: rng.normal(size=(size[0] // 4, size[1])).repeat(4, axis=0),
}


def count_split_tables(sample, size, table_count):
    tables = (sample(np.random.default_rng(seed), size) for seed in range(table_count))
    return sum(pp.PursuitClustering().fit(X).n_clusters_ > 1 for X in tables)


@pytest.mark.parametrize("name", SAMPLERS)
def test_few_tables_of_noise_are_split(name):
    # At a true rate of 1%, 4 or more of 50 have a probability of 0.002.
    assert count_split_tables(SAMPLERS[name], (300, 5), 50) <= 3


@pytest.mark.parametrize(("name", "size"), [("normal", (2000, 50)), ("log_counts", (2000, 4))])
def test_long_tables_of_noise_are_not_split(name, size):
    assert count_split_tables(SAMPLERS[name], size, 5) == 0
