"""Conversion between series, channels or images and the three-dimensional stack that Rust takes."""

from dataclasses import dataclass

import numpy as np

from projpursuit._input import Schema, read_table
from projpursuit._input.columns import Column
from projpursuit._input.containers import count_dimensions, open_container
from projpursuit._input.table import (
    infer_schema,
    match_columns,
    open_table,
    read_columns,
    read_numbers,
)
from projpursuit._typing import FloatArray, IntArray


@dataclass(frozen=True)
class SignalFormat:
    """The axes, column names and units of the user's input."""

    is_image: bool
    ndim: int
    schema: Schema
    units: tuple[str | None, ...] = ()
    """The physical unit of each channel of a series."""

    def restore_axes(self, stack: FloatArray) -> FloatArray:
        """Convert an array of shape (channels, rows, columns) to the axes of the input."""
        channels_last = np.moveaxis(stack if self.is_image else stack[:, 0], 0, -1)
        return channels_last if self.ndim == channels_last.ndim else channels_last[..., 0]

    def restore_indices(self, flat_indices: list[int], stack_shape: tuple[int, ...]) -> IntArray:
        """Convert indices of the flattened stack to indices of the input."""
        channel, row, column = np.unravel_index(np.array(flat_indices, np.int64), stack_shape)
        coordinates = [row, column, channel] if self.is_image else [column, channel]
        return column if self.ndim == 1 else np.column_stack(coordinates[: self.ndim])


def read_signals(
    data: object,
    *,
    is_image: bool,
    schema: Schema | None = None,
    units: tuple[str | None, ...] = (),
) -> tuple[FloatArray, SignalFormat]:
    """Return an array of shape (channels, rows, columns), and its format. A series has one row.

    The channels of a series are matched to `schema` and converted to `units`, where given.
    """
    container = open_container(data, "the image" if is_image else "series")
    ndim = count_dimensions(container)
    if is_image and ndim == 3:
        planes = np.moveaxis(np.asanyarray(container), -1, 0)
        tables = [read_table(plane, name="the image") for plane in planes]
        if not tables:
            raise ValueError("the image has no channels")
        stack = np.stack([table.to_numpy() for table in tables])
        return np.ascontiguousarray(stack), SignalFormat(is_image, ndim, tables[0].schema)
    if is_image:
        table = read_table(container, name="the image")
        return np.ascontiguousarray(table.to_numpy()[None]), SignalFormat(is_image, 2, table.schema)
    container = open_table(container, "series", allow_vector=True)
    if schema is not None:
        container = match_columns(container, schema, "series", "the filter")
    schema, columns = schema or infer_schema(container), read_columns(container, "series")
    if len(units) == len(columns):
        columns = list(map(Column.convert_unit, columns, units, strict=True))
    channels = [
        read_numbers(column, f"column {label!r} of series", None)
        for label, column in zip(schema.inputs, columns, strict=True)
    ]
    stack = channels[0][None] if len(channels) == 1 else np.stack(channels)
    units = tuple(column.unit for column in columns)
    return stack[:, None], SignalFormat(is_image, ndim, schema, units)
