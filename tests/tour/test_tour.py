"""The geometry, input handling and export of tours."""

import pickle
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from PIL import Image, ImageSequence
from scipy.linalg import subspace_angles

import projpursuit as pp
from tests.support.simulations import (
    embed_in_noise,
    make_ring,
    make_three_clusters,
    min_canonical_correlation,
)

X = embed_in_noise(make_three_clusters(600), 6) * [1, 1e3, 1e-3, 1, 1, 1] + 100
FRAME = pl.DataFrame(X, schema=list("abcdef"))


def project_frame(tour, frame, table=X):
    return (table - tour.center) @ tour.frames[frame].T


def test_grand_tour_is_a_closed_orthonormal_path_with_constant_speed():
    tour = pp.tour.grand(X, step=0.05)
    loadings = tour.loadings
    np.testing.assert_allclose(tour.scale, X.std(axis=0))
    np.testing.assert_allclose(loadings @ loadings.mT - np.eye(2), 0, atol=1e-12)
    np.testing.assert_allclose(loadings[[0, -1]] - np.eye(2, 6), 0, atol=1e-12)
    for first, last in zip(tour.stops[:-2], tour.stops[1:-1], strict=True):
        total_angles = subspace_angles(loadings[first].T, loadings[last].T)
        assert np.linalg.norm(total_angles) / (last - first) == pytest.approx(0.05, rel=0.06)
        for frame in range(first + 1, last, 5):
            # On a geodesic the principal angles grow linearly, with no in-plane rotation.
            angles = subspace_angles(loadings[first].T, loadings[frame].T)
            np.testing.assert_allclose(
                angles, total_angles * (frame - first) / (last - first), atol=1e-7
            )
            overlap = loadings[frame] @ loadings[frame + 1].T
            assert overlap[0, 1] == pytest.approx(overlap[1, 0], abs=1e-12)


def test_grand_tour_planes_are_uniformly_distributed():
    tour = pp.tour.grand(X, n_views=3000, step=3)
    stops = tour.loadings[tour.stops]
    np.testing.assert_allclose((stops.mT @ stops).mean(axis=0), np.eye(6) / 3, atol=0.02)


@pytest.mark.parametrize("sphering", ["auto", "classical", "standardize", "off"])
def test_between_preserves_the_given_views(sphering):
    table = np.c_[X, X[:, 0] + X[:, 3], np.ones(600)]
    bases = list(np.random.default_rng(0).normal(size=(3, 2, 8)) / [1, 1e3, 1e-3, 1, 1, 1, 1, 1])
    bases += [bases[-1][::-1], bases[-1][::-1]]
    tour = pp.tour.between(table, bases, sphering=sphering)
    for stop, basis in zip(tour.stops, bases, strict=True):
        actual, expected = project_frame(tour, stop, table), table @ basis.T
        np.testing.assert_allclose(np.corrcoef(actual.T, expected.T).diagonal(2), 1, atol=1e-9)
    assert not tour.frames[:, :, -1].any()
    if sphering == "auto":
        displacements = np.diff(
            [project_frame(tour, i, table) for i in range(len(tour.frames))], axis=0
        )
        assert displacements.std(axis=1).max() < 0.03


def test_between_uses_the_views_and_columns_of_a_model():
    model = pp.ProjectionPursuit().fit(FRAME)
    tour = pp.tour.between(FRAME.select(pl.lit(1).alias("extra"), *"fedcba"), model)
    expected = [view.components for view in model.views_]
    np.testing.assert_allclose(tour.frames[tour.stops], expected, rtol=1e-6)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("structure", [make_three_clusters, make_ring])
def test_guided_tour_increases_the_index_from_noise_to_structure(structure, seed):
    truth = structure(800, seed=seed)
    table = embed_in_noise(truth, 10, seed)
    tour = pp.tour.guided(table, random_state=seed)
    assert (
        min_canonical_correlation(project_frame(tour, 0, table), truth)
        < 0.6
        < 0.98
        < min_canonical_correlation(project_frame(tour, -1, table), truth)
    )
    assert (np.diff(tour.index_values) > 0).all()
    values = [pp.indices.Entropy()(project_frame(tour, stop, table)) for stop in tour.stops]
    np.testing.assert_allclose(tour.index_values, values, atol=1e-3)  # the density is binned


def test_guided_tour_uses_the_given_start_and_index():
    def compute_negative_fourth_moment(points):
        return -(points**4).mean()

    for index in ("holes", compute_negative_fourth_moment):
        tour = pp.tour.guided(FRAME, index=index, start=("a", "d"))
        np.testing.assert_allclose(
            project_frame(tour, 0), ((X - X.mean(0)) / X.std(0))[:, [0, 3]], atol=1e-8
        )
        assert len(tour.stops) > 3
        assert (np.diff(tour.index_values) > 0).all()
    assert tour.index_values[-1] == pytest.approx(
        compute_negative_fourth_moment(project_frame(tour, -1)), rel=1e-5
    )


def test_guided_tour_finds_the_structure_from_most_starts():
    truth = make_three_clusters(600)
    tours = [pp.tour.guided(X, start=frame) for frame in pp.tour.grand(X).frames[::50]]
    assert (
        np.mean(
            [min_canonical_correlation(project_frame(tour, -1), truth) > 0.98 for tour in tours]
        )
        > 0.85
    )


def test_guided_lda_tour_reads_classes_by_column_name():
    from sklearn.datasets import load_wine
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

    wine = load_wine(as_frame=True)
    tour = pp.tour.guided(wine.frame, "target", index="lda", sphering="classical")
    expected = LinearDiscriminantAnalysis().fit_transform(wine.data, wine.target)
    assert (
        min_canonical_correlation(project_frame(tour, -1, wine.data.to_numpy()), expected) > 0.999
    )


def test_single_outlier_does_not_change_scale_or_axis_limits():
    contaminated = X.copy()
    contaminated[5, 0] = 1e6
    clean, tour = pp.tour.grand(X), pp.tour.grand(contaminated)
    np.testing.assert_allclose(tour.scale, clean.scale, rtol=0.01)
    assert np.abs(tour.plot().get_xlim()).max() < 6
    assert tour.preprocessing.summary()["action"][-1].startswith("1 isolated row")


def test_two_column_and_wide_tables():
    rotation_tour = pp.tour.grand(X[:, :2])
    np.testing.assert_allclose(
        rotation_tour.loadings[rotation_tour.stops[2]], -np.eye(2), atol=1e-12
    )
    assert pp.tour.grand(X[:20].T).frames.shape[1:] == (2, 20)
    wide = np.random.default_rng(0).normal(size=(21, 20))
    assert pp.tour.guided(wide).preprocessing.summary()["action"][-1].startswith("wide table")
    loadings = pp.tour.between(wide, [("x0", "x1")]).loadings[0]
    np.testing.assert_allclose(loadings, np.eye(2, 20), atol=1e-12)


def test_annotation_columns_are_not_projected():
    frame = FRAME.with_columns(
        kind=pl.Series(["p", None, "q"] * 200), code=pl.int_range(600) % 3, id=pl.int_range(600)
    )
    tour = pp.tour.grand(frame, color="code", label="id")
    assert tour.columns == list("abcdef")
    with pytest.warns(UserWarning, match=r"excluded: 'id' \(identifier\)$"):
        assert pp.tour.grand(frame, color="a").columns == [*"abcdef", "code"]
    legend = pp.tour.grand(frame, label="id").plot(frame=3).get_legend()
    assert [text.get_text() for text in legend.get_texts()] == ["p", "q", "missing"]
    last = tour.summary().filter(stop=len(tour.stops) - 2)
    np.testing.assert_array_equal(
        last.select("x", "y").to_numpy().T, tour.loadings[last["frame"][0]]
    )
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(tour)).frames, tour.frames)


def test_numeric_text_is_refused_unless_it_is_an_annotation():
    frame = FRAME.with_columns(power=(pl.int_range(600) % 30).cast(pl.String))
    with pytest.raises(ValueError, match="'power' of X is text that is mostly numbers"):
        pp.tour.grand(frame)
    for tour in (
        pp.tour.grand(frame, color="power"),
        pp.tour.grand(frame.cast({"power": pl.Categorical})),
        pp.tour.grand(FRAME.with_columns(id=pl.int_range(600).cast(pl.String))),
    ):
        assert tour.columns == list("abcdef")


def test_omitted_rows_preserve_the_input_row_indices():
    classes = np.where(np.arange(602) == 7, np.nan, np.arange(602) % 2)
    tour = pp.tour.guided(pl.concat([FRAME.clear(2), FRAME]), classes, index="lda")
    rows = tour._rows
    assert set(range(rows.total_count)) - set(rows.row_indices) == {0, 1, 7}
    np.testing.assert_array_equal(rows.values, X[rows.row_indices - 2])
    np.testing.assert_array_equal(rows.classes, rows.row_indices % 2)
    assert tour.preprocessing.summary()["action"][6:].to_list() == [
        "2 empty rows left out of the fit",
        "1 row(s) without a class left out of the tour",
    ]
    with pytest.raises(ValueError, match=r"y has a missing value.* row 5"):
        pp.tour.guided(FRAME, classes[2:], index="lda", missing="error")


def test_between_applies_the_preprocessing_of_a_model():
    model = pp.ProjectionPursuit().fit(FRAME)
    incomplete = FRAME.with_columns(FRAME["a"].clone().scatter([3, 8], None))
    rows = pp.tour.between(incomplete, model)._rows
    expected = model.preprocessing_.transform(incomplete)
    np.testing.assert_array_equal(rows.values, expected[rows.row_indices])
    with pytest.raises(ValueError, match=r"column 'a'.* row 3"):
        pp.tour.between(incomplete, model, missing="error")


def test_rows_and_classes_of_one_query_stay_paired():
    frame = FRAME.with_columns(key=pl.int_range(600), is_high=pl.col("a") > 100)
    query = frame.lazy().group_by("key").agg(pl.all().first())
    rows = pp.tour.guided(query.select(*"abcdef"), query.select("is_high"), index="lda")._rows
    np.testing.assert_array_equal(rows.classes, rows.values[:, 0] > 100)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: pp.tour.grand(X[:, [0, 0]]), "two independent"),
        (lambda: pp.tour.guided(X[:, :1]), "two independent"),
        (lambda: pp.tour.grand(X, color="a"), "names no column"),
        (lambda: pp.tour.grand(X, color=[1, 2]), "color has 2 rows; X has 600"),
        (lambda: pp.tour.grand(X, color=[str(i) for i in range(600)]), "600 classes"),
        (lambda: pp.tour.grand(X, sphering="yes"), "'robust'"),
        (lambda: pp.tour.grand(X, n_views=10_000, step=1e-4), "past the limit"),
        (lambda: pp.tour.between(X, []), "1 to"),
        (lambda: pp.tour.between(X, [np.eye(6, 2)]), r"shape \(2, 6\)"),
        (lambda: pp.tour.between(X, [np.eye(2, 6), np.ones((2, 6))]), r"bases\[1\] is not a plane"),
        (lambda: pp.tour.between(FRAME, [("a", "z")]), "'z'"),
        (lambda: pp.tour.guided(X, index="lda"), "pass y"),
        (lambda: pp.tour.grand(X).save("tour.mp4"), "html or .gif"),
    ],
)
def test_invalid_arguments_raise_value_error(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_gif_has_a_distinct_image_for_each_frame(tmp_path):
    frame = FRAME.rename({"a": "$a^$"}).with_columns(kind=pl.Series(["p", "q"] * 300))
    tour = pp.tour.between(frame, [("$a^$", "b"), ("c", "d")], step=0.3)
    tour.save(tmp_path / "tour.GIF")
    with Image.open(tmp_path / "tour.GIF") as gif:
        images = [np.asarray(image.convert("RGB"), int) for image in ImageSequence.Iterator(gif)]
    assert len({image.tobytes() for image in images}) == len(tour.frames)
    for image in images:
        assert (np.abs(image - [0xE6, 0x9F, 0]).max(axis=2) < 20).sum() > 1000


def test_failed_save_preserves_the_existing_file(tmp_path, monkeypatch):
    def write_partial_file(image, file, *arguments, **options):
        file.write(b"half")
        raise OSError("disk full")

    path = tmp_path / "tour.gif"
    path.write_text("old")
    monkeypatch.setattr(Image.Image, "save", write_partial_file)
    with pytest.raises(OSError, match="disk full"):
        pp.tour.grand(X).save(path)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("tour.gif", "old")]


WITHOUT_EXTRAS = """
import sys
sys.modules.update(anywidget=None, matplotlib=None)
import projpursuit as pp
tour = pp.tour.grand([[0, 1], [2, 0], [3, 3], [1, 5]])
tour.save("tour.html")
for call in tour.show, tour.plot, lambda: tour.save("tour.gif"):
    try:
        call()
    except ImportError as error:
        print(error)
"""


def test_missing_extra_reports_its_install_command(tmp_path):
    output = subprocess.check_output(
        [sys.executable, "-c", WITHOUT_EXTRAS], cwd=tmp_path, text=True
    )
    assert output.count('pip install "projpursuit[widget]"') == 1
    assert output.count('pip install "projpursuit[plot]"') == 2
    assert [file.name for file in tmp_path.iterdir()] == ["tour.html"]
