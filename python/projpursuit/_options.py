"""Checks of options, by scikit-learn's conventions: in `fit`, and with numpy scalars accepted."""

import math
import secrets
from collections.abc import Collection
from numbers import Integral, Real
from typing import TypeAliasType, cast, get_args

import numpy as np

from projpursuit._typing import RandomState


def list_literal_values(alias: TypeAliasType) -> tuple[str, ...]:
    """Return the values of `type Alias = Literal[...]`, which may nest other such aliases."""
    return tuple(
        value
        for argument in get_args(alias.__value__)
        for value in (
            list_literal_values(argument) if isinstance(argument, TypeAliasType) else [argument]
        )
    )


def check_choice[T](name: str, value: T, valid: TypeAliasType | Collection[object]) -> T:
    """Return `value` if it is in `valid`, a collection or the alias of a `Literal`."""
    if isinstance(valid, TypeAliasType):
        valid = list_literal_values(valid)
    if isinstance(value, np.bool_ | np.str_):
        value = cast(T, value.item())
    if not isinstance(value, str | bool | None) or value not in valid:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, valid))}; got {value!r}")
    return value


def check_integer(name: str, value: object, minimum: int = 1, maximum: int = 2**31 - 1) -> int:
    """Return `value` as an `int` within the closed bounds."""
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(f"{name} must be an integer; got {value!r}")
    if int(value) < minimum:
        raise ValueError(f"{name} must be at least {minimum}; got {value}")
    if int(value) > maximum:
        raise ValueError(f"{name} must be at most {maximum:,}; got {value}")
    return int(value)


def check_number(
    name: str,
    value: object,
    minimum: float = -math.inf,
    maximum: float = math.inf,
    *,
    exclusive: bool = False,
) -> float:
    """Return `value` as a finite `float` within the bounds, closed unless `exclusive`."""
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name} must be a number; got {value!r}")
    result = float(value)
    is_within = minimum < result < maximum if exclusive else minimum <= result <= maximum
    if not is_within or not math.isfinite(result):
        bounds = f"({minimum:g}, {maximum:g})" if exclusive else f"[{minimum:g}, {maximum:g}]"
        raise ValueError(f"{name} must be finite and in {bounds}; got {value}")
    return result


def resolve_seed(random_state: RandomState) -> int:
    """Return the seed of Rust's random streams. `None` draws a fresh one."""
    if random_state is None:
        return secrets.randbits(64)
    if isinstance(random_state, np.random.Generator | np.random.RandomState):
        return int.from_bytes(random_state.bytes(8))
    return check_integer("random_state", random_state, 0, 2**64 - 1)
