"""The call into the extension that fits sums of ridge terms."""

from collections.abc import Callable
from dataclasses import dataclass

from projpursuit._core import regression as core
from projpursuit._runtime import Run
from projpursuit._typing import FloatArray, IntArray, TableValues
from projpursuit.regression._options import FitOptions
from projpursuit.regression._results import FitResult, Member

type TaskRunner = tuple[int, Callable[[bytes], bytes]]
"""The row count of a large source, and a function that runs an encoded task on all its rows."""


@dataclass(frozen=True, eq=False)
class TrainingRows:
    """Encoded rows. `y` holds the responses, or the class indicators."""

    x: FloatArray
    y: FloatArray
    weights: FloatArray | None
    groups: IntArray | None = None
    offset: FloatArray | None = None


def fit_ridge_sums(
    x: TableValues,
    y: TableValues,
    weights: FloatArray | None,
    options: FitOptions,
    run: Run,
    source: TaskRunner | None = None,
    *,
    groups: IntArray | None = None,
) -> FitResult:
    """Fit the members of an average. With a `source`, the rows are a uniform sample of it."""
    center, scale, members = core.fit_models(x, y, (weights, groups), source, options, run)
    return FitResult(center, scale, tuple(Member(**member) for member in members))
