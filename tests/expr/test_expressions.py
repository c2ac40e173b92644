"""`pp.expr` matches the corresponding function on the rows of each group."""

import numpy as np
import polars as pl
import pytest

import projpursuit as pp

RNG = np.random.default_rng(0)
FRAME = pl.DataFrame(
    {"group": RNG.integers(0, 3, 900), "x": RNG.uniform(0, 50, 900), "w": RNG.uniform(1, 2, 900)}
).with_columns(y=pl.col("x") / (pl.col("group") + 2.3) % 1 + RNG.laplace(0, 0.05, 900))
SMOOTHERS = {
    "supersmoother": {"bass": 3},
    "spline": {"df": 6},
    "running_lines": {"span": 0.1},
    "running_median": {"period": 2.3},
    "friedman_stuetzle": {},
}


def create_smoother_case(name):
    compute_expected, options = getattr(pp.smooth, name), SMOOTHERS[name]
    expression = getattr(pp.expr, name)("x", pl.col("y"), weights="w", **options)
    return (
        expression,
        lambda frame: (
            compute_expected(frame["x"], frame["y"], weights=frame["w"], **options).fitted
        ),
    )


def deconvolve_with_padding(frame):
    result = pp.deconvolve(frame["y"], 5)
    return np.pad(result.output, (result.delay, 4 - result.delay), constant_values=np.nan)


CASES = {
    **{name: create_smoother_case(name) for name in SMOOTHERS},
    "outlyingness": (
        pp.expr.outlyingness("x", "y"),
        lambda frame: pp.StahelDonoho().fit(frame["x", "y"]).outlyingness(frame),
    ),
    "deconvolve": (pp.expr.deconvolve("y", 5), deconvolve_with_padding),
    "period": (
        pp.expr.period("x", "y", "w"),
        lambda frame: pp.find_periods(*frame["x", "y", "w"]).period,
    ),
}


@pytest.mark.parametrize("engine", ["in-memory", "streaming"])
@pytest.mark.parametrize("case", CASES)
def test_select_over_and_agg(case, engine):
    (expression, compute_expected), lazy = CASES[case], FRAME.lazy()
    expression = expression.alias("out")
    np.testing.assert_allclose(
        lazy.select(expression).collect(engine=engine)["out"], compute_expected(FRAME)
    )
    over = lazy.with_columns(expression.over("group")).collect(engine=engine)
    for group, values in lazy.group_by("group").agg(expression).collect(engine=engine).rows():
        group_rows = over.filter(group=group)
        np.testing.assert_allclose(group_rows["out"], compute_expected(group_rows))
        np.testing.assert_allclose(np.array(values, float), compute_expected(group_rows))


@pytest.mark.parametrize("missing_value", [None, np.nan])
@pytest.mark.parametrize("case", ["spline", "running_median"])
def test_missing_rows_are_excluded_and_give_nulls(case, missing_value):
    (expression, compute_expected), missing = CASES[case], pl.col("w") < 1.1
    actual = FRAME.with_columns(y=pl.when(missing).then(missing_value).otherwise("y")).with_columns(
        out=expression
    )
    assert actual.filter(missing)["out"].is_null().all()
    np.testing.assert_allclose(
        actual.filter(~missing)["out"], compute_expected(FRAME.filter(~missing))
    )


@pytest.mark.parametrize("case", CASES)
def test_no_groups_give_no_rows(case):
    assert FRAME.clear().group_by("group").agg(CASES[case][0]).is_empty()


def test_a_series_may_have_nulls_only_at_its_ends():
    shifted = FRAME.select(pp.expr.deconvolve(pl.col("y").shift(3), 5)).to_series()
    np.testing.assert_allclose(shifted[3:], deconvolve_with_padding(FRAME[:-3]))
    assert shifted.null_count() == 3 + 4
    with pytest.warns(UserWarning, match=r"missing value .* in row 7"):
        actual = FRAME.select(pp.expr.deconvolve(pl.when(pl.int_range(pl.len()) != 7).then("y"), 5))
    assert actual.to_series().is_null().all()


@pytest.mark.parametrize("case", ["spline", "outlyingness"])
def test_infinity_gives_a_null(case):
    expression, compute_expected = CASES[case]
    frame = FRAME.vstack(FRAME[:1].with_columns(y=np.inf))
    *actual, last = frame.select(expression).to_series()
    assert last is None
    np.testing.assert_allclose(actual, compute_expected(FRAME))


def test_invalid_weights_give_nulls():
    weights = pl.when(group=0).then(0).when(pl.col("w") < 1.1).then(-1).otherwise("w")
    frame = FRAME.with_columns(w=weights).with_columns(CASES["spline"][0].over("group"))
    assert frame["smooth"].is_null().equals(frame["w"] <= 0)


def test_outlyingness_imputes_all_but_empty_rows():
    frame = FRAME.select(pl.when(pl.col("w") < 1.9).then("x"), pl.when(pl.col("w") < 1.8).then("y"))
    actual = frame.select(pp.expr.outlyingness()).to_series()
    expected = pp.StahelDonoho().fit(frame).outlyingness(frame)
    np.testing.assert_allclose(actual, np.where(frame["x"].is_null(), np.nan, expected))
    assert actual.null_count() == frame["x"].null_count()
    strict = frame.select(pp.expr.outlyingness(missing="error")).to_series()
    assert strict.is_null().equals(frame["y"].is_null())


@pytest.mark.parametrize(("row_count", "null_count"), [(1, 1), (2, 2), (3, 3), (4, 0)])
def test_a_group_too_small_for_outlyingness_gives_nulls(row_count, null_count):
    frame = FRAME.with_columns(group=pl.int_range(pl.len()) < row_count)
    actual = frame.select(CASES["outlyingness"][0].over("group")).to_series()
    assert actual.is_null().arg_true().to_list() == list(range(null_count))


def test_a_group_too_short_to_deconvolve_gives_nulls_and_a_warning():
    frame = FRAME.with_columns(group=pl.int_range(pl.len()) < 8)
    with pytest.warns(UserWarning, match="shorten the filter"):
        actual = frame.select(CASES["deconvolve"][0].over("group")).to_series()
    np.testing.assert_allclose(actual, [*[np.nan] * 8, *deconvolve_with_padding(FRAME[8:])])


def test_a_fitted_filter_is_an_expression():
    result = pp.deconvolve(FRAME["y"], 5)
    np.testing.assert_allclose(
        FRAME.select(result.expr("y")).to_series(), deconvolve_with_padding(FRAME)
    )
    multichannel = pp.deconvolve(FRAME["x", "y"], 5)
    actual = FRAME.select(multichannel.expr("y", channel=1)).to_series().drop_nulls()
    np.testing.assert_allclose(actual, multichannel.output[:, 1], atol=1e-9)


def test_a_group_without_a_period_gives_a_null_and_a_warning():
    frame = FRAME.with_columns(y=pl.when(group=1).then(0.0).otherwise("y"))
    with pytest.warns(UserWarning, match="1 series .* constant"):
        actual = frame.group_by("group").agg(pp.expr.period("x", "y")).sort("group")
    assert actual["period"].to_list() == [pytest.approx(2.3, 1e-2), None, pytest.approx(4.3, 1e-2)]


def test_a_filter_inside_the_aggregation_may_empty_a_group():
    x, y = (pl.col(name).filter(pl.col("group") > 0) for name in "xy")
    actual = FRAME.group_by("group").agg(pp.expr.find_periods(x, y)).sort("group").unnest("periods")
    assert actual["failure"].is_not_null().to_list() == [True, False, False]
    assert actual["period"][1:].to_list() == pytest.approx([3.3, 4.3], 1e-2)


@pytest.mark.parametrize(
    ("create_expression", "message"),
    [
        (lambda: pp.expr.spline("x", "y", df=0), "df"),
        (lambda: pp.expr.spline("x", [1, 2]), "name or a Polars expression"),
        (lambda: pp.expr.period("x", "y", binary="yes"), "binary"),
        (lambda: pp.expr.deconvolve("y", 5, "entropie"), "entropy"),
        (lambda: pp.expr.deconvolve("y", 5, period=-1), "period"),
        (lambda: pp.expr.deconvolve("y", (3, 3)), "length"),
    ],
)
def test_invalid_options_raise_before_query_execution(create_expression, message):
    with pytest.raises((TypeError, ValueError), match=message):
        create_expression()
