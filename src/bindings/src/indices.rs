//! Projection indices: the built-in ones by name, and Python callables.

use std::collections::HashMap;

use numpy::{PyReadonlyArray1, PyReadonlyArray2};
use pp_index::{Context, Index, Invariance, Parameters, Properties};
use pp_numeric::Matrix;
use pyo3::prelude::*;

use crate::arrays::{Array, to_array, to_matrix};
use crate::call::{Run, call_python, to_python_error};

/// The attributes of `projpursuit.indices._base.IndexSpec`.
#[derive(FromPyObject)]
pub struct IndexSpec<'py> {
    name: String,
    parameters: HashMap<String, f64>,
    labels: Option<PyReadonlyArray1<'py, i64>>,
    function: Option<Py<PyAny>>,
    per_axis: bool,
}

impl IndexSpec<'_> {
    /// Builds the specified index.
    pub fn build_index(self) -> PyResult<Box<dyn Index>> {
        if let Some(function) = self.function {
            let max_joint_axes = if self.per_axis { 1 } else { usize::MAX };
            return Ok(Box::new(PythonIndex { function, max_joint_axes }));
        }
        let labels =
            self.labels.map(|codes| codes.as_array().iter().map(|&code| code as usize).collect());
        pp_index::create_index(&self.name, &Parameters { values: self.parameters, labels })
            .map_err(to_python_error)
    }
}

/// A Python function from a view, with one axis in each row, to a float.
struct PythonIndex {
    function: Py<PyAny>,
    max_joint_axes: usize,
}

impl Index for PythonIndex {
    fn properties(&self) -> Properties {
        Properties {
            invariance: Invariance::Unknown,
            max_joint_axes: self.max_joint_axes,
            rotation_invariant: false,
            differentiable: false,
        }
    }

    fn evaluate(
        &self,
        view: &Matrix,
        _: Option<&mut Matrix>,
        _: Context<'_>,
    ) -> pp_numeric::Result<f64> {
        call_python(|py| self.function.call1(py, (to_array(py, view.clone()),))?.extract(py))
    }
}

/// The names of the built-in indices.
#[pyfunction]
fn list_names() -> Vec<&'static str> {
    pp_index::NAMES.to_vec()
}

/// The invariance class, maximum joint axes, rotation invariance and differentiability of an index.
#[pyfunction]
fn get_properties(index: IndexSpec<'_>) -> PyResult<(&'static str, usize, bool, bool)> {
    let properties = index.build_index()?.properties();
    let invariance = match properties.invariance {
        Invariance::Affine => "affine",
        Invariance::Location => "location",
        Invariance::Unknown => "unknown",
    };
    Ok((
        invariance,
        properties.max_joint_axes,
        properties.rotation_invariant,
        properties.differentiable,
    ))
}

/// The index of a view with one axis in each row, and its gradient if `with_gradient` is set.
#[pyfunction]
fn evaluate_index<'py>(
    py: Python<'py>,
    index: IndexSpec<'py>,
    view: PyReadonlyArray2<'py, f64>,
    with_gradient: bool,
    run: Run,
) -> PyResult<(f64, Option<Array<'py>>)> {
    let (index, view) = (index.build_index()?, to_matrix(&view));
    let mut gradient = with_gradient.then(|| Matrix::zeros(view.row_count(), view.column_count()));
    let value = run.run_job(py, |runtime| {
        pp_index::evaluate_standalone(&*index, &view, gradient.as_mut(), runtime)
    })?;
    Ok((value, gradient.map(|gradient| to_array(py, gradient))))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(list_names, module)?)?;
    module.add_function(wrap_pyfunction!(get_properties, module)?)?;
    module.add_function(wrap_pyfunction!(evaluate_index, module)?)
}
