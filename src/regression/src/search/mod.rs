//! The search over the number of terms: grow term by term, prune, select, and refit on all rows.
//!
//! Several fold models grow in lockstep, each holding out its own fold. Their held-out losses select
//! the size, and they become the members of an average.

mod fixed_size;
mod folds;
mod path;
mod tuning;
mod validated_size;

use pp_numeric::{Result, Runtime};

use self::path::{FoldPath, Stage};
use crate::engine::{Convergence, Engine, FitBudget};
use crate::model::Model;
use crate::options::{SearchOptions, TermCount};
use crate::sample::Sample;

/// The fit at one size.
#[derive(Clone, Debug)]
pub struct PathStep {
    /// The model.
    pub model: Model,
    /// Its mean loss on the rows that it was fitted to.
    pub training_loss: f64,
    /// The mean loss at this size on held-out rows, if the size was selected automatically.
    pub held_out_loss: Option<f64>,
}

/// One fitted model, alone or as a member of an average.
#[derive(Clone, Debug)]
pub struct Member {
    /// The fit at each size, starting from no terms. In the nested path of the first-order engine,
    /// a step holds only the term that it adds.
    pub path: Vec<PathStep>,
    /// The selected size. That step of the path was refitted on all rows.
    pub term_count: usize,
    /// For each column of the sample, whether the selected model excludes it.
    pub(crate) excluded_columns: Vec<bool>,
    /// How the last fit ended.
    pub convergence: Convergence,
}

impl Member {
    /// The selected model.
    pub fn model(&self) -> &Model {
        &self.path[self.term_count].model
    }

    fn is_nested(&self) -> bool {
        self.path.iter().all(|step| step.model.terms.len() <= 1)
    }

    /// A copy of the selected model, whether or not the path is nested.
    pub(crate) fn collect_selected_terms(&self) -> Model {
        let first_step = if self.is_nested() { 0 } else { self.term_count };
        let terms = self.path[first_step..=self.term_count]
            .iter()
            .flat_map(|step| step.model.terms.clone());
        Model { intercept: self.model().intercept.clone(), terms: terms.collect() }
    }

    /// Selects `model`, which has as many terms as the selected one, or one more.
    pub(crate) fn replace_selected_terms(&mut self, mut model: Model, training_loss: f64) {
        self.term_count = model.terms.len();
        if self.is_nested() {
            for (step, term) in self.path[1..].iter_mut().zip(&model.terms) {
                step.model.terms = vec![term.clone()];
            }
            model.terms.drain(..self.term_count - 1);
        }
        let held_out_loss = self.path.get(self.term_count).and_then(|step| step.held_out_loss);
        let replaced = self.term_count..self.path.len().min(self.term_count + 1);
        self.path.splice(replaced, [PathStep { model, training_loss, held_out_loss }]);
    }
}

/// Searches from `start`, an engine with no terms. Returns each member with its engine, or
/// no member if no size matches `baseline_losses`, another model's on the leading rows.
pub(crate) fn search_models<E: Engine>(
    start: &E,
    sample: &Sample,
    options: SearchOptions,
    baseline_losses: &[f64],
    runtime: &Runtime,
) -> Result<Vec<(Member, E)>> {
    let mut path = FoldPath::new(start, sample, options, runtime)?;
    let size = match options.term_count {
        TermCount::Exactly(size) => fixed_size::grow_to_size(&mut path, size)?,
        TermCount::AtMost(max_size) => {
            match validated_size::select_size(&mut path, max_size, baseline_losses)? {
                Some(size) => size,
                None => return Ok(Vec::new()),
            }
        }
    };
    let model_indices = rank_fold_models(&path, size)?;
    runtime.plan_work(options.member_count);
    runtime.map(options.member_count, 1e5, |rank| {
        let member = finalize_member(&path, model_indices[rank], size)?;
        runtime.advance_progress(1);
        Ok(member)
    })
}

/// The indices of the fold models, sorted by loss on all rows if only some become members.
fn rank_fold_models<E: Engine>(path: &FoldPath<'_, E>, size: usize) -> Result<Vec<usize>> {
    let engines = &path.stages[size].engines;
    let mut model_indices: Vec<usize> = (0..engines.len()).collect();
    if engines.len() > path.options.member_count {
        let losses = path.runtime.map(engines.len(), 1e3, |index| {
            path.sample.all_rows().compute_mean_loss(
                engines[index].model(),
                path.options.loss,
                path.runtime,
            )
        })?;
        model_indices.sort_by(|&a, &b| losses[a].total_cmp(&losses[b]));
    }
    Ok(model_indices)
}

/// Fits one fold model of this `size` to all rows, and simplifies it.
fn finalize_member<E: Engine>(
    path: &FoldPath<'_, E>,
    model_index: usize,
    size: usize,
) -> Result<(Member, E)> {
    let (all_rows, runtime) = (path.sample.all_rows(), path.runtime);
    let is_validated = path.held_out_weight > 0.0;
    let mut engine = path.stages[size].engines[model_index].clone();
    if !engine.refits_directions() && path.options.member_count == 1 && is_validated {
        // Refitting would keep the directions found on one fold, so regrow them on all rows.
        engine = path.stages[0].engines[model_index].clone();
        for size in 1..=size {
            engine.add_term(all_rows, &mut path.create_stream(model_index, size), runtime)?;
            engine.refit_terms(all_rows, FitBudget::Quick, runtime)?;
        }
    }
    // Converge first on a subsample, where steps are cheap.
    if 4 * path.subsample_len.min(all_rows.len()) < all_rows.len() && size > 0 {
        let subsample =
            path.training[model_index].take_first(path.subsample_len.max(all_rows.len() / 16));
        engine.refit_terms(subsample, FitBudget::Full, runtime)?;
    }
    let convergence = engine.refit_terms(all_rows, FitBudget::Full, runtime)?;
    let excluded_columns = engine.simplify_model(all_rows, is_validated, runtime)?;

    let create_step = |stage: &Stage<E>| PathStep {
        model: stage.engines[model_index].model().clone(),
        training_loss: stage.training_losses[model_index],
        held_out_loss: is_validated.then(|| path.compute_held_out_loss(stage)),
    };
    let mut steps: Vec<PathStep> = path.stages.iter().map(create_step).collect();
    let term_count = engine.model().terms.len();
    steps[term_count].model = engine.model().clone();
    steps[term_count].training_loss =
        all_rows.compute_mean_loss(engine.model(), path.options.loss, runtime)?;
    Ok((Member { path: steps, term_count, excluded_columns, convergence }, engine))
}
