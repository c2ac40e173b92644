"""The targets of supervised models: numeric responses, or classes."""

import re
from collections import defaultdict
from dataclasses import dataclass
from itertools import permutations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from projpursuit._input.columns import Column
from projpursuit._input.containers import Frame, open_container
from projpursuit._input.errors import check_row_count, warn_caller
from projpursuit._input.table import (
    Schema,
    infer_schema,
    match_columns,
    open_table,
    read_columns,
    read_numbers,
)
from projpursuit._input.vectors import read_column
from projpursuit._typing import BoolArray, FloatArray

MAX_CLASSES = 1000
_EVENT_NAME = re.compile("event|status|cens|dead|death|died", re.IGNORECASE)
_TIME_NAME = re.compile("time|duration|days|months|years", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Target:
    """The columns of `y` as given. `schema` is `None` for a vector."""

    columns: list[Column]
    schema: Schema | None

    def find_missing(self) -> BoolArray:
        """Flag the rows in which any response is missing."""
        missing: BoolArray = np.any([column.find_missing() for column in self.columns], axis=0)
        return missing

    def read_responses(self, keep: BoolArray | None) -> FloatArray:
        """Return the kept rows, with a column for each response."""
        names = ["y"] if self.schema is None else [f"column {n!r} of y" for n in self.schema.inputs]
        values = [read_numbers(c, name, keep) for c, name in zip(self.columns, names, strict=True)]
        return values[0][:, None] if len(values) == 1 else np.stack(values, axis=1)


def open_responses(y: object, row_count: int, schema: Schema | None = None) -> Target:
    """Open one or more responses. A table of them is matched to the `schema` of a fit."""
    container = open_container(y, "y")
    if container.is_series if isinstance(container, Frame) else container.ndim < 2:
        target = Target([read_column(container, "y")], None)
    else:
        container = open_table(container, "y")
        if schema is not None and len(schema.inputs) > 1:
            container = match_columns(container, schema, "y", "the model")
        target = Target(read_columns(container, "y"), infer_schema(container))
        _refuse_censored_target(
            target, is_record_array=isinstance(y, np.ndarray) and bool(y.dtype.names)
        )
    check_row_count("y", len(target.columns[0]), row_count, "X")
    return target


def _refuse_censored_target(target: Target, *, is_record_array: bool) -> None:
    """Refuse an event indicator beside a time, which would be fitted as two ordinary responses."""
    if target.schema is None or len(target.columns) != 2:
        return
    for (event, time), (event_name, time_name) in zip(
        permutations(target.columns), permutations(target.schema.inputs), strict=True
    ):
        is_binary = (
            event.kind == "number" and len(np.unique(event.to_floats()[~event.find_missing()])) <= 2
        )
        is_named = _EVENT_NAME.search(event_name) and _TIME_NAME.search(time_name)
        is_typed = is_record_array and event.data.dtype.kind == "b" != time.data.dtype.kind
        if is_binary and (is_named or is_typed):
            raise ValueError(
                f"y looks like a survival target (event {event_name!r}, time {time_name!r}),"
                " and censoring is not supported; to fit two responses, pass a plain array"
            )


def open_classes(y: object, row_count: int) -> Target:
    """Open one column of class labels."""
    target = Target([read_column(y, "y")], None)
    check_row_count("y", len(target.columns[0]), row_count, "X")
    if isinstance(y, np.ndarray) and y.ndim == 2:
        from sklearn.exceptions import DataConversionWarning

        warn_caller(
            "A column-vector y was passed when a 1d array was expected", DataConversionWarning
        )
    return target


def check_class_count(classes: NDArray[Any]) -> None:
    """Refuse labels that are too many, or too finely spaced, to be classes."""
    # A few fractional values are labels, such as doses; many are a response.
    if classes.dtype.kind == "f" and len(classes) > 10 and (classes % 1).any():
        raise ValueError("Unknown label type: y looks continuous; use PursuitRegressor")
    if len(classes) > MAX_CLASSES:
        raise ValueError(
            f"y has {len(classes):,} distinct values, past the limit of {MAX_CLASSES:,} classes;"
            " if it is continuous, use PursuitRegressor"
        )


def check_classes(classes: NDArray[Any]) -> None:
    """Refuse labels that a classifier cannot fit, and warn of those that look misspelled."""
    check_class_count(classes)
    if len(classes) < 2:
        raise ValueError("y has only 1 class, and a classifier needs two")
    spellings = defaultdict(list)
    for label in classes.tolist():
        # A single letter differs by its case alone, as in character recognition.
        if isinstance(label, str):
            text = " ".join(label.split())
            spellings[text.casefold() if len(text) > 1 else text].append(label)
    if similar := [labels for labels in spellings.values() if len(labels) > 1]:
        listed = "; ".join(", ".join(map(repr, labels)) for labels in similar)
        warn_caller(
            f"y has labels that differ only in case or spaces, and are separate classes: {listed}"
        )
