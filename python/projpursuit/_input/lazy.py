"""The choice of a source for the inputs of one call."""

from collections.abc import Sequence

from projpursuit._input.libraries import is_dask, is_instance, is_polars_lazy
from projpursuit._input.source import Inputs, Source, is_lazy


def open_source(
    inputs: Inputs, n_threads: int | None, columns: Sequence[str] = ()
) -> Source | None:
    """Return `inputs` as a source, or `None` if all are in memory.

    If the first input is a frame with all of `columns`, no other column of it is read.
    """
    first_lazy = next(filter(is_lazy, inputs.values()), None)
    if first_lazy is None:
        return None
    name, table = next(iter(inputs.items()))
    if columns and is_polars_lazy(table) and set(columns) < set(table.collect_schema()):
        import polars.selectors

        inputs = inputs | {name: table.select(polars.selectors.by_name(columns))}
    elif (
        columns
        and is_instance(table, "dask.dataframe.DataFrame")
        and set(columns) < {*table.columns}
    ):
        inputs = inputs | {name: table[list(columns)]}
    if is_dask(first_lazy):
        from projpursuit._input.dask_source import DaskSource

        return DaskSource(inputs)
    from projpursuit._input.polars_source import PolarsSource

    return PolarsSource(inputs, n_threads)


def collect_together(**inputs: object) -> Inputs:
    """Return the inputs in memory. Lazy ones are read in one pass, so their rows stay paired."""
    source = open_source(inputs, None)
    return inputs if source is None else source.collect_inputs()
