"""The saved form of `PursuitClustering`."""

import json
from dataclasses import asdict
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import projpursuit as pp
from projpursuit._saving.document import export_model, import_model
from tests.support.simulations import embed_in_noise, make_three_clusters

FORMAT_1_DIRECTORY = Path(__file__).parent / "format_1"
X = embed_in_noise(make_three_clusters(211), 3)
MODEL = pp.PursuitClustering(3).fit(X)


def get_bin_counts(model, *args, **options):
    return [patch.get_data().values for patch in model.plot(*args, **options).patches]


@pytest.mark.parametrize("include_rows", [False, True])
def test_a_round_trip_preserves_every_public_attribute(include_rows, tmp_path):
    pp.save(MODEL, tmp_path / "model.npz", include_training_rows=include_rows)
    loaded = pp.load(tmp_path / "model.npz")
    assert vars(loaded).keys() == vars(MODEL).keys()
    assert loaded.preprocessing_.summary().equals(MODEL.preprocessing_.summary())
    for name in vars(MODEL).keys() - {"tree_", "_split_scores", "_mixture", "preprocessing_"}:
        np.testing.assert_equal(getattr(loaded, name), getattr(MODEL, name))
    np.testing.assert_equal(list(map(asdict, loaded.tree_)), list(map(asdict, MODEL.tree_)))
    np.testing.assert_array_equal(loaded.predict(X), MODEL.labels_)
    np.testing.assert_array_equal(loaded.predict_proba(X), MODEL.predict_proba(X))
    expected = get_bin_counts(MODEL, split=1)
    assert np.sum(expected) == MODEL.tree_[1].n_rows
    np.testing.assert_array_equal(get_bin_counts(loaded, X, split=1), expected)
    if include_rows:
        np.testing.assert_array_equal(get_bin_counts(loaded, split=1), expected)
    else:
        with pytest.raises(ValueError, match="without training rows; pass X"):
            loaded.plot()


@pytest.mark.parametrize("include_rows", [False, True])
def test_per_row_floats_are_written_only_on_request(include_rows, tmp_path):
    pp.save(MODEL, tmp_path / "model.npz", include_training_rows=include_rows)
    with np.load(tmp_path / "model.npz") as archive:
        max_size = max(array.size for array in archive.values() if array.dtype.kind == "f")
    assert max_size == (len(X) if include_rows else MODEL.covariances_.size)


def test_a_split_that_no_row_reaches_is_drawn_empty():
    split = MODEL.tree_[1]
    other_rows = X[~np.isin(MODEL.labels_, split.below + split.above)]
    assert get_bin_counts(MODEL, other_rows, split=1) == []


@pytest.mark.parametrize(
    ("field", "value", "message"),
    [
        ("splits", [], "splits has length 0"),
        ("labels", [0, 1, 2, 3], "labels must take"),
        ("labels", [0, 1], "labels must take"),
        ("covariances", np.zeros((2, 3, 3)), "covariances has shape"),
        ("below", [7], "partition of one leaf"),
        ("above", [], "partition of one leaf"),
        ("means", np.zeros((2, 3)), "means has shape"),
        ("degrees_of_freedom", 0.0, "expected a positive number"),
        ("direction", np.zeros(2), "direction has shape"),
    ],
)
def test_inconsistent_state_is_rejected(field, value, message):
    document = export_model(MODEL, include_training_rows=True)
    state = document["state"]
    records = [state, state["splits"][0], state["mixture"]]
    next(record for record in records if field in record)[field] = value
    with pytest.raises(ValueError, match=message):
        import_model(document)


@pytest.mark.parametrize(("name", "p_values"), [("one_cluster", []), ("tested_split", [0.01])])
def test_format_1_files_give_their_recorded_outputs(name, p_values):
    model = pp.load(FORMAT_1_DIRECTORY / f"{name}.npz")
    expected = json.loads((FORMAT_1_DIRECTORY / f"{name}.json").read_text())
    assert model.predict(pl.DataFrame(expected["X"])).tolist() == expected["output"]
    released_columns = model.summary().drop("effect_size", "rank")
    assert released_columns.to_dict(as_series=False) == expected["summary"]
    probabilities = model.predict_proba(pl.DataFrame(expected["X"]))
    np.testing.assert_array_equal(probabilities, np.eye(model.n_clusters_)[expected["output"]])
    assert [split.p_value for split in model.tree_] == p_values
    assert np.sum(get_bin_counts(model)) == (len(model.labels_) if p_values else 0)
