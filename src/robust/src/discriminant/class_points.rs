//! Points that are ordered by class: their centers, and their clipped residuals from those.

use std::ops::Range;

use pp_index::estimators::trimmed_mean;
use pp_numeric::whitening::Moments;
use pp_numeric::{Matrix, Result, Runtime, simd};
use pp_preprocess::profile::ProfiledTable;

use crate::direction_sampler::DirectionSampler;
use crate::geometry::clip_distances;
use crate::inliers::fit_inliers;
use crate::reference_rows::sample_reference_rows;

/// The fraction of normal points that are clipped. Clipping need only bound distant ones.
const OUTLIER_LEVEL: f64 = 0.005;

/// The points of several classes. A matrix of centers has one column for each class.
pub struct ClassPoints {
    /// In scaled columns.
    pub points: Matrix,
    /// The consecutive range of each class.
    pub ranges: Vec<Range<usize>>,
}

impl ClassPoints {
    /// Reads the rows of each class.
    pub fn read(columns: &ProfiledTable<'_>, class_rows: &[&[usize]]) -> Self {
        let ranges = crate::blocks::create_ranges(class_rows.iter().map(|rows| rows.len()));
        Self { points: columns.read_scaled(&class_rows.concat()), ranges }
    }

    /// The trimmed mean of each class.
    pub fn compute_centers(&self, trim: f64) -> Matrix {
        Matrix::from_fn(self.points.row_count(), self.ranges.len(), |coordinate, class| {
            trimmed_mean(&self.points.row(coordinate)[self.ranges[class].clone()], trim, None)
        })
    }

    /// Each point minus the center of its class.
    pub fn compute_residuals(&self, centers: &Matrix) -> Matrix {
        let mut residuals = self.points.clone();
        for (values, centers) in residuals.iter_rows_mut().zip(centers.iter_rows()) {
            for (range, &center) in self.ranges.iter().zip(centers) {
                simd::map_in_place(&mut values[range.clone()], |value| value - center);
            }
        }
        residuals
    }

    /// The class means, and the residuals from them, after each point's entry in `distances` from
    /// its class center is clipped to `max_distance`.
    pub fn compute_clipped_residuals(
        &self,
        centers: &Matrix,
        distances: &[f64],
        max_distance: f64,
    ) -> (Matrix, Matrix) {
        let mut residuals = self.compute_residuals(centers);
        clip_distances(&mut residuals, distances, max_distance);
        let mut means = centers.clone();
        for (values, means) in residuals.iter_rows_mut().zip(means.iter_rows_mut()) {
            for (range, mean) in self.ranges.iter().zip(means) {
                let offset = simd::sum(&values[range.clone()]) / range.len() as f64;
                simd::map_in_place(&mut values[range.clone()], |value| value - offset);
                *mean += offset;
            }
        }
        (means, residuals)
    }

    /// Each point's distance from its class center under a robust pooled covariance, and the
    /// distance that it is clipped to. `columns` is the table that the points were read from.
    pub fn compute_robust_distances(
        &self,
        centers: &Matrix,
        columns: &ProfiledTable<'_>,
        seed: u64,
        runtime: &Runtime,
    ) -> Result<(Vec<f64>, f64)> {
        let (dimension, point_count) = (self.points.row_count(), self.points.column_count());
        let residuals = self.compute_residuals(centers);
        let sampler = DirectionSampler {
            points: &residuals.select_columns(&sample_reference_rows(point_count, dimension, seed)),
            variance_floors: &columns.compute_variance_floors(&self.points),
            seed,
            runtime,
        };
        let metric = fit_inliers(&sampler, OUTLIER_LEVEL)?.metric;
        let measure_block = |range: Range<usize>| {
            let squares =
                metric.whitening.compute_squared_distances(&residuals.column_range(range));
            Ok(squares.iter().map(|square| square.sqrt()).collect::<Vec<_>>())
        };
        let blocks = runtime.map_ranges(point_count, 512, 3.0 * dimension as f64, measure_block)?;
        Ok((blocks.concat(), metric.compute_cutoff(OUTLIER_LEVEL).sqrt()))
    }
}

/// The covariance of `residuals`.
pub fn compute_scatter(residuals: &Matrix, runtime: &Runtime) -> Result<Matrix> {
    let (dimension, point_count) = (residuals.row_count(), residuals.column_count());
    let read_block = |range| residuals.column_range(range);
    Ok(Moments::from_blocks(point_count, dimension, read_block, runtime)?.covariance())
}

/// The center of the `second` class minus that of the `first`.
pub fn subtract_class_centers(centers: &Matrix, first: usize, second: usize) -> Vec<f64> {
    centers.iter_rows().map(|values| values[second] - values[first]).collect()
}
