"""The limits of the columns, which samples respect."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from projpursuit._typing import FloatArray

MAX_REDRAW_COUNT = 16
"""Rows that are still beyond a limit after this many redraws are clipped."""


@dataclass(frozen=True, eq=False)
class Support:
    """The lower and upper limit of each column.

    A value within the column's entry in `margins` of a limit is the limit, dequantized.
    """

    bounds: FloatArray
    margins: FloatArray

    def sample_rows(self, draw_rows: Callable[[int], FloatArray], count: int) -> FloatArray:
        """Return `count` rows of `draw_rows` that are within the limits, by rejection."""
        rows = draw_rows(count)
        if np.isinf(self.bounds).all():
            return rows
        low, high = self.bounds.T
        pending, candidates = np.arange(count), rows
        for _ in range(MAX_REDRAW_COUNT):
            is_beyond = (candidates < low - self.margins) | (candidates > high + self.margins)
            pending = pending[is_beyond.any(axis=1)]
            if not len(pending):
                break
            rows[pending] = candidates = draw_rows(len(pending))
        np.copyto(rows, low, where=rows < low + self.margins)
        np.copyto(rows, high, where=rows > high - self.margins)
        return rows


def create_unbounded_support(column_count: int) -> Support:
    """Return the support of columns without limits."""
    return Support(np.tile([-np.inf, np.inf], (column_count, 1)), np.zeros(column_count))
