"""Accuracy on real tables: one row for each peer of each suite of `benches.real_tables`."""

from collections.abc import Iterator

from benches.harness import ReportRow
from benches.real_tables.evaluation import SUITES, evaluate_suite, summarize_results


def compare_with_peers(suite_name: str) -> Iterator[ReportRow]:
    suite = SUITES[suite_name]
    summary = summarize_results(suite, evaluate_suite(suite, suite.default_methods))
    own_names = [name for name in summary if name.startswith("pursuit")]
    for own_name in own_names:
        for peer in (name for name in summary if name not in own_names):
            result, peer_result = summary[own_name], summary[peer]
            yield ReportRow(
                f"{suite_name}, {own_name}: {suite.metric}",
                peer,
                peer_result.cpu_seconds,
                result.cpu_seconds,
                score=result.format_score(),
                peer_score=peer_result.format_score(),
            )


def benchmark_views() -> Iterator[ReportRow]:
    return compare_with_peers("views")


def benchmark_clusters() -> Iterator[ReportRow]:
    yield from compare_with_peers("clusters")
    yield from compare_with_peers("clusters_auto")


def benchmark_regression() -> Iterator[ReportRow]:
    return compare_with_peers("regression")


def benchmark_classification() -> Iterator[ReportRow]:
    return compare_with_peers("classification")


def benchmark_outliers() -> Iterator[ReportRow]:
    return compare_with_peers("outliers")
