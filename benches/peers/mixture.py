"""scikit-learn's Gaussian mixture, with the component count selected by BIC."""

from sklearn.mixture import GaussianMixture

from benches.harness import FloatArray


def fit_mixture_by_bic(X: FloatArray, max_components: int) -> GaussianMixture:
    counts = range(1, max_components + 1)
    mixtures = (GaussianMixture(count, random_state=0).fit(X) for count in counts)
    return min(mixtures, key=lambda mixture: mixture.bic(X))
