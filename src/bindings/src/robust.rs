//! Discriminants, two-sample tests, blocks, rotations and location.

use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1, PyReadonlyArray2};
use pp_index::Index;
use pp_index::estimators::Location;
use pp_optimize::StopReason;
use pp_robust::blocks::{self, Dependence};
use pp_robust::discriminant::{self, Criterion, SplitClassifier};
use pp_robust::rotation::{self, RotationMethod};
use pp_robust::two_sample::{self, Difference};
use pyo3::prelude::*;

use crate::arrays::{Array, TableValues, Vector, to_array, to_matrix};
use crate::call::{Run, parse_option};
use crate::indices::IndexSpec;

type IndexVector<'py> = Bound<'py, PyArray1<usize>>;

#[derive(IntoPyObject)]
struct PairwiseSplits<'py> {
    center: Vector<'py>,
    column_scales: Vector<'py>,
    directions: Array<'py>,
    thresholds: Vector<'py>,
    separations: Vector<'py>,
}

/// Fits a split for each pair of classes.
#[pyfunction]
fn fit_splits<'py>(
    py: Python<'py>,
    values: TableValues<'py>,
    labels: PyReadonlyArray1<'py, i64>,
    criterion: &str,
    seed: u64,
    run: Run,
) -> PyResult<PairwiseSplits<'py>> {
    use Criterion::*;
    let criterion = parse_option(
        criterion,
        [
            ("fisher", Fisher),
            ("total_mad", TotalMad),
            ("within_mad", WithinMad),
            ("robust", Robust),
        ],
    )?;
    let (table, labels) =
        (values.as_table()?, labels.as_array().mapv(|code| code as usize).to_vec());
    let result = run.run_job(py, |runtime| {
        discriminant::fit_splits(&table, &labels, criterion, seed, runtime)
    })?;
    Ok(PairwiseSplits {
        center: result.center.into_pyarray(py),
        column_scales: result.column_scales.into_pyarray(py),
        directions: to_array(py, result.directions),
        thresholds: result.thresholds.into_pyarray(py),
        separations: result.separations.into_pyarray(py),
    })
}

/// The center, directions, thresholds and separations of the splits.
#[derive(FromPyObject)]
struct SplitArrays<'py>(Vec<f64>, PyReadonlyArray2<'py, f64>, Vec<f64>, Vec<f64>);

impl SplitArrays<'_> {
    fn into_classifier(self) -> SplitClassifier {
        let Self(center, directions, thresholds, separations) = self;
        SplitClassifier { center, directions: to_matrix(&directions), thresholds, separations }
    }
}

/// The class index of each row.
#[pyfunction]
fn predict_classes<'py>(
    py: Python<'py>,
    values: TableValues<'py>,
    splits: SplitArrays<'py>,
    run: Run,
) -> PyResult<IndexVector<'py>> {
    let (table, classifier) = (values.as_table()?, splits.into_classifier());
    Ok(run.run_job(py, |runtime| classifier.predict_classes(&table, runtime))?.into_pyarray(py))
}

/// For each row, the log odds of each class against the predicted one.
#[pyfunction]
fn compute_class_log_odds<'py>(
    py: Python<'py>,
    values: TableValues<'py>,
    splits: SplitArrays<'py>,
    run: Run,
) -> PyResult<Array<'py>> {
    let (table, classifier) = (values.as_table()?, splits.into_classifier());
    Ok(to_array(py, run.run_job(py, |runtime| classifier.compute_log_odds(&table, runtime))?))
}

#[derive(IntoPyObject)]
struct TwoSampleResult<'py> {
    statistic: f64,
    p_value: f64,
    null_values: Vector<'py>,
    direction: Vector<'py>,
    center: Vector<'py>,
    column_scales: Vector<'py>,
    rank: usize,
}

/// Tests the first `first_row_count` rows of a table against the others.
#[pyfunction]
fn run_two_sample_test<'py>(
    py: Python<'py>,
    values: TableValues<'py>,
    first_row_count: usize,
    difference: &str,
    permutation_count: usize,
    seed: u64,
    run: Run,
) -> PyResult<TwoSampleResult<'py>> {
    let difference = parse_option(
        difference,
        [
            ("location", Difference::Location),
            ("scale", Difference::Scale),
            ("distribution", Difference::Distribution),
        ],
    )?;
    let table = values.as_table()?;
    let result = run.run_job(py, |runtime| {
        two_sample::run_two_sample_test(
            &table,
            first_row_count,
            difference,
            permutation_count,
            seed,
            runtime,
        )
    })?;
    Ok(TwoSampleResult {
        statistic: result.statistic,
        p_value: result.significance.p_value,
        null_values: result.significance.null_values.into_pyarray(py),
        direction: result.direction.into_pyarray(py),
        center: result.center.into_pyarray(py),
        column_scales: result.column_scales.into_pyarray(py),
        rank: result.rank,
    })
}

#[derive(IntoPyObject)]
struct BlockFit<'py> {
    center: Vector<'py>,
    column_scales: Vector<'py>,
    directions: Vector<'py>,
    dependences: Vector<'py>,
    outliers: IndexVector<'py>,
    reduced_ranks: Vec<Option<usize>>,
    mostly_identical: bool,
    converged: bool,
}

/// Finds one direction for each block of adjacent columns, and returns them concatenated.
#[pyfunction]
fn fit_blocks<'py>(
    py: Python<'py>,
    values: TableValues<'py>,
    block_sizes: Vec<usize>,
    links: Vec<(usize, usize)>,
    dependence: &str,
    seed: u64,
    run: Run,
) -> PyResult<BlockFit<'py>> {
    use Dependence::*;
    let dependence = parse_option(
        dependence,
        [
            ("pearson", Pearson),
            ("covariance", Covariance),
            ("spearman", Spearman),
            ("smooth", Smooth),
        ],
    )?;
    let table = values.as_table()?;
    let result = run.run_job(py, |runtime| {
        blocks::fit_blocks(&table, &block_sizes, &links, dependence, seed, runtime)
    })?;
    Ok(BlockFit {
        center: result.center.into_pyarray(py),
        column_scales: result.column_scales.into_pyarray(py),
        directions: result.directions.concat().into_pyarray(py),
        dependences: result.dependences.into_pyarray(py),
        outliers: result.outliers.into_pyarray(py),
        reduced_ranks: result.reduced_ranks,
        mostly_identical: result.mostly_identical,
        converged: result.stop_reason == StopReason::Converged,
    })
}

/// The rotated factors as rows, for loadings with one factor in each row.
#[pyfunction]
fn find_rotation<'py>(
    py: Python<'py>,
    loadings: PyReadonlyArray2<'py, f64>,
    method: &str,
    normalize: bool,
    seed: u64,
    run: Run,
) -> PyResult<Array<'py>> {
    let method = parse_option(
        method,
        [
            ("quartimax", RotationMethod::Quartimax),
            ("varimax", RotationMethod::Varimax),
            ("oblimax", RotationMethod::Oblimax),
        ],
    )?;
    let loadings = to_matrix(&loadings);
    Ok(to_array(
        py,
        run.run_job(py, |runtime| {
            rotation::find_rotation(&loadings, method, normalize, seed, runtime)
        })?,
    ))
}

#[derive(FromPyObject)]
enum LocationEstimator<'py> {
    TrimmedMean(f64),
    Function(IndexSpec<'py>),
}

/// The direction that maximizes a trimmed mean or a function, and that maximum.
#[pyfunction]
fn estimate_location<'py>(
    py: Python<'py>,
    values: TableValues<'py>,
    estimator: LocationEstimator<'py>,
    seed: u64,
    run: Run,
) -> PyResult<(Vector<'py>, f64)> {
    let index: Box<dyn Index> = match estimator {
        LocationEstimator::TrimmedMean(trim) => Box::new(Location { trim }),
        LocationEstimator::Function(function) => function.build_index()?,
    };
    let table = values.as_table()?;
    let (direction, value) = run.run_job(py, |runtime| {
        pp_robust::location::estimate_location(&table, &*index, seed, runtime)
    })?;
    Ok((direction.into_pyarray(py), value))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(fit_splits, module)?)?;
    module.add_function(wrap_pyfunction!(predict_classes, module)?)?;
    module.add_function(wrap_pyfunction!(compute_class_log_odds, module)?)?;
    module.add_function(wrap_pyfunction!(run_two_sample_test, module)?)?;
    module.add_function(wrap_pyfunction!(fit_blocks, module)?)?;
    module.add_function(wrap_pyfunction!(find_rotation, module)?)?;
    module.add_function(wrap_pyfunction!(estimate_location, module)?)
}
