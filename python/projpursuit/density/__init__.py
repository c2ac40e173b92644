"""Density estimation and approximation, and divergences between two densities."""

from projpursuit.density._approximate import DensityApproximation, approximate_density
from projpursuit.density._estimator import PursuitDensity
from projpursuit.density._measures import (
    MarginalDivergence,
    hellinger_distance,
    max_marginal_relative_entropy,
    relative_entropy,
)
from projpursuit.density._results import RidgeDensity

__all__ = [
    "DensityApproximation",
    "MarginalDivergence",
    "PursuitDensity",
    "RidgeDensity",
    "approximate_density",
    "hellinger_distance",
    "max_marginal_relative_entropy",
    "relative_entropy",
]
