"""Exploratory projection pursuit."""

from projpursuit.explore._estimator import ProjectionPursuit
from projpursuit.explore._relations import Relation
from projpursuit.explore._results import Significance, Stability, View

__all__ = ["ProjectionPursuit", "Relation", "Significance", "Stability", "View"]
