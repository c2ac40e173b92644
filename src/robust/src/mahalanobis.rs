//! The Mahalanobis distance of a set of rows, and its outlier cutoffs.

use pp_numeric::whitening::{Moments, Whitening};
use pp_numeric::{Matrix, Result, Runtime, linalg};

use crate::cutoffs::compute_hotelling_cutoff;

/// The ridge added to a singular scatter, relative to each variance.
const RELATIVE_RIDGE: f64 = 1e-9;

/// A center and a scatter estimated from some rows.
#[derive(Clone, Debug)]
pub struct MahalanobisMetric {
    /// The scatter, without the variance floors.
    pub scatter: Matrix,
    /// The map under which distances are Euclidean.
    pub whitening: Whitening,
    /// The number of linearly independent columns.
    pub rank: usize,
    /// The number of rows that it was estimated from.
    pub row_count: usize,
}

impl MahalanobisMetric {
    /// The metric of a scatter. `variance_floors` are added to its diagonal, so that a column that
    /// is constant in these rows does not put all other rows at an infinite distance.
    pub fn new(
        center: Vec<f64>,
        scatter: Matrix,
        row_count: usize,
        variance_floors: &[f64],
        runtime: &Runtime,
    ) -> Result<Self> {
        let mut floored = scatter.clone();
        variance_floors.iter().enumerate().for_each(|(i, floor)| floored[(i, i)] += floor);
        let mut whitening = Whitening::new(center, &floored, runtime)?;
        let rank = whitening.weights.row_count();
        if rank < floored.row_count() {
            // A row that violates an exact linear relation of the columns gets a large distance.
            for i in 0..floored.row_count() {
                floored[(i, i)] += RELATIVE_RIDGE * floored[(i, i)].abs().max(1.0);
            }
            whitening = Whitening::new(whitening.center, &floored, runtime)?;
        }
        Ok(Self { scatter, whitening, rank: rank.max(1), row_count })
    }

    /// The metric of the mean and `factor` times the unbiased covariance.
    pub fn from_moments(
        moments: &Moments,
        factor: f64,
        variance_floors: &[f64],
        runtime: &Runtime,
    ) -> Result<Self> {
        let row_count = moments.row_count();
        let factor = factor * row_count as f64 / (row_count - 1).max(1) as f64;
        let scatter = moments.covariance().map(|value| factor * value);
        Self::new(moments.mean(), scatter, row_count, variance_floors, runtime)
    }

    /// The same metric with its scatter multiplied by `factor`.
    pub fn scale_scatter(
        &self,
        factor: f64,
        variance_floors: &[f64],
        runtime: &Runtime,
    ) -> Result<Self> {
        let scatter = self.scatter.map(|value| factor * value);
        Self::new(self.whitening.center.clone(), scatter, self.row_count, variance_floors, runtime)
    }

    /// The squared distance that a new normal row exceeds with probability `level`.
    pub fn compute_cutoff(&self, level: f64) -> f64 {
        compute_hotelling_cutoff(self.rank, self.row_count, level)
    }

    /// The equivalent cutoff for a row that the metric was estimated from, which is smaller.
    pub fn compute_in_sample_cutoff(&self, level: f64) -> f64 {
        let count = self.row_count as f64;
        let leave_one_out = compute_hotelling_cutoff(self.rank, self.row_count - 1, level);
        (count - 1.0).powi(2)
            / count
            / (1.0 + (count - 2.0) * count / ((count - 1.0) * leave_one_out))
    }
}

/// For each point `x`, as a row, `S⁻¹ (x - m)`: the direction that maximizes its standardized
/// distance under the center `m` and the scatter `S` of `whitening`.
pub fn compute_point_directions(whitening: &Whitening, points: &Matrix) -> Matrix {
    linalg::matrix_product(
        whitening.transform_block(points).view().transpose(),
        whitening.weights.view(),
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::test_support::sample_normal_points;

    #[test]
    fn in_sample_cutoff_rejects_the_rows_that_a_leave_one_out_fit_rejects() {
        let (points, level) = (sample_normal_points(3, 40), 0.3);
        let fit_without = |excluded: usize| {
            let indices: Vec<usize> = (0..40).filter(|&index| index != excluded).collect();
            let moments = Moments::from_block(&points.select_columns(&indices));
            MahalanobisMetric::from_moments(&moments, 1.0, &[], &Runtime::serial()).unwrap()
        };
        let expected: Vec<bool> = (0..40)
            .map(|index| {
                let metric = fit_without(index);
                metric.whitening.compute_squared_distances(&points)[index]
                    > metric.compute_cutoff(level)
            })
            .collect();
        let metric = fit_without(usize::MAX);
        let actual: Vec<bool> = (metric.whitening.compute_squared_distances(&points).iter())
            .map(|&square| square > metric.compute_in_sample_cutoff(level))
            .collect();
        assert!(expected.contains(&true) && expected.contains(&false));
        assert_eq!(actual, expected);
    }
}
