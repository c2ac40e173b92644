"""The result of a reconstruction."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np
import polars as pl

from projpursuit._display import Displayable
from projpursuit._plotting import get_axes
from projpursuit._typing import FloatArray, IntArray

if TYPE_CHECKING:
    from matplotlib.axes import Axes

type StopReason = Literal["matched", "stalled", "sweep_limit"]


@dataclass(frozen=True, eq=False, repr=False)
class Reconstruction(Displayable):
    """An image reconstructed from its projections.

    Attributes
    ----------
    image : ndarray of shape (size, size)
        The rotation axis is at the pixel `(size // 2, size // 2)`.
    residuals : ndarray
        After each sweep over the angles, the residual norm divided by the norm of the sinogram.
    stop_reason : {"matched", "stalled", "sweep_limit"}
        The residual fell below 1e-9, `tolerance` was met, or `max_sweeps` was reached.
    center : float
        The position of the rotation axis on the detector, in bins.
    noise_level : float
        The standard deviation of the noise that set the regularization; 0 for exact data.
    dead_bins : ndarray
        The bins that were detected as defective, and excluded.
    is_truncated : bool
        Whether the sample is wider than the detector. The image then has an unknown smooth offset.
    """

    image: FloatArray
    residuals: FloatArray
    stop_reason: StopReason
    center: float
    noise_level: float
    dead_bins: IntArray
    is_truncated: bool

    def __repr__(self) -> str:
        return (
            f"Reconstruction(size={len(self.image)}, sweeps={len(self.residuals)},"
            f" residual={self.residuals[-1]:.3g}, stop_reason={self.stop_reason!r},"
            f" center={self.center:.2f}, noise_level={self.noise_level:.3g},"
            f" dead_bin_count={len(self.dead_bins)}, is_truncated={self.is_truncated})"
        )

    def summary(self) -> pl.DataFrame:
        """Return the relative residual after each sweep."""
        sweeps = np.arange(1, len(self.residuals) + 1)
        return pl.DataFrame({"sweep": sweeps, "residual": self.residuals})

    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        """Draw the image."""
        ax = get_axes(ax)
        ax.figure.colorbar(ax.imshow(self.image, cmap="gray"), ax=ax, label="value")
        ax.set(xlabel="column", ylabel="row")
        ax.set_title(f"{len(self.residuals)} sweeps, residual {self.residuals[-1]:.2g}")
        return ax
