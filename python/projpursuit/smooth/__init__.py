"""Scatterplot smoothers: weighted, stable under ties and offsets, optionally periodic."""

from projpursuit.smooth._curve import Curve
from projpursuit.smooth._functions import (
    friedman_stuetzle,
    running_lines,
    running_median,
    spline,
    supersmoother,
)

__all__ = [
    "Curve",
    "friedman_stuetzle",
    "running_lines",
    "running_median",
    "spline",
    "supersmoother",
]
