"""The entry points that the shared input and run-time tests run over.

Each module here lists its own in `ENTRY_POINTS`.
"""

import importlib
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class EntryPoint:
    """One public call.

    `call(X, y, **options)` takes a 300 x 4 table and a vector (`takes="table"`), or two vectors
    (`takes="vectors"`), in any container, and returns an array that represents the result.
    `options` are `n_threads` and `progress`. `slow(**options)` prepares data and returns a function
    of no arguments that runs for many seconds on several threads. `model()` creates the estimator,
    if the entry point is one; `fit(X, y)` gets `y > 0` if it is a classifier.
    """

    name: str
    call: Callable
    takes: str = "table"
    slow: Callable | None = None
    model: Callable | None = None
    uses_y: bool = True
    accepts_missing: bool = False


def all_entry_points():
    modules = (
        importlib.import_module(f"{__name__}.{module.name}")
        for module in pkgutil.iter_modules(__path__)
    )
    return [entry for module in modules for entry in module.ENTRY_POINTS]
