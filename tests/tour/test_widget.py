"""The Python side of the viewer, without a browser."""

import base64
import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import traitlets

import projpursuit as pp
from projpursuit.tour._page import INDEX_NAMES
from projpursuit.tour._picture import render_picture

X = np.random.default_rng(0).normal(size=(30, 3))
TOUR = pp.tour.grand(X, n_views=2)
MASK = [True, False, None] * 10


@pytest.mark.parametrize(
    "rows",
    [
        MASK,
        pl.Series(MASK),
        pa.array(MASK),
        pd.Series(MASK, dtype="boolean"),
        pd.Series([True, False, np.nan] * 10),
        np.ma.masked_array([True, False, True] * 10, [False, False, True] * 10),
        np.nonzero(np.arange(30) % 3 == 0),
        pl.Series([*range(27, -1, -3)], dtype=pl.UInt32),
    ],
)
def test_selection_accepts_indices_and_masks_with_missing_values(rows):
    viewer = TOUR.show()
    viewer.selection = rows
    assert viewer.selection.tolist() == viewer.get_state()["selection"] == [*range(0, 30, 3)]


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("selection", MASK[1:], "mask of length 29; X has 30 rows"),
        ("selection", [-1], "below 30"),
        ("selection", [0.5], "below 30"),
        ("selection", ["a"], "below 30"),
        ("groups", [7] * 30, "from 0 to 6"),
        ("groups", [0] * 29, "30 integers"),
        ("view", ("x0", "x0"), "independent"),
        ("view", np.zeros((2, 3)), "independent"),
        ("view", ("x0", "z"), "not a toured column"),
        ("view", np.eye(3), "two directions"),
    ],
)
def test_invalid_assignment_is_refused(name, value, message):
    with pytest.raises(ValueError, match=message):
        setattr(TOUR.show(), name, value)


def test_selection_notifies_observers_once_for_each_change():
    viewer, linked_viewer, changes = TOUR.show(), TOUR.show(), []
    viewer.observe(lambda change: changes.append(change.new.tolist()), "selection")
    traitlets.dlink((viewer, "selection"), (linked_viewer, "selection"))
    for rows in ([], [1], [1, 2], [2, 1], [None] * 30):
        viewer.selection = rows
    viewer.set_state({"selection": [4, 5]})
    assert changes == [[1], [1, 2], [], [4, 5]]
    assert linked_viewer.selection.tolist() == [4, 5]


def test_picture_draws_every_row_and_escapes_names():
    frame = pl.DataFrame(X, schema=["</text><b>\x01&", "b", "c"], orient="row")
    tour = pp.tour.grand(frame, n_views=2, color=["<i>", "j", None] * 10)
    html = render_picture(tour, tour.frames[0], "id")
    svg = ElementTree.fromstring(base64.b64decode(re.search(r'base64,(.*?)"', html)[1]))
    assert {"</text><b>&", "● <i>"} <= set(svg.itertext())
    counts = [path.get("d").count("M") for path in svg.iterfind("{*}path")]
    assert [count for count in counts if count] == [10, 10, 10]


def request_search(viewer, **fields):
    """Return the viewer's response to a global search of three columns."""
    responses = []
    viewer.send = lambda content, buffers=None: responses.append(content)
    message = {"id": 1, "start": None, "rows": None, "columns": [0, 1, 2], "colorIndex": 0}
    viewer._handle_custom_msg(message | {"indexPosition": 0} | fields, [])
    return responses[0]


@pytest.mark.parametrize("index", INDEX_NAMES)
def test_every_index_in_the_menu_matches_a_guided_tour(index):
    classes = ["a", "b", "c", None, "b"] * 6
    viewer = pp.tour.grand(X, n_views=2, color=classes).show()
    response = request_search(viewer, indexPosition=1 + INDEX_NAMES.index(index))
    expected = pp.tour.guided(X, classes, index=index).index_values[-1]
    assert response["path"]["indexValues"][-1] == pytest.approx(expected)


def test_search_of_a_small_selection_with_constant_columns():
    table = np.c_[np.ones(30), np.arange(30) < 15, np.random.default_rng(0).normal(size=(30, 9))]
    viewer = pp.tour.grand(table, n_views=2).show()
    rows = np.flatnonzero(viewer.tour._rows.row_indices < 8).tolist()
    assert "at least 5 rows" in request_search(viewer, rows=rows[:4])["error"]
    response = request_search(viewer, rows=rows, columns=[*range(10)])
    assert np.isfinite(response["path"]["center"]).all()
    assert not viewer.climbs[0].frames[:, :, :2].any()
    assert viewer.climbs[0].center[1] == 1
