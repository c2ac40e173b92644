"""The inputs of a call, in memory, opened together."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from projpursuit._input.containers import Frame, open_container
from projpursuit._input.errors import check_row_count, create_value_error, find_first_row
from projpursuit._input.source import Inputs
from projpursuit._input.table import Schema, Table
from projpursuit._input.targets import Target, open_classes, open_responses
from projpursuit._input.vectors import read_labels, read_nonnegative_weights, read_vector
from projpursuit._preprocessing.options import PreprocessingOptions
from projpursuit._typing import BoolArray, FloatArray, IntArray


@dataclass(frozen=True, eq=False)
class Batch:
    """Encoded rows, with what accompanies them.

    Attributes
    ----------
    keep
        Which input rows these are, unless they are all.
    responses, response_schema
        A column for each response, and their names unless `y` was a vector.
    classes, codes
        The sorted labels that occur, and each row's index into them.
    groups
        The index of each row's group.
    """

    table: Table
    keep: BoolArray | None
    weights: FloatArray | None = None
    responses: FloatArray | None = None
    response_schema: Schema | None = None
    classes: NDArray[Any] | None = None
    codes: IntArray | None = None
    offset: FloatArray | None = None
    groups: IntArray | None = None


@dataclass(frozen=True, eq=False)
class RowInputs:
    """The inputs other than `X`, and which rows have a weight and a target."""

    inputs: Inputs
    row_count: int
    weights: FloatArray | None
    target: Target | None
    keep: BoolArray | None
    missing_target_count: int

    @classmethod
    def from_inputs(
        cls,
        inputs: Inputs,
        row_count: int,
        options: PreprocessingOptions,
        response_schema: Schema | None = None,
    ) -> "RowInputs":
        """Open `y` and `sample_weight` for a table of `row_count` rows."""
        weights = target = None
        keep: BoolArray = np.ones(row_count, bool)
        missing_count = 0
        if inputs.get("sample_weight") is not None:
            weights = read_nonnegative_weights(inputs["sample_weight"])
            check_row_count("sample_weight", len(weights), row_count, "X")
            keep = weights > 0
        if options.target is not None:
            target = (
                open_responses(inputs["y"], row_count, response_schema)
                if options.target == "responses"
                else open_classes(inputs["y"], row_count)
            )
            missing = target.find_missing() & keep
            if options.missing == "error" and (row := find_first_row(missing)) is not None:
                raise create_value_error("y", row)
            keep, missing_count = keep & ~missing, int(np.count_nonzero(missing))
        return cls(inputs, row_count, weights, target, None if keep.all() else keep, missing_count)

    @property
    def is_empty(self) -> bool:
        """Whether no row is left."""
        return self.keep is not None and not self.keep.any()

    def read_values(self, keep: BoolArray | None, options: PreprocessingOptions) -> dict[str, Any]:
        """Return the fields of a `Batch` of the rows that `keep` flags, other than its table."""
        values: dict[str, Any] = {"keep": keep}
        if self.weights is not None:
            values["weights"] = self.weights if keep is None else self.weights[keep]
        if self.target is not None and options.target == "responses":
            values |= {
                "responses": self.target.read_responses(keep),
                "response_schema": self.target.schema,
            }
        elif self.target is not None:
            values["classes"], values["codes"] = read_labels(self.target.columns[0], keep=keep)
        if (offset := self.inputs.get("offset")) is not None:
            values["offset"] = read_vector(offset, "offset", length=self.row_count, keep=keep)
        if (groups := self.inputs.get("groups")) is not None:
            values["groups"] = read_labels(groups, "groups", length=self.row_count, keep=keep)[1]
        return values


def resolve_column_names(inputs: Inputs) -> Inputs:
    """Replace each input that names a column of `X` by that column, and drop it from `X`."""
    names = {data for key, data in inputs.items() if key != "X" and isinstance(data, str)}
    if not names:
        return inputs
    frame = open_container(inputs["X"], "X")
    if not isinstance(frame, Frame) or names - frame.keys():
        absent = names - frame.keys() if isinstance(frame, Frame) else names
        raise ValueError(f"X has no column {min(absent)!r}")
    resolved = {
        key: Frame.from_series(data, frame[data]) if isinstance(data, str) else data
        for key, data in inputs.items()
    }
    return resolved | {"X": frame.select_columns(label for label in frame if label not in names)}
