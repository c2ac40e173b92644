//! Near-identities between columns, such as a total and its parts.

use pp_numeric::{Matrix, Result, Runtime, linalg, simd};
use pp_preprocess::prepared::PreparedTable;

use super::sample::{ColumnSample, center_rows};
use super::subset_regression::SubsetFit;

struct RelationOptions {
    /// The largest residual, in standard deviations of the column that the relation predicts.
    max_residual: f64,
    /// A column is examined if the earlier ones predict it to this residual. It is larger, because
    /// the last column of a relation may be a minor term.
    max_screening_residual: f64,
    /// A longer formula is not readable.
    max_term_count: usize,
    /// A term is dropped if the residual sum of squares grows by less than this factor.
    max_error_growth: f64,
    /// Residuals below this are floating-point error.
    min_residual: f64,
    /// The columns that are examined. In spectra, every column follows from its neighbors.
    max_examined_count: usize,
    /// With fewer rows for each regressor, columns fit each other by chance.
    rows_per_column: usize,
}

const OPTIONS: RelationOptions = RelationOptions {
    max_residual: 0.03,
    max_screening_residual: 0.1,
    max_term_count: 12,
    max_error_growth: 1.5,
    min_residual: 1e-6,
    max_examined_count: 20,
    rows_per_column: 3,
};

/// `column = intercept + Σ coefficient * other column`, in the table's units.
#[derive(Clone, Debug)]
pub struct Relation {
    /// The index of the predicted column.
    pub column: usize,
    /// The coefficient of every column; zero for those that do not occur on the right side.
    pub coefficients: Vec<f64>,
    /// The constant term.
    pub intercept: f64,
    /// The root mean square of the residual.
    pub residual_scale: f64,
}

/// Returns the relations, and the loadings of the residuals to exclude from a search, with unit
/// variance. A relation among all columns is not excluded: an ill-conditioned linear mixture has
/// one, and its residual holds signal.
pub(super) fn find_relations(
    prepared: &PreparedTable<'_>,
    sample: &ColumnSample,
    runtime: &Runtime,
) -> Result<(Vec<Relation>, Matrix)> {
    let data = center_rows(sample.observed.clone());
    let (mut relations, mut excluded) = (Vec::new(), Matrix::zeros(0, data.row_count()));
    let (mut independent, mut basis) = (Vec::new(), Matrix::zeros(0, sample.row_count()));
    let mut examined_count = 0;
    for (column, values) in data.iter_rows().enumerate() {
        runtime.check_cancellation()?;
        if examined_count == OPTIONS.max_examined_count
            || OPTIONS.rows_per_column * (independent.len() + 1) > sample.row_count()
        {
            break;
        }
        let (min_value, max_value) = simd::min_max(values);
        if min_value == max_value {
            continue;
        }
        let mut residual = values.to_vec();
        linalg::normalize(&mut residual);
        linalg::remove_projections(&mut residual, basis.iter_rows());
        let residual_norm = linalg::normalize(&mut residual);
        if residual_norm < OPTIONS.max_screening_residual {
            examined_count += 1;
            if let Some((target, fit)) = fit_relation(&data, &independent, column, &relations)? {
                let mut loadings = vec![0.0; data.row_count()];
                fit.columns
                    .iter()
                    .zip(&fit.coefficients)
                    .for_each(|(&i, &value)| loadings[i] = value);
                let deviation = (fit.compute_squared_error() / sample.row_count() as f64).sqrt();
                relations.push(convert_relation(prepared, sample, target, &loadings, deviation));
                if deviation > OPTIONS.min_residual
                    && 2 * fit.columns.len() < prepared.rank().varying_count
                {
                    loadings[target] = -1.0;
                    excluded
                        .push_row(&Vec::from_iter(loadings.iter().map(|value| value / deviation)));
                }
                continue;
            }
        }
        if residual_norm > OPTIONS.min_residual {
            independent.push(column);
            basis.push_row(&residual);
        }
    }
    Ok((relations, excluded))
}

/// Returns a short relation between `column` and some of `independent`, solved for its largest
/// term unless an `earlier` one is, or `None` if its residual is too large.
fn fit_relation(
    data: &Matrix,
    independent: &[usize],
    column: usize,
    earlier: &[Relation],
) -> Result<Option<(usize, SubsetFit)>> {
    let compute_square = |column: usize| simd::dot(data.row(column), data.row(column));
    let full = SubsetFit::new(data, independent.to_vec(), data.row(column))?;
    let max_error = (OPTIONS.max_error_growth * full.compute_squared_error())
        .max(OPTIONS.min_residual.powi(2) * compute_square(column));
    let mut fit =
        full.eliminate_columns(data, data.row(column), OPTIONS.max_term_count, max_error)?;
    let sizes: Vec<f64> = fit.coefficients.iter().map(|value| -value.abs()).collect();
    let (largest, mut target) = (pp_numeric::order::argsort(&sizes)[0], column);
    // The margin keeps the later of two proportional columns on the left side.
    if -sizes[largest] > 1.0 + OPTIONS.max_residual
        && earlier.iter().all(|relation| relation.column != fit.columns[largest])
    {
        target = fit.columns.remove(largest);
        fit.columns.push(column);
        fit = SubsetFit::new(data, fit.columns, data.row(target))?;
    }
    let max_error = OPTIONS.max_residual.powi(2) * compute_square(target);
    Ok((fit.compute_squared_error() <= max_error).then_some((target, fit)))
}

/// Converts a regression on the standardized columns of `sample` to the table's units.
fn convert_relation(
    prepared: &PreparedTable<'_>,
    sample: &ColumnSample,
    column: usize,
    loadings: &[f64],
    deviation: f64,
) -> Relation {
    let (scale, mut means) = (Vec::from_iter(prepared.scale()), prepared.center());
    for ((mean, values), scale) in means.iter_mut().zip(sample.observed.iter_rows()).zip(&scale) {
        *mean += scale * simd::sum(values) / values.len() as f64;
    }
    let coefficients: Vec<f64> = (loadings.iter().zip(&scale))
        .map(|(&loading, own)| if loading == 0.0 { 0.0 } else { loading * (scale[column] / own) })
        .collect();
    let intercept = means[column] - simd::dot(&coefficients, &means);
    let is_rounding_error = intercept.abs() < OPTIONS.min_residual * scale[column];
    let intercept = if is_rounding_error { 0.0 } else { intercept };
    Relation { column, coefficients, intercept, residual_scale: deviation * scale[column] }
}
