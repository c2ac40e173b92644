"""Functions of rows as Polars expressions. A row that the function would refuse gives a null.

Polars may evaluate an expression on rows that an earlier filter removes, so no value of a row may
fail the query.
"""

import copy
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from projpursuit._input import Schema
from projpursuit._input.errors import RowError
from projpursuit._options import check_choice, list_literal_values
from projpursuit._preprocessing import Preprocessing
from projpursuit._preprocessing.encodings import ColumnEncoding
from projpursuit._runtime import expression_context
from projpursuit._typing import Method

type Column = str | pl.Expr
type Columns = Column | Iterable[Column]
type Function = Callable[[pl.DataFrame], object]

# The streaming engine gives each of its threads a batch of about 100,000 rows.
LARGE_BATCH = 150_000
OUTPUT_NAMES = {
    "predict": "prediction",
    "predict_proba": "probability",
    "transform": "projection",
    "explain": "explanation",
}


def create_model_expression(
    model: Any,  # noqa: ANN401
    preprocessing: Preprocessing,
    columns: Sequence[Columns],
    method: str,
) -> pl.Expr:
    """Return the expression of one method of a fitted model."""
    offered = [name for name in list_literal_values(Method) if hasattr(model, name)]
    if check_choice("method", method, ["auto", *offered]) == "auto":
        method = next(name for name in offered if name != "predict_proba")
    # A fit replaces attributes, so a shallow copy keeps a lazy query from following a later one.
    model = copy.copy(model)
    fields = None
    if method == "transform":
        fields = list(model.get_feature_names_out())
    elif method == "predict_proba":
        labels = model.classes_ if hasattr(model, "classes_") else range(model.n_clusters_)
        fields = list(map(str, labels))
    elif method == "decision_function" and len(getattr(model, "classes_", ())) > 2:
        fields = list(map(str, model.classes_))
    name = OUTPUT_NAMES.get(method, method)
    function = getattr(model, method)
    return create_table_expression(function, preprocessing, columns, fields, name).alias(name)


def create_table_expression(
    function: Function,
    fitted: Schema | Preprocessing,
    columns: Sequence[Columns],
    fields: list[str] | None = None,
    name: str = "output",
) -> pl.Expr:
    """Return the expression of a function of tables that have the `fitted` columns."""
    if isinstance(fitted, Schema):
        schema, allow_missing = fitted, False
        example = pl.DataFrame(dict.fromkeys(schema.inputs, 0.0))
    else:
        schema, allow_missing = fitted._schema, fitted.missing == "impute"
        example = pl.DataFrame([_create_example(encoding) for encoding in fitted._used_encodings])
    output = function(example)
    if fields is None and isinstance(output, np.ndarray) and output.ndim == 2:
        fields = [f"{name}{index + 1}" for index in range(output.shape[1])]
    dtype = _to_series(output, fields, 1).dtype
    apply_function = partial(_apply_function, function, fields)

    def apply_to_batch(batch: Sequence[pl.Series]) -> pl.Series:
        frame = _arrange_columns(batch, schema)
        if frame.height and (allow_missing or not any(frame.null_count().row(0))):
            # The function checks its input, so searching it first would read the data twice.
            with suppress(RowError):
                return apply_function(frame)
        return apply_to_complete_rows(frame, apply_function, dtype, allow_missing=allow_missing)

    by_name = [pl.col(_escape_name(label)) for label in schema.used_inputs]
    inputs = flatten_columns(columns) or (by_name if schema.named else [pl.all()])
    # Names must be unique in a struct, so each argument's columns get its index as a prefix.
    prefixed = [_as_expression(one).name.prefix(f"{index}:") for index, one in enumerate(inputs)]
    return pl.struct(prefixed).map_batches(
        lambda rows: apply_to_batch(rows.struct.unnest().get_columns()), dtype, is_elementwise=True
    )


def _escape_name(label: str) -> str:
    """Escape a name that Polars would read as a pattern, such as `*`."""
    return f"^{pl.escape_regex(label)}$" if label == "*" or label[:1] == "^" else label


def _as_expression(column: Column) -> pl.Expr:
    return pl.col(column) if isinstance(column, str) else column


def _create_example(encoding: ColumnEncoding) -> pl.Series:
    """Return one valid value of a column, from which the output's type is found."""
    if encoding.role == "category":
        return pl.Series(encoding.name, encoding.levels[:1])
    zone = None if encoding.unit is None else "UTC"
    dtypes = {"date": pl.Datetime("us", zone), "duration": pl.Duration("us")}
    return pl.Series(encoding.name, [0]).cast(dtypes.get(encoding.role, pl.Float64()))


def _arrange_columns(batch: Sequence[pl.Series], schema: Schema) -> pl.DataFrame:
    """Return the columns that the fit used, under their fitted names."""
    by_name = {column.name.partition(":")[2]: column for column in batch}
    if schema.named and by_name.keys() >= set(schema.used_inputs):
        batch = [by_name[name] for name in schema.used_inputs]
    elif len(batch) == len(schema.inputs):
        batch = [batch[index] for index in schema.used_indices]
    elif len(batch) != len(schema.used_inputs):
        raise ValueError(
            f"the model was fitted on {len(schema.inputs)} columns and its expression got "
            f"{len(batch)}; pass the columns to expr()"
        )
    return pl.DataFrame(dict(zip(schema.used_inputs, batch, strict=True)))


def create_rowwise_expression(function: Function, columns: Sequence[Column]) -> pl.Expr:
    """Return the expression of a function that takes these columns and gives one of floats."""

    def apply_to_batch(rows: pl.Series) -> pl.Series:
        apply_function = partial(_apply_function, function, None)
        return apply_to_complete_rows(rows.struct.unnest(), apply_function, pl.Float64())

    inputs = create_struct(dict(enumerate(columns)))
    return inputs.map_batches(apply_to_batch, pl.Float64, is_elementwise=True)


def flatten_columns(columns: Sequence[Columns]) -> list[Column]:
    """Return columns that were given one by one or in lists."""
    groups = ([group] if isinstance(group, str | pl.Expr) else group for group in columns)
    return [column for group in groups for column in group]


def create_struct(columns: dict[Any, Column | None]) -> pl.Expr:
    """Return a struct with each column that is given, under its key."""
    fields = []
    for key, column in columns.items():
        if not isinstance(column, str | pl.Expr | None):
            raise TypeError(f"expected a column's name or a Polars expression; got {type(column)}")
        if column is not None:
            fields.append(_as_expression(column).alias(str(key)))
    return pl.struct(fields)


def apply_to_complete_rows(
    frame: pl.DataFrame,
    function: Callable[[pl.DataFrame], pl.Series],
    dtype: pl.DataType,
    *,
    allow_missing: bool = False,
) -> pl.Series:
    """Apply a function to the rows without an infinite or missing value; the others give null."""
    is_valid = np.ones(frame.height, bool)
    for column in frame:
        if column.dtype.is_float():
            values = column.to_numpy()
            is_valid &= ~np.isinf(values) if allow_missing else np.isfinite(values)
        elif column.has_nulls() and not allow_missing:
            is_valid &= column.is_not_null().to_numpy()
    if not is_valid.any():
        return pl.Series(dtype=dtype).clear(frame.height)
    try:
        if is_valid.all():
            return function(frame)
        indices = pl.Series(np.cumsum(is_valid) - 1).scatter(np.flatnonzero(~is_valid), None)
        return function(frame.filter(is_valid)).gather(indices)
    except RowError as error:
        # These rows are a batch or a group, so a row index would mislead.
        raise ValueError(error.problem + error.advice) from None


def _apply_function(function: Function, fields: list[str] | None, frame: pl.DataFrame) -> pl.Series:
    with expression_context(large=frame.height >= LARGE_BATCH):
        return _to_series(function(frame), fields, frame.height)


def _to_series(output: object, fields: list[str] | None, row_count: int) -> pl.Series:
    """Convert a method's result. A frame becomes a struct, or an array of structs for each row."""
    if isinstance(output, pl.DataFrame):
        rows = output.drop("row") if output.schema.get("row") == pl.Int64 else output
        count = rows.height // row_count
        return rows.to_struct() if count == 1 else rows.to_struct().reshape((row_count, count))
    array: NDArray[Any] = np.asarray(output)
    if array.ndim == 2 and array.shape[1] != 1:
        columns = zip(fields or (), array.T, strict=True)
        return pl.DataFrame([pl.Series(name, column) for name, column in columns]).to_struct()
    values = array.reshape(-1)
    return pl.Series(values.tolist() if values.dtype.kind == "O" else values)
