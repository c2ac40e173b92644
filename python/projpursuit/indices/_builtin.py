"""The built-in indices. Each is implemented by the Rust module called `name`."""

from dataclasses import dataclass

from projpursuit._options import check_integer, check_number
from projpursuit.indices._base import Index


def _check_width(name: str, width: float | None) -> None:
    if width is not None:
        check_number(name, width, 0, exclusive=True)


def _check_trim(trim: float) -> None:
    check_number("trim", trim, 0, 0.45)


@dataclass(frozen=True, kw_only=True)
class Entropy(Index):
    """Standardized negative entropy, Huber's (5.12), in nats. For one to three axes.

    It is the relative entropy of a kernel density estimate from the normal, minus its mean for
    normal samples, so it can be slightly negative.

    Parameters
    ----------
    bandwidth : float, optional
        The kernel's width in standard deviations. By default the index is the maximum over a
        schedule of bandwidths, so that it detects both fine and coarse structure.

    Examples
    --------
    >>> import numpy as np
    >>> uniform = np.linspace(0, 1, 100_000)  # the exact value is 0.176
    >>> round(Entropy()(uniform), 2)
    0.17
    """

    name = "entropy"
    bandwidth: float | None = None

    def __post_init__(self) -> None:
        _check_width("bandwidth", self.bandwidth)


@dataclass(frozen=True, kw_only=True)
class FisherInformation(Index):
    """Standardized Fisher information of a kernel estimate, Huber's (5.11). One to three axes.

    Parameters
    ----------
    bandwidth : float, optional
        In standard deviations; by default `0.8 n ** (-1 / (k + 6))` for `n` rows and `k` axes.

    Examples
    --------
    >>> import numpy as np
    >>> logistic = np.random.default_rng(0).logistic(size=100_000)  # exactly 0.097
    >>> round(FisherInformation()(logistic), 1)
    0.1
    """

    name = "fisher_information"
    bandwidth: float | None = None

    def __post_init__(self) -> None:
        _check_width("bandwidth", self.bandwidth)


@dataclass(frozen=True, kw_only=True)
class ChiSquare(Index):
    """The chi-square approximation to entropy, Huber's (5.17). One to three axes.

    The denominator has a floor at 3.5 standard deviations, which keeps heavy tails finite.

    Parameters
    ----------
    bandwidth : float, optional
        In standard deviations; by default `n ** (-1 / (k + 4))` for `n` rows and `k` axes.

    Examples
    --------
    >>> import numpy as np
    >>> round(ChiSquare()(np.random.default_rng(0).normal(size=100_000)), 3)
    0.0
    """

    name = "chi_square"
    bandwidth: float | None = None

    def __post_init__(self) -> None:
        _check_width("bandwidth", self.bandwidth)


@dataclass(frozen=True)
class Cumulant(Index):
    """The absolute standardized cumulant, Huber's (5.10). It is very sensitive to outliers.

    For two or three axes it is the root mean square over all directions in the view.

    Parameters
    ----------
    order : int
        From 3 (skewness) to 30. Order 4 is the absolute excess kurtosis.

    Examples
    --------
    >>> round(Cumulant(4)([-1, 1, -1, 1]), 6)
    2.0
    """

    name = "cumulant"
    order: int = 4

    def __post_init__(self) -> None:
        check_integer("order", self.order, 3, 30)


@dataclass(frozen=True)
class Kurtosis(Index):
    """Signed excess kurtosis, as in Wiggins's deconvolution; Mardia's for several axes.

    Examples
    --------
    >>> round(Kurtosis()([-1, 1, -1, 1]), 6)
    -2.0
    """

    name = "kurtosis"


@dataclass(frozen=True)
class KolmogorovSmirnov(Index):
    """The Kolmogorov-Smirnov distance from the fitted normal. One axis, and no gradient.

    Examples
    --------
    >>> round(KolmogorovSmirnov()([-1, 1]), 4)
    0.3413
    """

    name = "kolmogorov_smirnov"


@dataclass(frozen=True, kw_only=True)
class FriedmanTukey(Index):
    """The affine-invariant Friedman-Tukey index, Huber's (5.18): spread times local density.

    It is minimal for a parabolic density, not for the normal. For two or three axes the spread is
    not trimmed, and the kernel is the Gaussian with the variance of the box.

    Parameters
    ----------
    radius : float, optional
        The width of the box kernel in trimmed standard deviations; by default 0.1, 0.5 and 1 for
        one, two and three axes.
    trim : float
        The fraction of each tail excluded from the standard deviation.

    Examples
    --------
    >>> import numpy as np
    >>> round(FriedmanTukey(trim=0)(np.linspace(0, 1, 10_000)), 2)  # 1 / sqrt(12)
    0.29
    """

    name = "friedman_tukey"
    radius: float | None = None
    trim: float = 0.01

    def __post_init__(self) -> None:
        _check_width("radius", self.radius)
        _check_trim(self.trim)


@dataclass(frozen=True, kw_only=True)
class FriedmanTukey1974(Index):
    """The original Friedman-Tukey index, Huber's (5.21) over `(radius * n) ** 2`. One or two axes.

    Its kernel has one width for all projections, so it is not scale invariant.

    Parameters
    ----------
    radius : float, optional
        In the units of the projected data. By default a tenth of the standard deviation of the
        first principal component of the searched data, or of the argument in a direct call.
    trim : float
        The fraction of each tail excluded from the standard deviation of one axis.

    Examples
    --------
    >>> FriedmanTukey1974(radius=0.5)([-1, 1])
    1.0
    """

    name = "friedman_tukey_1974"
    radius: float | None = None
    trim: float = 0.01

    def __post_init__(self) -> None:
        _check_width("radius", self.radius)
        _check_trim(self.trim)


@dataclass(frozen=True)
class Legendre(Index):
    """Friedman's (1987) index, which weighs the center more than the tails. One to three axes.

    By definition it is not invariant to rotation within the view.

    Parameters
    ----------
    order : int
        The highest total order of the polynomials, up to 30. Higher orders detect finer structure.

    Examples
    --------
    >>> import numpy as np
    >>> round(Legendre()(np.random.default_rng(0).normal(size=100_000)), 3)
    0.0
    """

    name = "legendre"
    order: int = 6

    def __post_init__(self) -> None:
        check_integer("order", self.order, 1, 30)


@dataclass(frozen=True)
class NaturalHermite(Index):
    """The natural Hermite index of Cook, Buja and Cabrera (1993). One to three axes.

    Parameters
    ----------
    order : int
        The highest total order of the polynomials, up to 30. Order 0 detects holes and central
        mass, and order 1 also detects skewness.

    Examples
    --------
    >>> round(NaturalHermite(0)([-1, 1]), 5)  # (phi(1) - 1 / (2 sqrt(pi))) ** 2
    0.00161
    """

    name = "natural_hermite"
    order: int = 6

    def __post_init__(self) -> None:
        check_integer("order", self.order, 0, 30)


@dataclass(frozen=True, kw_only=True)
class Valley(Index):
    """The volume that fills the valleys of the density. One or two axes.

    It is zero for a density with convex level sets, however skewed, and positive for separated
    groups, holes and curves. A plane is filled along its axes and their diagonals.

    Parameters
    ----------
    bandwidth : float, optional
        In standard deviations; by default `0.65 n ** (-1 / 6)` for `n` rows, and at least 0.1.

    Examples
    --------
    >>> import numpy as np
    >>> x = np.random.default_rng(0).normal(size=2000)
    >>> round(Valley()(np.exp(x / 2)), 1), round(Valley()(x + 6 * (np.arange(2000) % 2)), 1)
    (0.0, 0.5)
    """

    name = "valley"
    bandwidth: float | None = None

    def __post_init__(self) -> None:
        _check_width("bandwidth", self.bandwidth)


@dataclass(frozen=True)
class Holes(Index):
    """Large when the center of the view is empty (Cook, Buja and Cabrera 1993). Any dimension.

    Examples
    --------
    >>> round(Holes()([-1, 1]), 6)
    1.0
    """

    name = "holes"


@dataclass(frozen=True)
class CentralMass(Index):
    """Large when the center of the view is dense: one minus `Holes`. Any number of axes.

    Examples
    --------
    >>> round(CentralMass()([-1, 0, 0, 0, 0, 0, 0, 1]), 2)
    0.45
    """

    name = "central_mass"


@dataclass(frozen=True)
class LogCosh(Index):
    """FastICA's default approximation to negentropy. One axis.

    Examples
    --------
    >>> round(LogCosh()([-1, 1]), 5)  # (log(cosh(1)) - 0.37457) ** 2
    0.00351
    """

    name = "log_cosh"


@dataclass(frozen=True)
class LDA(Index):
    """The separation of classes: one minus Wilks's lambda. Any number of axes; it needs labels.

    Examples
    --------
    >>> round(LDA()([0, 2, 4, 6], ["a", "a", "b", "b"]), 6)
    0.8
    """

    name = "lda"
    needs_labels = True


@dataclass(frozen=True)
class PDA(Index):
    """Lee and Cook's (2010) penalized `LDA`, for many columns and few rows. It needs labels.

    Parameters
    ----------
    penalty : float
        From 0, which is `LDA`, to below 1, which uses only the distance between class means.

    Examples
    --------
    >>> round(PDA(0.5)([0, 2, 4, 6], ["a", "a", "b", "b"]), 4)
    0.6667
    """

    name = "pda"
    needs_labels = True
    penalty: float = 0.2

    def __post_init__(self) -> None:
        check_number("penalty", self.penalty, 0, 0.999_999)
