"""The fitted curves of each band: periodic shapes and polynomial trends."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from projpursuit._core import periods as core
from projpursuit._input import read_labels, read_vector
from projpursuit._input.containers import open_container
from projpursuit._input.lazy import collect_together
from projpursuit._typing import FloatArray, IntArray, VectorLike

type BandCodes = NDArray[np.uintp] | None


@dataclass(frozen=True, eq=False)
class Shape:
    """A periodic curve of mean zero: call it on phases, ``time / period``.

    Attributes
    ----------
    coefficients : ndarray of shape (n_bands, n_harmonics + 1, 2)
        The coefficients of the cosine and the sine of ``2 pi k phase``, from ``k = 0``.
    bands : tuple
        The bands' labels; empty if there were none.
    """

    coefficients: FloatArray = field(repr=False)
    bands: tuple[object, ...]

    @property
    def n_harmonics(self) -> int:
        """The highest harmonic that the data support."""
        return len(self.coefficients[0]) - 1

    def __call__(self, phase: VectorLike | float, band: object = None) -> FloatArray:
        """Return the curve at each phase, in the given band or bands."""
        vector = [phase] if np.isscalar(phase) else phase
        vector, band = collect_together(phase=vector, band=band).values()
        phases = read_vector(vector, "phase", allow_missing=True)
        return self._evaluate_encoded(phases, encode_bands(band, self.bands, len(phases)))

    def _evaluate_encoded(self, phases: FloatArray, codes: BandCodes) -> FloatArray:
        if codes is None:
            return core.evaluate_series(phases, self.coefficients[0].ravel())
        values = np.empty(len(phases))
        for code, terms in enumerate(self.coefficients):
            rows = codes == code
            values[rows] = core.evaluate_series(phases[rows], terms.ravel())
        return values


@dataclass(frozen=True, eq=False)
class Trend:
    """Each band's Legendre series over the baseline, extrapolated linearly beyond it."""

    coefficients: FloatArray
    epoch: float
    baseline: float

    def __call__(self, times: FloatArray, codes: BandCodes) -> FloatArray:
        """Return the trend at each time."""
        from numpy.polynomial import legendre

        scaled_times = 2 * (times - self.epoch) / self.baseline
        clipped = np.clip(scaled_times, -1, 1)
        coefficients = self.coefficients[0 if codes is None else codes].T
        level: FloatArray = legendre.legval(clipped, coefficients, tensor=False)
        slope: FloatArray = legendre.legval(
            clipped, np.asarray(legendre.legder(coefficients)), tensor=False
        )
        return level + slope * (scaled_times - clipped)


def encode_bands(band: object, labels: tuple[object, ...], length: int) -> BandCodes:
    """Return the index in `labels` of each row's band, or None if `band` is omitted."""
    if band is None:
        if len(labels) > 1:
            raise ValueError(f"band is required: one of {list(labels)}, or a label for each row")
        return None
    if not labels:
        raise ValueError("band was given, but the series was fitted without bands")
    codes: IntArray
    container = open_container(band, "band")
    if isinstance(container, np.ndarray) and container.ndim == 0:
        requested, codes = [container.item()], np.zeros(length, np.int64)
    else:
        distinct, codes = read_labels(container, "band", length=length)
        requested = distinct.tolist()
    if unknown := [label for label in requested if label not in labels]:
        raise ValueError(f"band {unknown[0]!r} was not fitted; the bands are {list(labels)}")
    return np.array([labels.index(label) for label in requested], np.uintp)[codes]
