//! The cadence of a series, and the range of frequencies that it supports.

use pp_numeric::fourier::FrequencyRange;
use pp_numeric::{Result, ensure, order, simd};

/// The limit on cycles over the baseline, which bounds memory. The point count overrides it.
pub const MAX_CYCLES: f64 = 5e6;

struct SamplingOptions {
    /// The limit on cycles over the baseline for the default range.
    max_default_cycles: f64,
    /// Uneven times resolve periods far below their gaps, so their default range has this many
    /// cycles per point, up to `max_sparse_cycles`.
    sparse_cycles_per_point: f64,
    max_sparse_cycles: f64,
    /// Extreme times that multiply the baseline by more than this are outliers and set no default.
    outlier_baseline_ratio: f64,
    /// The relative tolerance on a regular gap. It admits calendar months and rounded timestamps.
    gap_tolerance: f64,
    /// The fraction of regular gaps in a regular cadence, which allows for missing samples.
    min_regular_fraction: f64,
    /// A lattice whose median gap has more steps than this is too sparse to count as regular.
    max_steps_per_gap: f64,
    /// A gap of this many median gaps separates two observing runs.
    min_run_gap: f64,
}

const OPTIONS: SamplingOptions = SamplingOptions {
    max_default_cycles: 1e6,
    sparse_cycles_per_point: 1000.0,
    max_sparse_cycles: 50_000.0,
    outlier_baseline_ratio: 20.0,
    gap_tolerance: 0.11,
    min_regular_fraction: 0.75,
    max_steps_per_gap: 2.5,
    min_run_gap: 20.0,
};

/// Computes the time from the first point to the last, which must be positive.
pub fn compute_baseline(time: &[f64]) -> Result<f64> {
    let (first, last) = simd::min_max(time);
    ensure!(last > first, "all times are equal, so no period can be measured");
    Ok(last - first)
}

/// Statistics of the gaps between successive times.
#[derive(Clone, Copy)]
pub struct Sampling {
    /// The time from the first point to the last.
    pub baseline: f64,
    pub median_gap: f64,
    pub longest_gap: f64,
    /// The total length of the observing runs, excluding the long gaps between them.
    pub covered_time: f64,
    /// The step of a regular cadence, or of a lattice that contains all the times.
    pub regular_step: Option<f64>,
    point_count: usize,
    /// The baseline, excluding up to two outlying times at each end.
    robust_baseline: f64,
}

impl Sampling {
    /// Describes the ascending times of each band.
    pub fn new(band_times: &[&[f64]], baseline: f64) -> Self {
        let pairs = band_times.iter().flat_map(|times| times.windows(2));
        let mut gaps: Vec<f64> = pairs.map(|pair| pair[1] - pair[0]).collect();
        gaps.retain(|&gap| gap > 1e-12 * baseline);
        if gaps.is_empty() {
            gaps.push(baseline);
        }
        let median_gap = order::median(&mut gaps);
        let [covered_time] =
            simd::sum_terms(&gaps, |gap| [gap.min(OPTIONS.min_run_gap * median_gap)]);
        Self {
            baseline,
            median_gap,
            longest_gap: simd::min_max(&gaps).1,
            covered_time: covered_time / band_times.len().max(1) as f64,
            regular_step: detect_regular_step(&gaps, median_gap),
            point_count: gaps.len() + 1,
            robust_baseline: compute_robust_baseline(band_times, baseline),
        }
    }

    /// Whether the times fill most of a lattice, apart from gaps between runs.
    pub fn is_regular(&self) -> bool {
        self.regular_step.is_some_and(|step| self.median_gap < OPTIONS.max_steps_per_gap * step)
    }

    /// Whether the cadence is regular, and no frequency in `range` is an alias of another.
    pub fn resolves_range(&self, range: FrequencyRange) -> bool {
        self.is_regular() && range.high <= 1.03 * self.get_nyquist_frequency()
    }

    /// Returns the Nyquist frequency of the regular step, or else of the median gap.
    pub fn get_nyquist_frequency(&self) -> f64 {
        0.5 / self.regular_step.unwrap_or(self.median_gap)
    }

    /// Returns the alias of `frequency` below the Nyquist frequency. Uneven times have none.
    pub fn fold_frequency(&self, frequency: f64) -> Option<f64> {
        let rate = 2.0 * self.get_nyquist_frequency();
        (self.is_regular() || 2.0 * frequency < rate)
            .then(|| (frequency - rate * (frequency / rate).round()).abs())
    }

    /// If the period of `frequency` is a whole number of steps to within a tenth of a cycle over
    /// the series, returns the probability of that for a random period. Otherwise returns one.
    pub fn compute_whole_step_chance(&self, frequency: f64) -> f64 {
        let steps = 2.0 * self.get_nyquist_frequency() / frequency;
        let precision = 0.1 * steps / (frequency * self.covered_time);
        if (steps - steps.round()).abs() < precision { (2.0 * precision).min(1.0) } else { 1.0 }
    }

    /// Returns the width that a peak would have without the longest gap.
    pub fn get_run_resolution(&self) -> f64 {
        2.0 / (self.baseline - self.longest_gap).max(self.median_gap)
    }

    /// Counts the harmonics of `frequency` up to the Nyquist frequency, to within half a peak.
    pub fn count_unaliased(&self, frequency: f64) -> usize {
        let count = (self.get_nyquist_frequency() + 0.5 / self.covered_time) / frequency;
        (count as usize).clamp(1, self.count_identifiable_harmonics(frequency))
    }

    /// Counts the harmonics of `frequency` that the times can tell apart.
    ///
    /// If `j` steps of a regular cadence hold whole cycles, the series has only `j` phases. And
    /// with under two cycles, a flexible shape fits any period.
    pub fn count_identifiable_harmonics(&self, frequency: f64) -> usize {
        let cycles = frequency * self.baseline;
        if cycles < 1.75 {
            return if cycles < 1.4 { 1 } else { 3 };
        }
        let is_whole = |step: f64, count: &usize| {
            let turns = *count as f64 * frequency * step;
            turns > 0.5 && (turns - turns.round()).abs() < 0.5 * step / self.covered_time
        };
        (self.regular_step.and_then(|step| (2..=128).find(|count| is_whole(step, count))))
            .map_or(usize::MAX, |phase_count| phase_count / 2)
    }

    /// Returns the frequencies between the given periods. `max_period` defaults to the baseline.
    pub fn resolve_range(
        &self,
        min_period: Option<f64>,
        max_period: Option<f64>,
    ) -> Result<FrequencyRange> {
        let default_high = self.compute_default_max_frequency();
        let (low, high) = match (max_period.map(f64::recip), min_period.map(f64::recip)) {
            (Some(low), Some(high)) => (low, high),
            (Some(low), None) => (low, if default_high > low { default_high } else { 10.0 * low }),
            (None, high) => {
                let high = high.unwrap_or(default_high);
                (self.baseline.recip().min(high / 2.0), high)
            }
        };
        ensure!(low < high, "min_period must be less than max_period");
        let (cycles, limit) = (high * self.baseline, MAX_CYCLES.max(self.point_count as f64));
        ensure!(
            cycles <= limit,
            "min_period repeats {cycles:.3e} times between the first time and the last, and the \
             limit is {limit:.0e}; check time for outliers, or raise min_period"
        );
        Ok(FrequencyRange { low, high })
    }

    /// Computes the Nyquist frequency of a regular cadence. Uneven times have no such limit, so
    /// theirs is a number of cycles over the baseline.
    fn compute_default_max_frequency(&self) -> f64 {
        let point_count = self.point_count as f64;
        let cycles = (OPTIONS.sparse_cycles_per_point * point_count).min(OPTIONS.max_sparse_cycles);
        let uneven_limit = (cycles / self.robust_baseline).max(0.5 / self.median_gap);
        (self.regular_step.map_or(uneven_limit, |step| uneven_limit.min(0.5 / step)))
            .min(OPTIONS.max_default_cycles.max(point_count) / self.robust_baseline)
    }
}

fn detect_regular_step(gaps: &[f64], median_gap: f64) -> Option<f64> {
    let [regular_count, regular_sum] = simd::sum_terms(gaps, |gap| {
        let is_regular = (gap - median_gap).abs() <= OPTIONS.gap_tolerance * median_gap;
        if is_regular { [1.0, gap] } else { [0.0; 2] }
    });
    if regular_count >= OPTIONS.min_regular_fraction * gaps.len() as f64 {
        return Some(regular_sum / regular_count);
    }
    let min_gap = simd::min_max(gaps).0;
    let divides_gaps =
        |step: &f64| gaps.iter().all(|gap| (gap / step - (gap / step).round()).abs() < 1e-4);
    (1..=32).map(|divisor| min_gap / f64::from(divisor)).find(divides_gaps)
}

fn compute_robust_baseline(band_times: &[&[f64]], baseline: f64) -> f64 {
    let compute_trimmed_span = |times: &&[f64]| {
        let trim_count = 2.min(times.len() / 4);
        times[times.len() - 1 - trim_count] - times[trim_count]
    };
    let span = band_times.iter().map(compute_trimmed_span).fold(0.0, f64::max);
    if span > 0.0 && baseline > OPTIONS.outlier_baseline_ratio * span { span } else { baseline }
}

/// Computes the frequency range of a search of `time`, and the baseline.
pub fn compute_search_range(
    time: &[f64],
    min_period: Option<f64>,
    max_period: Option<f64>,
) -> Result<(FrequencyRange, f64)> {
    let mut sorted = time.to_vec();
    sorted.sort_unstable_by(f64::total_cmp);
    let baseline = compute_baseline(time)?;
    Ok((Sampling::new(&[&sorted], baseline).resolve_range(min_period, max_period)?, baseline))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn regular_cadence_ranges_from_baseline_to_nyquist() {
        let time: Vec<f64> = (0..=100).map(|step| 0.25 * f64::from(step)).collect();
        let (range, baseline) = compute_search_range(&time, None, None).unwrap();
        assert_eq!((range.low, range.high, baseline), (1.0 / 25.0, 2.0, 25.0));
    }

    #[test]
    fn lattice_step_is_detected_only_if_it_divides_every_gap() {
        assert_eq!(detect_regular_step(&[2.0, 3.0, 7.0, 11.0], 5.0), Some(1.0));
        assert_eq!(detect_regular_step(&[2.0, 3.0, 7.0, 11.013], 5.0), None);
    }
}
