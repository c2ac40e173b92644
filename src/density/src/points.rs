//! Vectorized kernels on a block of points.

use pp_numeric::{Matrix, Result, simd};

/// A function that returns an unnormalized log density at each column of a matrix.
pub type LogDensity<'a> = &'a dyn Fn(&Matrix) -> Result<Vec<f64>>;

/// Returns the dot product of `direction` with each column of `points`.
pub fn project_points(points: &Matrix, direction: &[f64]) -> Vec<f64> {
    let mut projection = vec![0.0; points.column_count()];
    let (weight_chunks, remaining_weights) = direction.as_chunks::<4>();
    // Accumulating w0 x0 + w1 x1 + w2 x2 + w3 x3 in one pass saves most of the stores.
    for (chunk_index, &[w0, w1, w2, w3]) in weight_chunks.iter().enumerate() {
        let [x0, x1, x2, x3] = [0, 1, 2, 3].map(|offset| points.row(4 * chunk_index + offset));
        let sums = &mut projection[..];
        simd::run_vectorized(
            #[inline(always)]
            move || {
                let coordinates = x0.iter().zip(x1).zip(x2).zip(x3);
                for (sum, (((x0, x1), x2), x3)) in sums.iter_mut().zip(coordinates) {
                    *sum += (w0 * x0 + w1 * x1) + (w2 * x2 + w3 * x3);
                }
            },
        );
    }
    let remaining_rows = points.iter_rows().skip(4 * weight_chunks.len());
    for (coordinates, &weight) in remaining_rows.zip(remaining_weights) {
        simd::add_scaled(&mut projection, weight, coordinates);
    }
    projection
}

/// Returns the squared Euclidean norm of each column of `points`.
pub fn compute_squared_norms(points: &Matrix) -> Vec<f64> {
    let mut squared_norms = vec![0.0; points.column_count()];
    for coordinates in points.iter_rows() {
        simd::update_elements(&mut squared_norms, coordinates, |sum, value| sum + value * value);
    }
    squared_norms
}

/// Adds the logarithms of `factors` to `totals`.
pub fn add_logarithms(totals: &mut [f64], factors: &[f64]) {
    simd::update_elements(
        totals,
        factors,
        #[inline(always)]
        |total, factor| total + simd::ln(factor),
    );
}

/// Returns `values` multiplied by `factor`.
pub fn scale_values(values: &[f64], factor: f64) -> Vec<f64> {
    values.iter().map(|value| factor * value).collect()
}

#[cfg(test)]
mod tests {
    use pp_numeric::random;

    use super::*;

    #[test]
    fn projection_matches_naive_sum_for_every_chunk_remainder() {
        let generator = &mut random::create_stream(0, 0);
        for dimension in 1..=9 {
            let points = random::sample_normal_matrix(generator, dimension, 13);
            let direction = random::sample_normal_matrix(generator, 1, dimension).into_vec();
            for (point, actual) in project_points(&points, &direction).into_iter().enumerate() {
                let expected: f64 =
                    (0..dimension).map(|axis| direction[axis] * points[(axis, point)]).sum();
                assert!((actual - expected).abs() < 1e-12);
            }
        }
    }
}
