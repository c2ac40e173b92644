"""The schema of a saved estimator: named, typed and documented fields with named dimensions."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

type State = dict[str, Any]
"""Field values: Python scalars, arrays, a `State` for a record, and a list of them for records."""

type FieldType = Literal["float", "int", "bool", "text", "label", "record"]

_DTYPES: dict[str, type] = {"float": np.float64, "int": np.int64, "bool": np.bool_}
_SCALAR_TYPES: dict[str, type] = {"float": float, "int": int, "bool": bool, "text": str}


@dataclass(frozen=True)
class Field:
    """One value of a saved estimator.

    Attributes
    ----------
    type
        Numbers with a `shape` are arrays, text and records with one are lists, and labels are an
        array of any dtype.
    shape
        A length or a dimension name for each axis. A name has one length wherever it occurs. A name
        that first occurs inside a record is local to that record.
    fields
        The fields of a record.
    optional
        Whether the value may be `None`. A field added to a released format must be optional, since
        it is `None` in older files.
    holds_rows
        Whether training rows can be solved from it. It is `None` unless the file was written with
        `include_training_rows=True`.
    """

    type: FieldType
    shape: tuple[str | int, ...]
    description: str
    fields: Mapping[str, "Field"] = field(default_factory=dict, kw_only=True)
    optional: bool = field(default=False, kw_only=True)
    holds_rows: bool = field(default=False, kw_only=True)


@dataclass(frozen=True)
class ModelFormat[Model]:
    """How the fitted state of one estimator class is saved.

    Options, input columns and `sample_rows_` are saved alike for all estimators, and are set before
    `import_state` runs. They bind the dimensions `inputs` and `columns` (the encoded columns).

    Attributes
    ----------
    import_state
        Sets the fitted attributes. It raises `ValueError` for values that are inconsistent.
    migrate_format_1
        Converts the attributes in a format 1 file, where a nested object is a dict of attributes.
    """

    estimator: type[Model]
    fields: Mapping[str, Field]
    export_state: Callable[[Model], State]
    import_state: Callable[[Model, State], None]
    migrate_format_1: Callable[[State], State] | None


def validate_state(
    state: State,
    fields: Mapping[str, Field],
    dimensions: Mapping[str, int],
    *,
    include_rows: bool = True,
    path: str = "",
) -> State:
    """Return `state` in canonical types, or raise `ValueError` where it departs from `fields`."""
    if unknown := state.keys() - fields.keys():
        raise ValueError(f"the field {path}{min(unknown)} is not in this release's schema")
    lengths = dict(dimensions)
    validated: State = {}
    # Records go last, so that they inherit every dimension of their parent.
    for name, spec in sorted(fields.items(), key=lambda item: item[1].type == "record"):
        value = state.get(name) if include_rows or not spec.holds_rows else None
        if value is None:
            if not (spec.optional or spec.holds_rows):
                raise ValueError(f"the field {path}{name} is missing")
        elif spec.type == "record":
            _bind_shape((len(value),) if spec.shape else (), spec, lengths, path + name)
            records = [
                validate_state(
                    record, spec.fields, lengths, include_rows=include_rows, path=f"{path}{name}."
                )
                for record in (value if spec.shape else [value])
            ]
            value = records if spec.shape else records[0]
        else:
            _bind_shape(np.shape(value), spec, lengths, path + name)
            value = _convert_value(value, spec, path + name)
        validated[name] = value
    return validated


def _bind_shape(shape: tuple[int, ...], spec: Field, lengths: dict[str, int], path: str) -> None:
    for axis, length in zip(spec.shape, shape, strict=False):
        if isinstance(axis, str):
            lengths.setdefault(axis, length)
    expected = tuple(lengths.get(a, a) if isinstance(a, str) else a for a in spec.shape)
    if shape != expected:
        raise ValueError(f"the field {path} has shape {shape}; expected {expected}")


def _convert_value(value: Any, spec: Field, path: str) -> object:  # noqa: ANN401
    array = np.asarray(value)
    if spec.type == "label":
        return array
    if spec.type == "text":
        is_valid = all(isinstance(item, str) for item in (value if spec.shape else [value]))
    else:
        is_valid = not array.size or np.can_cast(array.dtype, _DTYPES[spec.type], "same_kind")
    if not is_valid:
        raise ValueError(f"the field {path} has dtype {array.dtype}; expected {spec.type}")
    if not spec.shape:
        return _SCALAR_TYPES[spec.type](value)
    return list(value) if spec.type == "text" else np.ascontiguousarray(array, _DTYPES[spec.type])
