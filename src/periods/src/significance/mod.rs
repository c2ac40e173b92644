//! The false-alarm probability of a whole search.
//!
//! A shape is tested as a Fourier series, in all bands and in each, and as a pulse. The level is
//! divided among these tests.

mod likelihood_ratio;
mod rice;

use pp_numeric::fourier::FrequencyRange;
use pp_numeric::{Result, Runtime, simd};

use crate::noise;
use crate::pulse::PulseSearch;
use crate::series::{Observations, Series, gather_rows};
use crate::target::Target;
use likelihood_ratio::{LikelihoodRatioTest, convert_to_normal_scores};

struct SignificanceOptions {
    /// The fraction of the level for the test of all bands pooled, which has the most power.
    pooled_level_fraction: f64,
    /// The remainder, for tests of single bands: bands that are out of phase cancel when pooled.
    band_level_fraction: f64,
    /// At least this many harmonics are tried, since a weak signal's fit may have too few.
    min_harmonics: usize,
    /// The limit on harmonics in the likelihood ratio, whose cost is quadratic in them.
    max_harmonics: usize,
    /// A shape with this many harmonics is also tested as a pulse, with `pulse_level_fraction`.
    min_pulse_harmonics: usize,
    pulse_level_fraction: f64,
    /// Simultaneous values within this many standard deviations are one measurement.
    duplicate_tolerance: f64,
}

const OPTIONS: SignificanceOptions = SignificanceOptions {
    pooled_level_fraction: 0.8,
    band_level_fraction: 0.2,
    min_harmonics: 4,
    max_harmonics: 64,
    min_pulse_harmonics: 32,
    pulse_level_fraction: 0.1,
    duplicate_tolerance: 0.02,
};

/// The noise under the null hypothesis.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum NullModel {
    /// Independent values.
    White,
    /// Ornstein-Uhlenbeck processes plus white noise, with fitted variances and time scales.
    Correlated,
}

/// A component to test, and the search that selected it.
#[derive(Clone, Copy)]
pub struct Hypothesis {
    /// The component's frequency.
    pub frequency: f64,
    /// The maximum number of harmonics to try.
    pub harmonic_count: usize,
    /// The range that was searched.
    pub range: FrequencyRange,
    /// The degree of the trend that was fitted with it.
    pub trend_degree: usize,
    /// The number of parameters already fitted and subtracted.
    pub removed_parameter_count: f64,
}

/// Returns the false-alarm probability of one component, in data from which the trend and the
/// stronger components have been subtracted.
pub fn test_component(
    data: Observations,
    mut hypothesis: Hypothesis,
    null_model: NullModel,
    runtime: &Runtime,
) -> Result<f64> {
    let series = Series::new(data)?;
    if series.bands.is_empty() {
        return Ok(1.0);
    }
    hypothesis.frequency *= series.time_unit;
    hypothesis.range = hypothesis.range.in_unit(series.time_unit);
    test_fitted_shape(&Target::new(&series, series.value.clone()), hypothesis, null_model, runtime)
}

/// Returns the false-alarm probability of a fitted shape of `hypothesis.harmonic_count` harmonics.
pub fn test_fitted_shape(
    target: &Target,
    mut hypothesis: Hypothesis,
    null_model: NullModel,
    runtime: &Runtime,
) -> Result<f64> {
    let Hypothesis { frequency, harmonic_count, range, .. } = hypothesis;
    hypothesis.harmonic_count = harmonic_count.clamp(OPTIONS.min_harmonics, OPTIONS.max_harmonics);
    let p_value = compute_p_value(target, hypothesis, null_model, runtime)?;
    if harmonic_count < OPTIONS.min_pulse_harmonics {
        return Ok(p_value);
    }
    let scanned = FrequencyRange { low: frequency, high: frequency };
    let pulse = prepare_pulse_search(target, runtime)?.find_pulse(scanned, range, runtime)?;
    let fraction = OPTIONS.pulse_level_fraction;
    let pulse_p_value = pulse.map_or(1.0, |(_, evidence)| (-evidence).exp()) / fraction;
    Ok((p_value / (1.0 - fraction)).min(pulse_p_value).clamp(f64::MIN_POSITIVE, 1.0))
}

/// Prepares a search for pulses in the normal scores of the whitened values.
pub fn prepare_pulse_search(target: &Target, runtime: &Runtime) -> Result<PulseSearch> {
    let (series, mut scores) = (target.series, target.winsorized.clone());
    simd::update_elements(&mut scores, &target.weight, |value, weight| value * weight.sqrt());
    convert_to_normal_scores(&mut scores);
    if noise::is_autocorrelated(series, &scores) {
        scores = noise::whiten_values(series, &scores, runtime)?;
        convert_to_normal_scores(&mut scores);
    }
    Ok(PulseSearch::new(series, &scores))
}

/// Lists the rows, with only the first of simultaneous rows that all have the same value.
fn list_distinct_rows(target: &Target) -> Vec<usize> {
    let (series, tolerance) = (target.series, OPTIONS.duplicate_tolerance * target.variance.sqrt());
    let mut rows = Vec::with_capacity(series.len());
    for band in &series.bands {
        let mut start = band.rows.start;
        for tied in series.time[band.rows.clone()].chunk_by(|left, right| left == right) {
            let values = &target.value[start..start + tied.len()];
            let is_repeated = values.iter().all(|value| (value - values[0]).abs() <= tolerance);
            rows.extend(start..start + if is_repeated { 1 } else { tied.len() });
            start += tied.len();
        }
    }
    rows
}

/// Bounds the probability that noise alone gives an equally strong component anywhere in the range.
pub fn compute_p_value(
    target: &Target,
    hypothesis: Hypothesis,
    null_model: NullModel,
    runtime: &Runtime,
) -> Result<f64> {
    let (series, rows) = (target.series, list_distinct_rows(target));
    if rows.len() < series.len() {
        let distinct = series.select_rows(&rows);
        let target = Target::new(&distinct, gather_rows(&target.value, &rows));
        return compute_p_value(&target, hypothesis, null_model, runtime);
    }
    let pooled = LikelihoodRatioTest::new(target, hypothesis).compute_bound(null_model, runtime)?;
    if series.bands.len() <= 1 {
        return Ok(pooled);
    }
    let band_p_values = runtime.map(series.bands.len(), 500.0 * series.len() as f64, |index| {
        let band = series.select_band(index);
        let target = Target::new(&band, target.value[series.bands[index].rows.clone()].to_vec());
        LikelihoodRatioTest::new(&target, hypothesis).compute_bound(null_model, runtime)
    })?;
    let best_band =
        simd::min_max(&band_p_values).0 * band_p_values.len() as f64 / OPTIONS.band_level_fraction;
    Ok((pooled / OPTIONS.pooled_level_fraction).min(best_band).min(1.0))
}
