"""Smoothers and outlyingness as expressions. A row or group without a result gets nulls."""

from collections.abc import Callable
from numbers import Real
from typing import Literal

import numpy as np
import polars as pl

from projpursuit._input import read_vector
from projpursuit._input.times import Duration
from projpursuit._options import check_choice, check_number, resolve_seed
from projpursuit._rowwise import (
    Column,
    Columns,
    apply_to_complete_rows,
    create_struct,
    flatten_columns,
)
from projpursuit._runtime import Run, expression_context
from projpursuit._typing import FloatArray, Missing, RandomState
from projpursuit.smooth._fit import fit_curve
from projpursuit.smooth._options import (
    DEFAULT_LINES_SPAN,
    DEFAULT_MEDIAN_SPAN,
    Smoother,
    create_smoother,
)

# Smaller groups run on one thread each, because Polars already runs groups in parallel.
LARGE_GROUP_SIZE = 10_000


def supersmoother(
    x: Column,
    y: Column,
    *,
    weights: Column | None = None,
    span: float | Literal["auto"] = "auto",
    bass: float = 0.0,
    period: Duration | None = None,
) -> pl.Expr:
    """Return the `fitted` of :func:`projpursuit.smooth.supersmoother`, named `smooth`."""
    return _create_smoother_expression(
        x, y, weights, period, create_smoother("supersmoother", span=span, bass=bass)
    )


def spline(
    x: Column,
    y: Column,
    *,
    weights: Column | None = None,
    df: float | Literal["auto"] = "auto",
    period: Duration | None = None,
) -> pl.Expr:
    """Return the `fitted` of :func:`projpursuit.smooth.spline`, named `smooth`.

    Examples
    --------
    >>> import polars as pl, projpursuit as pp
    >>> frame = pl.DataFrame({"x": [0, 1, 2, 3], "y": [1, 3, None, 7]})
    >>> frame.select(pp.expr.spline("x", "y").round(3))["smooth"].to_list()
    [1.0, 3.0, None, 7.0]
    """
    return _create_smoother_expression(x, y, weights, period, create_smoother("spline", df=df))


def running_lines(
    x: Column,
    y: Column,
    *,
    weights: Column | None = None,
    span: float = DEFAULT_LINES_SPAN,
    period: Duration | None = None,
) -> pl.Expr:
    """Return the `fitted` of :func:`projpursuit.smooth.running_lines`, named `smooth`."""
    return _create_smoother_expression(
        x, y, weights, period, create_smoother("running_lines", span=span)
    )


def running_median(
    x: Column,
    y: Column,
    *,
    weights: Column | None = None,
    span: float = DEFAULT_MEDIAN_SPAN,
    period: Duration | None = None,
) -> pl.Expr:
    """Return the `fitted` of :func:`projpursuit.smooth.running_median`, named `smooth`."""
    return _create_smoother_expression(
        x, y, weights, period, create_smoother("running_median", span=span)
    )


def friedman_stuetzle(
    x: Column, y: Column, *, weights: Column | None = None, period: Duration | None = None
) -> pl.Expr:
    """Return the `fitted` of :func:`projpursuit.smooth.friedman_stuetzle`, named `smooth`."""
    return _create_smoother_expression(x, y, weights, period, create_smoother("friedman_stuetzle"))


def outlyingness(
    *columns: Columns,
    skew_adjusted: bool = False,
    missing: Missing = "impute",
    random_state: RandomState = 0,
) -> pl.Expr:
    """Return each row's outlyingness within its group, by :class:`projpursuit.StahelDonoho`.

    The default is all columns. Missing values are imputed within the group; with
    ``missing="error"`` their rows get nulls. So do empty rows, rows with an infinity, and a group
    of at most ``d + 1`` rows for ``d`` numeric columns that vary in it.

    Examples
    --------
    >>> import polars as pl, projpursuit as pp
    >>> frame = pl.DataFrame({"x": range(30), "y": [(7 * i) % 5 + i for i in range(29)] + [3]})
    >>> frame.select(pp.expr.outlyingness("x", "y").arg_max()).item()
    29
    """
    from projpursuit.robust import StahelDonoho

    check_choice("skew_adjusted", skew_adjusted, (True, False))
    check_choice("missing", missing, Missing)
    seed = resolve_seed(random_state)

    def fit_group(frame: pl.DataFrame) -> FloatArray:
        numbers = [
            column.cast(pl.Float64).to_numpy()
            for column in frame
            if column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null)
        ]
        model = StahelDonoho(skew_adjusted=skew_adjusted, missing=missing, random_state=seed)
        if not numbers:
            return model.fit(frame).outlyingness(frame)  # Raises the error that names the columns.
        has_value = ~np.isnan(np.stack(numbers)).all(axis=0)
        varying_count = sum(np.fmin.reduce(values) < np.fmax.reduce(values) for values in numbers)
        # In so few rows, each is arbitrarily outlying in some direction.
        if varying_count == 0 or has_value.sum() <= varying_count + 1:
            return np.full(frame.height, np.nan)
        return np.where(has_value, model.fit(frame).outlyingness(frame), np.nan)

    inputs = pl.struct(*flatten_columns(columns) or [pl.all()])
    expression = _create_fit_expression(inputs, fit_group, allow_missing=missing == "impute")
    return expression.alias("outlyingness")


def _create_smoother_expression(
    x: Column, y: Column, weights: Column | None, period: Duration | None, smoother: Smoother
) -> pl.Expr:
    if isinstance(period, Real) and not isinstance(period, np.timedelta64):
        check_number("period", period, 0, exclusive=True)

    def fit_group(frame: pl.DataFrame) -> FloatArray:
        if weights is None:
            return fit_curve(frame["x"], frame["y"], None, period, smoother, Run()).fitted
        values = read_vector(frame["weights"], "weights")
        if not (values > 0).any():
            return np.full(frame.height, np.nan)
        curve = fit_curve(frame["x"], frame["y"], values.clip(0), period, smoother, Run())
        return np.where(values < 0, np.nan, curve.fitted)

    return _create_fit_expression(
        create_struct({"x": x, "y": y, "weights": weights}), fit_group
    ).alias("smooth")


def _create_fit_expression(
    inputs: pl.Expr, fit_group: Callable[[pl.DataFrame], FloatArray], *, allow_missing: bool = False
) -> pl.Expr:
    def process_batch(rows: pl.Series) -> pl.Series:
        with expression_context(large=len(rows) >= LARGE_GROUP_SIZE):
            return apply_to_complete_rows(
                rows.struct.unnest(),
                lambda frame: pl.Series(fit_group(frame), nan_to_null=True),
                pl.Float64(),
                allow_missing=allow_missing,
            )

    return inputs.map_batches(process_batch, pl.Float64)
