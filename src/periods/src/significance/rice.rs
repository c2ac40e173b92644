//! Rice's bound on the maximum of a periodogram of several harmonics.

use std::f64::consts::{PI, TAU};

use libm::lgamma;

/// Bounds the probability that, at some frequency, the harmonics leave at most the fraction
/// `exp(log_unexplained)` of the variance of normal noise. `extent` is the width of the frequency
/// range times the standard deviation of the times.
///
/// It is the probability at one frequency, a tail of the beta distribution, plus the expected
/// number of upcrossings of that level.
pub fn compute_rice_bound(
    log_unexplained: f64,
    harmonic_count: f64,
    degrees_of_freedom: f64,
    extent: f64,
) -> f64 {
    let (explained, beta_shape) =
        (-log_unexplained.exp_m1(), degrees_of_freedom / 2.0 - harmonic_count);
    if beta_shape < 1.0 || explained <= 2.0 * harmonic_count / degrees_of_freedom {
        return 1.0;
    }
    let pointwise: f64 = (0..harmonic_count as usize)
        .map(|term| term as f64)
        .map(|term| {
            lgamma(beta_shape + term) - lgamma(beta_shape) - lgamma(term + 1.0)
                + term * explained.ln()
        })
        .map(|log_term| (log_term + beta_shape * log_unexplained).exp())
        .sum();
    let mean_square_order = (harmonic_count + 1.0) * (2.0 * harmonic_count + 1.0) / 6.0;
    let log_rate =
        lgamma((degrees_of_freedom - 1.0) / 2.0) - lgamma(harmonic_count) - lgamma(beta_shape)
            + (harmonic_count - 0.5) * explained.ln()
            + (beta_shape - 0.5) * log_unexplained;
    pointwise + TAU * extent * (mean_square_order / PI).sqrt() * log_rate.exp()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_harmonic_matches_baluev_bound() {
        let (power, row_count, extent) = (0.3f64, 200.0f64, 500.0);
        let pointwise = (1.0 - power).powf((row_count - 3.0) / 2.0);
        let crossings = extent
            * (4.0 * PI).sqrt()
            * (1.0 - power).powf((row_count - 4.0) / 2.0)
            * (0.5 * (row_count - 1.0) * power).sqrt();
        let bound = compute_rice_bound((1.0 - power).ln(), 1.0, row_count - 1.0, extent);
        assert!((bound / (pointwise + crossings) - 1.0).abs() < 0.01);
    }
}
