import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.utils.estimator_checks import parametrize_with_checks

import projpursuit as pp
from projpursuit._saving.document import export_model, import_model


def sample_normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


@parametrize_with_checks([pp.OutlierDetector(level=0.2)])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize("cluster_count", [2, 3, 5])
def test_equal_clusters_are_typical_and_rows_between_them_are_not(cluster_count):
    centers = 14 * np.eye(6)[:cluster_count]
    labels = np.arange(1500) % cluster_count
    model = pp.OutlierDetector().fit(centers[labels] + sample_normal(1500, 6))
    assert max(model.outliers_[labels == label].mean() for label in range(cluster_count)) < 0.07
    assert model.predict([centers[:2].mean(axis=0)]).tolist() == [-1]


def test_rows_inside_a_ring_rank_above_the_ring():
    angles = np.random.default_rng(0).uniform(0, 2 * np.pi, 1000)
    X = np.c_[np.cos(angles), np.sin(angles)] + 0.03 * sample_normal(1000, 2)
    X[:10] *= 0.4
    is_outlier = np.arange(1000) < 10
    assert roc_auc_score(is_outlier, pp.OutlierDetector().fit(X).outlyingness(X)) > 0.95
    assert roc_auc_score(is_outlier, pp.StahelDonoho().fit(X).mahalanobis(X)) < 0.5


def test_outlyingness_grows_without_bound_and_stays_finite():
    model = pp.OutlierDetector().fit(sample_normal(300, 3))
    outlyingness = model.outlyingness(np.outer([0, 5, 50, 1e6, 1e50], [1, 0, 0]))
    assert (np.diff(outlyingness) > 0).all()
    assert np.isfinite(model.outlyingness([[1e300, -1e300, 0]])).all()


def test_no_prototype_is_a_training_row():
    X = sample_normal(200, 4)
    state = export_model(pp.OutlierDetector().fit(X), include_training_rows=False)["state"]
    scaling = state["scaling"]
    rows = (X - scaling["centers"]) / scaling["scales"] * state["prototype_weights"]
    prototypes = np.concatenate([record["prototypes"] for record in state["prototype_sets"]])
    assert np.linalg.norm(rows[:, None] - prototypes, axis=2).min() > 0.01
    assert state["plot_data"] is None


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"prototype_sets": []}, "must not be empty"),
        ({"score_scaling": {"centers": np.zeros(3), "scales": np.zeros(3)}}, "positive"),
        ({"ellipsoid": {"residual_precision": 1.0, "mixtures": []}}, "components of rank 2"),
        ({"calibration": {"distribution": "hotelling", "parameters": np.zeros(2)}}, "calibration"),
    ],
)
def test_inconsistent_state_is_rejected(changes, message):
    model = pp.OutlierDetector().fit(sample_normal(50, 2))
    document = export_model(model, include_training_rows=False)
    document["state"] |= changes
    with pytest.raises(ValueError, match=message):
        import_model(document)
