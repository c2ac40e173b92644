"""Saved `PursuitDensity` models: round trips, absence of rows, validation and format 1."""

import json
from copy import deepcopy
from functools import cache
from pathlib import Path

import numpy as np
import pytest

import projpursuit as pp
from projpursuit._saving.document import export_model, import_model

FORMAT_1_DIRECTORY = Path(__file__).parent / "format_1"
ROW_COUNT = 397
X = np.random.default_rng(0).exponential(size=(ROW_COUNT, 3))
X[0] = [300.5, -200.25, 100.125]
WEIGHTS = np.random.default_rng(1).uniform(1, 2, ROW_COUNT)
VARIANTS = {
    "gaussianize": {"n_terms": 3, "n_estimators": 2},
    "synthetic": {"method": "synthetic", "n_terms": 2, "start": "t", "n_estimators": 1},
    "analytic": {"method": "analytic", "directions": np.eye(3)},
    "product": {"method": "product"},
    "no_terms": {"n_terms": 0},
}


@cache
def fit_variant(name, missing="impute"):
    return pp.PursuitDensity(**VARIANTS[name], missing=missing).fit(X, sample_weight=WEIGHTS)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.npz"


def save_and_load(model, path, *, include_training_rows=False):
    pp.save(model, path, include_training_rows=include_training_rows)
    return pp.load(path, pp.PursuitDensity)


def get_legend_labels(ax):
    return [text.get_text() for text in ax.get_legend().texts]


@pytest.mark.parametrize("include_training_rows", [False, True])
@pytest.mark.parametrize("name", VARIANTS)
def test_round_trip_preserves_every_output(name, include_training_rows, path):
    model = fit_variant(name)
    loaded = save_and_load(model, path, include_training_rows=include_training_rows)
    loaded = save_and_load(loaded, path, include_training_rows=True)
    np.testing.assert_array_equal(loaded.score_samples(X), model.score_samples(X))
    np.testing.assert_array_equal(loaded.sample(20), model.sample(20))
    for index in range(len(model.estimators_)):
        assert loaded.summary(index).equals(model.summary(index))
    assert vars(loaded).keys() == vars(model).keys()
    assert loaded.preprocessing_.summary().equals(model.preprocessing_.summary())
    for attribute in vars(model).keys() - {"estimators_", "preprocessing_"}:
        if attribute.endswith("_"):
            np.testing.assert_equal(getattr(loaded, attribute), getattr(model, attribute))
    expected_labels = ["data", "model", "outlier"] if include_training_rows else ["model"]
    assert get_legend_labels(loaded.plot()) == expected_labels


def test_model_without_rows_plots_its_marginals_and_accepts_rows(path):
    model = fit_variant("gaussianize")
    loaded = save_and_load(model, path)
    ax = loaded.plot()
    assert (len(ax.lines), len(ax.patches)) == (3, 0)
    assert all(np.ptp(line.get_ydata()) == pytest.approx(0.9, abs=0.02) for line in ax.lines)
    for actual, expected in zip(loaded.plot(X).patches, model.plot(X).patches, strict=True):
        np.testing.assert_array_equal(actual.get_data().values, expected.get_data().values)


def test_refit_replaces_the_saved_gains(path):
    loaded = save_and_load(fit_variant("gaussianize"), path).fit(X[:200])
    expected = pp.PursuitDensity(**VARIANTS["gaussianize"]).fit(X[:200])
    assert loaded.summary().equals(expected.summary())


@pytest.mark.parametrize("include_training_rows", [False, True])
@pytest.mark.parametrize("name", VARIANTS)
def test_file_holds_row_values_only_on_request(name, include_training_rows, path):
    pp.save(fit_variant(name, "error"), path, include_training_rows=include_training_rows)
    with np.load(path) as archive:
        arrays = [array for array in archive.values() if array.dtype.kind == "f"]
    assert any(ROW_COUNT in array.shape for array in arrays) == include_training_rows
    assert any(np.isin(X, array).any() for array in arrays) == include_training_rows


def test_imputer_saves_only_the_median_and_the_range_of_each_column(path):
    pp.save(fit_variant("gaussianize"), path)
    with np.load(path) as archive:
        values = [array.ravel() for array in archive.values() if array.dtype.kind == "f"]
    is_saved = np.isin(X, np.concatenate(values))
    assert is_saved.sum(axis=0).max() <= 3
    assert not is_saved[0].any()


@pytest.mark.parametrize("name", ["synthetic", "analytic"])
def test_curve_grids_do_not_encode_the_extreme_projections(name):
    [member] = export_model(fit_variant(name), include_training_rows=False)["state"]["members"]
    offsets = member["curve_origins"] / member["curve_steps"]
    np.testing.assert_allclose(offsets, offsets.round(), atol=1e-9)


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("gaussianize", {"center": [0, np.nan, 0]}, "center must be finite"),
        ("gaussianize", {"scale": [1, 0, 1]}, "scale must be positive"),
        ("gaussianize", {"whitening": np.ones((3, 3))}, "singular"),
        ("gaussianize", {"directions": np.zeros((3, 0))}, "0 columns; expected 1 to 3"),
        ("gaussianize", {"directions": np.eye(3, 4)}, "4 columns; expected 1 to 3"),
        ("gaussianize", {"directions": np.ones((3, 3))}, "unit rows"),
        ("gaussianize", {"curve_steps": [1, -1, 1]}, "curve_steps must be positive"),
        ("gaussianize", {"curve_lengths": [3, 3, 3]}, "sum to"),
        ("gaussianize", {"curve_lengths": [2, 3, 4], "curve_coefficients": range(9)}, "at least 3"),
        ("gaussianize", {"radial_map": [0, 0]}, "s > 0"),
        ("gaussianize", {"radial_map": None}, "exactly one"),
        ("synthetic", {"radial_map": [0, 1]}, "exactly one"),
        ("synthetic", {"start": "cauchy"}, "members.start"),
        ("synthetic", {"log_integrals": None}, "3 values"),
        ("synthetic", {"log_integrals": [0, 0]}, "3 values"),
    ],
)
def test_inconsistent_member_raises_value_error(name, changes, message):
    document = export_model(fit_variant(name), include_training_rows=False)
    document["state"]["members"][0] |= changes
    with pytest.raises(ValueError, match=message):
        import_model(document)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"members": [], "term_gains": None}, "nonempty"),
        ({"term_gains": None}, "both missing"),
        ({"term_gains": np.zeros((2, 4))}, "shape"),
        ({"stop_reason": "unknown"}, "stop_reason"),
        ({"training_rows": {"values": X[:1], "weights": [0], "is_outlier": [False]}}, "positive"),
        ({"training_rows": {"values": X[:1], "weights": [1], "is_outlier": [True]}}, "outlier"),
    ],
)
def test_inconsistent_state_raises_value_error(changes, message):
    document = export_model(fit_variant("gaussianize"), include_training_rows=False)
    document["state"] |= changes
    with pytest.raises(ValueError, match=message):
        import_model(document)


def test_overflowing_factors_do_not_panic_in_the_sampler():
    document = deepcopy(export_model(fit_variant("synthetic"), include_training_rows=False))
    document["state"]["members"][0]["curve_coefficients"][::2] = 1.7e308
    assert import_model(document).sample(5).shape == (5, 3)


@pytest.mark.parametrize("name", ["analytic_t", "no_terms", "product_weighted"])
def test_format_1_file_gives_its_recorded_outputs(name, path):
    expected = json.loads((FORMAT_1_DIRECTORY / f"{name}.json").read_text())
    model = pp.load(FORMAT_1_DIRECTORY / f"{name}.npz")
    assert get_legend_labels(model.plot()) == ["data", "model", "outlier"]
    for loaded in (model, save_and_load(model, path)):
        np.testing.assert_allclose(loaded.score_samples(expected["X"]), expected["scores"], 1e-6)
        np.testing.assert_allclose(loaded.summary()["gain"], expected["gains"], atol=1e-8)
        np.testing.assert_array_equal(np.flatnonzero(loaded.outliers_), expected["outliers"])
        np.testing.assert_array_equal(loaded.path_, expected["path"])
        np.testing.assert_array_equal(loaded.resolution_, expected["resolution"])
        assert loaded.stop_reason_ == expected["stop_reason"]
