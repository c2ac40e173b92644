//! Projections of an image, and reconstruction from them. Sinograms have a column for each angle.

use numpy::{IntoPyArray, PyReadonlyArray2};
use pp_tomography::{Calibration, Method, Options, StopReason};
use pyo3::prelude::*;

use crate::arrays::{Array, TableValues, Vector, to_array, to_matrix};
use crate::call::{Run, parse_option};

/// Returns the sinogram of a square image.
#[pyfunction]
fn project<'py>(
    py: Python<'py>,
    image: PyReadonlyArray2<'py, f64>,
    angles: Vec<f64>,
    bin_count: usize,
    run: Run,
) -> PyResult<Array<'py>> {
    let image = to_matrix(&image);
    let sinogram = run.run_job(py, |runtime| {
        Ok(pp_tomography::project(&image, &angles, bin_count, runtime)?.transposed())
    })?;
    Ok(to_array(py, sinogram))
}

/// Applies the adjoint of `project`.
#[pyfunction]
fn back_project<'py>(
    py: Python<'py>,
    sinogram: TableValues<'py>,
    angles: Vec<f64>,
    size: usize,
    run: Run,
) -> PyResult<Array<'py>> {
    let table = sinogram.as_table()?;
    let image = run.run_job(py, |runtime| {
        pp_tomography::back_project(&table.read_block(0..table.row_count()), &angles, size, runtime)
    })?;
    Ok(to_array(py, image))
}

#[derive(IntoPyObject)]
struct Reconstruction<'py> {
    image: Array<'py>,
    residuals: Vector<'py>,
    stop_reason: &'static str,
    center: f64,
    noise_level: f64,
    dead_bins: Vec<usize>,
    is_truncated: bool,
}

/// Reconstructs an image. A ray that is NaN or has weight 0 is missing.
#[pyfunction]
#[pyo3(signature = (sinogram, weights, angles, run, *, method, bounds, size, circle, center, noise_level, relaxation, tolerance, max_sweeps))]
#[expect(clippy::too_many_arguments, reason = "they are keywords in Python")]
fn reconstruct<'py>(
    py: Python<'py>,
    sinogram: TableValues<'py>,
    weights: Option<TableValues<'py>>,
    angles: Vec<f64>,
    run: Run,
    method: &str,
    bounds: (f64, f64),
    size: usize,
    circle: bool,
    center: Option<f64>,
    noise_level: Option<f64>,
    relaxation: Option<f64>,
    tolerance: f64,
    max_sweeps: usize,
) -> PyResult<Reconstruction<'py>> {
    let method = parse_option(
        method,
        [
            ("additive", Method::Additive { min: bounds.0, max: bounds.1 }),
            ("multiplicative", Method::Multiplicative),
        ],
    )?;
    let (table, options) = (
        sinogram.as_table()?,
        Options { method, size, circle, center, noise_level, relaxation, tolerance, max_sweeps },
    );
    let weights = weights.as_ref().map(TableValues::as_table).transpose()?;
    let result = run.run_job(py, |runtime| {
        pp_tomography::reconstruct(
            &table.read_block(0..table.row_count()),
            weights.as_ref().map(|weights| weights.read_block(0..weights.row_count())).as_ref(),
            &angles,
            options,
            runtime,
        )
    })?;
    let stop_reason = match result.stop_reason {
        StopReason::Matched => "matched",
        StopReason::Stalled => "stalled",
        StopReason::SweepLimit => "sweep_limit",
    };
    let Calibration { center, noise_level, dead_bins, is_truncated } = result.calibration;
    Ok(Reconstruction {
        image: to_array(py, result.image),
        residuals: result.residuals.into_pyarray(py),
        stop_reason,
        center,
        noise_level,
        dead_bins,
        is_truncated,
    })
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(project, module)?)?;
    module.add_function(wrap_pyfunction!(back_project, module)?)?;
    module.add_function(wrap_pyfunction!(reconstruct, module)?)
}
