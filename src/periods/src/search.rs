//! The search for one component: a Fourier series, selected as suits the sampling, or a pulse.

use pp_numeric::fourier::FrequencyRange;
use pp_numeric::{Result, Runtime, simd};

use crate::aliases::{Alternative, select_alternatives};
use crate::constraints::SearchConstraints;
use crate::fit::{ComponentFit, HarmonicLimits};
use crate::screen::Spectrum;
use crate::significance::prepare_pulse_search;
use crate::target::Target;
use crate::{regular, uneven};

struct SearchOptions {
    /// The resolution of the spectrum that is kept for plots.
    spectrum_point_count: usize,
    /// Fewer points cannot sample a narrow pulse repeatedly.
    min_points_for_pulses: usize,
    /// A shape that explains more than this fraction of the variance is stronger than any pulse,
    /// unless it has `min_pulse_harmonics`, and so may be a smoothed pulse itself.
    dominant_fraction: f64,
    min_pulse_harmonics: usize,
    /// The evidence from which a pulse competes with a significant Fourier series.
    min_pulse_evidence: f64,
    /// The evidence of a pulse omits its strongest event. This restores part of it, for the
    /// comparison with a doubtful Fourier series.
    anchor_evidence: f64,
}

const OPTIONS: SearchOptions = SearchOptions {
    spectrum_point_count: 1500,
    min_points_for_pulses: 200,
    dominant_fraction: 0.6,
    min_pulse_harmonics: 24,
    min_pulse_evidence: 3.0,
    anchor_evidence: 5.0,
};

/// A selected Fourier series, and its competitors.
pub struct Selection {
    pub fit: ComponentFit,
    pub alternatives: Vec<Alternative>,
    pub spectrum: Spectrum,
    /// Minus the log of its false-alarm probability, if the search showed that noise may explain it.
    pub doubtful_evidence: Option<f64>,
}

pub struct SearchResult {
    pub fit: ComponentFit,
    /// The range that its frequency may take: one frequency if the period is known.
    pub range: FrequencyRange,
    /// Frequencies that the data do not exclude, most likely first.
    pub alternatives: Vec<f64>,
    /// The scatter in frequency of aliases that are too many for `alternatives`.
    pub alias_spread: f64,
    /// Pairs of frequency and power: the downsampled spectrum.
    pub spectrum: Vec<[f64; 2]>,
}

impl SearchResult {
    pub fn is_period_known(&self) -> bool {
        self.range.low == self.range.high
    }
}

/// Finds the best component of `target`. Returns `None` if no peak is available in the range.
pub fn find_component(
    target: &Target,
    constraints: SearchConstraints,
    runtime: &Runtime,
) -> Result<Option<SearchResult>> {
    let range = constraints.range;
    let selection = match target.series.sampling.resolves_range(range) {
        true => regular::select_component(target, constraints, runtime)?,
        false => uneven::select_component(target, constraints, runtime)?,
    };
    let Some(mut selection) = selection else { return Ok(None) };
    if let Some(fit) = find_better_pulse(target, &selection, constraints, runtime)? {
        (selection.fit, selection.alternatives) = (fit, Vec::new());
    }
    let (alternatives, alias_spread) =
        select_alternatives(target, selection.fit.frequency, selection.alternatives);
    let spectrum = selection.spectrum.downsample_power(range, OPTIONS.spectrum_point_count);
    Ok(Some(SearchResult { fit: selection.fit, range, alternatives, alias_spread, spectrum }))
}

/// Fits a component of known `frequency`. `plot_range` is the range of its spectrum.
pub fn fit_known_component(
    target: &Target,
    frequency: f64,
    plot_range: FrequencyRange,
    runtime: &Runtime,
) -> Result<SearchResult> {
    let range = FrequencyRange { low: frequency, high: frequency };
    let max_count = target.series.sampling.count_identifiable_harmonics(frequency);
    let limits = HarmonicLimits { min_count: 1, max_count };
    let mut fit = ComponentFit::fit_within_limits(target, frequency, range, limits);
    fit.design_effect = fit.estimate_design_effect(target);
    fit.refine_selected(target, range, runtime)?;
    let spectrum = Spectrum::new(target, plot_range.high, runtime)?;
    let mut selection =
        Selection { fit, alternatives: Vec::new(), spectrum, doubtful_evidence: None };
    if let Some(pulse) = find_pulse_fit(target, &selection, range, runtime)? {
        selection.fit = pulse;
        selection.fit.frequency = frequency;
    }
    let spectrum = selection.spectrum.downsample_power(plot_range, OPTIONS.spectrum_point_count);
    let fit = selection.fit;
    Ok(SearchResult { fit, range, alternatives: Vec::new(), alias_spread: 0.0, spectrum })
}

fn find_better_pulse(
    target: &Target,
    selection: &Selection,
    constraints: SearchConstraints,
    runtime: &Runtime,
) -> Result<Option<ComponentFit>> {
    let fit = find_pulse_fit(target, selection, constraints.range, runtime)?;
    Ok(fit.filter(|fit| constraints.is_available(target, fit.frequency)))
}

/// Returns the fit of a significant pulse, if it predicts better than `selection` by Akaike's
/// criterion. If `selection` is doubtful, more evidence suffices.
fn find_pulse_fit(
    target: &Target,
    selection: &Selection,
    range: FrequencyRange,
    runtime: &Runtime,
) -> Result<Option<ComponentFit>> {
    let series = target.series;
    if series.len() < OPTIONS.min_points_for_pulses {
        return Ok(None);
    }
    let estimate_prediction_error = |fit: &ComponentFit| {
        Target::new(series, fit.compute_residual(&target.value)).variance
            * (2.0 * fit.parameter_count / series.len() as f64).exp()
    };
    let series_variance = simd::sum(&selection.fit.compute_harmonic_powers());
    let may_be_pulse = series.sampling.is_regular()
        && selection.fit.harmonic_count() >= OPTIONS.min_pulse_harmonics;
    if selection.doubtful_evidence.is_none()
        && !may_be_pulse
        && series_variance > OPTIONS.dominant_fraction * target.variance
    {
        return Ok(None);
    }
    let pulse = prepare_pulse_search(target, runtime)?.find_pulse(range, range, runtime)?;
    let Some((pulse, evidence)) = pulse else { return Ok(None) };
    if evidence + OPTIONS.anchor_evidence < 0.0 {
        return Ok(None);
    }
    let fit = ComponentFit::fit_pulse(target, pulse);
    let pulse_variance = simd::sum(&fit.compute_harmonic_powers());
    let log_amplitude_ratio = 0.5 * (pulse_variance / series_variance).ln().min(0.0);
    let is_likelier = (selection.doubtful_evidence).is_some_and(|other| {
        evidence + OPTIONS.anchor_evidence + log_amplitude_ratio > other.max(0.0)
    });
    let predicts_better = || {
        evidence >= OPTIONS.min_pulse_evidence
            && estimate_prediction_error(&fit) < estimate_prediction_error(&selection.fit)
    };
    Ok((is_likelier || predicts_better()).then_some(fit))
}
