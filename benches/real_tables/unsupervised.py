"""Views, clusterings and outlier scores, with default settings, and their metrics.

No method sees the labels. Peers that depend on the column units get standardized columns.
"""

from collections.abc import Callable

import numpy as np
from scipy.stats import rankdata
from sklearn.cluster import HDBSCAN, KMeans
from sklearn.decomposition import PCA, FastICA
from sklearn.ensemble import IsolationForest
from sklearn.metrics import adjusted_rand_score, roc_auc_score
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import KFold, cross_validate
from sklearn.neighbors import KNeighborsClassifier, LocalOutlierFactor, NearestNeighbors
from sklearn.preprocessing import scale

import projpursuit as pp
from benches.harness import FloatArray, IntArray
from benches.peers.mixture import fit_mixture_by_bic
from benches.real_tables.datasets import Dataset

NEIGHBOR_COUNT = 5


def cluster_by_bic(X: FloatArray, _: int) -> IntArray:
    standardized = scale(X)
    return fit_mixture_by_bic(standardized, 12).predict(standardized)


def cluster_by_hdbscan(X: FloatArray, _: int) -> IntArray:
    """Clusters hold at least 2% of the rows. Noise rows form one more group."""
    return HDBSCAN(max(len(X) // 50, 5), copy=True).fit_predict(scale(X))


def negate_scores(model: object, X: FloatArray) -> FloatArray:
    return -model.fit(X).score_samples(X)


def compute_neighbor_distances(X: FloatArray) -> FloatArray:
    """Return each row's distance to its fifth nearest other row."""
    distances, _ = NearestNeighbors().fit(scale(X)).kneighbors(n_neighbors=NEIGHBOR_COUNT)
    return distances.max(axis=1)


def compute_ecod_scores(X: FloatArray) -> FloatArray:
    """Return ECOD (Li et al. 2022), written from its definition: this is not PyOD's code.

    It is the largest of three sums of log tail probabilities: left, right, and by skewness.
    """
    left, right = (-np.log(rankdata(sign * X, "max", axis=0) / len(X)) for sign in (1, -1))
    by_skewness = np.where(((X - X.mean(axis=0)) ** 3).sum(axis=0) < 0, left, right)
    return np.max([tails.sum(axis=1) for tails in (left, right, by_skewness)], axis=0)


VIEW_METHODS = {
    "pursuit": lambda X: pp.ProjectionPursuit(2, n_threads=1).fit(X).transform(X),
    "pca": lambda X: PCA(2, random_state=0).fit_transform(scale(X)),
    "fastica": lambda X: FastICA(2, random_state=0).fit_transform(X),
}
CLUSTER_METHODS = {
    "pursuit": lambda X, k: pp.PursuitClustering(k, n_threads=1).fit(X).labels_,
    "kmeans": lambda X, k: KMeans(k, n_init=10, random_state=0).fit(scale(X)).labels_,
    "mixture": lambda X, k: GaussianMixture(k, random_state=0).fit_predict(scale(X)),
}
AUTOMATIC_CLUSTER_METHODS = {
    "pursuit": lambda X, _: pp.PursuitClustering(n_threads=1).fit(X).labels_,
    "mixture": cluster_by_bic,
    "hdbscan": cluster_by_hdbscan,
}
OUTLIER_METHODS = {
    "pursuit_detector": lambda X: negate_scores(pp.OutlierDetector(n_threads=1), X),
    "pursuit_stahel_donoho": lambda X: negate_scores(pp.StahelDonoho(n_threads=1), X),
    "pursuit_density": lambda X: negate_scores(pp.PursuitDensity(n_threads=1), X),
    "isolation_forest": lambda X: negate_scores(IsolationForest(random_state=0), X),
    "knn": compute_neighbor_distances,
    "lof": lambda X: -LocalOutlierFactor().fit(scale(X)).negative_outlier_factor_,
    "ecod_own_implementation": compute_ecod_scores,
}


def score_view(project: Callable[[FloatArray], FloatArray], dataset: Dataset) -> float:
    """Return the five-fold accuracy of a nearest-neighbor classifier in the standardized view."""
    view, labels = scale(project(dataset.X)), dataset.y.astype(str)
    folds = KFold(5, shuffle=True, random_state=0)
    results = cross_validate(KNeighborsClassifier(NEIGHBOR_COUNT), view, labels, cv=folds)
    return float(results["test_score"].mean())


def score_clustering(cluster: Callable[[FloatArray, int], IntArray], dataset: Dataset) -> float:
    class_count = len(np.unique(dataset.y))
    return float(adjusted_rand_score(dataset.y, cluster(dataset.X, class_count)))


def score_outlier_ranking(
    score_rows: Callable[[FloatArray], FloatArray], dataset: Dataset
) -> float:
    """Return the ROC AUC on the fitted rows. A higher row score means more outlying."""
    return float(roc_auc_score(dataset.y, score_rows(dataset.X)))
