"""The format 1 files in `saved/`, which projpursuit 0.1.0 wrote from these models and this table.

Each has a JSON file of its `compute_outputs`, also from 0.1.0.
"""

import numpy as np
import polars as pl

import projpursuit as pp

MODELS = {
    "skew_adjusted": pp.StahelDonoho(skew_adjusted=True),
    "raw_pca": pp.RobustPCA(3, scale="qn", refit=False),
    "three_classes": pp.PursuitDiscriminant("within_mad"),
    "named_blocks": pp.BlockPursuit(
        {"A": [3, 0], "B": [1], "C": [2]}, dependence="spearman", links=[("A", "B"), ("C", "B")]
    ),
}
METHODS = ("predict", "transform", "score_samples", "outlyingness", "orthogonal_distances")


def create_training_data():
    values = np.random.default_rng(0).gamma(4, size=(61, 4))
    labels = np.array(["low", "middle", "high"])[np.digitize(values[:, 0], [3, 5])]
    return pl.DataFrame(values, list("abcd")), labels


def compute_outputs(model):
    X = 1.5 * create_training_data()[0].head(6)
    return {name: getattr(model, name)(X).tolist() for name in METHODS if hasattr(model, name)}
