"""Single columns that accompany a table: responses, weights and labels."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from projpursuit._input.columns import Column, convert_array
from projpursuit._input.containers import open_container
from projpursuit._input.errors import RowError, check_row_count, create_value_error, find_first_row
from projpursuit._input.table import read_numbers
from projpursuit._typing import BoolArray, FloatArray, IntArray


def read_column(data: object, name: str, length: int | None = None) -> Column:
    """Read a vector, a series or a table of one column, of any dtype."""
    if isinstance(data, Column):
        column = data
    elif isinstance(container := open_container(data, name), np.ndarray):
        if container.ndim == 0 or container.size != len(container):
            raise ValueError(f"{name} must be one column of values; its shape is {container.shape}")
        column = convert_array(container.reshape(-1))
    elif len(container) == 1:
        column = next(iter(container.values()))()
    else:
        raise ValueError(f"{name} must be one column of values; it has {len(container)}")
    if len(column) == 0:
        raise ValueError(f"{name} has no rows")
    if length is not None:
        check_row_count(name, len(column), length)
    return column


def read_vector(
    data: object,
    name: str,
    *,
    length: int | None = None,
    keep: BoolArray | None = None,
    allow_missing: bool = False,
) -> FloatArray:
    """Read finite numbers; with `allow_missing`, missing ones become NaN.

    `length` counts the rows before those outside `keep` are dropped.
    """
    column = read_column(data, name, length if keep is None else len(keep))
    return read_numbers(column, name, keep, allow_missing=allow_missing)


def read_weights(
    data: object, name: str = "sample_weight", *, length: int | None = None
) -> tuple[FloatArray, BoolArray | None]:
    """Return the positive weights, and which rows have one (`None` if all do).

    Pass the second as `keep` when reading the other inputs: a row of weight 0 counts as absent.
    """
    weights = read_nonnegative_weights(data, name, length=length)
    keep = weights > 0
    if not keep.any():
        raise ValueError(f"{name} is zero in every row; at least one weight must be non-zero")
    return (weights, None) if keep.all() else (weights[keep], keep)


def read_nonnegative_weights(
    data: object, name: str = "sample_weight", *, length: int | None = None
) -> FloatArray:
    """Return the weight of every row."""
    weights = read_vector(data, name, length=length)
    if (row := find_first_row(weights < 0)) is not None:
        raise RowError(f"{name} is negative", row)
    return weights


def read_labels(
    data: object, name: str = "y", *, length: int | None = None, keep: BoolArray | None = None
) -> tuple[NDArray[Any], IntArray]:
    """Return the sorted distinct labels, in their own type, and each kept row's code."""
    column = read_column(data, name, length if keep is None else len(keep))
    is_float = column.data.dtype.kind == "f"
    invalid = column.find_missing() | (np.isinf(column.data) if is_float else False)
    if (row := find_first_row(invalid, keep)) is not None:
        raise create_value_error(name, row, column.data[row] if is_float else np.nan)
    codes, levels = column.select_rows(keep).factorize()
    present = np.flatnonzero(np.bincount(codes))
    try:
        order = present[np.argsort(levels[present])]
    except TypeError as error:
        raise TypeError(f"{name} mixes labels that cannot be ordered: {column.dtype}") from error
    ranks = np.zeros(len(levels), np.int64)
    ranks[order] = np.arange(len(order))
    classes = levels[order]
    if classes.dtype.kind == "O" and all(type(label) in (bool, np.bool_) for label in classes):
        classes = classes.astype(bool)  # Booleans beside nulls arrive as objects.
    return classes, ranks[codes]
