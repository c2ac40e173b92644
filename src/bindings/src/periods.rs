//! Periodograms and period search.

use numpy::{IntoPyArray, PyReadonlyArray1};
use pp_numeric::Matrix;
use pp_periods::{
    self as periods, FrequencyRange, Hypothesis, Method, NullModel, Observations, Options,
};
use pyo3::prelude::*;

use crate::arrays::{Array, Vector, to_array};
use crate::call::{Run, parse_option, to_python_error};
use crate::smooth::SmootherOptions;

type Column<'py> = PyReadonlyArray1<'py, f64>;

/// The attributes of `projpursuit._input.times.Series`.
#[derive(FromPyObject)]
struct Series<'py> {
    time: Column<'py>,
    value: Column<'py>,
    error: Option<Column<'py>>,
    band: Option<PyReadonlyArray1<'py, usize>>,
}

impl Series<'_> {
    fn as_observations(&self) -> PyResult<Observations<'_>> {
        Ok(Observations {
            time: self.time.as_slice()?,
            value: self.value.as_slice()?,
            error: self.error.as_ref().map(|error| error.as_slice()).transpose()?,
            band: self.band.as_ref().map(|band| band.as_slice()).transpose()?,
        })
    }
}

#[derive(IntoPyObject)]
struct Component<'py> {
    period: f64,
    period_error: f64,
    alternatives: Vec<f64>,
    amplitude: f64,
    phase: f64,
    is_known: bool,
    terms: Array<'py>,
    variance_explained: f64,
    parameter_count: f64,
    spectrum: Array<'py>,
}

#[derive(IntoPyObject)]
struct Periods<'py> {
    components: Vec<Component<'py>>,
    trend: Vec<Vec<f64>>,
    epoch: f64,
    baseline: f64,
    frequency_range: (f64, f64),
    is_constant: bool,
    converged: bool,
}

/// The attributes of `projpursuit.periods._options.SearchOptions`.
#[derive(FromPyObject)]
struct SearchOptions {
    min_period: Option<f64>,
    max_period: Option<f64>,
    component_count: Option<usize>,
    known_periods: Vec<f64>,
    trend_degree: Option<usize>,
    binary: Option<bool>,
    significance: bool,
}

impl SearchOptions {
    fn as_options(&self) -> Options<'_> {
        Options {
            known_periods: &self.known_periods,
            min_period: self.min_period,
            max_period: self.max_period,
            component_count: self.component_count,
            trend_degree: self.trend_degree,
            binary: self.binary,
            significance: self.significance,
        }
    }
}

/// A component of one group, with the column names of the result.
#[derive(IntoPyObject)]
struct GroupComponent {
    period: f64,
    period_error: f64,
    variance_explained: f64,
    n_harmonics: usize,
    alternatives: Vec<f64>,
    amplitude: f64,
    phase: f64,
    p_value: Option<f64>,
}

/// The result for one group.
#[derive(IntoPyObject, Default)]
struct GroupResult {
    components: Vec<GroupComponent>,
    min_period: Option<f64>,
    converged: Option<bool>,
    is_constant: bool,
    n_missing: usize,
    failure: Option<String>,
}

/// A smoother, or a method's name with its number of bins or harmonics.
#[derive(FromPyObject)]
enum MethodArgument {
    Named(String, usize),
    Smoother(SmootherOptions),
}

/// Computes the power at each frequency.
#[pyfunction]
fn compute_periodogram<'py>(
    py: Python<'py>,
    series: Series<'py>,
    frequencies: Column<'py>,
    method: MethodArgument,
    run: Run,
) -> PyResult<Vector<'py>> {
    let (data, frequencies) = (series.as_observations()?, frequencies.as_slice()?);
    let method = match method {
        MethodArgument::Named(name, size) => parse_option(
            &name,
            [("fold", Method::Fold(size)), ("sinusoid", Method::Sinusoid(size))],
        )?,
        MethodArgument::Smoother(options) => Method::Smoother(options.to_smoother()?),
    };
    let power = run.run_job(py, |runtime| {
        periods::compute_periodogram(
            data.time,
            data.value,
            data.error,
            frequencies,
            method,
            runtime,
        )
    })?;
    Ok(power.into_pyarray(py))
}

/// Computes the lowest and highest frequency of a search, and the baseline.
#[pyfunction]
fn compute_search_range(
    time: Column<'_>,
    min_period: Option<f64>,
    max_period: Option<f64>,
) -> PyResult<(f64, f64, f64)> {
    let (range, baseline) = periods::compute_search_range(time.as_slice()?, min_period, max_period)
        .map_err(to_python_error)?;
    Ok((range.low, range.high, baseline))
}

/// Finds the periodic components of a series.
#[pyfunction]
fn find_periods<'py>(
    py: Python<'py>,
    series: Series<'py>,
    options: SearchOptions,
    run: Run,
) -> PyResult<Periods<'py>> {
    let (data, options) = (series.as_observations()?, options.as_options());
    let result = run.run_job(py, |runtime| periods::find_periods(data, options, runtime))?;
    let components = result.components.into_iter().map(|component| {
        let terms = &component.terms;
        let width = 2 * terms.iter().map(Vec::len).max().unwrap_or(0);
        let get_padded_term =
            |band: usize, index| *terms[band].as_flattened().get(index).unwrap_or(&0.0);
        Component {
            period: component.period,
            period_error: component.period_error,
            amplitude: component.amplitude,
            phase: component.phase,
            is_known: component.is_known,
            terms: to_array(py, Matrix::from_fn(terms.len(), width, get_padded_term)),
            alternatives: component.alternatives,
            variance_explained: component.variance_explained,
            parameter_count: component.parameter_count,
            spectrum: to_array(py, Matrix::from_rows(2, &component.spectrum)),
        }
    });
    Ok(Periods {
        components: components.collect(),
        trend: result.trend,
        epoch: result.epoch,
        baseline: result.baseline,
        frequency_range: (result.range.low, result.range.high),
        is_constant: result.is_constant,
        converged: result.converged,
    })
}

/// Finds the components of consecutive groups of `group_lengths` rows.
#[pyfunction]
fn find_periods_by_group(
    py: Python<'_>,
    series: Series<'_>,
    group_lengths: PyReadonlyArray1<'_, usize>,
    options: SearchOptions,
    run: Run,
) -> PyResult<Vec<GroupResult>> {
    let (data, group_lengths, options) =
        (series.as_observations()?, group_lengths.as_slice()?, options.as_options());
    let results = run.run_job(py, |runtime| {
        periods::find_periods_by_group(data, group_lengths, options, runtime)
    })?;
    let convert_component = |component: periods::Component| GroupComponent {
        period: component.period,
        period_error: component.period_error,
        variance_explained: component.variance_explained,
        n_harmonics: component.harmonic_count,
        alternatives: component.alternatives,
        amplitude: component.amplitude,
        phase: component.phase,
        p_value: component.p_value,
    };
    let results =
        results.into_iter().map(|periods::GroupResult { missing_count, periods }| match periods {
            Ok(result) => GroupResult {
                components: result.components.into_iter().map(convert_component).collect(),
                min_period: Some(result.range.high.recip()),
                converged: Some(result.converged),
                is_constant: result.is_constant,
                n_missing: missing_count,
                failure: None,
            },
            Err(message) => GroupResult {
                n_missing: missing_count,
                failure: Some(message),
                ..GroupResult::default()
            },
        });
    Ok(results.collect())
}

/// Returns the false-alarm probability of `(frequency, harmonic_count)` in the residuals of the
/// stronger components. `removed` is the trend degree and the parameter count of those components.
#[pyfunction]
fn test_component(
    py: Python<'_>,
    series: Series<'_>,
    component: (f64, usize),
    frequency_range: (f64, f64),
    removed: (usize, f64),
    correlated: bool,
    run: Run,
) -> PyResult<f64> {
    let ((frequency, harmonic_count), (low, high), (trend_degree, removed_parameter_count)) =
        (component, frequency_range, removed);
    let hypothesis = Hypothesis {
        frequency,
        harmonic_count,
        range: FrequencyRange { low, high },
        trend_degree,
        removed_parameter_count,
    };
    let (data, null_model) = (
        series.as_observations()?,
        if correlated { NullModel::Correlated } else { NullModel::White },
    );
    run.run_job(py, |runtime| periods::test_component(data, hypothesis, null_model, runtime))
}

/// Evaluates a Fourier series at phases in cycles. `terms` alternates cosines and sines, from order
/// zero.
#[pyfunction]
fn evaluate_series<'py>(
    py: Python<'py>,
    phase: Column<'py>,
    terms: Column<'py>,
) -> PyResult<Vector<'py>> {
    let (phase, terms) = (phase.as_slice()?, terms.as_slice()?.as_chunks().0);
    Ok(py.detach(|| periods::evaluate_series(phase, 1.0, terms)).into_pyarray(py))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(compute_periodogram, module)?)?;
    module.add_function(wrap_pyfunction!(compute_search_range, module)?)?;
    module.add_function(wrap_pyfunction!(find_periods, module)?)?;
    module.add_function(wrap_pyfunction!(find_periods_by_group, module)?)?;
    module.add_function(wrap_pyfunction!(test_component, module)?)?;
    module.add_function(wrap_pyfunction!(evaluate_series, module)?)
}
