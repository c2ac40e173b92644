//! Whitening in the rank that the resolution of the columns supports.

use pp_numeric::whitening::{Moments, compute_whitening_matrix};
use pp_numeric::{Matrix, Result, Runtime, linalg, simd};

use super::statistics::ColumnMoments;
use super::{CoordinateMap, Coordinates};
use crate::profile::ProfiledTable;

struct RoundingOptions {
    /// A direction is removed if rounding explains more than this fraction of its variance. The
    /// fraction is 1 for a pure rounding residual, up to sampling error.
    max_variance_fraction: f64,
    /// A column with a larger step, in standard deviations, holds counts or codes, which are exact.
    max_step: f64,
}

const ROUNDING: RoundingOptions = RoundingOptions { max_variance_fraction: 0.5, max_step: 0.25 };

/// Whitens the given `rows` by their covariance matrix.
pub(super) fn fit_coordinates(
    columns: &ProfiledTable<'_>,
    rows: &[usize],
    min_dimension: usize,
    runtime: &Runtime,
) -> Result<Coordinates> {
    let column_count = columns.table.column_count();
    let read_observed = |range| columns.read_scaled(&rows[range]);
    let moments = Moments::from_blocks(rows.len(), column_count, read_observed, runtime)?;
    let (covariance, observed) = (moments.covariance(), ColumnMoments::from_moments(&moments));
    // Scored columns go first, so that none is dropped and then reconstructed from the others.
    let mut column_order = Vec::from_iter(0..column_count);
    column_order.sort_by_key(|&column| !columns.is_scored(column));
    let mut weights = compute_whitening_matrix(&covariance, column_order, runtime)?;
    let mut searched = observed.clone();
    if columns.uses_normal_scores {
        let read_scores = |range| columns.read_for_search(&rows[range]);
        let moments = Moments::from_blocks(rows.len(), column_count, read_scores, runtime)?;
        let independent_columns: Vec<usize> = (0..column_count)
            .filter(|&column| weights.iter_rows().any(|row| row[column] != 0.0))
            .collect();
        weights = compute_whitening_matrix(&moments.covariance(), independent_columns, runtime)?;
        searched = ColumnMoments::from_moments(&moments);
    }
    let numerical_rank = weights.row_count();
    let errors = compute_rounding_errors(columns, &observed);
    let weights = remove_rounding_directions(weights, &errors, min_dimension)?;
    let rounding_count = numerical_rank - weights.row_count();
    let map = CoordinateMap::Whitened { weights, covariance: Some(covariance) };
    Ok(Coordinates { map, observed, searched, rounding_count })
}

/// Returns the standard deviation of each column's rounding error: `step / √12`.
fn compute_rounding_errors(columns: &ProfiledTable<'_>, moments: &ColumnMoments) -> Vec<f64> {
    (columns.profiles.iter().zip(&moments.deviations))
        .map(|(profile, deviation)| {
            let step = profile.rounding.max(profile.decimal_step);
            let is_exact = profile.is_few_valued() || step > ROUNDING.max_step * deviation;
            if is_exact { 0.0 } else { step / 12f64.sqrt() }
        })
        .collect()
}

/// Whitening would magnify the residual of `charge = round(rate * minutes)` into a lattice.
///
/// With whitening matrix `W` and rounding variances `D`, each eigenvalue of `W D Wᵀ` is the fraction
/// of the variance along its eigenvector that rounding explains.
fn remove_rounding_directions(
    weights: Matrix,
    rounding_errors: &[f64],
    min_dimension: usize,
) -> Result<Matrix> {
    let mut noise = weights.clone();
    for row in noise.iter_rows_mut() {
        simd::update_elements(row, rounding_errors, |weight, error| weight * error);
    }
    // The trace bounds every eigenvalue, so most tables need no decomposition.
    if simd::dot(noise.as_slice(), noise.as_slice()) <= ROUNDING.max_variance_fraction {
        return Ok(weights);
    }
    let noise_covariance = linalg::matrix_product(noise.view(), noise.view().transpose());
    let (fractions, axes) = linalg::compute_symmetric_eigen(&noise_covariance)?;
    let removed_count = fractions
        .partition_point(|&fraction| fraction > ROUNDING.max_variance_fraction)
        .min(fractions.len().saturating_sub(min_dimension));
    if removed_count == 0 {
        return Ok(weights);
    }
    let kept_axes = axes.view().subrows(removed_count, fractions.len() - removed_count);
    Ok(linalg::matrix_product(kept_axes, weights.view()))
}
