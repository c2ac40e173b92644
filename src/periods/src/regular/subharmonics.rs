//! The odds that the period is a multiple `m` of that of a fit.
//!
//! The longer period adds the lines `j f / m`, for `j` not divisible by `m`. They must be
//! significant against the noise around them, and large enough to matter: in a long series every
//! small difference between cycles is significant.

use pp_numeric::fourier::FrequencyRange;
use pp_numeric::{Result, Runtime, simd};

use super::evidence::{LineSpectrum, MAX_HARMONICS, combine_surprisals, compute_exact_evidence};
use crate::constraints::SearchConstraints;
use crate::family::{BinaryPrior, ShapeFeatures};
use crate::fit::ComponentFit;
use crate::significance::Hypothesis;
use crate::target::Target;

struct SubharmonicOptions {
    /// A composite multiple is reached in prime steps, or directly if none of those is likely.
    prime_multiples: [usize; 6],
    composite_multiples: [usize; 2],
    /// The prior log odds of a doubled period. The odds of `m` are lower by `m - 1`.
    prior_log_odds: f64,
    /// The added lines need `(m - 1)²` times this fraction of the variance, up to one half. A weak
    /// weekly pattern thus leaves a daily rhythm as it is.
    min_variance_fraction: f64,
    /// One added line with this fraction of the variance of the fit is part of its shape.
    min_isolated_fraction: f64,
    /// The limit on the factor by which a whole number of steps raises the prior odds.
    max_whole_step_odds: f64,
    /// A longer period must repeat this often, or it fits any series.
    min_cycles: f64,
    /// Below this many cycles, the added lines are too close for a continuum between them.
    min_spectral_cycles: f64,
    /// From this many points, the costly exact test needs `min_screening_evidence` in the spectrum.
    min_points_to_screen: usize,
    min_screening_evidence: f64,
}

const OPTIONS: SubharmonicOptions = SubharmonicOptions {
    prime_multiples: [2, 3, 5, 7, 11, 13],
    composite_multiples: [4, 6],
    prior_log_odds: -6.5,
    min_variance_fraction: 0.01,
    min_isolated_fraction: 0.2,
    max_whole_step_odds: 30.0,
    min_cycles: 1.4,
    min_spectral_cycles: 7.0,
    min_points_to_screen: 200,
    min_screening_evidence: 2.0,
};

/// Returns the plausible multiples of the period of `fit`, each with its log odds against it.
pub fn compare_multiples(
    target: &Target,
    fit: &ComponentFit,
    constraints: SearchConstraints,
    runtime: &Runtime,
) -> Result<Vec<(usize, f64)>> {
    let (series, sampling) = (target.series, &target.series.sampling);
    let residual = Target::new(series, fit.compute_residual(&target.winsorized));
    let spectrum = LineSpectrum::new(&residual, constraints.range, runtime)?;
    let fit_variance = simd::sum(&fit.compute_harmonic_powers());
    let mut odds: Vec<(usize, f64)> = Vec::new();
    for multiple in OPTIONS.prime_multiples.into_iter().chain(OPTIONS.composite_multiples) {
        if multiple == OPTIONS.composite_multiples[0] && odds.iter().any(|other| other.1 > 0.0) {
            break;
        }
        let frequency = fit.frequency / multiple as f64;
        let cycles = frequency * sampling.covered_time;
        if cycles < OPTIONS.min_cycles || !constraints.is_available(target, frequency) {
            continue;
        }
        let max_order = (multiple * (fit.harmonic_count() + 2).min(MAX_HARMONICS))
            .min(sampling.count_unaliased(frequency));
        let mut lines: Vec<f64> = (1..=max_order)
            .filter(|order| order % multiple != 0)
            .map(|order| order as f64 * frequency)
            .filter(|&line| !constraints.is_occupied(target, line))
            .collect();
        // One line is no reason for a longer period: any sinusoid lies near a harmonic of some low
        // frequency, and may be a component of its own.
        let strongest = (0..lines.len()).max_by(|&left, &right| {
            spectrum.get_variance(lines[left]).total_cmp(&spectrum.get_variance(lines[right]))
        });
        let Some(strongest) = strongest else { continue };
        // A calendar cycle is a whole number of steps, unlike most of its fractions.
        let whole_step_odds = match sampling.compute_whole_step_chance(fit.frequency) < 1.0 {
            true => 1.0,
            false => sampling
                .compute_whole_step_chance(frequency)
                .recip()
                .min(OPTIONS.max_whole_step_odds),
        };
        let is_part_of_shape = strongest == 0
            || (!constraints.allows_several_components
                && spectrum.get_variance(lines[strongest])
                    > OPTIONS.min_isolated_fraction * fit_variance);
        if whole_step_odds < 2.0 && (multiple > 3 || !is_part_of_shape) {
            lines.remove(strongest);
        }
        let surprisals = lines.iter().map(|&line| spectrum.compute_surprisal(line));
        let (mut evidence, line_count) = combine_surprisals(surprisals, 1.0);
        let is_exact = cycles < OPTIONS.min_spectral_cycles && multiple <= 6;
        let variance: f64 = match is_exact {
            true => lines.iter().map(|&line| spectrum.get_variance(line)).sum(),
            false => (lines.iter().take(line_count))
                .map(|&line| spectrum.estimate_excess_variance(line, 1.0))
                .sum(),
        };
        let min_fraction = (OPTIONS.min_variance_fraction * (multiple - 1).pow(2) as f64).min(0.5);
        let mut is_large =
            variance * whole_step_odds.sqrt() >= min_fraction * (variance + fit_variance);
        let mut prior = OPTIONS.prior_log_odds + (whole_step_odds / (multiple - 1) as f64).ln();
        if multiple == 2 {
            let features = ShapeFeatures::new(target, fit);
            if constraints.binary_prior == BinaryPrior::Known || features.is_narrow_eclipse() {
                (prior, is_large) =
                    (features.get_doubling_log_odds(constraints.binary_prior), true);
            }
        }
        if !is_large {
            continue;
        }
        let is_long = series.len() >= OPTIONS.min_points_to_screen;
        let has_continuum = cycles >= OPTIONS.min_spectral_cycles / 2.0;
        if is_exact && (!is_long || evidence > OPTIONS.min_screening_evidence) {
            let hypothesis = Hypothesis {
                frequency,
                harmonic_count: max_order.min(MAX_HARMONICS / 2),
                range: FrequencyRange { low: frequency, high: frequency },
                trend_degree: constraints.max_trend_degree,
                removed_parameter_count: 0.0,
            };
            let exact = compute_exact_evidence(&residual, hypothesis, runtime)?;
            evidence = if is_long && has_continuum { exact.min(evidence) } else { exact };
        } else if !has_continuum {
            evidence = 0.0;
        }
        // Without evidence, the prior alone lists an alternative only for an eclipse.
        if evidence > OPTIONS.min_screening_evidence || prior > OPTIONS.prior_log_odds {
            odds.push((multiple, prior + evidence));
        }
    }
    Ok(odds)
}
