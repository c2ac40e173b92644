//! The distributions of the two distances of new rows.

use pp_numeric::{Matrix, Result, Runtime, order};

use super::options::{PcaOptions, TUNING};
use super::refit::fit_classical_pca;
use super::subspace::{Subspace, SubspaceDistances};
use crate::calibration::{
    Calibration, NormalTheory, REJECTION_LEVEL, has_skewed_coordinate, select_fold_count,
    split_held_out_folds,
};
use crate::contributions::split_by_axes;
use crate::cutoffs::compute_hotelling_cutoff;
use crate::geometry::subtract_center;

/// What gives the two cutoffs at any level.
#[derive(Clone, Debug)]
pub struct PcaCalibration {
    /// The distribution of each distance.
    pub distributions: SubspaceDistances<Calibration>,
    /// The fraction of the level at which the score distance is cut off...
    pub score_fraction: f64,
    /// ...and the orthogonal distance.
    pub orthogonal_fraction: f64,
}

/// A fitted subspace with its rows.
pub struct FittedRows<'a> {
    pub subspace: &'a Subspace,
    pub points: &'a Matrix,
    /// Of each of `points`.
    pub distances: &'a SubspaceDistances<Vec<f64>>,
    /// The indices of the points within both cutoffs of the fit, ascending.
    pub inliers: &'a [usize],
    /// The largest fraction of the points that is not clean.
    pub max_contamination: f64,
}

/// Calibrates both distances. The orthogonal one is multiplied by `unit`.
pub fn calibrate_distances(
    rows: &FittedRows<'_>,
    options: PcaOptions,
    unit: f64,
    runtime: &Runtime,
) -> Result<PcaCalibration> {
    let FittedRows { subspace, points, distances, inliers, max_contamination } = *rows;
    let (point_count, rank) = (points.column_count(), subspace.scales.len());
    let stride = point_count.div_ceil(TUNING.max_calibration_size);
    let subsample = |values: &[f64]| values.iter().copied().step_by(stride).collect::<Vec<_>>();
    let fitted = SubspaceDistances {
        score: subsample(&distances.score),
        orthogonal: subsample(&distances.orthogonal),
    };
    let is_long =
        point_count >= TUNING.min_sample_size.max(TUNING.long_rows_per_column * points.row_count());
    let SubspaceDistances { mut score, orthogonal } = match is_long || inliers.len() < 2 * rank + 4
    {
        true => fitted.clone(),
        false => measure_held_out_distances(rows, options, runtime)?,
    };

    // A component that fits noise has a larger variance in the fitted rows than in new ones. Its
    // cutoff must hold for the fitted rows, and the orthogonal distance gets the unused level.
    let (mut score_fraction, mut orthogonal_fraction) = (0.5, 0.5);
    let quartile = order::quantile(&mut fitted.score.clone(), 0.75);
    let exceedance =
        score.iter().filter(|&&value| value > quartile).count() as f64 / score.len() as f64;
    if exceedance < TUNING.min_quartile_exceedance {
        (score, orthogonal_fraction) = (fitted.score, 1.0 - 2.0 * exceedance);
    }
    if order::quantile(&mut orthogonal.clone(), 1.0 - REJECTION_LEVEL) <= 1e-6 * subspace.scales[0]
    {
        score_fraction = 1.0;
    }
    let sample: Vec<usize> = inliers
        .iter()
        .copied()
        .step_by(inliers.len().div_ceil(TUNING.skewness_sample_size).max(1))
        .collect();
    let centered = subtract_center(points.select_columns(&sample), &subspace.center);
    let (scores, residuals) = split_by_axes(centered, &subspace.components);
    let is_skewed = has_skewed_coordinate(&scores) || has_skewed_coordinate(&residuals);

    let hotelling = NormalTheory::Hotelling { rank, row_count: inliers.len() };
    // The folds share the column scales. A row inflates those, which shrinks its squares by 2 / n.
    let factor =
        unit * if options.standardize { (1.0 + 2.0 / point_count as f64).sqrt() } else { 1.0 };
    let orthogonal: Vec<f64> = orthogonal.iter().map(|distance| factor * distance).collect();
    let distributions = SubspaceDistances {
        score: Calibration::select(hotelling, score, is_skewed, max_contamination),
        orthogonal: Calibration::select(
            NormalTheory::from_norms(&orthogonal, max_contamination).refine_by_moments(&orthogonal),
            orthogonal,
            is_skewed,
            max_contamination,
        ),
    };
    Ok(PcaCalibration { distributions, score_fraction, orthogonal_fraction })
}

/// The distances of rows from the classical components of the inliers outside their folds.
fn measure_held_out_distances(
    rows: &FittedRows<'_>,
    options: PcaOptions,
    runtime: &Runtime,
) -> Result<SubspaceDistances<Vec<f64>>> {
    let FittedRows { points, distances, inliers, .. } = *rows;
    let (point_count, rank) = (points.column_count(), options.component_count);
    let min_count = match options.uses_iteration(point_count, points.row_count()) {
        true => TUNING.min_large_held_out_count,
        false => TUNING.min_sample_size,
    };
    let compute_cutoff = |row_count| compute_hotelling_cutoff(rank, row_count, REJECTION_LEVEL);
    let mut held_out = SubspaceDistances { score: Vec::new(), orthogonal: Vec::new() };
    for mut fold in split_held_out_folds(point_count, select_fold_count(point_count), min_count) {
        fold.training.retain(|point| inliers.binary_search(point).is_ok());
        let subspace = fit_classical_pca(
            points.select_columns(&fold.training),
            TUNING.screening_step_count + 1,
            options,
            runtime,
        )?;
        let fold_distances =
            subspace.compute_block_distances(points.select_columns(&fold.held_out));
        let correction =
            (compute_cutoff(inliers.len()) / compute_cutoff(fold.training.len())).sqrt();
        held_out.score.extend(fold_distances.score.iter().map(|distance| correction * distance));
        held_out.orthogonal.extend(fold_distances.orthogonal);
    }
    if options.refit {
        return Ok(held_out);
    }
    // A raw pursuit is too slow to repeat, so its distances grow as the classical ones do.
    let classical = fit_classical_pca(
        points.select_columns(inliers),
        TUNING.screening_step_count + 1,
        options,
        runtime,
    )?
    .compute_point_distances(points, runtime)?;
    let inflate = |distances: &[f64], mut held_out: Vec<f64>, mut fitted: Vec<f64>| {
        let ratio = order::median(&mut held_out) / order::median(&mut fitted);
        distances
            .iter()
            .map(|value| if ratio.is_finite() { ratio * value } else { *value })
            .collect()
    };
    Ok(SubspaceDistances {
        score: inflate(&distances.score, held_out.score, classical.score),
        orthogonal: inflate(&distances.orthogonal, held_out.orthogonal, classical.orthogonal),
    })
}
