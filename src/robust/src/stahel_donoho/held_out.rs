//! How much larger the distances of the fitted rows would be if they were new rows.

use pp_numeric::{Matrix, Result, linalg};

use crate::calibration::{REJECTION_LEVEL, split_held_out_folds};
use crate::direction_sampler::DirectionSampler;
use crate::mahalanobis::MahalanobisMetric;

/// Each fold costs one factorization. Long runs of rows need few folds.
const FOLD_COUNT: usize = 5;

/// For each point of `sampler`, its distance from the `inliers` outside its fold, relative to its
/// distance from all of them. The ratios are corrected for the smaller row count of a fold. There are
/// none if a fold has too few rows for its rank.
pub fn compute_held_out_ratios(
    sampler: &DirectionSampler<'_>,
    inliers: &[usize],
) -> Result<Option<Vec<f64>>> {
    let (points, point_count) = (sampler.points, sampler.points.column_count());
    if inliers.len() < 2 {
        return Ok(None);
    }
    let metric = sampler.fit_metric(inliers)?;
    let (distances, cutoff) =
        (compute_distances(&metric, points), metric.compute_cutoff(REJECTION_LEVEL));
    let mut ratios = vec![1.0; point_count];
    for mut fold in split_held_out_folds(point_count, FOLD_COUNT, point_count) {
        fold.training.retain(|point| inliers.binary_search(point).is_ok());
        if fold.training.len() < 2 * metric.rank {
            return Ok(None);
        }
        let fold_metric = sampler.fit_metric(&fold.training)?;
        let correction = (cutoff / fold_metric.compute_cutoff(REJECTION_LEVEL)).sqrt();
        let held_out = compute_distances(&fold_metric, &points.select_columns(&fold.held_out));
        for (&point, distance) in fold.held_out.iter().zip(held_out) {
            if distances[point] > 0.0 {
                ratios[point] = correction * distance / distances[point];
            }
        }
    }
    Ok(Some(ratios))
}

/// The Mahalanobis distance of each of `points`.
pub fn compute_distances(metric: &MahalanobisMetric, points: &Matrix) -> Vec<f64> {
    linalg::column_norms(&metric.whitening.transform_block(points))
}
