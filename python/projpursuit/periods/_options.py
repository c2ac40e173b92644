"""The validated options of period searches and periodograms."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from projpursuit._input.times import Duration, TimeEncoding
from projpursuit._options import check_choice, check_integer
from projpursuit.smooth._options import SmootherName

type Method = Literal["fold", "sinusoid", SmootherName]
type KnownPeriods = Duration | Sequence[Duration] | None

MAX_COMPONENTS = 100
MAX_TREND_DEGREE = 10
NO_PEAK_MESSAGE = (
    "no period was found: the fit has no optimum between min_period and max_period; widen the range"
)


@dataclass(frozen=True)
class SearchOptions:
    """The options of `find_periods`. `None` means that the value is derived from the data."""

    component_count: int | None
    trend_degree: int | None
    binary: bool | None
    significance: bool
    requested_bounds: tuple[Duration | None, Duration | None]
    requested_periods: tuple[Duration, ...]
    known_periods: tuple[float, ...] = ()
    min_period: float | None = None
    max_period: float | None = None

    def resolve_bounds(self, time_encoding: TimeEncoding) -> Self:
        """Return a copy with the bounds and the known periods in the unit of the encoded times."""
        min_period = time_encoding.read_duration("min_period", self.requested_bounds[0])
        max_period = time_encoding.read_duration("max_period", self.requested_bounds[1])
        if min_period is not None and max_period is not None and min_period >= max_period:
            raise ValueError(
                f"min_period must be less than max_period; got {min_period:g} and {max_period:g}"
            )
        durations = [time_encoding.read_duration("period", item) for item in self.requested_periods]
        periods = tuple(period for period in durations if period is not None)
        if len(set(periods)) < len(self.requested_periods):
            raise ValueError(f"period must have distinct values; got {self.requested_periods}")
        options = replace(self, min_period=min_period, max_period=max_period, known_periods=periods)
        if (shortest := options.get_shortest_requested_period()) is not None:
            time_encoding.check_resolution(shortest, is_explicit=True)
        return options

    def get_shortest_requested_period(self) -> float | None:
        """Return the least of the resolved `min_period` and known periods, if any was given."""
        return min(filter(None, (self.min_period, *self.known_periods)), default=None)


def validate_options(
    bounds: tuple[Duration | None, Duration | None],
    period: KnownPeriods,
    n_components: int | Literal["auto"],
    trend: int | Literal["auto"],
    binary: bool | Literal["auto"],
    significance: bool,
) -> SearchOptions:
    """Validate the options that do not depend on the times."""
    if isinstance(n_components, str):
        check_choice("n_components, if not a number,", n_components, ["auto"])
        component_count = None
    else:
        component_count = check_integer("n_components", n_components, 1, MAX_COMPONENTS)
    periods = _list_known_periods(period)
    if component_count is not None:
        component_count = max(component_count, len(periods))
    if isinstance(trend, str):
        check_choice("trend, if not a number,", trend, ["auto"])
        trend_degree = None
    elif isinstance(trend, bool):
        trend_degree = int(trend)
    else:
        trend_degree = check_integer("trend", trend, 0, MAX_TREND_DEGREE)
    is_automatic = check_choice("binary", binary, ("auto", True, False)) == "auto"
    return SearchOptions(
        component_count=component_count,
        trend_degree=trend_degree,
        binary=None if is_automatic else bool(binary),
        significance=check_choice("significance", significance, (True, False)),
        requested_bounds=bounds,
        requested_periods=periods,
    )


def _list_known_periods(period: KnownPeriods) -> tuple[Duration, ...]:
    if period is None:
        return ()
    if not isinstance(period, Sequence) and np.ndim(period) == 0:  # type: ignore[arg-type]
        return (period,)
    periods: tuple[Duration, ...] = tuple(period)  # type: ignore[arg-type]
    check_integer("the length of period", len(periods), 1, MAX_COMPONENTS)
    return periods
