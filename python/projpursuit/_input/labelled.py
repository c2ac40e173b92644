"""Options with an entry for each class, response or column, matched by label if they have one."""

from collections.abc import Mapping, Sequence

import numpy as np

from projpursuit._input.containers import Frame, open_container
from projpursuit._input.libraries import is_instance
from projpursuit._input.table import read_table
from projpursuit._input.vectors import read_vector
from projpursuit._typing import FloatArray


def read_labelled_vector(data: object, name: str, labels: Sequence[object]) -> FloatArray:
    """Read a number for each of `labels` from a mapping, a pandas series or a plain vector."""
    if isinstance(data, Mapping):
        return read_vector(list(data.values()), name)[_find_order(list(data), labels, name)]
    values, given = read_vector(data, name), _get_row_labels(data)
    return values.copy() if given is None else values[_find_order(given, labels, name)]


def read_labelled_matrix(data: object, name: str, labels: Sequence[object]) -> FloatArray:
    """Read a square matrix by `labels`. Rows without labels are in the order of the columns."""
    container = open_container(data, name)
    matrix = read_table(container, name=name).to_numpy().copy()
    if matrix.shape != (len(labels),) * 2:
        raise ValueError(f"{name} must have shape {(len(labels),) * 2}; got {matrix.shape}")
    if not isinstance(container, Frame):
        return matrix
    columns = list(container)
    if columns == [f"column_{index}" for index in range(len(labels))]:
        return matrix
    rows = _get_row_labels(data)
    if rows is None or rows == list(range(len(labels))) != sorted(columns, key=str):
        rows = columns
    return matrix[np.ix_(_find_order(rows, labels, name), _find_order(columns, labels, name))]


def _get_row_labels(data: object) -> list[object] | None:
    if is_instance(data, "pandas.Series", "pandas.DataFrame"):
        return list(data.index)  # type: ignore[attr-defined]
    return None


def _find_order(given: list[object], labels: Sequence[object], name: str) -> list[int]:
    """Return the index in `given` of each label. Labels 0, 1, ... that match none are positions."""
    for get_key in (lambda label: label), str:
        index_of = {get_key(label): index for index, label in enumerate(given)}
        if len(given) == len(labels) and all(get_key(label) in index_of for label in labels):
            return [index_of[get_key(label)] for label in labels]
    if given == list(range(len(given))):
        return list(range(len(given)))
    expected = ", ".join(map(str, labels))
    raise ValueError(f"{name} is labelled {', '.join(map(str, given))}; expected {expected}")
