//! Tours.

use numpy::{IntoPyArray, PyReadonlyArray2};
use pp_explore::tour::{self, Route};
use pyo3::prelude::*;

use crate::arrays::{Array, TableValues, Vector, to_array, to_matrix};
use crate::call::Run;
use crate::explore::{Rank, SearchSettings};
use crate::indices::IndexSpec;

#[derive(IntoPyObject)]
struct Tour<'py> {
    center: Vector<'py>,
    scale: Vector<'py>,
    frames: Array<'py>,
    keyframe_indices: Vec<usize>,
    index_values: Vector<'py>,
    rank: Rank,
    outlier_count: usize,
}

fn build_tour<'py>(
    py: Python<'py>,
    values: TableValues<'py>,
    route: Route<'_>,
    settings: SearchSettings,
    max_step: f64,
    run: Run,
) -> PyResult<Tour<'py>> {
    let (table, options) = (values.as_table()?, settings.into_options()?);
    let tour =
        run.run_job(py, |runtime| tour::build_tour(&table, &route, options, max_step, runtime))?;
    Ok(Tour {
        center: tour.center.into_pyarray(py),
        scale: tour.scale.into_pyarray(py),
        frames: to_array(py, tour.frames),
        keyframe_indices: tour.keyframe_indices,
        index_values: tour.index_values.into_pyarray(py),
        rank: tour.rank.into(),
        outlier_count: tour.outlier_count,
    })
}

/// Builds a tour through `view_count` random planes.
#[pyfunction]
fn build_grand_tour<'py>(
    values: TableValues<'py>,
    view_count: usize,
    keep_correlations: bool,
    settings: SearchSettings,
    max_step: f64,
    run: Run,
    py: Python<'py>,
) -> PyResult<Tour<'py>> {
    build_tour(py, values, Route::Grand { view_count, keep_correlations }, settings, max_step, run)
}

/// Builds a tour through the views in `bases`.
#[pyfunction]
fn build_planned_tour<'py>(
    values: TableValues<'py>,
    bases: Vec<PyReadonlyArray2<'py, f64>>,
    settings: SearchSettings,
    max_step: f64,
    run: Run,
    py: Python<'py>,
) -> PyResult<Tour<'py>> {
    build_tour(
        py,
        values,
        Route::Between(bases.iter().map(to_matrix).collect()),
        settings,
        max_step,
        run,
    )
}

/// Builds a tour of the optimizer's iterates from `start` or, if that is `None`, to the best view.
#[pyfunction]
fn build_guided_tour<'py>(
    values: TableValues<'py>,
    index: IndexSpec<'py>,
    start: Option<PyReadonlyArray2<'py, f64>>,
    settings: SearchSettings,
    max_step: f64,
    run: Run,
    py: Python<'py>,
) -> PyResult<Tour<'py>> {
    let (index, start) = (index.build_index()?, start.as_ref().map(to_matrix));
    build_tour(py, values, Route::Guided { index: &*index, start }, settings, max_step, run)
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(build_grand_tour, module)?)?;
    module.add_function(wrap_pyfunction!(build_planned_tour, module)?)?;
    module.add_function(wrap_pyfunction!(build_guided_tour, module)?)
}
