//! One periodic component near a given frequency: its shape, its noise and its exact frequency.
//!
//! Each step fits the shape by weighted least squares, reweights the points for Student's t noise,
//! and updates the frequency by Gauss-Newton. Bands share a shape, and each deviates from it as
//! far as its own evidence supports.

mod frequency_step;
mod noise_scale;
mod options;
mod selected;
mod terms;

use std::mem;

use pp_numeric::fourier::FrequencyRange;
use pp_numeric::{Result, Runtime, simd};

use crate::harmonics::CosSin;
use crate::pulse::Pulse;
use crate::series::{Series, clip_extremes};
use crate::shape::{NormalEquations, Shape, build_band_equations, compute_band_moments};
use crate::target::Target;
use frequency_step::compute_frequency_step;
use noise_scale::NoiseScale;
use options::OPTIONS;

#[derive(Clone, Copy, PartialEq)]
enum Accuracy {
    Approximate,
    Refined,
}

/// The distribution of the noise.
#[derive(Clone, Copy, PartialEq)]
enum Tails {
    Student,
    /// Least squares, with only isolated outliers clipped.
    Normal,
}

/// Bounds on the number of harmonics of a shape.
#[derive(Clone, Copy)]
pub struct HarmonicLimits {
    pub min_count: usize,
    pub max_count: usize,
}

#[derive(Clone)]
pub struct ComponentFit {
    pub frequency: f64,
    /// Each band's Fourier series, with the constant first.
    pub terms: Vec<Vec<CosSin>>,
    /// The log posterior probability of this peak, up to a constant.
    pub log_evidence: f64,
    pub fitted: Vec<f64>,
    /// The derivative of `fitted` in the phase.
    pub slope: Vec<f64>,
    /// The reciprocal variance of each point, reduced for outliers.
    pub weight: Vec<f64>,
    /// The effective number of parameters.
    pub parameter_count: f64,
    /// The number of points equivalent to one independent point. It exceeds one if points at nearly
    /// the same time have correlated residuals.
    pub design_effect: f64,
    pub limits: HarmonicLimits,
    /// The box that `terms` approximates, if the shape is a pulse.
    pub pulse: Option<Pulse>,
    tails: Tails,
    /// The distance beyond a bound of the range at which the optimum still counts as on it.
    bound_tolerance: f64,
    /// `None` until the first robust step.
    noise_scale: Option<NoiseScale>,
    /// The variance of the shape, which scales its prior.
    signal_variance: f64,
    /// The number of harmonics in the normal equations.
    harmonic_capacity: usize,
    /// The Gauss-Newton step that the next iteration takes.
    frequency_step: f64,
}

impl ComponentFit {
    fn new(target: &Target, frequency: f64, design_effect: f64) -> Self {
        Self {
            frequency,
            terms: Vec::new(),
            log_evidence: 0.0,
            fitted: vec![0.0; target.series.len()],
            slope: vec![0.0; target.series.len()],
            weight: Vec::new(),
            parameter_count: 0.0,
            design_effect,
            limits: HarmonicLimits {
                min_count: 1,
                max_count: match frequency * target.series.sampling.baseline < 2.0 {
                    true => target.series.sampling.count_identifiable_harmonics(frequency),
                    false => usize::MAX,
                },
            },
            pulse: None,
            tails: Tails::Student,
            bound_tolerance: 0.0,
            noise_scale: None,
            signal_variance: target.variance,
            harmonic_capacity: OPTIONS.initial_harmonics,
            frequency_step: 0.0,
        }
    }

    /// Returns an unfitted copy of the settings of this fit, at another `frequency`.
    fn restart_at(&self, target: &Target, frequency: f64) -> Self {
        let weight = target.weight.clone();
        Self { limits: self.limits, weight, ..Self::new(target, frequency, self.design_effect) }
    }

    /// Fits another target, with the frequency held at that of this fit.
    pub fn refit_at_fixed_frequency(&self, target: &Target, runtime: &Runtime) -> Result<Self> {
        let mut fit = Self { pulse: self.pulse, ..self.restart_at(target, self.frequency) };
        let range = FrequencyRange { low: self.frequency, high: self.frequency };
        fit.refine_robustly(target, range, 4, runtime)?;
        Ok(fit)
    }

    /// Fits the peak near another `frequency` approximately, with the settings of this fit.
    pub fn refit_near_frequency(
        &self,
        target: &Target,
        frequency: f64,
        range: FrequencyRange,
    ) -> Self {
        self.restart_at(target, frequency).take_approximate_steps(target, range)
    }

    /// Fits approximately, with a number of harmonics within `limits`.
    pub fn fit_within_limits(
        target: &Target,
        frequency: f64,
        range: FrequencyRange,
        limits: HarmonicLimits,
    ) -> Self {
        let weight = target.weight.clone();
        Self { limits, weight, ..Self::new(target, frequency, 1.0) }
            .take_approximate_steps(target, range)
    }

    /// Whether the frequency is at a bound of `range` only because the optimum lies beyond it.
    pub fn is_held_at_bound(&self, range: FrequencyRange) -> bool {
        let optimum = self.frequency + self.frequency_step;
        (optimum - range.clamp(optimum)).abs() > self.bound_tolerance
    }

    /// Takes a few least-squares steps on the winsorized values, which is enough to rank a peak.
    pub fn fit_approximately(
        target: &Target,
        frequency: f64,
        range: FrequencyRange,
        design_effect: f64,
    ) -> Self {
        Self::new(target, frequency, design_effect).take_approximate_steps(target, range)
    }

    fn take_approximate_steps(self, target: &Target, range: FrequencyRange) -> Self {
        let (series, mut fit) = (target.series, self);
        for _ in 0..OPTIONS.max_approximate_steps {
            fit.frequency = range.clamp(fit.frequency + fit.frequency_step);
            let shape =
                fit.update_shape(series, &target.winsorized, &target.weight, Accuracy::Approximate);
            let residual = fit.compute_residual(&target.winsorized);
            let curvature = fit.update_frequency_step(series, &residual, &target.weight);
            fit.log_evidence =
                shape.log_bayes_factor + fit.compute_log_prior_mass(series, curvature);
            if fit.frequency_step.powi(2) * curvature < 1.0 {
                break;
            }
        }
        fit
    }

    /// Takes robust steps on the raw values, until the frequency and the evidence converge.
    pub fn refine_robustly(
        &mut self,
        target: &Target,
        range: FrequencyRange,
        max_steps: usize,
        runtime: &Runtime,
    ) -> Result<()> {
        if let Some(pulse) = self.pulse {
            self.update_pulse_heights(target, pulse);
            return Ok(());
        }
        let tolerance = 0.1 + 1e-4 * target.series.len() as f64;
        for _ in 0..max_steps {
            runtime.check_cancellation()?;
            let (previous_evidence, is_first_step) =
                (self.log_evidence, self.noise_scale.is_none());
            self.frequency = range.clamp(self.frequency + self.frequency_step);
            let curvature = self.take_robust_step(target);
            let step = range.clamp(self.frequency + self.frequency_step) - self.frequency;
            let has_converged = (self.log_evidence - previous_evidence).abs() < tolerance
                && step * step * curvature < 0.01;
            if !is_first_step && has_converged {
                break;
            }
        }
        Ok(())
    }

    /// Updates the shape, noise, weights and evidence at the current frequency, and returns the
    /// curvature of the log likelihood.
    fn take_robust_step(&mut self, target: &Target) -> f64 {
        let (series, t_degrees) = (target.series, self.t_degrees_of_freedom());
        let weight = mem::take(&mut self.weight);
        let (shape, mut noise_scale, em_steps) = match self.noise_scale.take() {
            None => (self.initialize_shape(target), NoiseScale::new(target), 3),
            Some(scale) if self.tails == Tails::Normal => {
                let mut value = self.clip_residual(series, self.compute_residual(&target.value));
                simd::add_scaled(&mut value, 1.0, &self.fitted);
                (self.update_shape(series, &value, &weight, Accuracy::Refined), scale, 1)
            }
            Some(scale) => {
                (self.update_shape(series, &target.value, &weight, Accuracy::Refined), scale, 1)
            }
        };
        let residual = self.clip_residual(series, self.compute_residual(&target.value));
        for _ in 0..em_steps {
            noise_scale.update_scale(series, &residual, self.parameter_count, t_degrees);
        }
        let deviance = noise_scale.compute_deviance(&residual, t_degrees);
        let weight = noise_scale.compute_weights(&residual, t_degrees);
        let curvature = self.update_frequency_step(series, &residual, &weight);
        (self.weight, self.noise_scale) = (weight, Some(noise_scale));
        self.log_evidence = -0.5 * deviance / self.design_effect - shape.complexity_penalty
            + self.compute_log_prior_mass(series, curvature);
        curvature
    }

    /// Fits the winsorized values, because the first robust step has no robust weights yet.
    fn initialize_shape(&mut self, target: &Target) -> Shape {
        let series = target.series;
        let shape =
            self.update_shape(series, &target.winsorized, &target.weight, Accuracy::Refined);
        for ((band, terms), mean) in
            series.bands.iter().zip(&mut self.terms).zip(&target.band_means)
        {
            terms[0][0] += mean;
            simd::map_in_place(&mut self.fitted[band.rows.clone()], |value| value + mean);
        }
        shape
    }

    /// Estimates the design effect: the variance of the mean residuals of clusters of nearly
    /// simultaneous points, divided by its value for independent points.
    pub fn estimate_design_effect(&self, target: &Target) -> f64 {
        let (series, cluster_span) = (target.series, OPTIONS.cluster_width / self.frequency);
        let (mut between_squares, mut total_squares, mut cluster_count) = (0.0, 0.0, 0.0);
        let (mut cluster_start, mut cluster_sum, mut cluster_weight) =
            (f64::NEG_INFINITY, 0.0, 1.0);
        for &row in &series.time_order {
            if series.time[row] - cluster_start > cluster_span {
                between_squares += cluster_sum * cluster_sum / cluster_weight;
                cluster_count += 1.0;
                (cluster_start, cluster_sum, cluster_weight) = (series.time[row], 0.0, 0.0);
            }
            let (weight, residual) =
                (target.weight[row], target.winsorized[row] - self.fitted[row]);
            cluster_sum += weight * residual;
            cluster_weight += weight;
            total_squares += weight * residual * residual;
        }
        between_squares += cluster_sum * cluster_sum / cluster_weight;
        let row_count = series.len() as f64;
        let degrees_of_freedom =
            (cluster_count - 2.0 * self.harmonic_count() as f64).max(0.2 * cluster_count);
        let ratio = (between_squares / degrees_of_freedom)
            / (total_squares / row_count).max(f64::MIN_POSITIVE);
        ratio.clamp(1.0, row_count / cluster_count)
    }

    /// The degrees of freedom of the t noise. Clustered residuals are model error, which has
    /// heavier tails than measurement error.
    pub fn t_degrees_of_freedom(&self) -> f64 {
        match self.tails {
            Tails::Normal => 1e6,
            Tails::Student if self.design_effect > 2.0 => 3.0,
            Tails::Student => 5.0,
        }
    }

    /// Clips the outliers of `residual`, unless the weights already bound their effect.
    pub fn clip_residual(&self, series: &Series, mut residual: Vec<f64>) -> Vec<f64> {
        for band in series.bands.iter().filter(|_| self.tails == Tails::Normal) {
            clip_extremes(&mut residual[band.rows.clone()], OPTIONS.least_squares_margin);
        }
        residual
    }

    /// The highest harmonic in use.
    pub fn harmonic_count(&self) -> usize {
        self.terms.iter().map(|terms| terms.len() - 1).max().unwrap_or(0)
    }

    /// Computes `value` minus the fit.
    pub fn compute_residual(&self, value: &[f64]) -> Vec<f64> {
        value.iter().zip(&self.fitted).map(|(value, fitted)| value - fitted).collect()
    }

    /// Divides each of `values` by the noise scale of its point.
    pub fn standardize_values(&self, mut values: Vec<f64>) -> Vec<f64> {
        simd::update_elements(&mut values, &self.weight, |value, weight| value * weight.sqrt());
        values
    }

    /// Computes the power of each harmonic from the first, averaged over the bands.
    pub fn compute_harmonic_powers(&self) -> Vec<f64> {
        let mut powers = vec![0.0; self.harmonic_count()];
        for terms in &self.terms {
            for (power, [cos, sin]) in powers.iter_mut().zip(&terms[1..]) {
                *power += 0.5 * (cos * cos + sin * sin) / self.terms.len() as f64;
            }
        }
        powers
    }

    /// Computes the log of the peak's width, under a log-uniform prior on the frequency.
    fn compute_log_prior_mass(&self, series: &Series, curvature: f64) -> f64 {
        -0.5 * (curvature + series.sampling.baseline.powi(2)).ln() - self.frequency.ln()
    }

    /// Sets the next frequency step, and returns the curvature of the log likelihood.
    fn update_frequency_step(&mut self, series: &Series, residual: &[f64], weight: &[f64]) -> f64 {
        let (step, curvature) = compute_frequency_step(&series.time, &self.slope, residual, weight);
        let max_step = OPTIONS.max_step_cycles / series.sampling.baseline;
        self.frequency_step = step.clamp(-max_step, max_step);
        let (sampling, curvature) = (&series.sampling, curvature / self.design_effect);
        let nyquist_cycles =
            (self.frequency - sampling.get_nyquist_frequency()) * sampling.baseline;
        self.bound_tolerance = if sampling.is_regular() && nyquist_cycles.abs() < 0.5 {
            // The spectrum is symmetric about the Nyquist frequency, so a peak there is a true one.
            f64::INFINITY
        } else if self.frequency * sampling.baseline < 1.0 + OPTIONS.max_bound_cycles {
            0.0
        } else {
            (OPTIONS.max_bound_z_score / curvature.sqrt())
                .min(OPTIONS.max_bound_cycles / sampling.baseline)
        };
        curvature
    }

    /// Builds the pooled normal equations of other values, with the weights of this fit.
    pub fn build_pooled_equations(
        &self,
        series: &Series,
        value: &[f64],
        frequency: f64,
        harmonic_count: usize,
    ) -> NormalEquations {
        let moments = compute_band_moments(series, value, &self.weight, frequency, harmonic_count);
        NormalEquations::pool_bands(&build_band_equations(series, &moments), self.design_effect)
    }
}
