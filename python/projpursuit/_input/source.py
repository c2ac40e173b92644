"""Tables that may not fit in memory, read partition by partition with the inputs beside them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from projpursuit._input.errors import RowError, check_row_count
from projpursuit._input.libraries import is_dask, is_instance, is_polars_lazy
from projpursuit._typing import BoolArray, IntArray

MAX_WHOLE_VALUES = 2**24
"""A source of up to this many values is read whole."""
SAMPLE_ROWS = 250_000
BATCH_VALUES = 2**21

type Inputs = dict[str, Any]
"""The arguments of a call that have a row for each row of the first, by parameter name.

One that is `None`, a scalar or a column name reaches every partition as it is.
"""


@dataclass(frozen=True)
class Partition:
    """Consecutive rows of every input, in memory.

    `n_threads` is what a job on it may use: one, where Dask schedules the cores.
    """

    start: int
    inputs: Inputs
    n_threads: int | None

    @property
    def row_count(self) -> int:
        """The number of rows."""
        return len(next(iter(self.inputs.values())))

    def run_job[T](self, job: Callable[["Partition"], T]) -> T:
        """Return `job(self)`. An error names the row in the source, not in the partition."""
        try:
            return job(self)
        except RowError as error:
            raise error.with_row(self.start + error.row) from None


class Source(ABC):
    """Inputs of which at least one is lazy. All are read in one pass, so their rows stay paired."""

    inputs: Inputs

    @property
    @abstractmethod
    def row_count(self) -> int:
        """The number of rows."""

    @property
    @abstractmethod
    def column_count(self) -> int:
        """The number of columns of the first input."""

    @property
    def is_large(self) -> bool:
        """Whether the first input is lazy, and too large to read whole."""
        is_streamed = is_lazy(next(iter(self.inputs.values())))
        return is_streamed and self.row_count * self.column_count > MAX_WHOLE_VALUES

    @abstractmethod
    def collect_inputs(self) -> Inputs:
        """Return the whole of each input."""

    @abstractmethod
    def map_partitions[T](self, job: Callable[[Partition], T]) -> list[T]:
        """Return each partition's result, in order."""

    @abstractmethod
    def reduce_partitions[T](self, job: Callable[[Partition], T], merge: Callable[[T, T], T]) -> T:
        """Merge the partitions' results, in an order that depends on the partitions alone."""

    @property
    def sample_size(self) -> int:
        """The most rows in a sample."""
        return min(SAMPLE_ROWS, MAX_WHOLE_VALUES // self.column_count)

    def choose_rows(self, seed: int, eligible: BoolArray | None = None) -> IntArray:
        """Return a uniform sample of the `eligible` rows, in ascending order."""
        count = self.row_count if eligible is None else int(np.count_nonzero(eligible))
        generator = np.random.default_rng(seed)
        ranks = np.sort(generator.choice(count, min(count, self.sample_size), False, shuffle=False))
        return ranks if eligible is None else np.flatnonzero(eligible)[ranks]

    def gather_rows[T](
        self, rows: IntArray, job: Callable[[Partition], T]
    ) -> tuple[Inputs, list[T]]:
        """Return those rows of each input, and the results of running `job` in the same pass."""
        parts, results = zip(*self.map_partitions(partial(_gather_rows, rows, job)), strict=True)
        return concatenate_inputs(parts), list(results)

    def _check_row_counts(self, lazy_counts: dict[str, int]) -> int:
        """Return the number of rows, which those of the lazy inputs and the others must equal."""
        (reference, expected), *others = (
            (name, lazy_counts[name] if name in lazy_counts else len(data))
            for name, data in self.inputs.items()
            if name in lazy_counts or has_rows(data)
        )
        for name, row_count in others:
            check_row_count(name, row_count, expected, reference)
        return expected


def _gather_rows[T](
    rows: IntArray, job: Callable[[Partition], T], partition: Partition
) -> tuple[Inputs, T]:
    low, high = np.searchsorted(
        rows.ravel(), [partition.start, partition.start + partition.row_count]
    )
    own_rows = rows[low:high] - partition.start
    return {name: take_rows(data, own_rows) for name, data in partition.inputs.items()}, job(
        partition
    )


def is_lazy(data: object) -> bool:
    """Return whether `data` is a Polars query or a Dask collection."""
    return is_polars_lazy(data) or is_dask(data)


def has_rows(data: object) -> bool:
    """Return whether an input is in memory and has rows."""
    return not (data is None or np.isscalar(data) or is_lazy(data))


def make_sliceable(data: Any) -> Any:
    """Return an input in a container that `take_rows` accepts."""
    import narwhals as nw

    if not has_rows(data):
        return data
    is_frame = nw.from_native(data, allow_series=True, pass_through=True) is not data
    return data if is_frame else np.asanyarray(data)


def take_rows(data: Any, rows: slice | IntArray) -> Any:
    """Return some rows of an array, a frame or a series, in the same kind of container."""
    import narwhals as nw

    if not has_rows(data):
        return data
    if isinstance(data, np.ndarray):
        return data[rows]
    return nw.from_native(data, allow_series=True, eager_only=True)[rows].to_native()


def concatenate_rows(parts: Sequence[Any]) -> Any:
    """Stack arrays, frames or series."""
    import narwhals as nw

    if len(parts) == 1 or not has_rows(parts[0]):
        return parts[0]
    if isinstance(parts[0], np.ndarray):
        return (np.ma if np.ma.isMaskedArray(parts[0]) else np).concatenate(parts)
    wrapped = [nw.from_native(part, allow_series=True, eager_only=True) for part in parts]
    if isinstance(wrapped[0], nw.Series):
        stacked = nw.concat([series.alias("value").to_frame() for series in wrapped])
        return stacked["value"].alias(wrapped[0].name).to_native()
    result = nw.maybe_reset_index(nw.concat(wrapped)).to_native()
    if is_instance(result, "pandas.DataFrame"):
        # pandas makes text of categorical columns whose partitions list different categories.
        categorical = [name for name, dtype in wrapped[0].schema.items() if dtype == nw.Categorical]
        return result.astype(dict.fromkeys(categorical, "category"))
    return result


def concatenate_inputs(parts: Sequence[Inputs]) -> Inputs:
    """Stack each input of some partitions."""
    return {name: concatenate_rows([part[name] for part in parts]) for name in parts[0]}
