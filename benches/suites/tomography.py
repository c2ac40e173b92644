"""Tomography on exact, noisy and real sinograms, against scikit-image and ASTRA."""

import time
from collections.abc import Iterator
from functools import partial

import numpy as np
from skimage.data import camera, shepp_logan_phantom
from skimage.transform import iradon_sart, radon, resize

import projpursuit as pp
from benches.harness import (
    FloatArray,
    ReportRow,
    compute_rmse,
    get_data_path,
    time_call,
    time_thread_counts,
)
from benches.peers.tomography import ASTRA_CONFIGURATIONS, compute_best_iradon_rmse, run_astra


def load_phantom() -> FloatArray:
    return resize(shepp_logan_phantom(), (256, 256))


def reconstruct_sart(sinogram: FloatArray, angles: FloatArray, sweep_count: int) -> FloatArray:
    image = None
    for _ in range(sweep_count):
        image = iradon_sart(sinogram, angles, image, clip=(0, np.inf))
    return image


def benchmark_reconstruction() -> Iterator[ReportRow]:
    phantom = load_phantom()
    for angle_count, sweep_count, target_rmse in [(30, 10, 0.036), (180, 5, 0.019)]:
        angles = np.linspace(0, 180, angle_count, endpoint=False)
        sinogram = radon(phantom, angles)
        peer_call = partial(reconstruct_sart, sinogram, angles, sweep_count)
        peer_seconds, peer_image = time_call(peer_call, 1)
        for method, bounds in [("additive", (0, None)), ("multiplicative", None)]:
            call = partial(pp.tomography.reconstruct, sinogram, angles, method, bounds=bounds)
            *seconds, result = time_thread_counts(call)
            scores = (
                f"RMSE {compute_rmse(image, phantom):.4f}" for image in (result.image, peer_image)
            )
            case, peer = f"{method}, {angle_count} angles", f"iradon_sart, {sweep_count} sweeps"
            target = f"{target_rmse}; 10x" if bounds else ""
            yield ReportRow(case, peer, peer_seconds, *seconds, *scores, target)


def benchmark_projection() -> Iterator[ReportRow]:
    phantom, angles = load_phantom(), np.arange(180.0)
    peer_seconds, expected = time_call(partial(radon, phantom, angles))
    *seconds, actual = time_thread_counts(partial(pp.tomography.project, phantom, angles))
    score = (
        f"relative difference {np.linalg.norm(actual - expected) / np.linalg.norm(expected):.2%}"
    )
    yield ReportRow("project, 180 angles", "radon", peer_seconds, *seconds, score, target="2x")


def iter_degraded_sinograms(angles: FloatArray) -> Iterator[tuple[str, FloatArray, FloatArray]]:
    """Yield the name, the true image and the sinogram of each case."""
    size, generator = 255, np.random.default_rng(0)
    is_inside = np.hypot(*(np.indices((size, size)) - size // 2)) < size // 2 - 2
    for name, source in [("phantom", shepp_logan_phantom()), ("photograph", camera())]:
        image = resize(source, (size, size)) * is_inside
        exact = radon(image, angles)
        for fraction in (0.01, 0.03, 0.1):
            noise = generator.normal(0, fraction * exact.max(), exact.shape)
            yield f"{name}, {fraction:.0%} noise", image, exact + noise
        yield f"{name}, dead bin", image, np.where(np.arange(size)[:, None] == 160, 0, exact)


def measure_time_to_error(
    sinogram: FloatArray, angles: FloatArray, image: FloatArray, target_rmse: float
) -> float | None:
    """Return the CPU seconds of the fewest sweeps that reach `target_rmse` on one thread."""
    for sweep_count in range(1, 11):
        start = time.process_time()
        result = pp.tomography.reconstruct(sinogram, angles, max_sweeps=sweep_count, n_threads=1)
        seconds = time.process_time() - start
        if compute_rmse(result.image, image) <= target_rmse:
            return seconds
    return None


def benchmark_degraded_sinograms() -> Iterator[ReportRow]:
    angles = np.arange(180.0)
    for case, image, sinogram in iter_degraded_sinograms(angles):
        *seconds, result = time_thread_counts(
            partial(pp.tomography.reconstruct, sinogram, angles), 1
        )
        score = f"RMSE {compute_rmse(result.image, image):.4f}"
        peer_score = f"RMSE {compute_best_iradon_rmse(sinogram, angles, image):.4f}"
        yield ReportRow(case, "iradon, best filter", None, *seconds, score, peer_score, "no higher")
        for name in ASTRA_CONFIGURATIONS:
            peer = run_astra(name, sinogram, angles, image)
            yield ReportRow(
                f"{case}: time to the peer's lowest error",
                f"ASTRA {name}",
                peer.seconds,
                measure_time_to_error(sinogram, angles, image, peer.rmse),
                score=score,
                peer_score=f"RMSE {peer.rmse:.4f}",
                target="no higher; 2x",
            )


def benchmark_rotation_axis() -> Iterator[ReportRow]:
    scan = np.load(get_data_path("series/tooth_slice.npz"))
    for case, start, stop in [("tooth", 0, 640), ("tooth, bins 200 to 419", 200, 420)]:
        call = partial(pp.tomography.reconstruct, scan["sinogram"].T[start:stop], scan["degrees"])
        *seconds, result = time_thread_counts(call, 1)
        score = f"axis at bin {start + result.center:.1f}"
        yield ReportRow(case, "", None, *seconds, score, target="295.5")
