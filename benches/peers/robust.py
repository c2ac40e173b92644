"""Robust estimators of R's rrcov, robustbase and pcaPP, timed inside R, and of scikit-learn."""

from scipy.stats import chi2
from sklearn.covariance import MinCovDet

from benches.harness import BoolArray, FloatArray, time_call
from benches.peers.r import run_r

R_SETUP = "suppressMessages(library(rrcov)); set.seed(0)"


def compute_squared_distances(
    peer: str, X: FloatArray, repeats: int = 1
) -> tuple[float, FloatArray]:
    """Return the seconds of `CovSde`, `CovMcd` or `MinCovDet`, and its squared distances."""
    if peer == "MinCovDet":
        seconds, model = time_call(lambda: MinCovDet(random_state=0).fit(X), repeats)
        return seconds, model.mahalanobis(X)
    code = f"""{R_SETUP}
    run <- time_call(function() {peer}(X), {repeats}); seconds <- run$seconds
    squares <- mahalanobis(X, getCenter(run$value), getCov(run$value))
    """
    result = run_r(code, ["seconds", "squares"], X=X)
    return result["seconds"].item(), result["squares"]


def flag_outliers(squared_distances: FloatArray, column_count: int) -> BoolArray:
    """Apply the peers' usual chi-square cutoff, at the 2.5% level."""
    return squared_distances > chi2.ppf(0.975, column_count)


def measure_sde_flag_rate(tables: FloatArray) -> float:
    """Return the fraction of rows that `CovSde` flags in a stack of tables."""
    code = f"{R_SETUP}; rate <- mean(apply(X, 1, function(x) mean(!getFlag(CovSde(x)))))"
    return run_r(code, ["rate"], X=tables)["rate"].item()


def fit_components(peer: str, X: FloatArray, count: int) -> tuple[float, FloatArray]:
    """Return the seconds of `PcaHubert` or `PCAgrid`, and its directions as rows."""
    call = {
        "PcaHubert": f"rrcov::getLoadings(rrcov::PcaHubert(X, k = {count}))",
        "PCAgrid": f'unclass(pcaPP::PCAgrid(X, k = {count}, method = "mad")$loadings)',
    }[peer]
    code = f"""library(pcaPP); {R_SETUP}
    run <- time_call(function() {call}); seconds <- run$seconds; loadings <- run$value
    """
    result = run_r(code, ["seconds", "loadings"], X=X)
    return result["seconds"].item(), result["loadings"].T[:count]


def run_lda_pp(X: FloatArray, y: BoolArray, X_test: FloatArray) -> tuple[float, BoolArray]:
    """Return the seconds of `LdaPP`, and its classes for `X_test`."""
    code = f"""{R_SETUP}
    run <- time_call(function() LdaPP(X, factor(y))); seconds <- run$seconds
    classes <- as.integer(predict(run$value, X_test)@classification)
    """
    result = run_r(code, ["seconds", "classes"], X=X, y=y, X_test=X_test)
    return result["seconds"].item(), result["classes"] == 2
