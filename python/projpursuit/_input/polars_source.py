"""A Polars query, streamed again in each pass."""

import math
from collections.abc import Callable, Iterator
from functools import cached_property, reduce

import polars as pl

from projpursuit._input import source
from projpursuit._input.libraries import is_dask, require_polars_threads
from projpursuit._input.source import Inputs, Partition, Source, make_sliceable, take_rows


class PolarsSource(Source):
    """Inputs whose first lazy member is a `LazyFrame`."""

    def __init__(self, inputs: Inputs, n_threads: int | None) -> None:
        require_polars_threads("reading a LazyFrame")
        self.inputs = {
            name: data.compute() if is_dask(data) else make_sliceable(data)
            for name, data in inputs.items()
        }
        self._n_threads = n_threads
        self._queries = {
            n: data for n, data in self.inputs.items() if isinstance(data, pl.LazyFrame)
        }
        # One query, so that what the inputs share is computed once and their rows stay paired.
        renamed = [q.select(pl.all().name.prefix(f"{name}:")) for name, q in self._queries.items()]
        self._query = pl.concat(renamed, how="horizontal")

    @cached_property
    def row_count(self) -> int:
        counts = {name: q.select(pl.len()).collect().item() for name, q in self._queries.items()}
        return self._check_row_counts(counts)

    @cached_property
    def column_count(self) -> int:
        return max(len(next(iter(self._queries.values())).collect_schema()), 1)

    def collect_inputs(self) -> Inputs:
        if len(self._queries) > 1:
            _ = self.row_count  # Concatenation would pad the shorter inputs.
        return self.inputs | self._split_batch(self._query.collect())

    def map_partitions[T](self, job: Callable[[Partition], T]) -> list[T]:
        return list(self._iterate_results(job))

    def reduce_partitions[T](self, job: Callable[[Partition], T], merge: Callable[[T, T], T]) -> T:
        return reduce(merge, self._iterate_results(job))

    def _split_batch(self, batch: pl.DataFrame) -> Inputs:
        def select_input(prefix: str) -> pl.DataFrame:
            own = (column for column in batch if column.name.startswith(prefix))
            return pl.DataFrame([column.alias(column.name.removeprefix(prefix)) for column in own])

        return {name: select_input(f"{name}:") for name in self._queries}

    def _iterate_results[T](self, job: Callable[[Partition], T]) -> Iterator[T]:
        start, expected = 0, self.row_count
        batch_size = math.ceil(source.BATCH_VALUES / self.column_count)
        for batch in self._query.collect_batches(chunk_size=batch_size, engine="streaming"):
            rows = slice(start, start + len(batch))
            inputs = {name: take_rows(data, rows) for name, data in self.inputs.items()}
            yield Partition(start, inputs | self._split_batch(batch), self._n_threads).run_job(job)
            start += len(batch)
        if start != expected:
            raise ValueError(f"X changed while it was read: from {expected} rows to {start}")
