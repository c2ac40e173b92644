"""The one adapter from the containers of every library to arrays and typed columns."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from projpursuit._input.columns import Column, convert_array, get_mask, get_unit
from projpursuit._input.libraries import (
    is_dask,
    is_forked_from_polars,
    is_instance,
    require_polars_threads,
)

if TYPE_CHECKING:
    import narwhals as nw
    import pandas as pd
    import polars as pl

MAX_COPIED_VALUES = 2**16
"""A numeric pandas frame up to this size is copied whole, which is faster than column access."""
UNIX_EPOCH_JULIAN_DATE = 2440587.5


class Frame(dict[object, Callable[[], Column]]):
    """Columns by label, each converted only when its function is called.

    Attributes
    ----------
    matrix
        All the columns as one numeric array, where that is cheaper than reading them one by one.
    is_series
        Whether the container was one-dimensional.
    """

    matrix: NDArray[Any] | None = None
    is_series: bool = False

    if TYPE_CHECKING:
        # Every parameter of type `TableLike` accepts a frame.
        def collect(self) -> object: ...

    @classmethod
    def from_matrix(cls, matrix: NDArray[Any], labels: Iterable[object]) -> "Frame":
        """Return the columns of a two-dimensional array."""
        frame = cls({label: partial(_slice_column, matrix, i) for i, label in enumerate(labels)})
        frame.matrix = matrix if is_plain_numeric(matrix) else None
        return frame

    @classmethod
    def from_series(cls, label: object, read_column: Callable[[], Column]) -> "Frame":
        """Return the one column of a series."""
        frame = cls({0 if label in (None, "") else label: read_column})
        frame.is_series = True
        return frame

    def select_columns(self, labels: Iterable[object]) -> "Frame":
        """Return the columns with these labels, in this order."""
        labels = list(labels)
        if labels == list(self):
            return self
        frame = Frame({label: self[label] for label in labels})
        if self.matrix is not None and self.matrix.size <= MAX_COPIED_VALUES:
            indices = {label: index for index, label in enumerate(self)}
            frame.matrix = self.matrix[:, [indices[label] for label in labels]]
        return frame


def is_plain_numeric(array: NDArray[Any]) -> bool:
    """Return whether `array` holds numbers, with no mask or unit."""
    return type(array) is np.ndarray and array.dtype.kind in "biuf"


def open_container(data: object, name: str) -> NDArray[Any] | Frame:
    """Return the columns of a frame, series or record array, and anything else as an array."""
    if isinstance(data, Frame):
        return data
    if not isinstance(data, np.ndarray | list | tuple):
        if is_dask(data):
            return open_container(data.compute(), name)  # type: ignore[attr-defined]
        if is_instance(data, "scipy.sparse.sparray", "scipy.sparse.spmatrix"):
            raise TypeError(f"{name} is sparse; pass dense data, such as {name}.toarray()")
        if (frame := _open_frame(data, name)) is not None:
            return frame
    try:
        array = np.asanyarray(data)
    except ValueError as error:
        raise ValueError(f"the rows of {name} differ in length") from error
    if array.dtype.kind in "US" and isinstance(data, list | tuple):
        array = np.array(data, dtype=object)  # numpy would convert numbers beside text to text
    if array.dtype.names is not None and array.ndim == 1:
        return Frame({field: partial(convert_array, array[field]) for field in array.dtype.names})
    if array.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {name} must be real")
    return np.asarray(array) if get_mask(array) is None and get_unit(array) is None else array


def count_dimensions(container: NDArray[Any] | Frame) -> int:
    """Return the number of axes of what `open_container` gave."""
    return 2 - container.is_series if isinstance(container, Frame) else container.ndim


def get_series_name(data: object, default: str) -> str:
    """Return the name of a series or of a frame's only column, or else `default`."""
    if is_instance(data, "astropy.table.column.BaseColumn"):
        return data.name or default  # type: ignore[attr-defined]
    frame = None if isinstance(data, np.ndarray | list | tuple) else open_container(data, default)
    label = next(iter(frame)) if isinstance(frame, Frame) and len(frame) == 1 else None
    return label if isinstance(label, str) else default


def _slice_column(matrix: NDArray[Any], index: int) -> Column:
    return convert_array(matrix[:, index])


def _open_frame(data: Any, name: str) -> Frame | None:  # noqa: ANN401
    # Narwhals costs 40 microseconds a column, which would dominate a prediction of one row.
    if is_instance(data, "polars.DataFrame"):
        return Frame(
            {series.name: partial(_convert_polars, series) for series in data.get_columns()}
        )
    if is_instance(data, "pandas.DataFrame"):
        return _open_pandas_frame(data, name)
    if is_instance(data, "pandas.Series", "pandas.Index"):
        return Frame.from_series(data.name, partial(_convert_pandas, data))
    if is_instance(data, "pandas.api.extensions.ExtensionArray"):
        return Frame.from_series(None, partial(_convert_pandas, data))
    if is_instance(data, "astropy.table.Table"):
        return Frame({label: partial(_convert_astropy, data[label]) for label in data.colnames})
    if is_instance(data, "astropy.time.TimeBase"):
        return Frame.from_series(None, partial(_convert_astropy, data))
    import narwhals as nw

    if is_instance(data, "pyarrow.Array", "pyarrow.RecordBatch"):
        import pyarrow as pa

        data = pa.chunked_array([data]) if isinstance(data, pa.Array) else pa.table(data)
    frame = nw.from_native(data, allow_series=True, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        if frame.implementation.is_polars():
            require_polars_threads(f"collecting {name}")
        return _open_frame(frame.collect().to_native(), name)
    if isinstance(frame, nw.DataFrame):
        return Frame(
            {series.name: partial(_convert_series, series) for series in frame.iter_columns()}
        )
    if isinstance(frame, nw.Series):
        return Frame.from_series(frame.name, partial(_convert_series, frame))
    # The Arrow PyCapsule interface, which any other library may implement.
    if hasattr(type(data), "__arrow_c_stream__") or hasattr(type(data), "__arrow_c_array__"):
        import polars as pl

        series = pl.Series(data)
        return _open_frame(series.struct.unnest() if series.dtype == pl.Struct else series, name)
    return None


def _open_pandas_frame(frame: "pd.DataFrame", name: str) -> Frame:
    labels = frame.columns.tolist()
    if not frame.columns.is_unique:
        label = frame.columns[frame.columns.duplicated()][0]
        raise ValueError(f"{name} has more than one column named {label!r}")
    if frame.size <= MAX_COPIED_VALUES and set(frame.dtypes.tolist()) == {np.dtype(np.float64)}:
        return Frame.from_matrix(frame.to_numpy(), labels)
    return Frame({label: partial(_read_pandas_column, frame, label) for label in labels})


def _read_pandas_column(frame: "pd.DataFrame", label: object) -> Column:
    return _convert_pandas(frame[label])


def _convert_pandas(values: Any) -> Column:  # noqa: ANN401
    import narwhals as nw
    import pandas as pd

    dtype = values.dtype
    is_categorical = isinstance(dtype, pd.CategoricalDtype | pd.IntervalDtype)
    if is_categorical or isinstance(dtype, pd.StringDtype):
        codes, levels = pd.factorize(values)
        dtype_name = "Categorical" if is_categorical else "String"
        return _create_text_column(codes, np.asarray(levels), dtype_name)
    if dtype == np.dtype(object) and pd.api.types.infer_dtype(values) == "string":
        codes, levels = pd.factorize(np.asarray(values))
        return _create_text_column(codes, levels, "String")
    if isinstance(dtype, np.dtype | pd.SparseDtype | pd.PeriodDtype):
        return convert_array(np.asarray(values))
    return _convert_series(nw.from_native(pd.Series(values), series_only=True))


def _convert_polars(series: "pl.Series") -> Column:
    import polars as pl

    dtype = series.dtype
    if dtype.is_float() or (dtype in (pl.Int64, pl.Int32) and not series.has_nulls()):
        return Column(series.to_numpy(), "number", str(dtype))
    if dtype not in (pl.String, pl.Categorical, pl.Enum):
        import narwhals as nw

        return _convert_series(nw.from_native(series, series_only=True))
    if is_forked_from_polars():
        return replace(convert_array(series.to_numpy()), dtype=type(dtype).__name__)
    levels = series.unique().drop_nulls().cast(pl.String)
    codes = series.cast(pl.Enum(levels)).to_physical().cast(pl.Int32).fill_null(-1)
    return _create_text_column(codes.to_numpy(), levels.to_numpy(), type(dtype).__name__)


def _convert_series(series: "nw.Series[Any]") -> Column:
    import narwhals as nw

    dtype = series.dtype
    dtype_name = type(dtype).__name__
    if dtype in (nw.String, nw.Categorical, nw.Enum) and series.implementation.is_polars():
        return _convert_polars(series.to_native())
    if dtype == nw.Categorical:
        series = series.cast(nw.String)  # Arrow converts the nulls of a dictionary to a level.
    if dtype.is_nested():
        return Column(np.full(len(series), None), "other", dtype_name)
    if dtype.is_decimal() or dtype in (nw.Int128, nw.UInt128):
        series = series.cast(nw.Float64)
    if dtype.is_integer() and series.null_count():
        # As floats with NaN, integers beyond 2^53 would lose digits.
        missing = series.is_null().to_numpy()
        return Column(series.fill_null(0).to_numpy(), "number", dtype_name, missing)
    zone = dtype.time_zone if isinstance(dtype, nw.Datetime) else None
    if zone is not None:
        series = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    column = convert_array(series.to_numpy())
    if dtype in (nw.Object, nw.Unknown):
        return column
    return replace(column, dtype=dtype_name, unit=zone)


def _convert_astropy(values: Any) -> Column:  # noqa: ANN401
    if not is_instance(values, "astropy.time.TimeBase"):
        return convert_array(values)
    # The two parts of a Julian date are converted apart, so that no digit is lost. The time scale
    # is kept: a conversion could need tables from the network.
    is_date = is_instance(values, "astropy.time.Time")
    parts = np.asarray(values.jd1) - UNIX_EPOCH_JULIAN_DATE * is_date, np.asarray(values.jd2)
    microseconds = sum(np.rint(np.nan_to_num(part) * 86_400e6).astype(np.int64) for part in parts)
    times = np.atleast_1d(microseconds).view("datetime64[us]" if is_date else "timedelta64[us]")
    return convert_array(np.ma.masked_array(times, np.asarray(values.mask)))


def _create_text_column(codes: NDArray[Any], levels: NDArray[Any], dtype: str) -> Column:
    missing = codes < 0
    return Column(codes.astype(np.int32), "text", dtype, missing if missing.any() else None, levels)
