"""Period search as expressions."""

import warnings
from typing import Literal

import polars as pl

from projpursuit._input.times import Duration
from projpursuit._rowwise import Column, create_struct
from projpursuit._runtime import Run, expression_context
from projpursuit.periods._groups import get_result_dtype, search_groups
from projpursuit.periods._options import KnownPeriods, SearchOptions, validate_options


def find_periods(
    time: Column,
    value: Column,
    error: Column | None = None,
    band: Column | None = None,
    *,
    min_period: Duration | None = None,
    max_period: Duration | None = None,
    period: KnownPeriods = None,
    n_components: int | Literal["auto"] = 1,
    trend: int | Literal["auto"] = "auto",
    binary: bool | Literal["auto"] = "auto",
    significance: bool = False,
) -> pl.Expr:
    """Return one struct for each group, named `periods`: a row of ``pp.find_periods(by=...)``.

    The options are those of :func:`projpursuit.find_periods`. One Rust call searches all groups.

    Examples
    --------
    >>> import polars as pl, projpursuit as pp
    >>> frame = pl.DataFrame({"t": [1, 2, 4], "y": [3, 1, 2]})
    >>> frame.select(pp.expr.find_periods("t", "y")).unnest("periods")["failure"].item()
    'a period needs at least 5 points; there are 3'
    """
    options = validate_options(
        (min_period, max_period), period, n_components, trend, binary, significance
    )
    groups = create_struct({"time": time, "value": value, "error": error, "band": band}).implode()
    periods = groups.map_batches(
        lambda lists: _search_batch(lists, options), get_result_dtype(options), is_elementwise=True
    )
    return periods.alias("periods")


def period(
    time: Column,
    value: Column,
    error: Column | None = None,
    band: Column | None = None,
    *,
    min_period: Duration | None = None,
    max_period: Duration | None = None,
    trend: int | Literal["auto"] = "auto",
    binary: bool | Literal["auto"] = "auto",
) -> pl.Expr:
    """Return the period of each group, named `period`.

    A group that cannot be searched gives a null and a warning. :func:`find_periods` returns the
    failure messages, the standard errors and the alternatives.

    Examples
    --------
    >>> import numpy as np, polars as pl, projpursuit as pp
    >>> frame = pl.DataFrame({"t": np.random.default_rng(0).uniform(0, 100, 200)})
    >>> frame.select(pp.expr.period("t", pl.col("t") % 2.5).round(2)).item()
    2.5
    """

    def extract_periods(rows: pl.Series) -> pl.Series:
        if len(failures := rows.struct.field("failure").drop_nulls()):
            message = f"{len(failures):,} series have no period (first failure: {failures[0]})"
            warnings.warn(f"{message}; pp.expr.find_periods reports each failure", stacklevel=1)
        return rows.struct.field("period")

    periods = find_periods(
        time,
        value,
        error,
        band,
        min_period=min_period,
        max_period=max_period,
        trend=trend,
        binary=binary,
    )
    return periods.map_batches(extract_periods, pl.Float64, is_elementwise=True).alias("period")


def _search_batch(groups: pl.Series, options: SearchOptions) -> pl.Series:
    with expression_context(large=True):
        return search_groups(groups, options, Run(None, "auto", "find_periods"))
