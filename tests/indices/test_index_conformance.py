"""Properties that every index must satisfy. Registered indices are discovered by name."""

import dataclasses
from typing import get_args

import numpy as np
import pytest

import projpursuit as pp
from projpursuit._core.indices import list_names
from projpursuit.indices._resolve import resolve_index

INDICES = [resolve_index(name) for name in list_names()] + [
    pp.indices.Cumulant(3),
    pp.indices.Cumulant(7),
]
CASES = [
    (index, axis_count)
    for index in INDICES
    for axis_count in (1, 2, 3)
    if axis_count <= index.properties.max_axes
]


def parametrize_indices(condition=lambda index, axis_count: True):
    return pytest.mark.parametrize(
        ("index", "axis_count"), [case for case in CASES if condition(*case)], ids=repr
    )


def create_sample(axis_count, row_count=400):
    rng = np.random.default_rng(axis_count)
    labels = rng.integers(3, size=row_count)
    points = rng.gamma(4, size=(row_count, axis_count)) + 3 * labels[:, None] * rng.normal(
        size=axis_count
    )
    return points / points.std(axis=0), labels


def test_rust_and_python_list_the_same_indices():
    assert set(list_names()) == set(get_args(pp.indices.IndexName)) - {"skewness"}
    assert all(resolve_index(name).name == name for name in list_names())


@parametrize_indices(lambda index, _: index.properties.differentiable)
def test_gradient_matches_finite_differences(index, axis_count):
    if index.properties.invariance != "affine" and hasattr(index, "radius"):
        index = dataclasses.replace(index, radius=0.3)  # the default depends on the data
    points, labels = create_sample(axis_count)
    gradient = index.gradient(points, labels)
    for perturbation in np.random.default_rng(0).normal(size=(3, *points.shape)):
        step = 1e-8 * perturbation
        change = index(points + step, labels) - index(points - step, labels)
        tolerance = 1e-4 * np.linalg.norm(gradient)
        assert change / 2e-8 == pytest.approx(np.sum(gradient * perturbation), abs=tolerance)


@parametrize_indices()
def test_invariance_class(index, axis_count):
    points, labels = create_sample(axis_count)
    value = pytest.approx(index(points, labels), rel=1e-5)
    assert index(points + 1e6, labels) == value
    assert index(-points, labels) == value
    order = np.random.default_rng(0).permutation(len(points))
    assert index(points[order], labels[order]) == value
    if index.properties.invariance == "affine":
        for scales in (1e150, 1e-150, [1e-3, 1e3, -7.0][:axis_count]):
            assert index(points * scales, labels) == value


@parametrize_indices(lambda _, axis_count: axis_count > 1)
def test_rotation_within_the_view(index, axis_count):
    points, labels = create_sample(axis_count)
    rotations = np.linalg.qr(np.random.default_rng(0).normal(size=(6, axis_count, axis_count)))[0]
    values = np.array([index(points @ rotation, labels) for rotation in rotations])
    change = np.abs(values / index(points, labels) - 1).max()
    # The kernel indices use a grid, so they are only approximately rotation invariant.
    assert change < 0.01 if index.properties.rotation_invariant else change > 0.02


@parametrize_indices()
def test_heavy_ties_give_the_limit_of_near_ties(index, axis_count):
    points, labels = create_sample(axis_count)
    tied = np.round(points)
    jitter = 1e-10 * np.random.default_rng(0).normal(size=tied.shape)
    assert index(tied, labels) == pytest.approx(index(tied + jitter, labels), rel=1e-3)
    if index.properties.differentiable:
        assert np.isfinite(index.gradient(tied, labels)).all()


@parametrize_indices(lambda index, _: index.properties.invariance == "affine")
def test_view_with_zero_variance_is_rejected(index, axis_count):
    points, labels = create_sample(axis_count)
    points[:, -1] = points[:, 0] if axis_count > 1 else 3.0
    with pytest.raises(ValueError, match="zero variance"):
        index(points, labels)


@pytest.mark.parametrize("index", INDICES, ids=repr)
def test_vectors_and_tables_agree_and_too_many_axes_are_rejected(index):
    points, labels = create_sample(4)
    assert index(points[:, 0], labels) == index(points[:, :1].tolist(), labels)
    if index.properties.max_axes < 4:
        with pytest.raises(ValueError, match="at most"):
            index(points, labels)
