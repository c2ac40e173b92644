"""Validation of the options of a deconvolution."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from projpursuit._options import check_choice, check_number
from projpursuit.indices._base import Index, IndexSpec
from projpursuit.indices._resolve import IndexLike, create_function_spec, resolve_index

# The relative tolerance around a single nominal period. Bearings slip by 1% to 2%.
PERIOD_TOLERANCE = 0.02


@dataclass(frozen=True)
class SearchSpec:
    """The parameters with which a search is repeated on noise. Rust reads these attributes."""

    stack_shape: tuple[int, int, int]
    filter_shape: tuple[int, int]
    window_count: int
    index: IndexSpec
    n_threads: int | None


def unpack_pair(name: str, value: object) -> tuple[object, object]:
    """Return the two elements of the option `name`."""
    if not isinstance(value, Sequence | np.ndarray) or len(value) != 2:
        raise ValueError(f"{name} must be one number or a pair; got {value!r}")
    return value[0], value[1]


def read_search_options(
    index: IndexLike, period: object, sample_rate: float | None, robust: bool
) -> tuple[str, IndexSpec, tuple[float, float] | None]:
    """Validate the options, and return the index's name and specification, and the period range."""
    check_choice("robust", robust, (True, False))
    rate = (
        1.0 if sample_rate is None else check_number("sample_rate", sample_rate, 0, exclusive=True)
    )
    return *_read_index(index), None if period is None else _read_period_range(period, rate)


def _read_period_range(period: object, sample_rate: float) -> tuple[float, float]:
    """Return the shortest and longest period in samples."""
    if not isinstance(period, tuple | list | np.ndarray):
        nominal = check_number("period", period, 0, exclusive=True) * sample_rate
        return nominal * (1 - PERIOD_TOLERANCE), nominal * (1 + PERIOD_TOLERANCE)
    shortest, longest = (
        check_number("period", bound, 0, exclusive=True) for bound in unpack_pair("period", period)
    )
    if shortest > longest:
        raise ValueError(f"period must be in ascending order; got {period!r}")
    return shortest * sample_rate, longest * sample_rate


def _read_index(index: IndexLike) -> tuple[str, IndexSpec]:
    """Return the name and the specification of an unsupervised index."""
    resolved = resolve_index(index)
    if not isinstance(resolved, Index):
        return getattr(resolved, "__name__", "index"), create_function_spec(resolved, per_axis=True)
    if resolved.needs_labels:
        raise ValueError(f"the {resolved.name!r} index needs classes, which a series does not have")
    return index if isinstance(index, str) else resolved.name, resolved._create_spec(None)
