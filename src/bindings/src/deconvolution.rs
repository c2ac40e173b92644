//! Minimum entropy deconvolution.

use numpy::{IntoPyArray, PyReadonlyArray1, PyReadonlyArray3, PyUntypedArrayMethods};
use pp_deconvolution::{Layout, NoiseTest, Options};
use pyo3::prelude::*;

use crate::arrays::Vector;
use crate::call::Run;
use crate::indices::IndexSpec;

#[derive(IntoPyObject)]
struct Deconvolution<'py> {
    filter: Vector<'py>,
    centers: Vector<'py>,
    output: Vector<'py>,
    wavelet: Vector<'py>,
    delay: [usize; 2],
    input_index_value: f64,
    index_value: f64,
    input_kurtosis: f64,
    kurtosis: f64,
    rate: Option<f64>,
    is_rate_targeted: bool,
    outliers: Vec<usize>,
    window_count: usize,
    converged: bool,
}

/// The attributes of Python's `SearchSpec`.
#[derive(FromPyObject)]
struct SearchSpec<'py> {
    stack_shape: [usize; 3],
    filter_shape: [usize; 2],
    window_count: usize,
    index: IndexSpec<'py>,
}

/// `stack_shape` is the number of channels, then the rows and columns of each.
fn create_layout(stack_shape: &[usize], filter_shape: [usize; 2]) -> Layout {
    let signal_shape = [stack_shape[1], stack_shape[2]];
    Layout { channel_count: stack_shape[0], signal_shape, filter_shape }
}

/// Fits one filter to a stack of signals.
#[pyfunction]
fn deconvolve<'py>(
    signals: PyReadonlyArray3<'py, f64>,
    filter_shape: [usize; 2],
    index: IndexSpec<'py>,
    period_range: Option<[f64; 2]>,
    robust: bool,
    run: Run,
) -> PyResult<Deconvolution<'py>> {
    let (py, values, index) = (signals.py(), signals.as_slice()?, index.build_index()?);
    let layout = create_layout(signals.shape(), filter_shape);
    let options = Options { index: &*index, period_range, robust };
    let result =
        run.run_job(py, |runtime| pp_deconvolution::deconvolve(values, layout, options, runtime))?;
    Ok(Deconvolution {
        filter: result.filter.into_pyarray(py),
        centers: result.centers.into_pyarray(py),
        output: result.output.into_pyarray(py),
        wavelet: result.wavelet.into_pyarray(py),
        delay: result.delay,
        input_index_value: result.input_index_value,
        index_value: result.index_value,
        input_kurtosis: result.input_kurtosis,
        kurtosis: result.kurtosis,
        rate: result.rate,
        is_rate_targeted: result.is_rate_targeted,
        outliers: result.outliers,
        window_count: result.window_count,
        converged: result.converged,
    })
}

/// Returns the p-value of `observed`, and the index that the search reaches on each normal signal.
#[pyfunction]
fn run_noise_test<'py>(
    py: Python<'py>,
    search: SearchSpec<'py>,
    observed: f64,
    replicate_count: usize,
    seed: u64,
    run: Run,
) -> PyResult<(f64, Vector<'py>)> {
    let index = search.index.build_index()?;
    let layout = create_layout(&search.stack_shape, search.filter_shape);
    let test = NoiseTest { layout, window_count: search.window_count, index: &*index };
    let result =
        run.run_job(py, |runtime| test.run_replicates(observed, replicate_count, seed, runtime))?;
    Ok((result.p_value, result.null_values.into_pyarray(py)))
}

/// Returns the valid convolution of each signal in a stack, flattened.
#[pyfunction]
fn convolve<'py>(
    signals: PyReadonlyArray3<'py, f64>,
    filter_shape: [usize; 2],
    filter: PyReadonlyArray1<'py, f64>,
    run: Run,
) -> PyResult<Vector<'py>> {
    let (py, values, filter) = (signals.py(), signals.as_slice()?, filter.as_slice()?);
    let layout = create_layout(signals.shape(), filter_shape);
    let output =
        run.run_job(py, |runtime| pp_deconvolution::convolve(values, layout, filter, runtime))?;
    Ok(output.into_pyarray(py))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(deconvolve, module)?)?;
    module.add_function(wrap_pyfunction!(run_noise_test, module)?)?;
    module.add_function(wrap_pyfunction!(convolve, module)?)
}
