//! The standard error of a fitted frequency.

use pp_numeric::simd::{self, sum_pair_terms};
use pp_numeric::{Result, Runtime};

use crate::fit::ComponentFit;
use crate::noise::estimate_variance_inflation;
use crate::series::{Series, compute_mean_and_variance};
use crate::shape::{NormalEquations, build_band_equations, compute_band_moments};
use crate::target::Target;
use crate::trend::remove_trend;

/// Calibrated on sawtooth and square waves, so that two standard errors cover their frequencies.
const UNRESOLVED_EDGE_FACTOR: f64 = 14.0;

/// Computes the sandwich estimate for Student's t weights `w` and residuals `r`, inflated for
/// correlated residuals and for unresolved edges.
pub fn estimate_frequency_error(
    series: &Series,
    fit: &ComponentFit,
    residual: &[f64],
    trend_degree: usize,
    runtime: &Runtime,
) -> Result<f64> {
    if let Some(pulse) = fit.pulse {
        let variance = compute_mean_and_variance(&fit.fitted, &fit.weight).1;
        return Ok(pulse.estimate_frequency_error(series, variance * simd::sum(&fit.weight)));
    }
    let mut value = residual.to_vec();
    if series.sampling.is_regular() {
        simd::add_scaled(&mut value, 1.0, &fit.fitted);
        let target = Target::new(series, value);
        value = fit.compute_residual(&fit.subtract_background(&target).unwrap_or(target).value);
    }
    let (row_count, residual) = (series.len() as f64, &fit.clip_residual(series, value));
    let derivative = compute_frequency_derivative(series, fit, trend_degree);
    let curvature = compute_profile_curvature(series, fit, &derivative);

    let tail_factor = 2.0 / (fit.t_degrees_of_freedom() + 1.0);
    let [total_weight, score_squares, score_slope] =
        sum_pair_terms(&fit.weight, residual, |w, r| {
            [w, (w * r).powi(2), w * (1.0 - w * r * r * tail_factor)]
        });
    let (contrast, standardized) =
        (fit.standardize_values(derivative), fit.standardize_values(residual.to_vec()));
    // The pooled variance understates the effect of residuals on the steep part of a shape.
    let [local_squares, contrast_squares] =
        sum_pair_terms(&contrast, &standardized, |contrast, residual| {
            [(contrast * residual).powi(2), contrast * contrast]
        });
    let score_variance =
        (score_squares / total_weight).max(local_squares / contrast_squares.max(f64::MIN_POSITIVE));
    let mut variance = score_variance / (score_slope / total_weight).max(0.1).powi(2) / curvature;
    variance *= row_count / (row_count - fit.parameter_count).max(1.0);
    variance *= estimate_variance_inflation(series, &standardized, &contrast, runtime)?.max(0.25);
    variance *= compute_edge_inflation(fit);
    Ok(variance.sqrt().clamp(f64::EPSILON * fit.frequency, fit.frequency))
}

/// Computes the derivative of the fit in the frequency, with the phase and the trend projected out.
fn compute_frequency_derivative(
    series: &Series,
    fit: &ComponentFit,
    trend_degree: usize,
) -> Vec<f64> {
    let mut information = fit.slope.clone();
    simd::update_elements(&mut information, &fit.weight, |slope, weight| slope * slope * weight);
    let mean_time =
        simd::dot(&information, &series.time) / simd::sum(&information).max(f64::MIN_POSITIVE);
    let mut derivative = fit.slope.clone();
    simd::update_elements(&mut derivative, &series.time, |slope, time| slope * (time - mean_time));
    if trend_degree > 0 {
        remove_trend(series, trend_degree, &mut derivative, &fit.weight, &[]);
    }
    derivative
}

/// Computes the weighted squared norm of `derivative` with the shape projected out, which matters
/// when there are few cycles or few points.
fn compute_profile_curvature(series: &Series, fit: &ComponentFit, derivative: &[f64]) -> f64 {
    let moments =
        compute_band_moments(series, derivative, &fit.weight, fit.frequency, fit.harmonic_count());
    let mut equations = NormalEquations::pool_bands(&build_band_equations(series, &moments), 1.0);
    let diffuse_variance = series.sampling.baseline.powi(2) * 1e4;
    let projection = equations.fit_shape(|_| diffuse_variance, fit.harmonic_count(), 0);
    equations.subtract_series(&projection.coefficients);
    equations.sum_of_squares.max(f64::MIN_POSITIVE)
}

/// Computes the variance inflation for an edge that is sharper than the harmonics resolve.
///
/// Only a few points locate such an edge, less precisely than its slope implies. It appears as
/// Fisher information in the highest quarter of the harmonics.
fn compute_edge_inflation(fit: &ComponentFit) -> f64 {
    let information: Vec<f64> = (1..)
        .zip(fit.compute_harmonic_powers())
        .map(|(order, power)| f64::from(order * order) * power)
        .collect();
    let high_order_sum = simd::sum(&information[information.len() - information.len() / 4..]);
    1.0 + UNRESOLVED_EDGE_FACTOR * high_order_sum / simd::sum(&information).max(f64::MIN_POSITIVE)
}
