"""Every model and result has a short `repr`, and a notebook display that keeps text as text."""

import pytest

from tests.support import gallery

FACTORIES = gallery.create_example_factories(format_name=lambda name: f"<u>{name}")


@pytest.mark.parametrize("name", FACTORIES)
def test_display_is_short_and_escaped(name):
    result = FACTORIES[name]()
    assert len(repr(result)) < 1000
    assert "<u>" not in result._repr_html_()
