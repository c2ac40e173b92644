"""The input of a tour: the projected columns, and the annotation columns that describe the rows."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from projpursuit._input import Table
from projpursuit._input.columns import Column
from projpursuit._input.containers import Frame, get_series_name, open_container
from projpursuit._input.errors import check_row_count
from projpursuit._input.lazy import collect_together
from projpursuit._input.vectors import read_column
from projpursuit._options import check_integer
from projpursuit._plotting.colors import MAX_CLASSES, Colors, encode_colors, is_continuous
from projpursuit._preprocessing import (
    Preprocessing,
    PreprocessingOptions,
    RawTable,
    fit_preprocessing,
)
from projpursuit._preprocessing.roles import choose_encoding
from projpursuit._typing import BoolArray, IntArray, LabelsLike, Missing
from projpursuit.tour._rows import RowSample

type NamedColumn = tuple[str, Column]

# The limit on the values that are kept for drawing: 20 MB in the viewer.
MAX_SAMPLE_VALUES = 5_000_000


@dataclass(frozen=True)
class TourInput:
    """A table, and the annotation columns that were passed with it or removed from it.

    The annotations have every input row. `table` has those that `keep` flags, or all.
    """

    table: Table
    preprocessing: Preprocessing
    keep: BoolArray | None
    color: NamedColumn | None
    text_columns: list[NamedColumn]
    label: NamedColumn | None
    y: Column | None

    def get_classes(self) -> LabelsLike | None:
        """Return the class of each row of `table`."""
        if self.y is None:
            return None
        classes = self.y.select_rows(self.keep)
        if classes.missing is None:
            return classes.values
        return np.ma.masked_array(classes.values, classes.missing)

    def sample_rows(self, max_rows: int, classes: IntArray | None = None) -> RowSample:
        """Return the rows to display, shuffled so that no group is always drawn on top."""
        row_count, column_count = self.table.shape
        max_rows = check_integer("max_rows", max_rows, 3)
        sample_count = min(row_count, max_rows, max(MAX_SAMPLE_VALUES // column_count, 1000))
        generator = np.random.default_rng(0)
        sorted_indices = np.sort(generator.choice(row_count, sample_count, replace=False))
        permutation = generator.permutation(sample_count)
        table_rows = sorted_indices[permutation]
        row_indices = table_rows if self.keep is None else np.flatnonzero(self.keep)[table_rows]
        annotations, color_index = self._encode_annotations(row_indices)
        return RowSample(
            row_count if self.keep is None else len(self.keep),
            row_indices,
            self.table.take(sorted_indices).to_numpy()[permutation],
            self.table.schema,
            annotations,
            color_index,
            self.label is not None,
            None if classes is None else classes[table_rows],
        )

    def _encode_annotations(self, rows: IntArray) -> tuple[list[Colors], int | None]:
        """Return the label, color and text columns of `rows`, and the index of that to color by."""
        annotations = [encode_colors(column, rows, name) for name, column in self.text_columns]
        if self.color:
            annotations.insert(0, encode_colors(self.color[1], rows, self.color[0]))
            annotations[0].check_drawable()
            color_index: int | None = 0
        else:
            # A column with fewer than two rows per class is an identifier, which a page omits.
            max_classes = min(MAX_CLASSES, len(rows) // 2)
            is_drawable = [1 < len(column.classes or ()) <= max_classes for column in annotations]
            color_index = is_drawable.index(True) if any(is_drawable) else None
        if self.label:
            annotations.insert(0, encode_colors(self.label[1], rows, self.label[0], as_text=True))
            color_index = None if color_index is None else color_index + 1
        return annotations, color_index


def read_tour_input(
    X: object,
    color: object,
    label: object,
    y: object = None,
    *,
    needs_classes: bool = False,
    fitted: Preprocessing | None = None,
    missing: Missing,
    seed: int = 0,
    n_threads: int | None,
) -> TourInput:
    """Preprocess `X` without its text columns and without those named as classes or labels.

    With the `fitted` preprocessing of a model, the table has that model's columns. With
    `needs_classes`, rows in which `y` is missing are left out.
    """
    options = PreprocessingOptions(missing=missing)
    inputs = collect_together(X=X, color=color, label=label, y=y)
    data = open_container(inputs.pop("X"), "X")
    frame = Frame()
    if isinstance(data, Frame):
        frame = Frame({name: cache(read) for name, read in data.items()})
    arguments = {
        parameter: _read_annotation(frame, parameter, value)
        for parameter, value in inputs.items()
        if value is not None
    }
    named = {value for value in inputs.values() if isinstance(value, str)}
    text_columns = {
        name: read() for name, read in frame.items() if name not in named and read().kind == "text"
    }
    if frame and not (fitted and fitted._schema.named):
        data = _select_toured_columns(frame, inputs, text_columns)

    keep = None
    if fitted is None:
        raw = RawTable.from_container(data, options)
        _check_lengths(arguments, raw.row_count)
        if needs_classes and missing == "impute" and "y" in arguments:
            keep = _find_labelled_rows(arguments["y"][1])
        preprocessing, table, toured = fit_preprocessing(
            raw, options, seed=seed, n_threads=n_threads, keep=keep
        )
        if keep is not None:
            note = f"{np.count_nonzero(~keep):,} row(s) without a class left out of the tour"
            preprocessing = preprocessing._add_note(note)
        keep = toured
    else:
        preprocessing = replace(fitted, missing="error") if missing == "error" else fitted
        table = preprocessing._encode_table(data, n_threads=n_threads)
        _check_lengths(arguments, table.shape[0])
    return TourInput(
        table,
        preprocessing,
        keep,
        color=arguments.get("color") or arguments.get("y"),
        text_columns=[(str(name), column) for name, column in text_columns.items()],
        label=arguments.get("label"),
        y=arguments["y"][1] if "y" in arguments else None,
    )


def _read_annotation(frame: Frame, parameter: str, value: object) -> NamedColumn:
    """Read `color`, `label` or `y`, which is a vector or the name of a column of `frame`."""
    if not isinstance(value, str):
        return get_series_name(value, parameter), read_column(value, parameter)
    if value not in frame:
        raise ValueError(f"{parameter}={value!r} names no column of X; pass the values instead")
    return value, frame[value]()


def _select_toured_columns(
    frame: Frame, inputs: dict[str, object], text_columns: dict[object, Column]
) -> Frame:
    """Return `frame` without its annotation columns. Text that is mostly numbers is refused."""
    for label, column in text_columns.items():
        name, missing_count = str(label), int(np.count_nonzero(column.find_missing()))
        choose_encoding(name, column, missing_count, f"column {name!r} of X", is_supervised=False)
    excluded = set(text_columns) | {
        value
        for parameter, value in inputs.items()
        if isinstance(value, str) and (parameter != "color" or not is_continuous(frame[value]()))
    }
    if len(excluded) == len(frame):
        raise ValueError("X has no numeric columns to tour")
    return frame.select_columns(label for label in frame if label not in excluded)


def _check_lengths(arguments: dict[str, NamedColumn], row_count: int) -> None:
    for parameter, (_, column) in arguments.items():
        check_row_count(parameter, len(column), row_count, "X")


def _find_labelled_rows(classes: Column) -> BoolArray | None:
    """Flag the rows that have a class, or return `None` if all have one."""
    is_missing = classes.find_missing()
    if is_missing.all():
        raise ValueError("y has a missing value (NaN, null or masked) in every row")
    return ~is_missing if is_missing.any() else None
