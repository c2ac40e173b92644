//! Detector bins that do not measure the sample.
//!
//! During a half turn, every feature of the sample crosses the detector, unless it is a ring about
//! the axis. A ring gives two stripes in the sinogram, symmetric about the axis; a defect gives one.

use pp_numeric::{Result, Runtime, order, simd};

use crate::scan::Scan;

struct DefectOptions {
    /// With fewer angles, a feature of the sample may stay in one bin by chance.
    min_angle_count: usize,
    /// The same limit for the range of the angles, in degrees.
    min_angle_range: f64,
    /// The limit on the projections that are examined for stripes, which bounds the cost.
    max_projections: usize,
    /// A bin is compared with the median of the bins within this distance, which is also the width
    /// of the widest stripe that is detected.
    radius: usize,
    /// A stripe deviates from that median, in one direction, at this fraction of the angles.
    min_angle_fraction: f64,
    /// Its deviation exceeds this fraction of the largest mean of a bin.
    min_deviation: f64,
    /// A stripe is a ring if the opposite bins have this fraction of its deviation.
    min_mirror_fraction: f64,
}

const OPTIONS: DefectOptions = DefectOptions {
    min_angle_count: 12,
    min_angle_range: 120.0,
    max_projections: 48,
    radius: 4,
    min_angle_fraction: 0.85,
    min_deviation: 0.1,
    min_mirror_fraction: 0.3,
};

/// The evidence against one bin.
#[derive(Clone, Copy, Default)]
struct BinStatistics {
    /// The median deviation from the neighboring bins.
    deviation: f64,
    /// Whether that deviation is large and persistent.
    is_stripe: bool,
    /// Whether no sample could give its values: it is constant, or a stripe near 0.
    is_unresponsive: bool,
}

/// The evidence against each bin.
pub struct BinDefects(Vec<BinStatistics>);

impl BinDefects {
    pub fn detect(scan: &Scan, runtime: &Runtime) -> Result<Self> {
        let (angles, bin_count, radius) = (&scan.angles, scan.bin_count(), OPTIONS.radius);
        if angles.len() < OPTIONS.min_angle_count
            || angles[angles.len() - 1] - angles[0] < OPTIONS.min_angle_range
            || bin_count <= 4 * radius
        {
            return Ok(Self(Vec::new()));
        }
        let profile = scan.compute_mean_profile(runtime)?;
        let (min, max) = simd::min_max(&profile);
        let threshold = OPTIONS.min_deviation * max.max(-min);
        let rows = scan.subsample_rows(OPTIONS.max_projections);
        let mut bins = runtime.map(bin_count, 50.0 * rows.len() as f64, |bin| {
            // Near an end the window shrinks, because it must be symmetric to follow a slope.
            let radius = radius.min(bin).min(bin_count - 1 - bin);
            let mut window = vec![0.0; 2 * radius + 1];
            let compute_deviation = |&row: &usize| {
                window.copy_from_slice(&scan.rays.row(row)[bin - radius..=bin + radius]);
                scan.rays[(row, bin)] - order::median(&mut window)
            };
            let mut deviations: Vec<f64> = rows.iter().map(compute_deviation).collect();
            let deviation = order::median(&mut deviations);
            let is_large = |value: &&f64| *value * deviation.signum() > threshold;
            let is_stripe = deviations.iter().filter(is_large).count() as f64
                >= OPTIONS.min_angle_fraction * rows.len() as f64;
            let is_near_zero = profile[bin].abs() < 0.5 * deviation.abs();
            Ok(BinStatistics { deviation, is_stripe, is_unresponsive: is_stripe && is_near_zero })
        })?;
        for bin in find_constant_bins(scan, runtime)? {
            bins[bin].is_unresponsive = true;
        }
        Ok(Self(bins))
    }

    /// Returns the bins that are dead or belong to a ring.
    pub fn list_candidates(&self) -> Vec<usize> {
        (0..self.0.len())
            .filter(|&bin| self.0[bin].is_stripe || self.0[bin].is_unresponsive)
            .collect()
    }

    /// Returns the dead bins, given the rotation axis.
    pub fn list_dead_bins(&self, center: f64) -> Vec<usize> {
        let is_ring = |bin: usize| {
            let is_opposite = |other: &usize| {
                ((bin + other) as f64 - 2.0 * center).abs() <= OPTIONS.radius as f64
            };
            (0..self.0.len()).filter(is_opposite).any(|other| {
                self.0[other].deviation / self.0[bin].deviation > OPTIONS.min_mirror_fraction
            })
        };
        let mut bins = self.list_candidates();
        bins.retain(|&bin| self.0[bin].is_unresponsive || !is_ring(bin));
        bins
    }
}

/// Returns the bins that have one value at every angle, between bins that vary.
fn find_constant_bins(scan: &Scan, runtime: &Runtime) -> Result<Vec<usize>> {
    let (first, mut ranges) = (scan.rays.row(0), vec![0f64; scan.bin_count()]);
    for rays in scan.rays.iter_rows() {
        runtime.check_cancellation()?;
        for ((range, ray), first) in ranges.iter_mut().zip(rays).zip(first) {
            *range = range.max((ray - first).abs());
        }
    }
    // In a sparse background of counts a bin is constant by chance, but so are its neighbors at
    // most angles.
    let is_varying = |bin: usize| {
        let column = scan.rays.column(bin);
        ranges[bin] > 1e-6
            && 8 * column.chunk_by(|left, right| left == right).count() > column.len()
    };
    let (mut bins, mut start) = (Vec::new(), 0);
    for run in ranges.chunk_by(|left, right| (*left == 0.0) == (*right == 0.0)) {
        let end = start + run.len();
        if run[0] == 0.0
            && start > 0
            && end < ranges.len()
            && is_varying(start - 1)
            && is_varying(end)
        {
            bins.extend(start..end);
        }
        start = end;
    }
    Ok(bins)
}
