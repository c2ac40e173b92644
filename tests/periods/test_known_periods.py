"""`period=`, and the amplitude, phase and level of a fit."""

from datetime import timedelta

import numpy as np
import polars as pl
import pytest

import projpursuit as pp

TIME = np.arange(100, 340, 0.5)
NOISE = np.random.default_rng(0).normal(0, 0.1, len(TIME))
VALUE = 10 + 3 * np.cos(2 * np.pi * (TIME - 6) / 24) + NOISE


@pytest.mark.parametrize("period", [None, 24])
def test_cosine_gives_its_amplitude_phase_and_level(period):
    result = pp.find_periods(TIME, VALUE, period=period)
    component = result.components[0]
    assert (component.amplitude, result.mean_level) == pytest.approx((3, 10), abs=0.03)
    assert component.phase == pytest.approx(0.25, abs=0.005)
    assert (component.period_error == 0) == (period is not None)
    assert result.summary()["amplitude", "phase"].row(0) == (component.amplitude, component.phase)


def test_known_period_is_kept_and_further_components_are_searched():
    value = VALUE + np.sin(2 * np.pi * TIME / 7.3)
    known, searched = pp.find_periods(TIME, value, period=24, n_components=2).components
    assert (known.period, searched.period) == (24, pytest.approx(7.3, rel=1e-3))
    assert pp.find_periods(TIME, value, period=[7.3, 24]).summary()["period"].to_list() == [24, 7.3]


def test_known_period_is_tested_without_a_search_penalty():
    value = NOISE + 0.025 * np.cos(2 * np.pi * TIME / 5)
    known, searched = (pp.find_periods(TIME, value, period=period) for period in (5, None))
    assert known.significance().p_values[0] < 0.01 < searched.significance().p_values[0]


def test_dates_and_groups_take_a_known_period():
    dates = np.datetime64("2020-01-01T00") + (60 * TIME).astype("timedelta64[m]")
    frame = pl.DataFrame({"t": dates.astype("datetime64[us]"), "y": VALUE, "late": TIME >= 203})
    rows = pp.find_periods("t", "y", data=frame, by="late", period=timedelta(1))
    assert rows["period"].to_list() == [1, 1]
    np.testing.assert_allclose(rows["phase"], np.array([6 - 100, 6 - 203]) / 24 % 1, atol=0.005)


@pytest.mark.parametrize("period", [0, -1, np.nan, [], [24, 24], timedelta(1), "24"])
def test_invalid_period_raises_an_error(period):
    with pytest.raises((TypeError, ValueError), match="period"):
        pp.find_periods(TIME, VALUE, period=period)
