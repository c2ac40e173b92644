"""Discriminants and blocks, against R's robust packages and scikit-learn."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from sklearn.cross_decomposition import PLSCanonical
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import projpursuit as pp
from benches.harness import (
    BoolArray,
    FloatArray,
    ReportRow,
    time_call,
    time_fit,
    wait_for_idle_blas,
)
from benches.peers import robust as peers


def time_idle_fit[Model](
    create_model: Callable[..., Model], *data: object
) -> tuple[float, float, Model]:
    wait_for_idle_blas()
    return time_fit(create_model, *data, repeats=5)


def simulate_two_classes(
    seed: int, row_count: int, outlier_shift: float
) -> tuple[FloatArray, BoolArray]:
    """Return classes 3 sd apart (Bayes error 6.7%), with a tenth of the first class shifted."""
    rows = np.random.default_rng([seed, row_count]).normal(size=(row_count, 10))
    y = np.arange(row_count) >= row_count // 2
    rows[:, 0] += 3 * y
    rows[: row_count // 20, 0] += outlier_shift
    return rows @ np.random.default_rng(seed).normal(size=(10, 10)), y


def format_error_rate(create_model: Callable[[], object]) -> str:
    """Report the mean test error over 100 contaminated training samples."""
    error_rates = []
    for seed in range(100):
        X_test, y_test = simulate_two_classes(seed, 20_000, 0)
        model = create_model().fit(*simulate_two_classes(seed, 400, 30))
        error_rates.append(np.mean(model.predict(X_test) != y_test))
    return f"{np.mean(error_rates):.2%}"


def benchmark_many_classes() -> Iterator[ReportRow]:
    generator = np.random.default_rng(0)
    labels = generator.integers(100, size=20_000)
    rows = generator.normal(size=(100, 20))[labels] + generator.normal(size=(20_000, 20))
    (X, X_test), (y, y_test) = np.split(rows, 2), np.split(labels, 2)
    lda_seconds, lda = time_call(partial(LinearDiscriminantAnalysis().fit, X, y), 5)
    *seconds, model = time_idle_fit(pp.PursuitDiscriminant, X, y)
    scores = (f"{fitted.score(X_test, y_test):.1%}" for fitted in (model, lda))
    case = "100 classes, 10,000 x 20"
    yield ReportRow(case, "scikit-learn LDA", lda_seconds, *seconds, *scores, "0.05x")


def benchmark_wide_blocks() -> Iterator[ReportRow]:
    X = np.random.default_rng(0).normal(size=(60, 10_000))
    peer_seconds, _ = time_call(partial(PLSCanonical(1, scale=False).fit, *np.hsplit(X, 2)), 5)
    blocks = [range(5000), range(5000, 10_000)]
    *seconds, _ = time_idle_fit(partial(pp.BlockPursuit, blocks, dependence="covariance"), X)
    yield ReportRow("covariance, 60 x 10,000", "PLSCanonical", peer_seconds, *seconds, target="2x")


def benchmark_discriminant() -> Iterator[ReportRow]:
    X, y = simulate_two_classes(0, 400, 30)
    X_test, y_test = simulate_two_classes(0, 20_000, 0)
    lda_pp_seconds, predicted = peers.run_lda_pp(X, y, X_test)
    lda_pp = "LdaPP", lda_pp_seconds, f"{np.mean(predicted != y_test):.2%} (one sample)"
    lda_seconds, _ = time_call(partial(LinearDiscriminantAnalysis().fit, X, y), 5)
    lda = "scikit-learn LDA", lda_seconds, format_error_rate(LinearDiscriminantAnalysis)
    for criterion, (peer, peer_seconds, peer_score), target in [
        ("robust", lda_pp, "8.5%; 100x"),
        ("within_mad", lda_pp, ""),
        ("total_mad", lda_pp, ""),
        ("fisher", lda, ""),
    ]:
        create_model = partial(pp.PursuitDiscriminant, criterion)
        *seconds, _ = time_idle_fit(create_model, X, y)
        case = f"400 x 10, 10% of one class shifted 30 sd, {criterion}"
        score = format_error_rate(create_model)
        yield ReportRow(case, peer, peer_seconds, *seconds, score, peer_score, target)
