"""Near-identities between columns."""

from collections.abc import Sequence
from dataclasses import dataclass

from projpursuit._typing import FloatArray

# A smaller intercept, relative to the residual scale, is omitted from a formula.
MIN_INTERCEPT = 0.5


@dataclass(frozen=True, repr=False)
class Relation:
    """A column that others determine: `column = intercept + sum(coefficient * other)`.

    Attributes
    ----------
    column : str
        The column on the left side.
    coefficients : dict of str to float
        The coefficient of each column on the right side, in the units of the data.
    intercept : float
        The constant term.
    residual_scale : float
        The root mean square of the residual, in the units of `column`.

    Examples
    --------
    >>> Relation("total", {"net": 1.0, "tax": 1.0}, 0.0, 0.003).formula
    'total = net + tax'
    """

    column: str
    coefficients: dict[str, float]
    intercept: float
    residual_scale: float

    @property
    def formula(self) -> str:
        """The relation as text, with four significant digits."""
        terms = [
            f"{'-' if value < 0 else '+'} {f'{abs(value):.4g} * '.removeprefix('1 * ')}{name}"
            for name, value in self.coefficients.items()
        ]
        if abs(self.intercept) > MIN_INTERCEPT * self.residual_scale:
            terms.append(f"{'-' if self.intercept < 0 else '+'} {abs(self.intercept):.4g}")
        right_side = " ".join(terms)
        return f"{self.column} = {right_side[0].strip('+')}{right_side[2:]}"

    def __repr__(self) -> str:
        return f"Relation({self.formula}, residual_scale={self.residual_scale:.2g})"


def create_relation(
    names: Sequence[str],
    *,
    column: int,
    coefficients: FloatArray,
    intercept: float,
    residual_scale: float,
) -> Relation:
    """Convert a column index, and a coefficient for every column, to `names`."""
    terms = {name: float(value) for name, value in zip(names, coefficients, strict=True) if value}
    return Relation(names[column], terms, intercept, residual_scale)
