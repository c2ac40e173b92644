"""P-values that account for the search."""

import math
from copy import deepcopy
from dataclasses import replace
from functools import partial

import numpy as np

from projpursuit._core import explore as core
from projpursuit._options import check_choice, check_integer
from projpursuit.explore._options import Null, TestSettings
from projpursuit.explore._problem import SearchProblem
from projpursuit.explore._results import Significance, View

# Structure that is undetectable in this many rows is too weak to see in a plot.
MAX_ROWS = 20_000
ROWS_PER_COLUMN = 400
MAX_REPLICATES = 10**6


def compute_significance(
    problem: SearchProblem, views: list[View], null: Null, n_replicates: int
) -> Significance:
    """Test `problem.settings.component_count` directions and, in the default test, `views`."""
    test_settings = TestSettings(
        null_model=check_choice("null", null, Null),
        max_replicates=check_integer("n_replicates", n_replicates, 1, MAX_REPLICATES),
    )
    problem = _select_rows(problem)
    arguments = problem.table.values, problem.spec, problem.settings
    view_p_values, compute_joint_p_value, row_count = None, None, problem.table.shape[0]
    with problem.run("significance") as run:
        if problem.settings.is_automatic and null == "unimodal":
            result, view_p_values, row_count = core.test_separation(
                *arguments, [view.components for view in views], test_settings.max_replicates, run
            )
        else:
            result = core.test_directions(*arguments, test_settings, run)
            # The joint test is lazy, and the caller may modify X before it runs.
            snapshot = replace(problem, table=deepcopy(problem.table))
            compute_joint_p_value = partial(_compute_joint_p_value, snapshot, test_settings)
    return Significance(
        p_values=np.array(result["p_values"]),
        index_values=np.array(result["index_values"]),
        view_p_values=view_p_values,
        components=result["components"],
        loadings=result["components"] * result["scale"],
        null_values=tuple(result["null_values"]),
        null=null,
        n_rows=row_count,
        _column_names=tuple(problem.table.schema.names),
        _compute_joint_p_value=compute_joint_p_value,
    )


def count_significant_directions(problem: SearchProblem, level: float) -> int:
    """Return the number of directions that are significant at `level`.

    The default search is tested against the unimodal null, and a named index against the normal.
    """
    problem, max_replicates = _select_rows(problem), math.ceil(2 / level) - 1
    arguments = problem.table.values, problem.spec, problem.settings
    with problem.run() as run:
        if problem.settings.is_automatic:
            return core.count_separated_directions(*arguments, max_replicates, level, run)
        result = core.test_directions(
            *arguments, TestSettings("normal", max_replicates, level), run
        )
    return sum(p_value <= level for p_value in result["p_values"])


def _compute_joint_p_value(problem: SearchProblem, test_settings: TestSettings) -> float:
    with problem.run("significance") as run:
        return core.test_view(
            problem.table.values, problem.spec, problem.settings, test_settings, run
        )


def _select_rows(problem: SearchProblem) -> SearchProblem:
    """Keep a bounded number of distinct rows. A Python index is documented to receive every row."""
    table, spec = problem.table, problem.spec
    if spec.function is not None:
        return problem
    with problem.run("significance") as run:
        distinct_rows = core.find_distinct_rows(table.values, spec, run)
    rows = np.arange(table.shape[0]) if distinct_rows is None else distinct_rows.astype(np.int64)
    sample_size = max(MAX_ROWS, ROWS_PER_COLUMN * table.shape[1])
    if len(rows) > sample_size:
        generator = np.random.default_rng(problem.settings.seed)
        rows = np.sort(generator.choice(rows, sample_size, replace=False))
    labels = None if spec.labels is None else spec.labels[rows]
    return replace(problem, table=table.take(rows), spec=replace(spec, labels=labels))
