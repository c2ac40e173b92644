"""The generated reference is up to date, and the calls in docs/choosing.md run."""

import inspect
import re

import numpy as np
import polars as pl
import pytest

import projpursuit as pp
from projpursuit._saving.fields import Field
from tests.support.simulations import make_three_clusters
from tools import reference

DOCS_DIRECTORY = reference.OUTPUT_DIRECTORY.parent


def test_reference_is_up_to_date():
    actual = {
        path.name: path.read_text("utf-8") for path in reference.OUTPUT_DIRECTORY.glob("*.md")
    }
    assert actual == reference.render_pages(), "run `make reference`"


def test_every_public_object_has_a_docstring():
    for name, value in reference.list_public_objects():
        members = reference.get_public_members(value) if inspect.isclass(value) else {}
        for member_name, member in {"": value, **members}.items():
            assert member.__doc__, f"{name} {member_name}"


def test_format_table_lists_nested_fields_with_their_flags():
    values = Field("float", ("rows", 2), "Each |x|.", optional=True, holds_rows=True)
    fields = {"terms": Field("record", ("terms",), "The terms.", fields={"values": values})}
    assert list(reference.format_field_rows(fields)) == [
        "| `terms` | record | terms |  | The terms. |\n",
        "| `terms.values` | float | rows, 2 | optional, rows | Each \\|x\\|. |\n",
    ]


def test_format_page_has_a_table_for_every_estimator():
    objects = reference.list_public_objects()
    estimators = {value.__name__ for _, value in objects if hasattr(value, "fit")}
    titles = re.findall(r"^## (\w+)$", reference.render_model_format(), flags=re.M)
    assert set(titles) == {"input", *estimators}


def list_documented_calls():
    text = (DOCS_DIRECTORY / "choosing.md").read_text("utf-8")
    return re.findall(r"`(pp\.[^`]+\)[.\w]*)`", text)


@pytest.mark.parametrize("call", list_documented_calls())
def test_documented_call_runs(call):
    rng = np.random.default_rng(0)
    X = make_three_clusters(90) @ rng.normal(size=(2, 3)) + rng.normal(size=(90, 3))
    image, angles = np.pad(np.ones((4, 4)), 4), [0, 45, 90]
    namespace = {
        "pp": pp,
        "X": X,
        "x": X[:, 1],
        "y": X[:, 0],
        "classes": X[:, 0] > np.median(X[:, 0]),
        "table": pl.DataFrame(X, list("abc")),
        "x_names": ["a"],
        "y_names": ["b", "c"],
        "k": 9,
        "L": X[:9],
        "bases": [np.eye(2, 3)],
        "image": image,
        "angles": angles,
        "sinogram": pp.tomography.project(image, angles),
    }
    assert eval(call, namespace) is not None
