"""Sample sizes that bound the error of projected distributions (Huber's section 21)."""

import math
from typing import Literal

from projpursuit._options import check_choice, check_integer, check_number

type Projections = Literal["all", "one"]


def sample_size(
    n_features: int,
    distance: float = 0.05,
    failure_probability: float = 0.27,
    *,
    projections: Projections = "all",
) -> int:
    """Return a row count at which projected empirical distributions are close to the true ones.

    The bound holds for every distribution, and is much larger than what is needed in practice.

    Parameters
    ----------
    n_features : int
        The number of columns.
    distance : float
        The Kolmogorov distance between a projection's empirical and true distributions.
    failure_probability : float
        The allowed probability of exceeding `distance`.
    projections : {"all", "one"}
        `"all"` bounds the worst of all directions, by Huber's (21.8). `"one"` bounds a direction
        fixed in advance, by (21.1), independently of `n_features`.

    Examples
    --------
    >>> sample_size(10, 0.05, 0.27) // 10
    39727
    >>> sample_size(10, 0.05, 0.27, projections="one")
    401
    """
    dimension = check_integer("n_features", n_features)
    squared_distance = check_number("distance", distance, 1e-100, 1) ** 2
    probability = check_number("failure_probability", failure_probability, 0, 1, exclusive=True)
    if check_choice("projections", projections, Projections) == "one":
        return math.ceil(math.log(2 / probability) / (2 * squared_distance))

    # Solve (21.8) for ratio = rows / dimension by fixed-point iteration. Beyond the maximum of
    # its right side, the map is a contraction.
    log_bound = (
        0.5 * math.log(2 * math.pi * dimension) + math.log(probability) - math.log(8)
    ) / dimension
    ratio = 8 / squared_distance
    for _ in range(100):
        ratio = 8 / squared_distance * (math.log(2 * math.e * ratio) - log_bound)
    return math.ceil(ratio * dimension)
