"""The flags and the explanations of the three estimators that have a `level`."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import projpursuit as pp

pytestmark = pytest.mark.filterwarnings("ignore:.*rows are too few for the columns")

MODELS = [pp.OutlierDetector(), pp.StahelDonoho(), pp.RobustPCA(2, standardize=True)]
for_each_model = pytest.mark.parametrize("model", MODELS, ids=repr)
for_each_variant = pytest.mark.parametrize(
    "model",
    [*MODELS, pp.StahelDonoho(skew_adjusted=True), pp.RobustPCA(2, refit=False)],
    ids=repr,
)

DISTRIBUTIONS = {
    "normal": (300, lambda rng, count: rng.normal(size=(count, 5))),
    "lognormal": (600, lambda rng, count: rng.lognormal(size=(count, 5))),
    "long_lognormal": (4000, lambda rng, count: rng.lognormal(size=(count, 4))),
    "zero_inflated": (
        600,
        lambda rng, count: rng.exponential(size=(count, 5)) * (rng.random((count, 5)) < 0.3),
    ),
    "wide": (50, lambda rng, count: rng.normal(size=(count, 500))),
}


def sample_normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


@for_each_model
@pytest.mark.parametrize("distribution", DISTRIBUTIONS)
def test_the_level_holds_for_new_clean_rows(model, distribution):
    row_count, sample_rows = DISTRIBUTIONS[distribution]
    rng, rates = np.random.default_rng(0), []
    for _ in range(max(4, 600 // row_count)):
        fitted = clone(model).fit(sample_rows(rng, row_count))
        rates.append(np.mean(fitted.predict(sample_rows(rng, 500)) < 0))
        assert fitted.outliers_.mean() < 0.1
    assert 0.01 < np.mean(rates) < 0.05


@for_each_model
def test_a_shifted_fifth_is_flagged(model):
    X = sample_normal(1500, 6)
    X[:300, 0] += 8
    flags = clone(model).fit(X).outliers_
    assert flags[:300].mean() > 0.96
    assert flags[300:].mean() < 0.05


@for_each_variant
def test_changing_the_level_equals_a_refit_also_after_loading(model, tmp_path):
    X, new_rows = np.exp(0.5 * sample_normal(2, 500, 4))
    pp.save(clone(model).fit(X), tmp_path / "model.npz")
    loaded = pp.load(tmp_path / "model.npz").set_params(level=0.2)
    refitted = clone(model).set_params(level=0.2).fit(X)
    assert_array_equal(loaded.decision_function(new_rows), refitted.decision_function(new_rows))
    assert loaded.explain(new_rows).equals(refitted.explain(new_rows))
    assert 0.12 < np.mean(loaded.predict(new_rows) < 0) < 0.28
    with pytest.raises(ValueError, match="level"):
        loaded.set_params(level=2).predict(new_rows)


@for_each_variant
def test_the_flag_follows_the_explained_score(model):
    frame = pl.DataFrame(np.exp(sample_normal(400, 3)), schema=["a", "row", "outlier"])
    model = clone(model).fit(frame)
    explanation = model.explain(frame)
    flags, outlyingness = explanation["outlier"].to_numpy(), explanation["outlyingness"].to_numpy()
    assert_array_equal(flags, model.predict(frame) < 0)
    assert outlyingness[flags].min() > outlyingness[~flags].max()
    assert_allclose(explanation["contributions"].struct.unnest().sum_horizontal(), outlyingness)
    by_expression = frame.select(model.expr(method="explain")).to_series().struct.unnest()
    assert by_expression.equals(explanation)


@for_each_model
@pytest.mark.parametrize("faulty_column", [3, 10])
def test_a_biased_sensor_is_named_first_among_collinear_ones(model, faulty_column):
    X = sample_normal(700, 12)
    X[:, 11] = X[:, 10] + 3e-4 * X[:, 11]
    X[500:, faulty_column] += 8
    first_columns = clone(model).fit(X[:500]).explain(X[500:])["columns"].list.first()
    assert (first_columns == f"x{faulty_column}").mean() >= 0.95


@for_each_model
@pytest.mark.parametrize("fault_count", [1, 20])
def test_departures_from_a_stuck_value_are_flagged_and_a_rare_indicator_is_not(model, fault_count):
    X = sample_normal(500, 4)
    X[:, 3] = np.where(np.arange(500) < fault_count, 9999, 230)
    fitted = clone(model).fit(X)
    assert fitted.outliers_[:fault_count].all()
    assert fitted.explain(X[:1])["columns"].to_list() == [["x3"]]
    X[:, 3] = np.arange(500) < 20
    assert clone(model).fit(X).outliers_.mean() < 0.05
