//! The check of every table, and the linear map behind every `transform`.

use numpy::{PyReadonlyArray1, PyReadonlyArray2};
use pp_numeric::simd;
use pyo3::prelude::*;

use crate::arrays::{Array, TableValues, to_array, to_matrix};
use crate::call::Run;

/// `(values - center) @ directions.T`, or `by_column` its transpose.
#[pyfunction]
fn project<'py>(
    py: Python<'py>,
    values: TableValues<'py>,
    center: PyReadonlyArray1<'py, f64>,
    directions: PyReadonlyArray2<'py, f64>,
    by_column: bool,
    run: Run,
) -> PyResult<Array<'py>> {
    let (table, center, directions) =
        (values.as_table()?, center.as_slice()?, to_matrix(&directions));
    let projected = run.run_job(py, |runtime| match by_column {
        true => table.project_rows_transposed(center, &directions, runtime),
        false => table.project_rows(center, &directions, runtime),
    })?;
    Ok(to_array(py, projected))
}

/// Whether no value is NaN or infinite.
#[pyfunction]
fn all_finite(py: Python<'_>, values: PyReadonlyArray1<'_, f64>) -> PyResult<bool> {
    let values = values.as_slice()?;
    // Taking the GIL back can cost more than a short pass.
    Ok(match values.len() < 1 << 16 {
        true => simd::all_finite(values),
        false => py.detach(|| simd::all_finite(values)),
    })
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(all_finite, module)?)?;
    module.add_function(wrap_pyfunction!(project, module)?)
}
