"""Missing values, dates, units and lazy columns as the points of a smoother."""

from datetime import date, datetime, timedelta

import astropy.units as u
import numpy as np
import pandas as pd
import polars as pl
import pytest
from astropy.table import MaskedColumn
from astropy.time import Time
from numpy.testing import assert_allclose, assert_array_equal
from polars.testing import assert_series_equal

import projpursuit as pp
from tests.smooth.test_smooth import create_sine_sample, parametrize_smoothers

DAYS = np.arange(120)
Y = np.sin(2 * np.pi * DAYS / 30) + np.random.default_rng(0).normal(0, 0.1, 120)
DATES = np.datetime64("2020-01-01") + DAYS.astype("timedelta64[D]")
TIMES = {
    "numpy": DATES,
    "objects": DATES.tolist(),
    "polars": pl.Series(DATES),
    "zoned": pd.date_range("2020-01-01", periods=120, tz="Asia/Tokyo"),
    "periods": pd.period_range("2020-01-01", periods=120, freq="D"),
    "durations": (DAYS + 5).astype("timedelta64[D]"),
    "astropy": Time(2459000 + DAYS, format="jd"),
}


@parametrize_smoothers
def test_incomplete_rows_are_left_out_and_keep_their_position(smooth):
    x, y, weights = create_sine_sample(100)
    x[0], y[1], weights[2] = np.nan, np.nan, 0
    curve, expected = smooth(x, y, weights=weights), smooth(x[3:], y[3:], weights=weights[3:])
    assert_array_equal(curve.fitted, [np.nan, *expected(x[1:3]), *expected.fitted])
    assert curve.n_missing == 2
    assert np.isnan(smooth([1, None], [2, 3]).fitted).tolist() == [False, True]
    with pytest.raises(ValueError, match="no rows are left"):
        smooth([1, None], [None, 3])


@pytest.mark.parametrize("period", [None, 30])
@pytest.mark.parametrize("kind", TIMES)
def test_times_give_the_curve_of_their_days(kind, period):
    times = TIMES[kind]
    curve = pp.smooth.spline(times, Y, period=period and timedelta(period))
    expected = pp.smooth.spline(DAYS, Y, period=period)
    assert_array_equal(curve.fitted, expected.fitted)
    assert_array_equal(curve(times[40:]), expected(DAYS[40:]))
    assert curve(times[7]) == expected(7)
    assert_allclose(curve(curve.summary()["x"]), curve.y)
    assert len(curve.plot().lines) == 1


@pytest.mark.parametrize(
    "dtype", [pl.Date, pl.Datetime("ns"), pl.Datetime("us", "Asia/Tokyo"), pl.Duration("us")]
)
def test_summary_and_expressions_keep_the_type_of_x(dtype):
    frame = pl.DataFrame({"t": pl.Series(DAYS * 1000).cast(dtype), "y": Y})
    curve = pp.smooth.spline(frame["t"], frame["y"])
    assert_series_equal(curve.summary()["t"], frame["t"])
    for expression in curve.expr("t"), pp.expr.spline("t", "y"):
        actual = frame.vstack(frame.clear(1)).select(expression).to_series()
        assert_allclose(actual, [*curve.fitted, np.nan])


def test_x_and_period_must_be_of_the_fitted_kind():
    curve = pp.smooth.spline(DATES, Y)
    assert np.isnan(curve(pd.NaT))
    with pytest.raises(TypeError, match="x must hold dates"):
        curve(3.0)
    with pytest.raises(TypeError, match="period must be a timedelta"):
        pp.smooth.spline(DATES, Y, period=30)
    with pytest.raises(TypeError, match="numbers are needed"):
        pp.smooth.spline(DAYS, Y)(date(2020, 1, 1))
    with pytest.raises(ValueError, match="Asia/Tokyo"):
        pp.smooth.spline(TIMES["zoned"], Y)(datetime(2020, 1, 5))


def test_astropy_masks_units_and_names():
    y = MaskedColumn(np.where(DAYS == 3, 1e6, Y), "flux", mask=DAYS == 3)
    curve = pp.smooth.spline(DAYS * u.day, y, period=720 * u.hour)
    expected = pp.smooth.spline(np.delete(DAYS, 3), np.delete(Y, 3), period=30)
    assert_allclose(curve(24 * DAYS * u.hour), expected(DAYS))
    assert curve.summary().columns == ["x", "flux"]


def test_columns_of_one_query_stay_paired():
    x = np.random.default_rng(0).normal(size=3000)
    query = pl.LazyFrame({"a": x, "b": 2 * x}).group_by("a").agg(pl.col("b").first())
    curve = pp.smooth.spline(query.select("a"), query.select("b"))
    assert curve(1.0) == pytest.approx(2, abs=1e-3)
    assert curve.summary().columns == ["a", "b"]
