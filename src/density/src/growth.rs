//! Selection of the number of steps, by growing the fold models in lockstep.

use pp_numeric::{Result, Runtime, simd};
use pp_selection::growth::{GrowthPath, StopReason, grow_path};

use crate::radial_map::RadialMap;
use crate::term::Term;

/// The rule by which the held-out rows select the number of steps.
#[derive(Clone, Copy)]
pub struct StoppingOptions {
    /// In nats over all held-out rows, the gain that each step must add.
    pub step_penalty: f64,
    /// The ratio of the steps kept to the best number for one model. An ensemble overfits later.
    pub step_multiplier: f64,
    /// In nats over all held-out rows, the gain below which no term is kept. About 1% of normal
    /// samples exceed it by chance.
    pub min_total_gain: f64,
    /// In nats over all held-out rows, the gain that a radial contraction must add.
    pub radial_penalty: f64,
    /// At any sample size, a step must gain this many nats per row, and this fraction of the gain
    /// of the earlier steps.
    pub min_step_gain: f64,
    /// The steps tried after the best one, to which a quarter of its index is added.
    pub max_steps_without_improvement: usize,
}

impl StoppingOptions {
    pub fn new(is_factor_model: bool, is_ensemble: bool) -> Self {
        Self {
            // The gain of a factor also includes the Monte Carlo error of its integral.
            step_penalty: if is_factor_model { 5.0 } else { 0.5 },
            step_multiplier: if is_ensemble { 1.25 } else { 1.0 },
            min_total_gain: 7.0,
            radial_penalty: 2.0,
            min_step_gain: 5e-4,
            max_steps_without_improvement: 6,
        }
    }
}

/// A model that is being fitted on one fold.
pub trait FoldModel: Send {
    /// Adds one term or, with fixed directions, all of them.
    fn run_step(&mut self, runtime: &Runtime) -> Result<()>;

    /// Scores the current model on its held-out rows.
    fn score_held_out(&self) -> HeldOutScore;

    /// Returns the terms as they were after `step_count` steps.
    fn copy_terms(&self, step_count: usize) -> Vec<Term>;
}

/// A mean held-out log likelihood, up to a constant.
pub enum HeldOutScore {
    LogLikelihood(f64),
    /// Its sufficient statistics under each candidate radial map.
    Radial(Vec<RadialScore>),
}

/// Held-out statistics after a radial map of unit scale.
#[derive(Clone, Copy)]
pub struct RadialScore {
    pub contraction: f64,
    pub mean_log_jacobian: f64,
    pub mean_squared_norm: f64,
}

#[derive(Clone, Copy, Debug)]
pub enum StepLimit {
    Exactly(usize),
    AtMost(usize),
}

/// The selected size of a model.
pub struct SizeSelection {
    pub step_count: usize,
    /// The best radial map after that many steps.
    pub radial_map: RadialMap,
    /// The mean held-out log likelihood after each step, minus that of zero steps.
    pub path: Vec<f64>,
    /// The mean held-out log likelihood of the best size, without the normal's constant.
    pub score: f64,
    /// Whether the limit was reached before early stopping applied.
    pub reached_limit: bool,
}

impl SizeSelection {
    /// A size that was not cross-validated.
    pub fn from_step_count(step_count: usize) -> Self {
        let (radial_map, score) = (RadialMap::IDENTITY, f64::NEG_INFINITY);
        Self { step_count, radial_map, path: vec![0.0], score, reached_limit: false }
    }
}

/// The fold models and their pooled score after each step.
pub struct DensityPath<'a> {
    models: &'a mut [Box<dyn FoldModel>],
    limit: StepLimit,
    options: StoppingOptions,
    /// The effective number of held-out rows over all folds.
    held_out_size: f64,
    dimension: usize,
    scores: Vec<PooledScore>,
    best_size: usize,
}

#[derive(Clone, Copy)]
struct PooledScore {
    log_likelihood: f64,
    radial_map: RadialMap,
}

impl<'a> DensityPath<'a> {
    pub fn new(
        models: &'a mut [Box<dyn FoldModel>],
        limit: StepLimit,
        options: StoppingOptions,
        held_out_size: f64,
        dimension: usize,
    ) -> Self {
        let initial_scores: Vec<_> = models.iter().map(|model| model.score_held_out()).collect();
        let scores = Vec::new();
        let mut path =
            Self { models, limit, options, held_out_size, dimension, scores, best_size: 0 };
        path.scores.push(path.pool_scores(&initial_scores));
        path
    }

    /// Grows the models, and returns the size to keep.
    pub fn select_size(mut self, runtime: &Runtime) -> Result<SizeSelection> {
        let (StepLimit::Exactly(max_size) | StepLimit::AtMost(max_size)) = self.limit;
        let stop_reason = grow_path(&mut self, max_size, runtime)?;
        let path: Vec<f64> = (0..self.scores.len()).map(|size| self.compute_gain(size)).collect();
        let is_adaptive = matches!(self.limit, StepLimit::AtMost(_));
        let step_count = if !is_adaptive {
            max_size
        } else if self.held_out_size * path[self.best_size] > self.options.min_total_gain {
            ((self.options.step_multiplier * self.best_size as f64) as usize).min(path.len() - 1)
        } else {
            0
        };
        let radial_map = Some(self.scores[step_count].radial_map)
            .filter(|map| step_count > 0 || map.contraction > 0.0)
            .unwrap_or(RadialMap::IDENTITY);
        let reached_limit = is_adaptive && stop_reason == StopReason::MaxSize && step_count > 0;
        let score = self.scores[self.best_size.min(step_count)].log_likelihood;
        Ok(SizeSelection { step_count, radial_map, path, score, reached_limit })
    }

    fn compute_gain(&self, size: usize) -> f64 {
        self.scores[size].log_likelihood - self.scores[0].log_likelihood
    }

    /// Returns the mean score of the folds, under the radial map that maximizes it.
    fn pool_scores(&self, scores: &[HeldOutScore]) -> PooledScore {
        let (fold_weight, dimension) = ((scores.len() as f64).recip(), self.dimension as f64);
        let (mut log_likelihood, mut radial_means) = (0.0, Vec::new());
        for score in scores {
            match score {
                HeldOutScore::LogLikelihood(value) => log_likelihood += fold_weight * value,
                HeldOutScore::Radial(candidates) => {
                    let statistics: Vec<f64> = (candidates.iter())
                        .flat_map(|score| {
                            [score.contraction, score.mean_log_jacobian, score.mean_squared_norm]
                        })
                        .collect();
                    radial_means.resize(candidates.len(), [0.0; 3]);
                    simd::add_scaled(radial_means.as_flattened_mut(), fold_weight, &statistics);
                }
            }
        }
        let optimize_scale = |[contraction, log_jacobian, squared_norm]: [f64; 3]| {
            let scale = (dimension / squared_norm).sqrt();
            let penalty = if contraction > 0.0 { self.options.radial_penalty } else { 0.0 };
            PooledScore {
                log_likelihood: log_jacobian + dimension * (scale.ln() - 0.5)
                    - penalty / self.held_out_size,
                radial_map: RadialMap { contraction, scale },
            }
        };
        (radial_means.into_iter().map(optimize_scale))
            .max_by(|left, right| left.log_likelihood.total_cmp(&right.log_likelihood))
            .unwrap_or(PooledScore { log_likelihood, radial_map: RadialMap::IDENTITY })
    }
}

impl GrowthPath for DensityPath<'_> {
    fn try_grow(&mut self, runtime: &Runtime) -> Result<bool> {
        let scores = runtime.map_items(self.models.iter_mut(), 1e5, |_, model| {
            model.run_step(runtime)?;
            Ok(model.score_held_out())
        })?;
        let (size, score) = (self.scores.len(), self.pool_scores(&scores));
        let min_gain = self.options.min_step_gain * self.compute_gain(self.best_size).max(1.0);
        let penalty = min_gain.max(self.options.step_penalty / self.held_out_size)
            * (size - self.best_size) as f64;
        if matches!(self.limit, StepLimit::Exactly(_))
            || score.log_likelihood - penalty > self.scores[self.best_size].log_likelihood
        {
            self.best_size = size;
        }
        self.scores.push(score);
        Ok(true)
    }

    fn find_best_size(&self) -> usize {
        self.best_size
    }

    fn max_steps_without_improvement(&self, best_size: usize) -> usize {
        self.options.max_steps_without_improvement + best_size / 4
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Gains `step_gain` in each of its first four steps, and nothing afterward.
    struct MockModel {
        step_gain: f64,
        step_count: usize,
    }

    impl FoldModel for MockModel {
        fn run_step(&mut self, _: &Runtime) -> Result<()> {
            self.step_count += 1;
            Ok(())
        }

        fn score_held_out(&self) -> HeldOutScore {
            HeldOutScore::LogLikelihood(self.step_gain * self.step_count.min(4) as f64)
        }

        fn copy_terms(&self, _: usize) -> Vec<Term> {
            Vec::new()
        }
    }

    /// Returns the selected steps, the steps run, and `reached_limit`, for 100 held-out rows.
    fn run_selection(step_gain: f64, limit: StepLimit, is_ensemble: bool) -> (usize, usize, bool) {
        let mut models: [Box<dyn FoldModel>; 1] =
            [Box::new(MockModel { step_gain, step_count: 0 })];
        let options = StoppingOptions::new(false, is_ensemble);
        let path = DensityPath::new(&mut models, limit, options, 100.0, 2);
        let selection = path.select_size(&Runtime::serial()).unwrap();
        (selection.step_count, selection.path.len() - 1, selection.reached_limit)
    }

    #[test]
    fn terms_are_kept_only_above_min_total_gain() {
        assert_eq!(run_selection(0.018, StepLimit::AtMost(50), false), (4, 11, false));
        assert_eq!(run_selection(0.017, StepLimit::AtMost(50), false), (0, 11, false));
    }

    #[test]
    fn ensembles_keep_more_steps_and_limits_apply() {
        assert_eq!(run_selection(1.0, StepLimit::AtMost(50), true), (5, 11, false));
        assert_eq!(run_selection(1.0, StepLimit::AtMost(3), true), (3, 3, true));
        assert_eq!(run_selection(0.0, StepLimit::Exactly(9), true), (9, 9, false));
    }
}
