"""What a method asks of the preprocessing."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from projpursuit._input.table import Schema
from projpursuit._options import check_choice
from projpursuit._typing import ColumnTransform, FloatArray, Missing


@dataclass(frozen=True, kw_only=True)
class PreprocessingOptions:
    """The options of one fit.

    Attributes
    ----------
    target
        What `y` holds. Without one, text and date columns are excluded, and the training rows are
        filled by random draws, so that the imputed values are not structure. With one, they are
        filled by conditional means, beside an indicator.
    clip
        Whether to bound leverage by clipping each column far outside its central range.
    preserve_ties
        Whether the random draws of a discrete column are rounded to its observed values.
    select
        The only columns of a named frame to read.
    allow_vector
        Whether a vector is a table of one column.
    tweedie_power
        Set if an `offset` is on the scale of a log link.
    read_monotonic_signs
        Gives a number for each input column. No value is imputed from a column whose number is not
        0, since the prediction would then not be monotone in it.
    """

    missing: Missing = "impute"
    target: Literal["responses", "classes"] | None = None
    clip: bool = False
    column_transform: ColumnTransform = None
    preserve_ties: bool = False
    select: list[str] | None = None
    allow_vector: bool = False
    tweedie_power: float | None = None
    read_monotonic_signs: Callable[[Schema], FloatArray] | None = None

    def __post_init__(self) -> None:
        check_choice("missing", self.missing, Missing)
        check_choice("column_transform", self.column_transform, ColumnTransform)
