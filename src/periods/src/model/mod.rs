//! The model (19.2): a trend plus periodic components, added one at a time and backfitted.

mod backfit;

use pp_numeric::fourier::FrequencyRange;
use pp_numeric::{Result, Runtime, simd};

use crate::constraints::SearchConstraints;
use crate::family::BinaryPrior;
use crate::noise;
use crate::search::{SearchResult, find_component, fit_known_component};
use crate::series::{Series, compute_mean_and_variance};
use crate::significance::{Hypothesis, NullModel, test_fitted_shape};
use crate::target::Target;

struct GrowthOptions {
    /// The limit on components when their number is automatic, which bounds the run time.
    max_automatic_components: usize,
    /// The false-alarm probability up to which a component is significant.
    significance_level: f64,
    /// The limit on backfitting sweeps. Nearly collinear components reach it.
    max_sweeps: usize,
    /// Robust steps for each component in a sweep. Few suffice, since the sweeps repeat.
    steps_per_sweep: usize,
    /// Residuals below this fraction of the variance are rounding error or truncated harmonics.
    min_residual_variance: f64,
    /// Reweighted fits of the initial trend, so that an outlier does not bias it.
    initial_trend_steps: usize,
    /// The limit on the degree of an automatic trend. Before the first search it is one, since a
    /// higher degree would absorb a component of few cycles.
    max_automatic_degree: usize,
    /// A slow component is tested against one degree of an automatic trend for this many points.
    points_per_degree: usize,
    /// A component with fewer cycles is nearly collinear with the trend, and is fitted with it.
    max_collinear_cycles: f64,
    /// The limit on fits that are rejected because a bound of the range holds them.
    max_rejections: usize,
}

const GROWTH: GrowthOptions = GrowthOptions {
    max_automatic_components: 20,
    significance_level: 0.01,
    max_sweeps: 30,
    steps_per_sweep: 2,
    min_residual_variance: 1e-9,
    initial_trend_steps: 3,
    max_automatic_degree: 3,
    points_per_degree: 16,
    max_collinear_cycles: 8.0,
    max_rejections: 3,
};

/// The user's options for a period search.
#[derive(Clone, Copy, Default)]
pub struct Options<'a> {
    /// Periods that are fitted without a search. They count toward `component_count`.
    pub known_periods: &'a [f64],
    /// The shortest period; `None` derives it from the sampling.
    pub min_period: Option<f64>,
    /// The longest period; `None` means the baseline.
    pub max_period: Option<f64>,
    /// The number of components; `None` stops at the first that is not significant.
    pub component_count: Option<usize>,
    /// The degree of each band's polynomial trend; `None` selects it from the data.
    pub trend_degree: Option<usize>,
    /// Whether the series is the light curve of an eclipsing binary star. `None` treats that as
    /// possible if it has standard errors and uneven times, as survey light curves do.
    pub binary: Option<bool>,
    /// Whether to test each component against correlated noise.
    pub significance: bool,
}

/// The model in standardized units.
pub struct Model<'a> {
    pub series: &'a Series,
    pub options: Options<'a>,
    pub range: FrequencyRange,
    binary_prior: BinaryPrior,
    pub components: Vec<SearchResult>,
    /// Each band's Legendre coefficients.
    pub trend: Vec<Vec<f64>>,
    /// The values minus the trend and the components.
    pub residual: Vec<f64>,
    pub converged: bool,
    /// The frequencies of rejected components, which no other may take.
    rejected_frequencies: Vec<f64>,
}

impl<'a> Model<'a> {
    pub fn new(
        series: &'a Series,
        options: Options<'a>,
        range: FrequencyRange,
        binary_prior: BinaryPrior,
    ) -> Self {
        Self {
            series,
            options,
            range,
            binary_prior,
            components: Vec::new(),
            trend: vec![vec![0.0; options.trend_degree.unwrap_or(0) + 1]; series.bands.len()],
            residual: series.value.clone(),
            converged: true,
            rejected_frequencies: Vec::new(),
        }
    }

    pub fn get_trend_degree(&self) -> usize {
        self.trend.first().map_or(0, |coefficients| coefficients.len() - 1)
    }

    /// Fits the trend and the components, and sorts these by variance.
    pub fn fit_components(&mut self, runtime: &Runtime) -> Result<()> {
        let max_count = self.options.component_count.unwrap_or(GROWTH.max_automatic_components);
        runtime.plan_work(2 * max_count);
        self.initialize_trend(1);
        for period in self.options.known_periods {
            let frequency = self.series.time_unit / period;
            let component =
                fit_known_component(&self.create_target(), frequency, self.range, runtime)?;
            self.insert_component(self.components.len(), component);
            self.backfit_components(runtime)?;
        }
        self.add_components(max_count, runtime)?;
        self.reselect_components(runtime)?;
        self.remove_invalid_components(runtime)
    }

    fn add_components(&mut self, max_count: usize, runtime: &Runtime) -> Result<()> {
        let is_automatic = self.options.component_count.is_none();
        while self.components.len() < max_count {
            let target = self.create_target();
            if target.variance < GROWTH.min_residual_variance
                && (is_automatic || self.components.is_empty())
            {
                break;
            }
            let Some(component) = self.find_next_component(&target, runtime)? else { break };
            if is_automatic && !self.is_significant(&target, &component, runtime)? {
                break;
            }
            self.insert_component(self.components.len(), component);
            self.backfit_components(runtime)?;
            if self.components.last().is_some_and(is_held_at_bound) {
                let (component, _) = self.remove_component(self.components.len() - 1);
                self.rejected_frequencies.push(component.fit.frequency);
                if self.rejected_frequencies.len() > GROWTH.max_rejections {
                    break;
                }
            }
            runtime.advance_progress(1);
        }
        Ok(())
    }

    /// Repeats the search for each component that was selected before the rest of the model was
    /// fitted.
    fn reselect_components(&mut self, runtime: &Runtime) -> Result<()> {
        // Under a regular cadence, the noise model of the first search has absorbed the trend.
        let depends_on_trend =
            self.get_trend_degree() > 0 && !self.series.sampling.resolves_range(self.range);
        let count = self.components.len().saturating_sub(usize::from(!depends_on_trend));
        for index in self.options.known_periods.len()..count {
            let (old, target) = self.remove_component(index);
            let new = self.find_next_component(&target, runtime)?;
            self.insert_component(index, new.unwrap_or(old));
            runtime.advance_progress(1);
        }
        if count > 0 {
            self.backfit_components(runtime)?;
        }
        Ok(())
    }

    /// Sorts the components by variance. Removes any that a bound holds and, if their number is
    /// automatic, any that the test of the final model does not accept.
    fn remove_invalid_components(&mut self, runtime: &Runtime) -> Result<()> {
        loop {
            if self.components.len() > 1 {
                let weight = self.create_detrended_target().weight;
                let compute_variance = |component: &SearchResult| {
                    compute_mean_and_variance(&component.fit.fitted, &weight).1
                };
                self.components.sort_by(|left, right| {
                    compute_variance(right).total_cmp(&compute_variance(left))
                });
            }
            let p_values = match self.options.component_count {
                None => self.test_components(runtime)?,
                Some(_) => vec![0.0; self.components.len()],
            };
            let invalid = self.components.iter().zip(p_values).rposition(|(component, p_value)| {
                is_held_at_bound(component)
                    || (p_value > GROWTH.significance_level && !component.is_period_known())
            });
            let Some(index) = invalid else { return Ok(()) };
            self.remove_component(index);
            self.backfit_components(runtime)?;
        }
    }

    /// Returns the p-value of each component, after the earlier ones are subtracted.
    pub fn test_components(&self, runtime: &Runtime) -> Result<Vec<f64>> {
        let (mut residual, mut parameter_count) = (self.create_detrended_target().value, 0.0);
        let p_values = self.components.iter().map(|component| {
            let target = Target::new(self.series, residual.clone());
            let p_value = self.test_component(&target, component, parameter_count, runtime);
            simd::add_scaled(&mut residual, -1.0, &component.fit.fitted);
            parameter_count += component.fit.parameter_count;
            p_value
        });
        p_values.collect()
    }

    /// Returns the values minus the trend.
    pub fn create_detrended_target(&self) -> Target<'a> {
        let mut detrended = self.residual.clone();
        for component in &self.components {
            simd::add_scaled(&mut detrended, 1.0, &component.fit.fitted);
        }
        Target::new(self.series, detrended)
    }

    fn create_target(&self) -> Target<'a> {
        Target::new(self.series, self.residual.clone())
    }

    /// Removes a component from the model, and returns it with its partial residuals.
    fn remove_component(&mut self, index: usize) -> (SearchResult, Target<'a>) {
        let component = self.components.remove(index);
        simd::add_scaled(&mut self.residual, 1.0, &component.fit.fitted);
        (component, self.create_target())
    }

    fn insert_component(&mut self, index: usize, component: SearchResult) {
        simd::add_scaled(&mut self.residual, -1.0, &component.fit.fitted);
        self.components.insert(index, component);
    }

    /// Finds the best additional component. If correlated noise explains one at uneven times, the
    /// search is repeated on whitened values, in which a true period may be significant.
    fn find_next_component(
        &self,
        target: &Target,
        runtime: &Runtime,
    ) -> Result<Option<SearchResult>> {
        let mut occupied = self.rejected_frequencies.clone();
        for SearchResult { fit, .. } in &self.components {
            // A line at a harmonic would take that harmonic from the shape. At uneven times such a
            // coincidence may be an alias of another component.
            let count = if self.series.sampling.is_regular() { fit.harmonic_count() } else { 1 };
            occupied.extend((1..=count).map(|order| order as f64 * fit.frequency));
        }
        let constraints = SearchConstraints {
            range: self.range,
            occupied_frequencies: &occupied,
            allows_several_components: self.options.component_count != Some(1),
            binary_prior: self.select_binary_prior(target),
            trend_degree: self.get_trend_degree(),
            max_trend_degree: self
                .options
                .trend_degree
                .unwrap_or(
                    GROWTH.max_automatic_degree.min(self.series.len() / GROWTH.points_per_degree),
                )
                .max(self.get_trend_degree()),
        };
        let Some(component) = find_component(target, constraints, runtime)? else {
            return Ok(None);
        };
        if self.series.sampling.resolves_range(self.range) {
            return Ok(Some(component));
        }
        let standardized =
            component.fit.standardize_values(component.fit.compute_residual(&target.value));
        if !noise::is_autocorrelated(self.series, &standardized)
            || self.is_significant(target, &component, runtime)?
        {
            return Ok(Some(component));
        }
        let whitened = noise::whiten_values(self.series, &target.winsorized, runtime)?;
        if let Some(mut candidate) =
            find_component(&Target::new(self.series, whitened), constraints, runtime)?
            && self.is_significant(target, &candidate, runtime)?
        {
            candidate.fit = candidate.fit.refit_at_fixed_frequency(target, runtime)?;
            return Ok(Some(candidate));
        }
        Ok(Some(component))
    }

    /// A weaker component is more likely another mode of a pulsating star than a nearby binary.
    fn select_binary_prior(&self, target: &Target) -> BinaryPrior {
        let has_stronger_component = (self.components.iter())
            .any(|component| simd::sum(&component.fit.compute_harmonic_powers()) > target.variance);
        match self.binary_prior {
            BinaryPrior::Possible if has_stronger_component => BinaryPrior::Unlikely,
            prior => prior,
        }
    }

    fn is_significant(
        &self,
        target: &Target,
        component: &SearchResult,
        runtime: &Runtime,
    ) -> Result<bool> {
        let parameter_count = self.components.iter().map(|other| other.fit.parameter_count).sum();
        Ok(self.test_component(target, component, parameter_count, runtime)?
            <= GROWTH.significance_level)
    }

    /// Returns the p-value of `component` in `target`, from which other components with
    /// `removed_parameter_count` parameters have been subtracted.
    fn test_component(
        &self,
        target: &Target,
        component: &SearchResult,
        removed_parameter_count: f64,
        runtime: &Runtime,
    ) -> Result<f64> {
        let hypothesis = Hypothesis {
            frequency: component.fit.frequency,
            harmonic_count: component.fit.harmonic_count(),
            range: component.range,
            trend_degree: self.get_trend_degree(),
            removed_parameter_count,
        };
        test_fitted_shape(target, hypothesis, NullModel::Correlated, runtime)
    }
}

fn is_held_at_bound(component: &SearchResult) -> bool {
    !component.is_period_known() && component.fit.is_held_at_bound(component.range)
}
