"""Changes to responses: winsorization of those far from all the others, and offsets."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from projpursuit._typing import FloatArray

CUTOFF_FACTOR = 100.0
"""The cutoff, as a multiple of the 98th percentile of the distances from the median.

It is 230 standard deviations for normal data, because the tails contribute to a response's mean.
"""
TAIL_FRACTION = 0.02
MIN_VALUE_COUNT = 10
"""A response with fewer values off its median has no reliable spread, and no cutoff."""
MAX_LOG_OFFSET = 100.0
"""A larger offset under a log link is almost surely an exposure, not its logarithm."""


@dataclass(frozen=True, eq=False)
class ResponseBounds:
    """For each response, the two cutoffs and the most extreme fitted values between them."""

    low: FloatArray
    high: FloatArray
    minimum: FloatArray
    maximum: FloatArray

    @classmethod
    def from_responses(cls, responses: FloatArray) -> Self:
        """Fit the bounds of each column of `responses`."""
        return cls(*np.array([_fit_column(values) for values in responses.T]).T)

    def winsorize_values(self, responses: FloatArray) -> FloatArray:
        """Replace each value beyond a cutoff. If there is none, return `responses` itself."""
        is_low, is_high = responses < self.low, responses > self.high
        if not (is_low.any() or is_high.any()):
            return responses
        return np.where(is_low, self.minimum, np.where(is_high, self.maximum, responses))


def _fit_column(values: FloatArray) -> tuple[float, float, float, float]:
    ordered = np.sort(values)
    median, cutoff = float(ordered[len(ordered) // 2]), math.inf
    # Values at the median say nothing of the spread, as in a zero-inflated response.
    distances = np.abs(ordered[ordered != median] - median)
    if len(distances) >= MIN_VALUE_COUNT:
        rank = len(distances) - 1 - math.ceil(TAIL_FRACTION * len(distances))
        cutoff = CUTOFF_FACTOR * float(np.partition(distances, rank)[rank])
    low, high = median - cutoff, median + cutoff
    inliers = ordered[(low <= ordered) & (ordered <= high)]
    return low, high, inliers[0], inliers[-1]


def absorb_offset(
    responses: FloatArray,
    weights: FloatArray | None,
    offset: FloatArray | None,
    tweedie_power: float | None,
) -> tuple[FloatArray, FloatArray | None]:
    """Return the responses and weights whose loss without an offset equals that with `offset`.

    Under a log link, for which `tweedie_power` p is set, they are y / e and w e^(2 - p), where
    e = exp(offset).
    """
    if offset is None:
        return responses, weights
    if tweedie_power is None:
        return responses - offset[:, None], weights
    if (largest := float(abs(offset).max())) > MAX_LOG_OFFSET:
        raise ValueError(
            f"offset has a value of magnitude {largest:g}, over the limit of {MAX_LOG_OFFSET:g};"
            " under a log link, pass the logarithm of the exposure"
        )
    factors = np.exp((2 - tweedie_power) * offset)
    return responses * np.exp(-offset)[:, None], factors if weights is None else weights * factors
