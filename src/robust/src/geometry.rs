//! Centers, principal axes and projections of points.

use pp_numeric::faer::Accum;
use pp_numeric::{Matrix, Result, Runtime, linalg, order, random, simd};

/// Axes with less than this fraction of the largest variance are rounding error.
const MIN_VARIANCE_RATIO: f64 = 1e-14;
/// Weiszfeld's iteration converges linearly, so it is capped.
const MAX_WEISZFELD_ITERATIONS: usize = 50;
/// The terms added to a Gram matrix between two checks for cancellation.
const GRAM_CHUNK_SIZE: usize = 1024;

/// The axes that a subspace iteration carries beyond those requested, for faster convergence.
const OVERSAMPLING_COUNT: usize = 10;
/// In median norms. An outlier still adds a leading axis, but its sum of squares does not reduce the
/// other axes to rounding error.
const MAX_RELATIVE_NORM: f64 = 100.0;

/// A matrix whose only row is `values`.
pub fn to_row_matrix(values: &[f64]) -> Matrix {
    Matrix::from_rows(values.len(), [values])
}

/// The projections of `points` on `direction`, as one row.
pub fn project_points(direction: &[f64], points: &Matrix) -> Matrix {
    linalg::matrix_product(to_row_matrix(direction).view(), points.view())
}

/// The sign of the entry of largest magnitude.
pub fn find_leading_sign(entries: impl IntoIterator<Item = f64>) -> f64 {
    let keep_larger = |largest: f64, entry: f64| match entry.abs() > largest.abs() {
        true => entry,
        false => largest,
    };
    entries.into_iter().fold(0.0, keep_larger).signum()
}

/// Divides `values` by their largest magnitude, so that their powers do not overflow.
pub fn scale_to_unit_range(values: &mut [f64]) {
    let (min, max) = simd::min_max(values);
    simd::map_in_place(values, |value| value / max.max(-min).max(f64::MIN_POSITIVE));
}

/// Subtracts `center` from each point.
pub fn subtract_center(mut points: Matrix, center: &[f64]) -> Matrix {
    for (coordinates, offset) in points.iter_rows_mut().zip(center) {
        simd::map_in_place(coordinates, |value| value - offset);
    }
    points
}

/// Multiplies each coordinate of `points` by its factor.
pub fn scale_coordinates(mut points: Matrix, factors: &[f64]) -> Matrix {
    for (coordinates, factor) in points.iter_rows_mut().zip(factors) {
        simd::map_in_place(coordinates, |value| value * factor);
    }
    points
}

/// The mean of the points.
pub fn compute_mean(points: &Matrix) -> Vec<f64> {
    points.iter_rows().map(|values| simd::sum(values) / values.len() as f64).collect()
}

/// The point with the smallest sum of distances to `points`, by Weiszfeld's iteration. Unlike the
/// coordinatewise median, it is rotation equivariant.
pub fn compute_spatial_median(points: &Matrix, runtime: &Runtime) -> Result<Vec<f64>> {
    let scratch = &mut Vec::new();
    let mut center: Vec<f64> =
        points.iter_rows().map(|values| order::median_with_scratch(values, scratch)).collect();
    for _ in 0..MAX_WEISZFELD_ITERATIONS {
        runtime.check_cancellation()?;
        let mut squared_distances = vec![0.0; points.column_count()];
        for (values, &offset) in points.iter_rows().zip(&center) {
            simd::update_elements(&mut squared_distances, values, |sum, value| {
                sum + (value - offset) * (value - offset)
            });
        }
        let median_distance = order::median_with_scratch(&squared_distances, scratch).sqrt();
        if median_distance == 0.0 {
            break;
        }
        let mut weights = squared_distances;
        simd::map_in_place(&mut weights, |square| {
            square.sqrt().max(1e-9 * median_distance).recip()
        });
        let (total_weight, mut squared_step) = (simd::sum(&weights), 0.0);
        for (values, coordinate) in points.iter_rows().zip(&mut center) {
            let updated = simd::dot(values, &weights) / total_weight;
            squared_step += (updated - *coordinate).powi(2);
            *coordinate = updated;
        }
        if squared_step.sqrt() < 1e-7 * median_distance {
            break;
        }
    }
    Ok(center)
}

/// The points scaled to unit length, which bounds the influence of each. A zero point stays zero.
pub fn compute_spatial_signs(points: &Matrix) -> Matrix {
    let mut factors = linalg::squared_column_norms(points);
    simd::map_in_place(
        &mut factors,
        |square| if square > 0.0 { square.sqrt().recip() } else { 0.0 },
    );
    let mut signs = points.clone();
    for values in signs.iter_rows_mut() {
        simd::update_elements(values, &factors, |value, factor| value * factor);
    }
    signs
}

/// The sums of squares about the origin along the principal axes, in descending order, and those
/// axes as rows. With fewer points than dimensions they come from the smaller Gram matrix, and span
/// only the points.
pub fn compute_principal_axes(points: &Matrix, runtime: &Runtime) -> Result<(Vec<f64>, Matrix)> {
    let is_dual = points.column_count() < points.row_count();
    let factor = if is_dual { points.view().transpose() } else { points.view() };
    let mut gram = Matrix::zeros(factor.nrows(), factor.nrows());
    for start in (0..factor.ncols()).step_by(GRAM_CHUNK_SIZE) {
        runtime.check_cancellation()?;
        let chunk = factor.subcols(start, GRAM_CHUNK_SIZE.min(factor.ncols() - start));
        linalg::accumulate_lower_gram(gram.view_mut(), Accum::Add, chunk);
    }
    let (mut eigenvalues, eigenvectors) = linalg::compute_symmetric_eigen(&gram)?;
    if !is_dual {
        return Ok((eigenvalues, eigenvectors));
    }
    let rank = count_numerical_rank(&eigenvalues);
    eigenvalues.truncate(rank);
    let mut axes =
        linalg::matrix_product(eigenvectors.view().subrows(0, rank), points.view().transpose());
    axes.iter_rows_mut().for_each(|axis| _ = linalg::normalize(axis));
    Ok((eigenvalues, axes))
}

/// At most `max_count` leading results of [`compute_principal_axes`], within the numerical rank.
pub fn compute_leading_axes(
    points: &Matrix,
    max_count: usize,
    runtime: &Runtime,
) -> Result<(Vec<f64>, Matrix)> {
    let (mut sums, axes) = compute_principal_axes(points, runtime)?;
    sums.truncate(count_numerical_rank(&sums).min(max_count));
    let axes = Matrix::from_rows(points.row_count(), axes.iter_rows().take(sums.len()));
    Ok((sums, axes))
}

/// The first `count` results of [`compute_principal_axes`], by `iteration_count` steps of subspace
/// iteration from a random start. The cost is points x dimension x `count` for each step. The axes are
/// orthonormal even beyond the rank of the points.
pub fn approximate_leading_axes(
    points: &Matrix,
    count: usize,
    iteration_count: usize,
    generator: &mut random::Stream,
    runtime: &Runtime,
) -> Result<(Vec<f64>, Matrix)> {
    let size = (count + OVERSAMPLING_COUNT).min(points.row_count());
    let mut basis = Matrix::default();
    let mut scores = random::sample_normal_matrix(generator, size, points.column_count());
    for _ in 0..=iteration_count {
        runtime.check_cancellation()?;
        basis = linalg::matrix_product(scores.view(), points.view().transpose());
        linalg::orthonormalize(&mut basis);
        scores = linalg::matrix_product(basis.view(), points.view());
    }
    let gram = linalg::matrix_product(scores.view(), scores.view().transpose());
    let (mut sums, rotation) = linalg::compute_symmetric_eigen(&gram)?;
    sums.truncate(count);
    Ok((sums, linalg::matrix_product(rotation.view().subrows(0, count), basis.view())))
}

/// Clips the norms of `points` far above their median, before their principal axes are computed.
pub fn clip_relative_norms(mut points: Matrix) -> Matrix {
    let norms = linalg::column_norms(&points);
    clip_distances(&mut points, &norms, MAX_RELATIVE_NORM * order::median(&mut norms.clone()));
    points
}

fn count_numerical_rank(eigenvalues: &[f64]) -> usize {
    eigenvalues.iter().filter(|&&value| value > MIN_VARIANCE_RATIO * eigenvalues[0]).count()
}

/// Moves each point whose entry in `distances` exceeds `max_distance` toward the origin, to that
/// distance. A `max_distance` of zero, from a scale that is zero, changes nothing.
pub fn clip_distances(points: &mut Matrix, distances: &[f64], max_distance: f64) {
    if max_distance > 0.0 {
        for values in points.iter_rows_mut() {
            simd::update_elements(values, distances, |value, distance| {
                value * (max_distance / distance).min(1.0)
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::test_support::assert_close;

    #[test]
    fn spatial_median_of_a_quadrilateral_is_the_intersection_of_its_diagonals() {
        let corners = Matrix::from_rows(4, [[0.0, 4.0, 3.0, 0.0], [0.0, 0.0, 3.0, 2.0]]);
        let median = compute_spatial_median(&corners, &Runtime::serial()).unwrap();
        assert_close(&median, &[4.0 / 3.0, 4.0 / 3.0], 1e-4);
    }

    #[test]
    fn principal_axes_of_few_points_span_only_the_points() {
        let points = Matrix::from_rows(2, [[3.0, 6.0], [4.0, 8.0], [0.0, 0.0]]);
        let (sums_of_squares, axes) = compute_principal_axes(&points, &Runtime::serial()).unwrap();
        assert_close(&sums_of_squares, &[125.0], 1e-10);
        assert_close(axes.map(f64::abs).as_slice(), &[0.6, 0.8, 0.0], 1e-12);
    }
}
