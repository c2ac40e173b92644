"""Validated smoother options, in the form that is passed to Rust."""

from dataclasses import dataclass
from typing import Literal

from projpursuit._options import check_choice, check_number

type SmootherName = Literal[
    "spline", "supersmoother", "running_lines", "running_median", "friedman_stuetzle"
]

DEFAULT_LINES_SPAN = 0.2
DEFAULT_MEDIAN_SPAN = 0.1
MAX_DF = 300


@dataclass(frozen=True)
class Smoother:
    """A smoother and its options. A `span` or `df` of `None` is selected from the data."""

    name: SmootherName
    span: float | None
    bass: float
    df: float | None


def create_smoother(
    name: SmootherName,
    *,
    span: float | Literal["auto"] = "auto",
    bass: float = 0.0,
    df: float | Literal["auto"] = "auto",
) -> Smoother:
    """Validate the options, and reject those that the smoother would ignore."""
    check_choice("smoother", name, SmootherName)
    fixed_span, fixed_df = (
        _check_auto_or_number("span", span, 0, 1),
        _check_auto_or_number("df", df, 1, MAX_DF),
    )
    bass = check_number("bass", bass, 0, 10)
    if fixed_span == 0:
        raise ValueError("span, the fraction of the rows in each window, must be above 0; got 0")
    if fixed_span is not None and name in ("spline", "friedman_stuetzle"):
        raise ValueError(f"the smoother {name!r} has no span")
    if fixed_df is not None and name != "spline":
        raise ValueError(f"df applies only to the smoother 'spline', not {name!r}")
    if bass and (name != "supersmoother" or fixed_span is not None):
        raise ValueError("bass applies only to the smoother 'supersmoother' with span='auto'")
    if fixed_span is None:
        fixed_span = {
            "running_lines": DEFAULT_LINES_SPAN,
            "running_median": DEFAULT_MEDIAN_SPAN,
        }.get(name)
    return Smoother(name, fixed_span, bass, fixed_df)


def _check_auto_or_number(
    name: str, value: float | str, minimum: float, maximum: float
) -> float | None:
    if isinstance(value, str):
        if value != "auto":
            raise ValueError(f"{name} must be 'auto' or a number; got {value!r}")
        return None
    return check_number(name, value, minimum, maximum)
