//! Sampling from a density that is known up to a constant, by adaptive tempering.

use pp_numeric::{Error, Matrix, Result, Runtime, ensure, order, random, simd};

use crate::particles::{MIN_EFFECTIVE_FRACTION, Particles};
use crate::points::{LogDensity, scale_values};
use crate::sample::create_weights_only;
use crate::start::StartDensity;

/// A finite substitute for the logarithm of zero, so that differences are not NaN.
const LOG_ZERO: f64 = -1e300;

struct TemperingOptions {
    /// Each stage narrows the sample by a fixed factor, and this many cover the range of a float.
    max_stage_count: usize,
    /// The ratio of successive trial increments of the exponent.
    backtracking_factor: f64,
    /// Backtracking stops at this increment, before it underflows.
    min_increment: f64,
    /// The Metropolis rounds at an intermediate exponent.
    intermediate_round_count: usize,
    /// The Metropolis rounds at the target, whose draws are the result.
    final_round_count: usize,
    /// A coordinate beyond this indicates that the function has no finite integral.
    divergence_threshold: f64,
    /// The sample has converged when further moves widen it by less than this factor.
    max_spread_ratio: f64,
}

const TEMPERING: TemperingOptions = TemperingOptions {
    max_stage_count: 1000,
    backtracking_factor: 0.8,
    min_increment: 1e-200,
    intermediate_round_count: 2,
    final_round_count: 5,
    divergence_threshold: 1e30,
    max_spread_ratio: 1.2,
};

/// Returns `count` points from the unnormalized density `f`.
///
/// A sample of a standard t passes through the densities `t^(1-β) f^β`. Each increment of `β` is as
/// large as the effective sample size allows.
pub fn sample_by_tempering(
    log_f: LogDensity<'_>,
    dimension: usize,
    count: usize,
    seed: u64,
    runtime: &Runtime,
) -> Result<Matrix> {
    let generator = random::create_stream(seed, 0);
    let mut particles = Particles::new(StartDensity::Student, dimension, count, generator);
    let mut exponent = 0.0;
    for _ in 0..TEMPERING.max_stage_count {
        let log_ratios = compute_log_bridge(log_f, &particles.sample.points, -1.0, 1.0)?;
        let increment = select_increment(&log_ratios, 1.0 - exponent, dimension)?;
        let is_final = increment == 1.0 - exponent;
        exponent = if is_final { 1.0 } else { exponent + increment };
        particles.multiply_target(scale_values(&log_ratios, increment));

        let previous_spreads = compute_spreads(&particles.sample.points);
        particles.resample_and_move(
            &|points| compute_log_bridge(log_f, points, 1.0 - exponent, exponent),
            if is_final { TEMPERING.final_round_count } else { TEMPERING.intermediate_round_count },
            runtime,
        )?;
        let (low, high) = simd::min_max(particles.sample.points.as_slice());
        if high.max(-low) > TEMPERING.divergence_threshold {
            break;
        }
        let is_stationary = (compute_spreads(&particles.sample.points).into_iter())
            .zip(previous_spreads)
            .all(|(spread, previous)| spread < TEMPERING.max_spread_ratio * previous);
        if increment == 0.0 && is_stationary {
            return Ok(particles.sample.points);
        }
    }
    Err(Error::Invalid(
        "sampling from log_f did not converge; check that its integral is finite, and set center \
         and scale closer to the location and spread of the density"
            .into(),
    ))
}

/// Returns the logarithm of `t^start_exponent f^target_exponent` at each point.
fn compute_log_bridge(
    log_f: LogDensity<'_>,
    points: &Matrix,
    start_exponent: f64,
    target_exponent: f64,
) -> Result<Vec<f64>> {
    let mut values = log_f(points)?;
    let log_starts = StartDensity::Student.compute_log_density(points);
    simd::update_elements(&mut values, &log_starts, |log_target: f64, log_start| {
        start_exponent * log_start
            + if log_target > LOG_ZERO { target_exponent * log_target } else { LOG_ZERO }
    });
    Ok(values)
}

/// Returns the largest trial increment of the exponent that keeps enough effective points.
fn select_increment(log_ratios: &[f64], max_increment: f64, dimension: usize) -> Result<f64> {
    let support_count = log_ratios.iter().filter(|&&value| value > 0.5 * LOG_ZERO).count();
    ensure!(
        support_count > 2 * dimension,
        "log_f is finite at only {support_count} of {} points around center; move center into the \
         support of the density, or change scale",
        log_ratios.len()
    );
    let is_acceptable = |increment: f64| {
        let mut trial = create_weights_only(log_ratios.len(), None);
        trial.multiply_weights(scale_values(log_ratios, increment));
        trial.effective_size() >= MIN_EFFECTIVE_FRACTION * support_count as f64
    };
    let mut increment = max_increment;
    while increment > TEMPERING.min_increment && !is_acceptable(increment) {
        increment *= TEMPERING.backtracking_factor;
    }
    Ok(increment)
}

/// Returns, for each coordinate, the median distance between consecutive shuffled points.
fn compute_spreads(points: &Matrix) -> Vec<f64> {
    let compute_spread = |coordinates: &[f64]| {
        let mut distances: Vec<f64> =
            coordinates.array_windows().map(|[first, second]| (second - first).abs()).collect();
        order::median(&mut distances)
    };
    points.iter_rows().map(compute_spread).collect()
}
