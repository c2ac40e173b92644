"""The viewer in Chromium, as a saved page and as a widget connected to its Python model."""

import html
import re
from itertools import combinations

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import expect
from scipy.stats import ks_2samp
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import projpursuit as pp
from projpursuit.tour._page import render_page
from tests.support.simulations import embed_in_noise, make_three_clusters, min_canonical_correlation
from tests.tour.browser import (
    MockNotebook,
    capture_canvas,
    drag_pointer,
    open_saved_page,
    read_pixel,
    to_screen_coordinates,
    wait_for_render,
)

TRUTH = make_three_clusters(300)
X = np.c_[TRUTH, np.random.default_rng(1).normal(size=(300, 2))]
MARKUP = "</script><b>"
FRAME = pl.DataFrame(X, schema=["a", MARKUP, "c", "d"]).with_columns(
    side=pl.Series(np.where(X[:, 0] > 3, "<!--<i>right", "left")),
    name=pl.Series([f"<u>{row}" for row in range(300)]),
)


def test_play_pause_and_seek(page, tmp_path):
    tour = pp.tour.grand(FRAME)
    open_saved_page(page, tour, tmp_path, playing=True)
    slider = page.get_by_label("Frame")
    expect(slider).not_to_have_value("0")
    page.get_by_role("button", name="Pause").click()
    paused = capture_canvas(page)
    assert capture_canvas(page) == paused
    slider.fill("200")
    at_200 = capture_canvas(page)
    page.locator(".pp-tour").focus()
    page.keyboard.press("ArrowRight")
    expect(page.locator(".pp-readout")).to_have_text(f"201 / {len(tour.frames) - 1}")
    page.keyboard.press("ArrowLeft")
    assert paused != capture_canvas(page) == at_200
    page.keyboard.press("Space")
    expect(slider).not_to_have_value("200")
    expect(page.get_by_role("button", name="Climb from here")).to_be_disabled()


def test_tooltip_describes_the_row_and_escapes_markup(page, tmp_path):
    tour = pp.tour.grand(FRAME, label="name")
    open_saved_page(page, tour, tmp_path)
    expect(page.locator(".pp-axes text").get_by_text(MARKUP)).to_be_visible()
    page.get_by_label("Frame").fill("77")
    points = (X - tour.center) @ tour.frames[77].T
    row = int(points[:, 0].argsort()[-2])
    page.mouse.move(*to_screen_coordinates(page, tour, points[row]))
    expect(page.get_by_role("tooltip")).to_contain_text(f"row {row}name")
    lines = page.locator(".pp-tooltip span").all_text_contents()
    fields = dict(zip(lines[::2], lines[1::2], strict=True))
    assert (fields["name"], fields["side"]) == (f"<u>{row}", FRAME["side"][row])
    assert float(fields[MARKUP]) == pytest.approx(X[row, 1], abs=1e-4)
    expect(page.locator(".pp-legend")).to_contain_text("<!--<i>right")
    assert page.locator("b, u").count() == 0


def test_color_by_column(page, tmp_path):
    def read_color(row):
        x, y = (
            0.5
            + 0.5 * (X[row] - tour.center) @ tour.frames[0].T * [1, -1] / tour._compute_axis_limit()
        )
        return read_pixel(page, x, y)

    tour = pp.tour.grand(FRAME)
    open_saved_page(page, tour, tmp_path)
    left, right = X[:, 0].argsort()[[1, -2]]
    np.testing.assert_allclose(
        [read_color(right), read_color(left)], [[0, 114, 178], [230, 159, 0]], atol=40
    )
    page.get_by_label("Colour").select_option(label="a")
    np.testing.assert_allclose(
        [read_color(left), read_color(right)], [[68, 1, 84], [253, 231, 37]], atol=40
    )
    assert "name" not in page.get_by_label("Colour").locator("option").all_text_contents()


@pytest.mark.parametrize("max_rows", [300, 120])
def test_selection_syncs_in_both_directions(page, tmp_path, max_rows):
    tour = pp.tour.grand(FRAME, max_rows=max_rows)
    notebook = MockNotebook(page, tour.show(), tmp_path)
    is_sampled = np.isin(np.arange(300), tour._rows.row_indices)
    x, y = ((X - tour.center) @ tour.frames[0].T).T
    heights = np.sort(y[(y > 0) & (y < 1)])
    gap = np.diff(heights).argmax()
    low, limit = heights[gap : gap + 2].mean(), 1.01 * tour._compute_axis_limit()
    drag_pointer(
        page,
        to_screen_coordinates(
            page, tour, [(0, low), (limit, low), (limit, limit), (-limit, limit), (-limit, low)]
        ),
    )
    assert (
        notebook.sync_state().selection.tolist() == np.flatnonzero(is_sampled & (y > low)).tolist()
    )

    page.get_by_role("button", name="left").click(modifiers=["Shift"])
    expected = is_sampled & ((y > low) | (X[:, 0] <= 3))
    assert notebook.sync_state().selection.tolist() == np.flatnonzero(expected).tolist()
    page.keyboard.press("Escape")
    assert notebook.sync_state().selection.tolist() == []
    notebook.viewer.selection = is_sampled & (x > 0)
    expect(page.get_by_text(f"{(is_sampled & (x > 0)).sum()} selected")).to_be_visible()
    with pytest.raises(ValueError, match="below 300"):
        notebook.viewer.selection = [300]


@pytest.mark.parametrize(("column", "frame"), [("a", 0), ("c", 0), ("d", 150)])
def test_dragged_axis_follows_the_pointer(page, tmp_path, column, frame):
    tour = pp.tour.grand(FRAME)
    notebook = MockNotebook(page, tour.show(), tmp_path)
    page.get_by_label("Frame").fill(str(frame))
    wait_for_render(page)
    circle_box = page.locator(".pp-unit-circle").bounding_box()
    center = np.array(
        [circle_box["x"] + circle_box["width"] / 2, circle_box["y"] + circle_box["height"] / 2]
    )
    position = tour.columns.index(column)
    if column == "c":  # Its axis has zero length and coincides with another.
        page.get_by_label("Drag").select_option(label=column)
    endpoints = np.array([tour.loadings[frame, :, position], [-0.3, 0.6]])
    drag_pointer(page, (center + endpoints * [92, -92]).tolist())
    loadings = notebook.sync_state().view * tour.scale
    loadings /= np.linalg.norm(loadings[0])
    np.testing.assert_allclose(loadings[:, position], [-0.3, 0.6], atol=0.02)
    np.testing.assert_allclose(loadings @ loadings.T, np.eye(2), atol=1e-4)
    expect(page.locator(".pp-readout")).to_have_text("manual")


def test_optimize_button_plays_a_guided_tour(page, tmp_path):
    table = embed_in_noise(TRUTH, 4)
    tour = pp.tour.grand(table)
    notebook = MockNotebook(page, tour.show(), tmp_path)
    page.get_by_label("Frame").fill("40")
    page.get_by_label("Speed").fill("2")
    page.get_by_role("button", name="Climb from here").click()
    (guided_tour,) = notebook.sync_state().climbs
    assert (
        min_canonical_correlation(table @ guided_tour.frames[0].T, table @ tour.frames[40].T)
        > 0.9999
    )
    expect(page.get_by_role("status")).to_contain_text("The index increases")
    expect(page.get_by_role("button", name="Play")).to_be_visible(timeout=30_000)
    assert min_canonical_correlation(table @ notebook.sync_state().view.T, TRUTH) > 0.98
    page.get_by_role("button", name="Back to the tour").click()
    expect(page.locator(".pp-readout")).to_contain_text(f"/ {len(tour.frames) - 1}")


def test_failed_optimization_displays_the_error(page, tmp_path):
    # The displayed sample has rank 1, although the table has rank 2.
    table = np.c_[X[:, 0], np.arange(len(X)) == 0]
    notebook = MockNotebook(page, pp.tour.grand(table, sphering="off", max_rows=5).show(), tmp_path)
    page.get_by_role("button", name="Climb from here").click()
    notebook.sync_state()
    expect(page.get_by_role("status")).to_contain_text("a tour needs two independent")


def test_selection_lists_the_distinguishing_columns(page, tmp_path):
    notebook = MockNotebook(page, pp.tour.grand(FRAME).show(), tmp_path)
    # The middle of a column has the same median as the rest, but another distribution.
    is_selected = abs(X[:, 2]) < 0.5
    notebook.viewer.selection = is_selected
    cells = page.locator(".pp-contrast td:first-child")
    titles = [cell.get_attribute("title") for cell in cells.all()]
    distances = {
        name: ks_2samp(X[is_selected, i], X[~is_selected, i]).statistic
        for i, name in enumerate(FRAME.columns[:4])
    }
    ranking = sorted(distances, key=distances.get, reverse=True)
    assert ranking[0] == "c"
    assert [title for title in titles if not title.startswith("side")] == [
        f"{name}: distance {distances[name]:.2f}" for name in ranking
    ]
    notebook.viewer.selection = FRAME["side"] == "left"
    expect(page.locator(".pp-contrast")).to_contain_text("side = left100%0%")
    medians = page.locator(".pp-contrast tr").nth(1).locator("td").all_text_contents()[1:]
    expected = [np.median(X[X[:, 0] <= 3, 0]), np.median(X[X[:, 0] > 3, 0])]
    np.testing.assert_allclose(np.array(medians, float), expected, atol=0.1)
    assert page.locator("b, u").count() == 0


def test_painted_groups_are_the_classes_of_lda(page, tmp_path):
    notebook = MockNotebook(page, pp.tour.grand(X).show(), tmp_path)
    page.get_by_label("Index").select_option(label="lda")
    page.get_by_role("button", name="Search all").click()
    notebook.sync_state()
    expect(page.get_by_role("status")).to_contain_text("choose them in the Colour menu")
    for group, mask in [(0, X[:, 2] > 0.5), (3, X[:, 3] > 0.5)]:
        notebook.viewer.selection = mask
        page.get_by_title(f"Paint as group {group}").click()
        notebook.sync_state()
    expected = np.select([X[:, 3] > 0.5, X[:, 2] > 0.5], [3, 0], -1)
    np.testing.assert_array_equal(notebook.viewer.groups, expected)
    assert page.locator(".pp-legend button").all_text_contents() == ["●group 0", "●group 3"]
    page.get_by_role("button", name="Search all").click()
    (result,) = notebook.sync_state().climbs
    reference = LinearDiscriminantAnalysis().fit_transform(X, expected)
    assert min_canonical_correlation(X @ result.frames[-1].T, reference) > 0.999
    notebook.viewer.groups = np.arange(300) % 2
    assert page.locator(".pp-legend button").all_text_contents() == ["●group 0", "●group 1"]


def test_search_within_a_selection(page, tmp_path):
    # Each half has clusters in its own two columns, and the last column separates the halves.
    table = np.random.default_rng(2).normal(size=(600, 5))
    table[:300, :2], table[300:, 2:4] = TRUTH, 3 * TRUTH
    table[:300, 4] += 30
    notebook = MockNotebook(page, pp.tour.grand(table).show(), tmp_path)
    notebook.viewer.selection = np.arange(300)
    page.get_by_role("button", name="Search selection").click()
    (result,) = notebook.sync_state().climbs
    expect(page.get_by_text("300 of 600 rows")).to_be_visible()
    expect(page.get_by_role("button", name="Play")).to_be_visible()
    assert min_canonical_correlation(table[:300] @ notebook.sync_state().view.T, TRUTH) > 0.98
    # The plot is centered on the selection, and a lasso selects no hidden row.
    y = (table[:300] - result.center) @ result.frames[-1, 1]
    heights = np.sort(y[abs(y) < 1])
    gap = np.diff(heights).argmax()
    low, limit = heights[gap : gap + 2].mean(), 1.01 * result._compute_axis_limit()
    polygon = [(0, low), (limit, low), (limit, limit), (-limit, limit), (-limit, low)]
    drag_pointer(page, to_screen_coordinates(page, result, polygon))
    assert notebook.sync_state().selection.tolist() == np.flatnonzero(y > low).tolist()
    page.get_by_role("button", name="Back to the tour").click()
    expect(page.get_by_text("600 rows, 5 columns", exact=True)).to_be_visible()


def test_column_that_is_switched_off_has_no_loading(page, tmp_path):
    tour = pp.tour.grand(FRAME)
    notebook = MockNotebook(page, tour.show(), tmp_path)
    page.get_by_text("Columns", exact=True).click()
    page.get_by_role("checkbox", name="a", exact=True).uncheck()
    # In the first frame, the column is an entire axis.
    for frame in (0, 90):
        page.get_by_label("Frame").fill(str(frame))
        loadings = notebook.sync_state().view * tour.scale
        loadings /= np.linalg.norm(loadings[0])
        assert not loadings[:, 0].any()
        np.testing.assert_allclose(loadings @ loadings.T, np.eye(2), atol=1e-4)
    left, _, right = np.linalg.svd(tour.loadings[90, :, 1:], full_matrices=False)
    np.testing.assert_allclose(loadings[:, 1:], left @ right, atol=1e-4)
    page.get_by_label("Index").select_option(label="holes")
    page.get_by_role("button", name="Climb from here").click()
    (result,) = notebook.sync_state().climbs
    assert not result.frames[:, :, 0].any()
    expected = pp.tour.guided(X[:, 1:], index="holes", start=result.frames[0, :, 1:])
    assert result.index_values[-1] == pytest.approx(expected.index_values[-1], rel=1e-3)
    page.get_by_role("checkbox", name="c", exact=True).uncheck()
    expect(page.get_by_role("checkbox", name="d", exact=True)).to_be_disabled()


def test_slice_reveals_a_hollow_sphere(page, tmp_path):
    sphere = np.random.default_rng(0).normal(size=(2000, 3))
    sphere /= np.linalg.norm(sphere, axis=1, keepdims=True)
    tour = pp.tour.grand(sphere, n_views=2)
    notebook = MockNotebook(page, tour.show(), tmp_path)
    page.get_by_label("Frame").fill("30")
    limit = 1.01 * tour._compute_axis_limit()
    corners = [(0, 0), (-1, -1), (1, -1), (1, 1), (-1, 1), (-1, -1)]
    polygon = to_screen_coordinates(page, tour, limit * np.array(corners))
    page.get_by_role("checkbox", name="Slice").check()
    wait_for_render(page)
    drag_pointer(page, polygon)
    distances = abs((sphere - tour.center) / tour.scale @ np.cross(*tour.loadings[30]))
    selection = notebook.sync_state().selection
    assert selection.tolist() == np.sort(distances.argsort()[:200]).tolist()
    assert np.linalg.norm(sphere[selection] @ tour.loadings[30].T, axis=1).min() > 0.95


def test_assigned_view_is_displayed(page, tmp_path):
    viewer = pp.tour.grand(FRAME).show()
    viewer.view = ("a", "c")
    notebook = MockNotebook(page, viewer, tmp_path)
    labels = page.locator(".pp-axes text:not(:empty)")
    assert sorted(labels.all_text_contents()) == ["a", "c"]
    for _ in range(2):
        page.get_by_role("button", name="Play").click()
        notebook.sync_state().view = ("c", "d")
        expect(page.locator(".pp-readout")).to_have_text("manual")
        expect(labels).to_have_text([re.compile("^[cd]$")] * 2)
    np.testing.assert_array_equal(notebook.sync_state().view, np.eye(4)[2:])


def test_search_plays_in_about_two_seconds_and_recovers_from_a_timeout(page, tmp_path):
    page.clock.install()
    notebook = MockNotebook(page, pp.tour.grand(embed_in_noise(TRUTH, 8)).show(), tmp_path)
    page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 3600)
    button, status = page.get_by_role("button", name="Search all"), page.get_by_role("status")
    button.dispatch_event("click")
    page.clock.run_for(4900)
    assert button.is_disabled()
    page.clock.run_for(200)
    assert button.is_enabled()
    assert "busy or disconnected" in status.text_content()
    (result,) = notebook.relay_messages().climbs
    assert len(result.frames) > 100
    page.clock.run_for(1800)
    assert page.get_by_role("button", name="Pause").count() == 1
    page.clock.run_for(500)
    assert page.get_by_role("button", name="Pause").count() == 0


def test_every_long_axis_has_a_label_that_overlaps_no_other(page, tmp_path):
    names = [f"A_VERY_LONG_COLUMN_NAME_WITH_THE_SUFFIX_{i}" for i in range(12)]
    frame = pl.DataFrame(np.random.default_rng(0).normal(size=(100, 12)), names, orient="row")
    # The axes are equally long, and point in two directions.
    view = np.kron(np.eye(2), np.ones(6))
    open_saved_page(page, pp.tour.between(frame, [view], sphering="standardize"), tmp_path)
    labels = page.locator(".pp-axes text")
    assert sorted(int(text.split("_")[-1]) for text in labels.all_text_contents()) == [*range(12)]
    boxes = labels.evaluate_all(
        "(all) => all.map((text) => text.getBBox()).map((b) => [b.x, b.y, b.width])"
    )
    for (x, y, width), (other_x, other_y, other_width) in combinations(boxes, 2):
        assert abs(y - other_y) >= 11 or x + width <= other_x or other_x + other_width <= x


def test_saved_page_follows_the_color_scheme(page, tmp_path):
    open_saved_page(page, pp.tour.grand(FRAME), tmp_path)
    assert read_pixel(page, 0, 0) == [255, 255, 255]
    page.emulate_media(color_scheme="dark")
    expect(page.locator(".pp-tour")).to_have_css("background-color", "rgb(24, 24, 24)")
    assert read_pixel(page, 0, 0) == [24, 24, 24]


def test_page_in_a_sandboxed_iframe_opens_paused_at_a_stop(page):
    tour = pp.tour.between(FRAME, [("a", "c"), ("d", MARKUP), ("a", "d")])
    source = html.escape(render_page(tour, stop=1))
    page.set_content(
        f'<iframe sandbox="allow-scripts" width=960 height=740 srcdoc="{source}"></iframe>'
    )
    frame = page.frame_locator("iframe")
    expect(frame.locator(".pp-readout")).to_have_text(f"{tour.stops[1]} / {tour.stops[2]}")
    expect(frame.get_by_role("button", name="Play")).to_be_visible()
    assert set(frame.locator(".pp-axes text:not(:empty)").all_text_contents()) == {"d", MARKUP}
