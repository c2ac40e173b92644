//! Partial least squares, for a signal spread over many columns of which none is significant alone.
//!
//! Conjugate gradients with early stopping combine the columns into one component. Each row's value
//! is cross-fitted (it comes from a fit without its fold), so that held-out losses are unbiased.

use pp_numeric::{Matrix, Result, Runtime, linalg, simd};

use pp_selection::folds::compute_fold_range;

struct PlsOptions {
    /// With 10 folds, the cross-fitted values are close to those of the fit to all rows.
    fold_count: usize,
    /// Bounds the cost: each step takes two products with the whole table.
    max_steps: usize,
    /// A step must multiply the cross-validated explained fraction by more than this.
    min_improvement: f64,
}

const OPTIONS: PlsOptions = PlsOptions { fold_count: 10, max_steps: 12, min_improvement: 1.001 };
const FOLD_COUNT: usize = OPTIONS.fold_count;

/// A linear combination of the columns.
pub(crate) struct PlsComponent {
    /// A coefficient for each column, fitted to all rows.
    pub direction: Vec<f64>,
    /// Each row's cross-fitted value, scaled to unit variance.
    pub values: Vec<f64>,
    /// The fraction of the errors' sum of squares that `values` explains.
    pub explained_fraction: f64,
}

/// Fits `errors`, which are already multiplied by `weights`, on `x` (`columns x rows`).
pub(crate) fn fit_pls_component(
    x: &Matrix,
    errors: &[f64],
    weights: &[f64],
    runtime: &Runtime,
) -> Result<Option<PlsComponent>> {
    let (column_count, row_count) = (x.row_count(), x.column_count());
    // The range of fold `FOLD_COUNT` is empty, so the last fit uses all rows.
    let held_out_rows = |fold_index: usize| compute_fold_range(row_count, FOLD_COUNT, fold_index);
    let total_squares = simd::dot(errors, errors) * row_count as f64 / simd::sum(weights);
    let (mut directions, mut steps) =
        (Matrix::zeros(FOLD_COUNT + 1, column_count), Matrix::zeros(FOLD_COUNT + 1, column_count));
    let mut residuals = Matrix::from_rows(row_count, (0..=FOLD_COUNT).map(|_| errors));
    let (mut values, mut gradient_norms, mut best) =
        (vec![0.0; row_count], [f64::INFINITY; FOLD_COUNT + 1], None);
    for _ in 0..OPTIONS.max_steps {
        runtime.check_cancellation()?;
        residuals
            .iter_rows_mut()
            .enumerate()
            .for_each(|(fold_index, residuals)| residuals[held_out_rows(fold_index)].fill(0.0));
        let gradients = linalg::matrix_product(residuals.view(), x.view().transpose());
        for ((step, gradient), gradient_norm) in
            steps.iter_rows_mut().zip(gradients.iter_rows()).zip(&mut gradient_norms)
        {
            let previous_norm =
                std::mem::replace(gradient_norm, simd::dot(gradient, gradient) + 1e-300);
            simd::update_elements(step, gradient, |step, gradient| {
                gradient + *gradient_norm / previous_norm * step
            });
        }
        runtime.check_cancellation()?;
        for (fold_index, step_projections) in
            linalg::matrix_product(steps.view(), x.view()).iter_rows_mut().enumerate()
        {
            let held_out = step_projections[held_out_rows(fold_index)].to_vec();
            step_projections[held_out_rows(fold_index)].fill(0.0);
            let step_length = gradient_norms[fold_index]
                / (simd::sum_pair_terms(step_projections, weights, |z, w| [w * z * z])[0] + 1e-100);
            simd::add_scaled(&mut values[held_out_rows(fold_index)], step_length, &held_out);
            simd::add_scaled(directions.row_mut(fold_index), step_length, steps.row(fold_index));
            simd::update_elements(step_projections, weights, |z, w| z * w);
            simd::add_scaled(residuals.row_mut(fold_index), -step_length, step_projections);
        }
        let [squares] = simd::sum_pair_terms(&values, weights, |z, w| [w * z * z]);
        let explained_fraction =
            simd::dot(&values, errors).max(0.0).powi(2) / (squares * total_squares + 1e-300);
        if explained_fraction
            <= best.as_ref().map_or(0.0, |best: &PlsComponent| {
                OPTIONS.min_improvement * best.explained_fraction
            })
        {
            break;
        }
        let standardize = |entries: &[f64]| {
            entries.iter().map(|x| x * (simd::sum(weights) / squares).sqrt()).collect()
        };
        best = Some(PlsComponent {
            direction: standardize(directions.row(FOLD_COUNT)),
            values: standardize(&values),
            explained_fraction,
        });
    }
    Ok(best)
}
