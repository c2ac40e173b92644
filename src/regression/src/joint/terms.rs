//! Changes to the structure of the model: adding terms, and removing terms and columns.

use pp_numeric::random::Stream;
use pp_numeric::{Result, Runtime, linalg, simd};

use super::prior::Prior;
use super::relevance::{self, RELEVANCE, rank_terms};
use super::solver::{JointEngine, OPTIONS};
use crate::engine::{Convergence, Engine, FitBudget};
use crate::model::Model;
use crate::proposal::Residuals;
use crate::sample::Subset;
use crate::subsampling::SumSource;
use crate::sums::SumRequest;

impl JointEngine<'_> {
    /// Excludes the columns that look like noise, unless the loss then rises by more than noise
    /// explains: correlated columns can be redundant singly but not jointly.
    fn exclude_irrelevant_columns(
        &mut self,
        rows: &dyn SumSource,
        runtime: &Runtime,
    ) -> Result<()> {
        let term_count = self.model.terms.len();
        let evidence = relevance::compute_column_evidence(
            &self.priors,
            &self.model.terms,
            &self.posteriors,
            self.space.whitening,
        );
        let mut columns = relevance::find_irrelevant_columns(&evidence, term_count);
        let strongest_column = (0..evidence.len())
            .max_by(|&a, &b| evidence[a].total_cmp(&evidence[b]))
            .expect("at least one column");
        let request = SumRequest::gradient_only(self.loss);
        for _ in 0..2 {
            if columns.is_empty() {
                break;
            }
            let mut trial = self.clone_without_columns(&columns, strongest_column);
            for _ in 0..2 {
                trial.run_round(rows, FitBudget::Full, runtime)?;
            }
            let before = rows.compute_sums(&self.model, request, runtime)?;
            let after = rows.compute_sums(&trial.model, request, runtime)?;
            let max_likelihood_loss = 3.0 + 0.6 * columns.len() as f64 * term_count as f64;
            if after.loss - before.loss < max_likelihood_loss * self.estimate_noise_scale(&before)
                && trial.has_zero_entries(&columns)
            {
                *self = trial;
                break;
            }
            columns.truncate(columns.len() / 2);
        }
        Ok(())
    }

    /// A copy in which `columns` are removed from every direction and held at zero by the priors.
    fn clone_without_columns(&self, columns: &[usize], fallback_column: usize) -> Self {
        let (mut engine, whitening) = (self.clone(), self.space.whitening);
        for (prior, posterior) in engine.priors.iter_mut().zip(&self.posteriors) {
            prior.exclude_columns(columns, posterior);
        }
        for term in &mut engine.model.terms {
            let entries = whitening.map_to_columns(&term.direction);
            for &column in columns {
                simd::add_scaled(
                    &mut term.direction,
                    -entries[column],
                    whitening.column_axes.row(column),
                );
            }
            // A direction that used only excluded columns is now zero, and needs a valid replacement.
            simd::add_scaled(&mut term.direction, 1e-6, whitening.column_axes.row(fallback_column));
            let norm = linalg::normalize(&mut term.direction).max(0.3);
            (term.ridge.low, term.ridge.high) = (term.ridge.low / norm, term.ridge.high / norm);
        }
        columns.iter().for_each(|&column| engine.excluded_columns[column] = true);
        engine.fitted_term_count = 0;
        engine
    }

    /// Whether every direction has negligible entries for `columns`.
    fn has_zero_entries(&self, columns: &[usize]) -> bool {
        self.model.terms.iter().all(|term| {
            let entries = self.space.whitening.map_to_columns(&term.direction);
            columns.iter().all(|&column| entries[column].abs() < 1e-4)
        })
    }
}

impl Engine for JointEngine<'_> {
    fn model(&self) -> &Model {
        &self.model
    }

    fn refits_directions(&self) -> bool {
        self.space.fixed_directions.is_none()
    }

    fn add_term(
        &mut self,
        subset: Subset<'_>,
        stream: &mut Stream,
        runtime: &Runtime,
    ) -> Result<()> {
        let subsample = subset.take_first((subset.len() / 2).max(OPTIONS.min_proposal_rows));
        let residuals = Residuals::new(subsample, &self.model, self.loss, runtime)?;
        let mut term = residuals.propose_term(
            &self.model,
            self.space,
            self.regularization.spline_size,
            stream,
            runtime,
        )?;
        self.priors.push(Prior::for_new_term(&term, self.space));
        simd::map_in_place(&mut term.ridge.coefficients, |value| {
            OPTIONS.proposal_shrinkage * value
        });
        self.model.terms.push(term);
        self.damping = self.damping.max(OPTIONS.initial_damping);
        Ok(())
    }

    fn remove_weakest_term(&mut self, subset: Subset<'_>, runtime: &Runtime) -> Result<()> {
        if self.posteriors.len() != self.priors.len() {
            let (sums, curvature) = self.compute_curvature(&subset, FitBudget::Quick, runtime)?;
            self.update_posteriors(&sums, &curvature, runtime)?;
        }
        let weakest = rank_terms(&self.model.terms, &self.posteriors)[0].0;
        self.model.terms.remove(weakest);
        self.priors.remove(weakest);
        self.posteriors.remove(weakest);
        // The other terms are far from their optimum until they are refitted.
        self.fitted_term_count = 0;
        Ok(())
    }

    fn refit_terms(
        &mut self,
        subset: Subset<'_>,
        budget: FitBudget,
        runtime: &Runtime,
    ) -> Result<Convergence> {
        self.run_rounds(&subset, budget, runtime)
    }

    fn simplify_model(
        &mut self,
        subset: Subset<'_>,
        remove_terms: bool,
        runtime: &Runtime,
    ) -> Result<Vec<bool>> {
        if self.model.terms.is_empty()
            || !self.refits_directions()
            || self.posteriors.len() != self.priors.len()
        {
            return Ok(self.excluded_columns.clone());
        }
        while remove_terms
            && relevance::has_irrelevant_term(&self.priors, &self.model.terms, &self.posteriors)
        {
            let needs_refit =
                rank_terms(&self.model.terms, &self.posteriors)[0].1 >= RELEVANCE.min_wald;
            self.remove_weakest_term(subset, runtime)?;
            if needs_refit {
                self.run_rounds(&subset, FitBudget::Full, runtime)?;
            }
        }
        self.exclude_irrelevant_columns(&subset, runtime)?;
        Ok(self.excluded_columns.clone())
    }
}
