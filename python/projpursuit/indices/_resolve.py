"""Conversion of the `index=` argument to an index object or a specification for Rust."""

from collections.abc import Callable
from typing import Literal, SupportsFloat, get_args

import numpy as np

from projpursuit._options import check_choice
from projpursuit._typing import FloatArray
from projpursuit.indices._base import Index, IndexSpec
from projpursuit.indices._builtin import Cumulant, Entropy

# A plain alias, so that `typing.get_args(pp.indices.IndexName)` lists the names.
IndexName = Literal[
    "entropy",
    "fisher_information",
    "chi_square",
    "cumulant",
    "skewness",
    "kurtosis",
    "kolmogorov_smirnov",
    "friedman_tukey",
    "friedman_tukey_1974",
    "legendre",
    "natural_hermite",
    "holes",
    "central_mass",
    "log_cosh",
    "valley",
    "lda",
    "pda",
]
type IndexFunction = Callable[[FloatArray], SupportsFloat]
type IndexLike = Literal["auto"] | IndexName | Index | IndexFunction

_INDICES_BY_NAME: dict[str, Index] = {
    **{index_class.name: index_class() for index_class in Index.__subclasses__()},
    "skewness": Cumulant(3),
    "auto": Entropy(),
}


def resolve_index(index: IndexLike) -> Index | IndexFunction:
    """Return the index of the given name, or a callable unchanged. `"auto"` reports entropy."""
    if isinstance(index, type):
        raise TypeError(f"index must be an instance, not a class; pass {index.__name__}()")
    if callable(index):
        return index
    return _INDICES_BY_NAME[check_choice("index", index, ["auto", *get_args(IndexName)])]


def create_function_spec(function: IndexFunction, *, per_axis: bool) -> IndexSpec:
    """Wrap a user's function. With `per_axis`, it is called on each axis separately."""

    def score_view(view: FloatArray) -> float:
        result = function(view[0] if len(view) == 1 else view.T)
        values = np.asarray(result)
        # One value for each axis, as `scipy.stats.skew` returns, is summed.
        if values.dtype.kind not in "biuf" or values.size not in (1, len(view)):
            raise TypeError(f"the index function must return a number; it returned {result!r}")
        value = float(values.sum())
        if not value < np.inf:
            raise ValueError(f"the index function returned {value}; use -inf to exclude a view")
        return value

    return IndexSpec(function=score_view, per_axis=per_axis)
