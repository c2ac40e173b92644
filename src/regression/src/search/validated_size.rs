//! Selection of the number of terms by held-out loss.

use pp_numeric::{Result, Runtime, simd};
use pp_selection::growth::{GrowthPath, grow_path};

use super::path::{FoldPath, Stage};
use super::tuning::TUNING;
use crate::engine::Engine;
use crate::loss::{Loss, compute_winsorized_differences};

struct ValidatedGrowth<'p, 'a, E> {
    path: &'p mut FoldPath<'a, E>,
    /// The weighted held-out losses of another model on the leading rows, if there is one to match.
    baseline_losses: &'p [f64],
}

fn sum_with_standard_error(values: &[f64]) -> (f64, f64) {
    let [sum, squares] = simd::sum_terms(values, |value| [value, value * value]);
    (sum, (squares - sum * sum / values.len().max(1) as f64).max(0.0).sqrt())
}

impl<E: Engine> ValidatedGrowth<'_, '_, E> {
    fn is_averaged(&self) -> bool {
        self.path.options.member_count > 1
    }

    /// The total held-out loss at `size` above the baseline's, less the margin of a tie.
    fn compute_baseline_excess(&self, size: usize) -> f64 {
        let losses = &self.path.stages[size].held_out_losses;
        let row_count = losses.len().min(self.baseline_losses.len());
        let differences = compute_winsorized_differences(
            &losses[..row_count],
            &self.baseline_losses[..row_count],
        );
        let (excess, standard_error) = sum_with_standard_error(&differences);
        excess - TUNING.baseline_tie_standard_errors * standard_error
    }

    /// The held-out log likelihood of `stage` over that of the constant, minus the term penalties.
    fn compute_penalized_score(&self, stage: &Stage<E>) -> f64 {
        let path = &*self.path;
        let [null_loss, loss] =
            [&path.stages[0], stage].map(|stage| path.compute_held_out_loss(stage));
        let size = stage.engines[0].model().terms.len();
        let term_penalty =
            if self.is_averaged() { TUNING.averaged_term_penalty } else { TUNING.term_penalty };
        let penalty =
            term_penalty * size as f64 + if size > 0 { TUNING.first_term_penalty } else { 0.0 };
        path.compute_likelihood_gain(null_loss, loss, path.held_out_weight) - penalty
    }

    fn score_size(&self, size: usize) -> f64 {
        self.compute_penalized_score(&self.path.stages[size])
    }

    fn find_top_scoring_size(&self) -> usize {
        let scores = (0..=self.path.size()).map(|size| (size, self.score_size(size)));
        scores.fold((0, 0.0), |best, next| if next.1 > best.1 { next } else { best }).0
    }

    /// The smallest size whose held-out loss is not significantly above that of the top size.
    fn find_smallest_tied_size(&self) -> usize {
        let (top_size, stages) = (self.find_top_scoring_size(), &self.path.stages);
        let top_losses = &stages[top_size].held_out_losses;
        let is_tied = |&size: &usize| {
            let mut differences = stages[size].held_out_losses.clone();
            simd::add_scaled(&mut differences, -1.0, top_losses);
            let (excess, standard_error) = sum_with_standard_error(&differences);
            excess <= TUNING.tie_standard_errors * standard_error
        };
        (0..top_size).find(is_tied).unwrap_or(top_size)
    }

    /// Whether `next` gains under a tenth of what the last term did, and less than the current size
    /// would gain from more rows. Its new term may then only correct the estimation error of others.
    fn is_gain_ambiguous(&self, next: &Stage<E>) -> bool {
        let (path, size) = (&*self.path, self.path.size());
        if size == 0 {
            return false;
        }
        let gain = self.compute_penalized_score(next) - self.score_size(size);
        let parameter_count =
            (size + 1) * (path.sample.column_count() + 2 * TUNING.spline_parameter_count);
        let gain_from_more_rows =
            path.held_out_weight * parameter_count as f64 / path.subsample_len as f64;
        gain < gain_from_more_rows
            && 10.0 * gain < self.score_size(size) - self.score_size(size - 1)
    }

    /// Prunes from one term past `top_size`, and keeps each pruned stage that scores higher.
    fn prune_backward(&mut self, top_size: usize) -> Result<()> {
        let mut size = self.path.size().min(top_size + 1);
        let mut stage = self.path.stages[size].clone();
        while size > 1 && size >= self.find_top_scoring_size() {
            (stage, size) = (self.path.prune_stage(&stage)?, size - 1);
            if self.compute_penalized_score(&stage) > self.score_size(size) {
                self.path.stages[size] = stage.clone();
            }
        }
        Ok(())
    }
}

impl<E: Engine> GrowthPath for ValidatedGrowth<'_, '_, E> {
    fn try_grow(&mut self, _: &Runtime) -> Result<bool> {
        let next = self.path.create_next_stage()?;
        if self.is_gain_ambiguous(&next) && self.path.try_enlarge_subsample()? {
            return Ok(false);
        }
        self.path.stages.push(next);
        Ok(true)
    }

    /// The top-scoring size. For a single model, the smallest tied size instead, if all later terms
    /// together gain under a hundredth of what its last term did.
    fn find_best_size(&self) -> usize {
        let (top_size, tied_size) = (self.find_top_scoring_size(), self.find_smallest_tied_size());
        let [previous_score, tied_score, top_score] =
            [tied_size.saturating_sub(1), tied_size, top_size].map(|size| self.score_size(size));
        let has_plateaued = 100.0 * (top_score - tied_score) < tied_score - previous_score;
        if !self.is_averaged() && has_plateaued { tied_size } else { top_size }
    }

    /// An average gains from many weak terms, so it searches further than a single model.
    fn max_steps_without_improvement(&self, best_size: usize) -> usize {
        let base_steps = match self.path.options.loss {
            _ if !self.is_averaged() => 2,
            _ if best_size == 0 => 4,
            Loss::Squared => 6,
            _ => 10,
        };
        base_steps + best_size / 4
    }

    /// Whether several more terms as good as the last one would still not match the baseline.
    fn has_reached_target(&self) -> bool {
        let size = self.path.size();
        if size == 0 || self.baseline_losses.is_empty() {
            return false;
        }
        let [previous, excess] = [size - 1, size].map(|size| self.compute_baseline_excess(size));
        // The first term of a pure interaction gains little.
        size > 1
            && previous > 0.0
            && excess > (TUNING.baseline_lookahead * (previous - excess)).max(0.0)
    }

    fn try_enlarge_subsample(&mut self, _: &Runtime) -> Result<bool> {
        self.path.try_enlarge_subsample()
    }
}

/// Grows until the held-out loss stops falling, prunes a single model, and returns the best size.
/// Returns `None` if no size matches `baseline_losses`, which may be empty.
pub fn select_size<E: Engine>(
    path: &mut FoldPath<'_, E>,
    max_size: usize,
    baseline_losses: &[f64],
) -> Result<Option<usize>> {
    if path.held_out_weight == 0.0 {
        return Ok(Some(0));
    }
    let runtime = path.runtime;
    let mut growth = ValidatedGrowth { path, baseline_losses };
    grow_path(&mut growth, max_size, runtime)?;
    let top_size = growth.find_top_scoring_size();
    if growth.compute_baseline_excess(top_size) > 0.0 {
        return Ok(None);
    }
    if growth.is_averaged() {
        return Ok(Some(top_size));
    }
    if top_size > 0 && growth.path.refits_directions() {
        growth.prune_backward(top_size)?;
    }
    let size = growth.find_smallest_tied_size();
    Ok((size > 0 || baseline_losses.is_empty()).then_some(size))
}
