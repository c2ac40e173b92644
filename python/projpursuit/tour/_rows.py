"""The rows that a tour displays."""

from dataclasses import dataclass, replace

from projpursuit._input import Schema
from projpursuit._plotting.colors import Colors
from projpursuit._typing import FloatArray, IntArray


@dataclass(frozen=True, eq=False)
class RowSample:
    """The bounded sample of a table that a tour displays.

    Attributes
    ----------
    total_count : int
        The number of rows in the table.
    row_indices : ndarray
        The index in the table of each sampled row.
    values, schema
        The projected columns.
    annotations : list of Colors
        The columns that are not projected.
    color_index : int or None
        The index of the annotation that initially colors the rows.
    has_label : bool
        Whether the first annotation is the `label` argument.
    classes : ndarray or None
        The class codes for a supervised index.
    """

    total_count: int
    row_indices: IntArray
    values: FloatArray
    schema: Schema
    annotations: list[Colors]
    color_index: int | None
    has_label: bool
    classes: IntArray | None

    @property
    def colors(self) -> Colors | None:
        """The annotation that initially colors the rows."""
        return None if self.color_index is None else self.annotations[self.color_index]

    def take(self, rows: IntArray) -> "RowSample":
        """Return the given rows of the sample."""
        return replace(
            self,
            row_indices=self.row_indices[rows],
            values=self.values[rows],
            annotations=[column.take(rows) for column in self.annotations],
            classes=None if self.classes is None else self.classes[rows],
        )

    def drop_unused_annotations(self, color: str | None = None) -> "RowSample":
        """Keep only the label and the annotation that colors the rows, or that named `color`."""
        colors = self.colors
        if color is not None:
            colors = {column.title: column for column in self.annotations}[color]
            colors.check_drawable()
        annotations = self.annotations[: self.has_label]
        if colors is None:
            return replace(self, annotations=annotations)
        return replace(self, annotations=[*annotations, colors], color_index=len(annotations))
