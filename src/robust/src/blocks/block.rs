//! The search coordinates of one block of columns.

use std::ops::Range;

use pp_numeric::whitening::{Moments, compute_whitening_matrix};
use pp_numeric::{Matrix, Result, Runtime, linalg, simd};

use crate::geometry::{compute_leading_axes, project_points};

/// Consecutive ranges from zero, with the given `lengths`.
pub fn create_ranges(lengths: impl IntoIterator<Item = usize>) -> Vec<Range<usize>> {
    let mut end = 0;
    let append_range = |length| {
        end += length;
        end - length..end
    };
    lengths.into_iter().map(append_range).collect()
}

/// The rows that map centered `points` to uncorrelated coordinates of unit unbiased variance.
fn compute_whitening_weights(
    points: &Matrix,
    max_rank: Option<usize>,
    runtime: &Runtime,
) -> Result<Matrix> {
    let (dimension, point_count) = (points.row_count(), points.column_count());
    if let Some(max_rank) = max_rank {
        let (sums, axes) = compute_leading_axes(points, max_rank, runtime)?;
        let scale_axis = |i: usize, j| axes[(i, j)] * ((point_count - 1) as f64 / sums[i]).sqrt();
        return Ok(Matrix::from_fn(sums.len(), dimension, scale_axis));
    }
    let read_block = |range| points.column_range(range);
    let moments = Moments::from_blocks(point_count, dimension, read_block, runtime)?;
    let bessel_factor = point_count as f64 / (point_count - 1) as f64;
    let covariance = moments.covariance().map(|value| bessel_factor * value);
    compute_whitening_matrix(&covariance, 0..dimension, runtime)
}

/// The map from a block's scaled columns to its search coordinates: a whitening or, for a
/// covariance, the table's units divided by the largest column scale.
pub struct BlockTransform {
    whitening_matrix: Option<Matrix>,
    /// For a covariance of many more columns than points, the principal axes that span the points.
    axes: Option<Matrix>,
    column_scales: Vec<f64>,
    is_constant: Vec<bool>,
    /// The largest scale of a non-constant column, or zero.
    pub max_scale: f64,
}

impl BlockTransform {
    /// Fits the transform to centered `points`, and returns it with the transformed points.
    /// With `max_rank`, the whitening retains only that many principal axes.
    pub fn fit_transform(
        mut points: Matrix,
        column_scales: Vec<f64>,
        whiten: bool,
        max_rank: Option<usize>,
        runtime: &Runtime,
    ) -> Result<(Self, Matrix)> {
        let is_constant: Vec<bool> = (points.iter_rows())
            .map(|column| column.iter().all(|&value| value == column[0]))
            .collect();
        let max_scale = (column_scales.iter().zip(&is_constant))
            .filter_map(|(&scale, &is_constant)| (!is_constant).then_some(scale))
            .fold(0.0, f64::max);
        let (mut whitening_matrix, mut axes) = (None, None);
        if whiten {
            let weights = compute_whitening_weights(&points, max_rank, runtime)?;
            points = linalg::matrix_product(weights.view(), points.view());
            whitening_matrix = Some(weights);
        } else {
            for (column, scale) in points.iter_rows_mut().zip(&column_scales) {
                simd::map_in_place(column, |value| value * (scale / max_scale).min(1.0));
            }
            if points.row_count() > 2 * points.column_count() && max_scale > 0.0 {
                let basis = compute_leading_axes(&points, points.column_count(), runtime)?.1;
                points = linalg::matrix_product(basis.view(), points.view());
                axes = Some(basis);
            }
        }
        Ok((Self { whitening_matrix, axes, column_scales, is_constant, max_scale }, points))
    }

    /// Maps a `direction` in search coordinates to the table's units.
    pub fn to_table_units(&self, direction: &[f64]) -> Vec<f64> {
        let rotated = self.axes.as_ref().map(|axes| project_points(direction, axes));
        let direction = rotated.as_ref().map_or(direction, Matrix::as_slice);
        match &self.whitening_matrix {
            Some(weights) => (project_points(direction, weights).as_slice().iter())
                .zip(&self.column_scales)
                .map(|(weight, scale)| weight / scale)
                .collect(),
            None => (direction.iter().zip(&self.is_constant))
                .map(|(&weight, &is_constant)| if is_constant { 0.0 } else { weight })
                .collect(),
        }
    }
}
