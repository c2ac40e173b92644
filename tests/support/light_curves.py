"""Simulated cadences, shapes and noise."""

import numpy as np


def sample_nightly_times(rng, count, span=3000):
    """Sample the times of a ground-based survey, which have daily and yearly aliases."""
    days = np.flatnonzero(np.arange(span) % 365.25 < 200)
    return np.sort(52_000 + rng.choice(days, count, replace=False) + rng.uniform(0.1, 0.35, count))


def evaluate_sine(phase):
    return np.sin(2 * np.pi * phase)


def evaluate_sawtooth(phase):
    return np.interp(phase % 1, [0, 0.15, 1], [1, -1, 1])


def evaluate_dip(phase, width=0.03):
    return -np.exp(-0.5 * ((phase % 1 - 0.5) / width) ** 2)


def evaluate_eclipses(phase, secondary_depth=0.5):
    return evaluate_dip(phase) + secondary_depth * evaluate_dip(phase + 0.5)


def evaluate_contact_binary(phase):
    return np.cos(4 * np.pi * phase) + 0.22 * np.cos(8 * np.pi * phase)


def sample_red_noise(rng, time, timescale):
    """Sample a damped random walk of unit variance, at ascending times."""
    walk, state = [], 0.0
    for decay in np.exp(-np.diff(time, prepend=-np.inf) / timescale):
        state = decay * state + np.sqrt(1 - decay**2) * rng.normal()
        walk.append(state)
    return np.array(walk)
