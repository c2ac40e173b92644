"""The contents of a standalone page."""

import json
import re

import numpy as np
import polars as pl
import pytest

import projpursuit as pp
from projpursuit.tour._page import render_page


def make_frame(row_count):
    values = np.random.default_rng(0).normal(size=(row_count, 3))
    return pl.DataFrame(values, schema=["a", "b", "c"], orient="row").with_columns(
        email=pl.format("user{}@example.org", pl.int_range(row_count)),
        site=pl.format("site-{}", pl.int_range(row_count) % 3),
        diagnosis=pl.format("diagnosis-{}", pl.int_range(row_count) % 2),
    )


def read_description(page):
    return json.loads(re.search(r'id="state">(.*?)</script>', page)[1])["description"]


@pytest.mark.parametrize("row_count", [30, 400])
@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, ["site"]),
        ({"color": "diagnosis"}, ["diagnosis"]),
        ({"color": "a"}, ["a"]),
        ({"label": "email"}, ["email", "site"]),
    ],
)
def test_page_contains_only_the_label_and_color_annotations(row_count, options, expected):
    page = render_page(pp.tour.grand(make_frame(row_count), n_views=2, **options))
    description = read_description(page)
    assert [column["name"] for column in description["annotations"]] == expected
    assert description["colorIndex"] == len(expected) - 1
    for name, text in {"email": "@example", "site": "site-0", "diagnosis": "diagnosis-0"}.items():
        assert (text in page) == (name in expected)


def test_page_opens_at_a_stop_with_another_color():
    tour = pp.tour.between(make_frame(100), [("a", "b"), ("a", "c")])
    description = read_description(render_page(tour, stop=1, color="diagnosis"))
    assert description["initialFrame"] == len(tour.frames) - 1
    assert [column["name"] for column in description["annotations"]] == ["diagnosis"]
