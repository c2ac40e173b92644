"""The encoding of each kind of column, on both sides of each threshold."""

import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from astropy import units
from astropy.table import MaskedColumn, QTable, Table
from numpy.testing import assert_allclose, assert_array_equal

import projpursuit as pp
from projpursuit._input.labelled import read_labelled_matrix, read_labelled_vector
from projpursuit._preprocessing import PreprocessingOptions, read_training_data, roles

RNG = np.random.default_rng(0)


def preprocess_table(X, y=None, **options):
    options = PreprocessingOptions(target=None if y is None else "responses", **options)
    return read_training_data({"X": X, "y": y}, options, seed=0, n_threads=1)


def get_role(column, name="x"):
    frame = pl.DataFrame({name: column, "other": RNG.normal(size=len(column))})
    summary = preprocess_table(frame, frame["other"]).preprocessing.summary()
    return summary["role"][0]


def test_complete_float64_input_is_borrowed_even_where_it_is_clipped():
    X = RNG.lognormal(size=(20_000, 3))
    X[5, 1] = 1e9
    table = preprocess_table(X, X[:, 0], clip=True, column_transform="auto").batch.table
    assert table.stored is X
    assert table.to_numpy()[5, 1] < 20
    frame = pl.DataFrame(X)
    assert np.shares_memory(preprocess_table(frame).batch.table.stored[0], frame[:, 0].to_numpy())


def test_clipping_is_the_same_in_fit_and_later():
    X = np.r_[np.arange(99.0), 1e6][:, None]
    data = preprocess_table(X, X[:, 0], clip=True)
    assert_array_equal(data.batch.table.to_numpy()[:, 0], [*range(99), 98])
    assert_array_equal(data.preprocessing.transform(X), data.batch.table.to_numpy())
    assert data.preprocessing.summary()["action"][0] == "clipped to [-90, 98]"


@pytest.mark.parametrize("convert", [lambda f: f, pl.DataFrame.to_pandas, pl.DataFrame.to_arrow])
@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical, pl.Enum(["red", "blue", "unused"])])
def test_few_levels_are_indicators_with_readable_names(dtype, convert):
    colors = pl.Series(["red", "blue", None, "red"], dtype=dtype)
    frame = pl.DataFrame({"size": [1.5, 2, 3, 4], "color": colors})
    preprocessing = preprocess_table(convert(frame), [1, 2, 3, 4]).preprocessing
    names = ["size", "color=blue", "color=red", "color:missing"]
    assert preprocessing.get_feature_names_out().tolist() == names
    new_rows = pl.DataFrame({"size": [1, 2, 3], "color": ["red", None, "green"]})
    expected = [[1, 0, 1, 0], [2, 0, 0, 1], [3, 0.25, 0.5, 0.25]]
    assert preprocessing.transform(convert(new_rows)).tolist() == expected


@pytest.mark.parametrize(("level_count", "width"), [(16, 16), (17, 1)])
def test_many_levels_get_one_column(level_count, width):
    codes = np.arange(900) % level_count
    frame = pl.DataFrame({"shop": [f"s{code}" for code in codes]})
    assert preprocess_table(frame, codes).batch.table.shape == (900, width)


def test_a_rare_level_shrinks_to_the_mean():
    codes = np.r_[np.arange(5000) % 50, 50]
    effects = np.r_[RNG.normal(size=50), 4]
    y = effects[codes] + np.r_[3 * RNG.normal(size=5000), 0]
    frame = pl.DataFrame({"shop": [f"s{code}" for code in codes]})
    values = preprocess_table(frame, y).preprocessing.transform(frame)[:, 0]
    assert np.corrcoef(values[:50], effects[:50])[0, 1] > 0.9
    assert 0.2 < values[-1] - y.mean() < 0.8  # The weight of one row is 1 / (1 + 3²).


def test_a_thousand_levels_take_no_dense_matrix():
    codes = np.arange(200_000) % 1000
    frame = pl.DataFrame({"shop": pl.Series(codes).cast(pl.String).cast(pl.Categorical)})
    tracemalloc.start()
    table = preprocess_table(frame, codes % 7).batch.table
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert table.shape == (200_000, 1)
    assert peak_bytes < 100 * len(codes)


def test_levels_past_the_limit_are_refused(monkeypatch):
    monkeypatch.setattr(roles, "MAX_LEVELS", 10)
    assert get_role([f"s{row % 10}" for row in range(100)]) == "category"
    with pytest.raises(ValueError, match="11 levels, past the limit of 10"):
        get_role([f"s{row % 11}" for row in range(100)])


def test_integer_levels_match_their_floats():
    frame = pd.DataFrame({"grade": pd.Categorical([1, 2, 1, 2])})
    preprocessing = preprocess_table(frame, [1, 2, 3, 4]).preprocessing
    assert preprocessing.transform(pd.DataFrame({"grade": [2.0]})).tolist() == [[0, 1]]


@pytest.mark.filterwarnings("ignore:these columns")
@pytest.mark.parametrize(
    ("name", "column", "role"),
    [
        ("id", range(20), "excluded"),
        ("id", range(19), "number"),
        ("PassengerId", range(50), "excluded"),
        ("Unnamed: 0", range(50), "excluded"),
        ("year", range(50), "number"),
        ("acid", range(50), "number"),
        ("shop_id", [0, *range(49)], "number"),
        ("index", np.arange(50) / 3, "number"),
        ("name", [f"n{row % 95}" for row in range(100)], "excluded"),
        ("name", [f"n{row % 94}" for row in range(100)], "category"),
        ("children", ["0", "1", "2", "3+"] * 10, "category"),
        ("age", ["18-24", "25-39"] * 10, "category"),
    ],
)
def test_roles(name, column, role):
    assert get_role(pl.Series(column), name) == role


@pytest.mark.parametrize(
    "values", [["1", "2"], ["1", "2", "?"], ["$1,200", "$950"], ["5%", "7.5%"]]
)
def test_numeric_text_is_refused_unless_it_is_categorical(values):
    with pytest.raises(ValueError, match="mostly numbers"):
        get_role(values * 20)
    assert get_role(pl.Series(values * 20, dtype=pl.Categorical)) == "category"


@pytest.mark.parametrize(
    ("frequency", "count", "cycles"),
    [
        ("h", 24, []),
        ("h", 26, ["time_of_day"]),
        ("D", 30, ["day_of_week"]),
        ("W", 60, ["day_of_year"]),
        ("YS", 30, ["day_of_week"]),
    ],
)
def test_a_date_has_the_cycles_that_vary(frequency, count, cycles):
    frame = pd.DataFrame({"t": pd.date_range("1970-01-02", periods=count, freq=frequency)})
    names = preprocess_table(frame, np.arange(count)).preprocessing.get_feature_names_out()
    assert names.tolist() == ["t", *(f"t:{c}_{wave}" for c in cycles for wave in ("sin", "cos"))]


def test_dates_are_the_same_days_in_every_container():
    dates = pd.Series(pd.to_datetime(["1970-01-02", None, "1970-01-04", "1970-01-06"]))
    frame = pd.DataFrame({"t": dates, "x": [1.0, 2, 3, 5]})
    for table in (
        frame,
        frame.assign(t=dates.dt.date),
        frame.assign(t=dates.dt.to_period("D")),
        pl.from_pandas(frame).cast({"t": pl.Date}),
        pa.table(frame),
    ):
        encoded = preprocess_table(table, [1, 2, 3, 4]).batch.table.to_numpy()
        assert_allclose(encoded[[0, 2, 3], 0], [1, 3, 5])
        assert encoded[:, 1].tolist() == [0, 1, 0, 0]


def test_astropy_masks_are_missing_and_units_are_converted():
    lengths = RNG.normal(20, 1, 100)
    table = Table(
        {"length": MaskedColumn(lengths, mask=np.arange(100) < 9, unit="m"), "x": lengths}
    )
    preprocessing = pp.RobustPCA(1).fit(table).preprocessing_
    assert preprocessing.summary()["missing_count"].to_list() == [9, 0]
    in_centimeters = QTable({"length": 100 * lengths * units.cm, "x": lengths})
    assert_allclose(preprocessing.transform(in_centimeters)[:, 0], lengths)
    assert_allclose(preprocessing.transform(QTable(table))[:, 0], lengths, atol=1)


def test_labelled_options_are_matched_by_label():
    labels = ["no", "yes"]
    for priors in (
        pd.Series({"yes": 0.9, "no": 0.1}),
        {"yes": 0.9, "no": 0.1},
        pd.Series([0.1, 0.9]),
    ):
        assert read_labelled_vector(priors, "priors", labels).tolist() == [0.1, 0.9]
    assert read_labelled_vector(pd.Series({1: 0.9, 0: 0.1}), "priors", [0, 1]).tolist() == [
        0.1,
        0.9,
    ]
    costs = pd.DataFrame([[0, 20], [1, 0]], index=["yes", "no"], columns=["yes", "no"])
    for matrix in costs, costs.iloc[::-1], pl.from_pandas(costs), [[0, 1], [20, 0]]:
        assert read_labelled_matrix(matrix, "costs", labels).tolist() == [[0, 1], [20, 0]]
    with pytest.raises(ValueError, match="labelled yes, maybe; expected no, yes"):
        read_labelled_vector({"yes": 1, "maybe": 1}, "priors", labels)


def test_labels_that_differ_in_case_or_spaces_get_a_warning():
    X = RNG.normal(size=(90, 2))
    with pytest.warns(UserWarning, match="'Yes', 'yes', 'yes '"):
        pp.PursuitDiscriminant().fit(X, ["yes", "Yes", "yes "] * 30)
