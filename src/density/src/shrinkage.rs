//! The regularized covariance of a table with too few rows.

use pp_numeric::Matrix;

/// With `n` normal rows in `d` dimensions, a new row's expected squared Mahalanobis distance under
/// the sample covariance is `d (n + 1) / (n - d - 2)`, and infinite unless `n - d` exceeds this.
const MAX_SINGULAR_ROW_SURPLUS: usize = 2;

/// Shrinks the correlations in `covariance` toward zero if `row_count` rows are too few to estimate
/// them, and returns the fraction removed.
///
/// For the correlation matrix `R` of `d` varying columns and the `effective_size` `n`, that is the
/// oracle approximating shrinkage `(tr R² + d²) / (n (tr R² - d))`, at most one.
pub fn shrink_correlations(
    covariance: &mut Matrix,
    row_count: usize,
    effective_size: f64,
) -> Option<f64> {
    let varying: Vec<usize> =
        (0..covariance.row_count()).filter(|&column| covariance[(column, column)] > 0.0).collect();
    if row_count > varying.len() + MAX_SINGULAR_ROW_SURPLUS || varying.len() < 2 {
        return None;
    }
    let off_diagonal = (varying.iter())
        .flat_map(|&i| varying.iter().filter(move |&&j| j != i).map(move |&j| (i, j)));
    let squared_sum: f64 = (off_diagonal.clone())
        .map(|(i, j)| {
            covariance[(i, j)] / covariance[(i, i)] * (covariance[(i, j)] / covariance[(j, j)])
        })
        .sum();
    let dimension = varying.len() as f64;
    let shrinkage =
        ((squared_sum + dimension * (dimension + 1.0)) / (effective_size * squared_sum)).min(1.0);
    off_diagonal.for_each(|entry| covariance[entry] *= 1.0 - shrinkage);
    Some(shrinkage)
}
