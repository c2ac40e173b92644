//! Fitting and evaluation of sums of ridge terms.

use numpy::{IntoPyArray, PyReadonlyArray1, PyReadonlyArray2};
use pp_numeric::Matrix;
use pp_regression::{
    AlternatingOptions, Backfit, FitOptions, Importances, Loss, Member, Model, Optimizer,
    PartialSums, PathStep, SearchOptions, Source, SumTask, Term, TermCount, TrainingData,
};
use pp_smooth::Spline;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::arrays::{Array, TableValues, Vector, to_array, to_matrix};
use crate::call::{Run, call_python, parse_option};
use crate::smooth::SmootherOptions;

/// The attributes of `projpursuit.regression._options.FitOptions`.
#[derive(FromPyObject)]
struct OptionValues<'py> {
    response_weights: Option<Vec<f64>>,
    directions: Option<PyReadonlyArray2<'py, f64>>,
    monotonic_signs: Option<Vec<i8>>,
    is_logistic: bool,
    tweedie_power: Option<f64>,
    quantile: Option<f64>,
    n_terms: Option<usize>,
    max_terms: usize,
    n_estimators: usize,
    smoother: SmootherOptions,
    optimizer: String,
    backfit: String,
    huber_threshold: Option<f64>,
    converge_every_size: bool,
    target_loss: f64,
    seed: u64,
}

impl OptionValues<'_> {
    fn to_fit_options(&self) -> PyResult<FitOptions> {
        let optimizer = parse_option(
            &self.optimizer,
            [
                ("joint", None),
                ("gauss_newton", Some(Optimizer::GaussNewton)),
                ("rosenbrock", Some(Optimizer::Rosenbrock)),
            ],
        )?;
        let backfit = parse_option(
            &self.backfit,
            [
                ("none", Backfit::None),
                ("functions", Backfit::Functions),
                ("directions", Backfit::Directions),
            ],
        )?;
        let smoother = self.smoother.to_smoother()?;
        let search = SearchOptions {
            loss: match (self.tweedie_power, self.quantile) {
                (Some(power), _) => Loss::Tweedie(power),
                (_, Some(level)) => Loss::Quantile(level),
                _ if self.is_logistic => Loss::Logistic,
                _ => Loss::Squared,
            },
            term_count: self.n_terms.map_or(TermCount::AtMost(self.max_terms), TermCount::Exactly),
            member_count: self.n_estimators,
            converge_every_size: self.converge_every_size,
            target_loss: self.target_loss,
            seed: self.seed,
        };
        let alternating =
            optimizer.map(|optimizer| AlternatingOptions { smoother, optimizer, backfit });
        Ok(FitOptions { search, alternating, huber_threshold: self.huber_threshold })
    }
}

/// The attributes of `projpursuit.regression._results.RidgeSum`.
#[derive(FromPyObject)]
struct RidgeSum<'py> {
    center: PyReadonlyArray1<'py, f64>,
    intercept: PyReadonlyArray1<'py, f64>,
    directions: PyReadonlyArray2<'py, f64>,
    knot_ranges: PyReadonlyArray2<'py, f64>,
    coefficients: PyReadonlyArray2<'py, f64>,
    loadings: PyReadonlyArray2<'py, f64>,
}

impl RidgeSum<'_> {
    fn to_model(&self) -> PyResult<Model> {
        let [directions, knot_ranges, coefficients, loadings] =
            [&self.directions, &self.knot_ranges, &self.coefficients, &self.loadings]
                .map(to_matrix);
        let create_term = |term_index| Term {
            direction: directions.row(term_index).to_vec(),
            ridge: Spline {
                low: knot_ranges[(term_index, 0)],
                high: knot_ranges[(term_index, 1)],
                coefficients: coefficients.row(term_index).to_vec(),
            },
            loadings: loadings.row(term_index).to_vec(),
        };
        let terms = (0..directions.row_count()).map(create_term).collect();
        Ok(Model { intercept: self.intercept.as_slice()?.to_vec(), terms })
    }
}

/// A member as arrays. The terms of the path's models are concatenated, smallest model first.
#[derive(IntoPyObject)]
struct MemberArrays<'py> {
    term_count: usize,
    round_count: usize,
    converged: bool,
    intercepts: Array<'py>,
    directions: Array<'py>,
    knot_ranges: Array<'py>,
    coefficients: Array<'py>,
    loadings: Array<'py>,
    training_losses: Vector<'py>,
    held_out_losses: Vector<'py>,
    term_importances: Vector<'py>,
    column_importances: Vector<'py>,
}

impl<'py> MemberArrays<'py> {
    fn new(
        py: Python<'py>,
        member: &Member,
        importances: Importances,
        column_count: usize,
    ) -> Self {
        let (path, output_count) = (&member.path, member.model().output_count());
        let iter_terms = || path.iter().flat_map(|step| &step.model.terms);
        let spline_size = iter_terms().next().map_or(4, |term| term.ridge.coefficients.len());
        let stack_terms = |width, row: fn(&Term) -> &[f64]| {
            to_array(py, Matrix::from_rows(width, iter_terms().map(row)))
        };
        let collect_steps = |value: fn(&PathStep) -> f64| {
            path.iter().map(value).collect::<Vec<_>>().into_pyarray(py)
        };
        Self {
            term_count: member.term_count,
            round_count: member.convergence.round_count,
            converged: member.convergence.converged,
            intercepts: to_array(
                py,
                Matrix::from_rows(output_count, path.iter().map(|step| &step.model.intercept)),
            ),
            directions: stack_terms(column_count, |term| &term.direction),
            knot_ranges: to_array(
                py,
                Matrix::from_rows(2, iter_terms().map(|term| [term.ridge.low, term.ridge.high])),
            ),
            coefficients: stack_terms(spline_size, |term| &term.ridge.coefficients),
            loadings: stack_terms(output_count, |term| &term.loadings),
            training_losses: collect_steps(|step| step.training_loss),
            held_out_losses: collect_steps(|step| step.held_out_loss.unwrap_or(f64::NAN)),
            term_importances: importances.terms.into_pyarray(py),
            column_importances: importances.columns.into_pyarray(py),
        }
    }
}

/// Serializes a task or its result, for transfer between processes.
fn encode_message(message: &impl Serialize) -> Vec<u8> {
    postcard::to_vec(message).expect("messages hold only numbers")
}

fn decode_message<T: DeserializeOwned>(bytes: &[u8]) -> PyResult<T> {
    postcard::from_bytes(bytes).map_err(|_| {
        PyValueError::new_err(
            "cannot decode a worker's message; install the same projpursuit on all workers",
        )
    })
}

/// Returns the columns' centers and scales, and the members. If the rows are a sample, `source` is
/// the row count of the whole table and a function that runs a task on it. `row_values` are the
/// weights and the group indices.
#[pyfunction]
fn fit_models<'py>(
    py: Python<'py>,
    x: TableValues<'py>,
    y: TableValues<'py>,
    row_values: (Option<PyReadonlyArray1<'py, f64>>, Option<PyReadonlyArray1<'py, i64>>),
    source: Option<(usize, Py<PyAny>)>,
    option_values: OptionValues<'py>,
    run: Run,
) -> PyResult<(Vector<'py>, Vector<'py>, Vec<MemberArrays<'py>>)> {
    let (x, y, options) = (&x.as_table()?, &y.as_table()?, option_values.to_fit_options()?);
    let weights = row_values.0.as_ref().map(|weights| weights.as_slice()).transpose()?;
    let groups = row_values.1.as_ref().map(|groups| groups.as_slice()).transpose()?;
    let (response_weights, directions) = (
        option_values.response_weights.as_deref(),
        option_values.directions.as_ref().map(to_matrix),
    );
    let source = source.as_ref().map(|(row_count, run_task)| {
        let call = |py: Python<'_>, task: Vec<u8>| {
            decode_message(run_task.bind(py).call1((task,))?.extract()?)
        };
        (*row_count, move |task: &SumTask| call_python(|py| call(py, encode_message(task))))
    });
    let source =
        source.as_ref().map(|(row_count, run_task)| Source { row_count: *row_count, run_task });
    let data = TrainingData {
        x,
        y,
        weights,
        response_weights,
        directions: directions.as_ref(),
        groups,
        monotonic_signs: option_values.monotonic_signs.as_deref(),
    };
    let result =
        run.run_job(py, |runtime| pp_regression::fit_models(data, source, options, runtime))?;
    let members = (result.members.into_iter())
        .map(|(member, importances)| MemberArrays::new(py, &member, importances, x.column_count()))
        .collect();
    Ok((result.scaling.center.into_pyarray(py), result.scaling.scale.into_pyarray(py), members))
}

/// Runs a task on the partition that starts at `first_row`, and returns its encoded sums.
#[pyfunction]
fn sum_partition<'py>(
    py: Python<'py>,
    task: &[u8],
    first_row: usize,
    x: TableValues<'py>,
    y: TableValues<'py>,
    weights: Option<PyReadonlyArray1<'py, f64>>,
    run: Run,
) -> PyResult<Vec<u8>> {
    let (task, x, y): (SumTask, _, _) = (decode_message(task)?, x.as_table()?, y.as_table()?);
    let weights = weights.as_ref().map(|weights| weights.as_slice()).transpose()?;
    Ok(encode_message(
        &run.run_job(py, |runtime| task.sum_partition(first_row, &x, &y, weights, runtime))?,
    ))
}

/// Merges the encoded sums of two disjoint sets of rows.
#[pyfunction]
fn merge_sums(first: &[u8], second: &[u8]) -> PyResult<Vec<u8>> {
    Ok(encode_message(&PartialSums::merge(decode_message(first)?, decode_message(second)?)))
}

/// The outputs of `ridge_sum`, `rows x outputs`.
#[pyfunction]
fn predict_outputs<'py>(
    py: Python<'py>,
    x: TableValues<'py>,
    ridge_sum: RidgeSum<'py>,
    run: Run,
) -> PyResult<Array<'py>> {
    let (table, center, model) =
        (x.as_table()?, ridge_sum.center.as_slice()?, ridge_sum.to_model()?);
    Ok(to_array(py, run.run_job(py, |runtime| model.predict(&table, center, runtime))?))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(fit_models, module)?)?;
    module.add_function(wrap_pyfunction!(sum_partition, module)?)?;
    module.add_function(wrap_pyfunction!(merge_sums, module)?)?;
    module.add_function(wrap_pyfunction!(predict_outputs, module)?)
}
