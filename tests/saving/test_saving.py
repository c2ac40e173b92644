import io
import json
import os
import pickle
import zipfile
from datetime import date
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import config_context
from sklearn.base import clone

import projpursuit as pp
from projpursuit._base import Estimator
from projpursuit._saving.archive import read_archive, write_archive
from tests.saving.saved_models import MODELS, compute_outputs, fit_model, make_training_data

SAVED_FILES = sorted((Path(__file__).parent / "saved").glob("*/*.npz"))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.npz"


@pytest.fixture
def saved(path):
    pp.save(fit_model("ProjectionPursuit"), path)
    return path


def test_every_estimator_is_covered():
    public = (getattr(pp, name) for name in pp.__all__)
    estimators = {kind for kind in public if isinstance(kind, type) and issubclass(kind, Estimator)}
    assert estimators == {type(model) for model in MODELS.values()}


@pytest.mark.parametrize("name", MODELS)
def test_a_loaded_or_unpickled_model_gives_the_same_outputs(name, path):
    model = fit_model(name)
    pp.save(model, path, include_training_rows=True)
    with np.load(path, allow_pickle=False) as archive:
        assert all(archive[key].dtype != object for key in archive)
    expected = compute_outputs(model)
    for copy in pp.load(path, type(model)), pickle.loads(pickle.dumps(model)):
        assert repr(copy) == repr(model)
        np.testing.assert_equal(compute_outputs(copy), expected)
        assert copy.summary().equals(model.summary())
        assert copy.preprocessing_.summary().equals(model.preprocessing_.summary())


@pytest.mark.parametrize("file", SAVED_FILES, ids=lambda file: f"{file.parent.name}/{file.stem}")
def test_files_of_every_format_give_their_recorded_outputs(file):
    model = pp.load(file)
    outputs = compute_outputs(model)
    for method, expected in json.loads(file.with_suffix(".json").read_text()).items():
        if np.asarray(expected).dtype.kind == "f":
            np.testing.assert_allclose(outputs[method], expected, rtol=1e-6, atol=1e-8)
        else:
            assert outputs[method] == expected
    assert model.summary().height > 0
    if file.parent.name == "format_1":
        assert model.plot() is not None
        assert model.missing == "error"


@pytest.mark.parametrize(
    "labels",
    [
        ["</script>", "é$\0"],
        [True, False],
        [date(2020, 1, 1), date(2021, 1, 1)],
        [Decimal("0.1"), Decimal("0.2")],
        [pd.Interval(0.0, 1.5), pd.Interval(1.5, 3.0)],
        list(pd.period_range("2020", periods=2, freq="M")),
        list(pd.date_range("2020", periods=2, tz="UTC")),
        np.array(["2020-01-01", "2021-01-01"], "datetime64[D]"),
    ],
)
def test_labels_keep_their_type(labels, path):
    X, y = make_training_data()
    y = [labels[int(value > 0)] for value in y]
    model = pp.PursuitDiscriminant().fit(X, y)
    pp.save(model, path)
    before, after = model.predict(X), pp.load(path).predict(X)
    assert (before.dtype, before.tolist()) == (after.dtype, after.tolist())


@pytest.mark.parametrize("make", [np.random.default_rng, np.random.RandomState])
def test_an_unfitted_model_keeps_its_options_and_its_generator(make, path):
    model = pp.ProjectionPursuit(1, index=pp.indices.Cumulant(3), random_state=make(5))
    pp.save(model.set_output(transform="polars"), path)
    X = make_training_data()[0]
    assert pp.load(path).fit_transform(X).equals(clone(model).fit_transform(X))


def test_options_given_as_frames_are_kept(path):
    X, y = make_training_data()
    model = pp.PursuitRegressor(directions=pl.DataFrame(np.eye(4)[:2], X.columns)).fit(X, y)
    pp.save(model, path)
    assert np.array_equal(clone(pp.load(path)).fit(X, y).predict(X), model.predict(X))


def test_what_cannot_be_saved_is_named_and_the_old_file_stays(saved):
    class Subclass(pp.StahelDonoho):
        pass

    before = saved.read_bytes()
    with pytest.raises(TypeError, match=r"ProjectionPursuit\.index is a Python function"):
        pp.save(pp.ProjectionPursuit(index=np.var), saved)
    with pytest.raises(TypeError, match="Subclass"):
        pp.save(Subclass(), saved)
    with pytest.raises(TypeError, match="takes an estimator"):
        pp.save(saved, pp.StahelDonoho())
    assert saved.read_bytes() == before


def test_a_failed_write_leaves_the_old_file_and_nothing_else(saved, monkeypatch):
    def raise_disk_full(file, **arrays):
        file.write(b"PK half")
        raise OSError("no space left")

    before = saved.read_bytes()
    monkeypatch.setattr(np, "savez", raise_disk_full)
    with pytest.raises(OSError, match="no space"):
        pp.save(pp.StahelDonoho(), saved)
    assert [file.read_bytes() for file in saved.parent.iterdir()] == [before]


def test_a_truncated_file_is_refused(saved):
    content = saved.read_bytes()
    for length in np.linspace(2, len(content) - 1, 40).astype(int):
        saved.write_bytes(content[:length])
        with pytest.raises(ValueError, match="damaged or truncated"):
            pp.load(saved)


def test_a_changed_byte_is_refused_or_harmless(saved):
    content, expected = saved.read_bytes(), compute_outputs(pp.load(saved))
    rng, refused = np.random.default_rng(0), 0
    for position in rng.integers(len(content), size=200):
        changed = bytearray(content)
        changed[position] ^= 1 << rng.integers(8)
        saved.write_bytes(changed)
        try:
            model = pp.load(saved)
        except ValueError:
            refused += 1
        else:
            np.testing.assert_equal(compute_outputs(model), expected)
    assert refused > 100


def rewrite_header(path, change):
    with np.load(path) as archive:
        arrays = dict(archive)
    header = json.loads(arrays["header"].tobytes())
    change(header)
    np.savez(path, **arrays | {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)})


def test_a_newer_format_asks_for_an_upgrade(saved):
    rewrite_header(saved, lambda header: header.update(version=3, model={"unheard of": 1}))
    with pytest.raises(ValueError, match=r"format 3.*upgrade"):
        pp.load(saved)


def test_only_listed_classes_are_instantiated(saved):
    rewrite_header(
        saved, lambda header: header.update(version=1, model={"object": ["pathlib:Path", {}]})
    )
    with pytest.raises(ValueError, match="damaged"):
        pp.load(saved)


def test_foreign_files_are_refused(saved):
    with pytest.raises(TypeError, match="holds a ProjectionPursuit, not a RobustPCA"):
        pp.load(saved, pp.RobustPCA)
    arrays, archive = io.BytesIO(), io.BytesIO()
    np.savez(arrays, x=np.arange(3))
    with zipfile.ZipFile(archive, "w") as file:
        file.writestr("notes.txt", "hello")
    for content in b"", pickle.dumps(pp.StahelDonoho()), arrays.getvalue(), archive.getvalue():
        saved.write_bytes(content)
        with pytest.raises(ValueError, match="is not a saved projpursuit model"):
            pp.load(saved)
    with pytest.raises(FileNotFoundError):
        pp.load(saved.with_name("absent"))


def test_an_edited_array_or_header_fails_the_checksum(saved):
    with np.load(saved) as archive:
        arrays = dict(archive)
    np.savez(saved, **arrays | {"0": arrays["0"] + 1})
    with pytest.raises(ValueError, match="checksum"):
        pp.load(saved)
    np.savez(saved, **arrays)
    rewrite_header(saved, lambda header: header["model"]["options"]["record"].update(n_views=9))
    with pytest.raises(ValueError, match="checksum"):
        pp.load(saved)


@pytest.mark.parametrize("name", MODELS)
def test_shapes_are_validated_even_under_a_valid_checksum(name, path):
    pp.save(fit_model(name), path)
    with path.open("rb") as file:
        header, arrays = read_archive(file)
    for key in [key for key in arrays if key.isdigit() and arrays[key].ndim == 2][:8]:
        with path.open("wb") as file:
            write_archive(file, header, arrays | {key: arrays[key].ravel()})
        with pytest.raises(ValueError, match="has shape"):
            pp.load(path)


def test_metadata_requests_are_kept(path):
    with config_context(enable_metadata_routing=True):
        pp.save(pp.PursuitRegressor().set_fit_request(sample_weight="weights"), path)
    assert pp.load(path).get_metadata_routing().fit.requests["sample_weight"] == "weights"


def test_a_special_file_is_not_replaced(path):
    os.mkfifo(path)
    with pytest.raises(OSError, match="not a regular file"):
        pp.save(pp.RobustPCA(), path)
    assert path.is_fifo()


def test_a_replaced_file_keeps_its_permissions(saved):
    saved.chmod(0o600)
    pp.save(pp.RobustPCA(), saved)
    assert saved.stat().st_mode & 0o777 == 0o600
