"""Threads and the progress bar of one call into Rust."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, NoReturn, Self

from projpursuit._options import check_choice, check_integer
from projpursuit._typing import Progress

if TYPE_CHECKING:
    from tqdm import tqdm

BAR_DELAY = 2.0
MAX_THREADS = 1024

_LARGE_BATCH_LOCK = threading.RLock()
_LARGE_BATCH: ContextVar[bool | None] = ContextVar("large_batch", default=None)


@contextmanager
def expression_context(*, large: bool) -> Iterator[None]:
    """Mark a call from one of Polars' threads, any number of which may call concurrently.

    A small batch stays on that thread. Large ones use all our threads, one batch at a time.
    The lock is held only inside a `Run`, which needs nothing of Polars, so it cannot deadlock.
    """
    token = _LARGE_BATCH.set(large)
    try:
        yield
    finally:
        _LARGE_BATCH.reset(token)


def is_in_expression() -> bool:
    """Return whether this call is part of a Polars expression."""
    return _LARGE_BATCH.get() is not None


class Run:
    """The last argument of every `_core` function: `with Run(...) as run`."""

    def __init__(
        self, n_threads: int | None = None, progress: Progress = False, description: str = ""
    ) -> None:
        self.n_threads = (
            None if n_threads is None else check_integer("n_threads", n_threads, 1, MAX_THREADS)
        )
        self._progress = check_choice("progress", progress, ("auto", True, False))
        self._description = description
        self._started = time.monotonic()
        self._bar: tqdm[NoReturn] | None = None

    def report(self, fraction: float) -> None:
        """Record the fraction of the work that is done. Rust calls this on the calling thread."""
        if self._bar is None and self._should_show_bar():
            from tqdm.auto import tqdm

            layout = "{l_bar}{bar}| {elapsed}<{remaining}"
            self._bar = tqdm(
                total=1.0, initial=fraction, desc=self._description, bar_format=layout, leave=False
            )
        if self._bar is not None:
            self._bar.update(max(fraction - self._bar.n, 0.0))

    def _should_show_bar(self) -> bool:
        if sys.stderr is None:  # As under pythonw.
            return False
        if self._progress != "auto":
            return bool(self._progress)
        return time.monotonic() - self._started >= BAR_DELAY and (
            "ipykernel" in sys.modules or sys.stderr.isatty()
        )

    def __enter__(self) -> Self:
        if (large := _LARGE_BATCH.get()) is not None:
            if large:
                _LARGE_BATCH_LOCK.acquire()
            else:
                self.n_threads = 1
        return self

    def __exit__(self, *exception: object) -> None:
        if _LARGE_BATCH.get():
            _LARGE_BATCH_LOCK.release()
        if self._bar is not None:
            self._bar.close()
