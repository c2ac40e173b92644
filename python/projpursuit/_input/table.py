"""Tables of finite numbers, and the matching of columns to those of a fit."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from projpursuit._core.linear import all_finite
from projpursuit._core.preprocess import materialize_table
from projpursuit._input.columns import Column, as_float64
from projpursuit._input.containers import Frame, is_plain_numeric, open_container
from projpursuit._input.errors import check_row_count, create_value_error, find_first_row
from projpursuit._typing import (
    BoolArray,
    FloatArray,
    IntArray,
    MappedValues,
    StoredValues,
    TableValues,
)


@dataclass(frozen=True)
class Schema:
    """The input columns of a fit, and the numeric columns that they are encoded as.

    Attributes
    ----------
    inputs
        The input names. The columns of an array, and integer labels, are called `x0`, `x1`, ...
    named
        Whether every label was a string.
    encoded
        The name and the input index of each encoded column, unless those are the inputs.
    """

    inputs: tuple[str, ...]
    named: bool
    encoded: tuple[tuple[str, int], ...] | None = None

    @classmethod
    def from_labels(cls, labels: list[object]) -> "Schema":
        """Return the schema of columns with these labels."""
        if all(type(label) is str for label in labels):
            return cls(tuple(labels), True)  # type: ignore[arg-type]
        names = (f"x{label}" if isinstance(label, int) else str(label) for label in labels)
        return cls(tuple(names), all(isinstance(label, str) for label in labels))

    @property
    def names(self) -> list[str]:
        """The names of the encoded columns, such as `height` and `color=red`."""
        return list(self.inputs) if self.encoded is None else [name for name, _ in self.encoded]

    @cached_property
    def input_indices(self) -> list[int]:
        """The index of the input that each encoded column comes from."""
        if self.encoded is None:
            return list(range(len(self.inputs)))
        return [index for _, index in self.encoded]

    @cached_property
    def used_indices(self) -> list[int]:
        """The indices of the inputs that are not excluded."""
        return sorted(set(self.input_indices))

    @cached_property
    def used_inputs(self) -> list[str]:
        """The names of the inputs that are not excluded."""
        return [self.inputs[index] for index in self.used_indices]


@dataclass(frozen=True)
class Table:
    """Finite numbers in a layout that Rust borrows without a copy.

    Rust applies `column_maps`, which clip and transform the columns, as it reads `stored`.
    """

    stored: StoredValues
    schema: Schema
    column_maps: FloatArray | None = None

    @property
    def values(self) -> TableValues:
        """The argument for a `_core` function."""
        return (
            self.stored if self.column_maps is None else MappedValues(self.stored, self.column_maps)
        )

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and of encoded columns."""
        if isinstance(self.stored, list):
            return len(self.stored[0]), len(self.stored)
        return self.stored.shape[0], self.stored.shape[1]

    def take(self, rows: IntArray) -> "Table":
        """Return the given distinct rows, which are in ascending order."""
        if len(rows) == self.shape[0]:
            return self
        if isinstance(self.stored, list):
            return replace(self, stored=[column[rows] for column in self.stored])
        return replace(self, stored=self.stored[rows])

    def select_columns(self, indices: list[int]) -> "Table":
        """Return the encoded columns at `indices`."""
        stored, names = self.stored, self.schema.names
        return Table(
            [stored[index] for index in indices]
            if isinstance(stored, list)
            else np.take(stored, indices, axis=1),
            Schema(tuple(names[index] for index in indices), self.schema.named),
            None if self.column_maps is None else self.column_maps[indices],
        )

    def to_numpy(self) -> FloatArray:
        """Return one matrix in C order, which may be the user's own array."""
        values = self.values
        return values if isinstance(values, np.ndarray) else materialize_table(values)


def open_table(data: object, name: str, *, allow_vector: bool = False) -> NDArray[Any] | Frame:
    """Return a non-empty matrix or frame. With `allow_vector`, a vector is one column."""
    container = open_container(data, name)
    if isinstance(container, Frame):
        shape = (1, len(container)) if container.matrix is None else container.matrix.shape
        check_shape(shape, name)
        return container
    if allow_vector and container.ndim == 1:
        container = container[:, None]
    check_shape(container.shape, name)
    return container


def as_frame(container: NDArray[Any] | Frame) -> Frame:
    """Return what `open_table` gave as a frame."""
    if isinstance(container, Frame):
        return container
    return Frame.from_matrix(container, range(container.shape[1]))


def infer_schema(container: NDArray[Any] | Frame) -> Schema:
    """Return the schema of what `open_table` gave."""
    return Schema.from_labels(
        list(container if isinstance(container, Frame) else range(container.shape[1]))
    )


def borrow_finite_matrix(container: NDArray[Any] | Frame) -> StoredValues | None:
    """Return the values, if they are one array of finite numbers."""
    array = container.matrix if isinstance(container, Frame) else container
    if array is None or not is_plain_numeric(array):
        return None
    by_column = array.flags.f_contiguous and not array.flags.c_contiguous
    matrix = as_float64(array.T if by_column else array)
    if not all_finite(matrix.reshape(-1)):
        return None
    return list(matrix) if by_column else matrix


def select_named_columns(
    container: NDArray[Any] | Frame, labels: list[str] | None, name: str
) -> NDArray[Any] | Frame:
    """Return the columns of a named frame that are among `labels`, and anything else whole."""
    if labels is None or not isinstance(container, Frame) or not infer_schema(container).named:
        return container
    if absent := set(labels) - container.keys():
        raise ValueError(f"{name} has no column {min(absent)!r}")
    selected = set(labels)
    return container.select_columns(label for label in container if label in selected)


def match_columns(
    container: NDArray[Any] | Frame, schema: Schema, name: str, owner: str
) -> NDArray[Any] | Frame:
    """Return the columns that a fit used, in its order: by label if both sides have labels."""
    if isinstance(container, Frame):
        given = infer_schema(container)
        label_of = dict(zip(given.inputs, container, strict=True))
        absent = [label for label in schema.used_inputs if label not in label_of]
        if not absent:
            return container.select_columns(map(label_of.__getitem__, schema.used_inputs))
        if given.named == schema.named and (given.named or _has_labels(given, schema)):
            listed = ", ".join(map(repr, absent))
            raise ValueError(f"{name} lacks columns that {owner} was fitted on: {listed}")
    width = len(container) if isinstance(container, Frame) else container.shape[1]
    if width == len(schema.used_indices):
        return container
    if width != len(schema.inputs):
        raise ValueError(
            f"{name} has {width} features, but {owner} is expecting"
            f" {len(schema.inputs)} features as input"
        )
    frame = as_frame(container)
    return frame.select_columns(map(list(frame).__getitem__, schema.used_indices))


def _has_labels(*schemas: Schema) -> bool:
    """Return whether each of these unnamed schemas has other labels than 0, 1, ..."""
    return all(any(name != f"x{i}" for i, name in enumerate(s.inputs)) for s in schemas)


def read_table(
    data: object,
    *,
    name: str = "X",
    schema: Schema | None = None,
    owner: str = "the model",
    allow_vector: bool = False,
    select: list[str] | None = None,
    keep: BoolArray | None = None,
) -> Table:
    """Read a matrix of finite numbers, such as an option or an image, with no preprocessing.

    Columns are matched to the `schema` of `owner`, if given. `select` reads only those of a frame's
    columns. Rows outside `keep` are dropped, whatever they hold.
    """
    container = select_named_columns(
        open_table(data, name, allow_vector=allow_vector), select, name
    )
    if schema is not None:
        container = match_columns(container, schema, name, owner)
    if keep is None and (stored := borrow_finite_matrix(container)) is not None:
        return Table(stored, schema or infer_schema(container))
    given = infer_schema(container)
    values = [
        read_numbers(column, f"column {label!r} of {name}", keep)
        for label, column in zip(given.inputs, read_columns(container, name, keep), strict=True)
    ]
    return Table(values, schema or given)


def read_columns(
    container: NDArray[Any] | Frame, name: str, keep: BoolArray | None = None
) -> list[Column]:
    """Convert every column, and check the number of rows."""
    columns = [read_column() for read_column in as_frame(container).values()]
    check_shape((len(columns[0]), len(columns)), name)
    if keep is not None:
        check_row_count(name, len(columns[0]), len(keep), "sample_weight")
    return columns


def read_numbers(
    column: Column,
    description: str,
    keep: BoolArray | None,
    *,
    hint: str = "",
    allow_missing: bool = False,
) -> FloatArray:
    """Return the kept rows of a column that must be numeric and finite."""
    if column.kind != "number":
        # scikit-learn's checks look for the wording of Python's own error.
        cause = " (float() argument must be a string or a real number)" * ("dict" in column.dtype)
        raise TypeError(
            f"{description} holds {column.dtype} values where numbers are needed{cause}{hint}"
        )
    values = column.to_floats()
    if not all_finite(values):
        row = find_first_row(np.isinf(values) if allow_missing else ~np.isfinite(values), keep)
        if row is not None:
            raise create_value_error(description, row, values[row])
    return values if keep is None else values[keep]


def check_shape(shape: tuple[int, ...], name: str) -> None:
    """Refuse a shape that is not that of a non-empty table."""
    if len(shape) != 2:
        raise ValueError(
            f"{name} must be a table of rows and columns, but its shape is {shape}. Reshape your"
            " data: array.reshape(-1, 1) is one column, and array.reshape(1, -1) is one row"
        )
    if shape[0] == 0:
        raise ValueError(f"{name} has no rows")
    if shape[1] == 0:
        raise ValueError(
            f"{name} has 0 feature(s) (shape={shape}) while a minimum of 1 is required."
        )
