//! The outlier detector. Python holds its state as nested dictionaries of arrays.

use numpy::IntoPyArray;
use pp_numeric::whitening::Whitening;
use pp_robust::detector::{self, Component, Detector, Members, MixtureEnsemble, PrototypeEnsemble};
use pp_robust::scaling::ColumnScaling;
use pyo3::prelude::*;

use crate::arrays::{Array, TableValues, Vector, copy_matrix, copy_vector, to_array};
use crate::calibration::CalibrationState;
use crate::call::Run;

#[derive(IntoPyObject, FromPyObject)]
#[pyo3(from_item_all)]
struct ScalingState<'py> {
    centers: Vector<'py>,
    scales: Vector<'py>,
}

impl<'py> ScalingState<'py> {
    fn new(py: Python<'py>, ColumnScaling { centers, scales }: ColumnScaling) -> Self {
        Self { centers: centers.into_pyarray(py), scales: scales.into_pyarray(py) }
    }

    fn to_scaling(&self) -> ColumnScaling {
        ColumnScaling { centers: copy_vector(&self.centers), scales: copy_vector(&self.scales) }
    }
}

#[derive(IntoPyObject, FromPyObject)]
#[pyo3(from_item_all)]
struct ComponentState<'py> {
    center: Vector<'py>,
    whitening_matrix: Array<'py>,
    penalty: f64,
}

#[derive(IntoPyObject, FromPyObject)]
#[pyo3(from_item_all)]
struct MixtureState<'py> {
    components: Vec<ComponentState<'py>>,
}

#[derive(IntoPyObject, FromPyObject)]
#[pyo3(from_item_all)]
struct EnsembleState<'py> {
    axes: Option<Array<'py>>,
    residual_precision: f64,
    mixtures: Vec<MixtureState<'py>>,
}

impl<'py> EnsembleState<'py> {
    fn new(py: Python<'py>, ensemble: MixtureEnsemble) -> Self {
        let convert_component = |Component { whitening, penalty }| ComponentState {
            center: whitening.center.into_pyarray(py),
            whitening_matrix: to_array(py, whitening.weights),
            penalty,
        };
        let convert_mixture = |components: Vec<Component>| MixtureState {
            components: components.into_iter().map(convert_component).collect(),
        };
        Self {
            axes: ensemble.axes.map(|axes| to_array(py, axes)),
            residual_precision: ensemble.residual_precision,
            mixtures: ensemble.mixtures.into_iter().map(convert_mixture).collect(),
        }
    }

    fn to_ensemble(&self) -> MixtureEnsemble {
        let copy_component = |state: &ComponentState<'_>| Component {
            whitening: Whitening {
                center: copy_vector(&state.center),
                weights: copy_matrix(&state.whitening_matrix),
            },
            penalty: state.penalty,
        };
        MixtureEnsemble {
            axes: self.axes.as_ref().map(copy_matrix),
            residual_precision: self.residual_precision,
            mixtures: (self.mixtures.iter())
                .map(|mixture| mixture.components.iter().map(copy_component).collect())
                .collect(),
        }
    }
}

#[derive(IntoPyObject, FromPyObject)]
#[pyo3(from_item_all)]
struct PrototypeSetState<'py> {
    prototypes: Array<'py>,
}

#[derive(IntoPyObject, FromPyObject)]
#[pyo3(from_item_all)]
struct DetectorState<'py> {
    scaling: ScalingState<'py>,
    compression_input: ScalingState<'py>,
    compression_output: ScalingState<'py>,
    ellipsoid: EnsembleState<'py>,
    mixtures: EnsembleState<'py>,
    prototype_weights: Vector<'py>,
    prototype_sets: Vec<PrototypeSetState<'py>>,
    score_scaling: ScalingState<'py>,
}

impl<'py> DetectorState<'py> {
    fn new(py: Python<'py>, Detector { members, score_scaling }: Detector) -> Self {
        Self {
            scaling: ScalingState::new(py, members.scaling),
            compression_input: ScalingState::new(py, members.compression_input),
            compression_output: ScalingState::new(py, members.compression_output),
            ellipsoid: EnsembleState::new(py, members.ellipsoid),
            mixtures: EnsembleState::new(py, members.mixtures),
            prototype_weights: members.prototypes.column_weights.into_pyarray(py),
            prototype_sets: (members.prototypes.sets.into_iter())
                .map(|prototypes| PrototypeSetState { prototypes: to_array(py, prototypes) })
                .collect(),
            score_scaling: ScalingState::new(py, score_scaling),
        }
    }

    fn to_detector(&self) -> Detector {
        let members = Members {
            scaling: self.scaling.to_scaling(),
            compression_input: self.compression_input.to_scaling(),
            compression_output: self.compression_output.to_scaling(),
            ellipsoid: self.ellipsoid.to_ensemble(),
            mixtures: self.mixtures.to_ensemble(),
            prototypes: PrototypeEnsemble {
                column_weights: copy_vector(&self.prototype_weights),
                sets: self.prototype_sets.iter().map(|set| copy_matrix(&set.prototypes)).collect(),
            },
        };
        Detector { members, score_scaling: self.score_scaling.to_scaling() }
    }
}

/// The detector, its calibration, and whether more than half of the rows are identical.
#[pyfunction]
fn fit_detector<'py>(
    py: Python<'py>,
    values: TableValues<'py>,
    seed: u64,
    run: Run,
) -> PyResult<(DetectorState<'py>, CalibrationState<'py>, bool)> {
    let table = values.as_table()?;
    let fit = run.run_job(py, |runtime| detector::fit_detector(&table, seed, runtime))?;
    Ok((
        DetectorState::new(py, fit.detector),
        CalibrationState::new(py, fit.calibration),
        fit.mostly_identical,
    ))
}

/// The outlyingness of each row.
#[pyfunction]
fn compute_outlyingness<'py>(
    py: Python<'py>,
    values: TableValues<'py>,
    state: DetectorState<'py>,
    run: Run,
) -> PyResult<Vector<'py>> {
    let (table, detector) = (values.as_table()?, state.to_detector());
    Ok(run.run_job(py, |runtime| detector.compute_outlyingness(&table, runtime))?.into_pyarray(py))
}

/// Each column's fraction of the outlyingness of each row.
#[pyfunction]
fn compute_contributions<'py>(
    py: Python<'py>,
    values: TableValues<'py>,
    state: DetectorState<'py>,
    run: Run,
) -> PyResult<Array<'py>> {
    let (table, detector) = (values.as_table()?, state.to_detector());
    Ok(to_array(py, run.run_job(py, |runtime| detector.compute_contributions(&table, runtime))?))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(fit_detector, module)?)?;
    module.add_function(wrap_pyfunction!(compute_outlyingness, module)?)?;
    module.add_function(wrap_pyfunction!(compute_contributions, module)?)
}
