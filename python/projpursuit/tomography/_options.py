"""The option types and input validation of tomography."""

import math
from typing import Literal

import numpy as np

from projpursuit._input import Table, read_table, read_vector
from projpursuit._input.table import (
    borrow_finite_matrix,
    infer_schema,
    open_table,
    read_columns,
    read_numbers,
)
from projpursuit._input.vectors import read_column
from projpursuit._options import check_choice, check_number
from projpursuit._typing import FloatArray, TableLike, VectorLike

type Method = Literal["additive", "multiplicative"]

MAX_IMAGE_SIZE = 16_384
MAX_RAY_COUNT = 2**30


def read_angles(angles: VectorLike, *, min_radian_count: int = 10) -> FloatArray:
    """Return the angles in degrees, which is also the unit of plain numbers.

    At least `min_radian_count` plain numbers that look like radians raise `ValueError`. The default
    lets a custom solver project a few adjacent angles.
    """
    column = read_column(angles, "angles")
    degrees = read_vector(column.convert_unit("deg"), "angles")
    if column.unit is None and len(degrees) >= min_radian_count and _resembles_radians(degrees):
        raise ValueError(
            f"angles must be in degrees, but they range from {degrees.min():.4g} to"
            f" {degrees.max():.4g}, which looks like radians. Pass np.degrees(angles). If they are"
            " degrees, add 360 to them or give them an astropy unit"
        )
    return degrees


def _resembles_radians(angles: FloatArray) -> bool:
    """Whether the angles span 1 radian to a full turn, and are not all multiples of 0.25."""
    is_within_turn = np.abs(angles).max() < 2 * math.pi + 0.1
    return bool(is_within_turn and np.ptp(angles) > 1 and (angles % 0.25).any())


def read_weighted_sinogram(
    sinogram: TableLike, weights: TableLike | VectorLike | None
) -> tuple[FloatArray, FloatArray | None]:
    """Return the sinogram, with NaN for each missing or ignored ray, and a weight for each ray."""
    container = open_table(sinogram, "sinogram")
    if weights is None and (stored := borrow_finite_matrix(container)) is not None:
        return Table(stored, infer_schema(container)).to_numpy(), None
    columns = read_columns(container, "sinogram")
    shape = (len(columns[0]), len(columns))
    ray_weights = None if weights is None else _read_ray_weights(weights, shape)
    rays = np.full(shape, np.nan)
    for index, label in enumerate(infer_schema(container).inputs):
        keep = None if ray_weights is None else ray_weights[:, index] > 0
        rays[slice(None) if keep is None else keep, index] = read_numbers(
            columns[index], f"column {label!r} of sinogram", keep, allow_missing=True
        )
    return rays, ray_weights


def _read_ray_weights(weights: TableLike | VectorLike, shape: tuple[int, int]) -> FloatArray:
    """Return the weights with the `shape` of the sinogram, scaled to a maximum of 1."""
    values = read_table(weights, name="weights", allow_vector=True).to_numpy()
    if values.shape not in (shape, (shape[0], 1)):
        raise ValueError(
            f"weights must have the shape of sinogram, {shape}, or one value for each of its"
            f" {shape[0]} bins; got shape {values.shape}"
        )
    if values.min() < 0 or values.max() == 0:
        raise ValueError(
            "weights must be nonnegative and not all 0; they range from"
            f" {values.min():.3g} to {values.max():.3g}"
        )
    return np.ascontiguousarray(np.broadcast_to(values / values.max(), shape))


def read_geometry(sinogram_shape: tuple[int, ...], angle_count: int, circle: bool) -> int:
    """Check the shape of the sinogram, and return the width of the image."""
    bin_count, column_count = sinogram_shape
    if column_count != angle_count:
        raise ValueError(
            f"sinogram needs a column for each angle; it has {column_count} columns,"
            f" and angles has {angle_count} values"
        )
    circle = check_choice("circle", circle, (True, False))
    size = bin_count if circle else max(int(bin_count / math.sqrt(2)), 1)
    check_size(size, bin_count * column_count)
    return size


def read_optional_number(name: str, value: float | str, maximum: float) -> float | None:
    """Return a number from 0 to `maximum`, or None for `"auto"`."""
    if not isinstance(value, str):
        return check_number(name, value, 0, maximum)
    if value != "auto":
        raise ValueError(f"{name} must be a number or 'auto'; got {value!r}")
    return None


def read_bounds(bounds: tuple[float | None, float | None] | None) -> tuple[float, float]:
    """Return the lower and upper pixel bounds, with infinities in place of None."""
    if bounds is None:
        return -math.inf, math.inf
    if np.shape(np.array(bounds, dtype=object)) != (2,):
        raise TypeError(f"bounds must be a pair such as (0, None); got {bounds!r}")
    low, high = (
        infinity if bound is None or bound == infinity else check_number("bounds", bound)
        for bound, infinity in zip(bounds, (-math.inf, math.inf), strict=True)
    )
    if low > high:
        raise ValueError(f"bounds must be in ascending order; got {bounds!r}")
    return low, high


def check_multiplicative_input(sinogram: FloatArray, bounds: object) -> None:
    """Raise `ValueError` if `bounds` is given or `sinogram` is negative beyond rounding error."""
    if bounds is not None:
        raise ValueError(f"bounds apply only to method='additive'; got bounds={bounds!r}")
    rays = sinogram[~np.isnan(sinogram)]
    if rays.size and rays.min() < -1e-9 * rays.max():
        raise ValueError(
            "method='multiplicative' needs a sinogram with no negative values; its minimum is"
            f" {rays.min():.3g}. If that is noise, clip the sinogram at 0"
        )


def check_size(image_size: int, ray_count: int) -> None:
    """Raise `ValueError` if the image or the sinogram would be too large to allocate."""
    if image_size > MAX_IMAGE_SIZE:
        raise ValueError(
            f"the image would be {image_size:,} pixels wide; the limit is {MAX_IMAGE_SIZE:,}"
        )
    if ray_count > MAX_RAY_COUNT:
        raise ValueError(
            f"the sinogram would have {ray_count:,} values; the limit is {MAX_RAY_COUNT:,}"
        )
