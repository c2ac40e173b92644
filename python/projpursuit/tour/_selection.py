"""Validation of the selection and the groups that are assigned to a viewer."""

import numpy as np

from projpursuit._input.columns import convert_array
from projpursuit._plotting import PALETTE
from projpursuit._typing import IntArray, LabelsLike

# The last color of the palette is black, which a dark theme cannot show.
MAX_GROUPS = len(PALETTE) - 1


def read_selection(rows: LabelsLike, row_count: int) -> IntArray:
    """Return the sorted row indices, from indices or a mask whose missing values are false."""
    values = np.ma.ravel(np.ma.asarray(rows))
    is_present = ~np.ma.getmaskarray(values)
    present = values.compressed()
    if present.dtype == object and present.size:
        is_present[is_present] = ~convert_array(present).find_missing()
        present = np.array(values.data[is_present].tolist())
    if not present.size:
        return np.empty(0, np.int64)
    if present.dtype == bool:
        if len(values) != row_count:
            raise ValueError(f"selection is a mask of length {len(values)}; X has {row_count} rows")
        return np.flatnonzero(is_present)[present]
    if present.dtype.kind not in "iu" or present.min() < 0 or present.max() >= row_count:
        raise ValueError(
            f"selection must be row indices below {row_count}, or a mask of length {row_count}"
        )
    return np.unique(present).astype(np.int64)


def read_groups(groups: LabelsLike, row_count: int) -> list[list[int]]:
    """Return the row indices of each group, from the group of each row."""
    codes = np.asarray(groups)
    if codes.shape != (row_count,) or not np.isin(codes, range(-1, MAX_GROUPS)).all():
        raise ValueError(
            f"groups must be {row_count} integers from 0 to {MAX_GROUPS - 1}, or -1 for no group"
        )
    return [np.flatnonzero(codes == group).tolist() for group in range(MAX_GROUPS)]
