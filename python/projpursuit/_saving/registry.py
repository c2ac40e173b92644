"""The estimators that a file may hold. No other class is ever instantiated by `load`."""

from pkgutil import resolve_name
from typing import Any

from projpursuit._saving.fields import ModelFormat

FORMAT_LOCATIONS = {
    "BlockPursuit": "robust._format:BLOCK_PURSUIT_FORMAT",
    "OutlierDetector": "robust._detector_format:DETECTOR_FORMAT",
    "ProjectionPursuit": "explore._format:PROJECTION_PURSUIT_FORMAT",
    "PursuitClassifier": "regression._format:CLASSIFIER_FORMAT",
    "PursuitClustering": "cluster._format:CLUSTERING_FORMAT",
    "PursuitDensity": "density._format:DENSITY_FORMAT",
    "PursuitDiscriminant": "robust._format:DISCRIMINANT_FORMAT",
    "PursuitRegressor": "regression._format:REGRESSOR_FORMAT",
    "RobustPCA": "robust._outlier_format:ROBUST_PCA_FORMAT",
    "StahelDonoho": "robust._outlier_format:STAHEL_DONOHO_FORMAT",
}


def get_format(estimator_name: str) -> ModelFormat[Any]:
    """Return the format of the estimator class with this name, importing its package."""
    model_format: ModelFormat[Any] = resolve_name(f"projpursuit.{FORMAT_LOCATIONS[estimator_name]}")
    return model_format
