"""The option types, defaults and limits of the density estimator."""

from typing import Literal

from projpursuit._options import check_integer

type Method = Literal["gaussianize", "synthetic", "analytic", "product"]
type Start = Literal["normal", "t"]
type Outliers = Literal["set_aside", "keep"]
type StopReason = Literal["held_out", "term_limit", "fixed"]

DEFAULT_MEMBER_COUNTS = {"gaussianize": 8, "synthetic": 5, "analytic": 1, "product": 1}
MAX_MEMBER_COUNT = 200
MAX_TERM_COUNT = 2000
MAX_SAMPLE_VALUE_COUNT = 2**31
"""The limit on rows times columns in one call of `sample`."""


def check_auto_or_integer(name: str, value: object, minimum: int, maximum: int) -> int | None:
    """Return `None` for `"auto"`, and otherwise the validated integer."""
    if isinstance(value, str):
        if value != "auto":
            raise ValueError(f"{name} must be 'auto' or an integer; got {value!r}")
        return None
    return check_integer(name, value, minimum, maximum)


def check_sample_count(n_samples: object, column_count: int) -> int:
    """Return the validated number of rows to sample."""
    return check_integer("n_samples", n_samples, 0, MAX_SAMPLE_VALUE_COUNT // column_count)
