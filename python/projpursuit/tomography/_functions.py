"""Projection, back projection and reconstruction."""

import math
import warnings
from typing import Literal

import numpy as np

from projpursuit._core import tomography as core
from projpursuit._input import read_table
from projpursuit._options import check_choice, check_integer, check_number
from projpursuit._runtime import Run
from projpursuit._typing import FloatArray, Progress, TableLike, VectorLike
from projpursuit.tomography._options import (
    Method,
    check_multiplicative_input,
    check_size,
    read_angles,
    read_bounds,
    read_geometry,
    read_optional_number,
    read_weighted_sinogram,
)
from projpursuit.tomography._result import Reconstruction


def project(
    image: TableLike, angles: VectorLike, *, circle: bool = True, n_threads: int | None = None
) -> FloatArray:
    """Return the sums of an image along parallel rays: its sinogram.

    Parameters
    ----------
    image : table of shape (height, width)
        The rotation axis is at the pixel `(height // 2, width // 2)`.
    angles : vector
        In degrees or as an astropy angle, in any order. At 0 the sums are those of the columns.
    circle : bool
        Whether the image is zero outside its inscribed circle. The detector is then as wide as
        that circle, and otherwise `√2` times the longer side.
    n_threads : int, optional

    Returns
    -------
    ndarray of shape (n_bins, n_angles)

    Examples
    --------
    >>> project([[0, 1, 0], [2, 3, 0], [0, 0, 0]], [0, 90]).round(6).T
    array([[2., 4., 0.],
           [0., 5., 1.]])
    """
    pixels = read_table(image, name="image").to_numpy()
    degrees = read_angles(angles)
    circle = check_choice("circle", circle, (True, False))
    size = min(pixels.shape) if circle else max(pixels.shape)
    bin_count = size if circle else math.ceil(math.sqrt(2) * size)
    check_size(size, bin_count * len(degrees))
    pixels = _crop_to_circle(pixels, size) if circle else _pad_to_square(pixels, size)
    with Run(n_threads) as run:
        return core.project(pixels, degrees, bin_count, run)


def back_project(
    sinogram: TableLike, angles: VectorLike, *, circle: bool = True, n_threads: int | None = None
) -> FloatArray:
    """Add each projection to the pixels on its rays. This is the exact adjoint of `project`.

    The parameters are those of `reconstruct`, but no ray may be missing.

    Examples
    --------
    >>> back_project([[1], [2], [3]], [0])
    array([[1., 2., 3.],
           [1., 2., 3.],
           [1., 2., 3.]])
    """
    table, degrees = read_table(sinogram, name="sinogram"), read_angles(angles)
    size = read_geometry(table.shape, len(degrees), circle)
    with Run(n_threads) as run:
        return core.back_project(table.values, degrees, size, run)


def reconstruct(
    sinogram: TableLike,
    angles: VectorLike,
    method: Method = "additive",
    *,
    bounds: tuple[float | None, float | None] | None = None,
    circle: bool = True,
    center: float | Literal["auto"] = "auto",
    weights: TableLike | VectorLike | None = None,
    noise_level: float | Literal["auto"] = "auto",
    relaxation: float | None = None,
    tolerance: float = 0.03,
    max_sweeps: int = 200,
    n_threads: int | None = None,
    progress: Progress = "auto",
) -> Reconstruction:
    """Find an image with the given projections, by matching one angle at a time.

    Parameters
    ----------
    sinogram : table of shape (n_bins, n_angles)
        NaN, null and masked values are missing rays.
    angles : vector
        In degrees or as an astropy angle. They may be few, uneven and in any order. Plain numbers
        that look like radians are refused.
    method : {"additive", "multiplicative"}
        On exact data, `"additive"` (SART) converges to the minimum-norm image, a sum of ridge
        functions, and `"multiplicative"` (MART) to the maximum-entropy image, a product of ridge
        functions. The latter is nonnegative, and needs a nonnegative sinogram.
    bounds : (low, high), optional
        Limits on the pixels of the additive method, such as `(0, None)`. They help most with few
        angles.
    circle : bool
        As for `project`. The image is `n_bins` pixels wide if true, and `n_bins / √2` if not.
    center : float or "auto"
        The position of the rotation axis on the detector, in bins from 0. `"auto"` estimates it,
        and uses `n_bins // 2` unless the estimate differs significantly.
    weights : table of shape (n_bins, n_angles) or vector of length n_bins, optional
        Proportional to the inverse variance of each ray. A ray of weight 0 is ignored.
    noise_level : float or "auto"
        The standard deviation of the noise in a ray of mean weight. The total variation penalty is
        proportional to it, so 0 disables regularization. `"auto"` estimates it.
    relaxation : float in (0, 2), optional
        The fraction of each correction that is applied. The default decreases with the number of
        angles.
    tolerance : float
        Stop when a sweep reduces the residual by less than this fraction or, with
        regularization, changes the image by less than a fifth of this fraction.
    max_sweeps : int
    n_threads : int, optional
    progress : "auto" or bool

    Examples
    --------
    >>> import numpy as np
    >>> image = np.zeros((32, 32))
    >>> image[10:20, 12:16] = 1
    >>> angles = [0, 30, 60, 90, 120, 150]
    >>> result = reconstruct(project(image, angles), angles, bounds=(0, None))
    >>> bool(abs(result.image - image).max() < 0.05)
    True
    """
    method = check_choice("method", method, Method)
    rays, ray_weights = read_weighted_sinogram(sinogram, weights)
    degrees = read_angles(angles, min_radian_count=3)
    size = read_geometry(rays.shape, len(degrees), circle)
    if method == "multiplicative":
        check_multiplicative_input(rays, bounds)
    if relaxation is not None:
        relaxation = check_number("relaxation", relaxation, 0, 2, exclusive=True)
    with Run(n_threads, progress, "reconstruct") as run:
        result = core.reconstruct(
            rays,
            ray_weights,
            degrees,
            run,
            method=method,
            bounds=read_bounds(bounds),
            size=size,
            circle=circle,
            center=read_optional_number("center", center, len(rays) - 1),
            noise_level=read_optional_number("noise_level", noise_level, math.inf),
            relaxation=relaxation,
            tolerance=check_number("tolerance", tolerance, 0, 1),
            max_sweeps=check_integer("max_sweeps", max_sweeps),
        )
    return Reconstruction(
        image=result["image"],
        residuals=result["residuals"],
        stop_reason=result["stop_reason"],
        center=result["center"],
        noise_level=result["noise_level"],
        dead_bins=np.array(result["dead_bins"], dtype=np.int64),
        is_truncated=result["is_truncated"],
    )


def _crop_to_circle(pixels: FloatArray, size: int) -> FloatArray:
    """Return the central square, with a warning if a pixel outside its circle is nonzero."""
    row_squares, column_squares = ((np.arange(side) - side // 2) ** 2 for side in pixels.shape)
    if pixels[row_squares[:, None] > (size // 2) ** 2 - column_squares].any():
        message = "the image is not zero outside its inscribed circle; pass circle=False"
        warnings.warn(message, UserWarning, stacklevel=3)
    top, left = ((side - size + 1) // 2 for side in pixels.shape)
    return pixels[top : top + size, left : left + size]


def _pad_to_square(pixels: FloatArray, size: int) -> FloatArray:
    """Pad with zeros to `size` by `size`, keeping the center pixel at the center."""
    offsets = [size // 2 - side // 2 for side in pixels.shape]
    widths = [
        (offset, size - side - offset) for offset, side in zip(offsets, pixels.shape, strict=True)
    ]
    return np.pad(pixels, widths)
