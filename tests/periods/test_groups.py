"""`find_periods` on a long frame matches a separate call on each group."""

import _thread
import threading
from datetime import datetime, timedelta

import dask.dataframe as dd
import distributed
import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import projpursuit as pp
from tests.support.light_curves import evaluate_sawtooth, sample_nightly_times

BOUNDS = {"min_period": 0.3, "max_period": 1.2}
COLUMNS = ("time", "mag", "error", "band")


def simulate_star(index, count=80):
    rng = np.random.default_rng(index)
    time, band = (
        sample_nightly_times(rng, count, 600),
        rng.choice(["g", "r", "i"][index % 2 :], count),
    )
    mag = (
        evaluate_sawtooth(time / (0.417 + 0.03 * index))
        + (band == "r")
        + rng.normal(0, 0.05, count)
    )
    return pl.DataFrame(
        {"star": f"s{index}", "time": time, "mag": mag, "error": 0.05, "band": band}
    )


FRAME = pl.concat(map(simulate_star, range(6))).sample(fraction=1, shuffle=True, seed=0)


def search_groups(frame, by="star", **options):
    return pp.find_periods(*COLUMNS, data=frame, by=by, **BOUNDS | options)


@pytest.mark.parametrize("options", [{}, {"n_components": 2, "trend": 1}, {"n_components": "auto"}])
def test_each_row_matches_single_series_search(options):
    result = search_groups(FRAME, significance=True, **options)
    assert result["star"].to_list() == [f"s{index}" for index in range(6)]
    np.testing.assert_allclose(result["period"], 0.417 + 0.03 * np.arange(6), rtol=1e-4)
    for row in result.iter_rows(named=True):
        expected = pp.find_periods(
            *COLUMNS, data=FRAME.filter(star=row["star"]), **BOUNDS, **options
        )
        summary, components = expected.summary().drop("unit"), row.get("components", [row])
        assert [
            {name: component[name] for name in summary.columns} for component in components
        ] == summary.to_dicts()
        p_values = [component["p_value"] for component in components]
        np.testing.assert_allclose(
            np.log(p_values), np.log(expected.significance().p_values), 0.02, 0.02
        )


@pytest.mark.parametrize(
    ("transform", "message"),
    [
        (lambda frame: frame.head(3), "at least 5 points"),
        (lambda frame: frame.with_columns(time=5.0), "all times are equal"),
        (lambda frame: frame.with_columns(mag=5.0), "constant"),
        (lambda frame: frame.with_columns(mag=np.nan), "no rows are left"),
        (lambda frame: frame.with_columns(mag=np.inf), "value has infinity"),
        (lambda frame: frame.with_columns(time=np.inf), "time has infinity"),
        (lambda frame: frame.with_columns(error=0.0), "error must be positive"),
        (lambda frame: frame.with_columns(pl.col("time") * 1e6), "check time for outliers"),
    ],
)
def test_invalid_group_fails_without_affecting_others(transform, message):
    result = search_groups(pl.concat([transform(simulate_star(7)), FRAME]))
    assert_frame_equal(result.head(6), search_groups(FRAME))
    assert result["period"][6] is None
    assert message in result["failure"][6]


def test_rounding_and_band_labels_of_other_groups_have_no_effect():
    early = simulate_star(0).with_columns(pl.col("time") - pl.col("time").min())
    others = [
        simulate_star(1, 12).with_columns(
            star=pl.lit(f"t{index}"), band=pl.col("band") + str(index)
        )
        for index in range(60)
    ]
    frame = pl.concat([early, *others]).cast({"time": pl.Float32})
    result = search_groups(frame, min_period=0.05)
    assert_frame_equal(result.head(1), search_groups(frame.head(80), min_period=0.05))
    assert result["period"][0] == pytest.approx(0.417, rel=1e-4)
    assert "float32" in result["failure"][1]


@pytest.mark.parametrize("column", COLUMNS)
def test_missing_rows_are_excluded_and_counted(column):
    result = search_groups(
        pl.concat([FRAME, simulate_star(2).head(4).with_columns(pl.col(column).shift(4))])
    )
    assert result["n_missing"].to_list() == [0, 0, 4, 0, 0, 0]
    assert_frame_equal(result.drop("n_missing"), search_groups(FRAME).drop("n_missing"))


@pytest.mark.parametrize("convert", ["lazy", "to_pandas", "to_arrow"])
def test_frame_types_thread_counts_and_expression_agree(convert):
    result = search_groups(getattr(FRAME, convert)(), n_threads=1)
    assert_frame_equal(result, search_groups(FRAME, n_threads=3), check_exact=True)
    grouped = FRAME.group_by("star").agg(pp.expr.find_periods(*COLUMNS, **BOUNDS))
    assert_frame_equal(result, grouped.unnest("periods").sort("star"), check_exact=True)


def test_multiple_keys_null_keys_and_scalar_error():
    frame = FRAME.with_columns(pl.col("star").replace("s0", None), field=pl.lit(7, pl.Int8))
    result = pp.find_periods(
        "time", "mag", 0.05, "band", data=frame, by=["field", "star"], **BOUNDS
    )
    assert result["field", "star"].rows()[-2:] == [(7, "s5"), (7, None)]
    assert result["period"].to_list() == np.roll(search_groups(FRAME)["period"], -1).tolist()


def test_dates_give_periods_in_days():
    elapsed = ((pl.col("time") - 52_000) * 86_400e6).cast(pl.Int64).cast(pl.Duration("us"))
    dated = FRAME.with_columns(time=datetime(2020, 1, 1) + elapsed)
    result = search_groups(dated, min_period=timedelta(0.3), max_period=timedelta(1.2))
    assert result["unit"].to_list() == ["days"] * 6
    np.testing.assert_allclose(result["period"], search_groups(FRAME)["period"], rtol=1e-7)


def test_dask_partitions_that_split_the_groups():
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(host="127.0.0.1", **options) as cluster,
        distributed.Client(cluster),
    ):
        result = search_groups(dd.from_pandas(FRAME.to_pandas(), npartitions=9))
    assert_frame_equal(result, search_groups(FRAME), check_exact=True)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: pp.find_periods(FRAME, "mag", by="star"), "data=frame"),
        (lambda: pp.find_periods(FRAME["time"], "mag", data=FRAME), "name of a column"),
        (lambda: pp.find_periods("time", "mag", data=FRAME, significance=True), "requires by"),
        (lambda: pp.find_periods("time", "band", data=FRAME, by="star"), "value holds String"),
        (lambda: search_groups(FRAME.to_numpy()), "must be a Polars"),
        (lambda: search_groups(FRAME.clear()), "no rows"),
        (lambda: search_groups(FRAME, by="name"), "no column 'name'"),
        (lambda: search_groups(FRAME, by=FRAME["star"]), "by must be the name"),
        (lambda: search_groups(FRAME.with_columns(unit=1), by="unit"), "rename"),
        (lambda: search_groups(FRAME, min_period=2), "less than max_period"),
        (lambda: search_groups(FRAME.cast({"time": pl.Float32}), min_period=0.01), "float32"),
    ],
)
def test_invalid_arguments_raise_errors(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()


def test_interrupt_cancels_all_groups():
    frame = pl.concat(FRAME.with_columns(copy=copy) for copy in range(2000))
    threading.Timer(0.5, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        search_groups(frame, by=["star", "copy"], min_period=0.01)
