"""Clustering of simulated tables, against k-means, Gaussian mixtures and HDBSCAN."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial

import numpy as np
from sklearn.cluster import HDBSCAN, KMeans
from sklearn.metrics import adjusted_rand_score

import projpursuit as pp
from benches.harness import FloatArray, IntArray, ReportRow, time_call, wait_for_idle_blas
from benches.peers.mixture import fit_mixture_by_bic
from benches.simulations import simulate_mixed_clusters

BIC_PEER = "GaussianMixture by BIC"
PEERS = {
    "k-means, given the count": KMeans(4, n_init=10, random_state=0).fit_predict,
    BIC_PEER: lambda X: fit_mixture_by_bic(X, 8).predict(X),
    "HDBSCAN": HDBSCAN(min_cluster_size=20, copy=True).fit_predict,
}
NOISE_SAMPLERS: dict[str, Callable[[np.random.Generator, tuple[int, int]], FloatArray]] = {
    "normal": lambda generator, size: generator.normal(size=size),
    "lognormal": lambda generator, size: generator.lognormal(size=size),
    "Poisson": lambda generator, size: generator.poisson(
        generator.uniform(0.3, 10, size[1]), size
    ).astype(float),
    "duplicated normal": lambda generator, size: generator.normal(
        size=(size[0] // 2, size[1])
    ).repeat(2, axis=0),
}


def sample_random_centers(generator: np.random.Generator) -> FloatArray:
    centers = generator.normal(size=(4, 3))
    distances = np.linalg.norm(centers[:, None] - centers, axis=2)
    return centers * 6 / distances[distances > 0].min()


def get_tetrahedron_centers(_: np.random.Generator) -> FloatArray:
    return np.array([[1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]]) * 6 / 8**0.5


def evaluate_clusterer(
    fit_predict: Callable[[FloatArray], IntArray], tables: list[tuple[FloatArray, IntArray]]
) -> tuple[float, str]:
    """Return the median seconds and the mean adjusted Rand index."""
    wait_for_idle_blas()
    durations, scores = [], []
    for X, expected in tables:
        seconds, labels = time_call(partial(fit_predict, X), 1)
        durations.append(seconds)
        scores.append(adjusted_rand_score(expected, labels))
    return float(np.median(durations)), f"{np.mean(scores):.3f}"


def compare_with_peers(
    case: str, tables: list[tuple[FloatArray, IntArray]], peers: Iterable[str], target: str
) -> Iterator[ReportRow]:
    serial, _ = evaluate_clusterer(pp.PursuitClustering(n_threads=1).fit_predict, tables)
    parallel, score = evaluate_clusterer(pp.PursuitClustering().fit_predict, tables)
    for peer in peers:
        peer_seconds, peer_score = evaluate_clusterer(PEERS[peer], tables)
        yield ReportRow(case, peer, peer_seconds, serial, parallel, score, peer_score, target)


def benchmark_four_clusters() -> Iterator[ReportRow]:
    for case, create_centers in [
        ("4 clusters, nearest pair 6 sd apart", sample_random_centers),
        ("4 clusters, all pairs 6 sd apart", get_tetrahedron_centers),
    ]:
        tables = [
            simulate_mixed_clusters(generator, create_centers(generator), 2000, 20)[:2]
            for generator in map(np.random.default_rng, range(10))
        ]
        yield from compare_with_peers(case, tables, PEERS, "ARI 0.95")


def benchmark_noise() -> Iterator[ReportRow]:
    for name, sample in NOISE_SAMPLERS.items():
        split_count = 0
        for seed in range(500):
            size = ((100, 300, 1000)[seed % 3], (5, 10, 20, 50, 100)[seed % 5])
            X = sample(np.random.default_rng(seed), size)
            split_count += pp.PursuitClustering(n_threads=1).fit(X).n_clusters_ > 1
        yield ReportRow(
            f"{name} noise, 5 to 100 columns",
            score=f"split in {split_count} of 500",
            target="at most 10",
        )


def benchmark_long_table() -> Iterator[ReportRow]:
    generator = np.random.default_rng(0)
    expected = generator.integers(0, 5, 10_000)
    X = generator.normal(size=(10_000, 30)) + 1.5 * generator.normal(size=(5, 30))[expected]
    yield from compare_with_peers("5 clusters, 10,000 x 30", [(X, expected)], [BIC_PEER], "5x")
