//! A ridge term: a curve applied to one projection.

use pp_numeric::{Matrix, linalg, simd};

use crate::curve::Curve;
use crate::points::project_points;
use crate::start::StartDensity;

/// A direction with a curve, which is either an increasing map or the logarithm of a factor.
#[derive(Clone, Debug)]
pub struct Term {
    /// A unit vector in whitened coordinates.
    pub direction: Vec<f64>,
    /// The function of the projection.
    pub curve: Curve,
}

impl Term {
    /// Returns the curve at the projection of each point.
    pub(crate) fn evaluate_points(&self, points: &Matrix) -> Vec<f64> {
        let mut projection = project_points(points, &self.direction);
        self.curve.evaluate_in_place(&mut projection);
        projection
    }

    /// Replaces the projection of each point by its image under the curve, and returns the slopes.
    pub(crate) fn apply_map(&self, points: &mut Matrix) -> Vec<f64> {
        let projection = project_points(points, &self.direction);
        let (mut mapped, mut slopes) = (projection.clone(), vec![0.0; projection.len()]);
        self.curve.evaluate_with_slopes(&mut mapped, &mut slopes);
        self.replace_projection(points, &projection, mapped);
        slopes
    }

    /// The inverse of [`Term::apply_map`].
    pub(crate) fn apply_inverse_map(&self, points: &mut Matrix) {
        let projection = project_points(points, &self.direction);
        let mapped = projection.iter().map(|&value| self.curve.evaluate_inverse(value)).collect();
        self.replace_projection(points, &projection, mapped);
    }

    fn replace_projection(&self, points: &mut Matrix, current: &[f64], mut target: Vec<f64>) {
        simd::add_scaled(&mut target, -1.0, current);
        for (coordinates, &weight) in points.iter_rows_mut().zip(&self.direction) {
            simd::add_scaled(coordinates, weight, &target);
        }
    }
}

/// Returns the logarithm of `start` times the `factors` at each point.
pub fn compute_log_product(start: StartDensity, factors: &[Term], points: &Matrix) -> Vec<f64> {
    const BLOCK_SIZE: usize = 256;
    let directions =
        Matrix::from_rows(points.row_count(), factors.iter().map(|factor| &factor.direction));
    let (mut totals, mut slopes) = (start.compute_log_density(points), [0.0; BLOCK_SIZE]);
    for (block_index, block_totals) in totals.chunks_mut(BLOCK_SIZE).enumerate() {
        let mut projections = linalg::matrix_product(
            directions.view(),
            points.view().subcols(block_index * BLOCK_SIZE, block_totals.len()),
        );
        for (projection, factor) in projections.iter_rows_mut().zip(factors) {
            factor.curve.evaluate_with_slopes(projection, &mut slopes);
            simd::add_scaled(block_totals, 1.0, projection);
        }
    }
    totals
}
