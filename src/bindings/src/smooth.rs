//! Scatterplot smoothers.

use numpy::{IntoPyArray, PyReadonlyArray1};
use pp_smooth::{Curve, Scatterplot, Smoother, Spline, SplineFit, TailPoints};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::arrays::Vector;
use crate::call::Run;

/// The attributes of `projpursuit.smooth._options.Smoother`.
#[derive(FromPyObject)]
pub struct SmootherOptions {
    name: String,
    span: Option<f64>,
    bass: f64,
    df: Option<f64>,
}

impl SmootherOptions {
    pub fn to_smoother(&self) -> PyResult<Smoother> {
        Ok(match (self.name.as_str(), self.span) {
            ("running_median", Some(span)) => Smoother::RunningMedian { span },
            ("running_lines", Some(span)) => Smoother::RunningLines { span },
            ("supersmoother", span) => Smoother::Supersmoother { span, bass: self.bass },
            ("friedman_stuetzle", _) => Smoother::FriedmanStuetzle,
            ("spline", _) => Smoother::Spline { df: self.df },
            (name, _) => return Err(PyValueError::new_err(format!("unknown smoother {name:?}"))),
        })
    }
}

/// A spline's first knot, last knot, coefficients, tail points, quantiles and degrees of freedom.
type SplineParts<'py> = (f64, f64, Vector<'py>, (TailPoint, TailPoint), Option<Vector<'py>>, f64);
type TailPoint = Option<(f64, f64)>;

/// Returns the distinct x, the curve at those x, the fitted value of each row, and the spline if
/// the smoother is one.
#[pyfunction]
fn fit_smoother<'py>(
    py: Python<'py>,
    x: PyReadonlyArray1<'py, f64>,
    y: PyReadonlyArray1<'py, f64>,
    weights: Option<PyReadonlyArray1<'py, f64>>,
    period: Option<f64>,
    options: SmootherOptions,
    run: Run,
) -> PyResult<(Vector<'py>, Vector<'py>, Vector<'py>, Option<SplineParts<'py>>)> {
    let (x, y, smoother) = (x.as_slice()?, y.as_slice()?, options.to_smoother()?);
    let is_automatic = smoother == Smoother::Spline { df: None };
    let smoother = if is_automatic { Smoother::AdaptiveSpline } else { smoother };
    let weights = weights.as_ref().map(|weights| weights.as_slice()).transpose()?;
    let (fit, distinct_x) = run.run_job(py, |runtime| {
        let scatterplot = Scatterplot::new(x, y, weights, period)?;
        Ok((smoother.smooth_scatterplot(&scatterplot, runtime)?, scatterplot.into_distinct_x()))
    })?;
    let spline = (fit.spline).map(|SplineFit { spline, tail_points, df }| {
        let quantiles = fit.quantiles.map(|quantiles| quantiles.into_pyarray(py));
        (
            spline.low,
            spline.high,
            spline.coefficients.into_pyarray(py),
            tail_points.into(),
            quantiles,
            df,
        )
    });
    let [distinct_x, values, fitted] =
        [distinct_x, fit.values, fit.fitted].map(|values| values.into_pyarray(py));
    Ok((distinct_x, values, fitted, spline))
}

/// Applies `map` in parallel to chunks of a copy of `queries`.
fn map_in_chunks<'py>(
    queries: &PyReadonlyArray1<'py, f64>,
    run: Run,
    map: impl Fn(&mut [f64]) + Sync,
) -> PyResult<Vector<'py>> {
    const CHUNK_SIZE: usize = 32_768;
    let mut values = queries.as_slice()?.to_vec();
    run.run_job(queries.py(), |runtime| {
        runtime.map_items(values.chunks_mut(CHUNK_SIZE), 3.0 * CHUNK_SIZE as f64, |_, chunk| {
            map(chunk);
            Ok(())
        })
    })?;
    Ok(values.into_pyarray(queries.py()))
}

/// Evaluates the polyline through `x` and `y` at `queries`.
#[pyfunction]
fn evaluate_polyline<'py>(
    x: PyReadonlyArray1<'py, f64>,
    y: PyReadonlyArray1<'py, f64>,
    period: Option<f64>,
    queries: PyReadonlyArray1<'py, f64>,
    run: Run,
) -> PyResult<Vector<'py>> {
    let curve = Curve::Polyline { x: x.as_slice()?, y: y.as_slice()? };
    map_in_chunks(&queries, run, |chunk| curve.evaluate(period, chunk))
}

/// Evaluates a spline at `queries`.
#[pyfunction]
#[pyo3(signature = (low, high, coefficients, period, queries, run, tail_points=None))]
fn evaluate_spline<'py>(
    low: f64,
    high: f64,
    coefficients: Vec<f64>,
    period: Option<f64>,
    queries: PyReadonlyArray1<'py, f64>,
    run: Run,
    tail_points: Option<TailPoints>,
) -> PyResult<Vector<'py>> {
    let spline = Spline { low, high, coefficients };
    let curve = Curve::Spline(&spline, tail_points.unwrap_or_default());
    map_in_chunks(&queries, run, |chunk| curve.evaluate(period, chunk))
}

/// Evaluates the derivative of a spline at `queries`.
#[pyfunction]
fn evaluate_spline_derivative<'py>(
    low: f64,
    high: f64,
    coefficients: Vec<f64>,
    queries: PyReadonlyArray1<'py, f64>,
    run: Run,
) -> PyResult<Vector<'py>> {
    let spline = Spline { low, high, coefficients };
    map_in_chunks(&queries, run, |chunk| spline.evaluate_derivative(chunk))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(fit_smoother, module)?)?;
    module.add_function(wrap_pyfunction!(evaluate_polyline, module)?)?;
    module.add_function(wrap_pyfunction!(evaluate_spline, module)?)?;
    module.add_function(wrap_pyfunction!(evaluate_spline_derivative, module)?)
}
