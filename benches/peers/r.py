"""Run R code on numpy arrays, and return arrays."""

import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from benches.harness import FloatArray, UnavailableError

# An array is serialized as doubles: its rank, its shape, and its values in column-major order.
PRELUDE = """
.read_array <- function(path) {
  doubles <- readBin(path, "double", file.size(path) / 8)
  shape <- doubles[1 + seq_len(doubles[1])]
  values <- doubles[-seq_len(1 + doubles[1])]
  if (length(shape) > 1) array(values, shape) else values
}
.write_array <- function(value, path) {
  shape <- if (is.null(dim(value))) length(value) else dim(value)
  writeBin(as.double(c(length(shape), shape, value)), path)
}
time_call <- function(call, repeats = 1) {
  durations <- numeric(repeats)
  for (i in seq_len(repeats)) {
    gc(FALSE)
    start <- Sys.time()
    value <- call()
    durations[i] <- as.double(Sys.time() - start, units = "secs")
  }
  list(seconds = median(durations), value = value)
}
"""


def run_r(code: str, output_names: list[str], **inputs: ArrayLike) -> dict[str, FloatArray]:
    """Run `code` with `inputs` as variables, and return the variables in `output_names`.

    In `code`, `time_call(function() ..., repeats)` returns the median `$seconds` and last `$value`.
    """
    if shutil.which("Rscript") is None:
        raise UnavailableError("Rscript is not on PATH; install R (Debian: r-base-core)")
    with tempfile.TemporaryDirectory() as directory:
        for name, value in inputs.items():
            _write_array(np.asarray(value, dtype=np.float64), Path(directory, name))
        reads = [f'{name} <- .read_array("{name}")' for name in inputs]
        writes = [f'.write_array({name}, "{name}.out")' for name in output_names]
        Path(directory, "job.R").write_text("\n".join([PRELUDE, *reads, code, *writes]))
        process = subprocess.run(
            ["Rscript", "job.R"], cwd=directory, capture_output=True, text=True
        )
        if process.returncode != 0:
            if "there is no package" in process.stderr:
                raise UnavailableError(" ".join(process.stderr.split()))
            raise RuntimeError(f"R failed:\n{process.stderr}")
        return {name: _read_array(Path(directory, f"{name}.out")) for name in output_names}


def _write_array(array: FloatArray, path: Path) -> None:
    np.concatenate([[array.ndim], array.shape, array.ravel("F")]).tofile(path)


def _read_array(path: Path) -> FloatArray:
    doubles = np.fromfile(path)
    rank = int(doubles[0])
    return doubles[1 + rank :].reshape(doubles[1 : 1 + rank].astype(int), order="F")
