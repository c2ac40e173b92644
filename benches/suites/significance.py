"""The level, power and cost of the significance test, and the row counts that pursuit requires."""

import itertools
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

import projpursuit as pp
from benches.harness import FloatArray, ReportRow, time_call, wait_for_idle_blas
from benches.simulations import simulate_mixed_clusters

SAMPLE_COUNT = 2000


def simulate_two_clusters(
    seed: int | list[int], distance: float, row_count: int, column_count: int
) -> tuple[FloatArray, FloatArray]:
    """Return the table, and the coordinate that separates its clusters."""
    generator, centers = np.random.default_rng(seed), np.c_[[0.0, distance]]
    X, _, sources = simulate_mixed_clusters(generator, centers, row_count, column_count)
    return X, sources[:, 0]


def benchmark_level() -> Iterator[ReportRow]:
    """With 19 replicates, p is at most 0.05 exactly when the data's index exceeds all of theirs."""
    nulls = [("normal", "normal"), ("elliptical", "t(5)")]
    for (null, noise_name), shape in itertools.product(nulls, [(50, 10), (500, 20)]):
        rejection_count = 0
        for seed in range(SAMPLE_COUNT):
            generator = np.random.default_rng([seed, shape[0]])
            X = generator.normal(size=shape)
            if null == "elliptical":
                X /= np.sqrt(generator.chisquare(5, (len(X), 1)))
            model = pp.ProjectionPursuit(1, random_state=seed).fit(X)
            rejection_count += model.significance(X, null=null, n_replicates=19).p_values[0] <= 0.05
        case = f"{noise_name} noise, {shape[0]} x {shape[1]}, {null} null"
        score = f"{rejection_count / SAMPLE_COUNT:.1%} at 5%"
        yield ReportRow(case, score=score, target="3.5% to 6.5%")


def benchmark_false_structure() -> Iterator[ReportRow]:
    """The default test of 500 tables of each kind, with 300 rows and 5 to 100 columns."""
    samplers: dict[str, Callable[[np.random.Generator, int], FloatArray]] = {
        "normal": lambda rng, width: rng.normal(size=(300, width)),
        "lognormal": lambda rng, width: rng.lognormal(size=(300, width)),
        "count": lambda rng, width: rng.negative_binomial(2, 0.3, (300, width)).astype(float),
        "duplicated": lambda rng, width: np.repeat(rng.normal(size=(150, width)), 2, axis=0),
    }
    for name, sample_table in samplers.items():
        widths = enumerate([5, 10, 20, 50, 100] * 100)
        tables = [sample_table(np.random.default_rng(seed), width) for seed, width in widths]
        score = f"{count_rejections(tables, 2)[0] / len(tables):.1%} at 1%"
        yield ReportRow(f"{name} noise, unimodal null", score=score, target="at most 2%")


def generate_randu(seed: int) -> FloatArray:
    states = [(2 * seed + 1) * pow(65539, step, 2**31) % 2**31 for step in range(10, 1210)]
    return np.reshape(states, (400, 3)) / 2**31


def count_rejections(tables: list[FloatArray], n_components: int) -> FloatArray:
    """Return, for each direction, the number of tables with p at most 0.01."""
    p_values = [
        pp.ProjectionPursuit(n_components, random_state=seed).fit(X).significance(X).p_values
        for seed, X in enumerate(tables)
    ]
    return np.less_equal(p_values, 0.01).sum(axis=0)


def benchmark_power() -> Iterator[ReportRow]:
    (count,) = count_rejections([generate_randu(seed) for seed in range(20)], 1)
    yield ReportRow("RANDU, 400 x 3", score=f"p ≤ 0.01 in {count} of 20", target="95%")
    tables = [simulate_two_clusters(seed, 4, 500, 10)[0] for seed in range(100)]
    first_count, second_count = count_rejections(tables, 2)
    score = f"of 100: first {first_count}, second {second_count}"
    yield ReportRow("two clusters 4 sd apart, 500 x 10", score=score, target="95; at most 10")


def benchmark_cost() -> Iterator[ReportRow]:
    X, _ = simulate_two_clusters(0, 6, 1000, 10)
    wait_for_idle_blas()
    models = [pp.ProjectionPursuit(1, n_threads=n_threads).fit(X) for n_threads in (1, None)]
    fit_seconds, _ = time_call(partial(models[0].fit, X), 51)
    seconds = [time_call(partial(model.significance, X))[0] for model in models]
    score = f"{seconds[0] / fit_seconds:.0f} fits on one thread"
    case = "p = 0.005, 1,000 x 10"
    yield ReportRow(case, "250 of our fits", 250 * fit_seconds, *seconds, score, target="1x")


def is_reliably_recovered(distance: float, row_count: int, column_count: int) -> bool:
    """Return whether 18 of 20 fits correlate over 0.9 with the separating coordinate."""
    miss_count = 0
    for seed in range(20):
        X, signal = simulate_two_clusters([seed, row_count], distance, row_count, column_count)
        projection = pp.ProjectionPursuit(1).fit_transform(X)[:, 0]
        miss_count += abs(np.corrcoef(projection, signal)[0, 1]) < 0.9
        if miss_count > 2:
            return False
    return True


def benchmark_required_rows() -> Iterator[ReportRow]:
    grid = [mantissa * 10**power for power in range(1, 5) for mantissa in (2, 3, 5, 7, 10, 15)]
    for column_count in (5, 10, 20, 50, 100):
        candidates = [count for count in grid if count > 2 * column_count]
        row_counts = [
            next(n for n in candidates if is_reliably_recovered(distance, n, column_count))
            for distance in (6, 4, 3)
        ]
        yield ReportRow(
            f"two clusters 6 / 4 / 3 sd apart, {column_count} columns",
            "sample_size",
            score=" / ".join(f"{count:,}" for count in row_counts),
            peer_score=f"{pp.sample_size(column_count):,}",
        )
