"""Period search: periodograms, and sums of periodic components."""

from projpursuit.periods._curves import Shape
from projpursuit.periods._find import find_periods
from projpursuit.periods._periodogram import periodogram
from projpursuit.periods._results import PeriodicComponent, Periodogram, Periods, PeriodSignificance

__all__ = [
    "PeriodSignificance",
    "PeriodicComponent",
    "Periodogram",
    "Periods",
    "Shape",
    "find_periods",
    "periodogram",
]
