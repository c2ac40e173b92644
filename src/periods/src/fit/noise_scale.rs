//! Student's t noise, of squared scale `factor * (error² + jitter)` in each band.
//!
//! The jitter is the variance that the shape does not explain, and the factor corrects standard
//! errors that are all too large or too small. In the formulas `r` is a residual and `v` its
//! squared scale.

use pp_numeric::simd::{self, sum_pair_terms};

use super::options::OPTIONS;
use crate::series::{MIN_VARIANCE, Series};
use crate::target::Target;

#[derive(Clone)]
pub struct NoiseScale {
    /// `v` for each row.
    squared_scale: Vec<f64>,
    band_jitter: Vec<f64>,
}

impl NoiseScale {
    pub fn new(target: &Target) -> Self {
        Self {
            squared_scale: target.weight.iter().map(|weight| weight.recip()).collect(),
            band_jitter: vec![target.variance; target.series.bands.len()],
        }
    }

    /// Runs one EM step on the residuals of a fit of `parameter_count` parameters. `t_degrees` is
    /// the degrees of freedom of the t distribution.
    pub fn update_scale(
        &mut self,
        series: &Series,
        residual: &[f64],
        parameter_count: f64,
        t_degrees: f64,
    ) {
        let row_count = series.len() as f64;
        let correction =
            (t_degrees + 1.0) * row_count / (row_count - parameter_count).max(0.2 * row_count);
        simd::update_elements(&mut self.squared_scale, residual, |v, r| {
            correction * r * r * v / (t_degrees * v + r * r)
        });
        let mut band_sums = Vec::with_capacity(series.bands.len());
        for (band, jitter) in series.bands.iter().zip(&mut self.band_jitter) {
            let squares = &self.squared_scale[band.rows.clone()];
            let error_variance = &series.error_variance[band.rows.clone()];
            let new_jitter = band
                .update_jitter(*jitter, squares, error_variance, |square| square)
                .max(MIN_VARIANCE);
            let [factor_sum] = sum_pair_terms(squares, error_variance, |square, variance| {
                [square / (variance + new_jitter)]
            });
            *jitter = new_jitter;
            band_sums.push(factor_sum * (band.quartile_variance + new_jitter));
        }
        let pooled_variance = band_sums.iter().sum::<f64>() / row_count;
        let pooled_weight = OPTIONS.pooled_noise_weight;
        for ((band, jitter), sum) in series.bands.iter().zip(&self.band_jitter).zip(band_sums) {
            let band_variance =
                (sum + pooled_weight * pooled_variance) / (band.rows.len() as f64 + pooled_weight);
            let factor = band_variance.max(MIN_VARIANCE) / (band.quartile_variance + jitter);
            simd::update_elements(
                &mut self.squared_scale[band.rows.clone()],
                &series.error_variance[band.rows.clone()],
                |_, variance| factor * (variance + jitter),
            );
        }
    }

    /// Computes minus twice the log likelihood, up to a constant. It is exact for 3 or 5
    /// `t_degrees`; for more, it serves only as a test of convergence.
    pub fn compute_deviance(&self, residual: &[f64], t_degrees: f64) -> f64 {
        let [deviance] = sum_pair_terms(
            residual,
            &self.squared_scale,
            #[inline(always)]
            |r, v| {
                let square = (1.0 + r * r / (t_degrees * v)).powi(2);
                [simd::ln(v * square * square * if t_degrees > 3.0 { square } else { 1.0 })]
            },
        );
        deviance
    }

    /// Computes the weights of iteratively reweighted least squares.
    pub fn compute_weights(&self, residual: &[f64], t_degrees: f64) -> Vec<f64> {
        let mut weight = residual.to_vec();
        simd::update_elements(&mut weight, &self.squared_scale, |r, v| {
            (t_degrees + 1.0) / (t_degrees * v + r * r)
        });
        weight
    }
}
