"""Divisive clustering (Huber's section 8), refined by a mixture fit."""

from projpursuit.cluster._estimator import PursuitClustering
from projpursuit.cluster._results import Split

__all__ = ["PursuitClustering", "Split"]
