"""Fitting the preprocessing to rows in memory."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from projpursuit._core import preprocess as core
from projpursuit._core.linear import all_finite
from projpursuit._input.columns import Column, convert_time_objects
from projpursuit._input.containers import Frame
from projpursuit._input.errors import RowError, warn_caller
from projpursuit._input.table import (
    Schema,
    Table,
    borrow_finite_matrix,
    infer_schema,
    open_table,
    read_columns,
    select_named_columns,
)
from projpursuit._preprocessing.encodings import ColumnEncoding
from projpursuit._preprocessing.model import Preprocessing
from projpursuit._preprocessing.options import PreprocessingOptions
from projpursuit._preprocessing.roles import MAX_INDICATOR_LEVELS, choose_encoding, sort_levels
from projpursuit._runtime import Run
from projpursuit._typing import BoolArray, FloatArray, ImputerArrays, IntArray, StoredValues

MAX_UNTIED_FRACTION = 0.1
"""A column is discrete if at most this fraction of its rows have a value that occurs only once."""


@dataclass(frozen=True, eq=False)
class Supervision:
    """What the kept rows of a category are encoded by: a column of `responses` for each name."""

    responses: FloatArray
    names: list[str]
    weights: FloatArray | None
    groups: IntArray | None


@dataclass(frozen=True, eq=False)
class ColumnCensus:
    """The missing values and the levels of each column, over more rows than are in memory."""

    missing_counts: dict[str, int] = field(default_factory=dict)
    levels: dict[str, set[str]] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class RawTable:
    """An opened table: one finite matrix, or else its converted columns."""

    schema: Schema
    matrix: StoredValues | None
    columns: list[Column]
    row_count: int

    @classmethod
    def from_container(
        cls, X: object, options: PreprocessingOptions, name: str = "X"
    ) -> "RawTable":
        """Open `X`, and convert the columns that `options` select."""
        container: NDArray[Any] | Frame = open_table(X, name, allow_vector=options.allow_vector)
        container = select_named_columns(container, options.select, name)
        schema = infer_schema(container)
        if (
            not isinstance(container, Frame)
            and (matrix := borrow_finite_matrix(container)) is not None
        ):
            return cls(schema, matrix, [], len(container))
        columns = list(map(convert_time_objects, read_columns(container, name)))
        return cls(schema, None, columns, len(columns[0]))


def fit_preprocessing(
    raw: RawTable,
    options: PreprocessingOptions,
    *,
    seed: int,
    n_threads: int | None,
    name: str = "X",
    keep: BoolArray | None = None,
    supervise: Callable[[BoolArray | None], Supervision] | None = None,
    census: ColumnCensus | None = None,
) -> tuple[Preprocessing, Table, BoolArray | None]:
    """Return the preprocessing, the encoded training rows, and which input rows those are.

    They are the rows that `keep` flags, less the empty ones. `supervise` is given their flags.
    """
    census = census or ColumnCensus()
    if raw.matrix is not None:
        counts = census.missing_counts
        encodings = tuple(
            ColumnEncoding(
                name=label, dtype="float64", role="number", missing_count=counts.get(label, 0)
            )
            for label in raw.schema.inputs
        )
        table = Table(raw.matrix, raw.schema)
        table = table if keep is None else table.take(np.flatnonzero(keep))
        unfitted = Preprocessing(options.missing, encodings, raw.schema.named)
        preprocessing = _fit_numeric_steps(unfitted, table.stored, False, options, n_threads)
        return preprocessing, replace(table, column_maps=preprocessing._column_maps), keep

    missing = [_find_missing(column) for column in raw.columns]
    encodings = _choose_encodings(raw, missing, keep, census, options, name)
    preprocessing = Preprocessing(options.missing, encodings, raw.schema.named)
    used = preprocessing._schema.used_indices
    if options.missing == "impute" and all(missing[index] is not None for index in used):
        is_empty = np.all([np.asarray(missing[index]) for index in used], axis=0)
        if empty_count := np.count_nonzero(is_empty if keep is None else is_empty & keep):
            keep = ~is_empty if keep is None else keep & ~is_empty
            encodings = _choose_encodings(raw, missing, keep, census, options, name)
            preprocessing = Preprocessing(options.missing, encodings, raw.schema.named)
            preprocessing = preprocessing._add_note(
                f"{empty_count:,} empty rows left out of the fit"
            )
    columns = [raw.columns[index] for index in preprocessing._schema.used_indices]
    numbers = [
        preprocessing._read_checked(encoding, column, name, keep)
        for encoding, column in zip(preprocessing._used_encodings, columns, strict=True)
    ]
    columns = [
        c if n is not None else c.select_rows(keep) for c, n in zip(columns, numbers, strict=True)
    ]
    level_values: dict[int, FloatArray] = {}
    if supervise is not None and any(values is None for values in numbers):
        preprocessing, level_values = _fit_categories(
            preprocessing, columns, supervise(keep), seed, n_threads
        )
    if numeric := [values for values in numbers if values is not None]:
        has_missing = not all(map(all_finite, numeric))
        preprocessing = _fit_numeric_steps(preprocessing, numeric, has_missing, options, n_threads)
    draw_seed = None if options.target else seed
    table = preprocessing._assemble_table(
        columns, numbers, level_values, name, draw_seed, n_threads
    )
    if options.preserve_ties and draw_seed is not None:
        table = replace(table, stored=list(map(_round_draws, table.stored, numeric, strict=True)))
    _warn_of_exclusions(encodings, name)
    return preprocessing, table, keep


def _round_draws(filled: FloatArray, given: FloatArray) -> FloatArray:
    """Round the imputed values of a discrete column to the nearest observed ones."""
    is_missing = np.isnan(given)
    if not is_missing.any():
        return filled
    levels, counts = np.unique(given[~is_missing], return_counts=True)
    if np.count_nonzero(counts == 1) > MAX_UNTIED_FRACTION * counts.sum():
        return filled
    midpoints = levels[:-1] / 2 + levels[1:] / 2
    return np.where(is_missing, levels[np.searchsorted(midpoints, filled)], filled)


def _find_missing(column: Column) -> BoolArray | None:
    if column.missing is None and column.data.dtype.kind not in "fmM":
        return None
    missing = column.find_missing()
    return missing if missing.any() else None


def _choose_encodings(
    raw: RawTable,
    missing: list[BoolArray | None],
    keep: BoolArray | None,
    census: ColumnCensus,
    options: PreprocessingOptions,
    name: str,
) -> tuple[ColumnEncoding, ...]:
    encodings = []
    for label, column, flags in zip(raw.schema.inputs, raw.columns, missing, strict=True):
        description = f"column {label!r} of {name}"
        count = (
            0 if flags is None else int(np.count_nonzero(flags if keep is None else flags & keep))
        )
        try:
            encoding = choose_encoding(
                label,
                column.select_rows(keep),
                count,
                description,
                is_supervised=bool(options.target),
            )
        except RowError as error:
            raise (
                error if keep is None else error.with_row(int(np.flatnonzero(keep)[error.row]))
            ) from None
        if options.missing == "error" and count == len(column) and column.kind == "number":
            encoding = replace(encoding, role="number")
        if label in census.missing_counts:
            encoding = replace(encoding, missing_count=census.missing_counts[label])
        if encoding.role == "category" and label in census.levels:
            encoding = replace(
                encoding, levels=sort_levels({*encoding.levels, *census.levels[label]}, description)
            )
        encodings.append(encoding)
    if all(encoding.role == "excluded" for encoding in encodings):
        raise ValueError(f"{name} has no usable column: {_list_exclusions(encodings)}")
    return tuple(encodings)


def _list_exclusions(encodings: list[ColumnEncoding] | tuple[ColumnEncoding, ...]) -> str:
    return ", ".join(f"{e.name!r} ({e.reason})" for e in encodings if e.role == "excluded")


def _warn_of_exclusions(encodings: tuple[ColumnEncoding, ...], name: str) -> None:
    if listed := _list_exclusions(encodings):
        warn_caller(f"these columns of {name} are excluded: {listed}")


def _fit_numeric_steps(
    preprocessing: Preprocessing,
    values: StoredValues,
    has_missing: bool,
    options: PreprocessingOptions,
    n_threads: int | None,
) -> Preprocessing:
    maps = imputer = None
    with Run(n_threads) as run:
        if options.clip or options.column_transform:
            maps = core.fit_column_maps(
                values, options.clip, options.column_transform or "identity", run
            )
            # A classifier keeps the wide bounds, which leave a rare distant class apart.
            if options.clip and options.target == "responses":
                _tighten_bounds(maps, values)
        if options.missing == "impute":
            # Beside an indicator, a supervised model corrects what one normal distribution misses.
            imputer = core.fit_imputer(values, has_missing, options.target is None, run)
    if imputer is not None and options.read_monotonic_signs is not None:
        signs = options.read_monotonic_signs(preprocessing._schema)
        is_numeric = [encoding.is_numeric for encoding in preprocessing._encodings]
        imputer = _decorrelate_columns(imputer, signs[is_numeric] != 0)
    return replace(preprocessing, _numeric_maps=maps, _imputer=imputer)


def _tighten_bounds(maps: FloatArray, values: StoredValues) -> None:
    """Move each clip bound that a value exceeds to the most extreme value within it.

    A gross value then has no more leverage than an ordinary one.
    """
    if isinstance(values, list):
        extremes = np.array([(np.fmin.reduce(v), np.fmax.reduce(v)) for v in values])
    else:
        extremes = np.c_[np.fmin.reduce(values), np.fmax.reduce(values)]
    exceeds = np.c_[extremes[:, 0] < maps[:, 0], extremes[:, 1] > maps[:, 1]]
    for index in np.flatnonzero(exceeds.any(axis=1)):
        column = values[index] if isinstance(values, list) else values[:, index]
        inliers = column[(maps[index, 0] <= column) & (column <= maps[index, 1])]
        maps[index, :2] = np.where(exceeds[index], (inliers.min(), inliers.max()), maps[index, :2])


def _decorrelate_columns(imputer: ImputerArrays, flags: BoolArray) -> ImputerArrays:
    """Make the flagged columns independent of all others, in blocks of one component."""
    blocks, start = [], 0
    for weights, means, precision in imputer[1]:
        is_free = ~flags[start : (start := start + len(precision))]
        is_kept = np.outer(is_free, is_free) | np.eye(len(precision), dtype=bool)
        decorrelated = np.linalg.inv(np.linalg.inv(precision) * is_kept) * is_kept
        blocks.append((weights, means, (decorrelated + decorrelated.T) / 2))
    return imputer[0], blocks


def _fit_categories(
    preprocessing: Preprocessing,
    columns: list[Column],
    supervision: Supervision,
    seed: int,
    n_threads: int | None,
) -> tuple[Preprocessing, dict[int, FloatArray]]:
    """Return the preprocessing with its categories fitted, and their encoded training rows."""
    used = list(preprocessing._used_encodings)
    codes = {
        i: e.read_codes(columns[i], e.name) for i, e in enumerate(used) if e.role == "category"
    }
    large = [index for index in codes if len(used[index].levels) > MAX_INDICATOR_LEVELS]
    training_values: dict[int, FloatArray] = {}
    if large:
        with Run(n_threads) as run:
            results = core.fit_target_encodings(
                [(codes[index], used[index].level_count) for index in large],
                supervision.responses,
                supervision.weights,
                supervision.groups,
                seed,
                run,
            )
        names = supervision.names
        suffixes = tuple(f":{name}" for name in names) if len(names) > 1 else ("",)
        for index, (values, training_values[index]) in zip(large, results, strict=True):
            used[index] = replace(
                used[index],
                level_values=values[:-1],
                unseen_values=values[-1],
                value_names=suffixes,
            )
    for index in codes.keys() - set(large):
        totals = np.bincount(codes[index], supervision.weights, used[index].level_count)
        used[index] = replace(used[index], unseen_values=totals / totals.sum())
        training_values[index] = core.look_up_levels(codes[index], used[index].lookup_table)
    fitted = iter(used)
    encodings = tuple(e if e.role == "excluded" else next(fitted) for e in preprocessing._encodings)
    return replace(preprocessing, _encodings=encodings), training_values
