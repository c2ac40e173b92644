"""The fitted preprocessing: `model.preprocessing_`."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from projpursuit._core import preprocess as core
from projpursuit._core.linear import all_finite
from projpursuit._display import Displayable
from projpursuit._input.columns import Column
from projpursuit._input.errors import create_value_error, find_first_row
from projpursuit._input.lazy import collect_together
from projpursuit._input.table import (
    Schema,
    Table,
    borrow_finite_matrix,
    match_columns,
    open_table,
    read_columns,
)
from projpursuit._preprocessing.encodings import ColumnEncoding
from projpursuit._preprocessing.summary import summarize_preprocessing
from projpursuit._runtime import Run
from projpursuit._typing import BoolArray, FloatArray, ImputerArrays, Missing, NameArray, TableLike

if TYPE_CHECKING:
    import polars as pl

IDENTITY_MAP = (-np.inf, np.inf, 0.0, 1.0, 0.0, 1.0)


@dataclass(frozen=True, eq=False, repr=False)
class Preprocessing(Displayable):
    """What a model does to a table before it uses it, in `fit` and in every later call.

    Attributes
    ----------
    missing : {"impute", "error"}
        The model's option of that name.

    Examples
    --------
    >>> import polars as pl, projpursuit as pp
    >>> frame = pl.DataFrame({"dose": [1.0, None, 3.0, 4.0], "arm": ["a", "b", "a", "b"]})
    >>> preprocessing = pp.PursuitRegressor().fit(frame, [1, 2, 3, 4]).preprocessing_
    >>> preprocessing.summary()["column", "role", "missing_count"].rows()
    [('dose', 'number', 1), ('arm', 'category', 0)]
    >>> preprocessing.get_feature_names_out().tolist()
    ['dose', 'dose:missing', 'arm=a', 'arm=b']
    """

    missing: Missing
    _encodings: tuple[ColumnEncoding, ...]
    _named: bool
    _numeric_maps: FloatArray | None = None
    _imputer: ImputerArrays | None = None
    _notes: tuple[tuple[str | None, str], ...] = ()

    def __repr__(self) -> str:
        counts = len(self._encodings), len(self._schema.input_indices)
        return "Preprocessing({} input columns, {} encoded columns)".format(*counts)

    def summary(self) -> "pl.DataFrame":
        """Return each input column's `type`, `role`, `missing_count` and `action`.

        Further rows, in which `column` is null, list what was done to rows or to the whole table.
        """
        return summarize_preprocessing(self._encodings, self._numeric_maps, self._notes)

    def transform(self, X: TableLike) -> FloatArray:
        """Return the encoded columns of `X`: imputed, clipped and transformed as in the fit."""
        table = self._encode_table(collect_together(X=X)["X"])
        return table.to_numpy().copy() if table.values is table.stored else table.to_numpy()

    def get_feature_names_out(self) -> NameArray:
        """Return the names of the encoded columns."""
        return np.array(self._schema.names, dtype=object)

    @cached_property
    def _schema(self) -> Schema:
        inputs = tuple(encoding.name for encoding in self._encodings)
        encoded = tuple((name, i) for i, e in enumerate(self._encodings) for name in e.list_names())
        is_unchanged = tuple(name for name, _ in encoded) == inputs
        return Schema(inputs, self._named, None if is_unchanged else encoded)

    @cached_property
    def _used_encodings(self) -> list[ColumnEncoding]:
        return [encoding for encoding in self._encodings if encoding.role != "excluded"]

    @cached_property
    def _is_plain(self) -> bool:
        """Whether finite numbers are their own encoding, but for the column maps."""
        return all(e.role == "number" and not e.has_indicator for e in self._used_encodings)

    @cached_property
    def _column_maps(self) -> FloatArray | None:
        """The clip bounds and the transform of each encoded column."""
        if self._numeric_maps is None:
            return None
        maps = np.tile(IDENTITY_MAP, (len(self._schema.input_indices), 1))
        _, firsts = np.unique(self._schema.input_indices, return_index=True)
        maps[firsts[[e.is_numeric for e in self._used_encodings]]] = self._numeric_maps
        return maps

    def _add_note(self, action: str, column: str | None = None) -> "Preprocessing":
        """Return a copy whose summary also lists what a method did to a column, or to the table."""
        return replace(self, _notes=(*self._notes, (column, action)))

    def _invert_transforms(self, encoded: FloatArray) -> FloatArray:
        """Undo the column transforms of encoded rows."""
        maps = self._column_maps
        return encoded if maps is None else core.invert_column_maps(encoded, maps)

    def _encode_table(
        self,
        X: object,
        *,
        name: str = "X",
        owner: str = "the model",
        keep: BoolArray | None = None,
        draw_seed: int | None = None,
        allow_vector: bool = False,
        n_threads: int | None = None,
    ) -> Table:
        """Encode the rows of `X` that `keep` flags. With `draw_seed`, fill them by random draws."""
        container = open_table(X, name, allow_vector=allow_vector)
        container = match_columns(container, self._schema, name, owner)
        if (
            self._is_plain
            and keep is None
            and (stored := borrow_finite_matrix(container)) is not None
        ):
            return Table(stored, self._schema, self._column_maps)
        columns = read_columns(container, name, keep)
        numbers = [
            self._read_checked(encoding, column, name, keep)
            for encoding, column in zip(self._used_encodings, columns, strict=True)
        ]
        columns = [
            c if n is not None else c.select_rows(keep)
            for c, n in zip(columns, numbers, strict=True)
        ]
        return self._assemble_table(columns, numbers, {}, name, draw_seed, n_threads)

    def _read_checked(
        self, encoding: ColumnEncoding, column: Column, name: str, keep: BoolArray | None
    ) -> FloatArray | None:
        """Refuse the kept values that cannot be used, and return them if they are numeric."""
        description = f"column {encoding.name!r} of {name}"
        if not encoding.is_numeric:
            if (
                self.missing == "error"
                and (row := find_first_row(column.find_missing(), keep)) is not None
            ):
                raise create_value_error(description, row)
            return None
        values = encoding.read_numbers(column, description)
        if not all_finite(values):
            invalid = ~np.isfinite(values) if self.missing == "error" else np.isinf(values)
            if (row := find_first_row(invalid, keep)) is not None:
                raise create_value_error(description, row, values[row])
        return values if keep is None else values[keep]

    def _assemble_table(
        self,
        columns: list[Column],
        numbers: list[FloatArray | None],
        level_values: dict[int, FloatArray],
        name: str,
        draw_seed: int | None,
        n_threads: int | None,
    ) -> Table:
        """Encode the used columns: `numbers` where numeric, else `level_values` or a lookup."""
        numeric = [values for values in numbers if values is not None]
        incomplete = [index for index, values in enumerate(numeric) if not all_finite(values)]
        if self._is_plain and not incomplete:
            return Table(numeric, self._schema, self._column_maps)
        encoded: list[FloatArray] = []
        with Run(n_threads) as run:
            if incomplete and self._imputer is not None:
                filled = core.fill_missing(numeric, incomplete, self._imputer, draw_seed, run)
                for index, values in zip(incomplete, filled, strict=True):
                    numeric[index] = values
        complete = iter(numeric)
        for index, (encoding, given) in enumerate(zip(self._used_encodings, numbers, strict=True)):
            if given is not None:
                encoded += [next(complete), *encoding.compute_cycles(given)]
                encoded += [np.isnan(given).astype(np.float64)] if encoding.has_indicator else []
            elif index in level_values:
                encoded += list(level_values[index])
            else:
                codes = encoding.read_codes(columns[index], f"column {encoding.name!r} of {name}")
                encoded += list(core.look_up_levels(codes, encoding.lookup_table))
        return Table(encoded, self._schema, self._column_maps)
