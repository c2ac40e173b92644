//! Approximates each axis of a view by a few columns.

use pp_numeric::{Matrix, Result, Runtime, linalg, simd};

use super::sample::{ColumnSample, center_rows};
use super::subset_regression::SubsetFit;

/// Forward selection takes this many columns beyond the limit, and backward elimination then drops
/// them. That recovers contrasts, whose columns are useless one at a time.
const EXTRA_COLUMN_COUNT: usize = 24;
/// A column or an axis whose residual norm is below this fraction of its norm is dependent.
const MIN_RESIDUAL: f64 = 1e-5;
/// An axis must have a sine of at least this with the span of the earlier ones.
const MIN_AXIS_SINE: f64 = 0.1;

/// Returns loadings with at most `max_count` nonzero entries in each row, whose scores on `sample`
/// are the least-squares fit of those of `loadings`, rescaled to the same variance.
pub(super) fn sparsify_loadings(
    loadings: &Matrix,
    sample: &ColumnSample,
    max_count: usize,
    runtime: &Runtime,
) -> Result<Matrix> {
    let data = center_rows(sample.observed.clone());
    let targets = linalg::matrix_product(loadings.view(), data.view());
    let mut sparse = Matrix::zeros(loadings.row_count(), loadings.column_count());
    let mut earlier_axes = Matrix::zeros(0, sample.row_count());
    for (row, target) in sparse.iter_rows_mut().zip(targets.iter_rows()) {
        let mut columns = select_forward(&data, target, max_count + EXTRA_COLUMN_COUNT, runtime)?;
        while !columns.is_empty() {
            let fit = SubsetFit::new(&data, columns.clone(), target)?
                .eliminate_columns(&data, target, max_count, 0.0)?;
            let mut scores = Vec::from_iter(target.iter().zip(&fit.residuals).map(|(y, e)| y - e));
            let factor = simd::dot(target, target).sqrt() / linalg::normalize(&mut scores);
            linalg::remove_projections(&mut scores, earlier_axes.iter_rows());
            let is_new = linalg::normalize(&mut scores) >= MIN_AXIS_SINE;
            if is_new || columns.len() == 1 {
                fit.columns
                    .iter()
                    .zip(&fit.coefficients)
                    .for_each(|(&i, value)| row[i] = factor * value);
                earlier_axes.push_row(&scores);
                break;
            }
            columns.retain(|&column| column != fit.columns[0]);
        }
    }
    Ok(sparse)
}

/// Returns at most `count` independent rows of `data`, each the best addition to the fit of `target`.
fn select_forward(
    data: &Matrix,
    target: &[f64],
    count: usize,
    runtime: &Runtime,
) -> Result<Vec<usize>> {
    let (mut residuals, mut selected) = (data.clone(), Vec::new());
    for row in residuals.iter_rows_mut() {
        let (min_value, max_value) = simd::min_max(row);
        if min_value == max_value {
            row.fill(0.0);
        }
        linalg::normalize(row);
    }
    while selected.len() < count {
        runtime.check_cancellation()?;
        let gains = residuals.iter_rows().enumerate().filter_map(|(column, row)| {
            let norm = simd::dot(row, row).sqrt();
            (norm > MIN_RESIDUAL).then(|| (column, simd::dot(row, target).abs() / norm))
        });
        let Some((column, _)) = gains.max_by(|left, right| left.1.total_cmp(&right.1)) else {
            break;
        };
        let mut direction = residuals.row(column).to_vec();
        linalg::normalize(&mut direction);
        residuals.iter_rows_mut().for_each(|row| linalg::remove_projections(row, [&direction[..]]));
        selected.push(column);
    }
    Ok(selected)
}
