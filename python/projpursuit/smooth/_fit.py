"""The reading of a scatterplot, and the fit of a smoother to its complete rows."""

from dataclasses import replace

import numpy as np

from projpursuit._core.smooth import fit_smoother
from projpursuit._input import read_vector, read_weights
from projpursuit._input.columns import Column
from projpursuit._input.containers import get_series_name
from projpursuit._input.errors import check_row_count
from projpursuit._input.lazy import collect_together
from projpursuit._input.times import Duration, TimeEncoding, fit_time_encoding, read_time_column
from projpursuit._input.vectors import read_column
from projpursuit._plotting import sample_plot_rows
from projpursuit._runtime import Run
from projpursuit._typing import BoolArray
from projpursuit.smooth._curve import Curve
from projpursuit.smooth._options import Smoother


def fit_curve(
    x: object, y: object, weights: object, period: Duration | None, smoother: Smoother, run: Run
) -> Curve:
    """Fit `smoother` to the rows that have an x, a y and a positive weight."""
    x, y, weights = collect_together(x=x, y=y, weights=weights).values()
    x_column, y_column = read_time_column(x, "x"), read_column(y, "y")
    check_row_count("y", len(y_column), len(x_column), "x")
    positive_weights, is_weighted = None, None
    if weights is not None:
        weight_column = read_column(weights, "weights")
        check_row_count("weights", len(weight_column), len(x_column), "x")
        positive_weights, is_weighted = read_weights(weight_column, "weights")
    # Numbers keep the origin 0, so that `Curve.x` holds the input's values.
    is_numeric = x_column.kind == "number"
    encoding = TimeEncoding(input_unit=x_column.unit) if is_numeric else fit_time_encoding(x_column)
    all_x = encoding.encode_column(_mask_unweighted_infinity(x_column, is_weighted), "x")
    encoded_period = encoding.read_duration("period", period, times_name="the values of x")
    x_values = all_x if is_weighted is None else all_x[is_weighted]
    y_values = read_vector(y_column, "y", keep=is_weighted, allow_missing=True)

    is_complete = ~(np.isnan(x_values) | np.isnan(y_values))
    if not is_complete.any():
        raise ValueError("no rows are left: each has a missing x or y, or a weight of 0")
    if not is_complete.all():
        x_values, y_values = x_values[is_complete], y_values[is_complete]
        positive_weights = None if positive_weights is None else positive_weights[is_complete]
    with run:
        distinct_x, values, fitted, spline_parts = fit_smoother(
            x_values, y_values, positive_weights, encoded_period, smoother, run
        )
    plot_rows = sample_plot_rows(len(x_values))
    x_name, y_name = get_series_name(x, "x"), get_series_name(y, "y")
    curve = Curve(
        smoother=smoother.name,
        fitted=fitted,
        x=distinct_x,
        y=values,
        period=encoded_period,
        df=None if spline_parts is None else spline_parts[-1],
        n_missing=len(is_complete) - len(x_values),
        _encoding=encoding,
        _spline=None if spline_parts is None else spline_parts[:-1],
        _plot_points=(x_values[plot_rows], y_values[plot_rows]),
        _column_names=(x_name, y_name if y_name != x_name else f"{y_name}_smooth"),
    )
    if len(fitted) == len(all_x):
        return curve
    # The fitted value of an excluded row is the curve at its x.
    all_fitted = curve._evaluate_encoded(all_x, run.n_threads)
    weighted_rows = np.arange(len(all_x)) if is_weighted is None else np.flatnonzero(is_weighted)
    all_fitted[weighted_rows[is_complete]] = fitted
    return replace(curve, fitted=all_fitted)


def _mask_unweighted_infinity(column: Column, is_weighted: BoolArray | None) -> Column:
    """Mark infinity as missing in the rows of weight 0, which may hold anything."""
    if is_weighted is None or column.kind != "number":
        return column
    is_ignored = np.isinf(column.to_floats()) & ~is_weighted
    return replace(column, missing=column.find_missing() | is_ignored)
