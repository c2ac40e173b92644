"""The variability of a view under bootstrap resampling."""

import numpy as np

from projpursuit._core import explore as core
from projpursuit._options import check_integer, check_number
from projpursuit._typing import FloatArray
from projpursuit.explore._problem import SearchProblem
from projpursuit.explore._results import Stability

MAX_REPLICATES = 100_000


def compute_stability(
    problem: SearchProblem, reference: FloatArray, n_replicates: int, coverage: float
) -> Stability:
    """Compare the view with components `reference` with the views of bootstrap samples."""
    n_replicates = check_integer("n_replicates", n_replicates, 2, MAX_REPLICATES)
    tail_probability = (1 - check_number("coverage", coverage, 0, 1, exclusive=True)) / 2
    with problem.run("stability") as run:
        result = core.bootstrap_views(
            problem.table.values, problem.spec, problem.settings, reference, n_replicates, run
        )
    alignments, cosines = _align_views(np.array(result["covariances"]), len(reference))
    aligned_loadings = alignments @ (np.array(result["components"]) * result["scale"])
    lower, upper = np.quantile(aligned_loadings, [tail_probability, 1 - tail_probability], axis=0)
    return Stability(
        angles=np.degrees(np.arccos(np.minimum(cosines, 1.0))),
        loadings=reference * result["scale"],
        lower=lower,
        upper=upper,
        seen_index=np.array(result["in_bag_values"]),
        held_out_index=np.array(result["out_of_bag_values"]),
        columns=tuple(problem.table.schema.names),
    )


def _align_views(covariances: FloatArray, axis_count: int) -> tuple[FloatArray, FloatArray]:
    """Return the map of each sample's axes onto the reference's, and the canonical correlations.

    Each matrix of `covariances` covers the reference's scores, followed by one sample's. The map
    whitens the sample's view, applies the Procrustes rotation, and restores the reference's scale.
    """
    reference_factor = _compute_cholesky_factor(covariances[0, :axis_count, :axis_count])
    whitening = np.linalg.inv(_compute_cholesky_factor(covariances[:, axis_count:, axis_count:]))
    cross_covariances = covariances[:, :axis_count, axis_count:]
    correlations = np.linalg.solve(reference_factor, cross_covariances) @ whitening.mT
    left, cosines, right = np.linalg.svd(correlations)
    return reference_factor @ left @ right @ whitening, np.asarray(cosines, np.float64)


def _compute_cholesky_factor(covariance: FloatArray) -> FloatArray:
    # An out-of-bag outlier can make the axes of a sample's view collinear on the whole table.
    regularized = covariance * (1 + 1e-12 * np.eye(covariance.shape[-1]))
    return np.asarray(np.linalg.cholesky(regularized), np.float64)
