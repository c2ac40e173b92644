"""Indices against closed forms and naive implementations."""

import itertools

import numpy as np
import pytest
from numpy.polynomial import hermite_e, legendre
from scipy import integrate, special, stats

from projpursuit import indices

ROW_COUNT = 400_000
GRID = (np.arange(ROW_COUNT) + 0.5) / ROW_COUNT
NORMAL, UNIFORM, LAPLACE, LOGISTIC, EXPONENTIAL = (
    distribution.ppf(GRID)
    for distribution in (stats.norm, stats.uniform, stats.laplace, stats.logistic, stats.expon)
)
RNG = np.random.default_rng(0)
GAMMA_SAMPLE = stats.zscore(RNG.gamma(3, size=300))


def compute_negentropy(distribution):
    return stats.norm(scale=distribution.std()).entropy() - distribution.entropy()


def integrate_against_normal(function):
    return integrate.quad(lambda x: function(x) * stats.norm.pdf(x), -12, 12)[0]


def compute_smoothed_uniform_information(width):
    """Each edge of the smoothed density is a normal CDF with standard deviation `width`."""
    edge = integrate.quad(lambda t: stats.norm.pdf(t) ** 2 / stats.norm.cdf(t), -12, 12)[0]
    return (1 + width**2) * 2 * edge / (width * 12**0.5) - 1


UNIFORM_CHI_SQUARE = (
    integrate.quad(lambda x: 1 / 12 / stats.norm.pdf(x), -(3**0.5), 3**0.5)[0] - 1
) / 2


@pytest.mark.parametrize(
    ("index", "sample", "expected", "tolerance"),
    [
        (indices.Entropy(), NORMAL, 0, 1e-3),
        (indices.Entropy(), UNIFORM, compute_negentropy(stats.uniform()), 0.005),
        (indices.Entropy(), LAPLACE, compute_negentropy(stats.laplace()), 0.001),
        (indices.Entropy(), EXPONENTIAL, compute_negentropy(stats.expon()), 0.007),
        (indices.FisherInformation(), NORMAL, 0, 1e-3),
        (indices.FisherInformation(), LOGISTIC, np.pi**2 / 9 - 1, 0.01),
        (
            indices.FisherInformation(bandwidth=0.1),
            UNIFORM,
            compute_smoothed_uniform_information(0.1),
            0.1,
        ),
        (indices.ChiSquare(), NORMAL, 0, 1e-4),
        (indices.ChiSquare(bandwidth=0.005), UNIFORM, UNIFORM_CHI_SQUARE, 0.005),
        (indices.Cumulant(3), EXPONENTIAL, 2, 0.01),
        (indices.Cumulant(4), UNIFORM, 1.2, 1e-6),
        (indices.Cumulant(5), UNIFORM, 0, 1e-6),
        (indices.Cumulant(6), UNIFORM, 48 / 7, 1e-6),
        (indices.Cumulant(8), UNIFORM, 86.4, 1e-5),
        (indices.Kurtosis(), UNIFORM, -1.2, 1e-6),
        (indices.Kurtosis(), LAPLACE, 3, 0.02),
        (indices.FriedmanTukey(trim=0), NORMAL, 0.5 / np.pi**0.5, 1e-3),
        (indices.Holes(), NORMAL, (1 - 0.5**0.5) / (1 - np.exp(-0.5)), 1e-5),
        (indices.CentralMass(), NORMAL, (0.5**0.5 - np.exp(-0.5)) / (1 - np.exp(-0.5)), 1e-5),
        (indices.Legendre(), NORMAL, 0, 1e-8),
        (indices.NaturalHermite(), NORMAL, 0, 1e-8),
        (indices.LogCosh(), NORMAL, 0, 1e-10),
        (indices.KolmogorovSmirnov(), NORMAL, 0, 1e-5),
    ],
    ids=lambda value: repr(value) if isinstance(value, indices.Index) else "",
)
def test_closed_forms(index, sample, expected, tolerance):
    assert index(sample) == pytest.approx(expected, abs=tolerance)


@pytest.mark.parametrize(("axis_count", "tolerance"), [(2, 0.005), (3, 0.02)])
def test_entropy_and_information_add_over_independent_axes(axis_count, tolerance):
    columns = [RNG.permutation(x) for x in (LAPLACE, LOGISTIC, NORMAL)[:axis_count]]
    expected = compute_negentropy(stats.laplace()) + compute_negentropy(stats.logistic())
    assert indices.Entropy()(np.transpose(columns)) == pytest.approx(expected, abs=tolerance)
    information = indices.FisherInformation(bandwidth=0.4)
    marginal_sum = sum(map(information, columns))
    assert information(np.transpose(columns)) == pytest.approx(marginal_sum, abs=tolerance)


@pytest.mark.parametrize("axis_count", [1, 2, 3])
@pytest.mark.parametrize("row_count", [100, 2000])
def test_entropy_of_normal_samples_is_near_zero_at_every_bandwidth(axis_count, row_count):
    for bandwidth in [[0.36, 0.09], [0.4, 0.2], [0.5, 0.35]][axis_count - 1]:
        index = indices.Entropy(bandwidth=bandwidth)
        mean = np.mean([index(RNG.normal(size=(row_count, axis_count))) for _ in range(30)])
        uncorrected = [0.6, 1.5, 3][axis_count - 1] / (row_count * bandwidth**axis_count)  # roughly
        assert abs(mean) < 0.4 * uncorrected


@pytest.mark.parametrize(
    "index",
    [indices.Entropy(), indices.FisherInformation(), indices.Cumulant(3), indices.Cumulant(4)],
    ids=repr,
)
def test_index_of_independent_sum_is_at_most_the_maximum_of_its_terms(index):
    """Huber's (5.1)."""
    for left, right in itertools.combinations_with_replacement([UNIFORM, EXPONENTIAL, LAPLACE], 2):
        total = stats.zscore(left) + 0.7 * stats.zscore(RNG.permutation(right))
        assert index(total) <= max(index(left), index(right)) + 0.01


@pytest.mark.parametrize(
    "sample", [GAMMA_SAMPLE, np.round(GAMMA_SAMPLE), GAMMA_SAMPLE**5, RNG.normal(size=5000)]
)
def test_kolmogorov_smirnov_matches_scipy(sample):
    expected = stats.kstest(stats.zscore(sample), "norm").statistic
    assert indices.KolmogorovSmirnov()(sample) == pytest.approx(expected, rel=1e-9)


def test_friedman_tukey_matches_the_sum_over_pairs():
    def compute_by_pairs(z, radius):
        spread = np.sort(z)[15:-15].std()
        width = radius(spread)
        return spread * np.maximum(width - np.abs(z - z[:, None]), 0).mean() / width**2

    z = 5 * GAMMA_SAMPLE + 2
    assert indices.FriedmanTukey(trim=0.05)(z) == pytest.approx(
        compute_by_pairs(z, lambda scale: 0.1 * scale)
    )
    assert indices.FriedmanTukey1974(trim=0.05)(z) == pytest.approx(
        compute_by_pairs(z, lambda _: 0.5)
    )


def test_legendre_matches_friedmans_formulas():
    def evaluate_polynomial(order, z):
        return legendre.Legendre.basis(order)(2 * special.ndtr(z) - 1)

    expected = sum(
        (2 * j + 1) / 2 * evaluate_polynomial(j, GAMMA_SAMPLE).mean() ** 2 for j in range(1, 5)
    )
    assert indices.Legendre(4)(GAMMA_SAMPLE) == pytest.approx(expected)
    other = GAMMA_SAMPLE**2 - np.polyval(np.polyfit(GAMMA_SAMPLE, GAMMA_SAMPLE**2, 1), GAMMA_SAMPLE)
    expected = sum(
        (2 * j + 1)
        * (2 * k + 1)
        / 4
        * np.mean(
            evaluate_polynomial(j, GAMMA_SAMPLE) * evaluate_polynomial(k, stats.zscore(other))
        )
        ** 2
        for j, k in itertools.product(range(5), repeat=2)
        if 0 < j + k <= 4
    )
    assert indices.Legendre(4)(np.c_[GAMMA_SAMPLE, other]) == pytest.approx(expected)


def test_natural_hermite_and_log_cosh_match_quadrature():
    expected = 0
    for order in range(6):

        def evaluate_term(z, order=order):
            return hermite_e.HermiteE.basis(order)(z) * stats.norm.pdf(z)

        expected += (
            evaluate_term(GAMMA_SAMPLE).mean() - integrate_against_normal(evaluate_term)
        ) ** 2 / special.factorial(order)
    assert indices.NaturalHermite(5)(GAMMA_SAMPLE) == pytest.approx(expected)
    excess = np.log(np.cosh(GAMMA_SAMPLE)).mean() - integrate_against_normal(
        lambda z: np.log(np.cosh(z))
    )
    assert indices.LogCosh()(GAMMA_SAMPLE) == pytest.approx(excess**2)


def test_cumulant_of_a_view_is_the_root_mean_square_over_its_directions():
    view = np.linalg.qr(stats.zscore(RNG.gamma(2, size=(200, 3))))[0]
    directions = RNG.normal(size=(3, 20_000))
    expected = np.sqrt(np.mean(stats.skew(view @ directions) ** 2))
    assert indices.Cumulant(3)(view) == pytest.approx(expected, rel=0.02)


def test_discriminant_indices_match_their_determinants():
    labels = RNG.integers(3, size=200)
    view = RNG.normal(size=(200, 2)) + labels[:, None] * [1.0, 0.3]
    within = view - np.array([view[labels == k].mean(axis=0) for k in range(3)])[labels]
    for index, penalty in [(indices.LDA(), 0), (indices.PDA(0.4), 0.4)]:
        within_determinant, total_determinant = (
            np.linalg.det((1 - penalty) * np.cov(x.T, ddof=0) + penalty * np.eye(2))
            for x in (within, view)
        )
        assert index(view, labels) == pytest.approx(1 - within_determinant / total_determinant)


@pytest.mark.parametrize("distance", [0, 4, 8])
def test_valley_is_the_area_between_the_modes(distance):
    quantiles = stats.norm.ppf((np.arange(20_000) + 0.5) / 20_000)
    x = np.r_[quantiles - distance / 2, quantiles + distance / 2]
    grid, step = np.linspace(-distance / 2, distance / 2, 2001, retstep=True)
    width = np.hypot(1, 0.02 * x.std())
    density = sum(stats.norm.pdf(grid, sign * distance / 2, width) for sign in (-1, 1)) / 2
    expected = np.sum(density.max() - density) * step
    assert indices.Valley(bandwidth=0.02)(x) == pytest.approx(expected, abs=0.01)
