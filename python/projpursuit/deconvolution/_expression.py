"""The Polars expression of a filter, aligned with the rows of its input column."""

from collections.abc import Callable
from typing import cast

import numpy as np
import polars as pl

from projpursuit._input import read_vector
from projpursuit._input.errors import warn_caller
from projpursuit._rowwise import Column, create_struct
from projpursuit._runtime import expression_context
from projpursuit._typing import FloatArray

type FilterFunction = Callable[[FloatArray], tuple[FloatArray, object]]

# Polars runs groups in parallel, which is faster for shorter series than our own threads are.
MIN_PARALLEL_SAMPLES = 10_000


def create_filter_expression(
    series: Column, apply_filter: FilterFunction, *, allow_threads: bool = True
) -> pl.Expr:
    """Return the expression of `apply_filter`, which returns a valid convolution and its delay.

    A series that it refuses gives nulls and a warning, so that one group cannot fail the query.
    """

    def filter_batch(rows: pl.Series) -> pl.Series:
        try:
            return _filter_column(rows.struct.field("series"), apply_filter, allow_threads)
        except ValueError as error:
            warn_caller(f"a series was not deconvolved, and its rows are null: {error}")
            return pl.Series(dtype=pl.Float64).clear(len(rows))

    inputs = create_struct({"series": series})
    return inputs.map_batches(filter_batch, pl.Float64).alias("deconvolved")


def _filter_column(
    column: pl.Series, apply_filter: FilterFunction, allow_threads: bool
) -> pl.Series:
    """Filter `column` without its leading and trailing nulls, and pad the output with nulls."""
    aligned = np.full(len(column), np.nan)
    if column.null_count() < len(column):
        values = read_vector(column, "series", allow_missing=True)
        is_missing = np.isnan(values)
        start, end = int(is_missing.argmin()), len(values) - int(is_missing[::-1].argmin())
        is_interior = np.zeros(len(values), bool)
        is_interior[start:end] = True
        with expression_context(large=allow_threads and len(values) >= MIN_PARALLEL_SAMPLES):
            output, delay = apply_filter(read_vector(values, "series", keep=is_interior))
        aligned[start + cast(int, delay) :][: len(output)] = output
    return pl.Series(aligned, nan_to_null=True)
