"""`find_periods` under a regular cadence: multiples, trends, few cycles, gaps and pulses."""

import numpy as np
import pytest

import projpursuit as pp


def sample_noise(count, scale=1.0, seed=0):
    return np.random.default_rng(seed).normal(0, scale, count)


@pytest.mark.parametrize(
    "pattern", [[0, 0, 0, 0, 0, 0, -1], [0.2, 0, 0.1, 0.2, 0.6, 1, -0.5], [1] + [0] * 29, [1, 0]]
)
@pytest.mark.parametrize("seed", range(3))
def test_pattern_has_its_own_length_and_not_a_fraction(pattern, seed):
    time = np.arange(420)
    expected = np.array(pattern)[time % len(pattern)]
    result = pp.find_periods(time, expected + sample_noise(420, 0.05, seed))
    assert result.period == pytest.approx(len(pattern), rel=3e-3)
    assert np.std(result.predict(time) - expected) < 0.04


@pytest.mark.parametrize(
    ("order", "amplitude", "expected"),
    [(1, 0.3, 24.84), (1, 0.05, 12.42), (3, 0.2, 12.42), (3, 0.7, 24.84)],
)
def test_only_a_large_difference_between_cycles_doubles_the_period(order, amplitude, expected):
    angle = 2 * np.pi * np.arange(4000) / 24.84
    value = np.cos(2 * angle) + amplitude * np.cos(order * angle + 1) + sample_noise(4000, 0.05)
    assert pp.find_periods(np.arange(4000), value).period == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("seed", range(2))
def test_runs_of_zeros_do_not_lengthen_a_daily_rhythm(seed):
    hours = np.arange(13 * 288) / 12
    latent = np.where(hours % 24 < 16, 0.7, -1.5) + sample_noise(len(hours), seed=seed)
    counts = np.round(100 * np.maximum(latent, 0) ** 2)
    counts[: 18 * 12] = counts[-36 * 12 :] = 0
    assert pp.find_periods(hours, counts).period == pytest.approx(24, abs=0.3)


def test_fit_to_overdispersed_counts_has_their_mean():
    rng, hours = np.random.default_rng(0), np.arange(14 * 288) / 12
    is_active = hours % 24 < 8
    counts = rng.poisson(np.where(is_active, 200, 1) * rng.gamma(0.3, 1 / 0.3, len(hours)))
    result = pp.find_periods(hours, counts)
    assert result.mean_level == pytest.approx(counts.mean(), rel=0.03)
    assert result.predict(hours)[is_active].mean() == pytest.approx(200, rel=0.1)


def test_damped_rhythm_is_found_on_a_falling_baseline():
    time = np.arange(0, 144, 1 / 6)
    value = np.exp(-time / 60) * np.cos(2 * np.pi * time / 24.5) + 3 * np.exp(-time / 80)
    result = pp.find_periods(time, value + sample_noise(len(time), 0.02))
    assert result.period == pytest.approx(24.5, abs=0.2)
    assert result.trend_degree >= 2


@pytest.mark.parametrize(("hours", "step", "slope"), [(48, 4, 0), (36, 1, 0), (36, 0.5, 0.05)])
def test_two_cycles_or_fewer_give_the_period(hours, step, slope):
    time = np.arange(0, hours, step)
    value = np.cos(2 * np.pi * (time - 5) / 24) + slope * time + sample_noise(len(time), 0.02)
    result = pp.find_periods(time, value)
    assert result.period == pytest.approx(24, abs=0.3)
    assert result.trend_degree == (slope > 0)


@pytest.mark.parametrize("noise", [0.1, 1.5])
@pytest.mark.parametrize("seed", range(3))
def test_error_and_alternatives_cover_the_period_across_a_long_gap(noise, seed):
    time = np.r_[np.arange(0, 27, 1 / 24), np.arange(1460, 1487, 1 / 24)]
    value = np.sin(2 * np.pi * time / 7.1) + sample_noise(len(time), noise, seed)
    component = pp.find_periods(time, value).components[0]
    distances = np.abs(np.array([component.period, *component.alternatives]) - 7.1)
    assert distances.min() < 3.5 * component.period_error < (1e-3 if noise < 1 else 0.5)


@pytest.mark.parametrize(
    ("count", "period", "width", "depth"), [(3360, 482.6, 6, 2.5), (8000, 1003.3, 2, -8)]
)
@pytest.mark.parametrize("seed", range(2))
def test_narrow_pulses_are_found_with_their_depth(count, period, width, depth, seed):
    time = np.arange(count)
    is_inside = (time - 100) % period < width
    result = pp.find_periods(time, sample_noise(count, seed=seed) - depth * is_inside)
    assert result.period == pytest.approx(period, rel=2e-3)
    assert result.predict(time)[is_inside].mean() == pytest.approx(-depth, rel=0.3)
    assert result.significance().p_values[0] < 1e-3


def test_one_event_is_not_a_significant_period():
    value = sample_noise(2000)
    value[700:706] -= 20
    assert pp.find_periods(np.arange(2000), value, n_components="auto").components == ()


def test_automatic_components_are_all_significant():
    time = np.arange(144)
    seasons = 1 + 0.15 * np.cos(2 * np.pi * time / 12) + 0.08 * np.cos(4 * np.pi * time / 12)
    value = np.exp(time / 100 + sample_noise(144, 0.01).cumsum()) * seasons
    result = pp.find_periods(time, value, n_components="auto")
    assert result.period == pytest.approx(12, rel=0.01)
    assert (result.significance().p_values <= 0.01).all()


@pytest.mark.parametrize(
    "transform",
    [
        lambda steps: (np.arange(294), np.convolve(steps, np.ones(7), "valid")),
        lambda steps: (np.arange(300), steps.cumsum().cumsum()),
        lambda steps: (np.repeat(np.arange(150), 2), np.repeat(steps[:150], 2)),
    ],
    ids=["smooth", "integrated", "repeated"],
)
def test_false_alarm_rate_is_within_level(transform):
    results = [pp.find_periods(*transform(sample_noise(300, seed=seed))) for seed in range(60)]
    assert sum((result.significance().p_values <= 0.01).any() for result in results) <= 2
