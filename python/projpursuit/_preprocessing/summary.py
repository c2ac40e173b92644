"""The text of `preprocessing_.summary()`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from projpursuit._preprocessing.encodings import ColumnEncoding
from projpursuit._typing import FloatArray

if TYPE_CHECKING:
    import polars as pl


def summarize_preprocessing(
    encodings: Sequence[ColumnEncoding],
    numeric_maps: FloatArray | None,
    notes: Sequence[tuple[str | None, str]],
) -> "pl.DataFrame":
    """Return a row for each input column, then one for each note that names no column."""
    import polars as pl

    maps = iter(() if numeric_maps is None else numeric_maps)
    column_notes: dict[str | None, list[str]] = {}
    for column, action in notes:
        column_notes.setdefault(column, []).append(action)
    rows: list[tuple[object, ...]] = []
    for encoding in encodings:
        actions = _describe_encoding(encoding)
        if encoding.is_numeric and numeric_maps is not None:
            actions += _describe_map(next(maps))
        action = "; ".join(actions + column_notes.get(encoding.name, [])) or "none"
        rows.append((encoding.name, encoding.dtype, encoding.role, encoding.missing_count, action))
    rows += [(None, None, "table", None, action) for action in column_notes.get(None, [])]
    schema = dict.fromkeys(["column", "type", "role"], pl.String)
    return pl.DataFrame(
        rows, {**schema, "missing_count": pl.Int64, "action": pl.String}, orient="row"
    )


def _describe_encoding(encoding: ColumnEncoding) -> list[str]:
    if encoding.role == "excluded":
        return [f"excluded: {encoding.reason}"]
    if encoding.role == "category":
        method = "indicators" if encoding.level_values is None else "target encoding"
        missing = ["missing is a level"] * encoding.has_indicator
        return [f"{len(encoding.levels):,} levels, as {method}", *missing]
    actions = {"date": ["days since 1970"], "duration": ["days"]}.get(encoding.role, [])
    if encoding.role == "number" and encoding.unit:
        actions.append(f"in {encoding.unit}")
    if encoding.cycles:
        actions.append("cycles of " + ", ".join(c.replace("_", " ") for c in encoding.cycles))
    if encoding.missing_count:
        actions.append("imputed" + ", with an indicator" * encoding.has_indicator)
    return actions


def _describe_map(column_map: FloatArray) -> list[str]:
    low, high, _, _, code, exponent = column_map.tolist()
    actions = [f"clipped to [{low:.6g}, {high:.6g}]"] * bool(np.isfinite(low))
    transforms = {1: ["asinh transform"], 2: [f"Yeo-Johnson transform, exponent {exponent:.2f}"]}
    return actions + transforms.get(int(code), [])
