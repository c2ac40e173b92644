"""The report finds what was planted, claims nothing in noise, and keeps text as text."""

import sys
from html import escape
from html.parser import HTMLParser

import numpy as np
import polars as pl
import pytest

import projpursuit as pp

HOSTILE_NAME = "</script><b>"


@pytest.fixture(scope="module")
def report():
    rng = np.random.default_rng(0)
    is_large = np.arange(900) % 3 == 0
    a, b, c, d = rng.normal(size=(4, 900))
    a += 7 * is_large
    d[17] = 30
    frame = pl.DataFrame({HOSTILE_NAME: a, "b": b, "c": c, "d": d, "total": b + 2 * c})
    frame = frame.with_columns(
        pl.when(pl.int_range(900) != 5).then("d"),
        size=np.where(is_large, "<i>large", "small"),
        weekday=rng.choice(["Monday", "Tuesday"], 900),
        email=pl.format("user{}@example.org", pl.int_range(900)),
        power=pl.Series(["?", *(f"{value:.2f}" for value in b[1:])]),
    )
    return pp.create_report(frame)


def test_planted_structure_is_found(report):
    assert report.views["kind", "color"].row(0) == ("groups", "size")
    assert report.views["p_value"].max() <= 0.01
    assert sorted(report.clusters["n_rows"])[-2:] == pytest.approx([300, 600], abs=2)
    assert report.clusters["columns"][0][0] == HOSTILE_NAME
    assert report.outliers["row"][0] == 17
    assert report.outliers["description"][0].startswith("d = 30")
    (formula,) = report.relations["formula"]
    assert all(name in formula for name in ("total", "b", "c"))


def test_every_column_is_accounted_for(report):
    actions = dict(report.preprocessing.summary()["column", "action"].rows())
    assert "imputed" in actions["d"]
    assert "excluded" in actions["email"]
    assert "mostly numbers, such as '?'" in actions["power"]


def test_the_page_keeps_text_as_text_and_holds_no_unused_column(report, tmp_path):
    report.save(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    tags, texts, parser = [], [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append(tag)
    parser.handle_data = texts.append
    parser.feed(page)
    assert not {"script", "i", "link", "img"} & set(tags)
    assert tags.count("iframe") == report.views.height
    assert HOSTILE_NAME in texts
    assert "example.org" not in page
    assert "Monday" not in page
    assert escape(HOSTILE_NAME) in report._repr_html_()


def test_show_prints_the_findings_outside_a_notebook(report, capsys, monkeypatch):
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    report.show()
    assert "separate groups" in capsys.readouterr().out


def test_independent_columns_give_no_finding(tmp_path):
    rng = np.random.default_rng(0)
    X = np.c_[rng.lognormal(size=(500, 2)), rng.poisson(2, (500, 2)), rng.normal(size=(500, 2))]
    report = pp.create_report(X)
    assert (report.views.height, report.clusters.height, report.relations.height) == (0, 0, 0)
    assert "no view or cluster is significant" in repr(report)
    report.save(tmp_path / "report.html")
    assert "None is significant" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize("shape", [(3, 2), (60, 1), (20, 50)], ids=str)
def test_small_tables_get_a_report(shape):
    report = pp.create_report(np.random.default_rng(0).normal(size=shape))
    assert report.n_rows == shape[0]
    assert report.views.is_empty()
