//! The final fit of a selected component, which must have the mean and the amplitude of the data.

use pp_numeric::fourier::FrequencyRange;
use pp_numeric::{Result, Runtime, simd};

use super::options::OPTIONS;
use super::{ComponentFit, Tails};
use crate::harmonics::evaluate_series;
use crate::pulse::Pulse;
use crate::series::{MIN_VARIANCE, Series, clip_extremes, compute_mean_and_variance};
use crate::target::Target;

impl ComponentFit {
    /// Refines this fit under Student's t noise, or by least squares if that is biased.
    ///
    /// Robust weights follow the mode of skewed noise, such as that of counts, and not its mean.
    pub fn refine_selected(
        &mut self,
        target: &Target,
        range: FrequencyRange,
        runtime: &Runtime,
    ) -> Result<()> {
        let (start, max_steps) = (self.frequency, OPTIONS.max_refinement_steps);
        let filtered = self.subtract_background(target);
        let target = filtered.as_ref().unwrap_or(target);
        if self.noise_scale.is_none() || filtered.is_some() {
            self.refine_robustly(target, range, max_steps, runtime)?;
        }
        if self.is_biased(target) {
            *self = Self { tails: Tails::Normal, ..self.restart_at(target, start) };
            self.refine_robustly(target, range, max_steps, runtime)?;
        }
        Ok(())
    }

    /// Whether the residuals have a large and significant mean or periodic part, once the robust
    /// weights are removed.
    fn is_biased(&self, target: &Target) -> bool {
        let Target { winsorized, band_means, weight, variance, .. } =
            Target::new(target.series, self.compute_residual(&target.value));
        let harmonic_count = self.harmonic_count().clamp(4, 16);
        let shape = Self { weight, ..self.restart_at(target, self.frequency) }
            .build_pooled_equations(target.series, &winsorized, self.frequency, harmonic_count)
            .fit_shape(|_| 0.01 * variance, 1, 3);
        let squared_shift = simd::dot(&band_means, &band_means) / band_means.len() as f64;
        let shift_evidence =
            0.5 * squared_shift / variance * target.series.len() as f64 / self.design_effect;
        let bias_variance =
            squared_shift + simd::dot(&shape.coefficients, &shape.coefficients) / 2.0;
        shift_evidence.max(shape.log_bayes_factor) > OPTIONS.min_bias_evidence
            && bias_variance
                > OPTIONS.min_bias_fraction * simd::sum(&self.compute_harmonic_powers())
    }

    /// Returns `target` minus the running mean of the residuals over two periods, or `None` if that
    /// is negligible. This removes slow noise, which would otherwise hide the harmonics.
    pub fn subtract_background<'a>(&self, target: &Target<'a>) -> Option<Target<'a>> {
        let (series, sampling) = (target.series, &target.series.sampling);
        if !sampling.is_regular()
            || self.frequency * sampling.covered_time < OPTIONS.min_background_cycles
        {
            return None;
        }
        let half_width = self.frequency.recip().max(4.0 * sampling.median_gap);
        let residual = Target::new(series, self.compute_residual(&target.value));
        let mut background = compute_running_mean(series, &residual.winsorized, half_width);
        let (mean, variance) = compute_mean_and_variance(&background, &residual.weight);
        let white_variance = residual.variance * sampling.median_gap / (2.0 * half_width);
        (variance > (3.0 * white_variance).max(0.05 * residual.variance)).then(|| {
            simd::update_elements(&mut background, &target.value, |slow, value| {
                value - slow + mean
            });
            Target::new(series, background)
        })
    }

    /// Fits the height of `pulse` in each band.
    pub fn fit_pulse(target: &Target, pulse: Pulse) -> Self {
        let mut fit = Self { pulse: Some(pulse), ..Self::new(target, pulse.period.recip(), 1.0) };
        fit.update_pulse_heights(target, pulse);
        fit
    }

    /// Regresses the values on the box by least squares: robust weights would reject the events.
    pub(super) fn update_pulse_heights(&mut self, target: &Target, pulse: Pulse) {
        let (series, unit_terms) = (target.series, pulse.compute_terms());
        self.fitted = evaluate_series(&series.time, self.frequency, &unit_terms);
        (self.weight, self.tails) = (target.weight.clone(), Tails::Normal);
        self.terms.clear();
        for band in &series.bands {
            let (unit, weight) =
                (&mut self.fitted[band.rows.clone()], &mut self.weight[band.rows.clone()]);
            let raw = &target.value[band.rows.clone()];
            let (unit_mean, unit_variance) = compute_mean_and_variance(unit, weight);
            let (mut value, mut height, mut constant) = (raw.to_vec(), 0.0, 0.0);
            // The first pass clips nothing that is inside the events; the second clips residuals.
            for _ in 0..2 {
                let products: Vec<f64> = unit
                    .iter()
                    .zip(&value)
                    .map(|(unit, value)| (unit - unit_mean) * value)
                    .collect();
                height = compute_mean_and_variance(&products, weight).0
                    / unit_variance.max(MIN_VARIANCE);
                value.copy_from_slice(raw);
                simd::add_scaled(&mut value, -height, unit);
                clip_extremes(&mut value, OPTIONS.least_squares_margin);
                let (mean, variance) = compute_mean_and_variance(&value, weight);
                let factor = weight.len() as f64 / (simd::sum(weight) * variance.max(MIN_VARIANCE));
                simd::map_in_place(weight, |weight| weight * factor);
                simd::add_scaled(&mut value, height, unit);
                constant = mean;
            }
            simd::map_in_place(unit, |unit| constant + height * unit);
            let mut terms: Vec<_> =
                unit_terms.iter().map(|pair| pair.map(|x| height * x)).collect();
            terms[0][0] = constant;
            self.terms.push(terms);
        }
        self.parameter_count = 3.0 + 2.0 * series.bands.len() as f64;
    }
}

/// Computes each band's mean of `value` within `half_width` of each time.
fn compute_running_mean(series: &Series, value: &[f64], half_width: f64) -> Vec<f64> {
    let mut means = Vec::with_capacity(value.len());
    for band in &series.bands {
        let (mut first, mut end, mut sum) = (band.rows.start, band.rows.start, 0.0);
        for &time in &series.time[band.rows.clone()] {
            while end < band.rows.end && series.time[end] < time + half_width {
                sum += value[end];
                end += 1;
            }
            while series.time[first] < time - half_width {
                sum -= value[first];
                first += 1;
            }
            means.push(sum / (end - first) as f64);
        }
    }
    means
}
