//! Samples that are wider than the detector.
//!
//! The rays then cross material outside the image. The solver gets a larger grid for it, because
//! it would otherwise be assigned to the rim of the image.

use std::f64::consts::FRAC_PI_2;

use pp_numeric::{Matrix, Result, Runtime, ensure, simd};

use crate::image::update_rows;
use crate::scan::Scan;

struct TruncationOptions {
    /// A narrower detector has no profile to judge its ends by.
    min_bin_count: usize,
    /// An end bin has no signal if its mean is below this fraction of the largest mean.
    min_weak_fraction: f64,
    /// The same fraction for a truncated sample.
    min_edge_fraction: f64,
    /// A signal must also exceed this number of standard errors.
    min_standard_errors: f64,
    /// The distance from the end, in bins, of the bin that gives the slope.
    slope_distance: usize,
    /// The minimum ratio of the end bin to that bin. The chord of a disk that just fits is
    /// proportional to the square root of the distance, which gives about 0.5.
    min_edge_ratio: f64,
    /// The bins added at each end, as a fraction of the detector.
    padding_fraction: f64,
    /// The limit on the width of the extended grid, which bounds the memory.
    max_grid_size: usize,
}

const OPTIONS: TruncationOptions = TruncationOptions {
    min_bin_count: 16,
    min_weak_fraction: 1e-3,
    min_edge_fraction: 0.03,
    min_standard_errors: 3.0,
    slope_distance: 4,
    min_edge_ratio: 0.6,
    padding_fraction: 0.3,
    max_grid_size: 16_384,
};

/// What the ends of the detector measure, in ascending order of effect.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum EdgeSignal {
    /// Only noise.
    Absent,
    /// A background or the outline of the sample, which biases the centroid of a projection.
    Weak,
    /// A sample that continues beyond the detector.
    Truncated,
}

/// Classifies the end of the detector that has the stronger signal.
pub fn classify_edge_signal(scan: &Scan, runtime: &Runtime) -> Result<EdgeSignal> {
    let (bin_count, angle_count) = (scan.bin_count(), scan.angles.len() as f64);
    if bin_count < OPTIONS.min_bin_count {
        return Ok(EdgeSignal::Absent);
    }
    let profile = scan.compute_mean_profile(runtime)?;
    let (peak, last) = (simd::min_max(&profile).1, bin_count - 1);
    let classify_end = |end: usize, inner: usize| {
        let level = profile[end];
        let [variation] = simd::sum_terms(&scan.rays.column(end), |ray| [(ray - level).powi(2)]);
        let noise_bound = OPTIONS.min_standard_errors * variation.sqrt() / angle_count;
        if level.abs() <= noise_bound.max(OPTIONS.min_weak_fraction * peak) {
            EdgeSignal::Absent
        } else if level
            > (OPTIONS.min_edge_fraction * peak).max(OPTIONS.min_edge_ratio * profile[inner])
        {
            EdgeSignal::Truncated
        } else {
            EdgeSignal::Weak
        }
    };
    Ok(classify_end(0, OPTIONS.slope_distance)
        .max(classify_end(last, last - OPTIONS.slope_distance)))
}

/// Adds missing rays that taper to 0 at both ends of the detector, and returns the count at each.
pub fn extend_detector(scan: &mut Scan, runtime: &Runtime) -> Result<usize> {
    let bin_count = scan.bin_count();
    let padding = (OPTIONS.padding_fraction * bin_count as f64) as usize;
    ensure!(
        bin_count + 2 * padding <= OPTIONS.max_grid_size,
        "the sample is wider than the {bin_count} bins of sinogram, and needs a grid of {} pixels; \
         the limit is {}. Average adjacent bins",
        bin_count + 2 * padding,
        OPTIONS.max_grid_size
    );
    let taper: Vec<f64> = (1..=padding)
        .map(|step| (FRAC_PI_2 * step as f64 / padding as f64).cos().powi(2))
        .collect();
    let [mut rays, mut weights] =
        [(); 2].map(|()| Matrix::zeros(scan.angles.len(), bin_count + 2 * padding));
    update_rows(&mut weights, runtime, |row, weights| {
        weights[padding..][..bin_count].copy_from_slice(scan.weights.row(row));
    })?;
    update_rows(&mut rays, runtime, |row, rays| {
        let measured = scan.rays.row(row);
        rays[padding..][..bin_count].copy_from_slice(measured);
        for (step, factor) in taper.iter().enumerate() {
            rays[padding - 1 - step] = factor * measured[0];
            rays[padding + bin_count + step] = factor * measured[bin_count - 1];
        }
    })?;
    (scan.rays, scan.weights) = (rays, weights);
    Ok(padding)
}
