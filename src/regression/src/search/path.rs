//! The fold models at each size, and the operations that grow, prune and score them.

use pp_numeric::random::{self, Stream};
use pp_numeric::{Result, Runtime, simd};

use super::folds::{assign_folds, count_models_per_fold};
use super::tuning::TUNING;
use crate::engine::{Engine, FitBudget};
use crate::loss::Loss;
use crate::model::Model;
use crate::options::SearchOptions;
use crate::sample::{Block, Sample, Subset};

/// Every fold model at one size.
#[derive(Clone)]
pub struct Stage<E> {
    pub engines: Vec<E>,
    pub training_losses: Vec<f64>,
    /// The weighted loss of each held-out row. For an average, it is extrapolated from a pair.
    pub held_out_losses: Vec<f64>,
}

/// The state of a search. A model's size is its number of terms.
pub struct FoldPath<'a, E> {
    pub options: SearchOptions,
    pub sample: &'a Sample,
    pub runtime: &'a Runtime,
    /// The training rows of each fold model.
    pub training: Vec<Subset<'a>>,
    held_out: Vec<Subset<'a>>,
    /// The total weight of the held-out rows.
    pub held_out_weight: f64,
    /// The current limit on the training rows of a fold model.
    pub subsample_len: usize,
    /// Indexed by size.
    pub stages: Vec<Stage<E>>,
}

impl<'a, E: Engine> FoldPath<'a, E> {
    /// The path of size 0. `start` is an engine with no terms.
    pub fn new(
        start: &E,
        sample: &'a Sample,
        options: SearchOptions,
        runtime: &'a Runtime,
    ) -> Result<Self> {
        let (training, held_out): (Vec<_>, Vec<_>) = (assign_folds(sample, options).iter())
            .map(|fold| (sample.select_window(fold.training), sample.select_window(fold.held_out)))
            .unzip();
        let held_out_weight = (held_out.iter().step_by(count_models_per_fold(options)))
            .map(|rows| simd::sum(&rows.concat_blocks(Block::weights)))
            .sum();
        let subsample_len = if start.refits_directions() && !options.converge_every_size {
            TUNING.initial_subsample_len
        } else {
            usize::MAX
        };
        let engines = vec![start.clone(); training.len()];
        let mut path = Self {
            options,
            sample,
            runtime,
            training,
            held_out,
            held_out_weight,
            subsample_len,
            stages: Vec::new(),
        };
        path.stages.push(path.create_stage(&engines, |_, _, _| Ok(()))?);
        Ok(path)
    }

    /// The largest size so far.
    pub fn size(&self) -> usize {
        self.stages.len() - 1
    }

    pub fn last_stage(&self) -> &Stage<E> {
        &self.stages[self.size()]
    }

    pub fn refits_directions(&self) -> bool {
        self.last_stage().engines[0].refits_directions()
    }

    /// The effective number of parameters of one term.
    pub fn count_term_parameters(&self) -> usize {
        self.sample.column_count() + TUNING.spline_parameter_count
    }

    /// The current training subsample of a fold model.
    pub fn get_subsample(&self, model_index: usize) -> Subset<'a> {
        self.training[model_index].take_first(self.subsample_len)
    }

    /// The random stream from which a fold model proposes the term that takes it to `size`.
    pub fn create_stream(&self, model_index: usize, size: usize) -> Stream {
        random::create_stream(
            random::derive_seed(self.options.seed, model_index as u64),
            size as u64,
        )
    }

    fn budget(&self) -> FitBudget {
        if self.options.converge_every_size { FitBudget::Full } else { FitBudget::Quick }
    }

    /// Applies `update(engine, subsample, model_index)` to copies of `engines`, and scores them.
    fn create_stage(
        &self,
        engines: &[E],
        update: impl Fn(&mut E, Subset<'_>, usize) -> Result<()> + Sync,
    ) -> Result<Stage<E>> {
        let fitted = self.runtime.map(engines.len(), 1e5, |model_index| {
            let (mut engine, subsample) =
                (engines[model_index].clone(), self.get_subsample(model_index));
            update(&mut engine, subsample, model_index)?;
            let loss =
                subsample.compute_mean_loss(engine.model(), self.options.loss, self.runtime)?;
            Ok((engine, loss))
        })?;
        let (engines, training_losses): (Vec<E>, _) = fitted.into_iter().unzip();
        let models_per_fold = count_models_per_fold(self.options);
        let cost = (self.held_out[0].len() * engines[0].model().terms.len() * 3) as f64;
        let fold_losses = self.runtime.map_items(
            engines.chunks(models_per_fold),
            cost,
            |fold_index, engines| {
                self.compute_held_out_losses(engines, self.held_out[fold_index * models_per_fold])
            },
        )?;
        Ok(Stage { engines, training_losses, held_out_losses: fold_losses.concat() })
    }

    /// The weighted loss of each of `rows` under one model, or under the average of all members as
    /// extrapolated from a pair.
    fn compute_held_out_losses(&self, engines: &[E], rows: Subset<'_>) -> Result<Vec<f64>> {
        let compute_losses =
            |model: &Model| rows.compute_losses(model, self.options.loss, self.runtime);
        let mut losses = compute_losses(engines[0].model())?;
        if let [first, second] = engines {
            // Averaging k members removes 1 - 1/k of their variance, and averaging two removes half.
            let pair_factor = 2.0 * (1.0 - 1.0 / self.options.member_count as f64);
            simd::update_elements(&mut losses, &compute_losses(second.model())?, |a, b| {
                (1.0 - pair_factor) * (a + b) / 2.0
            });
            let average = Model::average_members(&[first.model(), second.model()]);
            simd::add_scaled(&mut losses, pair_factor, &compute_losses(&average)?);
        }
        let weights = rows.concat_blocks(Block::weights);
        simd::update_elements(&mut losses, &weights, |loss, weight| loss * weight);
        Ok(losses)
    }

    /// The last stage with one more term. It is not appended to the path.
    pub fn create_next_stage(&mut self) -> Result<Stage<E>> {
        let size = self.size() + 1;
        // One more term changes a large model little, so large models are refitted less often.
        let should_refit = self.options.converge_every_size || size.is_multiple_of(1 + size / 10);
        self.subsample_len =
            self.subsample_len.max(TUNING.rows_per_parameter * size * self.count_term_parameters());
        self.create_stage(&self.last_stage().engines, |engine, subsample, model_index| {
            engine.add_term(subsample, &mut self.create_stream(model_index, size), self.runtime)?;
            if should_refit {
                engine.refit_terms(subsample, self.budget(), self.runtime)?;
            }
            Ok(())
        })
    }

    /// `stage` with one term fewer.
    pub fn prune_stage(&self, stage: &Stage<E>) -> Result<Stage<E>> {
        self.create_stage(&stage.engines, |engine, subsample, _| {
            engine.remove_weakest_term(subsample, self.runtime)?;
            engine.refit_terms(subsample, self.budget(), self.runtime).map(drop)
        })
    }

    /// Refits the last stage on a larger subsample. Returns `false` if there is none.
    pub fn try_enlarge_subsample(&mut self) -> Result<bool> {
        let max_len = self.training[0].len().min(TUNING.max_subsample_len);
        if self.subsample_len >= max_len {
            return Ok(false);
        }
        self.subsample_len =
            if 5 * self.subsample_len > max_len { max_len } else { 3 * self.subsample_len };
        let size = self.size();
        self.stages[size] =
            self.create_stage(&self.last_stage().engines, |engine, subsample, _| {
                engine.refit_terms(subsample, FitBudget::Quick, self.runtime).map(drop)
            })?;
        Ok(true)
    }

    /// The mean held-out loss of `stage`.
    pub fn compute_held_out_loss(&self, stage: &Stage<E>) -> f64 {
        simd::sum(&stage.held_out_losses).max(0.0) / self.held_out_weight
    }

    /// The gain in log likelihood from one mean loss to another, over rows of `total_weight`.
    pub fn compute_likelihood_gain(&self, old_loss: f64, new_loss: f64, total_weight: f64) -> f64 {
        match self.options.loss {
            // Errors below a millionth of the response's standard deviation count as rounding.
            Loss::Squared => {
                0.5 * total_weight
                    * self.sample.output_count() as f64
                    * ((old_loss + 1e-12) / (new_loss + 1e-12)).ln()
            }
            _ => total_weight * (old_loss - new_loss),
        }
    }
}
