//! Stahel-Donoho outlyingness and robust principal components.

use numpy::IntoPyArray;
use pp_index::estimators::Scale;
use pp_numeric::Matrix;
use pp_numeric::whitening::Whitening;
use pp_robust::pca::{self, PcaOptions, Subspace, SubspaceDistances};
use pp_robust::scaling::ColumnScaling;
use pp_robust::stahel_donoho::{self, OutlyingnessModel, StahelDonohoOptions, WeightFunction};
use pp_search::outlyingness::{ProjectionScales, ScaleRule, Spread};
use pyo3::prelude::*;

use crate::arrays::{Array, TableValues, Vector, copy_matrix, copy_vector, to_array};
use crate::calibration::CalibrationState;
use crate::call::{Run, parse_option};

/// The state that scores new rows, in scaled columns. Python holds it as a dictionary of arrays.
#[derive(IntoPyObject, FromPyObject)]
#[pyo3(from_item_all)]
struct Scorer<'py> {
    column_centers: Vector<'py>,
    column_scales: Vector<'py>,
    location: Vector<'py>,
    whitening_matrix: Array<'py>,
    inlier_center: Vector<'py>,
    inlier_whitening_matrix: Array<'py>,
    variance_floors: Vector<'py>,
    skew_adjusted: bool,
    reference: Option<Array<'py>>,
    directions: Array<'py>,
    spreads: Array<'py>,
}

impl Scorer<'_> {
    fn to_column_scaling(&self) -> ColumnScaling {
        let centers = copy_vector(&self.column_centers);
        ColumnScaling { centers, scales: copy_vector(&self.column_scales) }
    }

    fn to_outlyingness_model(&self) -> OutlyingnessModel {
        let spreads = (copy_matrix(&self.spreads).iter_rows())
            .map(|row| Spread { center: row[0], lower_scale: row[1], upper_scale: row[2] })
            .collect();
        OutlyingnessModel {
            reference: self.reference.as_ref().map(copy_matrix),
            variance_floors: copy_vector(&self.variance_floors),
            scale_rule: if self.skew_adjusted { ScaleRule::Skewed } else { ScaleRule::Mad },
            fixed_scales: ProjectionScales { directions: copy_matrix(&self.directions), spreads },
            whitening: copy_whitening(&self.inlier_center, &self.inlier_whitening_matrix),
        }
    }
}

fn copy_whitening(center: &Vector<'_>, weights: &Array<'_>) -> Whitening {
    Whitening { center: copy_vector(center), weights: copy_matrix(weights) }
}

/// The directions, and for each a row of its center, its lower scale and its upper scale.
fn convert_scales(py: Python<'_>, scales: ProjectionScales) -> (Array<'_>, Array<'_>) {
    let rows =
        scales.spreads.iter().map(|spread| [spread.center, spread.lower_scale, spread.upper_scale]);
    (to_array(py, scales.directions), to_array(py, Matrix::from_rows(3, rows)))
}

#[derive(IntoPyObject)]
struct StahelDonohoFit<'py> {
    scorer: Scorer<'py>,
    raw_location: Vector<'py>,
    raw_scatter: Array<'py>,
    scatter: Array<'py>,
    deepest_point: Vector<'py>,
    calibration: CalibrationState<'py>,
    mostly_identical: bool,
    reduced_rank: Option<usize>,
}

/// Fits the Stahel-Donoho estimator.
#[pyfunction]
#[pyo3(signature = (values, run, *, weight_function, refit, skew_adjusted, seed))]
fn fit_stahel_donoho<'py>(
    py: Python<'py>,
    values: TableValues<'py>,
    run: Run,
    weight_function: &str,
    refit: bool,
    skew_adjusted: bool,
    seed: u64,
) -> PyResult<StahelDonohoFit<'py>> {
    use WeightFunction::{Gaussian, Hard, Huber};
    let weight_function =
        parse_option(weight_function, [("huber", Huber), ("gaussian", Gaussian), ("hard", Hard)])?;
    let options = StahelDonohoOptions { weight_function, refit, skew_adjusted, seed };
    let table = values.as_table()?;
    let fit =
        run.run_job(py, |runtime| stahel_donoho::fit_stahel_donoho(&table, options, runtime))?;
    let model = fit.outlyingness_model;
    let (directions, spreads) = convert_scales(py, model.fixed_scales);
    Ok(StahelDonohoFit {
        scorer: Scorer {
            column_centers: fit.scaling.centers.into_pyarray(py),
            column_scales: fit.scaling.scales.into_pyarray(py),
            location: fit.final_estimate.whitening.center.into_pyarray(py),
            whitening_matrix: to_array(py, fit.final_estimate.whitening.weights),
            inlier_center: model.whitening.center.into_pyarray(py),
            inlier_whitening_matrix: to_array(py, model.whitening.weights),
            variance_floors: model.variance_floors.into_pyarray(py),
            skew_adjusted,
            reference: model.reference.map(|points| to_array(py, points)),
            directions,
            spreads,
        },
        raw_location: fit.raw_estimate.whitening.center.into_pyarray(py),
        raw_scatter: to_array(py, fit.raw_estimate.scatter),
        scatter: to_array(py, fit.final_estimate.scatter),
        deepest_point: fit.deepest_point.into_pyarray(py),
        calibration: CalibrationState::new(py, fit.calibration),
        reduced_rank: fit.reduced_rank,
        mostly_identical: fit.mostly_identical,
    })
}

/// The squared Mahalanobis distance of each row.
#[pyfunction]
fn compute_squared_distances<'py>(
    py: Python<'py>,
    values: TableValues<'py>,
    scorer: Scorer<'py>,
    run: Run,
) -> PyResult<Vector<'py>> {
    let (table, scaling) = (values.as_table()?, scorer.to_column_scaling());
    let whitening = copy_whitening(&scorer.location, &scorer.whitening_matrix);
    let squares =
        run.run_job(py, |runtime| scaling.compute_squared_distances(&table, &whitening, runtime))?;
    Ok(squares.into_pyarray(py))
}

/// For each row: each column's fraction of its squared distance, and half of that distance's gradient.
#[pyfunction]
fn explain_distances<'py>(
    py: Python<'py>,
    values: TableValues<'py>,
    scorer: Scorer<'py>,
    run: Run,
) -> PyResult<(Array<'py>, Array<'py>)> {
    let (table, scaling) = (values.as_table()?, scorer.to_column_scaling());
    let whitening = copy_whitening(&scorer.location, &scorer.whitening_matrix);
    let (contributions, gradients) =
        run.run_job(py, |runtime| scaling.explain_distances(&table, &whitening, runtime))?;
    Ok((to_array(py, contributions), to_array(py, gradients)))
}

/// The outlyingness of each row and, if `include_directions`, its direction.
#[pyfunction]
fn compute_outlyingness<'py>(
    py: Python<'py>,
    values: TableValues<'py>,
    scorer: Scorer<'py>,
    include_directions: bool,
    run: Run,
) -> PyResult<(Vector<'py>, Array<'py>)> {
    let (table, scaling) = (values.as_table()?, scorer.to_column_scaling());
    let model = scorer.to_outlyingness_model();
    let (outlyingness, directions) = run.run_job(py, |runtime| {
        scaling.compute_outlyingness(&table, &model, include_directions, runtime)
    })?;
    Ok((outlyingness.into_pyarray(py), to_array(py, directions)))
}

/// The `directions` and `spreads` of an approximately equivalent scorer without `reference`.
#[pyfunction]
fn summarize_reference<'py>(
    py: Python<'py>,
    scorer: Scorer<'py>,
    run: Run,
) -> PyResult<(Array<'py>, Array<'py>)> {
    let model = scorer.to_outlyingness_model();
    let scales = run.run_job(py, |runtime| match &model.reference {
        Some(reference) => model.summarize_reference(reference, runtime),
        None => Ok(model.fixed_scales.clone()),
    })?;
    Ok(convert_scales(py, scales))
}

#[derive(IntoPyObject)]
struct PcaCalibrationState<'py> {
    score: CalibrationState<'py>,
    orthogonal: CalibrationState<'py>,
    score_fraction: f64,
    orthogonal_fraction: f64,
}

#[derive(IntoPyObject)]
struct PcaFit<'py> {
    center: Vector<'py>,
    components: Array<'py>,
    scales: Vector<'py>,
    column_units: Vector<'py>,
    variance_ratios: Vector<'py>,
    calibration: PcaCalibrationState<'py>,
    column_scales: Vector<'py>,
    mostly_identical: bool,
}

/// Fits robust principal components.
#[pyfunction]
#[pyo3(signature = (values, run, *, component_count, scale, trim, refit, standardize, seed))]
#[expect(clippy::too_many_arguments, reason = "they are keywords in Python")]
fn fit_robust_pca<'py>(
    py: Python<'py>,
    values: TableValues<'py>,
    run: Run,
    component_count: usize,
    scale: &str,
    trim: f64,
    refit: bool,
    standardize: bool,
    seed: u64,
) -> PyResult<PcaFit<'py>> {
    let scale = parse_option(
        scale,
        [
            ("std", Scale::TrimmedDeviation(0.0)),
            ("trimmed", Scale::TrimmedDeviation(trim)),
            ("mad", Scale::Mad),
            ("qn", Scale::Qn),
        ],
    )?;
    let options = PcaOptions { component_count, scale, refit, standardize, seed };
    let table = values.as_table()?;
    let fit = run.run_job(py, |runtime| pca::fit_robust_pca(&table, options, runtime))?;
    Ok(PcaFit {
        center: fit.subspace.center.into_pyarray(py),
        components: to_array(py, fit.subspace.components),
        scales: fit.subspace.scales.into_pyarray(py),
        column_units: fit.column_units.into_pyarray(py),
        variance_ratios: fit.variance_ratios.into_pyarray(py),
        calibration: PcaCalibrationState {
            score: CalibrationState::new(py, fit.calibration.distributions.score),
            orthogonal: CalibrationState::new(py, fit.calibration.distributions.orthogonal),
            score_fraction: fit.calibration.score_fraction,
            orthogonal_fraction: fit.calibration.orthogonal_fraction,
        },
        column_scales: fit.column_scales.into_pyarray(py),
        mostly_identical: fit.mostly_identical,
    })
}

/// The center, the orthonormal components, their scales, and the unit of each column.
#[derive(FromPyObject)]
struct SubspaceState<'py>(Vector<'py>, Array<'py>, Vector<'py>, Vector<'py>);

impl SubspaceState<'_> {
    fn to_subspace(&self) -> (Subspace, Vec<f64>) {
        let [center, scales, column_units] = [&self.0, &self.2, &self.3].map(copy_vector);
        (Subspace { center, components: copy_matrix(&self.1), scales }, column_units)
    }
}

/// The score distance and the orthogonal distance of each row.
#[pyfunction]
fn compute_subspace_distances<'py>(
    py: Python<'py>,
    values: TableValues<'py>,
    subspace: SubspaceState<'py>,
    run: Run,
) -> PyResult<(Vector<'py>, Vector<'py>)> {
    let (table, (subspace, units)) = (values.as_table()?, subspace.to_subspace());
    let distances =
        run.run_job(py, |runtime| subspace.compute_distances(&table, &units, runtime))?;
    Ok((distances.score.into_pyarray(py), distances.orthogonal.into_pyarray(py)))
}

/// For each row, each column's fraction of its two distances, relative to their `cutoffs`.
#[pyfunction]
fn compute_subspace_contributions<'py>(
    py: Python<'py>,
    values: TableValues<'py>,
    subspace: SubspaceState<'py>,
    cutoffs: (f64, f64),
    run: Run,
) -> PyResult<Array<'py>> {
    let (table, (subspace, units)) = (values.as_table()?, subspace.to_subspace());
    let cutoffs = SubspaceDistances { score: cutoffs.0, orthogonal: cutoffs.1 };
    let contributions = run
        .run_job(py, |runtime| subspace.compute_contributions(&table, &units, cutoffs, runtime))?;
    Ok(to_array(py, contributions))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(crate::calibration::compute_cutoff, module)?)?;
    module.add_function(wrap_pyfunction!(fit_stahel_donoho, module)?)?;
    module.add_function(wrap_pyfunction!(compute_squared_distances, module)?)?;
    module.add_function(wrap_pyfunction!(compute_outlyingness, module)?)?;
    module.add_function(wrap_pyfunction!(summarize_reference, module)?)?;
    module.add_function(wrap_pyfunction!(explain_distances, module)?)?;
    module.add_function(wrap_pyfunction!(compute_subspace_contributions, module)?)?;
    module.add_function(wrap_pyfunction!(fit_robust_pca, module)?)?;
    module.add_function(wrap_pyfunction!(compute_subspace_distances, module)?)
}
