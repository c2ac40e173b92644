"""The notebook display of results."""

from abc import ABC, abstractmethod
from html import escape
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import polars as pl


class Displayable(ABC):
    """A result that a notebook shows as its `repr` above its `summary()`."""

    @abstractmethod
    def summary(self) -> "pl.DataFrame":
        """Return the result as a frame."""

    def _repr_html_(self) -> str:
        return f"<p><code>{escape(repr(self))}</code></p>{self.summary()._repr_html_()}"
