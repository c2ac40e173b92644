"""Every container, and every kind of bad input, through every entry point."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.base import is_classifier

from projpursuit._input import read_labels, read_table, read_vector, read_weights
from tests.support.entry_points import all_entry_points

RNG = np.random.default_rng(0)
# Multiples of 1/64 are exact in every dtype below.
X = np.round(64 * RNG.normal(size=(300, 4)) + [0, 0, 0, 200] * (RNG.random((300, 1)) < 0.5)) / 64
Y = np.round(64 * (np.sin(2 * X[:, 0]) + X[:, 1] + 0.1 * RNG.normal(size=300))) / 64
NAMES = ["a", "b", "c", "d"]
FRAME = pl.DataFrame(X, schema=NAMES)


def for_each_entry_point(condition=lambda entry: True):
    selected = [entry for entry in all_entry_points() if condition(entry)]
    return pytest.mark.parametrize("entry", selected, ids=lambda entry: entry.name)


def get_clean_input(entry):
    return X if entry.takes == "table" else X[:, 0].copy()


def make_read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


def make_unaligned(array):
    packed = np.zeros(len(array), [("flag", "u1"), ("value", "f8", array.shape[1:])])
    packed["value"] = array
    return packed["value"]


def to_polars(array):
    return pl.DataFrame(array, schema=NAMES) if array.ndim == 2 else pl.Series("y", array)


def to_pandas(array):
    index = np.arange(len(array))[::-1]
    return pd.DataFrame(array, index, NAMES) if array.ndim == 2 else pd.Series(array, index)


CONTAINERS = {
    "fortran": np.asfortranarray,
    "strided": lambda a: np.repeat(a, 2, axis=-1)[..., ::2],
    "reversed": lambda a: a[::-1].copy()[::-1],
    "read-only": make_read_only,
    "big-endian": lambda a: a.astype(">f8"),
    "float32": lambda a: a.astype(np.float32),
    "objects": lambda a: a.astype(object),
    "lists": lambda a: a.tolist(),
    "unaligned": make_unaligned,
    "nothing masked": np.ma.masked_invalid,
    "polars": to_polars,
    "lazy": lambda a: pl.DataFrame(to_polars(a)).lazy(),
    "chunked": lambda a: pl.concat([to_polars(a[:100]), to_polars(a[100:])], rechunk=False),
    "decimal": lambda a: to_polars(a).cast(pl.Decimal(20, 6)),
    "pandas": to_pandas,
    "pandas nullable": lambda a: to_pandas(a).astype("Float64"),
    "pandas decimal": lambda a: to_pandas(a).map(Decimal),
    "arrow": lambda a: to_polars(a).to_arrow(),
}


@for_each_entry_point()
@pytest.mark.parametrize("container", CONTAINERS)
def test_same_numbers_give_the_same_bits(entry, container):
    convert = CONTAINERS[container]
    np.testing.assert_array_equal(
        entry.call(convert(get_clean_input(entry)), convert(Y)),
        entry.call(get_clean_input(entry), Y),
    )


@for_each_entry_point()
def test_integers_and_booleans_are_numbers(entry):
    integers = (64 * get_clean_input(entry)).astype(np.int32)
    np.testing.assert_array_equal(entry.call(integers, Y), entry.call(integers.astype(float), Y))
    if entry.takes == "table":
        frame = FRAME.with_columns(pl.col("c") > 0)
        np.testing.assert_array_equal(entry.call(frame, Y), entry.call(frame.cast(pl.Float64), Y))


def with_value(array, value):
    array = array.astype(object if value is None else float)
    array[(slice(7, 9), 2)[: array.ndim]] = value
    return array


MISSING_VALUES = {
    "none": lambda a: with_value(a, None),
    "masked": lambda a: np.ma.masked_greater(with_value(a, 99), 50),
    "null": lambda a: to_polars(with_value(a, np.nan)).fill_nan(None),
    "pandas NA": lambda a: to_pandas(with_value(a, np.nan)).astype("Float64"),
    "arrow null": lambda a: to_polars(with_value(a, np.nan)).fill_nan(None).to_arrow(),
}


def get_expected_message(entry):
    return "column '(x2|c)'.* row 7" if entry.takes == "table" else "row 7"


@for_each_entry_point()
def test_an_infinite_value_is_named(entry):
    with pytest.raises(ValueError, match=get_expected_message(entry)):
        entry.call(with_value(get_clean_input(entry), -np.inf), Y)


@for_each_entry_point()
@pytest.mark.parametrize("kind", MISSING_VALUES)
def test_every_spelling_of_a_missing_value_is_nan(entry, kind):
    inputs = (
        MISSING_VALUES[kind](get_clean_input(entry)),
        with_value(get_clean_input(entry), np.nan),
    )
    if entry.accepts_missing:
        np.testing.assert_array_equal(*(entry.call(data, Y) for data in inputs))
        return
    for data in inputs:
        with pytest.raises(ValueError, match=get_expected_message(entry)):
            entry.call(data, Y)


@for_each_entry_point(lambda entry: entry.takes == "table" and not entry.accepts_missing)
@pytest.mark.parametrize("value", ["12", datetime.date(2020, 1, 1), [1.0]], ids=repr)
def test_a_plain_matrix_must_be_numeric(entry, value):
    with pytest.raises(TypeError, match=r"column 'odd'.*numbers are needed"):
        entry.call(FRAME.with_columns(odd=pl.lit(value)), Y)


@for_each_entry_point()
def test_no_rows_and_unequal_lengths_are_refused(entry):
    with pytest.raises(ValueError, match="no rows"):
        entry.call(get_clean_input(entry)[:0], Y[:0])
    if entry.uses_y:
        with pytest.raises(ValueError, match=r"299.*300|300.*299"):
            entry.call(get_clean_input(entry), Y[1:])


def fit_entry_model(entry, table):
    model = entry.model()
    model.fit(table, Y > 0 if is_classifier(model) else Y)
    method = next(m for m in ("score_samples", "transform", "predict") if hasattr(model, m))
    return model, getattr(model, method)


@for_each_entry_point(lambda entry: entry.model)
def test_columns_are_matched_by_name(entry):
    model, compute_output = fit_entry_model(entry, FRAME)
    assert model.feature_names_in_.tolist() == NAMES
    shuffled = FRAME.select("d", "b", pl.lit("text").alias("extra"), "a", "c")
    for table in (shuffled, shuffled.lazy(), shuffled.to_pandas(), X):
        np.testing.assert_array_equal(compute_output(table), compute_output(FRAME))
    with pytest.raises(ValueError, match=r"lacks.*'b'"):
        compute_output(FRAME.drop("b"))


@for_each_entry_point(lambda entry: entry.model)
def test_a_failed_fit_leaves_the_model_as_it_was(entry):
    model, compute_output = fit_entry_model(entry, FRAME)
    before = compute_output(FRAME)
    with pytest.raises(ValueError, match="row 7"):
        model.fit(with_value(X[:, :3], np.inf), Y > 0)
    np.testing.assert_array_equal(compute_output(FRAME), before)
    assert model.feature_names_in_.tolist() == NAMES


def test_a_row_of_weight_zero_is_absent_whatever_it_holds():
    weights, keep = read_weights([1, 0, 2])
    frame = pl.DataFrame({"x": [1.0, None, 3.0], "z": [1.0, np.inf, 1.0]})
    assert read_table(frame, keep=keep).to_numpy().tolist() == [[1, 1], [3, 1]]
    assert read_vector([4, np.inf, 6], "y", keep=keep).tolist() == [4, 6]
    assert weights.tolist() == [1, 2]


@pytest.mark.parametrize(
    ("read", "message"),
    [
        (lambda: read_weights([1, -1]), "negative in row 1"),
        (lambda: read_weights([0, 0]), "zero in every row"),
        (lambda: read_labels(pl.Series(["a", None])), "row 1"),
        (lambda: read_labels(np.array(["2020", "NaT"], "datetime64[Y]")), "row 1"),
        (lambda: read_table([[1, 2], [3]]), "differ in length"),
        (lambda: read_table(np.zeros((2, 2, 2))), "rows and columns"),
        (lambda: read_vector(pa.table({"a": [1], "b": [2]}), "y"), "one column"),
    ],
)
def test_other_wrong_inputs(read, message):
    with pytest.raises(ValueError, match=message):
        read()
