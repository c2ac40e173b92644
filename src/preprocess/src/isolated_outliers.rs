//! Finds the isolated outliers, which would otherwise maximize the index of every view.
//!
//! An isolated outlier is beyond a Mahalanobis cutoff and has few neighbors. A distant group is
//! structure, and is kept.

use pp_numeric::linalg::column_norms;
use pp_numeric::whitening::{Moments, Whitening};
use pp_numeric::{Matrix, ROW_CHUNK, Result, Runtime, random, simd};
use pp_search::outlyingness::{ProjectionScales, ScaleRule};

use crate::profile::ProfiledTable;

struct OutlierOptions {
    /// The cutoff is `√d` plus this. Even a million normal rows lie within about `√d + 4`.
    cutoff_margin: f64,
    /// Outliers mask each other, but a small number of them still exceed `√d` by this.
    candidate_margin: f64,
    /// No Mahalanobis distance within `n` points exceeds `√n`; this fraction of it is suspicious.
    candidate_bound_fraction: f64,
    /// The number of directions, through the most distant points, that one iteration examines.
    max_direction_count: usize,
    /// The number of times that the inlier covariance is estimated.
    max_iterations: usize,
    /// The ridge keeps dependent columns, so that a row which violates their relation is distant.
    ridge: f64,
    /// The fewest rows that are a group, if they are compact and separated from all other rows.
    min_group_size: usize,
    /// A separated group has at most this many rows, for each member, within twice its radius.
    max_surrounding_ratio: f64,
    /// A separated group starts this far beyond the cutoff. A tail continues across the cutoff.
    min_group_gap: f64,
    /// Neighbors that exceed this fraction of the rows are a group, separated or not.
    large_group_fraction: f64,
    /// The radius of a large group may be this fraction of its distance.
    large_group_relative_radius: f64,
    /// The sample size of the distant rows among which neighbors are counted.
    max_reference_count: usize,
    /// The largest fraction of the rows that is excluded.
    max_excluded_fraction: f64,
    /// In a long tail, consecutive distances have at most this ratio.
    max_tail_step: f64,
    /// A long tail ends within this multiple of the largest inlier distance.
    max_tail_length: f64,
}

const OPTIONS: OutlierOptions = OutlierOptions {
    cutoff_margin: 5.5,
    candidate_margin: 2.5,
    candidate_bound_fraction: 0.7,
    max_direction_count: 24,
    max_iterations: 8,
    ridge: 1e-8,
    min_group_size: 6,
    max_surrounding_ratio: 0.25,
    min_group_gap: 1.0,
    large_group_fraction: 0.03,
    large_group_relative_radius: 0.3,
    max_reference_count: 256,
    max_excluded_fraction: 0.15,
    max_tail_step: 1.3,
    max_tail_length: 4.0,
};

/// A row beyond the cutoff, with its Mahalanobis distance.
#[derive(Clone, Copy)]
struct DistantRow {
    row: usize,
    distance: f64,
}

/// Returns the isolated outliers in ascending order. The inlier covariance is estimated from the
/// rows of `sample`. A class of `labels` that is mostly beyond the cutoff is kept.
pub fn find_isolated_outliers(
    columns: &ProfiledTable<'_>,
    sample: &[usize],
    labels: Option<&[usize]>,
    runtime: &Runtime,
) -> Result<Vec<usize>> {
    let model = InlierModel::fit(columns, sample, runtime)?;
    let (mut distant, _) = model.find_distant_rows()?;
    if let Some(labels) = labels {
        let mut inlier_margins = vec![0_i64; labels.iter().max().map_or(0, |last| last + 1)];
        labels.iter().for_each(|&label| inlier_margins[label] += 1);
        distant.iter().for_each(|entry| inlier_margins[labels[entry.row]] -= 2);
        distant.retain(|entry| inlier_margins[labels[entry.row]] > 0);
    }
    Ok(sort_row_indices(&model.select_isolated_rows(distant, f64::INFINITY)?))
}

/// Returns the isolated outliers that a gap separates from the inliers, so a long tail is kept. So
/// are `√row_count` neighboring rows, which are a mode of the density.
pub fn find_detached_outliers(
    columns: &ProfiledTable<'_>,
    sample: &[usize],
    runtime: &Runtime,
) -> Result<Vec<usize>> {
    let model = InlierModel::fit(columns, sample, runtime)?;
    let (distant, max_inlier_distance) = model.find_distant_rows()?;
    let mode_size = (columns.table.row_count() as f64).sqrt();
    let mut isolated = model.select_isolated_rows(distant, mode_size)?;
    let (mut tail_end, max_tail_end) =
        (max_inlier_distance, OPTIONS.max_tail_length * max_inlier_distance);
    while let Some(entry) = isolated
        .pop_if(|entry| entry.distance < (OPTIONS.max_tail_step * tail_end).min(max_tail_end))
    {
        tail_end = entry.distance;
    }
    Ok(sort_row_indices(&isolated))
}

fn sort_row_indices(entries: &[DistantRow]) -> Vec<usize> {
    let mut rows: Vec<usize> = entries.iter().map(|entry| entry.row).collect();
    rows.sort_unstable();
    rows
}

/// The whitening of the inliers, and the Mahalanobis distance that bounds them.
struct InlierModel<'a> {
    columns: &'a ProfiledTable<'a>,
    whitening: Whitening,
    cutoff: f64,
    runtime: &'a Runtime,
}

impl<'a> InlierModel<'a> {
    fn fit(columns: &'a ProfiledTable<'a>, sample: &[usize], runtime: &'a Runtime) -> Result<Self> {
        let (sample_size, dimension) = (sample.len() as f64, columns.table.column_count() as f64);
        // Inflate the cutoff for a small sample, whose covariance overstates out-of-sample distances.
        let cutoff = (dimension.sqrt() + OPTIONS.cutoff_margin) * (sample_size + 5.0)
            / (sample_size - dimension).max(1.0);
        let whitening = whiten_inliers(&columns.read_for_search(sample), cutoff, runtime)?;
        Ok(Self { columns, whitening, cutoff, runtime })
    }

    fn whiten_rows(&self, rows: impl Iterator<Item = usize>) -> Matrix {
        self.whitening.transform_block(&self.columns.read_for_search(&Vec::from_iter(rows)))
    }

    /// Returns the rows beyond the cutoff, and the largest distance within it.
    fn find_distant_rows(&self) -> Result<(Vec<DistantRow>, f64)> {
        let table = self.columns.table;
        let (block_size, cost) = (table.block_row_count(), 2.0 * table.column_count() as f64);
        let parts = self.runtime.map_ranges(table.row_count(), block_size, cost, |range| {
            let (mut distant, mut max_inlier_distance) = (Vec::new(), 0.0_f64);
            for (row, distance) in range.clone().zip(column_norms(&self.whiten_rows(range))) {
                if distance > self.cutoff {
                    distant.push(DistantRow { row, distance });
                } else {
                    max_inlier_distance = max_inlier_distance.max(distance);
                }
            }
            Ok((distant, max_inlier_distance))
        })?;
        let max_inlier_distance = parts.iter().map(|part| part.1).fold(0.0, f64::max);
        Ok((parts.into_iter().flat_map(|part| part.0).collect(), max_inlier_distance))
    }

    /// Returns the rows of `distant` that belong to no group, by decreasing distance.
    /// `sufficient_size` neighbors are a large group, whatever their fraction of the rows.
    fn select_isolated_rows(
        &self,
        mut distant: Vec<DistantRow>,
        sufficient_size: f64,
    ) -> Result<Vec<DistantRow>> {
        let row_count = self.columns.table.row_count() as f64;
        if distant.len() >= OPTIONS.min_group_size {
            let large_group_size = (OPTIONS.large_group_fraction * row_count + 1.0)
                .min(sufficient_size)
                .max(OPTIONS.min_group_size as f64);
            distant = self.remove_groups(&distant, large_group_size)?;
        }
        distant.sort_by(|left, right| right.distance.total_cmp(&left.distance));
        distant.truncate((OPTIONS.max_excluded_fraction * row_count).ceil() as usize);
        Ok(distant)
    }

    fn remove_groups(
        &self,
        distant: &[DistantRow],
        large_group_size: f64,
    ) -> Result<Vec<DistantRow>> {
        let generator = &mut random::create_stream(0, 0);
        let sample = random::sample_indices(generator, distant.len(), OPTIONS.max_reference_count);
        let references = self.whiten_rows(sample.iter().map(|&index| distant[index].row));
        let large_count =
            (large_group_size * sample.len() as f64 / distant.len() as f64).ceil() as usize;
        // Two rows of a group with the covariance of the inliers are within this distance.
        let dimension = references.row_count() as f64;
        let radius = 2f64.sqrt() * (dimension.sqrt() + OPTIONS.candidate_margin);
        let is_in_group = |entry: &DistantRow, squared_distances: &[f64]| {
            let list_neighbors = |radius: f64| {
                (sample.iter().zip(squared_distances))
                    .filter(move |pair| *pair.1 <= radius * radius)
                    .map(|(&index, _)| distant[index])
            };
            let large_radius = radius.max(OPTIONS.large_group_relative_radius * entry.distance);
            let member_count = list_neighbors(radius).count();
            let surrounding_count = list_neighbors(2.0 * radius).count() - member_count;
            list_neighbors(large_radius).count() >= large_count
                || (member_count >= OPTIONS.min_group_size
                    && surrounding_count as f64
                        <= OPTIONS.max_surrounding_ratio * member_count as f64
                    && list_neighbors(2.0 * radius)
                        .all(|neighbor| neighbor.distance > self.cutoff + OPTIONS.min_group_gap))
        };
        let cost = 50.0 * dimension;
        let parts = self.runtime.map_ranges(distant.len(), ROW_CHUNK / 16, cost, |range| {
            let entries = &distant[range];
            let points = self.whiten_rows(entries.iter().map(|entry| entry.row)).transposed();
            let isolated = entries.iter().zip(points.iter_rows()).filter(|(entry, point)| {
                !is_in_group(entry, &compute_squared_distances(point, &references))
            });
            Ok(Vec::from_iter(isolated.map(|(&entry, _)| entry)))
        })?;
        Ok(parts.concat())
    }
}

/// Returns the squared distance from `point` to each column of `references`.
fn compute_squared_distances(point: &[f64], references: &Matrix) -> Vec<f64> {
    let mut sums = vec![0.0; references.column_count()];
    for (values, coordinate) in references.iter_rows().zip(point) {
        simd::update_elements(&mut sums, values, |sum, value| sum + (value - coordinate).powi(2));
    }
    sums
}

/// Returns the whitening of the points whose outlyingness is within `cutoff`. It is measured along
/// the columns, then along the directions of the most distant points, until no point is removed.
fn whiten_inliers(points: &Matrix, cutoff: f64, runtime: &Runtime) -> Result<Whitening> {
    let (dimension, point_count) = (points.row_count(), points.column_count());
    let mut max_deviations = vec![0.0; point_count];
    for values in points.iter_rows() {
        simd::update_elements(&mut max_deviations, values, |max: f64, value| max.max(value.abs()));
    }
    let mut inliers =
        Vec::from_iter((0..point_count).filter(|&point| max_deviations[point] <= cutoff));
    let mut iteration = 0;
    loop {
        iteration += 1;
        let inlier_count = inliers.len();
        let moments = if inlier_count == point_count || inlier_count <= point_count / 2 {
            Moments::from_block(points)
        } else {
            Moments::from_block(&points.select_columns(&inliers))
        };
        let mut covariance = moments.covariance();
        for i in 0..dimension {
            covariance[(i, i)] += OPTIONS.ridge * (1.0 + covariance[(i, i)]);
        }
        let whitening = Whitening::new(moments.mean(), &covariance, runtime)?;

        let whitened = whitening.transform_block(points);
        let distances = column_norms(&whitened);
        let min_distance = ((dimension as f64).sqrt() + OPTIONS.candidate_margin)
            .min(OPTIONS.candidate_bound_fraction * (inlier_count as f64).sqrt());
        let mut candidates: Vec<usize> =
            inliers.iter().copied().filter(|&point| distances[point] > min_distance).collect();
        candidates.sort_by(|&left, &right| distances[right].total_cmp(&distances[left]));
        candidates.truncate(OPTIONS.max_direction_count);
        let directions = whitened.select_columns(&candidates).transposed();
        let rule = ScaleRule::MadOrQuantile;
        let scales = ProjectionScales::from_points(&whitened, directions, rule, &[], runtime)?;
        let (outlyingness, _) = scales.compute_outlyingness(&whitened);
        inliers.retain(|&point| outlyingness[point] <= cutoff);
        if inliers.len() == inlier_count || iteration == OPTIONS.max_iterations {
            return Ok(whitening);
        }
    }
}
