//! The stages of a fit: directions, inliers, outlyingness, raw estimates and the final metric.

use std::ops::Range;

use pp_numeric::whitening::{Moments, Whitening};
use pp_numeric::{Matrix, Result, Runtime, Table, ensure, random};
use pp_preprocess::profile::ProfiledTable;
use pp_search::outlyingness::ScaleRule;

use super::deepest_point::find_deepest_point;
use super::held_out::{compute_distances, compute_held_out_ratios};
use super::outlyingness::OutlyingnessModel;
use super::rank_reduction::fit_leading_axes;
use super::weighted_metric::{WeightFunction, fit_weighted_metric};
use crate::calibration::{
    Calibration, NormalTheory, REJECTION_LEVEL, bound_contamination, has_skewed_coordinate,
};
use crate::cutoffs::estimate_normal_cutoff;
use crate::direction_sampler::DirectionSampler;
use crate::inliers::{InlierFit, InlierRefitter, fit_inliers};
use crate::mahalanobis::MahalanobisMetric;
use crate::reference_rows::sample_reference_rows;
use crate::scaling::{BLOCK_ROW_COUNT, ColumnScaling};
use crate::stuck_columns::shrink_stuck_scales;

/// Every refit factorizes a matrix of this order.
const MAX_COLUMN_COUNT: usize = 1000;
/// A wide table is reduced first, but its two scatter matrices have this order.
const MAX_WIDE_COLUMN_COUNT: usize = 5000;

struct StahelDonohoTuning {
    /// Passes over all rows of a long table. The reference rows give a nearly converged start.
    full_pass_count: usize,
    /// A row's own direction costs more than all sampled directions. Above this row count, the
    /// weights of the raw estimates use only the latter.
    max_point_direction_count: usize,
    /// A long table is calibrated on its row count divided by this, in addition to the reference rows.
    calibration_divisor: usize,
    /// Keeps the logarithm of a zero outlyingness finite.
    log_offset: f64,
}

const TUNING: StahelDonohoTuning = StahelDonohoTuning {
    full_pass_count: 2,
    max_point_direction_count: 1024,
    calibration_divisor: 64,
    log_offset: 0.1,
};

/// The options of [`fit_stahel_donoho`].
#[derive(Clone, Copy, Debug)]
pub struct StahelDonohoOptions {
    /// The weights of the raw estimates.
    pub weight_function: WeightFunction,
    /// Whether the final estimates are a fit to the inliers, instead of the raw estimates.
    pub refit: bool,
    /// Whether each side of a projection has its own scale. Outlyingness then decides the flags.
    pub skew_adjusted: bool,
    /// The seed of the directions.
    pub seed: u64,
}

/// A location and a scatter, in scaled columns.
#[derive(Clone, Debug)]
pub struct LocationScatter {
    /// The location, and the map under which distances from it are Euclidean.
    pub whitening: Whitening,
    /// The scatter, without the variance floors.
    pub scatter: Matrix,
}

impl From<MahalanobisMetric> for LocationScatter {
    fn from(metric: MahalanobisMetric) -> Self {
        Self { whitening: metric.whitening, scatter: metric.scatter }
    }
}

/// The estimates, in scaled columns.
#[derive(Clone, Debug)]
pub struct StahelDonohoFit {
    /// The map to scaled columns.
    pub scaling: ColumnScaling,
    /// Huber's (6.4) and (6.5).
    pub raw_estimate: LocationScatter,
    /// The estimate that defines the Mahalanobis distance.
    pub final_estimate: LocationScatter,
    /// The point of smallest outlyingness.
    pub deepest_point: Vec<f64>,
    /// What outlyingness is measured against.
    pub outlyingness_model: OutlyingnessModel,
    /// The distribution of the distance of a new row or, if skew adjusted, of its outlyingness.
    pub calibration: Calibration,
    /// Whether more than half of the rows are identical.
    pub mostly_identical: bool,
    /// The number of principal axes that a wide table was reduced to.
    pub reduced_rank: Option<usize>,
}

/// Fits the estimator.
pub fn fit_stahel_donoho(
    table: &Table<'_>,
    options: StahelDonohoOptions,
    runtime: &Runtime,
) -> Result<StahelDonohoFit> {
    let (row_count, column_count) = (table.row_count(), table.column_count());
    ensure!(row_count > 1, "X has 1 sample; at least 2 are required");
    let limit =
        if row_count <= column_count + 1 { MAX_WIDE_COLUMN_COUNT } else { MAX_COLUMN_COUNT };
    let check_column_count = |limit: usize| -> Result<()> {
        ensure!(
            column_count <= limit,
            "X has {column_count} columns, above the limit of {limit}; reduce the columns first, or use RobustPCA"
        );
        Ok(())
    };
    check_column_count(limit)?;
    let sample = sample_reference_rows(row_count, column_count, options.seed);
    let mut columns = ProfiledTable::new(table, &sample, true, options.seed, runtime)?;
    shrink_stuck_scales(&mut columns, &sample);
    let is_varying =
        |&column: &usize| (1..row_count).any(|row| table.get(row, column) != table.get(0, column));
    if row_count <= column_count + 1
        && row_count <= (0..column_count).filter(is_varying).count() + 1
    {
        return fit_leading_axes(&columns, options, runtime);
    }
    check_column_count(MAX_COLUMN_COUNT)?;
    fit_profiled_table(&columns, &sample, options, runtime)
}

/// Fits the estimator in all columns. `sample` has the indices of the reference rows.
pub(super) fn fit_profiled_table(
    columns: &ProfiledTable<'_>,
    sample: &[usize],
    options: StahelDonohoOptions,
    runtime: &Runtime,
) -> Result<StahelDonohoFit> {
    let StahelDonohoOptions { weight_function, refit, skew_adjusted, seed } = options;
    let level = REJECTION_LEVEL;
    let (row_count, column_count) = (columns.table.row_count(), columns.table.column_count());
    let reference = columns.read_scaled(sample);
    let variance_floors = &columns.compute_variance_floors(&reference);
    let sampler = DirectionSampler { points: &reference, variance_floors, seed, runtime };
    let InlierFit { scales, metric: mut inlier_metric, majority_scales } =
        fit_inliers(&sampler, level)?;

    let read_block = &|range: Range<usize>| columns.read_scaled(&range.collect::<Vec<_>>());
    let majority_scales = &majority_scales;
    let refitter =
        InlierRefitter { row_count, read_block, variance_floors, majority_scales, level, runtime };
    if row_count > sample.len() {
        inlier_metric = refitter.expand_inliers(inlier_metric, TUNING.full_pass_count)?;
    }
    let scale_rule = if skew_adjusted { ScaleRule::Skewed } else { ScaleRule::Mad };
    let model = OutlyingnessModel::from_reference(
        &reference,
        variance_floors,
        scale_rule,
        &inlier_metric.whitening,
        runtime,
    )?;
    let uses_point_directions = skew_adjusted || row_count <= TUNING.max_point_direction_count;
    let measure_block = |range| match uses_point_directions {
        true => Ok(model.measure_outlyingness(&read_block(range), runtime)?.0),
        false => Ok(scales.compute_outlyingness(&read_block(range)).0),
    };
    let outlyingness = runtime
        .map_ranges(row_count, BLOCK_ROW_COUNT, 30.0 * column_count as f64, measure_block)?
        .concat();

    let weights = weight_function.compute_weights(&outlyingness, inlier_metric.rank);
    let raw_metric = fit_weighted_metric(&refitter, &weights, &reference)?;
    let skewed_cutoff = skew_adjusted.then(|| estimate_skewed_cutoff(&outlyingness, level));
    let final_metric = match skewed_cutoff {
        _ if !refit => raw_metric.clone(),
        None => refitter.prune_inliers(&inlier_metric)?,
        Some(cutoff) => {
            let read_inliers = |range: Range<usize>| {
                let inliers: Vec<_> = range.filter(|&row| outlyingness[row] <= cutoff).collect();
                columns.read_scaled(&inliers)
            };
            let moments = Moments::from_blocks(row_count, column_count, read_inliers, runtime)?;
            MahalanobisMetric::from_moments(&moments, 1.0, variance_floors, runtime)?
        }
    };
    let skewed_model = skew_adjusted.then_some(&model);
    Ok(StahelDonohoFit {
        scaling: ColumnScaling::from_profiles(columns),
        calibration: calibrate_distances(columns, &sampler, sample, &final_metric, skewed_model)?,
        raw_estimate: raw_metric.into(),
        final_estimate: final_metric.into(),
        deepest_point: find_deepest_point(&model.fixed_scales, &model.whitening, runtime)?,
        outlyingness_model: model,
        mostly_identical: columns.mostly_identical(sample),
        reduced_rank: None,
    })
}

/// The distribution of the distance under `metric`, or of the outlyingness under `skewed_model`.
fn calibrate_distances(
    columns: &ProfiledTable<'_>,
    sampler: &DirectionSampler<'_>,
    sample: &[usize],
    metric: &MahalanobisMetric,
    skewed_model: Option<&OutlyingnessModel>,
) -> Result<Calibration> {
    let (row_count, reference) = (columns.table.row_count(), sampler.points);
    let measure_points = |points: &Matrix| match skewed_model {
        Some(model) => Ok(model.measure_outlyingness(points, sampler.runtime)?.0),
        None => sampler.runtime.check_cancellation().map(|()| compute_distances(metric, points)),
    };
    let cutoff = metric.compute_cutoff(REJECTION_LEVEL);
    let squares = metric.whitening.compute_squared_distances(reference);
    let inliers: Vec<usize> =
        (0..squares.len()).filter(|&point| squares[point] <= cutoff).collect();
    let theory = NormalTheory::Hotelling { rank: metric.rank, row_count: metric.row_count };
    let mut distances = measure_points(reference)?;
    if row_count > reference.column_count() {
        let generator = &mut random::create_stream(sampler.seed, 9);
        let rows =
            random::sample_indices(generator, row_count, row_count / TUNING.calibration_divisor);
        for rows in rows.chunks(BLOCK_ROW_COUNT) {
            distances.extend(measure_points(&columns.read_scaled(rows))?);
        }
        let ratio = (cutoff / metric.compute_in_sample_cutoff(REJECTION_LEVEL)).sqrt();
        distances.iter_mut().for_each(|distance| *distance *= ratio);
    } else if let Some(ratios) = compute_held_out_ratios(sampler, &inliers)? {
        distances.iter_mut().zip(ratios).for_each(|(distance, ratio)| *distance *= ratio);
    } else if skewed_model.is_none() {
        return Ok(Calibration::Normal(theory));
    }
    let max_contamination = bound_contamination(columns, sample, sampler.seed, sampler.runtime)?;
    Ok(match skewed_model {
        Some(_) => Calibration::from_distances(distances, max_contamination),
        None => {
            let is_skewed = has_skewed_coordinate(&reference.select_columns(&inliers));
            Calibration::select(theory, distances, is_skewed, max_contamination)
        }
    })
}

/// Skewed data have no reference distribution, so the refit treats the logarithm of outlyingness
/// as normal (Rousseeuw, Raymaekers and Hubert 2018).
fn estimate_skewed_cutoff(outlyingness: &[f64], level: f64) -> f64 {
    let logarithms = outlyingness.iter().map(|value| (TUNING.log_offset + value).ln());
    // If the MAD is zero, rounding error must not put the cutoff below the tied majority.
    (1.0 + 1e-9) * estimate_normal_cutoff(logarithms, level).exp() - TUNING.log_offset
}

#[cfg(test)]
mod tests {
    use pp_numeric::order;

    use super::*;
    use crate::test_support::{assert_close, borrow_as_table, sample_normal_points};

    #[test]
    fn univariate_outlyingness_is_the_robust_z_score_up_to_rounding() {
        let (points, runtime) = (sample_normal_points(1, 401), &Runtime::serial());
        let options = StahelDonohoOptions {
            weight_function: WeightFunction::Huber,
            refit: true,
            skew_adjusted: false,
            seed: 0,
        };
        let table = borrow_as_table(&points);
        let StahelDonohoFit { scaling, outlyingness_model: model, .. } =
            fit_stahel_donoho(&table, options, runtime).unwrap();
        let (median, mad) = order::median_and_mad(&mut points.as_slice().to_vec());
        let expected = points.map(|value| (value - median).abs() / (order::MAD_TO_SD * mad));
        let rounded = scaling.compute_outlyingness(&table, &model, false, runtime).unwrap().0;
        // The center and the scale are each within half of the step, 0.0125, and |z| is below 4.
        assert_close(&rounded, expected.as_slice(), 0.00625 * 5.0);
    }
}
