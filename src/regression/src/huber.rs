//! Friedman's robust fit: iteratively reweighted fits with Huber's weights on the rows.

use pp_numeric::order::{self, MAD_TO_SD};
use pp_numeric::{Matrix, Result, Runtime, simd};
use serde::{Deserialize, Serialize};

use crate::loss::Loss;
use crate::model::Model;
use crate::sample::{Sample, scale_to_effective_count};

struct HuberOptions {
    /// The limit on iterations, each of which repeats the whole search.
    max_fits: usize,
    /// Iteration stops once the mean absolute change of the weights is below this.
    tolerance: f64,
    /// A residual is clipped at this many robust deviations of the response itself, and its weight
    /// is computed from the clipped value. Its gradient is unchanged, but it no longer inflates the
    /// noise variance, which would cause oversmoothing.
    clip_deviations: f64,
}

const OPTIONS: HuberOptions = HuberOptions { max_fits: 6, tolerance: 0.01, clip_deviations: 3.0 };

/// The median absolute residual, scaled to a normal standard deviation. The residuals are not
/// centered. Exact zeros, as from a mostly constant response, are left out if they are the majority.
fn compute_residual_scale(y: &[f64], fitted: &[f64]) -> f64 {
    let mut magnitudes: Vec<f64> =
        y.iter().zip(fitted).map(|(y, fitted)| (y - fitted).abs()).collect();
    let median = order::median(&mut magnitudes);
    if median != 0.0 {
        return MAD_TO_SD * median;
    }
    magnitudes.retain(|&magnitude| magnitude > 0.0);
    if magnitudes.is_empty() { 1.0 } else { MAD_TO_SD * order::median(&mut magnitudes) }
}

/// The rule that derives Huber's weights and clipped responses from the residuals of `model`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HuberWeighting {
    pub model: Model,
    threshold: f64,
    /// For each response, the robust deviation of its residuals.
    scales: Vec<f64>,
    /// For each response, the magnitude at which residuals are clipped.
    clip_limits: Vec<f64>,
    /// The factor that makes the weights sum to the effective number of rows.
    weight_scale: f64,
}

impl HuberWeighting {
    /// Updates the responses and weights of `sample`, given the outputs `fitted` of the model.
    /// Returns Huber's weight of each row.
    pub fn reweight_sample(&self, sample: &mut Sample, fitted: &Matrix) -> Vec<f64> {
        // First each row's mean squared residual, in robust deviations.
        let mut huber_weights = vec![0.0; fitted.column_count()];
        for (k, y) in sample.y.iter_rows_mut().enumerate() {
            let (limit, scale) = (self.clip_limits[k], self.scales[k]);
            simd::update_elements(y, fitted.row(k), |y, fitted| (y - fitted).clamp(-limit, limit));
            simd::update_elements(&mut huber_weights, y, |total, residual| {
                total + (residual / scale).powi(2) / fitted.row_count() as f64
            });
            simd::add_scaled(y, 1.0, fitted.row(k));
        }
        simd::map_in_place(&mut huber_weights, |square| (self.threshold / square.sqrt()).min(1.0));
        simd::update_elements(&mut sample.weights, &huber_weights, |weight, huber_weight| {
            weight * huber_weight * self.weight_scale
        });
        huber_weights
    }
}

/// Repeats `fit_sample`, which also returns its average model, until the weights converge.
/// Residuals beyond `threshold` robust deviations lose weight.
pub fn fit_reweighted<T>(
    sample: &mut Sample,
    threshold: f64,
    runtime: &Runtime,
    fit_sample: impl Fn(&Sample) -> Result<(T, Model)>,
) -> Result<(T, HuberWeighting)> {
    let (y, original_weights) = (sample.y.clone(), sample.weights.clone());
    let intercept = y.iter_rows().map(|row| order::median(&mut row.to_vec())).collect();
    let mut model = Model { intercept, terms: Vec::new() };
    let (mut last_fit, mut clip_limits) = (None, Vec::new());
    let mut huber_weights = vec![1.0; sample.row_count()];
    for iteration in 0..OPTIONS.max_fits {
        let fitted = sample.all_rows().predict_means(&model, Loss::Squared, runtime)?;
        let scales: Vec<f64> = (y.iter_rows().zip(fitted.iter_rows()))
            .map(|(y, fitted)| compute_residual_scale(y, fitted))
            .collect();
        if iteration == 0 {
            clip_limits = scales.iter().map(|scale| OPTIONS.clip_deviations * scale).collect();
        }
        let mut rule = HuberWeighting {
            model,
            threshold,
            scales,
            clip_limits: clip_limits.clone(),
            weight_scale: 1.0,
        };
        (sample.y, sample.weights) = (y.clone(), original_weights.clone());
        let previous = std::mem::replace(&mut huber_weights, rule.reweight_sample(sample, &fitted));
        let [change] =
            simd::sum_pair_terms(&huber_weights, &previous, |new, old| [(new - old).abs()]);
        if iteration > 1 && change < OPTIONS.tolerance * sample.row_count() as f64 {
            break;
        }
        rule.weight_scale = scale_to_effective_count(&mut sample.weights);
        let result;
        (result, model) = fit_sample(sample)?;
        last_fit = Some((result, rule));
    }
    Ok(last_fit.expect("the first iteration always fits"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scale_ignores_zeros_only_if_they_are_the_majority() {
        assert_eq!(compute_residual_scale(&[0.0, 0.0, -1.0, 2.0, 9.0], &[0.0; 5]), MAD_TO_SD);
        assert_eq!(compute_residual_scale(&[0.0, 0.0, 0.0, -2.0, 4.0], &[0.0; 5]), 3.0 * MAD_TO_SD);
        assert_eq!(compute_residual_scale(&[3.0; 5], &[3.0; 5]), 1.0);
    }

    #[test]
    fn weighted_residuals_equal_hubers_psi() {
        let model = Model { intercept: vec![0.0], terms: Vec::new() };
        let rule = HuberWeighting {
            model,
            threshold: 2.0,
            scales: vec![0.5],
            clip_limits: vec![8.0],
            weight_scale: 1.0,
        };
        let y = Matrix::from_rows(3, [[0.75, -4.0, 100.0]]);
        let mut sample = Sample::new(Matrix::zeros(0, 3), y, vec![1.0; 3]);
        rule.reweight_sample(&mut sample, &Matrix::zeros(1, 3));
        assert_eq!(sample.y.row(0), [0.75, -4.0, 8.0]);
        assert_eq!(sample.weights, [1.0, 0.25, 0.125]);
    }
}
