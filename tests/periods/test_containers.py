"""`find_periods(data=)` on the frames of each library."""

import subprocess
import sys

import astropy.units as u
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from astropy.table import QTable
from astropy.time import Time
from astropy.utils.masked import Masked
from polars.testing import assert_series_equal

import projpursuit as pp

RNG = np.random.default_rng(0)
TIME = RNG.uniform(0, 100, 120)
VALUE = np.sin(2 * np.pi * TIME / 3.1) + RNG.normal(0, 0.1, 120)
STAR = np.arange(120) % 2
FRAME = pl.DataFrame({"t": TIME, "y": VALUE, "star": STAR})


@pytest.mark.parametrize("by", [None, "star"])
def test_big_endian_columns(by):
    frame = FRAME.to_pandas().astype({"t": ">f8", "y": ">f8", "star": ">i4"})
    actual, expected = (pp.find_periods("t", "y", data=data, by=by) for data in (frame, FRAME))
    assert actual.equals(expected) if by else actual.period == expected.period


def test_astropy_table_with_times_masks_and_units():
    mask, errors = np.arange(120) < 4, RNG.uniform(0.1, 0.2, 120)
    table = QTable({"t": Time(2459000, TIME, format="jd"), "star": STAR})
    table["y"], table["e"] = Masked(np.where(mask, 99, VALUE), mask) * u.Jy, 1e3 * errors * u.mJy
    result = pp.find_periods("t", "y", "e", data=table, min_period=24 * u.hour)
    expected = pp.find_periods(TIME[4:], VALUE[4:], errors[4:], min_period=1)
    assert (result.unit, result.n_missing) == ("days", 4)
    assert result.period == pytest.approx(expected.period, rel=1e-8)
    grouped = pp.find_periods("t", "y", 100 * u.mJy, data=table, by="star", min_period=24 * u.hour)
    assert grouped["n_missing"].to_list() == [2, 2]
    assert grouped["period"].to_list() == pytest.approx([3.1, 3.1], rel=1e-2)


@pytest.mark.parametrize(
    "keys",
    [
        pl.Series([2**60, 2**60 + 1, None]),
        pl.Series([False, True, None]),
        pl.Series([0.5, 1.5, None]),
        pl.Series(["a", "b", None]),
        pl.Series(["a", "b", None], dtype=pl.Categorical),
        pl.Series([1, 2, None]).cast(pl.Date),
        pl.Series([1, 2, None]).cast(pl.Datetime("us", "Asia/Tokyo")),
    ],
    ids=lambda keys: str(keys.dtype),
)
def test_keys_of_an_arrow_table_keep_their_values(keys):
    table = FRAME.with_columns(star=keys.gather(np.arange(120) % 3)).to_arrow()
    result = pp.find_periods("t", "y", data=table, by="star", min_period=1)
    assert_series_equal(result["star"], keys.alias("star"))
    assert result["n_points"].to_list() == [40, 40, 40]


@pytest.mark.parametrize("by", [None, "star"])
@pytest.mark.parametrize("data", [FRAME.lazy(), dd.from_pandas(FRAME.to_pandas(), npartitions=2)])
def test_absent_column_of_a_lazy_frame_is_named(data, by):
    with pytest.raises(ValueError, match="data has no column 'flux'"):
        pp.find_periods("t", "flux", data=data, by=by)


def test_naive_times_are_refused_after_a_fit_on_zoned_times():
    times = pd.date_range("2024-01-08", periods=120, freq="h", tz="Asia/Tokyo")
    result = pp.find_periods(times, np.sin(np.arange(120)))
    np.testing.assert_array_equal(result.predict(times.tz_convert("UTC")), result.predict(times))
    with pytest.raises(ValueError, match=r"no time zone.*Asia/Tokyo"):
        result.predict(times.tz_localize(None))


def test_expression_gives_null_for_a_band_that_was_not_fitted():
    result = pp.find_periods("t", "y", band="star", data=FRAME, min_period=1)
    frame = pl.DataFrame({"t": [1.0, 2.0, np.inf], "star": [7, 1, 1]})
    actual = frame.select(result.expr("t", "star")).to_series().to_list()
    assert actual == [None, result.predict([2.0], 1)[0], None]


FORK_SCRIPT = """
import multiprocessing
import numpy as np, pandas as pd, projpursuit as pp
from projpursuit._input import libraries

time = np.random.default_rng(0).uniform(0, 100, 90)
frame = pd.DataFrame({"star": np.arange(90) % 3, "t": time, "y": time % 2.5})

def search_frame(by):
    try:
        result = pp.find_periods("t", "y", data=frame, by=by, min_period=1)
        return len(result if by else result.summary())
    except RuntimeError as error:
        return error

assert search_frame("star") == 3
libraries.FORK_PROBE_TIMEOUT = 0.2
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(*pool.map_async(search_frame, [None, "star"]).get(60), sep="\\n")
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
def test_forked_child_does_not_deadlock():
    output = subprocess.check_output([sys.executable, "-c", FORK_SCRIPT], text=True)
    single, grouped = output.splitlines()
    assert single == "1"
    assert "fork" in grouped
