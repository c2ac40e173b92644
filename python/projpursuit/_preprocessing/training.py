"""The rows of a fit: all of them, or a sample of a large source and the way to the rest."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from projpursuit._input.errors import RowError, create_value_error, find_first_row
from projpursuit._input.lazy import collect_together, open_source
from projpursuit._input.source import Inputs, Partition, Source
from projpursuit._input.table import Schema, match_columns, open_table
from projpursuit._input.targets import check_class_count, check_classes
from projpursuit._input.vectors import read_labels
from projpursuit._preprocessing.batches import Batch, RowInputs, resolve_column_names
from projpursuit._preprocessing.fitting import (
    ColumnCensus,
    RawTable,
    Supervision,
    fit_preprocessing,
)
from projpursuit._preprocessing.model import Preprocessing
from projpursuit._preprocessing.options import PreprocessingOptions
from projpursuit._preprocessing.responses import ResponseBounds, absorb_offset
from projpursuit._preprocessing.roles import list_levels
from projpursuit._typing import BoolArray, FloatArray, IntArray

MAX_CENSUS_LEVELS = 1000
MAX_ENCODED_TARGETS = 8
"""The most responses or classes that a category gets a target encoding for."""


@dataclass(frozen=True, eq=False)
class TrainingData:
    """What `fit` was given, preprocessed.

    Attributes
    ----------
    batch
        The rows in memory. Its `classes` are those of the whole source.
    row_count, rows
        The number of input rows, and the indices of those in `batch` unless that has them all.
    source
        All the rows, if `batch` is a uniform sample of them.
    class_weights
        The total weight of each class in all the rows.
    """

    batch: Batch
    preprocessing: Preprocessing
    options: PreprocessingOptions
    inputs: Inputs
    row_count: int
    rows: IntArray | None
    source: Source | None = None
    class_weights: FloatArray | None = None

    def create_partition_reader(self) -> Callable[[Partition], Batch | None]:
        """Return a function, small enough to send to workers, that encodes a partition."""
        return partial(_read_partition, self.preprocessing, self.options, self.batch.classes)


def read_training_data(
    inputs: Inputs,
    options: PreprocessingOptions,
    *,
    seed: int,
    n_threads: int | None,
    allow_sample: bool = True,
) -> TrainingData:
    """Read `X` and any of `y`, `sample_weight`, `offset` and `groups`, and fit the preprocessing.

    The others may name columns of `X`. Rows of weight 0, rows without a target and empty rows are
    left out. Every row of a large source is checked, in the pass that samples it.
    """
    source = open_source(inputs, n_threads)
    if source is None or not (allow_sample and source.is_large):
        inputs = inputs if source is None else source.collect_inputs()
        return _fit_in_memory(inputs, options, seed, n_threads, None)
    rows = source.choose_rows(seed)
    sample, censuses = source.gather_rows(rows, partial(_take_census, options))
    if any(census.packed_keep is not None for census in censuses):
        eligible = np.concatenate([census.unpack_keep() for census in censuses])
        if eligible.any():
            rows = source.choose_rows(seed, eligible)
            sample, _ = source.gather_rows(rows, bool)
    try:
        data = _fit_in_memory(sample, options, seed, n_threads, censuses)
    except RowError as error:
        raise error.with_row(int(rows[error.row])) from None
    rows = rows if data.rows is None else rows[data.rows]
    note = f"fitted on a sample of {len(rows):,} of {source.row_count:,} rows"
    data = replace(data, preprocessing=data.preprocessing._add_note(note))
    return replace(data, inputs=inputs, row_count=source.row_count, rows=rows, source=source)


def read_batch(
    inputs: Inputs,
    preprocessing: Preprocessing,
    options: PreprocessingOptions,
    *,
    owner: str = "the model",
    response_schema: Schema | None = None,
    draw_seed: int | None = None,
    n_threads: int | None = None,
) -> Batch | None:
    """Read what `fit` takes, for a fitted model. Return `None` if no row is usable."""
    inputs = resolve_column_names(collect_together(**inputs))
    table = open_table(inputs["X"], "X", allow_vector=options.allow_vector)
    table = match_columns(table, preprocessing._schema, "X", owner)
    row_count = len(table if isinstance(table, np.ndarray) else next(iter(table.values()))())
    row_inputs = RowInputs.from_inputs(inputs, row_count, options, response_schema)
    if row_inputs.is_empty:
        return None
    encoded = preprocessing._encode_table(
        table, owner=owner, keep=row_inputs.keep, draw_seed=draw_seed, n_threads=n_threads
    )
    return Batch(encoded, **row_inputs.read_values(row_inputs.keep, options))


def _read_partition(
    preprocessing: Preprocessing,
    options: PreprocessingOptions,
    classes: NDArray[Any] | None,
    partition: Partition,
) -> Batch | None:
    batch = read_batch(partition.inputs, preprocessing, options, n_threads=partition.n_threads)
    return batch if batch is None or classes is None else _recode_classes(batch, classes)


def _recode_classes(batch: Batch, classes: NDArray[Any]) -> Batch:
    codes = np.searchsorted(classes, np.asarray(batch.classes)).take(np.asarray(batch.codes))
    return replace(batch, classes=classes, codes=codes)


@dataclass(frozen=True, eq=False)
class _PartitionCensus:
    """What a sample could miss of one partition."""

    row_count: int
    packed_keep: NDArray[np.uint8] | None
    missing_target_count: int
    columns: ColumnCensus
    classes: tuple[NDArray[Any], FloatArray] | None

    def unpack_keep(self) -> BoolArray:
        if self.packed_keep is None:
            return np.ones(self.row_count, bool)
        return np.unpackbits(self.packed_keep, count=self.row_count).view(bool)


def _take_census(options: PreprocessingOptions, partition: Partition) -> _PartitionCensus:
    inputs = resolve_column_names(partition.inputs)
    raw = RawTable.from_container(inputs["X"], options)
    row_inputs = RowInputs.from_inputs(inputs, raw.row_count, options)
    keep, census, classes = row_inputs.keep, ColumnCensus(), None
    for label, column in zip(raw.schema.inputs, raw.columns, strict=False):
        missing = column.find_missing()
        census.missing_counts[label] = int(
            np.count_nonzero(missing if keep is None else missing & keep)
        )
        is_used = column.kind == "number" or (options.target is not None and column.kind != "other")
        invalid = missing & (is_used and options.missing == "error")
        is_float = column.data.dtype.kind == "f"
        if (
            row := find_first_row(invalid | (is_float and np.isinf(column.data)), keep)
        ) is not None:
            value = column.data[row] if is_float else np.nan
            raise create_value_error(f"column {label!r} of X", row, value)
        # Past a few levels, those that the sample lacks are encoded as unseen ones anyway.
        if is_used and column.kind == "text" and len(column.factorize()[1]) <= MAX_CENSUS_LEVELS:
            census.levels[label] = list_levels(column.select_rows(keep))
    if not row_inputs.is_empty:
        values = row_inputs.read_values(keep, options)
        if "classes" in values:
            check_class_count(values["classes"])
            classes = values["classes"], np.bincount(values["codes"], values.get("weights")) * 1.0
    packed_keep = None if keep is None else np.packbits(keep)
    return _PartitionCensus(
        raw.row_count, packed_keep, row_inputs.missing_target_count, census, classes
    )


def _merge_censuses(censuses: list[_PartitionCensus]) -> ColumnCensus:
    merged = ColumnCensus(Counter())
    for census in censuses:
        merged.missing_counts.update(census.columns.missing_counts)
        for label, levels in census.columns.levels.items():
            merged.levels.setdefault(label, set()).update(levels)
    return merged


def _fit_in_memory(
    inputs: Inputs,
    options: PreprocessingOptions,
    seed: int,
    n_threads: int | None,
    censuses: list[_PartitionCensus] | None,
) -> TrainingData:
    resolved = resolve_column_names(inputs)
    raw = RawTable.from_container(resolved["X"], options)
    row_inputs = RowInputs.from_inputs(resolved, raw.row_count, options)
    if row_inputs.is_empty:
        if row_inputs.missing_target_count:
            raise ValueError("y has a missing value (NaN, null or masked) in every row")
        raise ValueError("sample_weight is zero in every row; at least one weight must be non-zero")
    values: dict[str, Any] = {}

    def supervise(keep: BoolArray | None) -> Supervision:
        values.update(row_inputs.read_values(keep, options))
        return _create_supervision(values, options)

    preprocessing, table, keep = fit_preprocessing(
        raw,
        options,
        seed=seed,
        n_threads=n_threads,
        keep=row_inputs.keep,
        supervise=supervise if options.target else None,
        census=None if censuses is None else _merge_censuses(censuses),
    )
    batch = Batch(table, **(values or row_inputs.read_values(keep, options)))
    counts = [census.missing_target_count for census in censuses or ()]
    if count := sum(counts) or row_inputs.missing_target_count:
        preprocessing = preprocessing._add_note(
            f"{count:,} rows without a response left out of the fit"
        )
    class_weights = None
    if batch.classes is not None and batch.codes is not None:
        class_weights = np.bincount(batch.codes, batch.weights) * 1.0
        if censuses is not None:
            parts = [census.classes for census in censuses if census.classes is not None]
            labels, totals = map(np.concatenate, zip(*parts, strict=True))
            classes, codes = read_labels(labels)
            batch, class_weights = _recode_classes(batch, classes), np.bincount(codes, totals) * 1.0
        check_classes(np.asarray(batch.classes))
    rows = None if keep is None else np.flatnonzero(keep)
    return TrainingData(
        batch, preprocessing, options, inputs, raw.row_count, rows, None, class_weights
    )


def _create_supervision(values: dict[str, Any], options: PreprocessingOptions) -> Supervision:
    """Encode by the first responses, or by the indicators of the most frequent classes."""
    weights = values.get("weights")
    if "responses" in values:
        responses = values["responses"][:, :MAX_ENCODED_TARGETS]
        responses = ResponseBounds.from_responses(responses).winsorize_values(responses)
        offset = values.get("offset")
        responses, weights = absorb_offset(responses, weights, offset, options.tweedie_power)
        schema = values["response_schema"]
        names = ["y"] if schema is None else schema.names[:MAX_ENCODED_TARGETS]
    else:
        check_class_count(values["classes"])
        by_frequency = np.argsort(-np.bincount(values["codes"]), kind="stable")
        selected = [1] if len(by_frequency) == 2 else np.sort(by_frequency[:MAX_ENCODED_TARGETS])
        responses = np.equal.outer(values["codes"], selected).astype(np.float64)
        names = list(map(str, values["classes"][selected].tolist()))
    return Supervision(responses, names, weights, values.get("groups"))
