"""The nodes of a cluster tree."""

from dataclasses import dataclass, field

from projpursuit._typing import FloatArray


@dataclass(frozen=True, eq=False)
class Split:
    """One hyperplane of `PursuitClustering.tree_`.

    Attributes
    ----------
    below, above : tuple of int
        The cluster labels on each side, in increasing order. A row that reaches this split is
        above it if `(x - center) @ direction > threshold`.
    center, direction : ndarray of shape (n_columns,)
        In the units of the data. The rows that reach the split have unit variance along
        `direction`.
    loadings : ndarray of shape (n_columns,)
        The direction on columns standardized over those rows.
    threshold : float
        The location along `direction` of the density valley, or of the boundary between two
        overlapping groups.
    evidence : float
        The log likelihood ratio against a single cluster, minus the selection bias of the
        search; 0 if that is negative.
    p_value : float or None
        An approximate upper bound that accounts for the search, and at least 1e-5. With an
        integer `n_clusters`, splits are not tested and it is `None`.
    n_rows : int
        The number of fitted rows in the clusters on both sides.
    """

    below: tuple[int, ...]
    above: tuple[int, ...]
    center: FloatArray = field(repr=False)
    direction: FloatArray = field(repr=False)
    loadings: FloatArray = field(repr=False)
    threshold: float
    evidence: float
    p_value: float | None
    n_rows: int
