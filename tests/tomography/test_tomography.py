import astropy.units as u
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import null_space
from skimage.data import shepp_logan_phantom
from skimage.transform import iradon_sart, radon, resize

from projpursuit.tomography import back_project, project, reconstruct

PHANTOM = resize(shepp_logan_phantom(), (64, 64))
ANGLES = np.linspace(0, 180, 20, endpoint=False)
SINOGRAM = project(PHANTOM, ANGLES)


def compute_relative_error(actual, expected):
    return np.linalg.norm(actual - expected) / np.linalg.norm(expected)


def make_gaussian_image(shape):
    rows, columns = np.indices(shape)
    return np.exp(-((rows - 0.4 * shape[0]) ** 2 + (columns - 0.55 * shape[1]) ** 2) / 18)


@pytest.mark.parametrize("shape", [(64, 64), (65, 65), (60, 71), (71, 60), (61, 70)])
@pytest.mark.parametrize("circle", [True, False])
def test_projection_matches_skimage_radon(shape, circle):
    image, angles = make_gaussian_image(shape).round(6), [0, 17.5, 45, 90, 123, 180, -70, 400]
    expected = radon(image, angles, circle=circle)
    assert compute_relative_error(project(image, angles, circle=circle), expected) < 2e-3


def test_gaussian_projects_to_a_gaussian():
    offsets, angles = np.arange(64) - 32, np.radians(ANGLES)
    centers = (0.55 * 64 - 32) * np.cos(angles) - (0.4 * 64 - 32) * np.sin(angles)
    expected = np.sqrt(18 * np.pi) * np.exp(-((offsets[:, None] - centers) ** 2) / 18)
    assert (
        compute_relative_error(project(make_gaussian_image((64, 64)).round(9), ANGLES), expected)
        < 0.01
    )


@given(st.integers(1, 40), st.lists(st.floats(-1e6, 1e6), min_size=1, max_size=8), st.booleans())
@pytest.mark.filterwarnings("ignore:the image is not zero")
def test_back_projection_is_the_adjoint(size, angles, circle):
    rng = np.random.default_rng(size)
    image = rng.normal(size=(size, size))
    forward = project(image, angles, circle=circle)
    rays = rng.normal(size=forward.shape)
    backward = back_project(rays, angles, circle=circle)
    assert np.vdot(forward, rays) == pytest.approx(np.vdot(image, backward), abs=1e-10)


def test_two_margins_give_the_additive_and_independence_tables():
    table, angles = np.random.default_rng(0).uniform(1, 2, (9, 9)), [0, 90]
    rows, columns = table.sum(1, keepdims=True), table.sum(0, keepdims=True)
    sinogram = project(table, angles, circle=False)
    additive, multiplicative = (
        reconstruct(sinogram, angles, method, circle=False)
        for method in ("additive", "multiplicative")
    )
    np.testing.assert_allclose(additive.image, (rows + columns) / 9 - table.mean())
    np.testing.assert_allclose(multiplicative.image, rows * columns / table.sum())
    assert additive.stop_reason == multiplicative.stop_reason == "matched"


def test_methods_converge_to_minimum_norm_and_maximum_entropy():
    image, angles = np.random.default_rng(0).uniform(1, 2, (8, 8)), [0, 50, 110]
    pixels = np.eye(64).reshape(64, 8, 8)
    system = np.column_stack([project(pixel, angles, circle=False).ravel() for pixel in pixels])
    rays = system @ image.ravel()
    for method, gradient in [("additive", lambda pixels: pixels), ("multiplicative", np.log)]:
        result = reconstruct(rays.reshape(-1, 3), angles, method, circle=False, tolerance=0)
        # At a constrained optimum, the gradient is a back projection; for entropy, plus a constant.
        span = np.column_stack([system.T, np.ones(64)] if method != "additive" else [system.T])
        unexplained = null_space(span.T).T @ gradient(result.image.ravel())
        np.testing.assert_allclose(unexplained, 0, atol=1e-9)
        assert result.residuals[-1] < 1e-3


@pytest.mark.parametrize("options", [{"bounds": (0, None)}, {"method": "multiplicative"}])
def test_phantom_error_is_below_that_of_skimage_sart(options):
    sinogram, reference = radon(PHANTOM, ANGLES), None
    for _ in range(10):
        reference = iradon_sart(sinogram, ANGLES, reference, clip=(0, np.inf))
    result = reconstruct(sinogram, ANGLES, **options)
    assert compute_relative_error(result.image, PHANTOM) < compute_relative_error(
        reference, PHANTOM
    )
    assert result.image.min() >= 0
    assert result.stop_reason == "stalled"
    assert (np.diff(result.residuals) < 0).all()
    assert result.residuals[-1] == pytest.approx(
        compute_relative_error(project(result.image, ANGLES), sinogram)
    )


@pytest.mark.parametrize("method", ["additive", "multiplicative"])
def test_result_is_invariant_to_angle_order_and_scale(method):
    expected = reconstruct(SINOGRAM, ANGLES, method).image
    order = np.random.default_rng(0).permutation(len(ANGLES))
    for scale in (1, 1e150, 1e-150):
        result = reconstruct(scale * SINOGRAM[:, order], ANGLES[order], method).image
        np.testing.assert_allclose(result / scale, expected, atol=1e-9)


def test_large_image_is_identical_across_thread_counts():
    sinogram = project(resize(PHANTOM, (900, 900)), ANGLES, circle=False)
    sinogram += np.random.default_rng(0).normal(0, 5, sinogram.shape)
    serial, parallel = (
        reconstruct(sinogram, ANGLES, circle=False, max_sweeps=1, n_threads=n) for n in (1, 3)
    )
    np.testing.assert_array_equal(serial.image, parallel.image)
    assert serial.stop_reason == "sweep_limit"


@given(
    st.integers(1, 24),
    st.lists(st.sampled_from([0, 45, 90, 90.0001, 135, 1e9, -13]), min_size=1, max_size=6),
    st.sampled_from([0, 1e-300, 1, 1e200]),
    st.sampled_from(["additive", "multiplicative"]),
    st.booleans(),
)
def test_any_sinogram_gives_a_finite_image(bins, angles, scale, method, circle):
    sinogram = scale * np.random.default_rng(bins).poisson(1, (bins, len(angles)))
    result = reconstruct(sinogram, angles, method, circle=circle)
    assert np.isfinite(result.image).all()
    assert np.isfinite(result.residuals).all()


def test_angles_with_a_unit_are_converted_to_degrees():
    image, degrees = np.pad(np.arange(9.0).reshape(3, 3), 3), np.array([0, 30, 75.0])
    sinogram, radians = project(image, degrees), np.radians(degrees) * u.rad
    np.testing.assert_allclose(project(image, radians), sinogram, atol=1e-9)
    np.testing.assert_allclose(
        back_project(sinogram, radians), back_project(sinogram, degrees), atol=1e-9
    )


@pytest.mark.parametrize(
    "angles",
    [np.linspace(0, 3, 20) + 360, np.linspace(0, 3, 20) * u.deg, np.arange(20) / 4, ANGLES / 25],
)
def test_small_angles_that_are_not_radians_are_accepted(angles):
    assert project(PHANTOM, angles).shape == (64, 20)


def test_summary_and_plot():
    result = reconstruct(SINOGRAM, ANGLES, max_sweeps=3)
    assert result.summary().rows() == list(zip([1, 2, 3], result.residuals, strict=True))
    assert repr(result).startswith("Reconstruction(size=64, sweeps=3,")
    np.testing.assert_array_equal(result.plot().images[0].get_array(), result.image)


def test_nonzero_pixel_outside_the_circle_warns():
    with pytest.warns(UserWarning, match="circle=False"):
        project(np.ones((8, 8)), [0])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: reconstruct(SINOGRAM.T, ANGLES), "column for each angle"),
        (lambda: reconstruct(SINOGRAM, ANGLES, "art"), "'additive', 'multiplicative'"),
        (lambda: reconstruct(SINOGRAM - 1, ANGLES, "multiplicative"), "negative"),
        (lambda: reconstruct(SINOGRAM, ANGLES, "multiplicative", bounds=(0, 1)), "additive"),
        (lambda: reconstruct(SINOGRAM, ANGLES, bounds=(1, 0)), "ascending"),
        (lambda: reconstruct(SINOGRAM, ANGLES, relaxation=2), "relaxation"),
        (lambda: reconstruct(np.ones((100_000, 1)), [0]), "limit"),
        (lambda: project(PHANTOM, [0, np.nan]), "row 1"),
        (lambda: project(PHANTOM, np.radians(ANGLES)), "radians"),
        (lambda: back_project(SINOGRAM, np.radians(ANGLES)), "radians"),
        (lambda: reconstruct(SINOGRAM[:, :3], np.radians([0, 60, 120])), "radians"),
        (lambda: reconstruct(SINOGRAM, ANGLES, center=64), "center"),
        (lambda: reconstruct(SINOGRAM, ANGLES, center="middle"), "number or 'auto'"),
        (lambda: reconstruct(SINOGRAM, ANGLES, noise_level=-1), "noise_level"),
        (lambda: reconstruct(SINOGRAM, ANGLES, weights=np.ones(20)), "64 bins"),
        (lambda: reconstruct(SINOGRAM, ANGLES, weights=np.zeros(64)), "not all 0"),
        (lambda: reconstruct(SINOGRAM, ANGLES, weights=SINOGRAM - 1), "nonnegative"),
        (lambda: reconstruct(SINOGRAM * np.nan, ANGLES), "missing"),
        (lambda: reconstruct(SINOGRAM + np.inf, ANGLES), "row 0"),
        (lambda: reconstruct(np.ones((12_000, 1)), [0]), "wider than"),
    ],
)
def test_invalid_arguments_raise_value_error(call, message):
    with pytest.raises(ValueError, match=message):
        call()
