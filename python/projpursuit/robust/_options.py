"""The types of the options."""

from collections.abc import Mapping, Sequence
from typing import Literal

type Weighting = Literal["huber", "gaussian", "hard"]
type Scale = Literal["mad", "qn", "trimmed", "std"]
type Criterion = Literal["robust", "within_mad", "total_mad", "fisher"]
type Difference = Literal["distribution", "location", "scale"]
type Dependence = Literal["pearson", "covariance", "spearman", "smooth"]
type EstimatorName = Literal["median", "trimmed_mean", "mean"]
type RotationMethod = Literal["varimax", "quartimax", "oblimax"]
type Key = int | str
type Blocks = Sequence[Sequence[Key]] | Mapping[str, Sequence[Key]]
