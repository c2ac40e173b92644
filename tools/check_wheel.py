"""Smoke-test an installed wheel, with only its required dependencies."""

import tempfile
from pathlib import Path

import numpy as np

import projpursuit as pp

X = np.random.default_rng(0).normal(size=(500, 5))
X[:250, 3] += 6
model = pp.ProjectionPursuit().fit(X)
assert abs(model.loadings_[0]).argmax() == 3, model.loadings_

# Saving a tour fails if the wheel lacks the viewer's assets.
with tempfile.TemporaryDirectory() as directory:
    pp.tour.between(X, model).save(Path(directory, "tour.html"))
print(f"{pp.__file__} passed the smoke test")
