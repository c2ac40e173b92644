"""Reconstruction from noisy, incomplete, off-center and truncated sinograms."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import shift
from skimage.data import shepp_logan_phantom
from skimage.transform import iradon, radon, resize

from projpursuit.tomography import project, reconstruct

PHANTOM = resize(shepp_logan_phantom(), (96, 96))
ANGLES = np.linspace(0, 180, 90, endpoint=False)
SINOGRAM = radon(PHANTOM, ANGLES)
RADII = np.hypot(*(np.indices((96, 96)) - 48))


def compute_rmse(image, expected=PHANTOM):
    return np.sqrt(np.mean((image - expected) ** 2))


def add_noise(sinogram, fraction, seed=0):
    noise = np.random.default_rng(seed).normal(size=sinogram.shape)
    return sinogram + fraction * SINOGRAM.max() * noise


@pytest.mark.parametrize("fraction", [0.01, 0.03, 0.1])
@pytest.mark.parametrize("method", ["additive", "multiplicative"])
def test_error_under_noise_is_below_that_of_every_iradon_filter(fraction, method):
    sinogram = add_noise(SINOGRAM, fraction)
    if method == "multiplicative":
        sinogram = sinogram.clip(0)
    result = reconstruct(sinogram, ANGLES, method)
    for name in ("ramp", "shepp-logan", "cosine", "hamming", "hann"):
        assert compute_rmse(result.image) < compute_rmse(iradon(sinogram, ANGLES, filter_name=name))
    assert result.noise_level == pytest.approx(fraction * SINOGRAM.max(), rel=0.25)
    assert (result.center, result.dead_bins.size) == (48, 0)
    # Clipped noise is a positive background, which is indistinguishable from a wide sample.
    assert not result.is_truncated or method == "multiplicative"
    assert result.stop_reason == "stalled"


@pytest.mark.parametrize("fraction", [0.01, 0.1])
def test_more_sweeps_fit_noise_only_without_regularization(fraction):
    sinogram = add_noise(SINOGRAM, fraction)
    errors = [
        compute_rmse(reconstruct(sinogram, ANGLES, tolerance=0, max_sweeps=count).image)
        for count in (1, 3, 10, 60)
    ]
    assert errors == sorted(errors, reverse=True)
    unregularized = reconstruct(sinogram, ANGLES, noise_level=0, tolerance=0, max_sweeps=60)
    assert compute_rmse(unregularized.image) > 1.5 * errors[-1]


def test_texture_is_not_noise():
    image = np.random.default_rng(0).uniform(size=(96, 96)) * (RADII < 40)
    sinogram = project(image, ANGLES)
    assert reconstruct(sinogram, ANGLES, max_sweeps=1).noise_level < 2e-3 * sinogram.max()


@pytest.mark.parametrize("scale", [1e-150, 1e150])
def test_regularized_result_is_invariant_to_scale_and_respects_bounds(scale):
    sinogram = add_noise(SINOGRAM, 0.03)
    expected = reconstruct(sinogram, ANGLES, bounds=(0, 0.5)).image
    actual = reconstruct(scale * sinogram, ANGLES, bounds=(0, 0.5 * scale)).image
    np.testing.assert_allclose(actual / scale, expected, atol=1e-9)
    assert expected.min() == 0
    assert 0.49 < expected.max() <= 0.5


@pytest.mark.parametrize("fraction", [0, 0.05])
@pytest.mark.parametrize(("bins", "value"), [([60], 0), ([48], 0), ([30, 31, 70], 0), ([20], 40)])
def test_dead_bins_are_detected_and_excluded(fraction, bins, value):
    sinogram = SINOGRAM.copy()
    sinogram[bins] = value
    result = reconstruct(add_noise(sinogram, fraction), ANGLES)
    assert (result.dead_bins.tolist(), result.center) == (bins, 48)
    intact = reconstruct(add_noise(SINOGRAM, fraction), ANGLES)
    assert compute_rmse(result.image) < compute_rmse(intact.image) + 0.015


@pytest.mark.parametrize("image", [RADII == 0, RADII < 2, abs(RADII - 20) < 0.6, RADII <= 48])
def test_features_centered_on_the_axis_are_not_defects(image):
    result = reconstruct(project(image, ANGLES), ANGLES, max_sweeps=1)
    assert (result.center, result.is_truncated, result.dead_bins.size) == (48, False, 0)


def test_missing_rays_are_equivalent_in_every_representation():
    is_missing = np.random.default_rng(0).random(SINOGRAM.shape) < 0.1
    with_nan = np.where(is_missing, np.nan, SINOGRAM)
    expected = reconstruct(with_nan, ANGLES).image
    assert compute_rmse(expected) < 0.5 * compute_rmse(iradon(SINOGRAM, ANGLES))
    for sinogram, weights in [
        (np.ma.masked_array(SINOGRAM, is_missing), None),
        (pl.DataFrame(with_nan).fill_nan(None), None),
        (np.where(is_missing, np.inf, SINOGRAM), 7.0 * ~is_missing),
    ]:
        np.testing.assert_array_equal(
            reconstruct(sinogram, ANGLES, weights=weights).image, expected
        )


def test_missing_projection_is_equivalent_to_an_absent_angle():
    sinogram = np.where(np.arange(90) == 0, np.nan, SINOGRAM)
    np.testing.assert_array_equal(
        reconstruct(sinogram, ANGLES).image, reconstruct(SINOGRAM[:, 1:], ANGLES[1:]).image
    )


def test_inverse_variance_weights_reduce_the_error():
    fractions = np.where(np.arange(96) % 4 == 0, 0.1, 0.01)
    sinogram = add_noise(SINOGRAM, fractions[:, None])
    weighted = reconstruct(sinogram, ANGLES, weights=fractions**-2)
    assert compute_rmse(weighted.image) < 0.7 * compute_rmse(reconstruct(sinogram, ANGLES).image)


@pytest.mark.parametrize("offset", [-9, -0.5, 0, 6.3])
@pytest.mark.parametrize("background", [0, 0.3])
def test_rotation_axis_is_estimated(offset, background):
    centered = np.pad(SINOGRAM, ((16, 16), (0, 0)))
    sinogram = add_noise(shift(centered, (offset, 0)), 0.005) + background
    result = reconstruct(sinogram, ANGLES)
    assert result.center == pytest.approx(64 + offset, abs=0.5 if background else 0.05)
    explicit = reconstruct(sinogram, ANGLES, center=64 + offset)
    assert compute_rmse(explicit.image[16:-16, 16:-16]) < 0.04
    np.testing.assert_array_equal(
        reconstruct(sinogram, ANGLES, center=result.center).image, result.image
    )


@pytest.mark.parametrize(("start", "stop"), [(18, 78), (12, 72), (24, 96)])
@pytest.mark.parametrize("angle_range", [180, 360])
def test_interior_of_a_sample_wider_than_the_detector(start, stop, angle_range):
    angles = np.linspace(0, angle_range, 120, endpoint=False)
    result = reconstruct(radon(PHANTOM, angles)[start:stop], angles)
    assert result.is_truncated
    assert result.center == pytest.approx(48 - start, abs=0.3)
    middle = (stop - start) // 2
    interior = result.image[middle - 15 : middle + 15, middle - 15 : middle + 15]
    assert compute_rmse(interior, PHANTOM[33:63, 33:63]) < 0.04
    assert result.image.max() < 1.1


@given(
    st.integers(1, 40),
    st.integers(1, 20),
    st.sampled_from([0, 0.1, 0.9]),
    st.sampled_from(["additive", "multiplicative"]),
    st.sampled_from(["auto", 0]),
    st.booleans(),
)
def test_any_incomplete_sinogram_gives_a_finite_image(
    bin_count, angle_count, missing_fraction, method, center, circle
):
    rng = np.random.default_rng(bin_count)
    sinogram = rng.poisson(rng.exponential(3, (bin_count, 1)), (bin_count, angle_count)) * 1.0
    sinogram[rng.random(sinogram.shape) < missing_fraction] = np.nan
    sinogram[0, 0] = 1
    angles = np.linspace(0, 180, angle_count)
    result = reconstruct(sinogram, angles, method, center=center, circle=circle, max_sweeps=10)
    assert np.isfinite([*result.image.flat, *result.residuals, result.center]).all()
