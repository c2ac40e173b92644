//! Frequencies that the data do not exclude, and the fine aliases that long gaps create.

use pp_numeric::fourier::FrequencyRange;
use pp_numeric::{Result, Runtime, simd};

use crate::constraints::{SAME_PEAK_CYCLES, is_near};
use crate::fit::ComponentFit;
use crate::noise::estimate_variance_inflation;
use crate::screen::Spectrum;
use crate::target::Target;

/// A peak within this log evidence of the best cannot be excluded.
pub const LOG_EVIDENCE_MARGIN: f64 = 6.0;

struct AliasOptions {
    /// The limit on alternative periods in the result.
    max_alternatives: usize,
    /// A gap of this fraction of the baseline splits each peak into aliases of similar height.
    min_gap_fraction: f64,
    /// An alias below this fraction of the peak's power is not worth a fit.
    min_relative_power: f64,
    /// The limit on aliases that are fitted.
    max_alias_count: usize,
}

const OPTIONS: AliasOptions = AliasOptions {
    max_alternatives: 3,
    min_gap_fraction: 0.5,
    min_relative_power: 0.7,
    max_alias_count: 40,
};

/// A frequency and its log odds against the best one.
#[derive(Clone, Copy)]
pub struct Alternative {
    pub log_odds: f64,
    pub frequency: f64,
}

/// Moves `fit` to the best of the aliases that differ by whole cycles across a long gap, and
/// returns all of them. The grid of `spectrum` is too coarse to rank them, so each is fitted.
pub fn rank_nearby_aliases(
    target: &Target,
    spectrum: &Spectrum,
    fit: &mut ComponentFit,
    range: FrequencyRange,
    runtime: &Runtime,
) -> Result<Vec<Alternative>> {
    let (series, sampling) = (target.series, &target.series.sampling);
    if sampling.longest_gap < OPTIONS.min_gap_fraction * sampling.baseline {
        return Ok(Vec::new());
    }
    let powers = fit.compute_harmonic_powers();
    let max_power = simd::min_max(&powers).1;
    let order = (1 + powers.iter().position(|&power| power == max_power).unwrap_or(0)) as f64;
    let (center, width) = (order * fit.frequency, sampling.get_run_resolution());
    let min_power = OPTIONS.min_relative_power * spectrum.get_power(center);
    let mut peaks: Vec<f64> = (spectrum.list_local_maxima(center - width, center + width))
        .filter(|&peak| spectrum.get_power(peak) > min_power && range.contains(peak / order))
        .collect();
    peaks.sort_by(|left, right| (left - center).abs().total_cmp(&(right - center).abs()));
    peaks.truncate(OPTIONS.max_alias_count);
    let mut aliases = runtime.map_items(peaks, 50.0 * series.len() as f64, |_, peak| {
        let alias = fit.refit_near_frequency(target, peak / order, range);
        Ok(Alternative { log_odds: alias.log_evidence, frequency: alias.frequency })
    })?;
    aliases.sort_by(|left, right| right.log_odds.total_cmp(&left.log_odds));
    let Some(&best) = aliases.first() else { return Ok(aliases) };
    *fit = fit.refit_near_frequency(target, best.frequency, range);
    let residual = fit.standardize_values(fit.compute_residual(&target.winsorized));
    let inflation = estimate_variance_inflation(series, &residual, &fit.slope, runtime)?;
    for alias in &mut aliases {
        alias.log_odds =
            (alias.log_odds - best.log_odds) / (inflation / fit.design_effect).max(1.0);
    }
    Ok(aliases)
}

/// Returns the most likely frequencies that are distinct from each other and `best_frequency`.
///
/// The second result is zero if that list is complete. Otherwise it is the posterior root mean
/// square distance of the nearby aliases, which widens the standard error.
pub fn select_alternatives(
    target: &Target,
    best_frequency: f64,
    mut alternatives: Vec<Alternative>,
) -> (Vec<f64>, f64) {
    alternatives.sort_by(|left, right| right.log_odds.total_cmp(&left.log_odds));
    let (mut selected, mut squares, mut total_odds) = (vec![best_frequency], 0.0, 1.0);
    let mut has_unlisted_alias = false;
    for Alternative { log_odds, frequency } in alternatives {
        if log_odds > -LOG_EVIDENCE_MARGIN
            && !is_near(target, &selected, frequency, SAME_PEAK_CYCLES)
        {
            let distance = (frequency - best_frequency).abs();
            if distance < target.series.sampling.get_run_resolution() {
                squares += log_odds.min(0.0).exp() * distance * distance;
                total_odds += log_odds.min(0.0).exp();
                has_unlisted_alias |= selected.len() > OPTIONS.max_alternatives;
            }
            selected.push(frequency);
        }
    }
    selected.truncate(1 + OPTIONS.max_alternatives);
    let spread = if has_unlisted_alias { (squares / total_odds).sqrt() } else { 0.0 };
    (selected.split_off(1), spread)
}
