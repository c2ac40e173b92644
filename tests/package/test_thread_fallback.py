"""A call runs on the calling thread if the operating system refuses to start workers."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = """
import os
import numpy as np
from projpursuit.smooth import supersmoother

x, y = np.random.default_rng(0).normal(size=(2, 50_000))
expected = supersmoother(x, y, n_threads=1).fitted
thread_count = len(os.listdir("/proc/self/task"))
np.testing.assert_array_equal(supersmoother(x, y, n_threads=3).fitted, expected)
print(len(os.listdir("/proc/self/task")) - thread_count)
"""


@pytest.mark.skipif(not Path("/proc/self/task").exists(), reason="counts threads through /proc")
@pytest.mark.parametrize(("stack_size", "expected_worker_count"), [(2**21, 2), (2**60, 0)])
def test_results_do_not_depend_on_whether_workers_start(stack_size, expected_worker_count):
    # A stack of 2**60 bytes exceeds the address space, so thread creation fails.
    environment = os.environ | {"RUST_MIN_STACK": str(stack_size)}
    output = subprocess.check_output([sys.executable, "-c", SCRIPT], env=environment, text=True)
    assert int(output) == expected_worker_count
