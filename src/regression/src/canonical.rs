//! The canonical form of a model: the user's units, projections of unit variance, centered terms,
//! and fixed signs and order. Also the importances of its terms and columns.

use pp_numeric::{Matrix, linalg, simd};

use crate::model::{Model, Term};
use crate::sample::{Sample, compute_mean_and_std};
use crate::standardize::ColumnScaling;

/// Slopes are central differences over this many standard deviations of the projection on either
/// side, so that small oscillations do not count as importance.
const SLOPE_STEP: f64 = 0.4;

/// The importances of a model's terms and columns.
#[derive(Clone, Debug)]
pub struct Importances {
    /// The standard deviation of each term, on standardized responses.
    pub terms: Vec<f64>,
    /// For each standardized column, the root mean square slope of the outputs.
    pub columns: Vec<f64>,
}

fn find_largest_entry(values: &[f64]) -> f64 {
    values.iter().fold(0.0, |best, &value| if value.abs() > f64::abs(best) { value } else { best })
}

/// Rewrites a model of the whitened `sample` on the standardized columns, to which
/// `to_standardized` maps its directions. The function is unchanged, and each ridge function rises
/// on average. Returns the standard deviation
/// of each term.
pub(crate) fn canonicalize_model(
    model: &mut Model,
    sample: &Sample,
    to_standardized: Option<&Matrix>,
    sort_terms: bool,
) -> Vec<f64> {
    let directions = model.stack_directions(sample.x.row_count());
    let mut projections = linalg::matrix_product(directions.view(), sample.x.view());
    let entries = to_standardized.map_or_else(
        || directions.clone(),
        |map| linalg::matrix_product(directions.view(), map.view()),
    );
    let mut ranked: Vec<(f64, Term)> = Vec::new();
    for ((mut term, projection), entries) in
        model.terms.drain(..).zip(projections.iter_rows_mut()).zip(entries.iter_rows())
    {
        let (projection_mean, projection_std) = compute_mean_and_std(projection, &sample.weights);
        let projection_std = if projection_std > 1e-9 { projection_std } else { 1.0 };
        let weighted_deviations: Vec<f64> = projection
            .iter()
            .zip(&sample.weights)
            .map(|(z, weight)| (z - projection_mean) * weight)
            .collect();
        term.ridge.evaluate(projection);
        let (ridge_mean, importance) = compute_mean_and_std(projection, &sample.weights);
        simd::add_scaled(&mut model.intercept, ridge_mean, &term.loadings);
        let loading_sign = find_largest_entry(&term.loadings).signum();
        let direction_sign = loading_sign * simd::dot(projection, &weighted_deviations).signum();
        simd::map_in_place(&mut term.ridge.coefficients, |value| {
            loading_sign * (value - ridge_mean)
        });
        simd::map_in_place(&mut term.loadings, |value| loading_sign * value);
        term.direction =
            entries.iter().map(|entry| direction_sign * entry / projection_std).collect();
        (term.ridge.low, term.ridge.high) =
            (term.ridge.low / projection_std, term.ridge.high / projection_std);
        if direction_sign < 0.0 {
            term.ridge.reflect_argument();
        }
        ranked.push((importance, term));
    }
    if sort_terms {
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    }
    let importances;
    (importances, model.terms) = ranked.into_iter().unzip();
    importances
}

/// Rescales each term of a model in the user's units so that its direction equals its row of
/// `fixed`, to which it is parallel. `scale` holds the standard deviations of the columns.
pub(crate) fn align_with_fixed_directions(model: &mut Model, fixed: &Matrix, scale: &[f64]) {
    for (term, fixed) in model.terms.iter_mut().zip(fixed.iter_rows()) {
        let standardized_entry = |j: usize| (term.direction[j] * scale[j]).abs();
        let main_column = (0..scale.len())
            .max_by(|&a, &b| standardized_entry(a).total_cmp(&standardized_entry(b)))
            .expect("at least one column");
        let scale_factor = fixed[main_column] / term.direction[main_column];
        (term.ridge.low, term.ridge.high) =
            (term.ridge.low * scale_factor.abs(), term.ridge.high * scale_factor.abs());
        if scale_factor < 0.0 {
            term.ridge.reflect_argument();
        }
        term.direction = fixed.to_vec();
    }
}

/// The root mean square slope of the outputs with respect to each standardized column.
pub(crate) fn compute_column_importances(
    model: &Model,
    sample: &Sample,
    to_standardized: &Matrix,
) -> Vec<f64> {
    let directions = model.stack_directions(sample.x.row_count());
    let mut slopes = linalg::matrix_product(directions.view(), sample.x.view());
    let total_weight = simd::sum(&sample.weights);
    for (term, projection) in model.terms.iter().zip(slopes.iter_rows_mut()) {
        let step = SLOPE_STEP * compute_mean_and_std(projection, &sample.weights).1.max(1e-9);
        let mut lower_values: Vec<f64> =
            projection.iter().map(|projection| projection - step).collect();
        simd::map_in_place(projection, |projection| projection + step);
        term.ridge.evaluate(projection);
        term.ridge.evaluate(&mut lower_values);
        simd::update_elements(projection, &lower_values, |upper_value, lower_values| {
            (upper_value - lower_values) / (2.0 * step)
        });
        simd::update_elements(projection, &sample.weights, |slope, weight| {
            slope * (weight / total_weight).sqrt()
        });
    }
    let loadings = model.stack_loadings();
    let mut slope_products = linalg::matrix_product(slopes.view(), slopes.view().transpose());
    let loading_products = linalg::matrix_product(loadings.view(), loadings.view().transpose());
    simd::update_elements(slope_products.as_mut_slice(), loading_products.as_slice(), |a, b| a * b);
    let entries =
        linalg::matrix_product(to_standardized.view().transpose(), directions.view().transpose());
    let weighted_entries = linalg::matrix_product(entries.view(), slope_products.view());
    let compute_rms = |j| simd::dot(entries.row(j), weighted_entries.row(j)).max(0.0).sqrt();
    (0..entries.row_count()).map(compute_rms).collect()
}

/// Converts a model of the standardized data to the user's units, about `x_scaling.center`.
pub(crate) fn convert_to_user_units(
    model: &Model,
    x_scaling: &ColumnScaling,
    y_scaling: &ColumnScaling,
) -> Model {
    let max_scale = simd::min_max(&y_scaling.scale).1;
    let convert_term = |term: &Term| {
        let divide_by_scale =
            |(&entry, &scale): (&f64, &f64)| if scale > 0.0 { entry / scale } else { 0.0 };
        let direction = term.direction.iter().zip(&x_scaling.scale).map(divide_by_scale).collect();
        let mut loadings: Vec<f64> = (term.loadings.iter().zip(&y_scaling.scale))
            .map(|(loading, scale)| loading * (scale / max_scale))
            .collect();
        let amplitude = max_scale * linalg::normalize(&mut loadings);
        let mut ridge = term.ridge.clone();
        simd::map_in_place(&mut ridge.coefficients, |value| value * amplitude);
        Term { direction, ridge, loadings }
    };
    let convert_intercept =
        |k: usize| y_scaling.center[k] + y_scaling.scale[k] * model.intercept[k];
    Model {
        intercept: (0..model.output_count()).map(convert_intercept).collect(),
        terms: model.terms.iter().map(convert_term).collect(),
    }
}
