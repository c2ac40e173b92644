//! The rules for reporting an impulse rate, and for optimizing the filter for that rate.

use pp_numeric::fourier::FrequencyRange;
use pp_numeric::{Result, Runtime, ensure};
use pp_search::{Candidate, Projector};

use crate::harmonics::HarmonicSeries;
use crate::lags::LagProjector;
use crate::layout::Layout;
use crate::periodic::PeriodicSearch;
use crate::repetition::find_output_harmonics;
use crate::search::{MIN_IMPULSIVE_KURTOSIS, compute_kurtosis};

struct DiagnosisOptions {
    /// An output whose kurtosis is within this of 3 may contain impulses that the index missed.
    normal_kurtosis_tolerance: f64,
    /// The number of periods that the series must contain.
    min_repetitions: f64,
    /// The shortest period, in samples.
    min_period: f64,
    /// A shorter period has too few harmonics to distinguish weak impulses from the switching tone
    /// of a motor drive.
    min_weak_impulse_period: f64,
    /// The power that overfitting one tap can add to the harmonics of any rate.
    overfit_power_per_tap: f64,
    /// Two estimates within this relative difference are the same rate.
    rate_tolerance: f64,
}

const OPTIONS: DiagnosisOptions = DiagnosisOptions {
    normal_kurtosis_tolerance: 0.6,
    min_repetitions: 4.0,
    min_period: 4.0,
    min_weak_impulse_period: 20.0,
    overfit_power_per_tap: 2.0,
    rate_tolerance: 0.005,
};

/// Returns the impulse rates to scan. Without a `period_range`, this is `None` for an image or a
/// very short series.
pub fn compute_rate_range(
    layout: Layout,
    period_range: Option<[f64; 2]>,
) -> Result<Option<FrequencyRange>> {
    let min_period = OPTIONS.min_period;
    let max_period = layout.output_shape()[1] as f64 / OPTIONS.min_repetitions;
    let Some([shortest, longest]) = period_range else {
        let can_repeat = layout.is_series() && max_period > OPTIONS.min_weak_impulse_period;
        let range = FrequencyRange { low: 1.0 / max_period, high: 1.0 / min_period };
        return Ok(can_repeat.then_some(range));
    };
    ensure!(layout.is_series(), "period applies to series, not to images");
    ensure!(
        longest >= min_period && shortest <= max_period,
        "period must be from {min_period} to {max_period:.0} samples for this series; got \
         {shortest:.4} to {longest:.4}. It is in samples unless sample_rate is given, and then in \
         seconds"
    );
    let (low, high) = (1.0 / longest.min(max_period), 1.0 / shortest.max(min_period));
    Ok(Some(FrequencyRange { low, high }))
}

/// The final filter and the rate of its impulses.
pub struct Diagnosis {
    pub optimum: Candidate,
    /// Repetitions per sample, if they are significant.
    pub rate: Option<f64>,
    /// Whether the filter was optimized for a rate instead of for the index.
    pub is_rate_targeted: bool,
}

impl Diagnosis {
    /// Keeps the filter that maximizes the index.
    pub fn from_blind_optimum(optimum: Candidate, rate: Option<f64>) -> Self {
        Self { optimum, rate, is_rate_targeted: false }
    }
}

/// Chooses between `blind_optimum`, which maximizes the index, and a filter for a rate in `range`.
///
/// Unless the caller specified the range, `blind_optimum` is kept if its output has periodic
/// impulses or is otherwise far from normal.
pub fn diagnose_impulses(
    lags: &LagProjector,
    blind_optimum: Candidate,
    mut range: FrequencyRange,
    is_range_specified: bool,
    runtime: &Runtime,
) -> Result<Diagnosis> {
    let taps = lags.direction_to_taps(blind_optimum.frame.row(0));
    let kurtosis = compute_kurtosis(&lags.convolution.compute_output(&taps, runtime)?);
    if !is_range_specified && kurtosis < MIN_IMPULSIVE_KURTOSIS {
        range.high = 1.0 / OPTIONS.min_weak_impulse_period;
    }
    let blind_rate = find_output_harmonics(&lags.filter_channels(&taps, runtime)?, range)
        .filter(HarmonicSeries::is_significant)
        .filter(|harmonics| harmonics.is_impulsive || kurtosis > MIN_IMPULSIVE_KURTOSIS)
        .map(|harmonics| harmonics.frequency);
    let is_non_normal = (kurtosis - 3.0).abs() > OPTIONS.normal_kurtosis_tolerance;
    if !is_range_specified && (blind_rate.is_some() || is_non_normal) {
        return Ok(Diagnosis::from_blind_optimum(blind_optimum, blind_rate));
    }

    let search = PeriodicSearch::new(lags, range, runtime)?;
    let rates = match blind_rate.or(search.envelope_rate()) {
        Some(rate) => vec![rate],
        None if is_range_specified => search.propose_rates(runtime)?,
        None => return Ok(Diagnosis::from_blind_optimum(blind_optimum, None)),
    };
    let optimum = search.optimize_filter(&rates, &blind_optimum.frame, runtime)?;
    let taps = lags.direction_to_taps(optimum.frame.row(0));
    let targeted_rate = find_output_harmonics(&lags.filter_channels(&taps, runtime)?, range)
        .filter(|harmonics| is_rate_confirmed(harmonics, search.envelope_rate(), lags.dimension()))
        .map(|harmonics| harmonics.frequency);
    let rate = blind_rate.or(targeted_rate);
    Ok(if is_range_specified || rate.is_some() {
        Diagnosis { optimum, rate, is_rate_targeted: true }
    } else {
        Diagnosis::from_blind_optimum(blind_optimum, None)
    })
}

/// Whether the `harmonics` of a rate-targeted output are more than overfitting, which creates some
/// impulses from any input. They must match `envelope_rate` or exceed the power that it can add.
fn is_rate_confirmed(
    harmonics: &HarmonicSeries,
    envelope_rate: Option<f64>,
    tap_count: usize,
) -> bool {
    let matches_envelope = envelope_rate
        .is_some_and(|rate| (rate / harmonics.frequency - 1.0).abs() < OPTIONS.rate_tolerance);
    let exceeds_overfit = harmonics.is_significant()
        && harmonics.excess_power > OPTIONS.overfit_power_per_tap * tap_count as f64;
    harmonics.is_impulsive && (matches_envelope || exceeds_overfit)
}
