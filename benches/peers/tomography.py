"""Filtered back-projection and ASTRA's CPU solvers, each tuned on the true image."""

import time
from dataclasses import dataclass

import astra
import numpy as np
from skimage.transform import iradon

from benches.harness import FloatArray, compute_rmse

FILTER_NAMES = ("ramp", "shepp-logan", "cosine", "hamming", "hann")
# The algorithm, its options, and the limit on its sweeps or iterations.
ASTRA_CONFIGURATIONS = {
    "SART": ("SART", {}, 6),
    "SART, relaxation 0.15": ("SART", {"Relaxation": 0.15}, 15),
    "CGLS": ("CGLS", {}, 30),
}


@dataclass(frozen=True)
class PeerResult:
    """The lowest error of a peer, and the CPU seconds that it took to reach it."""

    rmse: float
    seconds: float


def compute_best_iradon_rmse(sinogram: FloatArray, angles: FloatArray, image: FloatArray) -> float:
    return min(
        compute_rmse(iradon(sinogram, angles, filter_name=name), image) for name in FILTER_NAMES
    )


def run_astra(name: str, sinogram: FloatArray, angles: FloatArray, image: FloatArray) -> PeerResult:
    """Return the best iteration. The size must be odd, to put ASTRA's axis at a pixel center."""
    algorithm_name, options, max_iterations = ASTRA_CONFIGURATIONS[name]
    size = len(image)
    volume = astra.create_vol_geom(size, size)
    geometry = astra.create_proj_geom("parallel", 1.0, size, np.radians(angles))
    rows, columns = np.indices(image.shape) - size // 2
    is_inside = rows**2 + columns**2 <= (size // 2) ** 2
    config = astra.astra_dict(algorithm_name)
    config["ProjectorId"] = astra.create_projector("linear", geometry, volume)
    config["ProjectionDataId"] = astra.data2d.create("-sino", geometry, sinogram.T)
    config["ReconstructionDataId"] = image_id = astra.data2d.create("-vol", volume, 0)
    config["option"] = options
    algorithm_id = astra.algorithm.create(config)
    results, seconds = [], 0.0
    for _ in range(max_iterations):
        start = time.process_time()
        astra.algorithm.run(algorithm_id, len(angles) if algorithm_name == "SART" else 1)
        seconds += time.process_time() - start
        rmse = compute_rmse(astra.data2d.get(image_id) * is_inside, image)
        results.append(PeerResult(rmse, seconds))
        if rmse > 1.05 * min(result.rmse for result in results):
            break
    astra.algorithm.delete(algorithm_id)
    astra.data2d.delete([config["ProjectionDataId"], image_id])
    astra.projector.delete(config["ProjectorId"])
    return min(results, key=lambda result: result.rmse)
