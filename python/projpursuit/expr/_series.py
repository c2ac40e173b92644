"""Deconvolution as an expression."""

import polars as pl

from projpursuit import deconvolution
from projpursuit._options import check_integer
from projpursuit._rowwise import Column
from projpursuit._typing import FloatArray
from projpursuit.deconvolution._expression import create_filter_expression
from projpursuit.deconvolution._options import read_search_options
from projpursuit.indices._base import Index
from projpursuit.indices._resolve import IndexLike, resolve_index


def deconvolve(
    series: Column,
    length: int,
    index: IndexLike = "entropy",
    *,
    period: float | tuple[float, float] | None = None,
    sample_rate: float | None = None,
    robust: bool = True,
) -> pl.Expr:
    """Return the output of :func:`projpursuit.deconvolve`, named `deconvolved`.

    Each value is in the row where its wavelet peaks, so ``length - 1`` rows at the ends are null.
    The series may begin and end with nulls, as after ``diff``, but may have none inside. A
    group that cannot be deconvolved, such as one too short, gives nulls and a warning.

    Examples
    --------
    >>> import numpy as np, polars as pl, projpursuit as pp
    >>> source = np.random.default_rng(0).uniform(-1, 1, 4000)
    >>> frame = pl.DataFrame({"s": source, "y": np.convolve(source, [0.5, 1.0, -0.3], "same")})
    >>> frame.select(pl.corr("s", pp.expr.deconvolve("y", 21))).item() > 0.99
    True
    """

    def fit_filter(values: FloatArray) -> tuple[FloatArray, object]:
        result = deconvolution.deconvolve(
            values, length, index, period=period, sample_rate=sample_rate, robust=robust
        )
        return result.output, result.delay

    check_integer("length", length)
    read_search_options(index, period, sample_rate, robust)
    # An index written in Python may need Polars' threads, so it must not hold the large-call lock.
    return create_filter_expression(
        series, fit_filter, allow_threads=isinstance(resolve_index(index), Index)
    )
