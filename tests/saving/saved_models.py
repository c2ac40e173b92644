"""Small models of every kind. Run as a script, it writes the files of the current format that are
missing from `saved/`, each beside its expected outputs. Existing files are never rewritten."""

import json
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.base import clone, is_classifier

import projpursuit as pp

MODELS = {
    "BlockPursuit": pp.BlockPursuit([["a", "b"], ["c", "d"]]),
    "OutlierDetector": pp.OutlierDetector(),
    "ProjectionPursuit": pp.ProjectionPursuit(index=pp.indices.Entropy(), n_views=2),
    "PursuitClassifier": pp.PursuitClassifier(2, priors=[0.3, 0.7]),
    "PursuitClustering": pp.PursuitClustering(3),
    "PursuitDensity": pp.PursuitDensity(n_terms=2, n_estimators=2),
    "PursuitDensity_synthetic": pp.PursuitDensity("synthetic", n_terms=2),
    "PursuitDiscriminant": pp.PursuitDiscriminant(),
    "PursuitRegressor": pp.PursuitRegressor(2, n_estimators=2),
    "PursuitRegressor_mixed": pp.PursuitRegressor(2),
    "PursuitRegressor_supersmoother": pp.PursuitRegressor(1, smoother="supersmoother"),
    "RobustPCA": pp.RobustPCA(2),
    "StahelDonoho": pp.StahelDonoho(),
}
METHODS = ("predict", "predict_proba", "transform", "score_samples", "outlyingness", "depth")


def make_training_data():
    X = np.random.default_rng(0).normal(size=(80, 4))
    X[:30, 0] += 8
    return pl.DataFrame(X, list("abcd")), np.sin(X[:, 1]) + X[:, 2]


def add_mixed_columns(X):
    """Add missing values, categories of few and of many levels, and dates."""
    row = pl.int_range(pl.len())
    return X.with_columns(
        b=pl.when(row % 7 > 0).then("b"),
        color=pl.lit("c") + (row % 3).cast(pl.String),
        shop=pl.lit("s") + (row % 11).cast(pl.String),
        day=pl.date(2020, 1, 1) + pl.duration(days=row),
    )


def fit_model(name):
    model, (X, y) = clone(MODELS[name]), make_training_data()
    X = add_mixed_columns(X) if name.endswith("_mixed") else X
    return model.fit(X, np.where(y > 0, "high", "low") if is_classifier(model) else y)


def compute_outputs(model):
    X = pl.DataFrame({name: 2 * np.sin(np.arange(5) * (3 + i)) for i, name in enumerate("abcd")})
    X = add_mixed_columns(X) if "shop" in model.feature_names_in_ else X
    return {name: getattr(model, name)(X).tolist() for name in METHODS if hasattr(model, name)}


if __name__ == "__main__":
    from projpursuit._saving import VERSION

    output_directory = Path(__file__).parent / "saved" / f"format_{VERSION}"
    output_directory.mkdir(parents=True, exist_ok=True)
    for name in MODELS:
        if not (path := output_directory / f"{name}.npz").exists():
            pp.save(fit_model(name), path)
            path.with_suffix(".json").write_text(json.dumps(compute_outputs(pp.load(path))) + "\n")
