//! Rows that are separated from a unimodal majority.
//!
//! A large group of outliers would mask itself in a flexible model. It is found first, by the affine-equivariant pursuit of the Stahel-Donoho refit.

use pp_numeric::{Matrix, Result, Runtime, linalg, order, random};

use pp_preprocess::profile::{ColumnProfile, ProfiledTable};

use super::contamination::{find_contamination_limit, is_multimodal};
use super::{MAX_CONTAMINATION, NormalTheory, REJECTION_LEVEL, has_skewed_coordinate};
use crate::direction_sampler::DirectionSampler;
use crate::geometry::{approximate_leading_axes, clip_relative_norms};
use crate::inliers::fit_inliers;

struct SeparationTuning {
    /// The rows that are searched.
    sample_size: usize,
    /// The most principal axes that are searched. A separated group adds a leading axis.
    max_rank: usize,
    /// The rows needed for each axis.
    min_rows_per_axis: usize,
    /// With fewer inliers, a test of normality has too little power.
    min_normality_test_size: usize,
    /// The fraction of a normal majority that is excluded with its outliers.
    normal_level: f64,
    /// A smaller separated fraction is contamination even if the majority has several modes...
    min_cluster_fraction: f64,
    /// ...and a larger one is a cluster even if it has one.
    max_outlier_fraction: f64,
}

const TUNING: SeparationTuning = SeparationTuning {
    sample_size: 768,
    max_rank: 20,
    min_rows_per_axis: 5,
    min_normality_test_size: 400,
    normal_level: 0.004,
    min_cluster_fraction: 0.08,
    max_outlier_fraction: 0.32,
};

/// The contamination that distances alone may indicate if a column has frequent ties.
pub const TIED_CONTAMINATION: f64 = 0.02;

/// The largest fraction of the rows that a calibration may treat as contamination.
///
/// Frequent ties, as in a zero-inflated column, split the distances of clean rows into groups. Only
/// rows that stay separated when the ties are broken count then. `columns` must use normal scores.
pub fn bound_contamination(
    columns: &ProfiledTable<'_>,
    sample: &[usize],
    seed: u64,
    runtime: &Runtime,
) -> Result<f64> {
    if !columns.profiles.iter().any(ColumnProfile::is_few_valued) {
        return Ok(MAX_CONTAMINATION);
    }
    let points = columns.read_for_search(sample);
    let connected_count = match find_separation(&points, seed, runtime)? {
        Some(separation) => separation.select_connected().len(),
        None => sample.len(),
    };
    let separated_fraction = 1.0 - connected_count as f64 / sample.len() as f64;
    Ok((separated_fraction + TIED_CONTAMINATION).min(MAX_CONTAMINATION))
}

/// The distances of points from the majority of a sample of them.
struct Separation {
    /// In the searched axes.
    points: Matrix,
    sample: Vec<usize>,
    distances: Vec<f64>,
    /// The largest distance of a connected point.
    limit: f64,
}

impl Separation {
    fn select_connected(&self) -> Vec<usize> {
        (0..self.distances.len()).filter(|&point| self.distances[point] <= self.limit).collect()
    }
}

/// The indices of the `points` that are not separated. The points are scaled and have no ties.
pub fn select_connected_points(
    points: &Matrix,
    seed: u64,
    runtime: &Runtime,
) -> Result<Vec<usize>> {
    let all_points: Vec<usize> = (0..points.column_count()).collect();
    let Some(separation) = find_separation(points, seed, runtime)? else { return Ok(all_points) };
    let connected = separation.select_connected();
    let Separation { points, sample, distances, limit } = separation;
    let separated_fraction = 1.0 - connected.len() as f64 / all_points.len() as f64;
    if separated_fraction > TUNING.max_outlier_fraction {
        return Ok(all_points);
    }
    if separated_fraction > TUNING.min_cluster_fraction {
        let majority: Vec<usize> =
            (0..sample.len()).filter(|&i| distances[sample[i]] <= limit).collect();
        let searched = &points.select_columns(&sample);
        let sampler = DirectionSampler { points: searched, variance_floors: &[], seed, runtime };
        let directions = sampler.find_cluster_directions(&majority)?;
        let mut projections =
            linalg::matrix_product(directions.view(), points.select_columns(&connected).view());
        projections.iter_rows_mut().for_each(|values| values.sort_unstable_by(f64::total_cmp));
        // A hyperplane can separate about two arbitrary points for each dimension.
        if projections.iter_rows().any(|values| is_multimodal(values, 2 * points.row_count())) {
            return Ok(all_points);
        }
    }
    Ok(connected)
}

/// There is none for too few points.
fn find_separation(points: &Matrix, seed: u64, runtime: &Runtime) -> Result<Option<Separation>> {
    let generator = &mut random::create_stream(seed, 20);
    let sample = random::sample_indices(generator, points.column_count(), TUNING.sample_size);
    let rank = TUNING.max_rank.min(sample.len() / TUNING.min_rows_per_axis);
    if rank == 0 {
        return Ok(None);
    }
    let mut points = points.clone();
    if rank < points.row_count() {
        let clipped = clip_relative_norms(points.select_columns(&sample));
        let axes = approximate_leading_axes(&clipped, rank, 2, generator, runtime)?.1;
        points = linalg::matrix_product(axes.view(), points.view());
    }
    let searched = &points.select_columns(&sample);
    let sampler = DirectionSampler { points: searched, variance_floors: &[], seed, runtime };
    let metric = fit_inliers(&sampler, REJECTION_LEVEL)?.metric;
    let distances = linalg::column_norms(&metric.whitening.transform_block(&points));
    let sorted: Vec<f64> = order::argsort(&distances).iter().map(|&i| distances[i]).collect();
    let mut limit = find_contamination_limit(&sorted, MAX_CONTAMINATION)
        .max(metric.compute_cutoff(REJECTION_LEVEL).sqrt());
    // Around a normal majority, outliers are identified even where they overlap its tail.
    let theory = NormalTheory::Hotelling { rank: metric.rank, row_count: metric.row_count };
    let cutoff = theory.compute_cutoff(REJECTION_LEVEL);
    let inliers: Vec<usize> = (0..distances.len()).filter(|&i| distances[i] <= cutoff).collect();
    if inliers.len() >= TUNING.min_normality_test_size
        && theory.is_shape_consistent(&sorted)
        && !has_skewed_coordinate(&points.select_columns(&inliers))
    {
        limit = limit.min(theory.compute_cutoff(TUNING.normal_level));
    }
    Ok(Some(Separation { points, sample, distances, limit }))
}
