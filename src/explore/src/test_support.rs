//! Helpers of the unit tests.

use pp_numeric::{Matrix, random};

/// Returns seeded standard normal points, with one coordinate in each row.
pub fn sample_normal_points(dimension: usize, point_count: usize) -> Matrix {
    random::sample_normal_matrix(&mut random::create_stream(0, 0), dimension, point_count)
}

/// Returns the Frobenius norm of `left - right`.
pub fn compute_distance(left: &Matrix, right: &Matrix) -> f64 {
    let pairs = left.as_slice().iter().zip(right.as_slice());
    pairs.map(|(left, right)| (left - right).powi(2)).sum::<f64>().sqrt()
}
