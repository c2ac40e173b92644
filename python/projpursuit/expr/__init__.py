"""Polars expressions that fit to their columns, for `select`, `over` and `group_by().agg()`.

Each takes columns by name or as expressions. A fitted model has an `expr` method instead.
"""

from projpursuit.expr._periods import find_periods, period
from projpursuit.expr._series import deconvolve
from projpursuit.expr._tables import (
    friedman_stuetzle,
    outlyingness,
    running_lines,
    running_median,
    spline,
    supersmoother,
)

__all__ = [
    "deconvolve",
    "find_periods",
    "friedman_stuetzle",
    "outlyingness",
    "period",
    "running_lines",
    "running_median",
    "spline",
    "supersmoother",
]
