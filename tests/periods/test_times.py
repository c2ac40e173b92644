"""The types of time columns, and missing or invalid values."""

from datetime import timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest

import projpursuit as pp
from tests.support.light_curves import evaluate_sawtooth, sample_nightly_times

RNG = np.random.default_rng(0)
SECONDS = np.round(86_400 * (sample_nightly_times(RNG, 80, 1000) - 52_000)).astype(np.int64)
DAYS = SECONDS / 86_400
VALUE = evaluate_sawtooth(DAYS / 3.217) + 0.05 * RNG.normal(size=80)
TIMESTAMPS = np.datetime64("2021-03-04", "ns") + SECONDS.astype("timedelta64[s]")
BOUNDS = {"min_period": 2.5, "max_period": 10}
DURATIONS = {"min_period": timedelta(hours=60), "max_period": np.timedelta64(10, "D")}


@pytest.fixture(scope="module")
def reference_result():
    return pp.find_periods(DAYS, VALUE, **BOUNDS)


@pytest.mark.parametrize(
    "time",
    [
        TIMESTAMPS,
        TIMESTAMPS.astype("datetime64[s]"),
        TIMESTAMPS.astype("datetime64[us]").tolist(),
        TIMESTAMPS - TIMESTAMPS[5],
        pl.Series(TIMESTAMPS),
        pl.Series(TIMESTAMPS).dt.replace_time_zone("UTC").dt.convert_time_zone("Europe/Paris"),
        pl.Series(TIMESTAMPS)
        .dt.replace_time_zone("UTC")
        .dt.convert_time_zone("Europe/Paris")
        .to_list(),
        pl.Series(TIMESTAMPS - TIMESTAMPS[0]),
        pl.Series(TIMESTAMPS).to_arrow(),
        pd.Series(TIMESTAMPS).dt.tz_localize("UTC").dt.tz_convert("America/Lima"),
        pd.DatetimeIndex(TIMESTAMPS),
        pd.DatetimeIndex(TIMESTAMPS).tz_localize("UTC"),
    ],
)
def test_dates_and_durations_give_the_same_period_in_days(reference_result, time):
    result = pp.find_periods(time, VALUE, **DURATIONS)
    assert result.period == pytest.approx(reference_result.period, rel=1e-9)
    assert (result.unit, reference_result.unit) == ("days", None)
    np.testing.assert_allclose(
        result.predict(time[5:]), reference_result.predict(DAYS[5:]), atol=1e-6
    )
    assert pp.periodogram(time, VALUE, **DURATIONS).summary()["period"][0] == pytest.approx(
        3.217, rel=1e-3
    )


def test_whole_days_and_calendar_months():
    dates = pl.Series(TIMESTAMPS).dt.date()
    for time in (dates, dates.to_list()):
        assert pp.find_periods(time, VALUE).period == pytest.approx(3.217, rel=1e-3)
    months = np.arange("2000-01", "2015-01", dtype="datetime64[M]")
    assert pp.find_periods(months, evaluate_sawtooth(np.arange(180) / 12)).period == pytest.approx(
        365.25, rel=1e-3
    )


def test_large_integer_times_keep_precision():
    ticks = np.arange(300) * 7
    result = pp.find_periods(1_700_000_000_000_000_000 + ticks, evaluate_sawtooth(ticks / 100))
    assert result.period == pytest.approx(100, rel=1e-4)
    assert result.origin == 1_700_000_000_000_000_000


def test_period_is_invariant_to_order_epoch_units_and_duplicates(reference_result):
    order = RNG.permutation(80)
    assert pp.find_periods(DAYS[order], VALUE[order], **BOUNDS).period == reference_result.period
    for time, value in [(DAYS + 2_450_000.5, VALUE), (DAYS, VALUE + 1e9), (DAYS, VALUE * -1e150)]:
        assert pp.find_periods(time, value, **BOUNDS).period == pytest.approx(
            reference_result.period, rel=1e-7
        )
    for factor in (1e-150, 1e150):
        scaled = pp.find_periods(DAYS * factor, VALUE / factor).components[0]
        assert scaled.period / factor == pytest.approx(reference_result.period, rel=1e-5)
        assert scaled.period_error / factor == pytest.approx(
            reference_result.components[0].period_error, rel=0.1
        )
    duplicated = pp.find_periods(np.tile(DAYS, 2), np.tile(VALUE, 2), **BOUNDS)
    assert duplicated.period == pytest.approx(reference_result.period, rel=1e-4)


def test_rows_with_missing_values_are_excluded_and_counted():
    columns = {
        "time": TIMESTAMPS,
        "value": VALUE,
        "error": np.full(80, 0.05),
        "band": ["g", "r"] * 40,
    }
    frame = pl.DataFrame(columns)
    incomplete = frame.select(
        pl.when(pl.int_range(80) != row).then(name).alias(name) for row, name in enumerate(columns)
    )
    result = pp.find_periods(*incomplete.get_columns(), **DURATIONS)
    assert result.n_missing == 4
    assert result.period == pp.find_periods(*frame[4:].get_columns(), **DURATIONS).period
    assert np.isnan(result.predict(incomplete["time"], "g")).tolist() == [True] + [False] * 79
    masked = pp.periodogram(DAYS, np.ma.masked_greater(VALUE, 0.8), frequencies=[0.3])
    assert masked.n_missing == np.sum(VALUE > 0.8) > 0


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((TIMESTAMPS, VALUE), BOUNDS, "must be a timedelta"),
        ((DAYS, VALUE), DURATIONS, "must be a number"),
        ((TIMESTAMPS.astype(str), VALUE), {}, "parse text"),
        ((DAYS, VALUE, np.arange(80)), {}, "error must be positive; it is 0 in row 0"),
        ((DAYS, np.r_[np.inf, VALUE[1:]]), {}, "infinity in row 0"),
        ((DAYS, VALUE * np.nan), {}, "no rows are left"),
        ((np.ones(80), VALUE), {}, "all times are equal"),
        ((DAYS[:3], VALUE[:3]), {}, "at least 5 points"),
        (((DAYS + 2_450_000).astype(np.float32), VALUE), BOUNDS, "float32"),
        (((DAYS + 2_450_000).astype(np.float32), VALUE), {}, "float32"),
        ((np.r_[0, DAYS[1:] + 2_450_000], VALUE), {"min_period": 0.2}, "check time for outliers"),
        ((np.r_[0, DAYS[1:] + 2_450_000], VALUE), {}, "check time for outliers"),
        ((DAYS, VALUE), {"min_period": 3, "max_period": 2}, "less than max_period"),
        ((DAYS, VALUE), {"n_components": "all"}, "'auto'"),
    ],
)
def test_invalid_input_raises_specific_error(arguments, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        pp.find_periods(*arguments, **options)
