"""Validation of the options of a tour."""

import numpy as np

from projpursuit._input import Schema, Table, read_table
from projpursuit._options import check_number
from projpursuit._typing import FloatArray, TableLike
from projpursuit.explore._estimator import Sphering, View

type Basis = View | TableLike | tuple[str, str]

MAX_VIEWS = 10_000
MAX_AUTO_SPHERED_COLUMNS = 1000


def check_step(step: float) -> float:
    """Return the maximum angle between frames, in radians."""
    return check_number("step", step, 1e-4, np.pi)


def resolve_sphering(sphering: Sphering, table: Table) -> Sphering:
    """Replace `"auto"` with `"standardize"` if `table` has too many columns to whiten."""
    row_count, column_count = table.shape
    is_too_wide = column_count + 1 >= row_count or column_count > MAX_AUTO_SPHERED_COLUMNS
    return "standardize" if sphering == "auto" and is_too_wide else sphering


def read_basis(basis: object, schema: Schema, name: str) -> FloatArray:
    """Return the two directions of `basis` as rows. `name` identifies it in error messages."""
    columns = schema.names
    if isinstance(basis, tuple | list) and basis and all(isinstance(axis, str) for axis in basis):
        if unknown := [axis for axis in basis if axis not in columns]:
            raise ValueError(f"{name} names {unknown[0]!r}, which is not a toured column of X")
        basis = [[float(column == axis) for column in columns] for axis in basis]
    elif isinstance(basis, View):
        basis = basis.components[:2]
    directions = read_table(basis, name=name, allow_vector=True)
    if directions.schema.named and schema.named:
        directions = read_table(basis, name=name, schema=schema, owner="the tour")
    if directions.shape != (2, len(columns)):
        raise ValueError(
            f"{name} must be two directions as rows, of shape (2, {len(columns)});"
            f" got {directions.shape}"
        )
    return directions.to_numpy()
