"""Type checks against optional libraries that never import them, and Polars after a fork."""

import os
import sys
import threading
from functools import cache

FORK_PROBE_TIMEOUT = 3.0

_process = {"inherited_polars": False}


def is_subclass(kind: type, *class_paths: str) -> bool:
    """Return whether `kind` derives from one of these classes. It cannot if none is imported."""
    for path in class_paths:
        module_name, _, class_name = path.rpartition(".")
        module = sys.modules.get(module_name)
        if module is not None and issubclass(kind, getattr(module, class_name, ())):
            return True
    return False


def is_instance(value: object, *class_paths: str) -> bool:
    """Return whether `value` is an instance of one of these classes, such as `"pandas.Series"`."""
    return is_subclass(type(value), *class_paths)


def is_dask(data: object) -> bool:
    """Return whether `data` is a Dask collection."""
    return is_instance(data, "dask.base.DaskMethodsMixin")


def is_polars_lazy(data: object) -> bool:
    """Return whether `data` is a Polars `LazyFrame`."""
    return is_instance(data, "polars.LazyFrame")


def is_forked_from_polars() -> bool:
    """Return whether this process was forked from one that may have started Polars' threads."""
    return _process["inherited_polars"]


def require_polars_threads(task: str) -> None:
    """Raise `RuntimeError` where a Polars query would deadlock: `fork` does not copy threads."""
    if is_forked_from_polars() and not _probe_polars_threads(os.getpid()):
        raise RuntimeError(
            f"{task} needs the threads of Polars, which this process lost when it was created by"
            ' fork; start it with multiprocessing.get_context("spawn") or "forkserver"'
        )


@cache
def _probe_polars_threads(process_id: int) -> bool:
    import polars as pl

    query = pl.LazyFrame({"key": [0, 1]}).group_by("key").len()
    probe = threading.Thread(target=query.collect, name=f"probe-{process_id}", daemon=True)
    probe.start()
    probe.join(FORK_PROBE_TIMEOUT)
    return not probe.is_alive()


if sys.platform != "win32":
    os.register_at_fork(
        after_in_child=lambda: _process.update(inherited_polars="polars" in sys.modules)
    )
