//! Iterative rejection and refitting, from the least outlying half of the rows to all inliers.

use std::ops::Range;
use std::sync::Mutex;

use pp_numeric::whitening::Moments;
use pp_numeric::{Matrix, Result, Runtime, order, simd};
use pp_search::outlyingness::ProjectionScales;

use crate::cutoffs::{compute_chi_square_quantile, compute_consistency_factor};
use crate::direction_sampler::{DirectionSampler, SEPARATION_CUTOFF};
use crate::mahalanobis::MahalanobisMetric;

struct RefitTuning {
    /// A bound on the passes from the central half, for an inlier set that oscillates.
    max_pass_count: usize,
    /// No inlier is this many MADs from the median along a column or along its own direction.
    max_axis_outlyingness: f64,
    /// Above this rank, distances are too concentrated to exclude a cluster by themselves.
    max_distance_only_rank: usize,
    /// The tests for clusters are unreliable with fewer rows than this for each dimension.
    min_rows_per_dimension: usize,
    /// From this rank, the median squared distance of normal rows is close to the mean...
    min_concentration_rank: usize,
    /// ...and a ratio of the two above this indicates a tight cluster near the center.
    max_median_to_mean_ratio: f64,
    /// The largest factor by which one pass inflates a scatter that covers no majority.
    max_inflation: f64,
    /// The distances kept for their median, which bounds the cost of sorting.
    max_distance_sample_size: usize,
}

const TUNING: RefitTuning = RefitTuning {
    max_pass_count: 60,
    max_axis_outlyingness: 30.0,
    max_distance_only_rank: 20,
    min_rows_per_dimension: 8,
    min_concentration_rank: 8,
    max_median_to_mean_ratio: 1.02,
    max_inflation: 4.0,
    max_distance_sample_size: 1 << 14,
};

/// Refits a metric to the inliers of rows that are read in blocks.
pub struct InlierRefitter<'a> {
    /// The number of rows.
    pub row_count: usize,
    /// Returns a range of the rows as points.
    pub read_block: &'a (dyn Fn(Range<usize>) -> Matrix + Sync),
    /// The variance added to each coordinate.
    pub variance_floors: &'a [f64],
    /// In many dimensions, rows that are separated from these majorities are not inliers.
    pub majority_scales: &'a ProjectionScales,
    /// The fraction of normal rows that may be rejected.
    pub level: f64,
    /// Threads and cancellation.
    pub runtime: &'a Runtime,
}

impl InlierRefitter<'_> {
    /// Refits to the inliers of `metric` until they no longer change, or for `max_pass_count`.
    ///
    /// Growing from a subset prevents masking by a cluster of outliers. But the central half of few
    /// rows underestimates the variance in some direction, so the cutoff is inflated as
    /// rank / row_count grows. The inflation is the smallest that holds the level in simulations
    /// from 20 rows up.
    pub fn expand_inliers(
        &self,
        mut metric: MahalanobisMetric,
        max_pass_count: usize,
    ) -> Result<MahalanobisMetric> {
        for _ in 0..max_pass_count {
            let excluded_fraction =
                1.0 - (metric.row_count as f64 / self.row_count as f64).min(1.0);
            let rank_per_row = (metric.rank + 1) as f64 / metric.row_count as f64;
            // Distances concentrate in many dimensions, so less inflation is needed there.
            let damping = (10.0 / metric.rank as f64).sqrt().min(1.0);
            let cutoff_inflation = 1.0 + damping * rank_per_row * (1.0 + 4.0 * excluded_fraction);
            let cutoff = cutoff_inflation * metric.compute_cutoff(self.level);
            let refitted = self.refit_metric(&metric, cutoff)?;
            let has_converged = refitted.whitening.center == metric.whitening.center
                && refitted.scatter[(0, 0)] <= metric.scatter[(0, 0)];
            metric = refitted;
            if has_converged {
                break;
            }
        }
        Ok(metric)
    }

    /// Excludes the rows that a leave-one-out fit would flag. One cutoff then holds its level both
    /// for the fitted rows and for new ones.
    pub fn prune_inliers(&self, metric: &MahalanobisMetric) -> Result<MahalanobisMetric> {
        self.refit_metric(metric, metric.compute_in_sample_cutoff(self.level))
    }

    /// The metric of the rows within the squared distance `cutoff`. If those are not a majority,
    /// `metric` is inflated instead, toward the median distance of normal rows.
    fn refit_metric(&self, metric: &MahalanobisMetric, cutoff: f64) -> Result<MahalanobisMetric> {
        let (moments, mut squares) = self.accumulate_inliers(metric, cutoff)?;
        if 2 * moments.row_count() <= self.row_count || moments.row_count() <= metric.rank {
            let ratio = squares[squares.len() / 2] / compute_chi_square_quantile(metric.rank, 0.5);
            let inflation = ratio.clamp(1.0, TUNING.max_inflation);
            return metric.scale_scatter(inflation, self.variance_floors, self.runtime);
        }
        let rejected_fraction =
            self.level.min(1.0 - moments.row_count() as f64 / self.row_count as f64);
        let mut factor = match rejected_fraction > 0.0 {
            true => compute_consistency_factor(metric.rank, rejected_fraction),
            false => 1.0,
        };
        // A tight cluster near the center shrinks the scatter, which excludes other rows, and so on
        // until half are excluded. It raises the median distance above the mean.
        squares.truncate(squares.partition_point(|&square| square <= cutoff).max(1));
        let median_to_mean =
            squares[squares.len() / 2] * squares.len() as f64 / simd::sum(&squares);
        if metric.rank >= TUNING.min_concentration_rank
            && squares.len() >= TUNING.min_rows_per_dimension * metric.rank
            && median_to_mean > TUNING.max_median_to_mean_ratio
        {
            factor *= median_to_mean;
        }
        MahalanobisMetric::from_moments(&moments, factor, self.variance_floors, self.runtime)
    }

    /// The moments of the inliers, and a sorted sample of the squared distances of all rows.
    fn accumulate_inliers(
        &self,
        metric: &MahalanobisMetric,
        cutoff: f64,
    ) -> Result<(Moments, Vec<f64>)> {
        let tests_separation = metric.rank > TUNING.max_distance_only_rank
            && self.row_count >= TUNING.min_rows_per_dimension * metric.rank;
        let stride = self.row_count.div_ceil(TUNING.max_distance_sample_size);
        let sample = Mutex::new(Vec::new());
        let read_inliers = |range| {
            let block = (self.read_block)(range);
            let squares = metric.whitening.compute_squared_distances(&block);
            let mut inliers: Vec<usize> =
                (0..squares.len()).filter(|&row| squares[row] <= cutoff).collect();
            if tests_separation {
                let separations = self.majority_scales.compute_outlyingness(&block).0;
                inliers.retain(|&row| separations[row] <= SEPARATION_CUTOFF);
            }
            sample.lock().expect("no panic under this lock").extend(squares.iter().step_by(stride));
            block.select_columns(&inliers)
        };
        let dimension = metric.scatter.row_count();
        let moments = Moments::from_blocks(self.row_count, dimension, read_inliers, self.runtime)?;
        let mut sample: Vec<f64> = sample.into_inner().expect("no panic under this lock");
        sample.sort_unstable_by(f64::total_cmp);
        Ok((moments, sample))
    }
}

/// The result of [`fit_inliers`].
pub struct InlierFit {
    /// The median and the MAD along each sampled direction.
    pub scales: ProjectionScales,
    /// The metric of the inliers, before pruning.
    pub metric: MahalanobisMetric,
    /// See [`InlierRefitter::majority_scales`].
    pub majority_scales: ProjectionScales,
}

/// Fits a metric to the inliers among the points of `sampler`.
pub fn fit_inliers(sampler: &DirectionSampler<'_>, level: f64) -> Result<InlierFit> {
    let DirectionSampler { points, variance_floors, runtime, .. } = *sampler;
    let row_count = points.column_count();
    let expand_half = |scales, central_half: &[usize], majority_scales| {
        let refitter = InlierRefitter {
            row_count,
            read_block: &|range| points.column_range(range),
            variance_floors,
            majority_scales: &majority_scales,
            level,
            runtime,
        };
        let metric =
            refitter.expand_inliers(sampler.fit_metric(central_half)?, TUNING.max_pass_count)?;
        Ok(InlierFit { scales, metric, majority_scales })
    };
    let sampled = sampler.sample_directions(&(0..row_count).collect::<Vec<_>>())?;
    let fit = expand_half(sampled.scales, &sampled.central_half, sampled.majority_scales)?;

    // With few rows of many columns, every equivariant direction can miss a distant cluster that
    // the coordinate axes separate. The axes are used only then, so equivariance holds otherwise.
    let axis_scales = sampler.measure_scales(create_axis_directions(points))?;
    let axis_outlyingness = axis_scales.compute_outlyingness(points).0;
    let is_moderate = |point: usize| axis_outlyingness[point] < TUNING.max_axis_outlyingness;
    let squares = fit.metric.whitening.compute_squared_distances(points);
    let cutoff = fit.metric.compute_cutoff(level);
    let moderate: Vec<usize> = (0..row_count).filter(|&point| is_moderate(point)).collect();
    if (0..row_count).all(|point| is_moderate(point) || squares[point] > cutoff)
        || moderate.len() < sampler.half_size()
    {
        return Ok(fit);
    }
    let mut sampled = sampler.sample_directions(&moderate)?;
    sampled.scales.extend(axis_scales);
    let mut central_half = order::argsort(&sampled.scales.compute_outlyingness(points).0);
    central_half.truncate(sampler.half_size());
    expand_half(sampled.scales, &central_half, sampled.majority_scales)
}

/// The coordinate axes, and the directions from the origin to at most 16 of the points.
fn create_axis_directions(points: &Matrix) -> Matrix {
    let mut directions = Matrix::identity(points.row_count());
    for point in (0..points.column_count()).step_by(points.column_count().div_ceil(16)) {
        directions.push_row(&points.column(point));
    }
    directions
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::test_support::{assert_close, sample_normal_points};

    #[test]
    fn inliers_exclude_a_cluster_of_thirty_percent() {
        let mut points = sample_normal_points(4, 1000);
        simd::map_in_place(&mut points.row_mut(0)[..300], |value| value + 10.0);
        let runtime = &Runtime::serial();
        let sampler = DirectionSampler { points: &points, variance_floors: &[], seed: 0, runtime };
        let metric = fit_inliers(&sampler, 0.025).unwrap().metric;
        assert!((670..=700).contains(&metric.row_count), "{} inliers", metric.row_count);
        let squares = metric.whitening.compute_squared_distances(&points);
        assert!(squares[..300].iter().all(|&square| square > metric.compute_cutoff(0.025)));
        // Three standard errors of the mean of 700 points.
        assert_close(&metric.whitening.center, &[0.0; 4], 3.0 / 700.0_f64.sqrt());
    }
}
