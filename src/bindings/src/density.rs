//! Density estimation and approximation.

use numpy::{IntoPyArray, PyArray1, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2};
use pp_density::{
    BoundMap, Component, Curve, DensityOptions, FactorVariant, Member, Method, Mixture, ModelForm,
    RadialMap, StartDensity, Term,
};
use pp_numeric::Matrix;
use pp_numeric::whitening::Whitening;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::arrays::{Array, TableValues, Vector, to_array, to_matrix};
use crate::call::{Run, call_python, parse_option};

const START_DENSITIES: [(&str, StartDensity); 2] =
    [("normal", StartDensity::Normal), ("t", StartDensity::Student)];

/// A [`BoundMap`], as a dictionary.
#[derive(IntoPyObject, FromPyObject)]
#[pyo3(from_item_all)]
struct BoundState {
    column: usize,
    edge: f64,
    softness: f64,
    anchor: f64,
    min_position: f64,
}

impl BoundState {
    fn new(BoundMap { column, edge, softness, anchor, min_position }: BoundMap) -> Self {
        Self { column, edge, softness, anchor, min_position }
    }

    fn to_map(&self) -> BoundMap {
        let Self { column, edge, softness, anchor, min_position } = *self;
        BoundMap { column, edge, softness, anchor, min_position }
    }
}

/// A [`Component`], as a dictionary.
#[derive(IntoPyObject, FromPyObject)]
#[pyo3(from_item_all)]
struct ComponentState<'py> {
    weight: f64,
    mean: Vector<'py>,
    whitening: Array<'py>,
}

impl<'py> ComponentState<'py> {
    fn new(py: Python<'py>, Component { weight, whitening }: Component) -> Self {
        let mean = whitening.center.into_pyarray(py);
        Self { weight, mean, whitening: to_array(py, whitening.weights) }
    }

    fn to_component(&self) -> PyResult<Component> {
        let (center, weights) = (self.mean.to_vec()?, to_matrix(&self.whitening.readonly()));
        Ok(Component { weight: self.weight, whitening: Whitening { center, weights } })
    }
}

/// A member as a dictionary of arrays. The curves' coefficients are concatenated.
///
/// Maps have a `radial_map`. Factors have a `start` and `log_integrals`.
#[derive(IntoPyObject, FromPyObject)]
#[pyo3(from_item_all)]
struct MemberState<'py> {
    bound_maps: Option<Vec<BoundState>>,
    mixture: Option<Vec<ComponentState<'py>>>,
    center: Vector<'py>,
    scale: Vector<'py>,
    whitening: Array<'py>,
    directions: Array<'py>,
    curve_origins: Vector<'py>,
    curve_steps: Vector<'py>,
    curve_lengths: Bound<'py, PyArray1<i64>>,
    curve_coefficients: Vector<'py>,
    radial_map: Option<Vector<'py>>,
    start: Option<String>,
    log_integrals: Option<Vector<'py>>,
}

impl<'py> MemberState<'py> {
    fn new(py: Python<'py>, member: Member) -> Self {
        let curves = member.terms.iter().map(|term| &term.curve);
        let directions = member.terms.iter().map(|term| &term.direction);
        let (radial_map, start, log_integrals) = match member.form {
            ModelForm::Maps(map) => (Some(vec![map.contraction, map.scale]), None, None),
            ModelForm::Factors { start, log_integrals } => {
                (None, START_DENSITIES.iter().find(|entry| entry.1 == start), Some(log_integrals))
            }
        };
        let bound_maps: Vec<_> = member.bound_maps.into_iter().map(BoundState::new).collect();
        Self {
            bound_maps: (!bound_maps.is_empty()).then_some(bound_maps),
            mixture: member.mixture.map(|Mixture { components }| {
                components.into_iter().map(|component| ComponentState::new(py, component)).collect()
            }),
            center: member.center.into_pyarray(py),
            scale: member.scale.into_pyarray(py),
            whitening: to_array(py, member.whitening),
            directions: to_array(py, Matrix::from_rows(member.rank, directions)),
            curve_origins: PyArray1::from_iter(py, curves.clone().map(|curve| curve.origin)),
            curve_steps: PyArray1::from_iter(py, curves.clone().map(|curve| curve.step)),
            curve_lengths: PyArray1::from_iter(
                py,
                curves.clone().map(|curve| curve.coefficients.len() as i64),
            ),
            curve_coefficients: PyArray1::from_iter(
                py,
                curves.flat_map(|curve| curve.coefficients.iter().copied()),
            ),
            radial_map: radial_map.map(|values| values.into_pyarray(py)),
            start: start.map(|entry| entry.0.into()),
            log_integrals: log_integrals.map(|values| values.into_pyarray(py)),
        }
    }

    fn to_member(&self) -> PyResult<Member> {
        let directions = to_matrix(&self.directions.readonly());
        let terms = (directions.iter_rows().zip(self.to_curves()?))
            .map(|(direction, curve)| Term { direction: direction.to_vec(), curve })
            .collect();
        let form = match (&self.start, &self.log_integrals) {
            (Some(start), Some(log_integrals)) => ModelForm::Factors {
                start: parse_option(start, START_DENSITIES)?,
                log_integrals: log_integrals.to_vec()?,
            },
            _ => ModelForm::Maps(self.to_radial_map()?),
        };
        let components: Vec<Component> = self
            .mixture
            .iter()
            .flatten()
            .map(ComponentState::to_component)
            .collect::<PyResult<_>>()?;
        Ok(Member {
            bound_maps: self.bound_maps.iter().flatten().map(BoundState::to_map).collect(),
            mixture: (!components.is_empty()).then_some(Mixture { components }),
            center: self.center.to_vec()?,
            scale: self.scale.to_vec()?,
            whitening: to_matrix(&self.whitening.readonly()),
            rank: directions.column_count(),
            terms,
            form,
        })
    }

    fn to_curves(&self) -> PyResult<Vec<Curve>> {
        let mut coefficients = self.curve_coefficients.to_vec()?.into_iter();
        let grids = self.curve_origins.to_vec()?.into_iter().zip(self.curve_steps.to_vec()?);
        let curves =
            grids.zip(self.curve_lengths.to_vec()?).map(|((origin, step), length)| Curve {
                origin,
                step,
                coefficients: coefficients.by_ref().take(length as usize).collect(),
            });
        Ok(curves.collect())
    }

    fn to_radial_map(&self) -> PyResult<RadialMap> {
        match self.radial_map.as_ref().map(|values| values.to_vec()).transpose()?.as_deref() {
            Some(&[contraction, scale]) => Ok(RadialMap { contraction, scale }),
            _ => Err(PyValueError::new_err(
                "only the methods 'gaussianize' and 'product' give a map to the normal",
            )),
        }
    }
}

#[derive(IntoPyObject)]
struct DensityFit<'py> {
    members: Vec<MemberState<'py>>,
    path: Vector<'py>,
    reached_term_limit: bool,
    normalization_error: f64,
    outliers: Bound<'py, PyArray1<usize>>,
    resolution: Vector<'py>,
    bounds: Array<'py>,
    bound_margins: Vector<'py>,
    is_mostly_identical: bool,
    merged_row_count: usize,
    dependent_columns: Vec<usize>,
    shrinkage: Option<f64>,
}

/// Estimates the density of a table.
#[pyfunction]
#[pyo3(signature = (values, weights, run, *, method, start, backfit, term_count, max_term_count, member_count, directions, exclude_outliers, detect_bounds, seed))]
#[expect(clippy::too_many_arguments, reason = "they are keywords in Python")]
fn fit_density<'py>(
    py: Python<'py>,
    values: TableValues<'py>,
    weights: Option<PyReadonlyArray1<'py, f64>>,
    run: Run,
    method: &str,
    start: &str,
    backfit: bool,
    term_count: Option<usize>,
    max_term_count: usize,
    member_count: usize,
    directions: Option<PyReadonlyArray2<'py, f64>>,
    exclude_outliers: bool,
    detect_bounds: bool,
    seed: u64,
) -> PyResult<DensityFit<'py>> {
    let start = parse_option(start, START_DENSITIES)?;
    let methods = [
        ("gaussianize", Method::Gaussianize),
        ("product", Method::Product),
        ("synthetic", Method::Factors(FactorVariant::Synthetic { backfit }, start)),
        ("analytic", Method::Factors(FactorVariant::Analytic, start)),
    ];
    let options = DensityOptions {
        method: parse_option(method, methods)?,
        term_count,
        max_term_count,
        member_count,
        directions: directions.as_ref().map(to_matrix),
        exclude_outliers,
        detect_bounds,
        seed,
    };
    let table = values.as_table()?;
    let weights = weights.as_ref().map(|weights| weights.as_slice()).transpose()?;
    let fit =
        run.run_job(py, |runtime| pp_density::fit_density(&table, weights, &options, runtime))?;
    let limits = &fit.preparation.limits;
    Ok(DensityFit {
        bounds: to_array(py, Matrix::from_rows(2, limits.iter().map(|limits| limits.range))),
        bound_margins: PyArray1::from_iter(py, limits.iter().map(|limits| limits.margin)),
        members: fit.members.into_iter().map(|member| MemberState::new(py, member)).collect(),
        path: fit.path.into_pyarray(py),
        reached_term_limit: fit.reached_term_limit,
        normalization_error: fit.normalization_error,
        outliers: fit.preparation.outliers.into_pyarray(py),
        resolution: fit.preparation.resolution.into_pyarray(py),
        is_mostly_identical: fit.preparation.is_mostly_identical,
        merged_row_count: fit.preparation.merged_row_count,
        dependent_columns: fit.preparation.dependent_columns,
        shrinkage: fit.preparation.shrinkage,
    })
}

/// Returns the log density of the rows without the Jacobian of the affine map: one column or, if
/// `is_staged`, one for each number of terms.
#[pyfunction]
fn compute_log_density<'py>(
    py: Python<'py>,
    state: MemberState<'py>,
    values: TableValues<'py>,
    is_staged: bool,
    run: Run,
) -> PyResult<Array<'py>> {
    let (member, table) = (state.to_member()?, values.as_table()?);
    let result =
        run.run_job(py, |runtime| member.compute_log_density(&table, is_staged, runtime))?;
    Ok(to_array(py, result))
}

/// Returns the images of the rows under a member's maps.
#[pyfunction]
fn gaussianize_rows<'py>(
    py: Python<'py>,
    state: MemberState<'py>,
    values: TableValues<'py>,
    run: Run,
) -> PyResult<Array<'py>> {
    let (member, map, table) = (state.to_member()?, state.to_radial_map()?, values.as_table()?);
    Ok(to_array(py, run.run_job(py, |runtime| member.gaussianize_rows(&table, map, runtime))?))
}

/// Returns the whitened rows whose images under a member's maps are `values`.
#[pyfunction]
fn degaussianize_rows<'py>(
    py: Python<'py>,
    state: MemberState<'py>,
    values: TableValues<'py>,
    run: Run,
) -> PyResult<Array<'py>> {
    let (member, map, table) = (state.to_member()?, state.to_radial_map()?, values.as_table()?);
    Ok(to_array(py, run.run_job(py, |runtime| member.degaussianize_rows(&table, map, runtime))?))
}

/// Returns random whitened rows from a member.
#[pyfunction]
fn sample_rows<'py>(
    py: Python<'py>,
    state: MemberState<'py>,
    count: usize,
    seed: u64,
    run: Run,
) -> PyResult<Array<'py>> {
    let member = state.to_member()?;
    Ok(to_array(py, run.run_job(py, |runtime| member.sample_rows(count, seed, runtime))?))
}

/// Returns the rows whose images under the `bound_maps` are `rows`.
#[pyfunction]
fn invert_bound_maps<'py>(
    py: Python<'py>,
    bound_maps: Vec<BoundState>,
    rows: PyReadonlyArray2<'py, f64>,
    run: Run,
) -> PyResult<Array<'py>> {
    let maps: Vec<BoundMap> = bound_maps.iter().map(BoundState::to_map).collect();
    let mut rows = to_matrix(&rows);
    run.run_job(py, |runtime| pp_density::invert_bound_maps(&maps, &mut rows, runtime))?;
    Ok(to_array(py, rows))
}

/// Returns random rows from the unnormalized density whose logarithm is `log_f`.
#[pyfunction]
fn sample_by_tempering(
    py: Python<'_>,
    log_f: Py<PyAny>,
    dimension: usize,
    count: usize,
    seed: u64,
    run: Run,
) -> PyResult<Array<'_>> {
    let call_log_f = |points: &Matrix| {
        call_python(|py| {
            let result = log_f.bind(py).call1((to_array(py, points.transposed()),))?;
            Ok(result.extract::<PyReadonlyArray1<'_, f64>>()?.as_array().to_vec())
        })
    };
    let points = run.run_job(py, |runtime| {
        pp_density::sample_by_tempering(&call_log_f, dimension, count, seed, runtime)
    })?;
    Ok(to_array(py, points.transposed()))
}

/// Returns the maximum marginal relative entropy of one sample from another, and its direction.
#[pyfunction]
fn estimate_max_marginal_entropy<'py>(
    py: Python<'py>,
    f_values: TableValues<'py>,
    g_values: TableValues<'py>,
    seed: u64,
    run: Run,
) -> PyResult<(f64, Vector<'py>)> {
    let tables = [f_values.as_table()?, g_values.as_table()?];
    let (value, direction) = run.run_job(py, |runtime| {
        let [f_points, g_points] =
            tables.each_ref().map(|table| table.read_block(0..table.row_count()));
        pp_density::estimate_max_marginal_entropy(f_points, g_points, seed, runtime)
    })?;
    Ok((value, direction.into_pyarray(py)))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(fit_density, module)?)?;
    module.add_function(wrap_pyfunction!(compute_log_density, module)?)?;
    module.add_function(wrap_pyfunction!(gaussianize_rows, module)?)?;
    module.add_function(wrap_pyfunction!(degaussianize_rows, module)?)?;
    module.add_function(wrap_pyfunction!(invert_bound_maps, module)?)?;
    module.add_function(wrap_pyfunction!(sample_rows, module)?)?;
    module.add_function(wrap_pyfunction!(sample_by_tempering, module)?)?;
    module.add_function(wrap_pyfunction!(estimate_max_marginal_entropy, module)?)
}
