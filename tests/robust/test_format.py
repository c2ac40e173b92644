import json
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import clone

import projpursuit as pp
from projpursuit._saving.document import export_model, import_model
from tests.robust.variants import MODELS, compute_outputs, create_training_data

SAVED_DIRECTORY = Path(__file__).parent / "saved"
X, LABELS = create_training_data()
ALL_MODELS = MODELS | {"stahel_donoho": pp.StahelDonoho(), "detector": pp.OutlierDetector()}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.npz"


def fit_model(name):
    return clone(ALL_MODELS[name]).fit(X, LABELS)


def save_and_load(model, path, **options):
    pp.save(model, path, **options)
    return pp.load(path)


def get_fitted_attributes(model):
    attributes = {name: value for name, value in vars(model).items() if name.endswith("_")}
    inputs = export_model(model, include_training_rows=False)["input"]
    return attributes | {"preprocessing_": inputs}


def get_plot_coordinates(ax):
    points = [collection.get_offsets().ravel() for collection in ax.collections]
    coordinates = np.concatenate(points + [p.get_path().vertices.ravel() for p in ax.patches])
    assert len(coordinates) > 20
    return coordinates


@pytest.mark.parametrize("name", ALL_MODELS)
def test_round_trip_with_rows_preserves_everything(name, path):
    model = fit_model(name)
    loaded = save_and_load(model, path, include_training_rows=True)
    np.testing.assert_equal(get_fitted_attributes(loaded), get_fitted_attributes(model))
    assert compute_outputs(loaded) == compute_outputs(model)
    np.testing.assert_equal(get_plot_coordinates(loaded.plot()), get_plot_coordinates(model.plot()))


@pytest.mark.parametrize("name", ALL_MODELS)
def test_round_trip_without_rows_predicts_and_plots_given_rows(name, path):
    model = fit_model(name)
    loaded = save_and_load(model, path)
    np.testing.assert_equal(get_fitted_attributes(loaded), get_fitted_attributes(model))
    assert loaded.summary().equals(model.summary())
    assert compute_outputs(save_and_load(loaded, path)) == compute_outputs(loaded)
    with pytest.raises(ValueError, match="plot needs X"):
        loaded.plot()
    ax = loaded.plot(X, LABELS) if name == "three_classes" else loaded.plot(X)
    np.testing.assert_allclose(get_plot_coordinates(ax), get_plot_coordinates(model.plot()))
    assert compute_outputs(loaded) == compute_outputs(model)


def test_discriminant_plot_defaults_to_the_predicted_classes():
    model = fit_model("three_classes")
    expected = get_plot_coordinates(model.plot(X, model.predict(X), split=2))
    np.testing.assert_equal(get_plot_coordinates(model.plot(X, split=2)), expected)
    with pytest.raises(ValueError, match="no row to plot"):
        model.plot(X, ["other"] * len(X))


@pytest.mark.parametrize("name", ALL_MODELS)
@pytest.mark.parametrize("include_rows", [False, True])
def test_per_row_floats_are_written_only_on_request(name, include_rows, path):
    pp.save(fit_model(name), path, include_training_rows=include_rows)
    with np.load(path) as archive:
        shapes = [array.shape for array in archive.values() if array.dtype.kind == "f"]
    assert any(len(X) in shape for shape in shapes) == include_rows


def test_directions_and_medians_reveal_no_row():
    rows = np.random.default_rng(0).normal(size=(201, 10))
    model = pp.StahelDonoho().fit(rows)
    state = export_model(model, include_training_rows=True)["state"]
    assert state["reference"] is None
    record, scoring = state["reference_summary"], state["scoring"]
    # A direction `a` through the row `x` satisfies `covariance @ a = x - mean`.
    directions = record["directions"] / scoring["column_scales"]
    estimates, offsets = directions @ model.covariance_, rows - model.location_
    cosines = (estimates / np.linalg.norm(estimates, axis=1)[:, None]) @ offsets.T
    assert np.abs(cosines / np.linalg.norm(offsets, axis=1)).max() < 0.99
    # The median of an odd number of projections is the projection of one row.
    projections = directions @ (rows - scoring["column_centers"]).T
    assert np.abs(projections - record["spreads"][:, :1]).min() > 1e-12


@pytest.mark.parametrize("column_count", [1, 2, 5, 20])
@pytest.mark.parametrize("skew_adjusted", [False, True])
def test_a_default_file_gives_identical_outlyingness(column_count, skew_adjusted, path):
    rng = np.random.default_rng(0)
    rows = rng.gamma(3, size=(2000, column_count)) @ rng.normal(size=(column_count, column_count))
    model = pp.StahelDonoho(skew_adjusted=skew_adjusted).fit(rows[:1000])
    loaded, new_rows = save_and_load(model, path), rows[1000:]
    np.testing.assert_equal(loaded.depth(new_rows), model.depth(new_rows))
    assert loaded.explain(new_rows).equals(model.explain(new_rows))
    assert loaded.outlyingness([loaded.location_])[0] < 1


def test_loading_warns_if_a_format_1_model_has_lost_its_rows(path):
    pp.save(pp.load(SAVED_DIRECTORY / "skew_adjusted.npz"), path)
    with pytest.warns(UserWarning, match="include_training_rows=True") as records:
        pp.load(path)
    assert records[0].filename == __file__


@pytest.mark.parametrize("name", MODELS)
def test_format_1_files_keep_their_outputs_and_rows(name, path):
    migrated = pp.load(SAVED_DIRECTORY / f"{name}.npz")
    expected = json.loads((SAVED_DIRECTORY / f"{name}.json").read_text())
    for model in migrated, save_and_load(migrated, path, include_training_rows=True):
        outputs = compute_outputs(model)
        for method, values in expected.items():
            assert outputs[method] == values or np.allclose(outputs[method], values, rtol=1e-9)
        ax = model.plot(X, LABELS) if name == "three_classes" else model.plot(X)
        np.testing.assert_allclose(get_plot_coordinates(model.plot()), get_plot_coordinates(ax))


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("stahel_donoho", {"reference_summary": None}, "is required"),
        *(
            (
                "stahel_donoho",
                {"reference_summary": {"directions": np.ones((n, 4)), "spreads": np.zeros((n, 3))}},
                message,
            )
            for n, message in [(0, "is empty"), (2**14 - 1, "positive"), (2**14, "the limit is")]
        ),
        ("raw_pca", {"scales": -np.ones(3)}, "non-negative"),
        ("raw_pca", {"scales": np.ones(2)}, "has shape"),
        ("three_classes", {"classes": np.arange(2)}, "3 splits for 2 classes"),
        ("named_blocks", {"links": np.array([[0, 1], [1, 3]])}, r"links must be in \[0, 3\)"),
        ("named_blocks", {"block_columns": np.arange(-1, 3)}, "block_columns must be"),
        ("named_blocks", {"block_sizes": np.array([2, 2, 1])}, "sum to 4"),
        ("named_blocks", {"stop_reason": "unknown"}, "stop_reason"),
    ],
)
def test_inconsistent_state_is_rejected(name, changes, message):
    document = export_model(fit_model(name), include_training_rows=False)
    document["state"] |= changes
    with pytest.raises(ValueError, match=message):
        import_model(document)
