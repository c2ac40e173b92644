"""The validated inputs of one search."""

from dataclasses import dataclass
from typing import Protocol

from projpursuit._input import Table
from projpursuit._options import check_choice, check_integer, resolve_seed
from projpursuit._runtime import Run
from projpursuit._typing import LabelsLike, Progress, RandomState
from projpursuit.explore._options import (
    MAX_JOINT_COMPONENTS,
    MAX_STARTS,
    MAX_VIEWS,
    Optimizer,
    Ranking,
    SearchSettings,
    Sphering,
    Strategy,
)
from projpursuit.indices import Entropy, Index, IndexLike
from projpursuit.indices._base import IndexSpec
from projpursuit.indices._resolve import create_function_spec, resolve_index


class SearchOptions(Protocol):
    """The search options of `ProjectionPursuit`, not yet validated."""

    index: IndexLike
    strategy: Strategy
    optimizer: Optimizer
    sphering: Sphering
    ranking: Ranking
    n_starts: int | None
    n_views: int
    max_nonzero_loadings: int | None
    random_state: RandomState
    n_threads: int | None
    progress: Progress


@dataclass(frozen=True)
class SearchProblem:
    """A table, an index specification, and the search and runtime settings."""

    table: Table
    spec: IndexSpec
    settings: SearchSettings
    n_threads: int | None
    progress: Progress

    def run(self, description: str = "ProjectionPursuit") -> Run:
        """Return the runtime context of one call. A Python index runs on one thread."""
        run = Run(self.n_threads, self.progress, description)
        if self.spec.function is not None:
            run.n_threads = 1
        return run


def create_problem(
    options: SearchOptions, table: Table, y: LabelsLike | None, component_count: int
) -> SearchProblem:
    """Validate the options, and resolve each `"auto"` for a view of `component_count` axes."""
    strategy = check_choice("strategy", options.strategy, Strategy)
    if strategy == "auto":
        strategy = "joint" if component_count <= MAX_JOINT_COMPONENTS else "deflation"
    index = resolve_index(options.index)
    sphering = check_choice("sphering", options.sphering, Sphering)
    if sphering == "auto":
        sphering = "standardize" if getattr(index, "penalty", 0) else "robust"
    ranking = check_choice("ranking", options.ranking, Ranking)
    reranks = (
        ranking == "auto" and isinstance(index, Entropy) and sphering in ("robust", "classical")
    )
    is_joint = strategy == "joint" and component_count <= MAX_JOINT_COMPONENTS
    start_count, max_count = options.n_starts, options.max_nonzero_loadings
    if start_count is not None:
        start_count = check_integer("n_starts", start_count, 1, MAX_STARTS)
    if max_count is not None:
        max_count = min(check_integer("max_nonzero_loadings", max_count), table.shape[1])
    settings = SearchSettings(
        component_count=component_count,
        strategy=strategy,
        optimizer=check_choice("optimizer", options.optimizer, Optimizer),
        sphering=sphering,
        rank_by_mode_count=reranks,
        is_automatic=reranks and is_joint and options.index == "auto",
        max_nonzero_loadings=max_count,
        start_count=start_count,
        view_count=check_integer("n_views", options.n_views, 1, MAX_VIEWS),
        seed=resolve_seed(options.random_state),
    )
    if isinstance(index, Index):
        spec = index._create_spec(index._read_labels(y, "y", table.shape[0]))
    else:
        spec = create_function_spec(index, per_axis=strategy in ("deflation", "removal"))
    return SearchProblem(table, spec, settings, options.n_threads, options.progress)
