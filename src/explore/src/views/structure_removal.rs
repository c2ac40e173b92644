//! Structure removal (Friedman 1987): data in which some directions are transformed to normality.

use pp_numeric::{Matrix, Result, Runtime, linalg, normal, order, simd};
use pp_search::Projector;

use crate::moments::compute_mean_and_variance;

/// Ranks between checks for cancellation: a few milliseconds of normal quantiles.
const CANCELLATION_INTERVAL: usize = 65_536;

/// The points of another projector, displaced along a few directions. Storing only the
/// displacements avoids a copy of the data.
pub struct GaussianizedData<'a> {
    original: &'a dyn Projector,
    directions: Matrix,
    /// For each row of `directions`, the displacement of every point along it.
    displacements: Matrix,
}

impl<'a> GaussianizedData<'a> {
    /// Wraps `original` with no displacement.
    pub fn new(original: &'a dyn Projector) -> Self {
        Self {
            original,
            directions: Matrix::zeros(0, original.dimension()),
            displacements: Matrix::zeros(0, original.point_count()),
        }
    }

    /// Moves each point along the unit vector `direction` to the normal score of its rank, with the
    /// same mean and variance. Orthogonal directions are unchanged.
    pub fn gaussianize_direction(&mut self, direction: &Matrix, runtime: &Runtime) -> Result<()> {
        let mut projection = Matrix::zeros(1, self.point_count());
        self.project_points(direction, &mut projection, runtime)?;
        let (values, point_count) = (projection.as_mut_slice(), self.point_count() as f64);
        let (mean, variance) = compute_mean_and_variance(values);
        let deviation = variance.sqrt();
        for (rank, point) in order::argsort(values).into_iter().enumerate() {
            if rank % CANCELLATION_INTERVAL == 0 {
                runtime.check_cancellation()?;
            }
            let normal_score = normal::quantile((rank as f64 + 0.5) / point_count);
            values[point] = mean + deviation * normal_score - values[point];
        }
        self.directions.push_row(direction.as_slice());
        self.displacements.push_row(values);
        Ok(())
    }

    fn iter_displacements(&self) -> impl Iterator<Item = (&[f64], &[f64])> {
        self.directions.iter_rows().zip(self.displacements.iter_rows())
    }
}

impl Projector for GaussianizedData<'_> {
    fn point_count(&self) -> usize {
        self.original.point_count()
    }

    fn dimension(&self) -> usize {
        self.original.dimension()
    }

    fn project_points(&self, frame: &Matrix, view: &mut Matrix, runtime: &Runtime) -> Result<()> {
        self.original.project_points(frame, view, runtime)?;
        for (scores, axis) in view.iter_rows_mut().zip(frame.iter_rows()) {
            for (direction, displacements) in self.iter_displacements() {
                simd::add_scaled(scores, simd::dot(axis, direction), displacements);
            }
        }
        Ok(())
    }

    fn apply_adjoint(&self, weights: &Matrix, runtime: &Runtime) -> Result<Matrix> {
        let mut sums = self.original.apply_adjoint(weights, runtime)?;
        for (sum, point_weights) in sums.iter_rows_mut().zip(weights.iter_rows()) {
            for (direction, displacements) in self.iter_displacements() {
                simd::add_scaled(sum, simd::dot(point_weights, displacements), direction);
            }
        }
        Ok(sums)
    }

    fn gather_points(&self, points: &[usize]) -> Matrix {
        let mut gathered = self.original.gather_points(points);
        let offsets = linalg::matrix_product(
            self.directions.view().transpose(),
            self.displacements.select_columns(points).view(),
        );
        simd::add_scaled(gathered.as_mut_slice(), 1.0, offsets.as_slice());
        gathered
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::test_support::{compute_distance, sample_normal_points};

    #[test]
    fn projections_match_explicitly_gaussianized_points() {
        let (runtime, points) = (Runtime::serial(), sample_normal_points(2, 50).map(f64::exp));
        let mut data = GaussianizedData::new(&points);
        data.gaussianize_direction(&Matrix::from_rows(2, [[1.0, 0.0]]), &runtime).unwrap();

        let (mean, variance) = compute_mean_and_variance(points.row(0));
        let mut expected = points.clone();
        for (point, value) in points.row(0).iter().enumerate() {
            let rank = points.row(0).iter().filter(|&other| other < value).count() as f64;
            expected[(0, point)] = mean + variance.sqrt() * normal::quantile((rank + 0.5) / 50.0);
        }
        assert!(compute_distance(&data.gather_points(&Vec::from_iter(0..50)), &expected) < 1e-12);

        let (frame, mut projection) = (Matrix::from_rows(2, [[0.6, 0.8]]), Matrix::zeros(1, 50));
        data.project_points(&frame, &mut projection, &runtime).unwrap();
        let expected_projection = linalg::matrix_product(frame.view(), expected.view());
        assert!(compute_distance(&projection, &expected_projection) < 1e-12);
        let [actual_sums, expected_sums] = [&data as &dyn Projector, &expected]
            .map(|projector| projector.apply_adjoint(&projection, &runtime).unwrap());
        assert!(compute_distance(&actual_sums, &expected_sums) < 1e-10);
    }
}
