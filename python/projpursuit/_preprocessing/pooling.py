"""One preprocessing for two samples of the same columns."""

from dataclasses import replace

import numpy as np

from projpursuit._input.columns import Column
from projpursuit._input.table import Schema, Table, match_columns, open_table, read_columns
from projpursuit._preprocessing.fitting import RawTable, fit_preprocessing
from projpursuit._preprocessing.model import Preprocessing
from projpursuit._preprocessing.options import PreprocessingOptions
from projpursuit._typing import FloatArray


def fit_pooled_preprocessing(
    X: object, Y: object, options: PreprocessingOptions, *, seed: int, n_threads: int | None
) -> tuple[Preprocessing, Table, int]:
    """Return the preprocessing, the encoded rows of `X` and then of `Y`, and the count from `X`.

    `X` alone determines which columns are used, since an identifier may restart in each sample.
    Everything that changes a value is fitted to the pooled rows.
    """
    first = open_table(X, "X", allow_vector=options.allow_vector)
    second = open_table(Y, "Y", allow_vector=options.allow_vector)
    raw = RawTable.from_container(first, options)
    roles = fit_preprocessing(raw, replace(options, clip=False), seed=seed, n_threads=n_threads)[0]
    encodings = roles._used_encodings

    samples: list[list[FloatArray]] = []
    for name, container in ("X", first), ("Y", second):
        given = read_columns(match_columns(container, roles._schema, name, "the test of X"), name)
        pairs = zip(encodings, given, strict=True)
        samples.append([np.asarray(roles._read_checked(*pair, name, None)) for pair in pairs])
    columns = [
        Column(np.concatenate(parts), "number", encoding.dtype, unit=encoding.unit)
        for encoding, *parts in zip(encodings, *samples, strict=True)
    ]
    schema = Schema(tuple(roles._schema.used_inputs), raw.schema.named)
    pooled = RawTable(schema, None, columns, len(columns[0]))
    preprocessing, table, keep = fit_preprocessing(
        pooled, options, seed=seed, n_threads=n_threads, name="X and Y"
    )
    fitted = iter(preprocessing._encodings)
    all_encodings = tuple(e if e.role == "excluded" else next(fitted) for e in roles._encodings)
    first_row_count = raw.row_count if keep is None else np.count_nonzero(keep[: raw.row_count])
    return replace(preprocessing, _encodings=all_encodings), table, int(first_row_count)
