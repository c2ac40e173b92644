"""The named columns of `data`, and the keys of its groups."""

from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from projpursuit._input.columns import Column, convert_time_objects
from projpursuit._input.containers import Frame, open_container
from projpursuit._input.lazy import open_source
from projpursuit._input.libraries import is_dask, is_instance, is_polars_lazy
from projpursuit._input.times import create_time_series

if TYPE_CHECKING:
    import polars as pl

type ColumnRoles = dict[str, object]
"""The column name given for each of time, value, error and band. `error` may be a number."""


def select_lazy_columns(data: Any, names: Iterable[object]) -> Any:  # noqa: ANN401
    """Restrict a lazy frame to the strings among `names`. Any other is returned as it is."""
    labels = list(dict.fromkeys(name for name in names if isinstance(name, str)))
    if is_dask(data) and not is_instance(data, "dask.dataframe.DataFrame"):
        raise _create_frame_error(data)
    if (source := open_source({"data": data}, None, labels)) is None:
        return data
    _check_labels(labels, list(data.collect_schema() if is_polars_lazy(data) else data.columns))
    return source.inputs["data"]


def open_frame(data: object) -> Frame:
    """Return the columns of `data`, which must be a frame."""
    frame = open_container(data, "data")
    if not isinstance(frame, Frame) or frame.is_series:
        raise _create_frame_error(data)
    return frame


def read_named_columns(data: object, roles: ColumnRoles) -> dict[str, object]:
    """Return `roles` with the column of `data` in place of each name."""
    frame = open_frame(data)
    _check_labels([name for name in roles.values() if isinstance(name, str)], frame)
    return {role: frame[name]() if isinstance(name, str) else name for role, name in roles.items()}


def read_keys(data: Any, names: list[str]) -> "pl.DataFrame":  # noqa: ANN401
    """Return the key columns of an eager frame as those of the result, in their own types."""
    import polars as pl

    if is_instance(data, "polars.DataFrame"):
        _check_labels(names, data.columns)
        return pl.DataFrame([data[name] for name in names])
    columns: dict[str, Any] = read_named_columns(data, {name: name for name in names})
    return pl.DataFrame([_convert_key(columns[name], name).alias(name) for name in names])


def _convert_key(column: Column, name: str) -> "pl.Series":
    import polars as pl

    column = convert_time_objects(column)
    if column.kind in ("mixed", "other"):
        raise TypeError(f"by names the column {name!r}, whose {column.dtype} values are not keys")
    if column.kind in ("datetime", "duration"):
        key = create_time_series(column.data, column.unit)
        key = key.cast(pl.Date) if column.dtype == "Date" else key
        return key.scatter(np.flatnonzero(column.find_missing()), None)
    codes, levels = column.factorize()
    if levels.dtype.kind in "biuf":
        key = pl.Series(levels.astype(levels.dtype.newbyteorder("=")))
    else:
        key = pl.Series(levels.tolist(), strict=False)
    if column.dtype in ("Categorical", "Enum") and key.dtype == pl.String:
        key = key.cast(pl.Categorical)
    return key.gather(pl.Series(codes).scatter(np.flatnonzero(codes < 0), None))


def _check_labels(names: Iterable[str], labels: Collection[object]) -> None:
    if absent := [name for name in names if name not in labels]:
        raise ValueError(f"data has no column {absent[0]!r}")


def _create_frame_error(data: object) -> TypeError:
    return TypeError(
        f"data must be a Polars, pandas, Arrow, astropy or Dask frame; got {type(data)}"
    )
