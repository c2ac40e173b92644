"""Saved regressors and classifiers: round trips, absence of rows, validation and migration."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from polars.testing import assert_frame_equal
from sklearn.base import clone, is_classifier

import projpursuit as pp
from projpursuit._saving.document import export_model, import_model

ROW_COUNT = 263
X = np.random.default_rng(0).normal(size=(ROW_COUNT, 3))
Y = np.sin(X[:, 0]) + X[:, 1] ** 2 + 0.1 * np.random.default_rng(1).normal(size=ROW_COUNT)
LABELS = np.array(["low", "middle", "high"])[np.digitize(Y, [0, 1.5])]
CASES = {
    "default": (pp.PursuitRegressor(), Y),
    "constant": (pp.PursuitRegressor(0), Y),
    "average": (pp.PursuitRegressor(2, n_estimators=2), np.c_[Y, X[:, 2]]),
    "huber": (pp.PursuitRegressor(1, loss="huber", smoother="running_lines"), Y),
    "fixed_directions": (pp.PursuitRegressor(directions=np.eye(3)), Y),
    "binary": (pp.PursuitClassifier(2, loss="squared_error"), Y > 1),
    "multiclass": (pp.PursuitClassifier(priors=[1, 2, 3], cost_matrix=np.tri(3, k=-1)), LABELS),
}
FORMAT_1_DIRECTORIES = [
    Path(__file__).parent / "format_1",
    Path(__file__).parents[1] / "saving" / "saved" / "format_1",
]
FORMAT_1_PATHS = [
    path
    for directory in FORMAT_1_DIRECTORIES
    for pattern in ("PursuitRegressor*.npz", "PursuitClassifier*.npz")
    for path in sorted(directory.glob(pattern))
]


def fit_case(name):
    model, y = CASES[name]
    return clone(model).fit(X, y, sample_weight=1 + np.arange(ROW_COUNT) % 2)


def save_and_load(model, directory, **options):
    pp.save(model, directory / "model.npz", **options)
    return pp.load(directory / "model.npz", type(model))


def get_plotted_points(ax):
    return np.asarray(ax.collections[0].get_offsets())


@pytest.mark.parametrize("include_rows", [False, True])
@pytest.mark.parametrize("name", CASES)
def test_round_trip_keeps_every_output(name, include_rows, tmp_path):
    model = fit_case(name)
    loaded = save_and_load(model, tmp_path, include_training_rows=include_rows)
    assert vars(loaded).keys() == vars(model).keys()
    for attribute in (key for key in vars(model) if key.endswith("_") and key != "preprocessing_"):
        assert_array_equal(getattr(loaded, attribute), getattr(model, attribute))
    assert_frame_equal(loaded.preprocessing_.summary(), model.preprocessing_.summary())
    method = "predict_proba" if is_classifier(model) else "predict_interval"
    for method_name in ("predict", "transform", method):
        assert_array_equal(getattr(loaded, method_name)(X), getattr(model, method_name)(X))
    assert_frame_equal(loaded.summary(), model.summary(), check_exact=True)
    assert repr(loaded.path_) == repr(model.path_)
    assert_array_equal(loaded.path_[-1].predict(X), model.path_[-1].predict(X))
    assert_array_equal(loaded.estimators_[-1].predict(X), model.estimators_[-1].predict(X))


@pytest.mark.parametrize("name", CASES)
def test_rows_are_written_only_on_request(name, tmp_path):
    model = fit_case(name)
    for include_rows in (False, True):
        pp.save(model, tmp_path / "model.npz", include_training_rows=include_rows)
        with np.load(tmp_path / "model.npz") as archive:
            arrays = [array for array in archive.values() if array.dtype.kind == "f"]
        assert any(ROW_COUNT in array.shape for array in arrays) == include_rows
        # The imputer's column medians and ranges are summaries, but equal single values.
        arrays = [a for a in arrays if not np.array_equal(a, model.preprocessing_._imputer[0])]
        assert any(np.isin(np.c_[X, Y], array).any() for array in arrays) == include_rows


def test_intervals_of_varying_width_are_exact_at_every_coverage(tmp_path):
    expected = fit_case("default")
    loaded = save_and_load(save_and_load(fit_case("default"), tmp_path), tmp_path)
    for coverage in (0.683, 0.975, *np.arange(1, 100, 7) / 100):
        assert_array_equal(
            loaded.predict_interval(X, coverage), expected.predict_interval(X, coverage)
        )
    with pytest.raises(ValueError, match="at least 999 rows, and there are 263"):
        loaded.predict_interval(X[:1], 0.999)


def test_one_width_is_exact_at_tabulated_coverages_and_conservative_elsewhere(tmp_path):
    expected = pp.PursuitRegressor(1).fit(X, Y).calibrate(X[:199], Y[:199])
    loaded = save_and_load(save_and_load(expected, tmp_path), tmp_path)
    for coverage in (0.975, 0.995, *np.arange(10, 100) / 100):
        assert_array_equal(
            loaded.predict_interval(X[:1], coverage), expected.predict_interval(X[:1], coverage)
        )
    upper = loaded.predict_interval(X[:1], 0.683)[1]
    assert expected.predict_interval(X[:1], 0.683)[1] < upper
    assert upper == expected.predict_interval(X[:1], 0.69)[1]
    with_rows = save_and_load(expected, tmp_path, include_training_rows=True)
    assert with_rows.predict_interval(X[:1], 0.683) == expected.predict_interval(X[:1], 0.683)


@pytest.mark.parametrize("error_count", [4, 9, 20, 99, 199])
def test_quantile_table_holds_at_most_half_the_errors(error_count, tmp_path):
    model = pp.PursuitRegressor(1).fit(X, Y).calibrate(X[:error_count], Y[:error_count])
    table = export_model(model, include_training_rows=False)["state"]["error_quantiles"]
    assert len(table["values"]) <= (error_count + 1) // 2
    assert_array_equal(
        save_and_load(model, tmp_path).predict_interval(X, 0.8), model.predict_interval(X, 0.8)
    )


def test_model_without_intervals_is_saved_and_can_be_calibrated(tmp_path):
    # The fold that holds out row 0 is constant along the second direction.
    x = np.c_[X[:, 0], np.arange(ROW_COUNT) == 0]
    loaded = save_and_load(pp.PursuitRegressor(directions=np.eye(2)).fit(x, Y), tmp_path)
    with pytest.raises(ValueError, match="call calibrate"):
        loaded.predict_interval(x)
    lower, upper = loaded.calibrate(x[:199], Y[:199]).predict_interval(x[:199])
    assert np.mean((lower <= Y[:199]) & (upper >= Y[:199])) == pytest.approx(0.9, abs=0.01)


@pytest.mark.parametrize("name", ["default", "average", "binary", "multiclass"])
def test_plot_takes_rows_if_the_file_has_none(name, tmp_path):
    model, y = fit_case(name), CASES[name][1]
    expected = get_plotted_points(model.plot(0))
    with_rows = save_and_load(model, tmp_path, include_training_rows=True)
    assert_array_equal(get_plotted_points(with_rows.plot(0)), expected)
    loaded = save_and_load(model, tmp_path)
    assert_allclose(get_plotted_points(loaded.plot(0, X=X, y=y)), expected, atol=1e-12)
    assert_allclose(get_plotted_points(loaded.plot(0, X=X))[:, 0], expected[:, 0], atol=1e-12)
    ax = loaded.plot(0)
    assert not ax.collections
    grid, curve = ax.lines[0].get_data()
    assert_array_equal(curve, model.ridge_functions_[0](grid))


def test_plot_validates_its_rows():
    frame = pl.DataFrame(X, list("abc")).with_columns(label=pl.Series(LABELS))
    model = pp.PursuitClassifier(1).fit(frame, "label")
    expected = get_plotted_points(model.plot())[:1]
    assert_allclose(get_plotted_points(model.plot(X=frame[:2], y="label"))[:1], expected)
    with pytest.raises(ValueError, match="y was passed without X"):
        model.plot(y=LABELS)
    with pytest.raises(ValueError, match="'other', which is not in classes_"):
        model.plot(X=frame.drop("label")[:2], y=["low", "other"])


@pytest.mark.parametrize(
    ("name", "path", "corrupt"),
    [
        ("average", ["members"], lambda members: []),
        ("average", ["members", 0, "term_count"], lambda count: -1),
        ("average", ["members", 0, "term_count"], lambda count: 4),
        ("average", ["members", 0, "term_importances"], lambda values: values[:1]),
        ("average", ["members", 0, "coefficients"], lambda values: values[:, :3]),
        ("average", ["members", 0, "coefficients"], lambda values: values[:, :5]),
        ("average", ["members", 0, "knot_ranges"], lambda values: values[:, ::-1]),
        ("average", ["members", 0, "knot_ranges"], lambda values: values * np.inf),
        ("average", ["has_vector_response"], lambda flag: True),
        ("average", ["fit_options", "seed"], lambda seed: -1),
        ("average", ["fit_options", "response_weights"], lambda weights: np.ones(3)),
        ("average", ["training_rows", "y"], lambda values: values[:, :1]),
        ("average", ["training_rows", "weights"], lambda values: -values),
        ("average", ["interval_models"], lambda models: models[:1]),
        ("average", ["interval_models", 0, "scale_models", 0, "center"], lambda values: values[:1]),
        ("multiclass", ["prior_ratios"], lambda ratios: 0 * ratios),
    ],
)
def test_inconsistent_state_is_rejected(name, path, corrupt):
    document = export_model(fit_case(name), include_training_rows=path[0] == "training_rows")
    record = document["state"]
    for key in path[:-1]:
        record = record[key]
    record[path[-1]] = corrupt(record[path[-1]])
    with pytest.raises(ValueError, match=f"{path[0]}|{path[-1]}"):
        import_model(document)


def test_nan_directions_give_nan_predictions():
    document = export_model(fit_case("default"), include_training_rows=False)
    document["state"]["members"][0]["directions"] *= np.nan
    assert np.isnan(import_model(document).predict(X)).all()


@pytest.mark.parametrize("path", FORMAT_1_PATHS, ids=lambda path: path.stem)
def test_format_1_keeps_its_outputs_and_rows(path, tmp_path):
    model = pp.load(path)
    assert (model.missing, model.column_transform) == ("error", None)
    frame = pl.DataFrame(
        {name: 2 * np.sin(np.arange(5) * (3 + i)) for i, name in enumerate("abcd")}
    )
    assert len(get_plotted_points(model.plot())) == 80
    for loaded in (model, save_and_load(model, tmp_path)):
        for method, expected in json.loads(path.with_suffix(".json").read_text()).items():
            actual = np.asarray(getattr(loaded, method)(frame))
            if actual.dtype.kind == "f":
                assert_allclose(actual, expected, rtol=1e-6, atol=1e-9)
            else:
                assert actual.tolist() == expected


@pytest.mark.parametrize("change", [{"ranks": np.s_[::-1]}, {"values": np.s_[:, :1]}])
def test_inconsistent_error_quantiles_are_rejected(change):
    responses = np.c_[Y, X[:, 2]]
    model = pp.PursuitRegressor(1).fit(X, responses).calibrate(X[:99], responses[:99])
    document = export_model(model, include_training_rows=False)
    table = document["state"]["error_quantiles"]
    table.update({name: table[name][selection] for name, selection in change.items()})
    with pytest.raises(ValueError, match="error_quantiles"):
        import_model(document)
