//! The odds that the period is two or three times that of a fit.
//!
//! A fit at `2p` has twice the parameters of one at `p`, so the evidence prefers `p` unless
//! alternate cycles differ greatly. Here the shape at `p` is fixed, and only the difference between
//! cycles is tested. The prior odds depend on that shape: the two eclipses of a binary star may be
//! equal, whereas two equal cycles of a sawtooth are two periods.

use pp_numeric::fourier::FrequencyRange;
use pp_numeric::{Result, Runtime, simd};

use super::eclipse::{BinaryPrior, ShapeFeatures};
use super::options::OPTIONS;
use crate::fit::ComponentFit;
use crate::harmonics::{CosSin, evaluate_series};
use crate::noise::estimate_variance_inflation;
use crate::screen::Spectrum;
use crate::series::{MIN_VARIANCE, Series};
use crate::target::Target;

/// Computes the log odds that the period is two and three times that of `fit`. `longer_fit` is a
/// multiple that has already been fitted, and its log evidence minus that of `fit`.
pub fn compute_multiple_log_odds(
    target: &Target,
    fit: &ComponentFit,
    longer_fit: Option<(usize, f64)>,
    binary_prior: BinaryPrior,
    range: FrequencyRange,
    runtime: &Runtime,
) -> Result<[f64; 2]> {
    let (series, unlikely) = (target.series, OPTIONS.unlikely_log_odds);
    let (residual, features) =
        (fit.compute_residual(&target.value), ShapeFeatures::new(target, fit));
    let is_eclipse = features.is_eclipse();
    let mut log_odds = [features.get_doubling_log_odds(binary_prior), unlikely - 1.0];
    for (multiple, log_odds) in (2..).zip(&mut log_odds) {
        let (mut log_factor, terms) = test_cycle_difference(series, fit, &residual, multiple);
        if multiple == 2 && is_eclipse {
            log_factor = log_factor.max(features.test_depth_difference(series, fit, &residual));
        }
        if let Some((fitted_multiple, evidence_gain)) = longer_fit
            && fitted_multiple == multiple
        {
            log_factor = log_factor.max(evidence_gain - unlikely / 2.0);
        }
        if log_factor > 1.0 {
            let difference = evaluate_series(&series.time, fit.frequency / multiple as f64, &terms);
            log_factor /= estimate_noise_discount(series, fit, &residual, difference, runtime)?;
        }
        let variance = simd::dot(terms.as_flattened(), terms.as_flattened()) / 2.0;
        if !is_eclipse
            && variance
                < OPTIONS.min_difference_fraction * simd::sum(&fit.compute_harmonic_powers())
        {
            log_factor = log_factor.min(-unlikely - 1.0);
        }
        if !is_eclipse && *log_odds + log_factor > 0.0 {
            log_factor = log_factor
                .min(retest_after_prewhitening(series, fit, &residual, multiple, range, runtime)?);
        }
        *log_odds += log_factor;
        if multiple == 2 && is_eclipse && features.lacks_secondary() {
            *log_odds = log_odds.max(OPTIONS.min_eclipse_log_odds);
        }
    }
    Ok(log_odds)
}

/// Estimates the divisor of the log Bayes factor of `difference`. Correlated noise also makes
/// cycles differ, most strongly at low frequencies.
fn estimate_noise_discount(
    series: &Series,
    fit: &ComponentFit,
    residual: &[f64],
    difference: Vec<f64>,
    runtime: &Runtime,
) -> Result<f64> {
    let remainder = residual.iter().zip(&difference).map(|(residual, fitted)| residual - fitted);
    let (remainder, contrast) =
        (fit.standardize_values(remainder.collect()), fit.standardize_values(difference));
    let inflation = estimate_variance_inflation(series, &remainder, &contrast, runtime)?;
    Ok((inflation / fit.design_effect).max(1.0))
}

/// Returns the log Bayes factor for any difference between cycles that repeats after `multiple`
/// cycles, and the Fourier series of that difference.
fn test_cycle_difference(
    series: &Series,
    fit: &ComponentFit,
    residual: &[f64],
    multiple: usize,
) -> (f64, Vec<CosSin>) {
    let powers = fit.compute_harmonic_powers();
    let total_power = powers.iter().sum::<f64>() + MIN_VARIANCE;
    let harmonic_count = multiple * powers.len().clamp(2, 16);
    let equations = fit.build_pooled_equations(
        series,
        residual,
        fit.frequency / multiple as f64,
        harmonic_count,
    );
    // The prior of the difference has the spectrum of the shape, at a small fraction of its power.
    let get_power =
        |order: usize| powers.get(order.max(1) - 1).unwrap_or(&0.0) + 1e-3 * total_power;
    let [small, large] = [0.003, 0.05].map(|fraction| {
        let prior_variance = |order: usize| match order % multiple {
            0 => 1e-20 * total_power,
            _ => fraction * get_power(order / multiple).midpoint(get_power(order / multiple + 1)),
        };
        equations.fit_shape(prior_variance, 1, 2 * multiple + 1)
    });
    (small.log_bayes_factor.max(large.log_bayes_factor), large.to_terms())
}

/// Repeats [`test_cycle_difference`] after subtracting a clearly stronger sinusoid, of which the
/// difference may be an alias. Returns infinity if there is no such sinusoid.
fn retest_after_prewhitening(
    series: &Series,
    fit: &ComponentFit,
    residual: &[f64],
    multiple: usize,
    mut range: FrequencyRange,
    runtime: &Runtime,
) -> Result<f64> {
    if series.sampling.regular_step.is_none() {
        // The sinusoid is often at the sum of the frequencies of two modes.
        range.high *= 2.0;
    }
    let spectrum =
        Spectrum::with_harmonics(&Target::new(series, residual.to_vec()), range, runtime)?;
    let frequency = spectrum.find_peaks(range, 0, 1, runtime)?[0];
    let signal_variance = fit.compute_harmonic_powers().iter().sum::<f64>();
    let sinusoid = fit.build_pooled_equations(series, residual, frequency, 1).fit_shape(
        |_| 0.05 * signal_variance,
        1,
        0,
    );
    if sinusoid.log_bayes_factor
        < 1.3 * test_cycle_difference(series, fit, residual, multiple).0 + 5.0
    {
        return Ok(f64::INFINITY);
    }
    let mut remainder = evaluate_series(&series.time, frequency, &sinusoid.to_terms());
    simd::update_elements(&mut remainder, residual, |fitted, residual| residual - fitted);
    Ok(test_cycle_difference(series, fit, &remainder, multiple).0)
}
