"""The errors that the stress test accepts, each only for the inputs that warrant it.

When a method learns to handle such an input, remove the rejection from its entry in `cases.py`.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tests.package.stress.inputs import compute_inlier_rank


@dataclass(frozen=True)
class Rejection:
    """An error whose message matches `pattern`, valid if `is_warranted(data, options)`."""

    pattern: str
    is_warranted: Callable

    def explains(self, error, data, options):
        return bool(re.search(self.pattern, str(error))) and self.is_warranted(data, options)


def require_rows(count, pattern=r"rows|sample"):
    return Rejection(pattern, lambda data, _: data.row_count < count)


def is_mostly_constant(values):
    return np.unique(values, return_counts=True)[1].max() > len(values) / 2


def has_extreme_gap(values):
    """Return whether the range exceeds a million median gaps between distinct values."""
    gaps = np.diff(np.unique(values))
    return len(gaps) > 0 and gaps.sum() > 1e6 * np.median(gaps)


MISSING_VALUE = Rejection(r"NaN|missing", lambda data, _: data.defect == "missing")
TEXT_COLUMN = Rejection(r"'text'", lambda data, _: data.defect == "text")
WIDE_TABLE = Rejection(
    r"(rows|sample).* columns|columns.* rows",
    lambda data, _: data.row_count <= data.varying_column_count + 1,
)
# In a table of one column, the missing value makes its row empty.
TOO_FEW_NONEMPTY_ROWS = Rejection(
    r"1 sample|constant|class|usable column",
    lambda data, _: data.defect == "missing" and data.X.shape[1] == 1 and data.row_count <= 4,
)
CONSTANT_TABLE = Rejection(r"constant", lambda data, _: data.inlier_rank == 0)
RANK_BELOW_N_COMPONENTS = Rejection(
    r"n_components", lambda data, options: data.inlier_rank < options["n_components"]
)
RANK_BELOW_TWO = Rejection(r"tour", lambda data, _: data.inlier_rank < 2)
SINGLE_CLASS = require_rows(2, r"class")
SINGLETON_CLASSES = Rejection(
    r"class", lambda data, options: options["index"] in ("lda", "pda") and data.row_count <= 3
)
SINGULAR_UNWHITENED_VIEW = Rejection(
    r"finite",
    lambda data, options: (
        options["sphering"] in ("standardize", "off")
        # Unscaled, the indicators of a text column can exceed the other columns by 1e100.
        and (data.inlier_rank < options["n_components"] or data.defect == "text")
    ),
)
REMOVAL_WITH_CLASSES = Rejection(
    r"removal",
    lambda _, options: options["index"] in ("lda", "pda") and options.get("strategy") == "removal",
)
# Each component needs 20 rows, not counting up to a tenth of them that are outliers.
SMALL_BOOTSTRAP = Rejection(
    r"stability", lambda data, options: 0.9 * data.row_count < 20 * options["n_components"]
)
EMPTY_SAMPLE = Rejection(r"no rows", lambda data, options: data.row_count < options["divisor"])
CONSTANT_BLOCK = Rejection(
    r"constant", lambda data, _: 0 in (data.inlier_rank, compute_inlier_rank(data.y[:, None]))
)
FEWER_COLUMNS_THAN_COMPONENTS = Rejection(
    r"n_components", lambda data, options: data.X.shape[1] < options["n_components"]
)
TOO_MANY_CLUSTERS = Rejection(
    r"n_clusters",
    lambda data, options: (
        options["n_clusters"] != "auto"
        and data.distinct_row_count <= options["n_clusters"] * (data.varying_column_count + 1)
    ),
)
MORE_FACTORS_THAN_VARIABLES = Rejection(r"shape", lambda data, _: len(data.X) < data.X.shape[1])
EQUAL_TIMES = Rejection(r"times? .*equal", lambda data, _: np.ptp(data.X[:, 0]) == 0)
TOO_MANY_CYCLES = Rejection(r"limit", lambda data, _: has_extreme_gap(data.X[:, 0]))
# A filter of k taps needs 2 k + 2 outputs, which is 3 k + 1 samples.
SHORT_SERIES = Rejection(r"filter", lambda data, options: data.row_count <= 3 * options["length"])
CONSTANT_SERIES = Rejection(r"constant|var(y|ies|ia)", lambda data, _: is_mostly_constant(data.y))
