//! The multistart search, from proposals to ranked local optima.

use pp_numeric::{Matrix, Result, ensure, random};
use pp_optimize::StopReason;

use crate::options::OPTIONS;
use crate::{Candidate, SEARCH_PROGRESS_UNITS, Search, SearchBudget};

/// The progress units of each of the three stages after the proposals.
const STAGE_WORK: usize = SEARCH_PROGRESS_UNITS / 5;

impl Search<'_> {
    /// The best distinct local optima among views with `axis_count` free axes, in decreasing order
    /// of value. Their frames are in the projector's coordinates, with any fixed axes first.
    pub fn find_best_views(
        &self,
        axis_count: usize,
        budget: SearchBudget,
    ) -> Result<Vec<Candidate>> {
        let dimension = self.dimension();
        ensure!(
            (1..=dimension).contains(&axis_count),
            "a view of {axis_count} directions does not fit in {dimension} dimensions"
        );
        let mut views = if axis_count == dimension && self.scores_subspace(axis_count) {
            self.runtime.advance_progress(SEARCH_PROGRESS_UNITS);
            let full_space = Candidate {
                stop_reason: StopReason::Converged,
                ..self.create_candidate(Matrix::identity(axis_count))
            };
            self.rank_candidates(vec![full_space])?
        } else {
            self.run_stages(axis_count, budget)?
        };
        views.iter_mut().for_each(|view| view.frame = self.lift_frame(&view.frame));
        Ok(views)
    }

    fn run_stages(&self, axis_count: usize, budget: SearchBudget) -> Result<Vec<Candidate>> {
        let point_count = self.projector.point_count();
        let generator = &mut random::create_stream(budget.seed, 0);
        let sample = random::sample_indices(generator, point_count, self.choose_sample_size());
        let proposals = self.propose_directions(&sample, budget)?;
        let optima = self.run_on_sample(&sample, |search| {
            search.find_local_optima(&proposals, axis_count, budget)
        })?;
        let views = if sample.len() < point_count {
            self.maximize_on_all_points(optima)?
        } else {
            self.converge_best_view(optima)?
        };
        self.runtime.advance_progress(STAGE_WORK);
        Ok(views)
    }

    fn find_local_optima(
        &self,
        proposals: &Matrix,
        axis_count: usize,
        budget: SearchBudget,
    ) -> Result<Vec<Candidate>> {
        let candidate_count = (12 + proposals.row_count() / 16).max(2 * budget.view_count);
        let mut candidates =
            self.create_starts(proposals, axis_count, candidate_count, budget.seed)?;
        candidates.truncate(candidate_count);
        let survivor_count = budget.view_count.max(candidate_count * 2 / 3);
        let survivors = self.run_successive_halving(candidates, survivor_count)?;
        self.runtime.advance_progress(STAGE_WORK);
        let optima = self.refine_survivors(&survivors, budget.view_count)?;
        self.runtime.advance_progress(STAGE_WORK);
        Ok(optima)
    }

    /// Refines the competitive survivors at their best bandwidths, converges the others at their
    /// original bandwidths, and returns the best `view_count`.
    fn refine_survivors(
        &self,
        survivors: &[Candidate],
        view_count: usize,
    ) -> Result<Vec<Candidate>> {
        let mut rescored = self.update_candidates(survivors.to_vec(), 3, |mut survivor| {
            self.reduce_bandwidth(&mut survivor).map(|_| survivor)
        })?;
        rescored.truncate(view_count.max(3));
        let threshold = compute_threshold(OPTIONS.competitive_fraction, rescored[0].value);
        let mut optima = self.update_candidates(rescored, 20, |view| {
            if view.value >= threshold {
                return self.refine_optimum(view, OPTIONS.ranking_tolerance);
            }
            let original = survivors.iter().find(|survivor| survivor.frame == view.frame);
            match original.expect("reduce_bandwidth does not change the frame").clone() {
                original if original.stop_reason == StopReason::Converged => Ok(original),
                original => self.maximize_locally(original, 50, 2.0 * OPTIONS.ranking_tolerance),
            }
        })?;
        optima.truncate(view_count);
        Ok(optima)
    }

    /// Maximizes the best view to the final tolerance.
    fn converge_best_view(&self, mut views: Vec<Candidate>) -> Result<Vec<Candidate>> {
        views[0] = self.maximize_locally(
            views[0].clone(),
            OPTIONS.max_refinement_steps,
            OPTIONS.best_tolerance,
        )?;
        self.merge_duplicates(views)
    }

    /// Maximizes on all points, starting from the optima of a sample. The views are processed
    /// sequentially, because each step is large enough to parallelize.
    fn maximize_on_all_points(&self, views: Vec<Candidate>) -> Result<Vec<Candidate>> {
        let noise_threshold = compute_threshold(OPTIONS.noise_fraction, views[0].value);
        let competitive_threshold = compute_threshold(OPTIONS.competitive_fraction, views[0].value);
        let optima = (views.into_iter().filter(|view| view.value >= noise_threshold))
            .map(|view| {
                let is_competitive = view.value >= competitive_threshold;
                self.maximize_in_rounds(view, is_competitive)
            })
            .collect::<Result<_>>()?;
        self.merge_duplicates(optima)
    }

    /// Rescores `view` and maximizes it until it converges or a round gains too little.
    fn maximize_in_rounds(&self, mut view: Candidate, is_competitive: bool) -> Result<Candidate> {
        // The bandwidth of a single-bandwidth index depends on the number of points.
        if let [bandwidth] = self.list_bandwidths(view.frame.row_count())[..] {
            view.bandwidth = bandwidth;
        }
        view = self.maximize_locally(view, 0, 0.0)?;
        let (steps_per_round, tolerance) = if is_competitive {
            self.reduce_bandwidth(&mut view)?;
            (10, 3.0 * OPTIONS.best_tolerance)
        } else {
            (3, OPTIONS.ranking_tolerance)
        };
        for _ in 0..20 {
            let previous_value = view.value;
            view = self.maximize_locally(view, steps_per_round, tolerance)?;
            if view.stop_reason == StopReason::Converged
                || view.value - previous_value < OPTIONS.min_round_gain * previous_value.abs()
            {
                view.stop_reason = StopReason::Converged;
                break;
            }
        }
        Ok(view)
    }
}

/// `fraction * value` for a positive `value`; for a negative one, the same distance below it.
fn compute_threshold(fraction: f64, value: f64) -> f64 {
    value - (1.0 - fraction) * value.abs()
}
