"""The fields of a saved preprocessing."""

from dataclasses import fields

import numpy as np

from projpursuit._options import check_choice
from projpursuit._preprocessing.encodings import CYCLE_DAYS, ColumnEncoding, Role
from projpursuit._preprocessing.model import Preprocessing
from projpursuit._saving.fields import Field, State
from projpursuit._typing import Missing

_COLUMN_FIELDS = {
    "name": Field("text", (), "The column name, or `x0`, `x1`, ... for an array."),
    "dtype": Field("text", (), "The name of its type in the training table."),
    "role": Field("text", (), "`number`, `category`, `date`, `duration` or `excluded`."),
    "missing_count": Field("int", (), "Its missing values in the training table."),
    "reason": Field("text", (), "Why it is excluded."),
    "unit": Field("text", (), "Its physical unit or time zone.", optional=True),
    "has_indicator": Field("bool", (), "Whether missing values have an indicator, or a level."),
    "cycles": Field("text", ("cycles",), "The cycles of a date that have a sine and a cosine."),
    "levels": Field("text", ("levels",), "The levels of a category."),
    "level_values": Field(
        "float", ("codes", "values"), "The target encoding; null for indicators.", optional=True
    ),
    "value_names": Field("text", ("suffixes",), "The suffix of each target-encoded column."),
    "unseen_values": Field("float", ("values",), "The encoding of an unseen level.", optional=True),
}
_BLOCK_FIELDS = {
    "weights": Field("float", ("components",), "The weight of each normal component."),
    "means": Field("float", ("components", "width"), "Their means, on standardized columns."),
    "precision": Field("float", ("width", "width"), "The inverse of their common covariance."),
}
_NOTE_FIELDS = {
    "column": Field("text", (), "The column that it concerns.", optional=True),
    "action": Field("text", (), "The text in `summary()`."),
}
PREPROCESSING_FIELDS = {
    "missing": Field("text", (), "`impute` or `error`."),
    "named": Field("bool", (), "Whether the columns had names."),
    "columns": Field("record", ("inputs",), "The input columns, in order.", fields=_COLUMN_FIELDS),
    "column_maps": Field(
        "float",
        ("numeric", 6),
        "For each numeric column: clip bounds, center, scale, transform (0 none, 1 asinh,"
        " 2 Yeo-Johnson) and exponent.",
        optional=True,
    ),
    "imputer_columns": Field(
        "float",
        ("numeric", 6),
        "For each of them: center, scale, the range of imputed values, and the clip bounds.",
        optional=True,
    ),
    "imputer_blocks": Field(
        "record", ("blocks",), "The mixture of each run of those columns.", fields=_BLOCK_FIELDS
    ),
    "notes": Field("record", ("notes",), "Further steps that the fit took.", fields=_NOTE_FIELDS),
}


def export_preprocessing(preprocessing: Preprocessing) -> State:
    """Return the values of `PREPROCESSING_FIELDS`."""
    imputer_columns, blocks = preprocessing._imputer or (None, [])
    names = [field.name for field in fields(ColumnEncoding)]
    return {
        "missing": preprocessing.missing,
        "named": preprocessing._named,
        "columns": [{name: getattr(e, name) for name in names} for e in preprocessing._encodings],
        "column_maps": preprocessing._numeric_maps,
        "imputer_columns": imputer_columns,
        "imputer_blocks": [dict(zip(_BLOCK_FIELDS, block, strict=True)) for block in blocks],
        "notes": [dict(zip(_NOTE_FIELDS, note, strict=True)) for note in preprocessing._notes],
    }


def import_preprocessing(state: State) -> Preprocessing:
    """Create the preprocessing from validated `PREPROCESSING_FIELDS`."""
    encodings = tuple(map(_import_encoding, state["columns"]))
    blocks = [(b["weights"], b["means"], b["precision"]) for b in state["imputer_blocks"]]
    maps, columns = state["column_maps"], state["imputer_columns"]
    numeric_count = sum(encoding.is_numeric for encoding in encodings)
    counts = [] if maps is None else [len(maps)]
    if check_choice("missing", state["missing"], Missing) == "impute":
        counts += [0 if columns is None else len(columns), sum(len(b[2]) for b in blocks)]
    if any(count != numeric_count for count in counts):
        raise ValueError(f"the preprocessing does not describe its {numeric_count} numeric columns")
    notes = tuple((note["column"], note["action"]) for note in state["notes"])
    imputer = None if columns is None else (columns, blocks)
    return Preprocessing(state["missing"], encodings, state["named"], maps, imputer, notes)


def _import_encoding(record: State) -> ColumnEncoding:
    lists: State = {name: tuple(record[name]) for name in ("cycles", "levels", "value_names")}
    encoding = ColumnEncoding(**record | lists)
    check_choice("role", encoding.role, Role)
    for cycle in encoding.cycles:
        check_choice("cycle", cycle, CYCLE_DAYS)
    expected = (encoding.level_count + 1, len(encoding.list_names()))
    if encoding.role == "category" and encoding.lookup_table.shape != expected:
        raise ValueError(
            f"the level values of column {encoding.name!r} do not have shape {expected}"
        )
    return encoding


def migrate_format_1(schema: State, means: object) -> Preprocessing:
    """Convert the schema of a format 1 file, which refused missing values and one-hot encoded text.

    An unseen level gets the `means` of its indicator columns.
    """
    encodings, start = [], 0
    for name, levels in zip(schema["inputs"], schema["levels"], strict=True):
        if levels is None:
            encodings.append(ColumnEncoding(name=name, dtype="unknown", role="number"))
        else:
            unseen = np.asarray(means, np.float64)[start : start + len(levels)]
            encodings.append(
                ColumnEncoding(
                    name=name, dtype="unknown", role="category", levels=levels, unseen_values=unseen
                )
            )
        start += 1 if levels is None else len(levels)
    return Preprocessing("error", tuple(encodings), schema["named"])
