//! The line of the highest expected amplitude: its amplitude times the probability that it is real.
//!
//! Among lines that are certainly real this is the strongest. Among doubtful ones it is nearly the
//! one of highest evidence.

use pp_numeric::{Result, Runtime};

use super::evidence::{LineSpectrum, MAX_HARMONICS, combine_surprisals, compute_exact_evidence};
use crate::aliases::Alternative;
use crate::constraints::SearchConstraints;
use crate::screen::Spectrum;
use crate::significance::Hypothesis;
use crate::target::Target;
use crate::trend::scan_slow_sinusoids;

struct LineOptions {
    /// The evidence at which a line is as likely real as not. It is high, because noise that the
    /// model misfits has the most variance.
    even_odds_evidence: f64,
    /// Below this many cycles over the baseline, a line is fitted jointly with the trend.
    min_spectral_cycles: f64,
    /// A peak this many cycles outside the range may be an estimate of a frequency inside it.
    range_tolerance_cycles: f64,
    /// The lines whose harmonics are added to their variance.
    candidate_count: usize,
    /// A harmonic adds the variance that it has in excess of this multiple of the noise.
    harmonic_margin: f64,
    /// The evidence that a line of one cycle forfeits, since it has not been seen to repeat. The
    /// penalty falls to zero at two cycles.
    single_cycle_penalty: f64,
    /// A slow line that repeats this often and has most of the variance is rare in noise, though
    /// the exact test cannot show it. It has at least `dominant_evidence`, or that of a harmonic.
    min_dominant_cycles: f64,
    dominant_evidence: f64,
}

const OPTIONS: LineOptions = LineOptions {
    even_odds_evidence: 7.0,
    min_spectral_cycles: 4.0,
    range_tolerance_cycles: 0.15,
    candidate_count: 8,
    harmonic_margin: 5.0,
    single_cycle_penalty: 3.0,
    min_dominant_cycles: 1.7,
    dominant_evidence: 4.0,
};

/// A sinusoid, or a comb of harmonics that are only significant together.
#[derive(Clone, Copy)]
pub struct Line {
    pub frequency: f64,
    pub harmonic_count: usize,
    variance: f64,
    /// Minus the log of its false-alarm probability in the whole search.
    pub evidence: f64,
}

impl Line {
    pub fn is_significant(&self) -> bool {
        self.evidence > OPTIONS.even_odds_evidence
    }

    /// Computes the log of the expected amplitude.
    fn compute_score(&self) -> f64 {
        0.5 * self.variance.ln() - (OPTIONS.even_odds_evidence - self.evidence).exp().ln_1p()
    }
}

fn sort_by_score(lines: &mut [Line]) {
    lines.sort_by(|left, right| right.compute_score().total_cmp(&left.compute_score()));
}

/// Returns the best available line, and its competitors if it is not significant.
pub fn select_line(
    target: &Target,
    spectrum: &LineSpectrum,
    constraints: SearchConstraints,
    runtime: &Runtime,
) -> Result<Option<(Line, Vec<Alternative>)>> {
    let mut lines = list_spectral_lines(target, spectrum, constraints);
    if !lines.iter().any(Line::is_significant) {
        lines.extend(list_combs(target, spectrum, constraints, runtime)?);
    }
    sort_by_score(&mut lines);
    lines.extend(test_slow_line(target, lines.first(), constraints, runtime)?);
    sort_by_score(&mut lines);
    let Some((best, others)) = lines.split_first() else { return Ok(None) };
    let alternatives = others.iter().filter(|_| !best.is_significant()).map(|line| Alternative {
        log_odds: line.compute_score() - best.compute_score(),
        frequency: line.frequency,
    });
    Ok(Some((*best, alternatives.collect())))
}

/// Computes the log of the number of independent trials, under a log-uniform prior on frequency.
fn compute_log_trials(target: &Target, constraints: SearchConstraints, frequency: f64) -> f64 {
    let log_width = (constraints.range.high / constraints.range.low).ln();
    (2.0 * frequency * target.series.sampling.baseline * log_width).ln_1p()
}

/// Lists the best local maxima of the whitened spectrum.
fn list_spectral_lines(
    target: &Target,
    spectrum: &LineSpectrum,
    constraints: SearchConstraints,
) -> Vec<Line> {
    let (sampling, range) = (&target.series.sampling, constraints.range);
    let tolerance = OPTIONS.range_tolerance_cycles / sampling.baseline;
    // The two lists overlap, so that no line falls between them.
    let low = (range.low - tolerance).max((OPTIONS.min_spectral_cycles - 0.3) / sampling.baseline);
    let peaks = spectrum.whitened.list_local_maxima(low, range.high + tolerance);
    let mut scored: Vec<(f64, Line)> = (peaks.map(|frequency| range.clamp(frequency)))
        .filter(|&frequency| constraints.is_available(target, frequency))
        .map(|frequency| Line {
            frequency,
            harmonic_count: 1,
            variance: spectrum.get_variance(frequency),
            evidence: spectrum.compute_surprisal(frequency)
                - compute_log_trials(target, constraints, frequency),
        })
        .map(|line| (line.compute_score(), line))
        .collect();
    scored.sort_by(|left, right| right.0.total_cmp(&left.0));
    let best_lines = scored.into_iter().take(OPTIONS.candidate_count).map(|(_, mut line)| {
        for order in 2..=sampling.count_unaliased(line.frequency).min(OPTIONS.candidate_count) {
            line.variance += spectrum
                .estimate_excess_variance(order as f64 * line.frequency, OPTIONS.harmonic_margin);
        }
        line
    });
    best_lines.collect()
}

/// Lists the peaks of harmonic sums of the power relative to the noise.
fn list_combs(
    target: &Target,
    spectrum: &LineSpectrum,
    constraints: SearchConstraints,
    runtime: &Runtime,
) -> Result<Vec<Line>> {
    let (sampling, Spectrum { step, power }) = (&target.series.sampling, &spectrum.whitened);
    let relative_power = (power.iter().enumerate())
        .map(|(bin, power)| power / spectrum.continuum.get_level(bin as f64 * step) as f32);
    let relative = Spectrum { step: *step, power: relative_power.collect() };
    let peaks = relative.find_peaks(constraints.range, target.series.len(), 4, runtime)?;
    let combs = peaks.into_iter().filter_map(|frequency| {
        let max_order = sampling.count_unaliased(frequency).min(MAX_HARMONICS);
        let harmonics = (1..=max_order).map(|order| order as f64 * frequency);
        // The number of trials grows with the highest order, as does the number of prefixes.
        let (evidence, harmonic_count) =
            combine_surprisals(harmonics.clone().map(|line| spectrum.compute_surprisal(line)), 1.5);
        let variances =
            harmonics.take(harmonic_count).map(|line| spectrum.estimate_excess_variance(line, 1.0));
        let is_valid = harmonic_count > 1
            && frequency * sampling.covered_time >= OPTIONS.min_spectral_cycles
            && frequency > constraints.range.low
            && constraints.is_available(target, frequency);
        is_valid.then(|| Line {
            frequency,
            harmonic_count,
            variance: variances.sum(),
            evidence: evidence - compute_log_trials(target, constraints, frequency),
        })
    });
    Ok(combs.collect())
}

/// Tests the best sinusoid of few cycles, unless it is too weak to outscore `competitor`.
fn test_slow_line(
    target: &Target,
    competitor: Option<&Line>,
    constraints: SearchConstraints,
    runtime: &Runtime,
) -> Result<Option<Line>> {
    let (series, range) = (target.series, constraints.range);
    let tolerance = 0.5 * OPTIONS.range_tolerance_cycles / series.sampling.baseline;
    let high = (range.high + tolerance).min(OPTIONS.min_spectral_cycles / series.sampling.baseline);
    let best = scan_slow_sinusoids(target, constraints.trend_degree, range.low - tolerance, high)
        .into_iter()
        .map(|[frequency, variance]| [range.clamp(frequency), variance])
        .filter(|&[frequency, _]| constraints.is_available(target, frequency))
        .max_by(|left, right| left[1].total_cmp(&right[1]));
    let Some([frequency, variance]) = best else { return Ok(None) };
    let mut line = Line { frequency, harmonic_count: 1, variance, evidence: f64::INFINITY };
    if competitor.is_some_and(|other| other.compute_score() > line.compute_score()) {
        return Ok(None);
    }
    let hypothesis = Hypothesis {
        frequency,
        // A significant competitor could pass for one of the harmonics.
        harmonic_count: if competitor.is_some_and(Line::is_significant) { 1 } else { 4 },
        range,
        trend_degree: constraints.max_trend_degree.min(2).max(constraints.trend_degree),
        removed_parameter_count: 0.0,
    };
    line.evidence = compute_exact_evidence(target, hypothesis, runtime)?
        - OPTIONS.single_cycle_penalty * (2.0 - frequency * series.sampling.baseline).max(0.0);
    let cycles = frequency * series.sampling.baseline;
    if cycles >= OPTIONS.min_dominant_cycles && variance > 0.5 * target.variance {
        let harmonic = competitor.filter(|other| {
            let ratio = other.frequency / frequency;
            ratio < OPTIONS.candidate_count as f64
                && (ratio - ratio.round()).abs() < OPTIONS.range_tolerance_cycles
        });
        let floor = harmonic.map_or(0.0, |other| other.evidence).max(OPTIONS.dominant_evidence);
        line.evidence = line.evidence.max(floor);
    }
    Ok(Some(line))
}
