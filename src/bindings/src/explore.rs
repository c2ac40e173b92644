//! Exploratory projection pursuit, its significance and its stability.

use numpy::{IntoPyArray, PyArray1, PyReadonlyArray2};
use pp_explore::views::{self, Scaling, Strategy, ViewKind, ViewOptions};
use pp_optimize::StopReason;
use pp_preprocess::{prepared, repeated_rows};
use pp_search::{Optimizer, SearchBudget};
use pyo3::prelude::*;

use crate::arrays::{Array, TableValues, Vector, to_array, to_matrix};
use crate::call::{Run, parse_option};
use crate::indices::IndexSpec;

#[derive(IntoPyObject)]
struct View<'py> {
    components: Array<'py>,
    index_value: f64,
    component_values: Vector<'py>,
    start_count: usize,
    converged: bool,
    kind: &'static str,
}

#[derive(IntoPyObject)]
struct Relation<'py> {
    column: usize,
    coefficients: Vector<'py>,
    intercept: f64,
    residual_scale: f64,
}

#[derive(IntoPyObject)]
pub struct Rank {
    varying_count: usize,
    dimension: usize,
    rounding_count: usize,
    is_wide: bool,
}

impl From<prepared::Rank> for Rank {
    fn from(rank: prepared::Rank) -> Self {
        let prepared::Rank { varying_count, dimension, rounding_count, is_wide } = rank;
        Self { varying_count, dimension, rounding_count, is_wide }
    }
}

#[derive(IntoPyObject)]
struct ViewFit<'py> {
    center: Vector<'py>,
    scale: Vector<'py>,
    outliers: Bound<'py, PyArray1<usize>>,
    rank: Rank,
    mostly_identical: bool,
    views: Vec<View<'py>>,
    relations: Vec<Relation<'py>>,
}

/// The attributes of `projpursuit.explore._options.SearchSettings`.
#[derive(FromPyObject)]
pub struct SearchSettings {
    component_count: usize,
    strategy: String,
    optimizer: String,
    sphering: String,
    rank_by_mode_count: bool,
    is_automatic: bool,
    max_nonzero_loadings: Option<usize>,
    start_count: Option<usize>,
    view_count: usize,
    seed: u64,
}

impl SearchSettings {
    pub fn into_options(self) -> PyResult<ViewOptions> {
        use {Optimizer::*, Scaling::*, Strategy::*};
        let strategies = [
            ("joint", Joint),
            ("stepwise", Stepwise),
            ("backward", Backward),
            ("deflation", Deflation),
            ("removal", Removal),
        ];
        let optimizers = [("auto", None), ("lbfgs", Some(Lbfgs)), ("rosenbrock", Some(Rosenbrock))];
        let scalings = [
            ("robust", Robust),
            ("classical", Classical),
            ("standardize", Standardize),
            ("off", Off),
        ];
        Ok(ViewOptions {
            component_count: self.component_count,
            strategy: parse_option(&self.strategy, strategies)?,
            optimizer: parse_option(&self.optimizer, optimizers)?,
            scaling: parse_option(&self.sphering, scalings)?,
            rank_by_mode_count: self.rank_by_mode_count,
            is_automatic: self.is_automatic,
            max_nonzero_loadings: self.max_nonzero_loadings,
            budget: SearchBudget {
                start_count: self.start_count,
                view_count: self.view_count,
                seed: self.seed,
            },
        })
    }
}

/// The attributes of `projpursuit.explore._options.TestSettings`.
#[derive(FromPyObject)]
struct TestSettings {
    null_model: String,
    max_replicates: usize,
    level: Option<f64>,
}

impl TestSettings {
    fn into_options(self) -> PyResult<views::TestOptions> {
        use views::NullModel::*;
        let null_models = [
            ("normal", Normal),
            ("elliptical", Elliptical),
            ("independent", Independent),
            ("unimodal", Unimodal),
        ];
        let Self { null_model, max_replicates, level } = self;
        Ok(views::TestOptions {
            null_model: parse_option(&null_model, null_models)?,
            max_replicates,
            level,
        })
    }
}

/// Finds the views of a table that maximize an index.
#[pyfunction]
fn find_views<'py>(
    py: Python<'py>,
    values: TableValues<'py>,
    index: IndexSpec<'py>,
    settings: SearchSettings,
    run: Run,
) -> PyResult<ViewFit<'py>> {
    let options = settings.into_options()?;
    let (table, index) = (values.as_table()?, index.build_index()?);
    let fit = run.run_job(py, |runtime| views::find_views(&table, &*index, options, runtime))?;
    let convert_view = |view: views::View| View {
        components: to_array(py, view.components),
        index_value: view.index_value,
        component_values: view.component_values.into_pyarray(py),
        start_count: view.start_count,
        converged: view.stop_reason == StopReason::Converged,
        kind: match view.kind {
            ViewKind::Groups => "groups",
            ViewKind::Relation => "relation",
            ViewKind::Outliers => "outliers",
        },
    };
    let convert_relation = |relation: views::Relation| Relation {
        column: relation.column,
        coefficients: relation.coefficients.into_pyarray(py),
        intercept: relation.intercept,
        residual_scale: relation.residual_scale,
    };
    Ok(ViewFit {
        center: fit.center.into_pyarray(py),
        scale: fit.scale.into_pyarray(py),
        outliers: fit.outliers.into_pyarray(py),
        rank: fit.rank.into(),
        mostly_identical: fit.mostly_identical,
        views: fit.views.into_iter().map(convert_view).collect(),
        relations: fit.relations.into_iter().map(convert_relation).collect(),
    })
}

/// Returns the first occurrence of each row, or `None` if no row is a copy of another.
#[pyfunction]
fn find_distinct_rows<'py>(
    py: Python<'py>,
    values: TableValues<'py>,
    index: IndexSpec<'py>,
    run: Run,
) -> PyResult<Option<Bound<'py, PyArray1<usize>>>> {
    let (table, index) = (values.as_table()?, index.build_index()?);
    let repeated = run.run_job(py, |runtime| {
        repeated_rows::find_repeated_rows(&table, index.labels(), runtime)
    })?;
    Ok(repeated.map(|repeated| repeated.distinct_rows.into_pyarray(py)))
}

#[derive(IntoPyObject)]
struct DirectionTests<'py> {
    components: Array<'py>,
    scale: Vector<'py>,
    index_values: Vec<f64>,
    p_values: Vec<f64>,
    null_values: Vec<Vector<'py>>,
}

/// Tests directions sequentially, each orthogonal to the earlier ones.
#[pyfunction]
fn test_directions<'py>(
    py: Python<'py>,
    values: TableValues<'py>,
    index: IndexSpec<'py>,
    settings: SearchSettings,
    test_settings: TestSettings,
    run: Run,
) -> PyResult<DirectionTests<'py>> {
    let (table, index) = (values.as_table()?, index.build_index()?);
    let (options, test_options) = (settings.into_options()?, test_settings.into_options()?);
    let views::DirectionTests { components, scale, results } = run.run_job(py, |runtime| {
        views::test_directions(&table, &*index, options, test_options, runtime)
    })?;
    Ok(DirectionTests {
        components: to_array(py, components),
        scale: scale.into_pyarray(py),
        index_values: results.iter().map(|result| result.index_value).collect(),
        p_values: results.iter().map(|result| result.significance.p_value).collect(),
        null_values: (results.into_iter())
            .map(|result| result.significance.null_values.into_pyarray(py))
            .collect(),
    })
}

/// Tests the separation of the default search, and of `fitted_views`, against the unimodal null.
/// Returns the tests of its directions, the p-value of each view, and the row count.
#[pyfunction]
fn test_separation<'py>(
    py: Python<'py>,
    values: TableValues<'py>,
    index: IndexSpec<'py>,
    settings: SearchSettings,
    fitted_views: Vec<PyReadonlyArray2<'py, f64>>,
    max_replicates: usize,
    run: Run,
) -> PyResult<(DirectionTests<'py>, Vector<'py>, usize)> {
    let (table, index) = (values.as_table()?, index.build_index()?);
    let options = settings.into_options()?;
    let fitted_views: Vec<_> = fitted_views.iter().map(to_matrix).collect();
    let result = run.run_job(py, |runtime| {
        views::test_separation(&table, &*index, options, &fitted_views, max_replicates, runtime)
    })?;
    let tests = DirectionTests {
        components: to_array(py, result.components),
        scale: result.scale.into_pyarray(py),
        index_values: result.directions.iter().map(|test| test.value).collect(),
        p_values: result.directions.iter().map(|test| test.p_value).collect(),
        null_values: (result.directions.into_iter())
            .map(|test| test.null_values.into_pyarray(py))
            .collect(),
    };
    Ok((tests, result.view_p_values.into_pyarray(py), result.row_count))
}

/// Returns the number of directions whose separation is significant at `level`.
#[pyfunction]
fn count_separated_directions<'py>(
    py: Python<'py>,
    values: TableValues<'py>,
    index: IndexSpec<'py>,
    settings: SearchSettings,
    max_replicates: usize,
    level: f64,
    run: Run,
) -> PyResult<usize> {
    let (table, index) = (values.as_table()?, index.build_index()?);
    let options = settings.into_options()?;
    run.run_job(py, |runtime| {
        views::count_separated_directions(&table, &*index, options, max_replicates, level, runtime)
    })
}

/// Returns the p-value of the best view as a whole.
#[pyfunction]
fn test_view<'py>(
    py: Python<'py>,
    values: TableValues<'py>,
    index: IndexSpec<'py>,
    settings: SearchSettings,
    test_settings: TestSettings,
    run: Run,
) -> PyResult<f64> {
    let (table, index) = (values.as_table()?, index.build_index()?);
    let (options, test_options) = (settings.into_options()?, test_settings.into_options()?);
    let result = run
        .run_job(py, |runtime| views::test_view(&table, &*index, options, test_options, runtime))?;
    Ok(result.significance.p_value)
}

#[derive(IntoPyObject)]
struct BootstrapResult<'py> {
    components: Vec<Array<'py>>,
    covariances: Vec<Array<'py>>,
    in_bag_values: Vec<f64>,
    out_of_bag_values: Vec<f64>,
    scale: Vector<'py>,
}

/// Finds the best view of each bootstrap sample.
#[pyfunction]
fn bootstrap_views<'py>(
    py: Python<'py>,
    values: TableValues<'py>,
    index: IndexSpec<'py>,
    settings: SearchSettings,
    reference: PyReadonlyArray2<'py, f64>,
    replicate_count: usize,
    run: Run,
) -> PyResult<BootstrapResult<'py>> {
    let (table, index) = (values.as_table()?, index.build_index()?);
    let (options, reference) = (settings.into_options()?, to_matrix(&reference));
    let views::BootstrapResult { fits, scale } = run.run_job(py, |runtime| {
        views::bootstrap_views(&table, &*index, options, &reference, replicate_count, runtime)
    })?;
    let (in_bag_values, out_of_bag_values) =
        fits.iter().map(|fit| (fit.in_bag_value, fit.out_of_bag_value)).unzip();
    let (components, covariances) = (fits.into_iter())
        .map(|fit| (to_array(py, fit.components), to_array(py, fit.covariance)))
        .unzip();
    Ok(BootstrapResult {
        components,
        covariances,
        in_bag_values,
        out_of_bag_values,
        scale: scale.into_pyarray(py),
    })
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(find_views, module)?)?;
    module.add_function(wrap_pyfunction!(find_distinct_rows, module)?)?;
    module.add_function(wrap_pyfunction!(test_directions, module)?)?;
    module.add_function(wrap_pyfunction!(test_separation, module)?)?;
    module.add_function(wrap_pyfunction!(count_separated_directions, module)?)?;
    module.add_function(wrap_pyfunction!(test_view, module)?)?;
    module.add_function(wrap_pyfunction!(bootstrap_views, module)?)
}
