"""The `summary()` and `plot()` contract of every model and result."""

import inspect
from functools import cache

import numpy as np
import polars as pl
import pytest
from matplotlib import colors, pyplot
from matplotlib.text import Text

import projpursuit as pp
from projpursuit import _plotting
from tests.support import gallery
from tools.reference import list_public_objects

EXAMPLES = {name: cache(factory) for name, factory in gallery.create_example_factories().items()}
parametrize_examples = pytest.mark.parametrize("name", EXAMPLES)
# These are summarized and plotted by the model or result that contains them.
NESTED_CLASSES = {
    *("View", "Split", "RidgeFunction", "RidgeDensity", "PeriodicComponent"),
    *("Viewer", "IndexProperties", "Preprocessing", "Relation"),
}


def test_every_public_model_and_result_has_an_example():
    classes = [value for _, value in list_public_objects() if inspect.isclass(value)]
    names = {cls.__name__ for cls in classes if not issubclass(cls, pp.indices.Index)}
    assert names - NESTED_CLASSES <= set(EXAMPLES)


@parametrize_examples
def test_summary_is_nonempty_polars_frame(name):
    result = EXAMPLES[name]()
    assert type(result).__name__ == name.split()[0]
    assert isinstance(result.summary(), pl.DataFrame)
    assert not result.summary().is_empty()


def assert_renders(ax):
    """Check labels and colors. Rendering raises if a name is parsed as mathtext."""
    figure = ax.figure
    figure.draw_without_rendering()
    for panel in figure.axes:
        if panel.get_label() != "<colorbar>":
            assert panel.get_xlabel()
            assert panel.get_ylabel()
        used_colors = [line.get_color() for line in panel.lines]
        used_colors += [patch.get_facecolor() for patch in panel.patches]
        used_colors += [
            color for points in panel.collections for color in points.get_facecolor()[:1]
        ]
        for color in used_colors if panel.get_label() != "<colorbar>" else []:
            is_gray = len(set(colors.to_rgb(color))) == 1
            assert is_gray or colors.to_hex(color).upper() in _plotting.PALETTE


def assert_inside_figure(figure, artist):
    box = artist.get_window_extent()
    assert figure.bbox.padded(1).contains(*box.min), artist
    assert figure.bbox.padded(1).contains(*box.max), artist


@parametrize_examples
def test_plot_is_labeled_and_unclipped(name):
    ax = EXAMPLES[name]().plot()
    assert_renders(ax)
    for text in ax.figure.findobj(lambda text: isinstance(text, Text) and r"\$" in text.get_text()):
        assert_inside_figure(ax.figure, text)


@parametrize_examples
def test_plot_uses_given_axes_and_keeps_legend_inside(name):
    figure, ax = pyplot.subplots(figsize=(8, 6))
    assert EXAMPLES[name]().plot(ax=ax) is ax
    assert ax.has_data()
    assert pyplot.get_fignums() == [figure.number]
    assert_renders(ax)
    for artist in [ax.get_legend(), *(text for inset in ax.child_axes for text in inset.texts)]:
        if artist:
            assert_inside_figure(figure, artist)


@pytest.mark.parametrize("model", [pp.StahelDonoho(), pp.RobustPCA(1)], ids=repr)
def test_subsampled_outlier_plot_keeps_most_extreme_rows(model):
    X = np.random.default_rng(0).normal(size=(200_000, 2)) * [3, 1]
    X[::20_000, 1] = 100
    model.fit(X)
    for ax in model.plot(), model.plot(X):
        inliers, outliers = (points.get_offsets() for points in ax.collections)
        assert len(inliers) + len(outliers) <= 22_000
        assert (outliers[:, 1] > 50).sum() == 10


def test_direction_label_names_largest_loadings():
    names = ["a", "b" * 40, "c", "d", "e"]
    assert _plotting.format_direction(np.array([0.5, 0, -12, 0, 1e-9]), names) == "-12 c + 0.50 a"
    assert _plotting.format_direction(np.array([1, -0.9, 0.8, 0.7, 0]), names, "pp1") == (
        "pp1 = 1.0 a\n- 0.90 bbbbbbbbbbbbbb…bbbbbbbbbbbbb\n+ 0.80 c …"
    )
