//! Moments of one projection.

use pp_numeric::simd;

/// Returns the mean and the population variance of `values`, in two passes.
pub fn compute_mean_and_variance(values: &[f64]) -> (f64, f64) {
    let count = values.len() as f64;
    let mean = simd::sum(values) / count;
    (mean, simd::sum_terms(values, |value| [(value - mean).powi(2)])[0] / count)
}
