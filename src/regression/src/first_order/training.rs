//! Early stopping by cross-validation, and the final steps on all rows.
//!
//! The fold models train in lockstep from their linear starts. Their pooled held-out loss selects
//! the number of rounds, and the members continue from that round on all rows.

use std::ops::Range;

use pp_numeric::{Matrix, Result, Runtime, random, simd};

use super::network::Network;
use super::optimizer::Trainer;
use super::problem::{Constraints, Problem};
use super::tuning::TUNING;
use crate::engine::Convergence;
use crate::loss::compute_winsorized_differences;
use crate::options::{SearchOptions, TermCount};
use crate::sample::Sample;

/// The limit on the held-out rows of all folds, which bounds the cost of scoring.
const MAX_HELD_OUT_ROWS: usize = 20_000;
/// The limit on the rows of a round, so that a long table is scored several times in an epoch.
const MAX_ROUND_ROWS: usize = 100_000;

/// The fold models at their best round.
pub struct ValidatedFit {
    pub problem: Problem,
    options: SearchOptions,
    /// The linear coefficients on all rows.
    linear: Matrix,
    trainers: Vec<Trainer>,
    /// The rows that each fold model is scored on.
    pub held_out: Vec<Vec<u32>>,
    /// For each fold model, the weighted loss of each of those rows.
    held_out_losses: Vec<Vec<f64>>,
    /// The total held-out loss of the linear models.
    linear_loss: f64,
    /// The selected number of rounds, and whether the held-out loss had stopped falling.
    pub convergence: Convergence,
}

/// The held-out rows of each fold model. A short table needs more models than members.
fn assign_folds(sample: &Sample, member_count: usize) -> Vec<Range<usize>> {
    let fold_count = sample.limit_fold_count(member_count.clamp(5, 10));
    let scored_fold_count =
        (TUNING.min_held_out_rows * fold_count).div_ceil(sample.row_count()).min(fold_count);
    let get_range = |index| {
        let window = sample.create_fold(fold_count, index % fold_count).held_out;
        window.start..window.start + if fold_count > 1 { window.len } else { 0 }
    };
    (0..member_count.max(scored_fold_count)).map(get_range).collect()
}

fn create_trainer(
    problem: &Problem,
    linear: &Matrix,
    options: SearchOptions,
    index: usize,
) -> Trainer {
    let seed = random::derive_seed(options.seed, index as u64);
    Trainer::new(problem.create_network(linear, &mut random::create_stream(seed, 0)), seed)
}

impl ValidatedFit {
    pub fn new(
        sample: &Sample,
        constraints: &Constraints,
        options: SearchOptions,
        runtime: &Runtime,
    ) -> Result<Self> {
        let folds = assign_folds(sample, options.member_count);
        let (problem, (linear, starts)) =
            Problem::new(sample, constraints, options, &folds, runtime)?;
        let trainers = starts
            .iter()
            .enumerate()
            .map(|(index, start)| create_trainer(&problem, start, options, index))
            .collect();
        let list_rows = |fold: &Range<usize>| {
            (fold.start as u32..fold.end as u32).take(MAX_HELD_OUT_ROWS / folds.len()).collect()
        };
        let mut fit = Self {
            problem,
            options,
            linear,
            trainers,
            held_out: folds.iter().map(list_rows).collect(),
            held_out_losses: Vec::new(),
            linear_loss: 0.0,
            convergence: Convergence { round_count: 0, converged: true },
        };
        fit.held_out_losses = runtime
            .map(folds.len(), 1e5, |index| fit.score_fold(index, &fit.trainers[index], runtime))?;
        fit.linear_loss = simd::sum(&fit.held_out_losses.concat());
        if fit.trainers[0].average.count_terms() != [0, 0] {
            fit.select_round(&folds, runtime)?;
        }
        Ok(fit)
    }

    fn score_fold(&self, index: usize, trainer: &Trainer, runtime: &Runtime) -> Result<Vec<f64>> {
        trainer.average.compute_losses(
            &self.problem.rows,
            &self.held_out[index],
            self.problem.loss,
            runtime,
        )
    }

    pub fn count_round_rows(&self) -> usize {
        let row_count = self.problem.rows.weights.len();
        (row_count * 4 / 5).max(TUNING.min_round_rows.min(4 * row_count)).min(MAX_ROUND_ROWS)
    }

    fn select_round(&mut self, folds: &[Range<usize>], runtime: &Runtime) -> Result<()> {
        let (row_count, round_rows) = (self.problem.rows.weights.len(), self.count_round_rows());
        let max_rounds = TUNING.max_rounds[usize::from(self.options.member_count > 1)] as usize;
        let mut trainers = self.trainers.clone();
        let start_losses = self.held_out_losses.concat();
        // Curves must gain more than noise does before they join a linear model.
        let is_size_free = matches!(self.options.term_count, TermCount::AtMost(_));
        let min_gain = match self.problem.linear_penalty {
            _ if !is_size_free => f64::MIN,
            Some(_) => TUNING.min_gain * self.problem.dispersion,
            None => TUNING.min_gain_over_constant * self.problem.dispersion,
        };
        let (mut best_gain, mut last_progress) = (min_gain, (0, f64::MIN));
        runtime.plan_work(max_rounds);
        for round in 1..=max_rounds {
            let losses =
                runtime.map_items(&mut trainers, 100.0 * round_rows as f64, |index, trainer| {
                    let mut indices: Vec<u32> = (0..folds[index].start as u32)
                        .chain(folds[index].end as u32..row_count as u32)
                        .collect();
                    trainer.run_steps(
                        &self.problem,
                        &mut indices,
                        round_rows,
                        0.0,
                        None,
                        runtime,
                    )?;
                    self.score_fold(index, trainer, runtime)
                })?;
            runtime.advance_progress(1);
            let pooled_losses = losses.concat();
            let gain = simd::sum(&compute_winsorized_differences(&start_losses, &pooled_losses));
            if gain > best_gain {
                (best_gain, self.trainers, self.held_out_losses) = (gain, trainers.clone(), losses);
                self.convergence.round_count = round;
            }
            if gain > last_progress.1 + TUNING.min_relative_gain * simd::sum(&pooled_losses) {
                last_progress = (round, gain);
            } else if round >= last_progress.0 + TUNING.max_rounds_without_improvement {
                runtime.advance_progress(max_rounds - round);
                return Ok(());
            }
        }
        self.convergence.converged = false;
        Ok(())
    }

    /// The weighted held-out loss of each row from the first on, as far as the folds are contiguous.
    pub fn list_leading_losses(&self) -> Vec<f64> {
        let mut losses = Vec::new();
        for (rows, fold_losses) in self.held_out.iter().zip(&self.held_out_losses) {
            if rows.first() == Some(&(losses.len() as u32)) {
                losses.extend_from_slice(fold_losses);
            }
        }
        losses
    }

    /// The held-out loss, as a fraction of the linear model's.
    pub fn compute_loss_ratio(&self) -> f64 {
        simd::sum(&self.held_out_losses.concat()) / self.linear_loss
    }

    /// The network of the first fold model, which has not seen `held_out[0]`.
    pub fn get_fold_network(&self) -> &Network {
        &self.trainers[0].average
    }

    /// Continues member `index` on all rows.
    pub fn finish_member(&self, index: usize, runtime: &Runtime) -> Result<Trainer> {
        if self.convergence.round_count == 0 {
            return Ok(create_trainer(&self.problem, &self.linear, self.options, index));
        }
        let mut trainer = self.trainers[index].clone();
        let mut indices: Vec<u32> = (0..self.problem.rows.weights.len() as u32).collect();
        let fraction = TUNING.final_fractions[usize::from(self.options.member_count > 1)];
        let row_count =
            (fraction * (self.convergence.round_count * self.count_round_rows()) as f32) as usize;
        let row_count = row_count.max(indices.len());
        trainer.run_steps(&self.problem, &mut indices, row_count, 1.0, None, runtime)?;
        Ok(trainer)
    }
}
