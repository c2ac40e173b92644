"""The FPW periodogram of `fpwperiodic`, which has no build for Python 3.14.

It runs in a subprocess of the interpreter that `PROJPURSUIT_FPW_PYTHON` names, and is timed there.
"""

import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from benches.harness import FloatArray, UnavailableError
from benches.peers.periods import LightCurve

INTERPRETER_VARIABLE = "PROJPURSUIT_FPW_PYTHON"

WORKER_SCRIPT = """
import time
import fpw
import numpy as np

with np.load("input.npz") as job:
    times, values, errors, frequencies = (job[k] for k in ("time", "value", "error", "frequencies"))
    bins, repeats = int(job["bins"]), int(job["repeats"])
durations = []
for _ in range(repeats):
    start = time.perf_counter()
    power = fpw.run_fpw(times - times[0], values - values.mean(), errors, frequencies, bins)
    durations.append(time.perf_counter() - start)
np.savez("output.npz", seconds=np.median(durations), power=np.nan_to_num(power))
"""


def run_fpw(
    curve: LightCurve, frequencies: FloatArray, bins: int, repeats: int = 1
) -> tuple[float, FloatArray]:
    """Return the median seconds of the periodogram, and its power at each frequency."""
    interpreter = os.environ.get(INTERPRETER_VARIABLE)
    if not interpreter or not os.path.isfile(interpreter):
        raise UnavailableError(
            f"set {INTERPRETER_VARIABLE} to the path of a Python that has fpwperiodic"
        )
    with tempfile.TemporaryDirectory() as directory:
        options = {"frequencies": frequencies, "bins": bins, "repeats": repeats}
        np.savez(Path(directory, "input.npz"), **curve._asdict(), **options)
        command = [os.path.abspath(interpreter), "-c", WORKER_SCRIPT]
        process = subprocess.run(command, cwd=directory, capture_output=True, text=True)
        if "ModuleNotFoundError" in process.stderr:
            raise UnavailableError(f"{interpreter}: {process.stderr.splitlines()[-1]}")
        if process.returncode != 0:
            raise RuntimeError(f"fpwperiodic failed:\n{process.stderr}")
        with np.load(Path(directory, "output.npz")) as output:
            return float(output["seconds"]), output["power"]
