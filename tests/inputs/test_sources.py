"""Lazy frames and Dask collections that are too large to read whole."""

import os
import subprocess
import sys

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal

import projpursuit as pp
from projpursuit._input import source
from projpursuit._input.lazy import open_source
from tests.support.ridges import make_three_ridges, rmse

N, SAMPLE = 60_000, 3000
DATA = make_three_ridges(N)
NAMES = list("abcdef")
FRAME = pl.DataFrame(DATA.X, schema=NAMES).with_columns(y=DATA.y)
TEST = pl.DataFrame(DATA.X_test, schema=NAMES)


@pytest.fixture(autouse=True)
def _small_limits(monkeypatch):
    monkeypatch.setattr(source, "MAX_WHOLE_VALUES", 50_000)
    monkeypatch.setattr(source, "SAMPLE_ROWS", SAMPLE)
    monkeypatch.setattr(source, "BATCH_VALUES", 40_000)


@pytest.fixture(scope="module")
def in_memory():
    return pp.PursuitRegressor().fit(DATA.X, DATA.y)


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with (
        LocalCluster(n_workers=2, **options) as cluster,
        Client(cluster, set_as_default=False) as one,
    ):
        yield one


def create_dask_frame(frame, partitions=11):
    return dd.from_pandas(frame.to_pandas(), npartitions=partitions)


def erase_chunk_lengths(array):
    return array.map_blocks(np.asarray, chunks=((np.nan,) * array.numblocks[0], *array.chunks[1:]))


INPUTS = {
    "lazy, named y": lambda: (FRAME.lazy(), "y"),
    "lazy, lazy y": lambda: (FRAME.lazy().drop("y"), FRAME.lazy().select("y")),
    "lazy, y in memory": lambda: (FRAME.lazy().drop("y"), DATA.y),
    "frame, named y": lambda: (create_dask_frame(FRAME), "y"),
    "frame, series": lambda: (create_dask_frame(FRAME)[NAMES], create_dask_frame(FRAME, 4)["y"]),
    "unaligned arrays": lambda: (da.from_array(DATA.X, (7000, 4)), da.from_array(DATA.y, 9001)),
    "unknown lengths": lambda: (erase_chunk_lengths(da.from_array(DATA.X, (7000, 6))), DATA.y),
}


@pytest.mark.parametrize("kind", INPUTS)
def test_a_fit_uses_all_rows_however_they_are_held(kind, in_memory):
    X, y = INPUTS[kind]()
    model = pp.PursuitRegressor().fit(X, y)
    assert len(model.sample_rows_) == SAMPLE
    assert model.n_terms_ == 3
    sample = pp.PursuitRegressor().fit(DATA.X[model.sample_rows_], DATA.y[model.sample_rows_])
    error = rmse(model.predict(DATA.X_test).ravel(), DATA.truth)
    assert error < 0.5 * DATA.error(sample)
    assert error < 1.2 * DATA.error(in_memory)
    assert_allclose(model.predict(X), model.predict(DATA.X), atol=1e-12)
    assert_allclose(model.transform(X), model.transform(DATA.X), atol=1e-12)


def test_partitions_do_not_change_the_answer():
    one, other = (
        pp.PursuitRegressor(3).fit(da.from_array(DATA.X, (rows, 6)), DATA.y) for rows in (5000, N)
    )
    assert_array_equal(one.sample_rows_, other.sample_rows_)
    assert_allclose(one.predict(DATA.X_test), other.predict(DATA.X_test), atol=1e-5)


def test_a_small_source_is_read_whole():
    expected = pp.PursuitRegressor(2).fit(FRAME[:500].drop("y"), DATA.y[:500]).predict(TEST)
    for frame in (
        FRAME[:500],
        FRAME[:500].to_pandas(),
        FRAME[:500].lazy(),
        create_dask_frame(FRAME[:500]),
    ):
        model = pp.PursuitRegressor(2).fit(frame, "y")
        assert model.sample_rows_ is None
        assert_array_equal(model.predict(TEST), expected)


def test_parquet_is_streamed_in_any_units(tmp_path, in_memory):
    def convert(frame):
        return frame.with_columns(pl.col("a") + 1e9, pl.col("b") * 1e-150, constant=1)

    convert(FRAME).with_columns(pl.col("y") * 1e150).write_parquet(tmp_path / "rows.parquet")
    model = pp.PursuitRegressor().fit(pl.scan_parquet(tmp_path / "rows.parquet"), "y")
    assert rmse(model.predict(convert(TEST)) / 1e150, DATA.truth) < 1.2 * DATA.error(in_memory)


def test_weights_count_and_rows_of_weight_zero_are_absent():
    weights = np.where(np.arange(N) % 2, 3.0, 1.0) * (np.arange(N) > 20_000)
    frame = FRAME.with_columns(w=weights, y=DATA.y + np.arange(N) % 2)
    frame = frame.with_columns(a=pl.when(pl.col("w") > 0).then("a"))
    model = pp.PursuitRegressor(3).fit(frame.lazy(), "y", sample_weight="w")
    assert rmse(model.predict(TEST), DATA.truth + 0.75) < 0.03


def test_a_model_of_no_terms_is_the_mean_of_all_rows():
    model = pp.PursuitRegressor(0).fit(FRAME.lazy(), "y")
    assert model.intercept_[0] == pytest.approx(DATA.y.mean(), abs=1e-10)


def test_outliers_are_resisted_in_every_partition():
    X, y = DATA.X.copy(), DATA.y.copy()
    X[::10_000, 1] = 1e6
    y[5::20] += np.resize([30, -30], N // 20)
    model = pp.PursuitRegressor(3, loss="huber").fit(da.from_array(X, (7000, 6)), y)
    assert model.n_wild_rows_ == 6
    assert DATA.error(model) < 0.016


@pytest.mark.parametrize("make_lazy", [pl.DataFrame.lazy, create_dask_frame])
def test_nulls_and_categories_are_encoded_in_every_partition(make_lazy):
    rng = np.random.default_rng(1)
    codes, is_missing = rng.integers(30, size=N), rng.random((N, 3)) < 0.05
    frame = FRAME.with_columns(
        shop=pl.when(pl.Series(~is_missing[:, 0])).then(pl.Series([f"s{code}" for code in codes])),
        a=pl.when(pl.Series(~is_missing[:, 1])).then("a"),
        y=pl.when(pl.Series(~is_missing[:, 2])).then(DATA.y + codes % 3),
    )
    model = pp.PursuitRegressor(4).fit(make_lazy(frame), "y")
    summary = model.preprocessing_.summary()
    missing_counts = dict(summary["column", "missing_count"].rows())
    expected_counts = is_missing[~is_missing[:, 2], :2].sum(axis=0).tolist()
    assert [missing_counts["shop"], missing_counts["a"]] == expected_counts
    notes = " ".join(summary["action"])
    assert f"{is_missing[:, 2].sum():,} rows without a response" in notes
    assert "refitted to all rows" in notes
    score = model.score(make_lazy(frame), "y")
    assert score == pytest.approx(model.score(frame, "y"))
    assert score > pp.PursuitRegressor(4).fit(frame, "y").score(frame, "y") - 0.01
    assert_allclose(model.predict(make_lazy(frame)), model.predict(frame), atol=1e-12)


def test_values_outside_the_sample_are_imputed_and_winsorized(in_memory):
    assert not {7, 8} & set(open_source({"X": FRAME.lazy()}, 1).choose_rows(0))
    frame = FRAME.with_columns(
        FRAME["c"].clone().scatter(7, None), FRAME["y"].clone().scatter(8, 1e6)
    )
    model = pp.PursuitRegressor(3).fit(frame.lazy(), "y")
    assert model.n_wild_rows_ == 1
    assert model.preprocessing_.summary()["missing_count"][2] == 1
    assert DATA.error(model) < 1.2 * DATA.error(in_memory)


def test_several_responses_and_members():
    Y = np.c_[DATA.y, 10 - 2 * DATA.y]
    model = pp.PursuitRegressor(3, n_estimators=2).fit(da.from_array(DATA.X, (9000, 6)), Y)
    assert rmse(model.predict(DATA.X_test), np.c_[DATA.truth, 10 - 2 * DATA.truth]) < 0.025


@pytest.mark.parametrize("make_lazy", [pl.DataFrame.lazy, create_dask_frame])
def test_levels_and_classes_come_from_all_rows(make_lazy):
    rng = np.random.default_rng(0)
    colour = np.sort(rng.choice(["blue", "red"], N)).astype(object)
    probability = 1 / (1 + np.exp(1 - DATA.X[:, 0] ** 2 - (colour == "red")))
    labels = np.where(rng.random(N) < probability, "yes", "no").astype(object)
    colour[-1], labels[7] = "green", "once"
    frame = FRAME.with_columns(colour=pl.Series(colour.tolist()), y=pl.Series(labels.tolist()))
    model = pp.PursuitClassifier().fit(make_lazy(frame), "y")
    assert not {7, N - 1} & set(model.sample_rows_)
    assert model.classes_.tolist() == ["no", "once", "yes"]
    assert model.summary()["column"][-3:].to_list() == [
        f"colour={c}" for c in ("blue", "green", "red")
    ]
    assert_allclose(model.priors_, [np.mean(labels == label) for label in model.classes_])
    assert abs(model.predict_proba(make_lazy(frame))[:, 2] - probability).mean() < 0.012
    assert_array_equal(model.predict(make_lazy(frame)), model.predict(frame))


@pytest.mark.parametrize("model", [pp.PursuitRegressor(1), pp.StahelDonoho(), pp.RobustPCA(1)])
@pytest.mark.parametrize("make_lazy", [pl.DataFrame.lazy, create_dask_frame])
def test_a_refused_missing_value_is_named_by_its_row_in_the_source(model, make_lazy):
    model.set_params(missing="error")
    before = vars(model.fit(FRAME[:200].drop("y"), DATA.y[:200])).copy()
    sampled = int(open_source({"X": FRAME.lazy()}, 1).choose_rows(0)[2000])
    for row in (sampled, sampled + 1):
        incomplete = FRAME.drop("y").with_columns(FRAME["c"].clone().scatter(row, None))
        with pytest.raises(ValueError, match=f"'c' of X has a missing value .* in row {row},"):
            model.fit(make_lazy(incomplete), DATA.y)
    assert all(vars(model)[name] is value for name, value in before.items())


@pytest.mark.parametrize("make_lazy", [pl.DataFrame.lazy, create_dask_frame])
def test_bad_input_is_named(make_lazy):
    with pytest.raises(ValueError, match="y has 59999 rows; X has 60000"):
        pp.PursuitRegressor().fit(make_lazy(FRAME), DATA.y[1:])
    with pytest.raises(ValueError, match="no column 'z'"):
        pp.PursuitRegressor().fit(make_lazy(FRAME), "z")
    with pytest.raises(ValueError, match="continuous"):
        pp.PursuitClassifier().fit(make_lazy(FRAME), "y")
    with pytest.raises(ValueError, match="no rows"):
        pp.PursuitRegressor().fit(make_lazy(FRAME[:0]), "y")


@pytest.mark.parametrize(
    ("make", "method"),
    [
        (lambda: pp.ProjectionPursuit(1), "transform"),
        (pp.StahelDonoho, "decision_function"),
        (lambda: pp.PursuitDensity(n_terms=1, n_estimators=1), "score_samples"),
        (lambda: pp.RobustPCA(2), "orthogonal_distances"),
    ],
)
@pytest.mark.parametrize("make_lazy", [pl.DataFrame.lazy, create_dask_frame])
def test_other_models_fit_a_uniform_sample_and_score_every_row(make, method, make_lazy):
    X = DATA.X.copy()
    X[::100] += 60 * np.sign(X[::100]) * (1 + abs(X[1::100]))
    frame = pl.DataFrame(X, schema=NAMES)
    model = make().fit(make_lazy(frame))
    rows = model.sample_rows_
    assert abs(np.bincount(rows * 4 // N) - SAMPLE / 4).max() < 80
    expected = getattr(make().fit(frame[rows]), method)(frame)
    assert_allclose(
        getattr(model, method)(make_lazy(frame.with_columns(id=pl.lit("x")))), expected, atol=1e-9
    )
    assert len(model.outliers_) == N
    flags_new_rows = isinstance(model, pp.StahelDonoho | pp.RobustPCA)
    assert model.outliers_[np.s_[::100] if flags_new_rows else rows[rows % 100 == 0]].all()


def test_clustering_labels_every_row():
    X = DATA.X[:, :2] + 8 * (np.arange(N) % 2)[:, None]
    labels = pp.PursuitClustering(2).fit_predict(da.from_array(X, (9000, 2)))
    assert_array_equal(labels != labels[0], np.arange(N) % 2)


def test_set_output_holds_for_a_source(in_memory):
    model = pp.RobustPCA(2).set_output(transform="pandas").fit(FRAME[:300])
    pd.testing.assert_frame_equal(model.transform(FRAME.lazy()), model.transform(FRAME))


def test_two_worker_processes_give_the_answer_of_one_even_if_one_dies(client, tmp_path):
    X, y = da.from_array(DATA.X, (3000, 6)), da.from_array(DATA.y, 3000)
    with dask.config.set(scheduler="synchronous"):
        expected = pp.PursuitRegressor(3).fit(X, y).predict(X)

    def read(block, block_id):
        """Log who reads a block. Whoever reads it for the third time, in mid-fit, dies."""
        log = tmp_path / str(block_id[0])
        with log.open("a") as file:
            print(os.getpid(), file=file)
        if block_id[0] == 10 and len(log.read_text().split()) == 3:
            os._exit(1)
        return block

    with dask.config.set(scheduler=client):
        model = pp.PursuitRegressor(3).fit(X.map_blocks(read, meta=np.empty((0, 0))), y)
        assert_array_equal(model.predict(X), expected)
    readers = (tmp_path / "10").read_text().split()
    assert readers[2] not in readers[3:]
    assert len(readers) > 3
    assert len({pid for log in tmp_path.iterdir() for pid in log.read_text().split()}) >= 2


def test_a_cluster_fits_a_classifier_to_a_frame_of_parquet_files(client, tmp_path):
    frame = FRAME.with_columns(pl.col("y") > 0.5)
    create_dask_frame(frame, 5).to_parquet(tmp_path)
    expected = pp.PursuitClassifier(3).fit(frame.lazy(), "y").predict_proba(TEST)
    with dask.config.set(scheduler=client):
        model = pp.PursuitClassifier(3).fit(dd.read_parquet(tmp_path), "y")
    assert_allclose(model.predict_proba(TEST), expected, atol=1e-4)


def test_dask_is_not_needed_for_anything_else():
    code = (
        "import sys; sys.modules['dask'] = None; import polars as pl, projpursuit as pp;"
        "pp.PursuitRegressor().fit(pl.LazyFrame({'x': [1, 2, 3], 'y': [1, 2, 3]}), 'y')"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
