"""The contract of a fitted `ProjectionPursuit`, on clean and on degenerate tables."""

import pickle

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.utils.estimator_checks import parametrize_with_checks

import projpursuit as pp
from tests.support.simulations import (
    embed_in_noise,
    make_three_clusters,
    make_two_clusters,
    min_canonical_correlation,
)

TRUTH = make_three_clusters(600)
X = embed_in_noise(TRUTH, 6)
MODEL = pp.ProjectionPursuit().fit(X)
VIEW = MODEL.transform(X)


@parametrize_with_checks([pp.ProjectionPursuit(1), pp.ProjectionPursuit(2, strategy="deflation")])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def test_attributes_match_their_definitions():
    np.testing.assert_allclose(VIEW, (X - MODEL.center_) @ MODEL.components_.T, atol=1e-12)
    np.testing.assert_allclose(MODEL.center_, X.mean(axis=0))
    np.testing.assert_allclose(MODEL.loadings_, MODEL.components_ * X.std(axis=0))
    np.testing.assert_allclose(np.cov(VIEW.T, ddof=0), np.eye(2), atol=1e-9)
    entropy = pp.indices.Entropy()
    assert MODEL.index_value_ == pytest.approx(entropy(VIEW), rel=1e-3)
    assert entropy(VIEW[:, 0]) >= entropy(VIEW[:, 1])
    assert (MODEL.loadings_.max(axis=1) > -MODEL.loadings_.min(axis=1)).all()
    assert MODEL.stop_reason_ == "converged"
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(MODEL)).transform(X), VIEW)


@pytest.mark.parametrize(
    "transform_table",
    [
        lambda X: X + 1e9,
        lambda X: X * [1e-3, 1e3, 1, 1, 1e3, 1e-3],
        lambda X: X * 1e150,
        lambda X: X * 1e-150,
        lambda X: np.nextafter(X, np.inf),
        lambda X: np.c_[X, np.full(len(X), 0.1)],
        lambda X: np.c_[X, X[:, 0], X[:, 1] - 2 * X[:, 2]],
    ],
)
def test_equivalent_tables_give_the_same_view(transform_table):
    np.testing.assert_allclose(
        pp.ProjectionPursuit().fit_transform(transform_table(X)), VIEW, atol=2e-3
    )


def test_shuffled_rows_and_another_mixing_give_the_same_view():
    order = np.random.default_rng(0).permutation(len(X))
    np.testing.assert_allclose(pp.ProjectionPursuit().fit(X[order]).transform(X), VIEW, atol=2e-3)
    assert (
        min_canonical_correlation(
            pp.ProjectionPursuit().fit_transform(embed_in_noise(X, 6, seed=5)), VIEW
        )
        > 0.999
    )


@pytest.mark.parametrize("sphering", ["robust", "classical", "standardize", "off"])
def test_a_constant_column_has_loading_zero(sphering):
    model = pp.ProjectionPursuit(sphering=sphering).fit(np.c_[np.full(len(X), 0.1), X])
    assert (model.components_[:, 0] == 0).all()
    assert (model.loadings_[:, 0] == 0).all()


@pytest.mark.parametrize(
    "sample_columns",
    [
        lambda rng, row_count: rng.random(row_count) < 0.5,
        lambda rng, row_count: rng.random(row_count) < 0.02,
        lambda rng, row_count: rng.integers(5, size=(row_count, 2)),
        lambda rng, row_count: rng.integers(20, size=row_count),
        lambda rng, row_count: np.eye(4)[rng.integers(4, size=row_count)],
        lambda rng, row_count: rng.exponential(size=row_count) * (rng.random(row_count) < 0.3),
    ],
)
def test_discrete_columns_do_not_dominate(sample_columns):
    table = np.c_[sample_columns(np.random.default_rng(0), len(X)), X]
    model = pp.ProjectionPursuit().fit(table)
    assert min_canonical_correlation(model.transform(table), TRUTH) > 0.98
    np.testing.assert_allclose(np.cov(model.transform(table).T, ddof=0), np.eye(2), atol=1e-9)


def test_rounding_is_not_mistaken_for_structure():
    rng = np.random.default_rng(0)
    truth = make_two_clusters(1000)
    common_factor = 10 * rng.normal(size=1000)
    table = np.round(
        np.c_[common_factor + rng.normal(size=1000), common_factor, truth + 0.2 * common_factor]
    )
    assert min_canonical_correlation(pp.ProjectionPursuit(1).fit_transform(table), truth) > 0.98


@pytest.mark.parametrize("value", [1e6, 1e300])
def test_a_row_with_one_extreme_value_is_excluded(value):
    table = np.c_[X, X[:, 0]]
    table[17, 6] = value
    model = pp.ProjectionPursuit().fit(table)
    assert np.flatnonzero(model.outliers_).tolist() == [17]
    assert min_canonical_correlation(model.transform(np.c_[X, X[:, 0]]), VIEW) > 0.999


@pytest.mark.parametrize("row_count", [600, 20_000])
@pytest.mark.parametrize(("fraction", "spread", "shift"), [(0.08, 30, 0), (0.02, 8, 25)])
def test_multivariate_outliers_do_not_mask_the_structure(row_count, fraction, spread, shift):
    rng, truth = np.random.default_rng(0), make_three_clusters(row_count)
    latent = np.c_[truth, rng.normal(size=(row_count, 4))]
    outlier_count = int(fraction * row_count)
    latent[:outlier_count] = spread * rng.normal(size=(outlier_count, 6)) + shift * np.eye(6)[4]
    table = latent @ (np.eye(6) + 30 * np.outer(np.eye(6)[5], np.ones(6)))
    model = pp.ProjectionPursuit().fit(table)
    assert model.outliers_[:outlier_count].mean() > 0.9
    assert not model.outliers_[outlier_count:].any()
    assert (
        min_canonical_correlation(model.transform(table)[outlier_count:], truth[outlier_count:])
        > 0.98
    )
    classical = pp.ProjectionPursuit(sphering="classical").fit_transform(table)
    assert min_canonical_correlation(classical[outlier_count:], truth[outlier_count:]) < 0.9


@pytest.mark.parametrize("group_size", [8, 20, 50])
def test_a_small_distant_cluster_is_structure_and_not_outliers(group_size):
    truth = np.random.default_rng(0).normal(size=1000) + 30 * (np.arange(1000) < group_size)
    model = pp.ProjectionPursuit(1).fit(table := embed_in_noise(truth, 6))
    assert not model.outliers_.any()
    assert min_canonical_correlation(model.transform(table), truth) > 0.99


def test_mostly_identical_rows_warn():
    table = X.copy()
    table[:360] = table[0]
    with pytest.warns(UserWarning, match="identical"):
        assert np.isfinite(pp.ProjectionPursuit().fit_transform(table)).all()


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (X[:2], {"n_components": 3}, "1 independent"),
        (X[:1], {}, "1 sample"),
        (np.ones((20, 3)), {}, "constant"),
        (np.c_[X[:, 0], X[:, 0]], {"n_components": 3}, "1 independent"),
        (np.zeros((3, 5001)), {}, "constant"),
        (X, {"index": "gini"}, "'entropy', 'fisher_information'"),
        (X, {"strategy": "greedy"}, "'joint', 'stepwise'"),
        (X, {"n_starts": 10**9}, "at most"),
        (X, {"n_components": 0}, "at least 1"),
        (X, {"index": "lda"}, "requires y"),
    ],
)
def test_errors_name_the_cause(table, options, message):
    with pytest.raises(ValueError, match=message):
        pp.ProjectionPursuit(**options).fit(table)


@pytest.mark.filterwarnings("ignore:more than half", "ignore:the best view")
@given(
    row_count=st.integers(2, 60),
    column_count=st.integers(1, 5),
    n_components=st.integers(1, 4),
    rounding=st.sampled_from([0, 1, 9]),
    index=st.sampled_from(sorted(set(pp.indices.IndexName.__args__) - {"lda", "pda"})),
    strategy=st.sampled_from(["joint", "stepwise", "backward", "deflation", "removal"]),
    sphering=st.sampled_from(["robust", "classical", "standardize", "off"]),
)
def test_any_small_table_gives_a_finite_view_or_an_error(
    row_count, column_count, n_components, rounding, **options
):
    table = (
        np.random.default_rng(row_count)
        .standard_t(2, size=(row_count, column_count))
        .round(rounding)
    )
    model = pp.ProjectionPursuit(min(n_components, column_count), **options)
    try:
        view = model.fit_transform(table)
    except ValueError:
        assert row_count < 4 * column_count + 2
    else:
        assert np.isfinite(view).all()
        assert np.isfinite(model.index_value_)


NAMES = ["$a$", "$\\bad{$", "_c", "column", "pp1", "f"]
FRAME = pl.DataFrame(X, schema=NAMES)


def test_summary_and_output_frames_have_column_names():
    model = pp.ProjectionPursuit().set_output(transform="polars").fit(FRAME)
    assert model.summary().to_dict(as_series=False) == {
        "column": NAMES,
        "pp1": MODEL.loadings_[0].tolist(),
        "pp2": MODEL.loadings_[1].tolist(),
    }
    assert model.transform(FRAME).columns == ["pp1", "pp2"]


@pytest.mark.parametrize("n_components", [1, 2, 3])
def test_plots_draw_the_view_and_escape_text(n_components):
    model = pp.ProjectionPursuit(n_components).fit(FRAME)
    labels = np.array(["$\\x{$", "_low"])[(TRUTH[:, 0] > 3).astype(int)]
    for ax in [
        model.plot(color=labels),
        model.plot(FRAME.with_columns(kind=labels), color="kind"),
    ]:
        ax.figure.canvas.draw()  # would raise on a name parsed as mathtext
        assert [text.get_text() for text in ax.get_legend().texts] == ["\\$\\x{\\$", "_low"]
    if n_components > 1:
        ax = model.plot(color=TRUTH[:, 0])
        np.testing.assert_allclose(ax.collections[0].get_offsets(), model.transform(X)[:, :2])
        assert ax.child_axes[-1].texts


def test_supervised_indices_encode_text_columns():
    frame = FRAME.with_columns(kind=np.array(["low", "high"])[(TRUTH[:, 1] > 3).astype(int)])
    model = pp.ProjectionPursuit(1, index="lda").fit(frame, np.where(TRUTH[:, 0] > 3, "a", "b"))
    assert model.summary()["column"].to_list()[-2:] == ["kind=high", "kind=low"]
    unseen = model.transform(frame.with_columns(kind=pl.lit("middle")))
    np.testing.assert_allclose(unseen.mean(), model.transform(frame).mean(), atol=1e-9)
