"""The rows of `preprocessing_.summary()` that describe a density's own preparation."""

import math
from typing import TYPE_CHECKING

from projpursuit._preprocessing import Preprocessing

if TYPE_CHECKING:
    from projpursuit._core.density import _DensityFit


def record_preparation(preprocessing: Preprocessing, result: "_DensityFit") -> Preprocessing:
    """Return `preprocessing` with a note for each step that the fit took on columns and rows."""
    names = preprocessing._schema.names
    for name, width in zip(names, result["resolution"], strict=True):
        if width > 0:
            action = f"dequantized with uniform noise of width {width:.6g}"
            preprocessing = preprocessing._add_note(action, name)
    for name, (low, high) in zip(names, result["bounds"], strict=True):
        if math.isfinite(low) or math.isfinite(high):
            preprocessing = preprocessing._add_note(f"bounded to [{low:.6g}, {high:.6g}]", name)
    for index in result["dependent_columns"]:
        action = "constant or linearly dependent: modeled by a narrow normal residual"
        preprocessing = preprocessing._add_note(action, names[index])
    if count := len(result["outliers"]):
        preprocessing = preprocessing._add_note(
            f"{count:,} isolated row(s) excluded; see outliers_"
        )
    if count := result["merged_row_count"]:
        preprocessing = preprocessing._add_note(f"{count:,} duplicate row(s) merged into weights")
    if (shrinkage := result["shrinkage"]) is not None:
        action = f"too few rows for the columns: correlations shrunk by {shrinkage:.0%}"
        preprocessing = preprocessing._add_note(action)
    return preprocessing
