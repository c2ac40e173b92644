"""Dask collections, on whichever scheduler is current.

Workers keep no state between passes, so Dask replaces the work of a lost one by itself.
"""

import importlib
import math
from collections.abc import Callable
from functools import cached_property, reduce
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from projpursuit._input.libraries import is_dask, is_instance, is_polars_lazy
from projpursuit._input.source import (
    Inputs,
    Partition,
    Source,
    concatenate_rows,
    make_sliceable,
    take_rows,
)

FAN_IN = 8
"""The partitions' results that one task merges."""

dask: Any = importlib.import_module("dask")


class DaskSource(Source):
    """Inputs whose first lazy member is a Dask array, frame or series."""

    def __init__(self, inputs: Inputs) -> None:
        self.inputs = {
            name: data.collect() if is_polars_lazy(data) else make_sliceable(data)
            for name, data in inputs.items()
        }
        collections = {name: data for name, data in self.inputs.items() if is_dask(data)}
        # Optimizing each input apart would give each its own copy of a shared shuffle, whose row
        # order differs between runs.
        optimize = len(collections) == 1
        self._blocks = {name: _list_blocks(data, optimize) for name, data in collections.items()}

    @cached_property
    def _block_lengths(self) -> dict[str, list[int]]:
        lengths = {}
        for name, blocks in self._blocks.items():
            data = self.inputs[name]
            known = data.chunks[0] if _is_array(data) else [math.nan]
            lengths[name] = [_delay(len, b) for b in blocks] if math.isnan(sum(known)) else known
        return {name: list(map(int, sizes)) for name, sizes in dask.compute(lengths)[0].items()}

    @cached_property
    def row_count(self) -> int:
        return self._check_row_counts({name: sum(n) for name, n in self._block_lengths.items()})

    @cached_property
    def column_count(self) -> int:
        first = self.inputs[next(iter(self._blocks))]
        return max(math.prod(first.shape[1:]), 1)

    def collect_inputs(self) -> Inputs:
        (blocks,) = dask.compute(self._blocks, optimize_graph=False)
        return self.inputs | {name: concatenate_rows(parts) for name, parts in blocks.items()}

    def map_partitions[T](self, job: Callable[[Partition], T]) -> list[T]:
        return list(dask.compute(*self._create_tasks(job), optimize_graph=False))

    def reduce_partitions[T](self, job: Callable[[Partition], T], merge: Callable[[T, T], T]) -> T:
        tasks = self._create_tasks(job)
        while len(tasks) > FAN_IN:
            groups = (tasks[first : first + FAN_IN] for first in range(0, len(tasks), FAN_IN))
            tasks = [_delay(reduce, merge, group) for group in groups]
        results: tuple[T, ...] = dask.compute(*tasks, optimize_graph=False)
        return reduce(merge, results)

    @cached_property
    def _partitions(self) -> list[tuple[int, list[object]]]:
        """The first row and the delayed inputs of each non-empty block of the first collection."""

        def slice_input(name: str, start: int, end: int) -> object:
            if name in self._blocks:
                return _slice_blocks(self._blocks[name], self._block_lengths[name], start, end)
            return take_rows(self.inputs[name], slice(start, end))

        edges = accumulate(next(iter(self._block_lengths.values())), initial=0)
        return [
            (start, [slice_input(name, start, end) for name in self.inputs])
            for start, end in pairwise(edges)
            if start < end <= self.row_count
        ]

    def _create_tasks[T](self, job: Callable[[Partition], T]) -> list[Any]:
        # One node of the graph, so that the job is sent to each worker once.
        shared = dask.delayed((job, tuple(self.inputs)), pure=False, traverse=False)
        return [_delay(_run_job, shared, start, *inputs) for start, inputs in self._partitions]


def _is_array(data: object) -> bool:
    return is_instance(data, "dask.array.Array")


def _delay(function: Callable[..., object], *arguments: object) -> Any:
    return dask.delayed(function, pure=False)(*arguments)


def _run_job[T](
    shared: tuple[Callable[[Partition], T], tuple[str, ...]], start: int, *inputs: object
) -> T:
    job, names = shared
    return Partition(start, dict(zip(names, inputs, strict=True)), 1).run_job(job)


def _list_blocks(data: Any, optimize: bool) -> list[Any]:
    """Return the delayed blocks of whole rows."""
    if _is_array(data):
        whole_rows = data.rechunk(dict.fromkeys(range(1, data.ndim), -1))
        return list(whole_rows.to_delayed(optimize_graph=optimize).ravel())
    return list(data.to_delayed(optimize_graph=optimize))


def _slice_blocks(blocks: list[Any], lengths: list[int], start: int, end: int) -> Any:
    """Return the delayed rows from `start` to `end` of blocks of these lengths."""
    edges = np.cumsum([0, *lengths])
    pieces = []
    for index in range(np.searchsorted(edges, start, "right") - 1, np.searchsorted(edges, end)):
        low, high = edges[index : index + 2].tolist()
        if (low, high) == (start, end):
            return blocks[index]
        pieces.append(_delay(take_rows, blocks[index], slice(max(start - low, 0), end - low)))
    return _delay(concatenate_rows, pieces)
