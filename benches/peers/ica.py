"""Independent component analysis by scikit-learn and Picard.

Both extract one component for each column. With fewer, they first truncate to the leading principal
components, which discards any structure outside those.
"""

import warnings

from picard import Picard
from sklearn.decomposition import FastICA

from benches.harness import FloatArray

ESTIMATORS = {"FastICA": FastICA, "Picard": Picard}


def extract_components(peer: str, X: FloatArray, seed: int) -> FloatArray:
    with warnings.catch_warnings(action="ignore"):
        return ESTIMATORS[peer](random_state=seed).fit_transform(X)
