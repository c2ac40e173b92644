//! The shape of a component at a fixed frequency, for given weights.

use pp_numeric::simd;

use super::options::OPTIONS;
use super::{Accuracy, ComponentFit, HarmonicLimits};
use crate::harmonics::{self, Moments};
use crate::series::Series;
use crate::shape::{
    NormalEquations, PriorDecay, Shape, build_band_equations, compute_band_moments,
    prepend_constant,
};

impl ComponentFit {
    /// Fits the shape at the current frequency, and returns its statistics summed over the bands.
    pub(super) fn update_shape(
        &mut self,
        series: &Series,
        value: &[f64],
        weight: &[f64],
        accuracy: Accuracy,
    ) -> Shape {
        let limit = match accuracy {
            Accuracy::Approximate => OPTIONS.max_approximate_harmonics,
            Accuracy::Refined => OPTIONS.max_harmonics,
        };
        let HarmonicLimits { min_count, max_count } = self.limits;
        let supported_count = (series.len() as f64 / self.design_effect / 3.0) as usize;
        let limit =
            limit.min(supported_count).max(min_count).min(max_count).min(OPTIONS.max_harmonics);
        let shape = loop {
            let capacity = self.harmonic_capacity.max(min_count).min(limit);
            let moments = compute_band_moments(series, value, weight, self.frequency, capacity);
            let shape = self.update_terms(series, &moments, accuracy);
            if capacity == limit || 10 * self.harmonic_count() <= 7 * capacity {
                self.harmonic_capacity = capacity;
                break shape;
            }
            self.harmonic_capacity = 2 * capacity;
        };
        for (band, terms) in series.bands.iter().zip(&self.terms) {
            let rows = band.rows.clone();
            let (fitted, slope) = (&mut self.fitted[rows.clone()], &mut self.slope[rows.clone()]);
            harmonics::write_series(&series.time[rows], self.frequency, terms, fitted, slope);
        }
        self.parameter_count = shape.parameter_count + series.bands.len() as f64 + 1.0;
        if accuracy == Accuracy::Refined {
            let detection_limit = series.bands.len() as f64 * 10.0 / simd::sum(weight);
            self.signal_variance =
                self.compute_harmonic_powers().iter().sum::<f64>().max(detection_limit);
        }
        shape
    }

    /// Solves for the common shape, and then for each band's deviation from it.
    fn update_terms(&mut self, series: &Series, moments: &[Moments], accuracy: Accuracy) -> Shape {
        let signal_variance = self.signal_variance;
        let is_ranking = accuracy == Accuracy::Approximate && self.limits.min_count == 1;
        let prior_count = if is_ranking { 1 } else { usize::MAX };
        let fit_best_prior = |equations: &NormalEquations,
                              priors: &[(PriorDecay, f64)],
                              min_harmonics| {
            let shapes = priors.iter().take(prior_count).map(|(decay, scale)| {
                let variance =
                    |order| signal_variance * scale * decay.compute_variance_fraction(order);
                equations.fit_shape(variance, min_harmonics, OPTIONS.max_steps_without_improvement)
            });
            shapes
                .max_by(|left, right| left.log_bayes_factor.total_cmp(&right.log_bayes_factor))
                .expect("priors is not empty")
        };
        let mut bands = build_band_equations(series, moments);
        let pooled = NormalEquations::pool_bands(&bands, self.design_effect);
        let mut common = fit_best_prior(&pooled, &OPTIONS.common_priors, self.limits.min_count);
        common.parameter_count *= self.design_effect;
        if let [moments] = moments {
            self.terms = vec![prepend_constant(moments, &common.coefficients)];
            return common;
        }
        bands.iter_mut().for_each(|band| band.subtract_series(&common.coefficients));
        let pooled_variance =
            bands.iter().map(|band| band.sum_of_squares).sum::<f64>() / series.len() as f64;
        self.terms.clear();
        for (mut band, moments) in bands.into_iter().zip(moments) {
            band.sum_of_squares += OPTIONS.pooled_noise_weight * pooled_variance;
            band.degrees_of_freedom += OPTIONS.pooled_noise_weight;
            let deviation = fit_best_prior(&band, &OPTIONS.band_priors, 0);
            let mut coefficients = deviation.coefficients;
            coefficients.resize(coefficients.len().max(common.coefficients.len()), 0.0);
            coefficients.iter_mut().zip(&common.coefficients).for_each(|(sum, term)| *sum += term);
            self.terms.push(prepend_constant(moments, &coefficients));
            common.log_bayes_factor += deviation.log_bayes_factor / self.design_effect;
            common.complexity_penalty += deviation.complexity_penalty / self.design_effect;
            common.parameter_count += deviation.parameter_count;
        }
        common
    }
}
