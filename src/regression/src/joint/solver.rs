//! The solver state, and the rounds that alternate between updating the priors and the model.

use pp_numeric::{Result, Runtime, simd};

use super::descent::Objective;
use super::newton::Curvature;
use super::prior::{self, Posterior, Prior};
use super::regularization::Regularization;
use crate::engine::{Convergence, DirectionSpace, FitBudget};
use crate::loss::Loss;
use crate::model::Model;
use crate::options::SearchOptions;
use crate::proposal::choose_knot_range;
use crate::sample::Sample;
use crate::subsampling::SumSource;
use crate::sums::{LossSums, SumRequest};

pub(super) struct SolverOptions {
    /// The limit on the parameters in a dense block of the Newton matrix, whose cost per row is
    /// quadratic in them. A quick fit uses half.
    max_block_parameters: usize,
    /// The number of rows per parameter that suffices to estimate the curvature.
    curvature_rows_per_parameter: usize,
    /// The curvature is not subsampled below this many rows, where it is cheap anyway.
    min_curvature_rows: usize,
    /// The damping after a term is added, as a fraction of the mean curvature.
    pub initial_damping: f64,
    /// The gain in log likelihood below which a full fit has converged.
    tolerance: f64,
    /// The same for a fit that only compares sizes.
    quick_tolerance: f64,
    /// A proposal is shrunk by this factor, since the best of many overstates what it explains.
    pub proposal_shrinkage: f64,
    /// A proposal uses half the rows, to halve its cost, but at least this many.
    pub min_proposal_rows: usize,
    /// Knots move only when an end is off by this fraction of the range, as moving perturbs the fit.
    knot_tolerance: f64,
}

pub(super) const OPTIONS: SolverOptions = SolverOptions {
    max_block_parameters: 500,
    curvature_rows_per_parameter: 100,
    min_curvature_rows: 25_000,
    initial_damping: 0.01,
    tolerance: 1.0,
    quick_tolerance: 5.0,
    proposal_shrinkage: 0.7,
    min_proposal_rows: 2048,
    knot_tolerance: 0.1,
};

/// A model with its priors and solver state.
#[derive(Clone)]
pub struct JointEngine<'a> {
    pub(super) space: DirectionSpace<'a>,
    pub(super) loss: Loss,
    pub(super) regularization: Regularization,
    pub(super) model: Model,
    pub(super) priors: Vec<Prior>,
    /// The effective number of parameters.
    effective_df: f64,
    pub(super) damping: f64,
    /// The approximate fraction of the rows that carries the curvature. It is small for a rare or a
    /// well separated class.
    informative_fraction: f64,
    /// The number of leading terms that have been fitted under their priors. Only those priors can
    /// be updated.
    pub(super) fitted_term_count: usize,
    /// For each column, whether no direction may use it.
    pub(super) excluded_columns: Vec<bool>,
    /// The latest posteriors, from which irrelevant terms and columns are found.
    pub(super) posteriors: Vec<Posterior>,
}

impl<'a> JointEngine<'a> {
    /// Starts from a `model` of no terms, for a table of `row_count` rows.
    pub fn new(
        model: Model,
        options: SearchOptions,
        row_count: usize,
        space: DirectionSpace<'a>,
    ) -> Self {
        Self {
            space,
            loss: options.loss,
            regularization: Regularization::new(options, row_count),
            model,
            priors: Vec::new(),
            effective_df: 0.0,
            damping: OPTIONS.initial_damping,
            informative_fraction: 1e-9,
            fitted_term_count: 0,
            excluded_columns: vec![false; space.column_count()],
            posteriors: Vec::new(),
        }
    }

    /// Continues from the fit to `sample` to a fit to all `rows`.
    pub fn refit_to_all_rows(
        &mut self,
        rows: &dyn SumSource,
        sample: &Sample,
        runtime: &Runtime,
    ) -> Result<Convergence> {
        if self.model.terms.is_empty() {
            let sums =
                rows.compute_sums(&self.model, SumRequest::gradient_only(self.loss), runtime)?;
            let mut means = sample
                .all_rows()
                .take_first(1)
                .predict_means(&self.model, self.loss, runtime)?
                .into_vec();
            simd::add_scaled(&mut means, -1.0 / sums.weight, &sums.intercept_gradient);
            self.model.intercept = self.loss.apply_link(&means);
        }
        self.run_rounds(rows, FitBudget::Full, runtime)
    }

    fn count_term_parameters(&self) -> usize {
        self.space.column_count() + self.regularization.spline_size
    }

    /// The number of terms that share a dense block of the Newton matrix.
    fn choose_group_size(&self, budget: FitBudget) -> usize {
        if self.loss == Loss::Logistic && self.model.output_count() > 1 {
            return 1;
        }
        let max_parameters =
            OPTIONS.max_block_parameters / if budget == FitBudget::Quick { 2 } else { 1 };
        let max_group_size = (max_parameters / self.count_term_parameters()).max(1);
        self.model.terms.len().div_ceil(self.model.terms.len().div_ceil(max_group_size))
    }

    /// The loss that equals one unit of log likelihood: the noise variance, for a squared loss.
    pub(super) fn estimate_noise_scale(&self, sums: &LossSums) -> f64 {
        let observation_count = sums.weight * self.model.output_count() as f64;
        let residual_df = (observation_count - self.effective_df).max(0.2 * observation_count);
        match self.loss {
            Loss::Logistic => 1.0,
            _ => (2.0 * sums.loss / residual_df).max(1e-14),
        }
    }

    /// Runs rounds until convergence, or until the round limit of `budget`.
    pub(super) fn run_rounds(
        &mut self,
        rows: &dyn SumSource,
        budget: FitBudget,
        runtime: &Runtime,
    ) -> Result<Convergence> {
        let max_rounds = match budget {
            FitBudget::Quick => {
                1 + usize::from(
                    self.regularization.updates_priors_early && self.model.terms.len() <= 6,
                )
            }
            FitBudget::Full => self.regularization.max_rounds,
        };
        let mut convergence = Convergence { round_count: 0, converged: false };
        while convergence.round_count < max_rounds && !convergence.converged {
            convergence.converged =
                self.model.terms.is_empty() || self.run_round(rows, budget, runtime)?;
            convergence.round_count += 1;
        }
        Ok(convergence)
    }

    pub(super) fn compute_curvature(
        &self,
        rows: &dyn SumSource,
        budget: FitBudget,
        runtime: &Runtime,
    ) -> Result<(LossSums, Curvature)> {
        let group_size = self.choose_group_size(budget);
        let row_count =
            (OPTIONS.curvature_rows_per_parameter * group_size * self.count_term_parameters())
                .max(OPTIONS.min_curvature_rows);
        let request = SumRequest {
            loss: self.loss,
            group_size: Some(group_size),
            curvature_sample_weight: row_count as f64 / self.informative_fraction,
        };
        let mut sums = rows.compute_sums(&self.model, request, runtime)?;
        let curvature = Curvature::new(
            &self.model,
            &mut sums,
            group_size,
            self.space.fixed_directions.is_none(),
        );
        Ok((sums, curvature))
    }

    pub(super) fn update_posteriors(
        &mut self,
        sums: &LossSums,
        curvature: &Curvature,
        runtime: &Runtime,
    ) -> Result<()> {
        let noise_scale = self.estimate_noise_scale(sums);
        self.posteriors = curvature.compute_posteriors(
            &self.priors,
            self.space.whitening,
            noise_scale,
            runtime,
        )?;
        Ok(())
    }

    /// Updates the priors and then the model. Returns whether the fit has converged.
    pub(super) fn run_round(
        &mut self,
        rows: &dyn SumSource,
        budget: FitBudget,
        runtime: &Runtime,
    ) -> Result<bool> {
        // 1. Compute the gradient and the curvature.
        let (sums, curvature) = self.compute_curvature(rows, budget, runtime)?;
        self.informative_fraction =
            (4.0 * simd::min_max(&sums.intercept_curvature).0 / sums.weight).min(1.0);

        // 2. Update the priors from their posteriors.
        let all_terms_fitted = self.fitted_term_count == self.priors.len();
        if self.fitted_term_count > 0
            && (all_terms_fitted || self.regularization.updates_priors_early)
        {
            self.update_posteriors(&sums, &curvature, runtime)?;
            self.effective_df = prior::update_priors(
                &mut self.priors[..self.fitted_term_count],
                &self.model.terms,
                &self.posteriors,
                self.space,
                &self.excluded_columns,
                self.regularization,
            );
        }

        // 3. Minimize the penalized loss under those priors.
        let noise_scale = self.estimate_noise_scale(&sums);
        let newton = curvature.factorize(
            &self.priors,
            self.space.whitening,
            noise_scale,
            self.damping,
            runtime,
        )?;
        let objective = Objective {
            rows,
            loss: self.loss,
            priors: &self.priors,
            space: self.space,
            noise_scale,
        };
        // A gain must matter both in log likelihood and relative to the total loss.
        let tolerance =
            if budget == FitBudget::Quick { OPTIONS.quick_tolerance } else { OPTIONS.tolerance };
        let min_gain = tolerance * noise_scale.max(1e-4 * sums.loss);
        let start = objective.create_point(self.model.clone(), sums);
        let start_value = start.value;
        // L-BFGS needs more steps where the Newton matrix omits blocks.
        let omits_blocks = self.choose_group_size(budget) < self.model.terms.len()
            || self.model.output_count() > 1;
        let max_steps = if omits_blocks { 10 } else { 7 };
        let (end, gain_ratio) =
            objective.minimize_from(start, &newton, max_steps, min_gain / 2.0, runtime)?;
        self.damping = match gain_ratio {
            Some(ratio) if ratio > 0.5 => (self.damping / 4.0).max(1e-7),
            Some(ratio) if ratio < 0.1 => (self.damping * 4.0).min(0.1),
            _ => self.damping,
        };
        (self.model, self.fitted_term_count) = (end.model, self.priors.len());

        // 4. Restore the normalization of the ridge functions.
        self.center_ridge_functions(&end.sums);
        let knots_moved = self.update_knots(&end.sums);
        Ok(all_terms_fitted && !knots_moved && start_value - end.value < min_gain)
    }

    /// Moves the mean of each ridge function into the intercept.
    fn center_ridge_functions(&mut self, sums: &LossSums) {
        for (term, total) in self.model.terms.iter_mut().zip(&sums.ridge_totals) {
            let mean = total / sums.weight;
            simd::map_in_place(&mut term.ridge.coefficients, |value| value - mean);
            simd::add_scaled(&mut self.model.intercept, mean, &term.loadings);
        }
    }

    /// Moves knots that no longer span their projection. Returns whether any moved.
    fn update_knots(&mut self, sums: &LossSums) -> bool {
        let mut any_moved = false;
        for (term, &range) in self.model.terms.iter_mut().zip(&sums.projection_ranges) {
            let ((low, high), ridge) = (choose_knot_range(range), &term.ridge);
            if (low - ridge.low).abs().max((high - ridge.high).abs())
                > OPTIONS.knot_tolerance * (high - low)
            {
                term.ridge = ridge.interpolate_on_knots(low, high, self.regularization.spline_size);
                any_moved = true;
            }
        }
        any_moved
    }
}
