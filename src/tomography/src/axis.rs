//! The position of the rotation axis on the detector.
//!
//! An estimate is used only if it differs significantly from the central bin, so that noise
//! does not move a centered scan.

use pp_numeric::linalg::Cholesky;
use pp_numeric::{Matrix, Result, Runtime, order, simd};

use crate::noise::NORMAL_MAD;
use crate::scan::Scan;

struct AxisOptions {
    /// The required offset from the central bin, in standard errors.
    min_standard_errors: f64,
    /// The required offset in bins. A smaller one is discretization error, and blurs nothing.
    min_offset: f64,
    /// With fewer angles the standard error is itself too uncertain.
    min_angle_count: usize,
    /// Two projections are opposite if their angles differ from 180° by at most this many degrees.
    max_angle_mismatch: f64,
    /// The limit on the pairs of opposite projections, which bounds the cost.
    max_pair_count: usize,
    /// The fraction of the detector that a projection and its mirrored opposite must share.
    min_overlap: f64,
    /// The limit on the squared difference of a match, relative to that of unrelated projections.
    max_relative_mismatch: f64,
    /// The error of a match for each radian of angle mismatch, as a fraction of the detector. A
    /// feature at radius `r` shifts the match by `r / 2`.
    rotation_bias: f64,
}

const OPTIONS: AxisOptions = AxisOptions {
    min_standard_errors: 4.0,
    min_offset: 0.1,
    min_angle_count: 6,
    max_angle_mismatch: 6.5,
    max_pair_count: 32,
    min_overlap: 0.25,
    max_relative_mismatch: 0.5,
    rotation_bias: 0.15,
};

/// The fit of the consistency conditions: every projection has the same total, and its centroid is
/// `center + a cos θ + b sin θ`.
pub struct MomentFit {
    /// The rotation axis, in bins, if it is not the central bin.
    pub center: Option<f64>,
    /// The standard deviation of independent noise that would explain the larger misfit.
    pub noise_level: f64,
}

/// Fits the totals and centroids. Returns `None` if there are too few angles to leave a residual.
pub fn fit_moments(scan: &Scan, runtime: &Runtime) -> Result<Option<MomentFit>> {
    let (angle_count, bin_count) = (scan.angles.len(), scan.bin_count());
    if angle_count <= 3 || bin_count < 3 {
        return Ok(None);
    }
    let midpoint = (bin_count - 1) as f64 / 2.0;
    let offsets: Vec<f64> = (0..bin_count).map(|bin| bin as f64 - midpoint).collect();
    // A constant background would move the centroid toward the midpoint.
    let profile = scan.compute_mean_profile(runtime)?;
    let background = profile[0].min(profile[bin_count - 1]) * bin_count as f64;
    let (mut totals, mut moments) = (Vec::new(), Vec::new());
    for rays in scan.rays.iter_rows() {
        runtime.check_cancellation()?;
        totals.push(simd::sum(rays) - background);
        moments.push(simd::dot(rays, &offsets));
    }
    let mean_total = simd::sum(&totals) / angle_count as f64;

    let design = Matrix::from_fn(3, angle_count, |term, row| {
        let (sin, cos) = scan.angles[row].to_radians().sin_cos();
        [1.0, cos, sin][term]
    });
    let gram = Matrix::from_fn(3, 3, |left, right| {
        // The ridge keeps repeated angles from making the system singular.
        simd::dot(design.row(left), design.row(right)) + 1e-10 * f64::from(left == right)
    });
    let factor = Cholesky::new(&gram)?;
    let products: Vec<f64> = design.iter_rows().map(|term| simd::dot(term, &moments)).collect();
    let coefficients = factor.solve(&products);
    for (term, coefficient) in design.iter_rows().zip(&coefficients) {
        simd::add_scaled(&mut moments, -coefficient, term);
    }
    let moment_variance = simd::dot(&moments, &moments) / (angle_count - 3) as f64;

    let center = midpoint + coefficients[0] / mean_total;
    let inflation = factor.solve(&[1.0, 0.0, 0.0])[0];
    let standard_error = (moment_variance * inflation).sqrt() / mean_total.abs();
    let min_offset = (OPTIONS.min_standard_errors * standard_error).max(OPTIONS.min_offset);
    let is_significant = angle_count >= OPTIONS.min_angle_count
        && inflation < 1e6
        && (center - (bin_count / 2) as f64).abs() > min_offset
        && (center - midpoint).abs() <= midpoint;
    // Medians ignore the few angles, such as 45°, at which the pixel grid aliases with the bins.
    let estimate_scale = |values: &mut [f64], term_count: usize| {
        let correction = angle_count as f64 / (angle_count - term_count) as f64;
        correction * order::median_and_mad(values).1 / NORMAL_MAD
    };
    let noise_level = (estimate_scale(&mut totals, 1) / (bin_count as f64).sqrt())
        .max(estimate_scale(&mut moments, 3) / simd::dot(&offsets, &offsets).sqrt());
    Ok(Some(MomentFit { center: is_significant.then_some(center), noise_level }))
}

/// Returns the axis about which opposite projections are mirror images, or `None` if there is no
/// match. Unlike the centroid, this is unbiased by a background or by a sample beyond the detector.
pub fn match_opposite_projections(scan: &Scan, runtime: &Runtime) -> Result<Option<f64>> {
    let ((pairs, angle_mismatch), bin_count) =
        (find_opposite_pairs(&scan.angles), scan.bin_count());
    if pairs.is_empty() {
        return Ok(None);
    }
    let mirrored: Vec<Vec<f64>> =
        pairs.iter().map(|&(_, row)| scan.rays.row(row).iter().rev().copied().collect()).collect();
    // With the axis at `doubled_center / 2`, bin `j` is opposite to bin `doubled_center - j`.
    let count_overlap = |doubled_center: usize| bin_count - doubled_center.abs_diff(bin_count - 1);
    let compute_mismatch = |doubled_center: usize| {
        let (overlap, mut mismatch, mut variation) = (count_overlap(doubled_center), 0.0, 0.0);
        for (&(row, _), mirrored) in pairs.iter().zip(&mirrored) {
            let rays =
                &scan.rays.row(row)[doubled_center.saturating_sub(bin_count - 1)..][..overlap];
            let opposite = &mirrored[(bin_count - 1).saturating_sub(doubled_center)..][..overlap];
            let [difference, sum, squares] = simd::sum_pair_terms(rays, opposite, |left, right| {
                [(left - right).powi(2), left + right, left * left + right * right]
            });
            mismatch += difference;
            variation += squares - sum * sum / (2 * overlap) as f64;
        }
        // Relative to the variation, so that two featureless regions are not a match.
        if variation > 1e-9 { mismatch / variation } else { 1.0 }
    };
    let cost = (pairs.len() * bin_count) as f64;
    let mismatches = runtime.map(2 * bin_count - 1, cost, |index| Ok(compute_mismatch(index)))?;
    let margin = (OPTIONS.min_overlap * bin_count as f64).ceil() as usize;
    let best = (margin..2 * bin_count - 1 - margin)
        .min_by(|&left, &right| mismatches[left].total_cmp(&mismatches[right]));
    let Some(best) = best else { return Ok(None) };
    let [before, minimum, after] = [best - 1, best, best + 1].map(|index| mismatches[index]);
    let relative_error = (2.0 / (pairs.len() * count_overlap(best)) as f64).sqrt();
    let is_significant = mismatches[bin_count / 2 * 2]
        > minimum * (1.0 + OPTIONS.min_standard_errors * relative_error);
    let vertex = 0.5 * (before - after) / (before + after - 2.0 * minimum).max(f64::MIN_POSITIVE);
    let (center, central_bin) =
        (0.5 * (best as f64 + vertex.clamp(-0.5, 0.5)), (bin_count / 2) as f64);
    let max_bias = OPTIONS.rotation_bias * bin_count as f64 * angle_mismatch.to_radians();
    let is_off_center =
        is_significant && (center - central_bin).abs() > OPTIONS.min_offset + max_bias;
    Ok((minimum < OPTIONS.max_relative_mismatch).then_some(if is_off_center {
        center
    } else {
        central_bin
    }))
}

/// Returns the pairs of indices whose angles are nearest to opposite, and the smallest difference
/// from 180°.
fn find_opposite_pairs(angles: &[f64]) -> (Vec<(usize, usize)>, f64) {
    let wrapped: Vec<f64> = angles.iter().map(|angle| angle.rem_euclid(360.0)).collect();
    let sorted = order::argsort(&wrapped);
    let mut pairs = Vec::new();
    for (row, angle) in wrapped.iter().enumerate() {
        let opposite = (angle + 180.0) % 360.0;
        let rank = sorted.partition_point(|&index| wrapped[index] < opposite);
        for other in [rank, rank + sorted.len() - 1].map(|rank| sorted[rank % sorted.len()]) {
            if row < other {
                pairs.push((((angle - wrapped[other]).abs() - 180.0).abs(), row, other));
            }
        }
    }
    let smallest = pairs.iter().map(|pair| pair.0).fold(f64::INFINITY, f64::min);
    pairs.retain(|pair| pair.0 <= (2.0 * smallest + 0.1).min(OPTIONS.max_angle_mismatch));
    let step = pairs.len().div_ceil(OPTIONS.max_pair_count).max(1);
    (pairs.into_iter().step_by(step).map(|(_, row, other)| (row, other)).collect(), smallest)
}
