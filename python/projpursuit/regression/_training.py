"""The fit to preprocessed rows in memory, and to the rest of a large source."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from projpursuit._core import regression as core
from projpursuit._input import Table
from projpursuit._input.source import Partition, Source
from projpursuit._preprocessing import Batch, TrainingData
from projpursuit._preprocessing.responses import ResponseBounds, absorb_offset
from projpursuit._runtime import Run
from projpursuit._typing import BoolArray, FloatArray
from projpursuit.regression._fitting import TrainingRows, fit_ridge_sums
from projpursuit.regression._losses import check_responses
from projpursuit.regression._options import FitOptions
from projpursuit.regression._results import FitResult

# The values compared with the clip bounds at a time, so that the flags stay in the cache.
CHUNK_VALUES = 2**16


@dataclass(frozen=True)
class ClipCounts:
    """The number of rows with a clipped predictor or response, and of those with a response."""

    row_count: int = 0
    response_count: int = 0

    @classmethod
    def from_batch(cls, batch: Batch, targets: FloatArray) -> Self:
        """Count the rows of `batch`, whose responses were winsorized to `targets`."""
        is_winsorized = np.zeros(len(targets), bool)
        if batch.responses is not None and batch.responses is not targets:
            is_winsorized = (batch.responses != targets).any(axis=1)
        is_clipped = _find_clipped_rows(batch.table) | is_winsorized
        return cls(int(np.count_nonzero(is_clipped)), int(np.count_nonzero(is_winsorized)))

    def __add__(self, other: Self) -> Self:
        return type(self)(
            self.row_count + other.row_count, self.response_count + other.response_count
        )


@dataclass(eq=False)
class _SourceTasks:
    """Runs the engine's tasks on all rows of a source. The first pass also sets `clip_counts`."""

    source: Source
    read_partition: Callable[[Partition], Batch | None]
    bounds: ResponseBounds | None
    options: FitOptions
    clip_counts: ClipCounts | None = None

    def run_task(self, task: bytes) -> bytes:
        is_first_pass = self.clip_counts is None
        job = partial(
            _sum_partition, self.read_partition, self.bounds, self.options, task, is_first_pass
        )
        sums, counts = self.source.reduce_partitions(job, _merge_sums)
        self.clip_counts = self.clip_counts or counts
        return sums


def fit_training_data(
    data: TrainingData, options: FitOptions, run: Run
) -> tuple[FitResult, list[str]]:
    """Return the fit, and the notes that it adds to `preprocessing_.summary()`."""
    batch, notes = data.batch, []
    bounds = None if batch.responses is None else ResponseBounds.from_responses(batch.responses)
    targets = _compute_targets(batch, bounds)
    tasks = runner = None
    if data.source is not None:
        tasks = _SourceTasks(data.source, data.create_partition_reader(), bounds, options)
        runner = data.row_count, tasks.run_task
    y, weights = _prepare_rows(batch, targets, options)
    if options.tweedie_power is not None and not y.any(axis=0).all():
        raise ValueError("y is 0 in every row; a log link requires a positive mean")
    is_squared = options.tweedie_power is None and options.quantile is None
    if is_squared and batch.responses is not None and targets is not batch.responses:
        rows = TrainingRows(batch.table.to_numpy(), y, weights, batch.groups)
        y = _winsorize_residuals(rows, targets != batch.responses, options, run)
    result = fit_ridge_sums(
        batch.table.values, y, weights, options, run, runner, groups=batch.groups
    )
    if tasks is None or (counts := tasks.clip_counts) is None:
        counts = ClipCounts.from_batch(batch, targets)
    else:
        notes.append("the terms of the sample were refitted to all rows")
    if counts.response_count:
        notes.append(
            f"the responses of {counts.response_count:,} rows, beyond a distant cutoff, were"
            " winsorized to the most extreme value inside it"
        )
    return replace(result, outlier_count=counts.row_count), notes


def encode_targets(batch: Batch) -> FloatArray:
    """Return the responses, or an indicator for each class, or for the second of two."""
    if batch.responses is not None:
        return batch.responses
    class_count = len(np.asarray(batch.classes))
    encoded_classes = np.arange(int(class_count == 2), class_count)
    return np.equal.outer(np.asarray(batch.codes), encoded_classes).astype(np.float64)


def _compute_targets(batch: Batch, bounds: ResponseBounds | None) -> FloatArray:
    targets = encode_targets(batch)
    return targets if bounds is None else bounds.winsorize_values(targets)


def _winsorize_residuals(
    rows: TrainingRows, is_outlier: BoolArray, options: FitOptions, run: Run
) -> FloatArray:
    """Return the responses, with the flagged ones' residuals cut to the range of the others.

    The most extreme ordinary response is still far from the fit at most rows. The residuals are
    those of a preliminary fit to the other rows.
    """
    keep = ~is_outlier.any(axis=1)
    if not keep.any():
        return rows.y
    weights = None if rows.weights is None else rows.weights[keep]
    groups = None if rows.groups is None else rows.groups[keep]
    result = fit_ridge_sums(rows.x[keep], rows.y[keep], weights, options, run, groups=groups)
    fitted = result.get_ridge_sum().predict_outputs(rows.x, run)
    residuals = (rows.y - fitted)[keep]
    bounds = fitted + residuals.min(axis=0), fitted + residuals.max(axis=0)
    return np.where(is_outlier, rows.y.clip(*bounds), rows.y)


def _prepare_rows(
    batch: Batch, targets: FloatArray, options: FitOptions
) -> tuple[FloatArray, FloatArray | None]:
    """Check the responses, and return the targets and weights that the engine fits."""
    if batch.responses is not None:
        check_responses(batch.responses, options)
    return absorb_offset(targets, batch.weights, batch.offset, options.tweedie_power)


def _find_clipped_rows(table: Table) -> BoolArray:
    row_count, column_count = table.shape
    is_clipped = np.zeros(row_count, bool)
    if table.column_maps is None:
        return is_clipped
    low, high = table.column_maps[:, :2].T.copy()
    if isinstance(table.stored, list):
        for values, column_low, column_high in zip(table.stored, low, high, strict=True):
            is_clipped |= (values < column_low) | (values > column_high)
        return is_clipped
    step = 1 + CHUNK_VALUES // column_count
    for start in range(0, row_count, step):
        chunk = table.stored[start : start + step]
        is_clipped[start + np.flatnonzero((chunk < low) | (chunk > high)) // column_count] = True
    return is_clipped


def _sum_partition(
    read_partition: Callable[[Partition], Batch | None],
    bounds: ResponseBounds | None,
    options: FitOptions,
    task: bytes,
    count_clipped: bool,
    partition: Partition,
) -> tuple[bytes, ClipCounts]:
    """Return the partition's encoded sums, which are empty if it has no row to fit."""
    batch = read_partition(partition)
    if batch is None:
        return b"", ClipCounts()
    targets = _compute_targets(batch, bounds)
    with Run(partition.n_threads) as run:
        y, weights = _prepare_rows(batch, targets, options)
        sums = core.sum_partition(task, partition.start, batch.table.values, y, weights, run)
    return sums, ClipCounts.from_batch(batch, targets) if count_clipped else ClipCounts()


def _merge_sums(
    left: tuple[bytes, ClipCounts], right: tuple[bytes, ClipCounts]
) -> tuple[bytes, ClipCounts]:
    first, second = left[0], right[0]
    sums = core.merge_sums(first, second) if first and second else first or second
    return sums, left[1] + right[1]
