//! Detection of a harmonic series in a power spectrum.
//!
//! Frequencies are in cycles per sample. A position is a frequency in units of spectrum bins.

use libm::lgamma;
use pp_numeric::fourier::FrequencyRange;
use pp_numeric::{order, simd};

pub struct HarmonicOptions {
    /// The number of harmonics that are summed.
    pub harmonic_count: usize,
    /// The number of spectral peaks that are tried as the fundamental.
    candidate_count: usize,
    /// The log odds against noise, corrected for the scan, above which a rate is reported.
    min_log_odds: f64,
    /// Harmonics of this order and above distinguish impulses from a smooth modulation, such as
    /// one at twice the mains frequency.
    first_high_harmonic: usize,
    /// The minimum mean excess power of the high harmonics of impulses, relative to the
    /// fundamental.
    min_high_power_fraction: f64,
    /// The same minimum relative to the noise, which applies when the fundamental is weak.
    min_high_power: f64,
    /// The maximum power of a harmonic relative to a candidate fundamental. A subharmonic of a
    /// stronger rate has some of its harmonics, but no peak at its own frequency.
    max_candidate_power_ratio: f64,
    /// The same maximum for impulses. No harmonic of a pulse train exceeds the fundamental, whereas
    /// any harmonic of the beats between tones may.
    max_impulsive_power_ratio: f64,
    /// The highest harmonic order that the strongest peak may have, which bounds the cost.
    max_divisor: usize,
}

pub const OPTIONS: HarmonicOptions = HarmonicOptions {
    harmonic_count: 10,
    candidate_count: 16,
    min_log_odds: 7.0,
    first_high_harmonic: 4,
    min_high_power_fraction: 0.04,
    min_high_power: 0.7,
    max_candidate_power_ratio: 5.0,
    max_impulsive_power_ratio: 2.0,
    max_divisor: 500,
};

/// A fundamental frequency and its harmonics.
#[derive(Clone, Copy, Debug)]
pub struct HarmonicSeries {
    pub frequency: f64,
    /// The log odds against noise, corrected for the number of frequencies scanned.
    pub log_odds: f64,
    /// The summed excess power of the harmonics, in units of the noise level.
    pub excess_power: f64,
    /// Whether the harmonics decay as slowly as those of an impulse train.
    pub is_impulsive: bool,
}

impl HarmonicSeries {
    /// Whether noise is unlikely to produce this series.
    pub fn is_significant(&self) -> bool {
        self.log_odds > OPTIONS.min_log_odds
    }
}

/// A power spectrum, summed over channels.
pub struct Spectrum {
    power: Vec<f64>,
    /// The power divided by the local noise level.
    pub relative_power: Vec<f64>,
    /// The number of bins in one cycle per sample.
    pub fft_size: f64,
    /// The number of samples in a channel before zero padding.
    channel_length: f64,
}

/// Returns the number of bins from which the noise level near `bin` is estimated.
fn compute_noise_window(bin: usize) -> usize {
    (bin / 2).clamp(64, 2048)
}

impl Spectrum {
    pub fn new(power: Vec<f64>, fft_size: usize, channel_length: usize) -> Self {
        let (mut relative_power, mut start) = (power.clone(), 0);
        while start < power.len() {
            let width = compute_noise_window(start);
            let end = if start + 2 * width > power.len() { power.len() } else { start + width };
            // Zero padding correlates adjacent bins, so every second one suffices in a wide window.
            let step = if width >= 1024 { 2 } else { 1 };
            let mut window: Vec<f64> = power[start..end].iter().step_by(step).copied().collect();
            let noise_level = order::median(&mut window) / std::f64::consts::LN_2;
            simd::map_in_place(&mut relative_power[start..end], |value| {
                value / (noise_level + f64::MIN_POSITIVE.sqrt())
            });
            start = end;
        }
        let (fft_size, channel_length) = (fft_size as f64, channel_length as f64);
        Self { power, relative_power, fft_size, channel_length }
    }

    /// Iterates over the bins of all harmonics of `position`.
    pub fn iter_harmonic_bins(&self, position: f64) -> impl Iterator<Item = usize> {
        let bins = (1..).map(move |order| (f64::from(order) * position + 0.5) as usize);
        bins.take_while(|&bin| bin < self.power.len())
    }

    /// Iterates over the bins of the harmonics of `position` that are summed.
    fn iter_summed_bins(&self, position: f64) -> impl Iterator<Item = usize> {
        self.iter_harmonic_bins(position).take(OPTIONS.harmonic_count)
    }

    /// Whether every harmonic has less than `max_ratio` times the power of the fundamental.
    fn has_dominant_fundamental(&self, position: f64, max_ratio: f64) -> bool {
        let mut powers = self.iter_summed_bins(position).map(|bin| self.power[bin]);
        powers.next().is_some_and(|first| powers.all(|power| power < max_ratio * first))
    }

    /// Returns the strongest harmonic series whose fundamental is in `range`.
    ///
    /// The log odds are limited to `max_log_odds`, and then corrected for `scan_count` such scans.
    pub fn find_harmonic_series(
        &self,
        range: FrequencyRange,
        scan_count: usize,
        max_log_odds: f64,
    ) -> Option<HarmonicSeries> {
        let (low, high) = (range.low * self.fft_size, range.high * self.fft_size);
        let bins = (low as usize).max(1)..(high as usize + 2).min(self.power.len() - 1);
        let trial_count = (10 * bins.len() * scan_count) as f64;
        let position = self.find_fundamental(self.find_strongest_position(bins, low, high)?);
        let excess_powers: Vec<f64> =
            self.iter_summed_bins(position).map(|bin| self.relative_power[bin] - 1.0).collect();
        let high_powers = excess_powers.get(OPTIONS.first_high_harmonic - 1..).unwrap_or_default();
        let min_mean_power =
            (OPTIONS.min_high_power_fraction * excess_powers.first()?).max(OPTIONS.min_high_power);
        // A fundamental below the range belongs to a slower process.
        let is_below_range = position < 0.99 * low;
        let log_odds =
            if is_below_range { 0.0 } else { self.compute_log_odds(position).min(max_log_odds) };
        Some(HarmonicSeries {
            frequency: position / self.fft_size,
            log_odds: log_odds - trial_count.ln(),
            excess_power: simd::sum(&excess_powers),
            is_impulsive: simd::sum(high_powers) > high_powers.len() as f64 * min_mean_power
                && self.has_dominant_fundamental(position, OPTIONS.max_impulsive_power_ratio),
        })
    }

    /// Returns the position in `low..=high` with the largest sum of harmonic amplitudes, from a
    /// grid around the highest peaks among `bins`.
    fn find_strongest_position(
        &self,
        bins: std::ops::Range<usize>,
        low: f64,
        high: f64,
    ) -> Option<f64> {
        let (power, min_power) = (&self.relative_power, (bins.len() as f64 / 100.0).ln());
        let is_peak = |&bin: &usize| {
            power[bin] > min_power && power[bin] >= power[bin - 1].max(power[bin + 1])
        };
        let mut peaks: Vec<usize> = bins.filter(is_peak).collect();
        peaks.sort_by(|&left, &right| power[right].total_cmp(&power[left]));
        let sum_amplitudes =
            |position| self.iter_summed_bins(position).map(|bin| power[bin].sqrt()).sum::<f64>();
        (peaks.iter().take(OPTIONS.candidate_count))
            .flat_map(|&bin| (-14..=14).map(move |step| bin as f64 + f64::from(step) / 20.0))
            .map(|position| position.clamp(low, high))
            .filter(|&position| {
                self.has_dominant_fundamental(position, OPTIONS.max_candidate_power_ratio)
            })
            .map(|position| (sum_amplitudes(position), position))
            .max_by(|left, right| left.0.total_cmp(&right.0))
            .map(|(_, position)| position)
    }

    /// Returns the log odds against noise at one position: the gamma tail of the summed relative
    /// power, maximized over the number of harmonics.
    fn compute_log_odds(&self, position: f64) -> f64 {
        let (mut sum, mut log_odds, mut max_power) = (0.0, 0.0f64, f64::INFINITY);
        for (index, bin) in self.iter_summed_bins(position).enumerate() {
            // The noise level is itself an estimate, which makes the tail of a power heavier.
            let effective_bin_count =
                0.5 * compute_noise_window(bin) as f64 * (self.channel_length / self.fft_size);
            let power = self.relative_power[bin].min(max_power);
            sum += effective_bin_count * (power / effective_bin_count).ln_1p();
            if sum > 2.0 * index as f64 {
                log_odds = log_odds.max(sum - index as f64 * sum.ln() + lgamma(index as f64 + 1.0));
            }
            if index == 0 {
                // A harmonic that coincides with a peak of another rate must not dominate the sum.
                max_power = self.relative_power[bin];
            }
        }
        log_odds
    }

    /// Returns the lowest subharmonic of `position` whose other harmonics have comparable power.
    /// The harmonics of a regular impulse train are equal, so any of them may be the strongest.
    fn find_fundamental(&self, position: f64) -> f64 {
        let cycle_count = position * self.channel_length / self.fft_size;
        let max_divisor = ((cycle_count / 3.0) as usize).min(OPTIONS.max_divisor);
        let divisor = (2..=max_divisor).rev().find(|&divisor| {
            self.has_subharmonic_peaks(position, divisor)
                || self.has_subharmonic_median_power(position, divisor)
        });
        position / divisor.unwrap_or(1) as f64
    }

    /// Whether three quarters of the harmonics of `position / divisor` below `position` are above
    /// the noise level and comparable to the peak at `position`.
    fn has_subharmonic_peaks(&self, position: f64, divisor: usize) -> bool {
        let get_local_maximum = |bin: usize| {
            simd::min_max(&self.power[bin.max(1) - 1..self.power.len().min(bin + 2)]).1
        };
        let peak_bin = (position + 0.5) as usize;
        let is_comparable = |&bin: &usize| {
            let noise_level = self.power[bin] / self.relative_power[bin];
            get_local_maximum(bin) > (0.2 * get_local_maximum(peak_bin)).max(6.0 * noise_level)
        };
        let bins = self.iter_harmonic_bins(position / divisor as f64).take(divisor - 1);
        4 * bins.filter(is_comparable).count() >= 3 * (divisor - 1)
    }

    /// Whether the additional harmonics of a half or a third of `position` have a median power
    /// comparable to that of its own. In strong noise this holds when the lowest alone is not
    /// visible.
    fn has_subharmonic_median_power(&self, position: f64, divisor: usize) -> bool {
        if divisor > 3 {
            return false;
        }
        let (mut common, mut additional) = (Vec::new(), Vec::new());
        for (bin, order) in self.iter_summed_bins(position / divisor as f64).zip(1..) {
            let powers = if order % divisor == 0 { &mut common } else { &mut additional };
            powers.push(self.relative_power[bin]);
        }
        additional.len() >= 4
            && order::median(&mut additional) > (0.25 * order::median(&mut common)).max(3.0)
    }
}
