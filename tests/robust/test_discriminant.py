import numpy as np
import polars as pl
import pytest
from scipy import special, stats
from sklearn.datasets import load_digits, load_wine
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import parametrize_with_checks

import projpursuit as pp

CRITERIA = ["robust", "within_mad", "total_mad", "fisher"]


def simulate_classes(row_count, column_count, seed=0, outlier_shift=0.0):
    rows = np.random.default_rng([seed, row_count]).normal(size=(row_count, column_count))
    y = np.arange(row_count) >= row_count // 2
    rows[:, 0] += 3 * y
    rows[: row_count // 20, 0] += outlier_shift
    return rows @ np.random.default_rng(seed).normal(size=(column_count, column_count)), y


def measure_error_rate(criterion, outlier_shift, seed_count=8):
    models = (
        pp.PursuitDiscriminant(criterion).fit(*simulate_classes(400, 10, seed, outlier_shift))
        for seed in range(seed_count)
    )
    return 1 - np.mean(
        [model.score(*simulate_classes(5000, 10, seed)) for seed, model in enumerate(models)]
    )


@parametrize_with_checks([pp.PursuitDiscriminant(), pp.PursuitDiscriminant("fisher")])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def test_the_classical_criterion_is_fishers_discriminant():
    X, y = simulate_classes(300, 6)
    X, y = X[60:], y[60:]
    model, expected = (
        pp.PursuitDiscriminant("fisher").fit(X, y),
        LinearDiscriminantAnalysis().fit(X, y),
    )
    ratio = model.components_ / expected.coef_
    np.testing.assert_allclose(ratio, ratio[0, 0])
    test_rows = simulate_classes(1000, 6)[0]
    assert np.mean(model.predict(test_rows) != expected.predict(test_rows)) < 0.003


@pytest.mark.parametrize("outlier_shift", [30, 1e9])
def test_outliers_break_fisher_but_not_the_default(outlier_shift):
    assert (
        measure_error_rate("robust", outlier_shift)
        < 0.085
        < 0.3
        < measure_error_rate("fisher", outlier_shift)
    )


@pytest.mark.parametrize("criterion", ["robust", "within_mad"])
def test_a_long_table_approaches_the_bayes_error(criterion):
    model = pp.PursuitDiscriminant(criterion).fit(*simulate_classes(30_000, 5, outlier_shift=30))
    assert model.score(*simulate_classes(200_000, 5)) > stats.norm.cdf(1.5) - 0.003


def test_hubers_conjecture_holds():
    assert (
        measure_error_rate("robust", 30)
        < measure_error_rate("within_mad", 30)
        < measure_error_rate("total_mad", 30)
    )


@pytest.mark.parametrize("within", [False, True])
def test_the_median_criteria_reach_their_maximum(within):
    X, y = simulate_classes(80, 2)

    def evaluate_criterion(direction):
        scores = X @ direction
        medians = np.array([np.median(scores[~y]), np.median(scores[y])])
        mad = stats.median_abs_deviation(scores - within * medians[y.astype(int)])
        return abs(np.diff(medians)[0]) / mad

    model = pp.PursuitDiscriminant("within_mad" if within else "total_mad").fit(X, y)
    maximum = max(
        evaluate_criterion([np.cos(angle), np.sin(angle)]) for angle in np.linspace(0, np.pi, 1000)
    )
    assert evaluate_criterion(model.components_[0]) > 0.95 * maximum


@pytest.mark.parametrize(("load_dataset", "min_accuracy"), [(load_wine, 0.94), (load_digits, 0.9)])
def test_multiclass_accuracy_on_real_data(load_dataset, min_accuracy):
    assert (
        cross_val_score(pp.PursuitDiscriminant(), *load_dataset(return_X_y=True), cv=3).mean()
        > min_accuracy
    )


@pytest.mark.parametrize("criterion", CRITERIA)
def test_wide_constant_collinear_and_text_columns(criterion):
    rng = np.random.default_rng(0)
    y = np.arange(240) % 2
    X = rng.normal(size=(240, 300)) + 2 * y[:, None] * (np.arange(300) < 10)
    assert pp.PursuitDiscriminant(criterion).fit(X[:40], y[:40]).score(X[40:], y[40:]) > 0.9

    kind = np.where(y ^ (rng.random(240) < 0.05), "$u", "v$")
    frame = pl.DataFrame({"flat": np.ones(240), "a": X[:, 0], "copy": X[:, 0], "kind": kind})
    model = pp.PursuitDiscriminant(criterion).fit(frame, np.array(["no", "yes"])[y])
    assert np.mean((model.predict(frame) == "yes") == y) > 0.92
    assert model.summary().row(0) == ("flat", 0.0)
    assert model.summary().columns == ["column", "yes vs no"]
    model.plot().figure.canvas.draw()


@pytest.mark.parametrize(
    "transform", [lambda X: X + 1e9, lambda X: X * 1e150, lambda X: X * [1e-3, 1e3, 1]]
)
def test_units_do_not_change_the_classes(transform):
    X, y = simulate_classes(300, 3, outlier_shift=30)
    expected = pp.PursuitDiscriminant().fit(X, y).predict(X)
    assert (
        np.mean(pp.PursuitDiscriminant().fit(transform(X), y).predict(transform(X)) != expected)
        < 0.005
    )


def simulate_many_classes(class_count, row_count, seed):
    rng = np.random.default_rng(0)
    means, mixing = rng.normal(size=(class_count, 12)), rng.normal(size=(12, 12))
    rng = np.random.default_rng(seed)
    y = rng.integers(class_count, size=row_count)
    return (means[y] + rng.normal(size=(row_count, 12))) @ mixing, y


@pytest.mark.parametrize("class_count", [2, 4, 10, 11, 40])
def test_probabilities_are_near_those_of_lda_and_agree_with_predict(class_count):
    X, y = simulate_many_classes(class_count, 300 * class_count, 1)
    test_rows = simulate_many_classes(class_count, 2000, 2)[0]
    model, reference = pp.PursuitDiscriminant().fit(X, y), LinearDiscriminantAnalysis().fit(X, y)
    probabilities, scores = model.predict_proba(test_rows), model.decision_function(test_rows)
    assert np.abs(probabilities - reference.predict_proba(test_rows)).max(axis=1).mean() < 0.08
    np.testing.assert_array_equal(probabilities.argmax(axis=1), model.predict(test_rows))
    expected = special.expit(np.c_[-scores, scores]) if class_count == 2 else np.exp(scores)
    np.testing.assert_allclose(probabilities, expected)


@pytest.mark.parametrize("rows_per_class", [8, 50])
def test_many_classes_with_outliers_are_nearly_as_accurate_as_lda_without_them(rows_per_class):
    X, y = simulate_many_classes(40, 40 * rows_per_class, 1)
    test_data = simulate_many_classes(40, 5000, 2)
    expected = LinearDiscriminantAnalysis().fit(X, y).score(*test_data)
    X[::30] += 30 * np.random.default_rng(0).normal(size=X[::30].shape)
    assert pp.PursuitDiscriminant().fit(X, y).score(*test_data) > expected - 0.08
    assert LinearDiscriminantAnalysis().fit(X, y).score(*test_data) < expected - 0.15
