import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_diabetes
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import cross_val_score
from sklearn.multioutput import MultiOutputRegressor

import projpursuit as pp
from tests.support.ridges import make_friedman_data, make_three_ridges, rmse

DATA = make_three_ridges(2000)


@pytest.fixture(scope="module")
def model():
    return pp.PursuitRegressor().fit(DATA.X, DATA.y)


def test_three_ridges_are_found(model):
    assert model.n_terms_ == 3
    assert model.converged_
    assert DATA.error(model) < 0.05
    assert abs(model.loadings_ @ DATA.directions.T).max(axis=0).min() > 0.999


def test_terms_sum_to_the_prediction(model):
    Z = model.transform(DATA.X)
    assert_allclose(Z, (DATA.X - model.center_) @ model.directions_.T, atol=1e-12)
    assert_allclose(Z.std(axis=0), 1)
    terms = np.array([ridge(z) for ridge, z in zip(model.ridge_functions_, Z.T, strict=True)])
    assert_allclose(model.intercept_ + terms.sum(axis=0), model.predict(DATA.X), atol=1e-12)
    assert_allclose(terms.mean(axis=1), 0, atol=1e-12)
    assert_allclose(model.term_importances_, terms.std(axis=1) / terms.std(axis=1).sum())
    assert (np.diff(model.term_importances_) <= 0).all()
    assert ((terms * Z.T).mean(axis=1) > 0).all()


def test_derivatives_match_differences_and_tails_are_linear(model):
    z = np.linspace(-8, 8, 101)
    for ridge in model.ridge_functions_:
        assert_allclose(ridge.derivative(z), (ridge(z + 1e-6) - ridge(z - 1e-6)) / 2e-6, atol=1e-6)
        assert ridge(1e6) == pytest.approx(ridge(10) + (1e6 - 10) * ridge.derivative(10))


def test_column_importances_are_the_spread_of_the_integrated_gradients(model):
    rows, fractions = DATA.X[:300] - model.center_, (np.arange(20) + 0.5) / 20
    points = model.center_ + np.multiply.outer(fractions, rows).reshape(-1, rows.shape[1])
    steps = 1e-5 * np.eye(rows.shape[1])
    slopes = np.array([model.predict(points + h) - model.predict(points) for h in steps]) / 1e-5
    expected = slopes.T.reshape(20, *rows.shape).mean(axis=0) * rows
    assert_allclose(model.explain(DATA.X[:300]).drop("intercept"), expected, atol=0.02)
    deviations = model.explain(DATA.X).drop("intercept").to_numpy().std(axis=0)
    assert_allclose(model.feature_importances_, deviations / deviations.sum(), rtol=0.06)


def test_the_path_has_a_fit_of_each_size(model):
    path = model.path_
    assert [step.n_terms for step in path] == list(range(len(path)))
    assert [len(step.ridge_functions) for step in path] == [len(step.directions) for step in path]
    assert path[0].training_loss == pytest.approx(1, abs=0.05)
    assert (np.diff([step.held_out_loss for step in path[:4]]) < -0.1).all()
    assert (np.diff([DATA.error(step) for step in path[:4]]) < -0.1).all()
    assert_array_equal(path[3].predict(DATA.X), model.predict(DATA.X))
    assert path[3].training_loss == pytest.approx(1 - model.score(DATA.X, DATA.y))


@pytest.mark.parametrize(
    ("row_count", "column_count"), [(30, 3), (300, 10), (5000, 5), (40, 60), (100, 400)]
)
def test_noise_gives_a_constant(row_count, column_count):
    sizes = []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        sizes.append(
            pp.PursuitRegressor()
            .fit(rng.normal(size=(row_count, column_count)), rng.normal(size=row_count))
            .n_terms_
        )
    assert sizes.count(0) >= 9


@pytest.mark.parametrize("column_count", [30, 1000])
def test_irrelevant_columns_are_excluded(column_count):
    data = make_friedman_data(2000, column_count)
    model = pp.PursuitRegressor().fit(data.X, data.y)
    assert data.error(model) < 0.3
    assert model.feature_importances_[:5].min() > 0.05
    assert np.count_nonzero(model.directions_.any(axis=0)) <= 6


def test_a_pure_interaction_is_found_in_a_wide_table():
    X = np.random.default_rng(0).normal(size=(2000, 400))
    y = X[:, 7] * X[:, 300]
    assert pp.PursuitRegressor().fit(X[:1500], y[:1500]).score(X[1500:], y[1500:]) > 0.99


def test_a_signal_spread_over_correlated_columns_is_found_with_few_rows():
    rng = np.random.default_rng(0)
    spectra = rng.normal(size=(600, 500)).cumsum(axis=1)
    y = np.tanh(spectra[:, 100:400].mean(axis=1) / 15) + rng.normal(0, 0.1, 600)
    assert pp.PursuitRegressor().fit(spectra[:100], y[:100]).score(spectra[100:], y[100:]) > 0.93


@pytest.mark.parametrize(("row_count", "column_count"), [(300, 150), (4000, 400)])
def test_matches_ridge_regression_on_a_dense_signal(row_count, column_count):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(row_count + 1000, column_count))
    truth = X @ rng.normal(size=column_count) / np.sqrt(column_count)
    y = truth[:row_count] + rng.normal(0, 0.5, row_count)
    actual, ridge = (
        rmse(model.fit(X[:row_count], y).predict(X[row_count:]), truth[row_count:])
        for model in (pp.PursuitRegressor(), RidgeCV(column_count * np.logspace(-2, 1, 10)))
    )
    assert actual < 1.2 * ridge


def test_fixed_term_count_is_fitted_on_wide_noise():
    noise = np.random.default_rng(0).normal(size=(50, 401))
    assert pp.PursuitRegressor(2).fit(noise[:, 1:], noise[:, 0]).n_terms_ == 2


def test_a_weak_term_is_found_in_many_rows():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(150_000, 5))
    y = np.tanh(X[:, 0]) + 0.03 * (X[:, 1] + X[:, 2]) ** 2 / 2 + rng.normal(size=len(X))
    for n_terms in (2, "auto"):
        loadings = pp.PursuitRegressor(n_terms).fit(X, y).loadings_
        assert abs(loadings[1] @ [0, 1, 1, 0, 0]) > 0.95 * np.sqrt(2)


def test_matches_ridge_regression_on_nearly_linear_data():
    X, y = load_diabetes(return_X_y=True)
    actual, linear = (cross_val_score(m, X, y).mean() for m in (pp.PursuitRegressor(), RidgeCV()))
    assert actual > linear - 0.01


@pytest.mark.parametrize(
    ("options", "max_error"),
    [
        ({"smoother": "supersmoother"}, 0.12),
        ({"smoother": "supersmoother", "span": 0.05}, 0.12),
        ({"smoother": "running_lines", "span": 0.05}, 0.12),
        ({"smoother": "running_median", "span": 0.03}, 0.15),
        ({"smoother": "friedman_stuetzle"}, 0.15),
        ({"optimizer": "gauss_newton"}, 0.06),
        ({"df": 12}, 0.08),
        ({"backfit": "functions"}, 0.4),
        ({"backfit": "none"}, 0.4),
        ({"smoother": "friedman_stuetzle", "optimizer": "rosenbrock", "backfit": "none"}, 0.45),
        ({"optimizer": "rosenbrock"}, 0.07),
    ],
)
def test_the_alternating_fit_works_with_every_smoother(options, max_error):
    assert DATA.error(pp.PursuitRegressor(3, **options).fit(DATA.X, DATA.y)) < max_error


def test_backfit_option_controls_what_is_refitted():
    def compare_first_term(backfit):
        path = (
            pp.PursuitRegressor(3, smoother="supersmoother", backfit=backfit)
            .fit(DATA.X, DATA.y)
            .path_
        )
        first = path[1].directions[0] / np.linalg.norm(path[1].directions[0])
        final_directions = path[3].directions / np.linalg.norm(path[3].directions, axis=1)[:, None]
        matched_index = abs(final_directions @ first).argmax()
        curves = [
            step.ridge_functions[m].coefficients
            for step, m in ((path[1], 0), (path[3], matched_index))
        ]
        return np.allclose(final_directions[matched_index], first), np.allclose(*np.diff(curves))

    assert compare_first_term("none") == (True, True)
    assert compare_first_term("functions") == (True, False)
    assert compare_first_term("directions") == (False, False)


@pytest.mark.parametrize("backfit", ["directions", "none"])
def test_the_alternating_fit_chooses_its_size(backfit):
    model = pp.PursuitRegressor(smoother="supersmoother", backfit=backfit)
    assert 3 <= model.fit(DATA.X, DATA.y).n_terms_ <= 12
    assert model.fit(DATA.X[:300], np.random.default_rng(1).normal(size=300)).n_terms_ == 0


@pytest.mark.parametrize("smoother", ["spline", "supersmoother"])
def test_fixed_directions_are_kept(smoother):
    scale = np.array([1, 10, 100, 1, 1, 0.1])
    supplied = DATA.directions / scale * [[-2], [1], [5]]
    model = pp.PursuitRegressor(directions=supplied, smoother=smoother).fit(DATA.X * scale, DATA.y)
    assert_array_equal(model.directions_, supplied)
    assert rmse(model.predict(DATA.X_test * scale), DATA.truth) < 0.12
    assert model.ridge_functions_[2].derivative(0) == pytest.approx(2 / 5, rel=0.2)
    additive = pp.PursuitRegressor(directions=np.eye(6), smoother=smoother).fit(DATA.X, DATA.y)
    assert DATA.error(additive) > 0.5


@pytest.mark.parametrize("smoother", ["spline", "supersmoother"])
def test_shared_terms_beat_one_model_for_each_response(smoother):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2400, 8))
    terms = np.c_[np.tanh(X[:, :4].sum(axis=1)), np.cos(X[:, 2:].sum(axis=1) / 2)]
    truth = terms @ rng.normal(size=(2, 8))
    Y = truth[:400] + 0.5 * rng.normal(size=(400, 8))
    shared = pp.PursuitRegressor(2, smoother=smoother).fit(X[:400], Y)
    separate = MultiOutputRegressor(pp.PursuitRegressor(2, smoother=smoother)).fit(X[:400], Y)
    actual, baseline = (rmse(model.predict(X[400:]), truth[400:]) for model in (shared, separate))
    assert actual < 0.7 * baseline
    values = [f(z) for f, z in zip(shared.ridge_functions_, shared.transform(X).T, strict=True)]
    assert_allclose(
        shared.intercept_ + np.transpose(values) @ shared.response_loadings_, shared.predict(X)
    )


def test_response_weights_select_the_fitted_response():
    X = DATA.X
    Y = np.c_[np.sin(X[:, 0]), 1000 * X[:, 1] ** 2]
    for weights, column in (([1e8, 1], 0), ([1e4, 1], 1)):
        model = pp.PursuitRegressor(1, response_weights=weights).fit(X, Y)
        assert model.loadings_[0, column] > 0.999
    assert_allclose(pp.PursuitRegressor(2).fit(X, Y).score(X, Y), 1, atol=1e-3)


def test_predictions_have_the_shape_of_y():
    y = pl.Series("y", DATA.y)
    for supplied, shape in ((y, (2000,)), (y.to_frame(), (2000, 1)), (DATA.y[:, None], (2000, 1))):
        assert pp.PursuitRegressor(1).fit(DATA.X, supplied).predict(DATA.X).shape == shape


@pytest.mark.parametrize("smoother", ["spline", "supersmoother"])
def test_sample_weights_give_a_weighted_mean(smoother):
    X, y = np.tile(DATA.X, (2, 1)), np.r_[DATA.y, DATA.y + 1]
    weights = np.repeat([1, 3], 2000)
    model = pp.PursuitRegressor(3, smoother=smoother).fit(X, y, sample_weight=weights)
    assert rmse(model.predict(DATA.X_test), DATA.truth + 0.75) < 0.15


@pytest.mark.parametrize("smoother", ["spline", "supersmoother"])
@pytest.mark.parametrize("size", [10, 1e6])
def test_huber_loss_resists_outliers_in_y(smoother, size):
    y = DATA.y.copy()
    y[::10] += size * np.random.default_rng(0).normal(size=200)
    assert DATA.error(pp.PursuitRegressor(3, smoother=smoother).fit(DATA.X, y)) > 0.3
    robust = pp.PursuitRegressor(3, smoother=smoother, loss="huber").fit(DATA.X, y)
    assert DATA.error(robust) < (0.08 if smoother == "spline" else 0.16)


def test_huber_loss_is_efficient_on_clean_data():
    assert DATA.error(pp.PursuitRegressor(loss="huber").fit(DATA.X, DATA.y)) < 0.055


def test_average_concatenates_the_terms_of_its_members():
    data = make_friedman_data(300, 8)
    model = pp.PursuitRegressor(n_estimators=4).fit(data.X, data.y)
    members = model.estimators_
    assert model.n_terms_ == sum(member.n_terms_ for member in members) == len(model.directions_)
    assert_allclose(model.predict(data.X), np.mean([m.predict(data.X) for m in members], axis=0))
    assert data.error(model) < min(0.7, np.mean([data.error(member) for member in members]))
    assert all(len(member.path_) > member.n_terms_ for member in members)


@pytest.mark.parametrize("row_count", [100, 1000])
def test_intervals_have_their_coverage(row_count):
    covered = []
    for seed in range(12):
        data = make_three_ridges(row_count + 1000, d=4, seed=seed)
        lower, upper = (
            pp.PursuitRegressor(3)
            .fit(data.X[:row_count], data.y[:row_count])
            .predict_interval(data.X[row_count:])
        )
        covered.append(np.mean((lower <= data.y[row_count:]) & (data.y[row_count:] <= upper)))
    assert 0.88 < np.mean(covered) < 0.94


def test_calibration_takes_the_conformal_quantile():
    model = pp.PursuitRegressor(3).fit(DATA.X[99:], DATA.y[99:]).calibrate(DATA.X[:99], DATA.y[:99])
    errors = np.sort(abs(DATA.y[:99] - model.predict(DATA.X[:99])))
    lower, upper = model.predict_interval(DATA.X_test, coverage=0.8)
    assert_allclose(upper - lower, 2 * errors[79])
    with pytest.raises(ValueError, match="at least 199 rows"):
        model.predict_interval(DATA.X_test, coverage=0.995)


def test_summary_and_plot_use_the_names():
    frame = pl.DataFrame(DATA.X[:, :2], schema=["cost $", "term1"])
    model = pp.PursuitRegressor(2).fit(frame, 3 * np.sin(frame["cost $"]) + frame["term1"] ** 2 / 4)
    summary = model.summary()
    assert summary["column"].to_list() == frame.columns
    assert_allclose(summary.select("term1", "term2").to_numpy(), np.eye(2), atol=0.01)
    ax = model.plot()
    assert len(ax.figure.axes) == 2
    assert ax.get_xlabel() == r"1.0 cost \$"
    z, partial = ax.collections[0].get_offsets().T
    assert_allclose(partial, model.ridge_functions_[0](np.asarray(z)), atol=0.1)
    assert model.plot(1).get_xlabel() == "1.0 term1"
    assert "constant" in pp.PursuitRegressor(0).fit(frame, DATA.y).plot().texts[0].get_text()
