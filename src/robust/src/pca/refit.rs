//! Classical components of the inliers.
//!
//! A scale is largest where outliers inflate it, so pursuit is biased toward them. Its directions
//! are therefore poor components but good directions for outlyingness.

use pp_index::estimators::Scale;
use pp_numeric::{Matrix, Result, Runtime, linalg, order, random, simd};

use super::options::{PcaOptions, TUNING};
use super::pursuit::pursue_components;
use super::subspace::Subspace;
use crate::calibration::REJECTION_LEVEL;
use crate::cutoffs::compute_consistency_factor;
use crate::direction_sampler::DirectionSampler;
use crate::geometry::{
    approximate_leading_axes, compute_mean, compute_principal_axes, subtract_center,
};
use crate::inliers::fit_inliers;

/// The classical components of the inliers among `points`, and their indices. The inliers are grown
/// from the least outlying half of the points at the indices in `sample`. `axes` are as for
/// [`pursue_components`].
pub fn refit_to_inliers(
    points: &Matrix,
    axes: Option<&Matrix>,
    sample: &[usize],
    max_contamination: f64,
    options: PcaOptions,
    runtime: &Runtime,
) -> Result<(Subspace, Vec<usize>)> {
    let subsample = (sample.len() < points.column_count()).then(|| points.select_columns(sample));
    let reference = subsample.as_ref().unwrap_or(points);
    let mut inliers = order::argsort(&rank_by_outlyingness(reference, axes, options, runtime)?);
    inliers.truncate((sample.len() + options.component_count) / 2 + 1);
    inliers.sort_unstable();
    let mut subspace = fit_classical_pca(
        reference.select_columns(&inliers),
        TUNING.screening_step_count,
        options,
        runtime,
    )?;

    // In few rows for each dimension, the excluded rows are more distant than the fitted ones, which
    // looks like contamination.
    let is_long = sample.len() >= TUNING.min_rows_per_axis * points.row_count();
    let max_contamination = if is_long { max_contamination } else { 0.0 };

    // The fit to the central half is the first pass over the sample.
    let pass_counts = match axes {
        None => [TUNING.sample_pass_count - 1, TUNING.full_pass_count],
        Some(_) => [0, TUNING.large_pass_count],
    };
    for (stage, points) in [reference, points].into_iter().enumerate() {
        if stage == 1 {
            inliers = inliers.iter().map(|&index| sample[index]).collect();
        }
        for remaining_count in (0..pass_counts[stage]).rev() {
            let distances = subspace.compute_point_distances(points, runtime)?;
            let accepted = subspace.select_inliers(&distances, inliers.len(), max_contamination);
            let half_size = (points.column_count() / 2).max(options.component_count);
            if (accepted == inliers && axes.is_none()) || accepted.len() <= half_size {
                break;
            }
            inliers = accepted;
            let step_count = if remaining_count == 0 {
                TUNING.iteration_count
            } else {
                TUNING.screening_step_count
            };
            subspace =
                fit_classical_pca(points.select_columns(&inliers), step_count, options, runtime)?;
        }
    }
    Ok((subspace, inliers))
}

/// For each point, the larger of its ranks under the two distances from a raw pursuit. Points that
/// are outliers in the leading axes get values above all ranks.
fn rank_by_outlyingness(
    points: &Matrix,
    axes: Option<&Matrix>,
    options: PcaOptions,
    runtime: &Runtime,
) -> Result<Vec<f64>> {
    let point_count = points.column_count();
    let distances = pursue_components(points, axes, options, &TUNING.screening_budget, runtime)?
        .compute_point_distances(points, runtime)?;
    let mut ranks = vec![0.0; point_count];
    for distances in [distances.score, distances.orthogonal] {
        if simd::min_max(&distances).1 > 1e-9 {
            for (rank, row) in order::argsort(&distances).into_iter().enumerate() {
                ranks[row] = f64::max(ranks[row], rank as f64);
            }
        }
    }
    // A large cluster masks itself under both distances, but not in an affine-equivariant fit.
    let scores = axes.map(|axes| linalg::matrix_product(axes.view(), points.view()));
    let points = scores.as_ref().unwrap_or(points);
    let axis_count = (options.component_count + TUNING.extra_cluster_axis_count)
        .max(TUNING.cluster_axis_count)
        .min(points.row_count())
        .min(point_count / TUNING.min_rows_per_axis);
    if axis_count > 0 {
        let mut leading = Matrix::from_rows(point_count, points.iter_rows().take(axis_count));
        let unit = Scale::TrimmedDeviation(0.25)
            .estimate_scale(leading.row(0), 0.0, None)
            .max(f64::MIN_POSITIVE);
        simd::map_in_place(leading.as_mut_slice(), |value| value / unit);
        let sampler = DirectionSampler {
            points: &leading,
            variance_floors: &[],
            seed: options.seed,
            runtime,
        };
        let metric = fit_inliers(&sampler, REJECTION_LEVEL)?.metric;
        let cutoff = metric.compute_cutoff(REJECTION_LEVEL);
        let squares = metric.whitening.compute_squared_distances(&leading);
        simd::update_elements(&mut ranks, &squares, |rank, square| match square > cutoff {
            true => point_count as f64 + square,
            false => rank,
        });
    }
    Ok(ranks)
}

/// The principal components of `points`, with scales corrected for truncation at the cutoff. Those
/// of a large table take `step_count` steps of subspace iteration.
pub fn fit_classical_pca(
    points: Matrix,
    step_count: usize,
    options: PcaOptions,
    runtime: &Runtime,
) -> Result<Subspace> {
    let (dimension, point_count) = (points.row_count(), points.column_count() as f64);
    let center = compute_mean(&points);
    let centered = subtract_center(points, &center);
    let (sums_of_squares, axes) = if options.uses_iteration(centered.column_count(), dimension) {
        let (count, generator) =
            (options.component_count, &mut random::create_stream(options.seed, 3));
        approximate_leading_axes(&centered, count, step_count, generator, runtime)?
    } else {
        compute_principal_axes(&centered, runtime)?
    };
    let mut components = Matrix::from_fn(options.component_count, dimension, |i, j| {
        if i < axes.row_count() { axes[(i, j)] } else { 0.0 }
    });
    linalg::orthonormalize(&mut components);
    let factor = compute_consistency_factor(options.component_count, REJECTION_LEVEL / 2.0)
        / (point_count - 1.0).max(1.0);
    let scales = (0..options.component_count)
        .map(|axis| (factor * sums_of_squares.get(axis).map_or(0.0, |sum| sum.max(0.0))).sqrt())
        .collect();
    Ok(Subspace { center, components, scales })
}
