"""The periods of every group of a long frame."""

import importlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from projpursuit._core import periods as core
from projpursuit._input.columns import Column
from projpursuit._input.lazy import collect_together
from projpursuit._input.libraries import is_dask, is_instance, require_polars_threads
from projpursuit._input.times import read_concatenated_series
from projpursuit._runtime import Run
from projpursuit._typing import Progress
from projpursuit.periods._frames import (
    ColumnRoles,
    open_frame,
    read_keys,
    read_named_columns,
    select_lazy_columns,
)
from projpursuit.periods._options import NO_PEAK_MESSAGE, SearchOptions

if TYPE_CHECKING:
    from projpursuit._core.periods import GroupResult


def get_component_fields(options: SearchOptions) -> dict[str, pl.DataType]:
    """Return the columns that describe one component."""
    fields = {
        "period": pl.Float64(),
        "period_error": pl.Float64(),
        "variance_explained": pl.Float64(),
        "n_harmonics": pl.Int64(),
        "alternatives": pl.List(pl.Float64),
        "amplitude": pl.Float64(),
        "phase": pl.Float64(),
    }
    return fields | {"p_value": pl.Float64()} if options.significance else fields


def get_result_dtype(options: SearchOptions) -> pl.Struct:
    """Return the columns that describe one group, its strongest component first."""
    fields = get_component_fields(options)
    if options.component_count != 1:
        fields["components"] = pl.List(pl.Struct(get_component_fields(options)))
    if options.component_count != 1 or options.trend_degree:
        fields["converged"] = pl.Boolean()
    counts = {"n_points": pl.Int64, "n_missing": pl.Int64}
    return pl.Struct({**fields, "unit": pl.String, **counts, "failure": pl.String})


def search_groups(groups: pl.Series, options: SearchOptions, run: Run) -> pl.Series:
    """Return a row for each list of structs, with fields time, value, error and band."""
    lengths = groups.list.len().to_numpy().astype(np.uintp)
    points = groups.filter(lengths > 0).explode().struct.unnest().to_dict()
    return _search_concatenated(points, lengths, options, run)


def _search_concatenated(
    points: Mapping[str, object], lengths: NDArray[np.uintp], options: SearchOptions, run: Run
) -> pl.Series:
    """Return a row for each series. `points` has their columns, one series after another."""
    if not lengths.any():
        empty_row = {"n_points": 0, "n_missing": 0, "failure": "there are no rows"}
        return pl.Series([empty_row] * len(lengths), dtype=get_result_dtype(options))
    series, roundings = read_concatenated_series(lengths, **points)
    options = options.resolve_bounds(series.time_encoding)
    with run:
        results = core.find_periods_by_group(series, lengths, options, run)
    requested_period = options.get_shortest_requested_period()

    def create_row(result: "GroupResult", length: int, rounding: float) -> dict[str, object]:
        counts = {"n_points": length - result["n_missing"], "n_missing": result["n_missing"]}
        if (min_period := result["min_period"]) is None:
            return {**counts, "failure": result["failure"]}
        encoding = replace(series.time_encoding, rounding=rounding)
        message = encoding.describe_coarseness(min_period, is_explicit=False)
        if requested_period is not None:
            message = message or encoding.describe_coarseness(requested_period, is_explicit=True)
        if not (message or result["components"] or options.component_count is None):
            message = "the values are constant" if result["is_constant"] else NO_PEAK_MESSAGE
        if message:
            return {**counts, "failure": message}
        strongest = result["components"][0] if result["components"] else {}
        return {**strongest, **result, **counts, "unit": series.time_encoding.unit}

    return pl.Series(
        list(map(create_row, results, lengths.tolist(), roundings.tolist(), strict=False)),
        dtype=get_result_dtype(options),
    )


@dataclass(frozen=True)
class GroupedSearch:
    """A search of each group. `columns` maps time, value, error and band to column names."""

    by: list[str]
    columns: ColumnRoles
    options: SearchOptions
    n_threads: int | None
    progress: Progress

    def search_frame(self, data: object) -> pl.DataFrame:
        """Return a row for each group, in the order of the keys."""
        if not self.by or not all(isinstance(name, str) for name in self.by):
            raise TypeError("by must be the name of a column of data, or a list of names")
        if conflicts := set(self.by) & set(get_result_dtype(self.options).to_schema()):
            raise ValueError(f"by contains {min(conflicts)!r}, which is a result column; rename it")
        require_polars_threads("find_periods(by=...)")
        frame = select_lazy_columns(data, [*self.by, *self.columns.values()])
        result = self._search_dask_frame(frame) if is_dask(frame) else self._search_partition(frame)
        if result.is_empty():
            raise ValueError("data has no rows")
        return result.sort(self.by, nulls_last=True)

    def _search_dask_frame(self, frame: Any) -> pl.DataFrame:  # noqa: ANN401
        dask = importlib.import_module("dask")
        # The shuffle moves each group into one partition. Dask then has a task for each thread.
        partitions = frame.shuffle(on=self.by).to_delayed()
        thread_count = self.n_threads or (1 if len(partitions) > 1 else None)
        search = dask.delayed(
            replace(self, n_threads=thread_count, progress=False)._search_partition
        )
        frames: list[pl.DataFrame] = dask.compute(*map(search, partitions))
        return pl.concat(frames, how="vertical_relaxed")

    def _search_partition(self, partition: object) -> pl.DataFrame:
        require_polars_threads("find_periods(by=...)")  # A Dask worker may be a forked process.
        frame = collect_together(data=partition)["data"]
        if not is_instance(frame, "polars.DataFrame"):
            frame = open_frame(frame)  # Once, in case opening it runs a query.
        keys = read_keys(frame, self.by)
        groups = (
            pl.DataFrame({"key": keys.to_struct()}).with_row_index("row").group_by("key").agg("row")
        )
        lengths = groups["row"].list.len().to_numpy().astype(np.uintp)
        order = groups["row"].explode().drop_nulls().to_numpy()
        points = {
            role: column.select_rows(order) if isinstance(column, Column) else column
            for role, column in read_named_columns(frame, self.columns).items()
        }
        run = Run(self.n_threads, self.progress, "find_periods")
        rows = _search_concatenated(points, lengths, self.options, run)
        return groups["key"].struct.unnest().hstack(rows.struct.unnest())
