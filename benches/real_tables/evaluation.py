"""The suites, and the loop that scores each method on each table, on one thread."""

import math
import statistics
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from threadpoolctl import threadpool_limits

from benches.real_tables import datasets, supervised, unsupervised
from benches.real_tables.datasets import Dataset, DatasetLoaders

OPT_IN_METHODS = ("pursuit_10", "ebm")
"""The slowest methods, which run only when named."""


@dataclass(frozen=True)
class Suite:
    """A task. Losses are ratios, so they are averaged geometrically."""

    metric: str
    list_tables: Callable[[], DatasetLoaders]
    methods: Mapping[str, Any]
    compute_score: Callable[[Any, Dataset], float]
    is_loss: bool = False

    @property
    def default_methods(self) -> list[str]:
        return [name for name in self.methods if name not in OPT_IN_METHODS]


@dataclass(frozen=True)
class TableResult:
    """One method on one table. If the method rejected the table, `score` is NaN."""

    table: str
    method: str
    score: float
    cpu_seconds: float
    error: str = ""


@dataclass(frozen=True)
class MethodSummary:
    """Means over all tables, or None after any failure: a partial mean is not comparable."""

    score: float | None
    cpu_seconds: float | None
    failure_count: int = 0

    def format_score(self) -> str:
        return f"{self.failure_count} rejected" if self.score is None else f"{self.score:.3f}"


list_group_tables = partial(datasets.list_parquet_tables, "groups")

SUITES = {
    "views": Suite(
        "5-nearest-neighbor accuracy in the view",
        list_group_tables,
        unsupervised.VIEW_METHODS,
        unsupervised.score_view,
    ),
    "clusters": Suite(
        "adjusted Rand index, count given",
        list_group_tables,
        unsupervised.CLUSTER_METHODS,
        unsupervised.score_clustering,
    ),
    "clusters_auto": Suite(
        "adjusted Rand index, count estimated",
        list_group_tables,
        unsupervised.AUTOMATIC_CLUSTER_METHODS,
        unsupervised.score_clustering,
    ),
    "regression": Suite(
        "RMSE over a constant model's",
        partial(datasets.list_r_tables, datasets.REGRESSION_TABLES),
        supervised.REGRESSION_METHODS,
        supervised.score_regressor,
        is_loss=True,
    ),
    "classification": Suite(
        "log loss over a constant model's",
        partial(datasets.list_r_tables, datasets.CLASSIFICATION_TABLES),
        supervised.CLASSIFICATION_METHODS,
        supervised.score_classifier,
        is_loss=True,
    ),
    "outliers": Suite(
        "ROC AUC",
        partial(datasets.list_parquet_tables, "outliers"),
        unsupervised.OUTLIER_METHODS,
        unsupervised.score_outlier_ranking,
    ),
}


def evaluate_suite(
    suite: Suite, method_names: Sequence[str], table_names: Sequence[str] = ()
) -> Iterator[TableResult]:
    """Yield a result for each table (by default all) and method. Times include the scoring."""
    loaders = suite.list_tables()
    for table_name in table_names or loaders:
        dataset = loaders[table_name]()
        for method_name in method_names:
            with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
                start = time.process_time()
                try:
                    score, message = suite.compute_score(suite.methods[method_name], dataset), ""
                except (ValueError, TypeError) as error:
                    score, message = math.nan, f"{type(error).__name__}: {error}"
                seconds = time.process_time() - start
            yield TableResult(table_name, method_name, score, seconds, message)


def summarize_results(suite: Suite, results: Iterable[TableResult]) -> dict[str, MethodSummary]:
    results_by_method: dict[str, list[TableResult]] = {}
    for result in results:
        results_by_method.setdefault(result.method, []).append(result)
    compute_mean = statistics.geometric_mean if suite.is_loss else statistics.fmean
    summaries = {}
    for name, method_results in results_by_method.items():
        if failure_count := sum(math.isnan(result.score) for result in method_results):
            summaries[name] = MethodSummary(None, None, failure_count)
        else:
            summaries[name] = MethodSummary(
                compute_mean([result.score for result in method_results]),
                statistics.geometric_mean(result.cpu_seconds for result in method_results),
            )
    return summaries
