//! The noise level of a sinogram.
//!
//! Differences between adjacent rays contain the noise and the fine detail of the sample. The
//! inconsistency between projections contains the noise and any misalignment. Both are upper
//! bounds, and only noise makes both large.

use pp_numeric::{Result, Runtime, order, simd};

use crate::scan::Scan;

struct NoiseOptions {
    /// The limit on the projections that are differenced, which bounds the cost.
    max_projections: usize,
    /// The inconsistency has few degrees of freedom, so it is multiplied by this to give a bound.
    inconsistency_margin: f64,
    /// A level below this fraction of the largest ray sum is the discretization error of exact data.
    min_relative_level: f64,
}

const OPTIONS: NoiseOptions =
    NoiseOptions { max_projections: 128, inconsistency_margin: 2.0, min_relative_level: 1e-3 };

/// The median absolute value of a standard normal variable.
pub const NORMAL_MAD: f64 = 0.674_489_750_196_081_7;

/// Returns the standard deviation of a ray of weight 1. `inconsistency` is the level that the
/// moments of the projections imply.
pub fn estimate_noise_level(scan: &Scan, inconsistency: f64, runtime: &Runtime) -> Result<f64> {
    const STENCIL: [f64; 3] = [1.0, -2.0, 1.0];
    let (mut magnitudes, mut max_ray) = (Vec::new(), 0f64);
    let rows = scan.subsample_rows(OPTIONS.max_projections);
    for row in rows.into_iter().filter(|row| row + 2 < scan.angles.len()) {
        runtime.check_cancellation()?;
        let (min, max) = simd::min_max(scan.rays.row(row));
        max_ray = max_ray.max(max).max(-min);
        for bin in 0..scan.bin_count().saturating_sub(2) {
            let (mut difference, mut variance) = (0.0, 0.0);
            for (row_offset, row_factor) in STENCIL.into_iter().enumerate() {
                for (bin_offset, bin_factor) in STENCIL.into_iter().enumerate() {
                    let (index, factor) =
                        ((row + row_offset, bin + bin_offset), row_factor * bin_factor);
                    difference += factor * scan.rays[index];
                    variance += factor * factor / scan.weights[index];
                }
            }
            // This is 0 next to a missing ray, and in the empty background of counts.
            let magnitude = difference.abs() / variance.sqrt();
            if magnitude > 0.0 {
                magnitudes.push(magnitude);
            }
        }
    }
    let roughness = if magnitudes.is_empty() {
        f64::INFINITY
    } else {
        order::median(&mut magnitudes) / NORMAL_MAD
    };
    let level = roughness.min(OPTIONS.inconsistency_margin * inconsistency);
    Ok(if level > OPTIONS.min_relative_level * max_ray { level } else { 0.0 })
}
