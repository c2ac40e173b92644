"""Threads, seeds, Ctrl-C, fork, panics and progress, through every entry point that has them."""

import io
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import projpursuit as pp
from projpursuit import _runtime
from projpursuit._core.linear import project
from tests.inputs.test_inputs import Y, for_each_entry_point, get_clean_input, to_polars
from tests.support.simulations import embed_in_noise, make_three_clusters


@for_each_entry_point()
def test_any_thread_count_and_concurrent_calls_give_the_same_bits(entry, capfd):
    expected = entry.call(get_clean_input(entry), Y, n_threads=1)
    with ThreadPoolExecutor(8) as pool:
        results = pool.map(
            lambda n: entry.call(get_clean_input(entry), Y, n_threads=n), [2, 3, 5, None] * 2
        )
        for result in results:
            np.testing.assert_array_equal(result, expected)
    assert capfd.readouterr() == ("", "")


def test_sums_over_row_chunks_do_not_depend_on_the_thread_count():
    X = embed_in_noise(make_three_clusters(70_000), 6)
    one, three = (pp.ProjectionPursuit(n_threads=n).fit(X) for n in (1, 3))
    np.testing.assert_array_equal(one.components_, three.components_)
    assert one.index_value_ == three.index_value_


def test_seeds():
    noise = np.random.default_rng(0).normal(size=(100, 12))

    def fit(random_state):
        return pp.ProjectionPursuit(random_state=random_state).fit(noise).components_.tolist()

    assert fit(1) == fit(1) != fit(2)
    assert fit(np.random.default_rng(1)) == fit(np.random.default_rng(1))
    assert fit(None) != fit(None)


def interrupt(call, after):
    """Send a real SIGINT during `call`, and return how long it took to end."""
    sent = []
    timer = threading.Timer(
        after, lambda: (sent.append(time.monotonic()), os.kill(os.getpid(), signal.SIGINT))
    )
    timer.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            call()
        return time.monotonic() - sent[0]
    finally:
        timer.cancel()


@for_each_entry_point(lambda entry: entry.slow)
@pytest.mark.parametrize("n_threads", [1, 2])
def test_ctrl_c_ends_a_call(entry, n_threads):
    """The timer's thread could not send the signal unless the GIL were released."""
    call = entry.slow(n_threads=n_threads)
    # A busy machine can delay any one attempt, but a call that does not poll is always late.
    assert any(interrupt(call, 0.5) < 0.2 for _ in range(3))


@for_each_entry_point()
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_call_works_in_a_forked_child(entry):
    table = to_polars(get_clean_input(entry))
    expected = entry.call(table, Y, n_threads=2)
    child = multiprocessing.get_context("fork").Process(
        target=lambda: np.testing.assert_array_equal(entry.call(table, Y, n_threads=2), expected)
    )
    child.start()
    child.join(60)
    child.kill()
    assert child.exitcode == 0


def test_a_panic_is_an_ordinary_silent_exception(capfd):
    with pytest.raises(RuntimeError, match=r"internal error.*one entry per column"):
        project(np.ones((5, 3)), np.ones(2), np.ones((1, 3)), False, _runtime.Run())
    assert capfd.readouterr() == ("", "")


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize(
    ("stream", "progress", "delay", "shown"),
    [
        (Terminal, "auto", 0.0, True),
        (Terminal, "auto", 60.0, False),
        (io.StringIO, "auto", 0.0, False),
        (Terminal, False, 0.0, False),
        (io.StringIO, True, 60.0, True),
    ],
)
def test_the_bar_shows_only_when_it_should(monkeypatch, stream, progress, delay, shown):
    monkeypatch.setattr(_runtime, "BAR_DELAY", delay)
    monkeypatch.setattr(sys, "stderr", stream())
    waits = iter([0.1])

    def index(z):
        time.sleep(next(waits, 0))
        return z.max()

    pp.ProjectionPursuit(1, index=index, progress=progress).fit(
        embed_in_noise(make_three_clusters(50), 2)
    )
    assert ("ProjectionPursuit" in sys.stderr.getvalue()) == shown


COUNT_THREADS = """
import pathlib, projpursuit as pp
pp.indices.Kurtosis()([1, 2, 4])
tasks = pathlib.Path("/proc/self/task").iterdir()
__import__("time").sleep(0.2)  # each thread names itself as it starts
print(1 + sum((task / "comm").read_text().startswith("projpursuit-") for task in tasks))
"""


@pytest.mark.skipif(not Path("/proc/self/task").exists(), reason="counts threads through /proc")
@pytest.mark.parametrize(
    ("settings", "expected"),
    [({"RAYON_NUM_THREADS": "3", "OMP_NUM_THREADS": "5"}, 3), ({"OMP_NUM_THREADS": "1"}, 1)],
)
def test_the_environment_sets_the_thread_count(settings, expected):
    inherited = {key: value for key, value in os.environ.items() if key != "RAYON_NUM_THREADS"}
    command = [sys.executable, "-c", COUNT_THREADS]
    assert int(subprocess.check_output(command, env=inherited | settings)) == expected


def test_importing_the_package_loads_no_heavy_dependency():
    code = "import sys, projpursuit; print({'sklearn', 'polars', 'matplotlib'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
