//! The refit of the trend and the components to each other's residuals.

use pp_numeric::{Result, Runtime, simd};

use super::{GROWTH, Model};
use crate::target::Target;
use crate::trend::{add_trend, compute_sinusoid_columns, remove_trend, select_degree};

impl Model<'_> {
    /// Refits the trend and each component, including its period, to its partial residuals.
    pub(super) fn backfit_components(&mut self, runtime: &Runtime) -> Result<()> {
        let had_trend = self.get_trend_degree() > 0;
        self.initialize_trend(GROWTH.max_automatic_degree);
        let is_alone = self.components.len() == 1 && !had_trend && self.get_trend_degree() == 0;
        if is_alone || self.components.is_empty() {
            return Ok(());
        }
        for _ in 0..GROWTH.max_sweeps {
            let mut change = self.residual.clone();
            let weight =
                self.components.last().expect("components is not empty").fit.weight.clone();
            if self.get_trend_degree() > 0 {
                self.refit_trend(&weight);
            }
            for index in 0..self.components.len() {
                let (mut component, target) = self.remove_component(index);
                component.fit.refine_robustly(
                    &component.fit.subtract_background(&target).unwrap_or(target),
                    component.range,
                    GROWTH.steps_per_sweep,
                    runtime,
                )?;
                self.insert_component(index, component);
            }
            simd::add_scaled(&mut change, -1.0, &self.residual);
            let [squared_change] =
                simd::sum_pair_terms(&change, &weight, |change, weight| [weight * change * change]);
            self.converged = squared_change < 0.05 + 1e-6 * self.series.len() as f64;
            if self.converged {
                break;
            }
        }
        Ok(())
    }

    /// Selects the degree of an automatic trend up to `max_degree`. Fits a trend that is new, with
    /// Cauchy weights at three standard deviations.
    pub(super) fn initialize_trend(&mut self, max_degree: usize) {
        if self.options.trend_degree.is_none() {
            let mut value = self.residual.clone();
            add_trend(self.series, &self.trend, &mut value);
            let target = Target::new(self.series, value);
            let degree = select_degree(&target, max_degree, &self.list_collinear_columns());
            if degree == self.get_trend_degree() {
                return;
            }
            (self.residual, self.trend) =
                (target.value, vec![vec![0.0; degree + 1]; self.trend.len()]);
        } else if self.get_trend_degree() == 0 || !self.components.is_empty() {
            return;
        }
        for _ in 0..GROWTH.initial_trend_steps {
            let Target { mut weight, variance, .. } = self.create_target();
            simd::update_elements(&mut weight, &self.residual, |weight, residual| {
                weight / (1.0 + residual * residual / (9.0 * variance))
            });
            self.refit_trend(&weight);
        }
    }

    /// Lists the derivatives of the components of few cycles in their amplitude, phase and frequency.
    /// A trend that is fitted with them takes its joint Gauss-Newton step.
    fn list_collinear_columns(&self) -> Vec<Vec<f64>> {
        let (series, mut columns) = (self.series, Vec::new());
        for component in &self.components {
            let fit = &component.fit;
            if fit.frequency * series.sampling.baseline < GROWTH.max_collinear_cycles {
                columns.extend(compute_sinusoid_columns(&series.time, fit.frequency));
                if !component.is_period_known() && fit.pulse.is_none() {
                    columns.push(
                        fit.slope
                            .iter()
                            .zip(&series.time)
                            .map(|(slope, time)| slope * time)
                            .collect(),
                    );
                }
            }
        }
        columns
    }

    fn refit_trend(&mut self, weight: &[f64]) {
        let (degree, nuisance) = (self.get_trend_degree(), self.list_collinear_columns());
        let changes = remove_trend(self.series, degree, &mut self.residual, weight, &nuisance);
        for (trend, change) in self.trend.iter_mut().zip(changes) {
            simd::add_scaled(trend, 1.0, &change);
        }
    }
}
