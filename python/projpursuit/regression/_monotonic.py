"""Reading `monotonic_cst`."""

from collections.abc import Mapping

import numpy as np

from projpursuit._input import Schema
from projpursuit._input.labelled import read_labelled_vector
from projpursuit._preprocessing import Preprocessing
from projpursuit._typing import FloatArray, VectorLike

type MonotonicConstraints = Mapping[str, int] | VectorLike | None


def read_input_signs(constraints: Mapping[str, int] | VectorLike, schema: Schema) -> FloatArray:
    """Return 1, -1 or 0 for each input column. A mapping may omit columns."""
    if isinstance(constraints, Mapping):
        given = {str(name): sign for name, sign in constraints.items()}
        if unknown := sorted(given.keys() - set(schema.inputs)):
            raise ValueError(f"monotonic_cst names {unknown[0]!r}, which is not a column of X")
        constraints = [given.get(name, 0) for name in schema.inputs]
    signs = read_labelled_vector(constraints, "monotonic_cst", schema.inputs)
    if len(signs) != len(schema.inputs):
        raise ValueError(
            f"monotonic_cst has {len(signs)} entries, but X has {len(schema.inputs)} columns"
        )
    if len(invalid := signs[~np.isin(signs, (-1, 0, 1))]):
        raise ValueError(f"monotonic_cst must hold only -1, 0 and 1; got {invalid[0]:g}")
    return signs


def read_encoded_signs(
    constraints: MonotonicConstraints, preprocessing: Preprocessing
) -> tuple[int, ...] | None:
    """Return the sign for each encoded column, or `None` if no column is constrained."""
    if constraints is None:
        return None
    input_signs = read_input_signs(constraints, preprocessing._schema)
    signs: list[int] = []
    for sign, encoding in zip(input_signs, preprocessing._encodings, strict=True):
        if sign and (encoding.role == "category" or encoding.cycles):
            raise ValueError(
                f"monotonic_cst constrains column {encoding.name!r}, which is a {encoding.role};"
                " convert it to a number"
            )
        signs += [int(sign) * (index == 0) for index in range(len(encoding.list_names()))]
    return tuple(signs) if any(signs) else None
