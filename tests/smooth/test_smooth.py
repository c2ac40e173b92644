import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import projpursuit as pp

NAMES = ("supersmoother", "spline", "running_lines", "running_median", "friedman_stuetzle")
parametrize_smoothers = pytest.mark.parametrize(
    "smooth", [getattr(pp.smooth, name) for name in NAMES]
)
parametrize_period = pytest.mark.parametrize("period", [None, 1.0])


def create_sine_sample(row_count, seed=0, noise=0.2):
    rng = np.random.default_rng(seed)
    x = rng.uniform(size=row_count)
    return (
        x,
        np.sin(2 * np.pi * x) + rng.normal(0, noise, row_count),
        rng.uniform(0.5, 2, row_count),
    )


def iter_windows(x, half_width, period):
    """Yield each row's window by brute force: its rows, their unwrapped x, and the row index."""
    order, row_count = np.argsort(x), len(x)
    for rank, row in enumerate(order):
        start = (
            rank - half_width
            if period
            else np.clip(rank - half_width, 0, row_count - 2 * half_width - 1)
        )
        ranks = np.arange(start, start + 2 * half_width + 1)
        yield order[ranks % row_count], x[order[ranks % row_count]] + ranks // row_count, row


ROW = np.arange(1, 102)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [-0.20638294, 0.41823218, 0.93105738, -0.03998007, -0.33122247, 1.06939337]),
        (
            {"weights": 1 + ROW % 3, "bass": 7},
            [-0.20008694, 0.38705973, 0.74423334, -0.02528076, -0.30145946, 1.23241645],
        ),
        (
            {"span": 0.3},
            [-0.13643779, 0.43271522, 0.74015467, -0.05353150, -0.17090273, 1.28846955],
        ),
        ({"period": 1}, [0.27750412, 0.46413827, 0.92686921, -0.03998007, -0.33034994, 0.45459359]),
    ],
)
def test_supersmoother_gives_the_values_of_r_supsmu(options, expected):
    x = ROW * 0.6180339887498949 % 1
    y = np.sin(9 * x**2) + 0.4 * np.sin(ROW**2)
    assert_allclose(pp.smooth.supersmoother(x, y, **options).y[::20], expected, atol=1e-7)


@parametrize_period
def test_running_lines_leave_each_row_out(period):
    x, y, weights = create_sine_sample(80)
    fitted = pp.smooth.running_lines(x, y, weights=weights, span=0.25, period=period).fitted
    for rows, window_x, row in iter_windows(x, 10, period):
        others = rows != row
        line = np.polyfit(window_x[others], y[rows[others]], 1, w=np.sqrt(weights[rows[others]]))
        assert fitted[row] == pytest.approx(np.polyval(line, x[row]), abs=1e-10)


def test_running_lines_leave_out_a_tied_or_distant_row():
    x = np.array([0, 0, 0, 1, 1, 2, 1e4])
    y = np.array([1.0, 2, 4, 3, 7, 5, 0])
    fitted = pp.smooth.running_lines(x, y, span=1).fitted
    expected = [np.polyval(np.polyfit(np.delete(x, i), np.delete(y, i), 1), x[i]) for i in range(7)]
    assert_allclose(fitted, expected, rtol=1e-7)


@parametrize_period
def test_running_median_is_the_weighted_median(period):
    x, y, weights = create_sine_sample(300)
    unweighted = pp.smooth.running_median(x, y, period=period).fitted
    weighted = pp.smooth.running_median(x, y, weights=weights, period=period).fitted
    for rows, _, row in iter_windows(x, 15, period):
        assert unweighted[row] == pytest.approx(np.median(y[rows]), abs=1e-14)
        expected = np.quantile(y[rows], 0.5, weights=weights[rows], method="inverted_cdf")
        assert weighted[row] == pytest.approx(expected, abs=1e-14)


def test_friedman_stuetzle_ignores_isolated_outliers():
    x, y, _ = create_sine_sample(1000)
    y[np.argsort(x)[25::50]] += 30
    error = pp.smooth.friedman_stuetzle(x, y).fitted - np.sin(2 * np.pi * x)
    assert np.sqrt(np.mean(error**2)) < 0.12


@parametrize_period
@pytest.mark.parametrize("df", [3, 7.5, 20])
def test_spline_df_is_the_trace_of_its_smoother_matrix(df, period):
    x, _, weights = create_sine_sample(50)
    identity = np.eye(50)
    fits = [
        pp.smooth.spline(x, identity[i], weights=weights, df=df, period=period) for i in range(50)
    ]
    assert sum(fit.fitted[i] for i, fit in enumerate(fits)) == pytest.approx(df, abs=1e-4)
    assert fits[0].df == pytest.approx(df, abs=1e-4)


def test_spline_smoothness_adapts_to_the_data():
    x, y, _ = create_sine_sample(2000)
    noise = y - np.sin(2 * np.pi * x)
    assert pp.smooth.spline(x, 3 * x + noise).df < 3.5
    assert_allclose(
        pp.smooth.spline(x, y, df=2).fitted, np.polyval(np.polyfit(x, y, 1), x), atol=2e-3
    )
    assert np.std(pp.smooth.spline(x, np.sin(40 * x) + noise).fitted - np.sin(40 * x)) < 0.04


@parametrize_smoothers
@parametrize_period
def test_sine_is_recovered(smooth, period):
    x, y, weights = create_sine_sample(3000)
    curve = smooth(x, y, weights=weights, period=period)
    grid = np.linspace(0.1, 0.9, 50)
    assert_allclose(curve(grid), np.sin(2 * np.pi * grid), atol=0.1)
    assert_allclose(curve(x), curve.fitted, atol=1e-9)


@parametrize_smoothers
def test_periodic_curve_is_continuous_at_the_boundary(smooth):
    x, y, _ = create_sine_sample(500)
    curve = smooth(7 * (x + np.arange(500) - 250), y, period=7)
    assert curve(-1e-9) == pytest.approx(curve(1e-9), abs=1e-5)
    assert_allclose(curve(7 * x + 70), curve.fitted, atol=1e-7)
    assert_allclose(smooth(x + 0.3, y, period=1).fitted, curve.fitted, atol=5e-3)


@parametrize_smoothers
@parametrize_period
def test_fit_is_independent_of_row_order_with_ties(smooth, period):
    x, y, weights = create_sine_sample(400)
    x = np.round(x * 0.9, 1)
    order = np.random.default_rng(1).permutation(400)
    shuffled = smooth(x[order], y[order], weights=weights[order], period=period).fitted
    assert_allclose(shuffled, smooth(x, y, weights=weights, period=period).fitted[order], atol=1e-7)


@parametrize_smoothers
@pytest.mark.parametrize(("shift", "scale"), [(1e9, 1), (0, 1e150), (0, 1e-150)])
def test_fit_is_equivariant_to_shift_and_scale(smooth, shift, scale):
    x, y, weights = create_sine_sample(200)
    x = np.round(x * 2**20) / 2**20
    rescaled = smooth(x * scale + shift, y * scale + shift, weights=weights * scale).fitted
    assert_allclose((rescaled - shift) / scale, smooth(x, y, weights=weights).fitted, atol=1e-5)


@parametrize_smoothers
@pytest.mark.parametrize("outlier", [-1e12, 1e6])
def test_outlying_x_affects_only_its_windows(smooth, outlier):
    x, y, _ = create_sine_sample(1000)
    middle = abs(x - 0.5) < 0.2
    with_outlier = smooth(np.append(x, outlier), np.append(y, 0)).fitted[:-1]
    assert_allclose(with_outlier[middle], smooth(x, y).fitted[middle], atol=0.06)


@parametrize_smoothers
def test_zero_weight_row_is_ignored(smooth):
    x, y, weights = create_sine_sample(100)
    weights[:2], y[:2], x[0] = 0, np.nan, np.inf
    curve, expected = smooth(x, y, weights=weights), smooth(x[2:], y[2:], weights=weights[2:])
    assert_array_equal(curve.fitted, [np.nan, expected(x[1]), *expected.fitted])


@parametrize_smoothers
def test_few_distinct_x_give_a_line_or_the_mean(smooth):
    assert_allclose(smooth([1, 2], [5, 5]).fitted, [5, 5])
    assert smooth([3], [4])(10) == pytest.approx(4)
    assert smooth([3, 3, 3], [1, 2, 3])(0) == pytest.approx(2)
    binary = smooth(np.repeat([0, 1], 30), np.repeat([2, 6], 30) + np.tile([-1, 0, 1], 20))
    assert_allclose(binary([0, 1]), [2, 6], atol=0.1)


@pytest.mark.parametrize("name", [name for name in NAMES if name != "running_median"])
def test_linear_data_is_reproduced_and_extrapolated(name):
    x = np.arange(20.0)
    curve = getattr(pp.smooth, name)(x, 2 * x + 1)
    assert_allclose(curve([-1e3, 4.5, 1e3]), [-1999, 10, 2001], rtol=1e-5)


@parametrize_smoothers
@given(
    points=st.lists(
        st.tuples(st.integers(-4, 4), st.floats(-1e3, 1e3), st.floats(1e-6, 1e6)), min_size=1
    ),
    period=st.sampled_from([None, 3.0, 9.5]),
)
def test_any_points_give_a_finite_curve(smooth, points, period):
    x, y, weights = np.array(points).T
    curve = smooth(x, y, weights=weights, period=period)
    assert np.isfinite(curve.fitted).all()
    assert np.isfinite(curve([-9, 0.5, 9])).all()


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("supersmoother", {"span": "cv"}, "'auto' or a number"),
        ("supersmoother", {"span": 0.3, "bass": 2}, "bass"),
        ("running_lines", {"span": 0}, "span"),
        ("running_median", {"span": 5}, "span"),
        ("spline", {"df": 0}, "df"),
        ("spline", {"period": 0}, "period"),
        ("spline", {"weights": [1, 1]}, "weights has 2 rows; x has 3"),
    ],
)
def test_invalid_option_error_names_the_option(name, options, message):
    with pytest.raises(ValueError, match=message):
        getattr(pp.smooth, name)([1, 2, 3], [1, 2, 3], **options)


def test_summary_and_plot_use_the_column_names():
    x, y, _ = create_sine_sample(50)
    curve = pp.smooth.spline(pl.Series("$ paid $", x), pl.Series("sold", y))
    assert curve.summary().columns == ["$ paid $", "sold"]
    ax = curve.plot()
    assert ax.get_xlabel() == r"\$ paid \$"
    assert len(ax.collections[0].get_offsets()) == 50
