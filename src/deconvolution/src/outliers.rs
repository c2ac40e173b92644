//! Isolated events and constant segments, which would dominate the index of the filter output.
//!
//! A sample of ordinary magnitude can have a very large error when predicted from its neighbors, so
//! events are detected in the interpolation errors. They are compared with the other events, not
//! with the noise level, because every nonzero value of a sparse source is an outlier of the noise.

use std::ops::Range;

use pp_numeric::{Result, Runtime, simd};

use crate::lags::LagProjector;
use crate::layout::Layout;

struct OutlierOptions {
    /// The reference event has this rank by magnitude, which bounds the outliers of one pass.
    reference_rank: usize,
    /// The reference rank grows by one for each this many samples.
    samples_per_extra_rank: usize,
    /// An event is an outlier if it exceeds this multiple of the reference magnitude.
    min_magnitude_ratio: f64,
    /// An event is a point outlier if its fit residuals are below this multiple of the reference.
    max_residual_ratio: f64,
    /// More transients than this are treated as part of the signal.
    max_transients: usize,
    /// A constant segment of this many samples may be padding, muting or a dropout.
    min_constant_length: usize,
    /// A channel with more constant segments than this has them as part of its signal.
    max_constant_segments: usize,
}

const OPTIONS: OutlierOptions = OutlierOptions {
    reference_rank: 9,
    samples_per_extra_rank: 5000,
    min_magnitude_ratio: 3.0,
    max_residual_ratio: 2.0,
    max_transients: 3,
    min_constant_length: 16,
    max_constant_segments: 4,
};

/// The sample indices of isolated events.
#[derive(Default)]
pub struct Outliers {
    /// Single corrupt samples. They were not convolved with the wavelet, so carry no information
    /// about it.
    pub point_outliers: Vec<usize>,
    /// The peaks of longer events: either interference, or the only impulses of the source.
    pub transients: Vec<usize>,
}

/// A local maximum of the absolute interpolation error.
#[derive(Clone, Copy)]
struct Peak {
    index: usize,
    magnitude: f64,
}

/// Detects the isolated events in the windows of `lags`.
pub fn find_outliers(lags: &LagProjector, runtime: &Runtime) -> Result<Outliers> {
    let (layout, offsets) = (lags.layout, lags.layout.tap_offsets());
    let margin = offsets[layout.tap_count() - 1];
    let peak_count = OPTIONS.reference_rank + lags.values.len() / OPTIONS.samples_per_extra_rank;
    let mut outliers = Outliers::default();
    // The first and last taps cover the samples near the ends, which the center tap never does.
    for tap in [layout.center_tap(), 0, layout.tap_count() - 1] {
        let taps = lags.compute_interpolation_filter(tap);
        // Each error is stored at the index of the predicted sample, with a margin at both ends.
        let mut errors = vec![0.0; lags.values.len() + 2 * margin];
        lags.scatter_output(&taps, &mut errors[margin + offsets[tap]..], runtime)?;
        let peaks = find_largest_peaks(&errors, margin.clamp(8, 256), peak_count);
        let Some((reference, larger_peaks)) = peaks.split_last() else { continue };
        let cutoff = OPTIONS.min_magnitude_ratio * reference.magnitude;
        let tolerance = OPTIONS.max_residual_ratio * reference.magnitude;
        let model = ImpulseResponseModel { errors: &errors, offsets: &offsets, taps: &taps };
        let mut transients = Vec::new();
        for &peak in larger_peaks.iter().filter(|peak| peak.magnitude > cutoff) {
            match model.find_response_end(peak.index, tolerance) {
                Some(end) => outliers.point_outliers.push(end - margin - offsets[tap]),
                None => transients.push(peak),
            }
        }
        if tap == layout.center_tap() {
            let isolated = &transients[..count_isolated_peaks(&transients, reference)];
            outliers.transients.extend(isolated.iter().map(|peak| peak.index - margin));
        }
        if !outliers.point_outliers.is_empty() {
            break;
        }
    }
    Ok(outliers)
}

/// Returns how many of the descending `peaks` precede the last large drop in magnitude.
fn count_isolated_peaks(peaks: &[Peak], reference: &Peak) -> usize {
    let precedes_drop = |&count: &usize| {
        let next = peaks.get(count).unwrap_or(reference);
        peaks[count - 1].magnitude > OPTIONS.min_magnitude_ratio * next.magnitude
    };
    (1..=peaks.len().min(OPTIONS.max_transients)).rev().find(precedes_drop).unwrap_or(0)
}

/// A point outlier adds a multiple of the reversed taps to the errors, and changes nothing else.
struct ImpulseResponseModel<'a> {
    errors: &'a [f64],
    offsets: &'a [usize],
    taps: &'a [f64],
}

impl ImpulseResponseModel<'_> {
    /// Iterates over `(error, tap)` for the response whose first tap is at index `end`, skipping
    /// the windows that have no error.
    fn iter_aligned_pairs(&self, end: usize) -> impl Iterator<Item = (f64, f64)> {
        let errors = self.offsets.iter().map(move |offset| self.errors.get(end - offset));
        errors
            .zip(self.taps)
            .map(|(error, &tap)| (*error.unwrap_or(&0.0), tap))
            .filter(|&(error, _)| error != 0.0)
    }

    /// Returns the end index of the least-squares response that covers `peak_index`, if all its
    /// residuals are below `tolerance`.
    fn find_response_end(&self, peak_index: usize, tolerance: f64) -> Option<usize> {
        let fits = self.offsets.iter().map(|offset| {
            let end = peak_index + offset;
            let (mut inner_product, mut tap_energy) = (0.0, f64::MIN_POSITIVE);
            for (error, tap) in self.iter_aligned_pairs(end) {
                inner_product += error * tap;
                tap_energy += tap * tap;
            }
            let explained_energy = inner_product * inner_product / tap_energy;
            (explained_energy, inner_product / tap_energy, end)
        });
        let (_, amplitude, end) = fits.max_by(|left, right| left.0.total_cmp(&right.0))?;
        self.iter_aligned_pairs(end)
            .all(|(error, tap)| (error - amplitude * tap).abs() < tolerance)
            .then_some(end)
    }
}

/// Returns the `count` largest peaks that are more than `min_distance` apart, in descending order.
fn find_largest_peaks(errors: &[f64], min_distance: usize, count: usize) -> Vec<Peak> {
    let maxima: Vec<f64> =
        errors.chunks(min_distance).map(simd::min_max).map(|(min, max)| max.max(-min)).collect();
    let is_peak = |&block: &usize| {
        maxima[block] > if block > 0 { maxima[block - 1] } else { 0.0 }
            && maxima.get(block + 1).is_none_or(|&next| maxima[block] >= next)
    };
    let mut blocks: Vec<usize> = (0..maxima.len()).filter(is_peak).collect();
    blocks.sort_by(|&left, &right| maxima[right].total_cmp(&maxima[left]));
    let locate_peak = |block: usize| {
        let (start, magnitude) = (block * min_distance, maxima[block]);
        let offset = errors[start..].iter().position(|error| error.abs() == magnitude);
        Peak { index: start + offset.unwrap_or(0), magnitude }
    };
    blocks.into_iter().take(count).map(locate_peak).collect()
}

/// Returns the constant segments of each series that has only a few. Their edges resemble impulses
/// and their zeros resemble a sparse source. Constant regions of an image are part of its signal.
pub fn find_constant_segments(values: &[f64], layout: Layout) -> Vec<Range<usize>> {
    let mut segments = Vec::new();
    if !layout.is_series() {
        return segments;
    }
    let mut start = 0;
    for channel in values.chunks(layout.channel_length()) {
        let previous_count = segments.len();
        for equal_values in channel.chunk_by(|left, right| left == right) {
            if equal_values.len() >= OPTIONS.min_constant_length {
                segments.push(start..start + equal_values.len());
            }
            start += equal_values.len();
        }
        if segments.len() > previous_count + OPTIONS.max_constant_segments {
            segments.truncate(previous_count);
        }
    }
    segments
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns the constant segments of a ramp with `count` zero segments of `length` samples.
    fn find_inserted_segments(count: usize, length: usize) -> Vec<Range<usize>> {
        let mut values: Vec<f64> = (1..=400).map(f64::from).collect();
        (0..count).for_each(|segment| values[50 * segment..][..length].fill(0.0));
        let layout = Layout { channel_count: 1, signal_shape: [1, 400], filter_shape: [1, 3] };
        find_constant_segments(&values, layout)
    }

    #[test]
    fn constant_segments_must_be_long_and_few() {
        assert_eq!(find_inserted_segments(4, 16), [0..16, 50..66, 100..116, 150..166]);
        assert!(find_inserted_segments(4, 15).is_empty());
        assert!(find_inserted_segments(5, 16).is_empty());
    }
}
