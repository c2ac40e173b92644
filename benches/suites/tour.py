"""Tours: the viewer's frame rate in headless Chromium, and the time to compute a tour."""

import shutil
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright

import projpursuit as pp
from benches.harness import FloatArray, IntArray, ReportRow, UnavailableError, time_thread_counts

# Counts the frames that the viewer writes to its canvas, not the animation callbacks.
FRAME_RATE_SCRIPT = """async (seconds) => {
  const putImageData = CanvasRenderingContext2D.prototype.putImageData;
  let frameCount = 0;
  CanvasRenderingContext2D.prototype.putImageData = function (...args) {
    frameCount++;
    putImageData.apply(this, args);
  };
  const start = performance.now();
  await new Promise((resolve) => setTimeout(resolve_index, 1000 * seconds));
  return (1000 * frameCount) / (performance.now() - start);
}"""


def simulate_clusters(row_count: int, column_count: int) -> tuple[FloatArray, IntArray]:
    generator = np.random.default_rng(0)
    labels = generator.integers(4, size=row_count)
    noise = generator.normal(size=(row_count, column_count))
    return noise + 3 * generator.normal(size=(4, column_count))[labels], labels


def benchmark_viewer() -> Iterator[ReportRow]:
    if not (chromium := shutil.which("chromium")):
        raise UnavailableError("chromium is not on PATH; apt-get install chromium")
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as directory:
        browser = playwright.chromium.launch(executable_path=chromium)
        for row_count, column_count in (20_000, 10), (100_000, 10), (100_000, 50):
            X, labels = simulate_clusters(row_count, column_count)
            path = Path(directory, "tour.html")
            pp.tour.grand(X, color=labels).save(path)
            page = browser.new_page(viewport={"width": 1000, "height": 760})
            page.goto(path.as_uri())
            page.wait_for_timeout(1000)
            frame_rate = page.evaluate(FRAME_RATE_SCRIPT, 4)
            page.close()
            yield ReportRow(
                f"viewer, {row_count:,} x {column_count}",
                score=f"{frame_rate:.0f} frames/s; a page of {path.stat().st_size / 1e6:.1f} MB",
                target="30 frames/s" if row_count == 100_000 else "",
            )


def benchmark_construction() -> Iterator[ReportRow]:
    for row_count in 1000, 1_000_000:
        X, _ = simulate_clusters(row_count, 10)
        for create_tour in pp.tour.grand, pp.tour.guided:
            *seconds, _ = time_thread_counts(partial(create_tour, X))
            yield ReportRow(f"{create_tour.__name__} tour, {row_count:,} x 10", "", None, *seconds)
