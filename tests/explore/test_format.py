"""The saved form of `ProjectionPursuit`."""

import json
from dataclasses import asdict
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import projpursuit as pp
from projpursuit._input import source
from projpursuit._saving.document import export_model, import_model

FORMAT_1_DIRECTORY = Path(__file__).parent / "format_1"
X = np.random.default_rng(0).uniform(size=(157, 4))
X[3, 1] = 1e4
MODEL = pp.ProjectionPursuit(n_views=3).fit(X)


def get_plotted_points(model, *args, **options):
    return np.asarray(model.plot(*args, **options).collections[0].get_offsets())


@pytest.mark.parametrize("include_rows", [False, True])
def test_a_round_trip_preserves_every_public_attribute(include_rows, tmp_path):
    pp.save(MODEL, tmp_path / "model.npz", include_training_rows=include_rows)
    loaded = pp.load(tmp_path / "model.npz")
    assert vars(loaded).keys() == vars(MODEL).keys()
    assert loaded.preprocessing_.summary().equals(MODEL.preprocessing_.summary())
    for name in vars(MODEL).keys() - {"views_", "_row_scores", "_plotted_rows", "preprocessing_"}:
        np.testing.assert_equal(getattr(loaded, name), getattr(MODEL, name))
    np.testing.assert_equal(list(map(asdict, loaded.views_)), list(map(asdict, MODEL.views_)))
    np.testing.assert_array_equal(get_plotted_points(loaded, X), MODEL.transform(X))
    if include_rows:
        expected = (np.delete(X, 3, axis=0) - MODEL.center_) @ MODEL.views_[1].components.T
        np.testing.assert_allclose(get_plotted_points(loaded, view=1), expected, atol=1e-12)
    else:
        with pytest.raises(ValueError, match="without training rows; pass X"):
            loaded.plot()


@pytest.mark.parametrize("include_rows", [False, True])
def test_per_row_arrays_are_written_only_on_request(include_rows, tmp_path):
    pp.save(MODEL, tmp_path / "model.npz", include_training_rows=include_rows)
    with np.load(tmp_path / "model.npz") as archive:
        assert any(len(X) in array.shape for array in archive.values()) == include_rows


def test_a_model_fitted_on_a_sample_plots_the_sampled_inliers(monkeypatch, tmp_path):
    monkeypatch.setattr(source, "MAX_WHOLE_VALUES", 400)
    model = pp.ProjectionPursuit().fit(pl.LazyFrame(X, list("abcd")))
    pp.save(model, tmp_path / "model.npz", include_training_rows=True)
    assert len(model.sample_rows_) < len(X)
    rows = model.sample_rows_[~model.outliers_[model.sample_rows_]]
    expected = (X[rows] - model.center_) @ model.components_.T
    points = get_plotted_points(pp.load(tmp_path / "model.npz"))
    np.testing.assert_allclose(points, expected, atol=1e-12)


@pytest.mark.parametrize(
    ("field", "value", "message"),
    [
        ("views", [], "axis counts"),
        ("n_components", 3, "n_components is 3"),
        ("outlier_rows", [len(X)], "outlier_rows has an index outside"),
        ("outlier_rows", [-1], "outlier_rows has an index outside"),
        ("row_scores", np.zeros((len(X), 1)), "row_scores has shape"),
        ("center", np.zeros(5), "center has shape"),
        ("stop_reason", "unknown", "stop_reason must be one of"),
        ("component_values", np.zeros(1), "component_values has length 1"),
    ],
)
def test_inconsistent_state_is_rejected(field, value, message):
    document = export_model(MODEL, include_training_rows=True)
    state = document["state"]
    (state if field in state else state["views"][0])[field] = value
    with pytest.raises(ValueError, match=message):
        import_model(document)


@pytest.mark.parametrize("name", ["no_components", "text_column"])
def test_format_1_files_give_their_recorded_outputs(name):
    model = pp.load(FORMAT_1_DIRECTORY / f"{name}.npz")
    expected = json.loads((FORMAT_1_DIRECTORY / f"{name}.json").read_text())
    np.testing.assert_allclose(model.transform(pl.DataFrame(expected["X"])), expected["output"])
    assert model.summary().to_dict(as_series=False) == expected["summary"]
    assert np.flatnonzero(model.outliers_).tolist() == ([7] if name == "no_components" else [])
    assert model.plot().patches[0].get_data().values.sum() == np.sum(~model.outliers_)


def test_a_format_1_file_keeps_its_row_scores():
    path = Path(__file__).parents[1] / "saving" / "saved" / "format_1" / "ProjectionPursuit.npz"
    with np.load(path) as archive:
        row_scores = archive["0"]
    np.testing.assert_array_equal(get_plotted_points(pp.load(path), view=1), row_scores[:, 2:])
