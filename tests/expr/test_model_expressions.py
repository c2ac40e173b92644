"""`model.expr()` gives what the model's own methods give, in every kind of query."""

import pickle
import threading

import numpy as np
import polars as pl
import polars.selectors as cs
import pytest
from polars.testing import assert_frame_equal
from sklearn.base import is_classifier
from sklearn.exceptions import NotFittedError

import projpursuit as pp
from projpursuit import _rowwise, _runtime
from projpursuit._options import list_literal_values
from projpursuit._typing import Method
from tests.support.entry_points import all_entry_points

RNG = np.random.default_rng(0)
X = pl.DataFrame(RNG.normal(size=(300, 4)), schema=list("abcd"))
Y = (X["a"] + X["b"] ** 2).to_numpy() - 1
MODELS = {entry.name: entry.model for entry in all_entry_points() if entry.model}


def numbers(frame):
    column = frame.to_series()
    return (column.struct.unnest() if column.dtype == pl.Struct else frame).to_numpy()


@pytest.fixture(scope="module", params=MODELS)
def model(request):
    made = MODELS[request.param]()
    return made.fit(X, Y > 0 if is_classifier(made) else Y)


@pytest.fixture(scope="module")
def regressor():
    return pp.PursuitRegressor(2).fit(X, Y)


@pytest.mark.parametrize("engine", ["in-memory", "streaming"])
def test_each_method_gives_its_own_numbers(model, engine):
    shuffled = pl.concat([X[:100], X[100:]], rechunk=False).select(
        "d", "b", "c", "a", note=pl.lit("x")
    )
    methods = [name for name in list_literal_values(Method) if hasattr(model, name)]
    assert methods
    for method in methods:
        query = shuffled.lazy().select(model.expr(method=method))
        result = query.collect(engine=engine)
        assert result.schema == query.collect_schema()
        if method == "explain":
            expected = model.explain(X).drop("row", strict=False)
            assert_frame_equal(result.unnest("explanation"), expected)
            continue
        expected = getattr(model, method)(X).reshape(300, -1)
        np.testing.assert_allclose(numbers(result).astype(float), expected, atol=1e-12)


@pytest.mark.parametrize("missing_value", [None, np.nan])
def test_missing_values_are_imputed_as_by_the_method(model, missing_value):
    is_missing = pl.int_range(pl.len()) % 7 == 0
    frame = X.with_columns(b=pl.when(is_missing).then(missing_value).otherwise("b"))
    method = next(name for name in list_literal_values(Method) if hasattr(model, name))
    actual = numbers(frame.select(model.expr(method=method))).astype(float)
    np.testing.assert_allclose(actual, getattr(model, method)(frame).reshape(300, -1), atol=1e-12)
    assert_frame_equal(X.clear().select(model.expr()), X.select(model.expr()).clear())


@pytest.mark.parametrize(
    ("missing", "value"), [("error", None), ("error", np.nan), ("impute", np.inf)]
)
def test_refused_rows_give_nulls(missing, value):
    expression = pp.PursuitRegressor(2, missing=missing).fit(X, Y).expr()
    is_refused = pl.int_range(pl.len()) % 7 == 0
    frame = X.with_columns(b=pl.when(is_refused).then(value).otherwise("b"))
    actual, expected = frame.select(expression), X.select(expression)
    assert actual.to_series().is_null().arg_true().to_list() == list(range(0, 300, 7))
    assert_frame_equal(actual.filter(~is_refused), expected.filter(~is_refused))
    assert_frame_equal(frame[:1].select(expression), expected.clear(1))


def test_merged_filters_do_not_fail_on_removed_rows(regressor):
    query = X.vstack(X[:1].with_columns(b=np.inf)).lazy().filter(pl.col("b").is_finite())
    actual = query.filter(regressor.expr() > 0).collect()
    assert_frame_equal(actual, X.filter(regressor.predict(X) > 0))


def test_no_input_column_is_overwritten(model):
    assert X.with_columns(model.expr()).width == 5


def test_labels_text_inputs_and_names_of_fields():
    frame = X.select(
        "a", kind=pl.when(pl.col("b") > 0).then(pl.lit("up")).otherwise(pl.lit("down"))
    )
    labels = np.where(Y > 0, "high", "low").tolist()
    model = pp.PursuitClassifier(2).fit(frame, labels)
    new = frame.with_columns(pl.col("kind").cast(pl.Categorical)).vstack(
        frame.clear(1).cast({"kind": pl.Categorical})
    )
    result = new.select(model.expr(), model.expr(method="predict_proba"))
    assert result["prediction"].to_list() == model.predict(new).tolist()
    assert result["probability"].struct.fields == ["high", "low"]
    unseen = frame.with_columns(kind=pl.lit("sideways"))
    assert unseen.select(model.expr()).to_series().to_list() == model.predict(unseen).tolist()


def test_columns_by_position_selector_and_expression(regressor):
    expected, renamed = X.select(regressor.expr()), X.rename(str.upper)
    assert_frame_equal(renamed.select(regressor.expr("A", "B", "C", pl.col("D") * 1)), expected)
    assert_frame_equal(renamed.select(regressor.expr(list("ABCD"))), expected)
    assert_frame_equal(X[:, ::-1].select(regressor.expr(cs.numeric())), expected)
    unnamed = pp.PursuitRegressor(2).fit(X.to_numpy(), Y)
    assert_frame_equal(renamed.select(unnamed.expr()), expected)
    with pytest.raises(ValueError, match="fitted on 4 columns and its expression got 5"):
        X.with_columns(e=1).select(unnamed.expr())


def test_names_that_look_like_patterns():
    frame = X.rename({"a": "*", "b": "^.*$"})
    model = pp.RobustPCA(1).fit(frame)
    result = frame.with_columns(other=pl.lit("text")).select(model.expr())
    np.testing.assert_allclose(numbers(result), model.transform(frame))


def test_several_responses_and_frames_as_output():
    model = pp.PursuitRegressor(2).fit(X, np.c_[Y, -Y]).set_output(transform="polars")
    np.testing.assert_allclose(numbers(X.select(model.expr())), model.predict(X))
    assert_frame_equal(
        X.select(model.expr(method="transform")).unnest("projection"), model.transform(X)
    )


def test_a_later_fit_does_not_change_a_query():
    model = pp.RobustPCA(1).fit(X)
    query, expected = X.lazy().select(model.expr()), model.transform(X)
    pickle.dumps(model.fit(X * 5 + 1))
    np.testing.assert_allclose(numbers(query.collect()), expected)


def test_wrong_uses(regressor):
    with pytest.raises(NotFittedError):
        pp.PursuitRegressor().expr()
    with pytest.raises(ValueError, match="'auto', 'predict', 'transform', 'explain'; got 'depth'"):
        regressor.expr(method="depth")
    with pytest.raises(TypeError, match="column 'c' of X holds String"):
        X.with_columns(c=pl.lit("1")).select(regressor.expr())
    with pytest.raises(pl.exceptions.ColumnNotFoundError, match='"c"'):
        X.drop("c").select(regressor.expr())


def test_results_of_functions_are_expressions_too():
    frame = X.with_columns(band=pl.col("c") > 0).vstack(X.with_columns(band=True).clear(1))
    curve = pp.smooth.spline(X["a"], Y)
    periods = pp.find_periods(X["a"], Y, band=X["c"] > 0)
    function = pp.approximate_function(
        lambda points: np.sin(np.asarray(points)[:, 0]), 4, n_terms=1
    )
    member = pp.PursuitDensity(n_estimators=1).fit(X).estimators_[0]
    np.testing.assert_allclose(X.select(member.expr()).to_series(), member.score_samples(X))
    for expression, expected in [
        (curve.expr("a"), curve(X["a"])),
        (periods.expr("a", "band"), periods.predict(X["a"], X["c"] > 0)),
        (function.expr(X.columns), function(X)),
    ]:
        np.testing.assert_allclose(frame.select(expression).to_series(), [*expected, np.nan])


def test_only_one_of_polars_threads_at_a_time_starts_ours(regressor, monkeypatch):
    """Many expressions, from several Python threads at once, in batches large and small."""
    monkeypatch.setattr(_rowwise, "LARGE_BATCH", 1000)
    enter, leave, sharing, seen = _runtime.Run.__enter__, _runtime.Run.__exit__, [], []

    def entering(run):
        enter(run)
        if run.n_threads != 1:
            sharing.append(run)
        seen.append((run.n_threads, len(sharing)))
        return run

    def leaving(run, *exception):
        if run.n_threads != 1:
            sharing.remove(run)
        leave(run, *exception)

    columns = [regressor.expr(pl.all() + shift).alias(str(shift)) for shift in range(4)]
    monkeypatch.setattr(_runtime.Run, "__enter__", entering)
    monkeypatch.setattr(_runtime.Run, "__exit__", leaving)
    jobs = [
        (frame, engine)
        for frame in (X, pl.concat([X] * 200, rechunk=True))
        for engine in ("in-memory", "streaming")
    ]
    result = []

    def work(frame, engine):
        result.append(frame.lazy().select(columns).collect(engine=engine).head(300))

    threads = [threading.Thread(target=work, args=job, daemon=True) for job in 2 * jobs]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(60)
    assert len(result) == len(threads)
    for frame in result:
        assert_frame_equal(frame, result[0])
    assert {threads for threads, _ in seen} == {1, None}
    assert max(count for _, count in seen) == 1
