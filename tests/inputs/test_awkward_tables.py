"""Ordinary but awkward tables, and invalid ones, through every method that takes a table."""

import datetime
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import projpursuit as pp
from tests.inputs.table_methods import (
    FUNCTIONS,
    NAMES,
    compute_agreement,
    for_each_method,
    make_table,
)

X, Y = make_table()
NEW_X, NEW_Y = make_table(seed=1)
ROW_INDEX = pl.int_range(pl.len())

for_each_function = pytest.mark.parametrize("function", FUNCTIONS.values(), ids=FUNCTIONS)
for_each_supervised = for_each_method(lambda method: method.is_supervised)
for_each_unsupervised = for_each_method(lambda method: not method.is_supervised)


def compute_clean_output(method):
    return method.compute_output(method.fit_model(X, Y), NEW_X)


def remove_values(frame, fraction=0.1):
    values = frame.to_numpy().copy()
    values[np.random.default_rng(2).random(values.shape) < fraction] = np.nan
    return pl.DataFrame(values, schema=frame.columns).fill_nan(None)


def get_actions(model):
    return dict(model.preprocessing_.summary()["column", "action"].rows())


@for_each_method()
@pytest.mark.parametrize(
    "change",
    [
        lambda frame: frame + 1e9,
        lambda frame: frame * 1e150,
        lambda frame: frame * 1e-150,
        lambda frame: frame.with_columns(constant=pl.lit(3.0)),
        lambda frame: frame.with_columns(np.nextafter(frame["a"], 9)),
    ],
    ids=["shifted", "huge", "tiny", "constant column", "one ulp"],
)
def test_equivalent_tables_give_equivalent_results(method, change):
    output = method.compute_output(method.fit_model(change(X), Y), change(NEW_X))
    assert compute_agreement(output, compute_clean_output(method)) > 0.97


@for_each_method(lambda method: method.name != "robust_pca")
@pytest.mark.parametrize(
    "change",
    [
        lambda frame: frame.with_columns(pl.col("a") * 1e3, pl.col("c") * 1e-3),
        lambda frame: frame.with_columns(copy=pl.col("a"), total=pl.col("b") + pl.col("c")),
    ],
    ids=["units", "collinear"],
)
def test_affine_methods_ignore_units_and_redundant_columns(method, change):
    output = method.compute_output(method.fit_model(change(X), Y), change(NEW_X))
    assert compute_agreement(output, compute_clean_output(method)) > 0.95


@for_each_method()
def test_shuffled_rows_give_the_same_quality(method):
    order = np.random.default_rng(0).permutation(len(X))
    output = method.compute_output(method.fit_model(X[order], Y[order]), NEW_X)
    assert compute_agreement(output, compute_clean_output(method)) > 0.95


@for_each_method(lambda method: method.name in ("view", "regressor", "classifier", "discriminant"))
def test_a_constant_column_has_loading_zero(method):
    model = method.fit_model(X.with_columns(constant=pl.lit(0.1)), Y)
    assert model.loadings_.size
    assert not model.loadings_[:, -1].any()


@for_each_method()
def test_integer_labels_are_matched(method):
    frame = pd.DataFrame(X.to_numpy(), columns=[400, 500, 600, 700])
    model = method.fit_model(frame, Y)
    reordered = method.compute_output(model, frame[[700, 500, 400, 600]])
    assert_array_equal(reordered, method.compute_output(model, frame))
    with pytest.raises(ValueError, match=r"lacks.*500"):
        method.compute_output(model, frame.drop(columns=500))


@for_each_method()
def test_missing_values_are_imputed(method):
    model = method.fit_model(remove_values(X), Y)
    assert (
        compute_agreement(method.compute_output(model, NEW_X), compute_clean_output(method)) > 0.9
    )
    assert np.isfinite(method.compute_output(model, remove_values(NEW_X))).all()
    summary = model.preprocessing_.summary().drop_nulls("column")
    assert summary["missing_count"].to_list() == list(remove_values(X).null_count().row(0))
    assert summary["action"].str.contains("imputed").all()


@for_each_method()
def test_a_model_of_complete_rows_imputes_from_the_other_columns(method):
    model = method.fit_model(X, Y)
    filled = model.preprocessing_.transform(NEW_X.with_columns(b=None))[:, 1]
    assert compute_agreement(filled, NEW_X["b"]) > 0.85


@for_each_method()
def test_missing_values_are_refused_on_request(method):
    incomplete = X.with_columns(X["b"].clone().scatter([7, 9], None))
    model = method.fit_model(X, Y, missing="error")
    expected = method.compute_output(model, X)
    with pytest.raises(ValueError, match=r"column 'b'.* row 7"):
        method.compute_output(model, incomplete)
    with pytest.raises(ValueError, match=r"column 'b'.* row 7"):
        model.fit(incomplete, Y > 2)
    assert_array_equal(method.compute_output(model, X), expected)
    with pytest.raises(ValueError, match="missing must be one of 'impute', 'error'"):
        method.fit_model(X, Y, missing="drop")


@for_each_function
def test_functions_impute_or_refuse_missing_values(function):
    assert np.isfinite(function(remove_values(X, 0.05))).all()
    with pytest.raises(ValueError, match="missing value"):
        function(remove_values(X), missing="error")


def test_imputed_values_are_not_structure():
    noise = pl.DataFrame(np.random.default_rng(0).normal(size=(2000, 4)))
    incomplete = remove_values(noise, 0.25)
    assert pp.PursuitClustering().fit(incomplete).n_clusters_ == 1
    model = pp.ProjectionPursuit(1).fit(incomplete)
    assert model.significance(incomplete, n_replicates=39).p_values[0] > 0.05


@for_each_method()
def test_empty_rows_and_columns_are_left_out_and_counted(method):
    padded = pl.concat([X.clear(3), X]).with_columns(empty=pl.lit(None, pl.Float64))
    with pytest.warns(UserWarning, match="'empty'"):
        model = method.fit_model(padded, np.r_[0, 0, 0, Y])
    assert_allclose(method.compute_output(model, NEW_X), compute_clean_output(method))
    assert "3 empty rows" in " ".join(model.preprocessing_.summary()["action"])
    assert len(method.compute_output(model, padded)) == len(padded)
    for name in "labels_", "outliers_":
        assert len(getattr(model, name, padded)) == len(padded)


@for_each_supervised
def test_rows_without_a_response_are_left_out_and_counted(method):
    model = method.fit_model(pl.concat([X, NEW_X[:5]]), np.r_[Y, [np.nan] * 5])
    assert_allclose(method.compute_output(model, NEW_X), compute_clean_output(method))
    assert "5 rows without a response" in get_actions(model)[None]


def add_other_types(frame):
    return frame.with_columns(
        text=pl.lit("x") + (ROW_INDEX % 3).cast(pl.String),
        day=pl.lit(datetime.date(2020, 1, 1)) + pl.duration(days=ROW_INDEX),
        items=pl.concat_list("a"),
        customer_id=ROW_INDEX,
    )


@for_each_unsupervised
def test_other_types_are_excluded_with_one_warning(method):
    with pytest.warns(UserWarning, match="'text'.*'day'.*'items'.*'customer_id'") as caught:
        model = method.fit_model(add_other_types(X), Y)
    assert [warning.filename for warning in caught] == [method.fit_model.__code__.co_filename]
    for new_rows in NEW_X, add_other_types(NEW_X), NEW_X.to_numpy():
        assert_array_equal(method.compute_output(model, new_rows), compute_clean_output(method))


@for_each_function
def test_functions_exclude_other_types(function):
    with pytest.warns(UserWarning, match="'day'.*'items'.*'customer_id'"):
        assert_array_equal(function(add_other_types(X)), function(X))


@for_each_supervised
@pytest.mark.parametrize("level_count", [3, 40])
@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical])
def test_categories_are_predictors(method, level_count, dtype):
    codes = np.arange(len(X)) % level_count
    frame = X.with_columns(shop=pl.Series([f"s{code}" for code in codes]).cast(dtype))
    y = 4.0 * (codes % 2) + 0.1 * Y - 0.5
    model = method.fit_model(frame, y)
    assert compute_agreement(method.compute_output(model, frame), codes % 2) > 0.9
    assert all(name.startswith("shop") for name in model.summary()["column"][4:])
    unseen = model.preprocessing_.transform(frame.with_columns(shop=pl.lit("new")))[0, 4:]
    assert_allclose(unseen, model.preprocessing_.transform(frame)[:, 4:].mean(axis=0), atol=0.02)


@for_each_supervised
def test_dates_are_predictors_with_their_cycles(method):
    moments = pd.date_range("2024-01-01", periods=len(X), freq="7h", tz="Europe/Paris")
    is_daytime = np.cos(2 * np.pi * moments.hour.to_numpy() / 24) < 0.1
    frame = X.to_pandas().assign(time=moments, wait=pd.to_timedelta(X["c"].to_numpy(), "h"))
    model = method.fit_model(frame, 4.0 * is_daytime)
    assert compute_agreement(method.compute_output(model, frame), is_daytime) > 0.85
    assert "cycles of time of day, day of week;" in get_actions(model)["time"]
    in_tokyo = frame.assign(time=moments.tz_convert("Asia/Tokyo"))
    assert_array_equal(method.compute_output(model, in_tokyo), method.compute_output(model, frame))
    with pytest.raises(ValueError, match="no time zone"):
        method.compute_output(model, frame.assign(time=moments.tz_localize(None)))


@for_each_supervised
def test_identifiers_are_not_predictors(method):
    frame = X.with_columns(id=ROW_INDEX, email=ROW_INDEX.cast(pl.String) + "@example.org")
    with pytest.warns(UserWarning, match="'id'.*'email'"):
        model = method.fit_model(frame, Y)
    assert_array_equal(method.compute_output(model, NEW_X), compute_clean_output(method))


@for_each_method()
@pytest.mark.parametrize(
    "column",
    [
        (3 * pl.col("d")).exp(),
        pl.col("d").clip(1.5) - 1.5,
        pl.col("d").exp().floor(),
        pl.when(ROW_INDEX % 97 == 0).then(999).otherwise("d"),
        ROW_INDEX == 5,
        ROW_INDEX % 3,
    ],
    ids=["skewed", "zero-inflated", "counts", "sentinel", "one flag", "few values"],
)
def test_irregular_columns_are_data_like_any_other(method, column):
    frame = X.with_columns(d=column)
    output = method.compute_output(method.fit_model(frame, Y), frame)
    assert np.isfinite(output).all()
    if method.is_supervised:
        assert compute_agreement(output, Y > 2) > 0.8


@for_each_method()
def test_one_huge_value_changes_little(method):
    frame = X.with_columns(X["a"].clone().scatter(3, 1e6))
    output = method.compute_output(method.fit_model(frame, Y), NEW_X)
    assert compute_agreement(output, compute_clean_output(method)) > 0.95


@for_each_unsupervised
def test_mostly_identical_rows_give_a_result_and_a_warning(method):
    frame = pl.concat([X[:160], X[[0] * 240]])
    with pytest.warns(UserWarning, match="identical"):
        model = method.fit_model(frame, Y)
    assert np.isfinite(method.compute_output(model, NEW_X)).all()


@for_each_method()
@pytest.mark.parametrize("shape", [(2, 4), (30, 200)], ids=str)
def test_fewer_rows_than_columns_give_a_result_in_the_original_columns(method, shape):
    rng = np.random.default_rng(0)
    wide, new_rows = rng.normal(size=(2, *shape))
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        model = method.fit_model(wide, 4.0 * (np.arange(len(wide)) % 2))
    assert np.isfinite(method.compute_output(model, new_rows)).all()
    assert getattr(model, "loadings_", wide).shape[1] == shape[1]


@for_each_function
def test_functions_take_wide_tables(function):
    assert function(np.random.default_rng(0).normal(size=(30, 100))).shape[-1] == 100


@for_each_method()
def test_output_is_finite_far_outside_the_data(method):
    model = method.fit_model(X, Y)
    output = method.compute_output(model, NEW_X * 1e12)
    assert np.isfinite(output).all()
    if method.is_supervised:
        assert_array_equal(output, method.compute_output(model, NEW_X * 1e14))
        assert abs(output).max() < 100


@for_each_method(lambda method: method.name in ("regressor", "classifier", "density"))
def test_a_row_of_weight_zero_is_absent_whatever_it_holds(method):
    extra = pl.DataFrame(
        [[np.inf, None, 1e30, 0.0]], dict.fromkeys(NAMES, pl.Float64), orient="row"
    )
    weights = np.r_[np.ones(len(X)), 0]
    models = [
        method.fit_model(pl.concat([X, extra]), np.r_[Y, np.nan], {"sample_weight": weights}),
        method.fit_model(X, Y, {"sample_weight": weights[:-1]}),
    ]
    assert_array_equal(*(method.compute_output(model, NEW_X) for model in models))


@for_each_method()
@pytest.mark.parametrize("missing", ["impute", "error"])
def test_an_expression_gives_what_its_method_gives_or_null(method, missing):
    model = method.fit_model(X, Y, missing=missing)
    frame = NEW_X[:6].with_columns(a=pl.Series([1.0, None, np.inf, 2.0, np.nan, 3.0]))
    result = frame.select(model.expr(method=method.output_method)).to_series()
    answered = [0, 1, 3, 4, 5] if missing == "impute" else [0, 3, 5]
    assert result.is_not_null().arg_true().to_list() == answered
    values = result.struct.unnest()[:, -1] if result.dtype == pl.Struct else result
    assert_allclose(values[answered], method.compute_output(model, frame[answered]))


@for_each_method()
def test_inputs_of_one_query_stay_paired(method):
    frame = X.with_columns(y=Y > 2 if method.name != "regressor" else Y, key=ROW_INDEX)
    query = frame.lazy().group_by("key").agg(pl.all().first())
    model = method.create_model().fit(query.select(NAMES), query.select("y"))
    assert (
        compute_agreement(method.compute_output(model, NEW_X), compute_clean_output(method)) > 0.9
    )


@for_each_supervised
def test_score_takes_what_fit_takes(method):
    frame = X.with_columns(y=Y > 2 if method.name != "regressor" else Y)
    model = method.create_model().fit(frame, "y")
    expected = model.score(X, frame["y"].to_numpy())
    assert expected > 0.9
    assert model.score(frame, "y") == expected
    assert model.score(frame.lazy().drop("y"), frame.lazy().select("y")) == expected
    assert model.score(pl.concat([frame, frame[:2].with_columns(y=None)]), "y") == expected


@for_each_method()
@pytest.mark.parametrize("first_value", ["?", "1,234", "2,5"])
def test_numbers_that_arrived_as_text_get_a_message(method, first_value):
    frame = X.with_columns(X["b"].round(2).cast(pl.String).scatter(4, first_value))
    with pytest.raises(ValueError, match=r"'b'.*row 4.*pl\.Float64.*pl\.Categorical") as caught:
        method.fit_model(frame, Y)
    assert repr(first_value) in str(caught.value)


@for_each_method()
def test_a_table_without_a_usable_column_is_refused(method):
    frame = X.select(a=pl.lit(None, pl.Float64).repeat_by(1).first(), b=pl.concat_list("b"))
    with pytest.raises(ValueError, match=r"no usable column.*'a'.*'b'"):
        method.fit_model(frame, Y)
