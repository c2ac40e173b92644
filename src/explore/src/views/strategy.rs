//! Strategies for finding a view of multiple directions (Huber's section 7).

use pp_numeric::{Matrix, Result, ensure, linalg, simd};
use pp_optimize::StopReason;
use pp_search::{Candidate, SEARCH_PROGRESS_UNITS, Search, SearchBudget};

use super::structure_removal::GaussianizedData;
use crate::streams::derive_step_seed;

struct StrategyOptions {
    /// The backward strategy starts from at least this many axes: the most that the kernel indices
    /// score jointly.
    min_initial_axis_count: usize,
    /// The optimizer tolerance of the final, unconstrained refinement.
    refinement_tolerance: f64,
    /// The cosine above which structure removal treats a direction as a duplicate (18 degrees).
    duplicate_cosine: f64,
}

const OPTIONS: StrategyOptions = StrategyOptions {
    min_initial_axis_count: 3,
    refinement_tolerance: 1e-4,
    duplicate_cosine: 0.95,
};

/// How the directions of a view are found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strategy {
    /// Simultaneously, by the index of the whole view.
    Joint,
    /// Sequentially, each maximizing the joint index with the earlier directions fixed.
    Stepwise,
    /// From a larger joint view, dropping one dimension at a time.
    Backward,
    /// Sequentially, each maximizing the one-dimensional index orthogonally to the earlier ones.
    Deflation,
    /// Sequentially, each after the earlier ones were Gaussianized. They may be oblique.
    Removal,
}

impl Strategy {
    /// Returns the candidate views, best first. A multi-step strategy returns exactly one.
    pub(super) fn find_candidates(
        self,
        search: Search<'_>,
        axis_count: usize,
        budget: SearchBudget,
    ) -> Result<Vec<Candidate>> {
        search.runtime.plan_work(self.count_progress_units(axis_count, search.dimension()));
        self.run_planned_search(search, axis_count, budget)
    }

    /// Returns the number of multi-start searches that the strategy runs.
    pub(super) fn count_steps(self, axis_count: usize, dimension: usize) -> usize {
        match self {
            Self::Joint => 1,
            Self::Backward => 1 + choose_initial_axis_count(axis_count, dimension) - axis_count,
            Self::Stepwise | Self::Deflation | Self::Removal => axis_count,
        }
    }

    /// Returns the units of progress that the strategy reports.
    pub(super) fn count_progress_units(self, axis_count: usize, dimension: usize) -> usize {
        SEARCH_PROGRESS_UNITS * self.count_steps(axis_count, dimension)
    }

    /// [`Self::find_candidates`], for a caller that has planned [`Self::count_progress_units`].
    pub(super) fn run_planned_search(
        self,
        search: Search<'_>,
        axis_count: usize,
        budget: SearchBudget,
    ) -> Result<Vec<Candidate>> {
        if self.count_steps(axis_count, search.dimension()) == 1 {
            return search.find_best_views(axis_count, budget);
        }
        Ok(vec![match self {
            Self::Backward => search_backward(search, axis_count, budget)?,
            Self::Removal => search_with_removal(search, axis_count, budget)?,
            _ => search_forward(search, axis_count, self == Self::Stepwise, budget)?,
        }])
    }
}

/// Returns the number of axes that the backward strategy starts from.
fn choose_initial_axis_count(axis_count: usize, dimension: usize) -> usize {
    (axis_count + 1).max(OPTIONS.min_initial_axis_count).min(dimension)
}

/// Returns the best view of one step. Each step has its own random streams.
fn run_step(
    search: Search<'_>,
    axis_count: usize,
    step: usize,
    budget: SearchBudget,
) -> Result<Candidate> {
    let budget =
        SearchBudget { view_count: 1, seed: derive_step_seed(budget.seed, step), ..budget };
    Ok(search.find_best_views(axis_count, budget)?.remove(0))
}

/// Stacks the last direction of each step into one view, with the minimum of their start counts.
/// It has converged only if every step has.
fn combine_steps(steps: &[Candidate]) -> Candidate {
    let directions = steps.iter().map(|step| step.frame.row(step.frame.row_count() - 1));
    let has_converged = steps.iter().all(|step| step.stop_reason == StopReason::Converged);
    Candidate {
        frame: Matrix::from_rows(steps[0].frame.column_count(), directions),
        start_count: steps.iter().map(|step| step.start_count).min().unwrap_or(0),
        stop_reason: if has_converged {
            StopReason::Converged
        } else {
            StopReason::OutOfEvaluations
        },
        ..steps[0].clone()
    }
}

/// The stepwise strategy if `scores_jointly`, and otherwise deflation.
fn search_forward(
    search: Search<'_>,
    axis_count: usize,
    scores_jointly: bool,
    budget: SearchBudget,
) -> Result<Candidate> {
    let mut steps = vec![run_step(search, 1, 0, budget)?];
    for step in 1..axis_count {
        let earlier_axes = combine_steps(&steps).frame;
        let complement = linalg::orthogonal_complement(&earlier_axes);
        // Beyond `max_joint_axes`, the earlier axes only add a constant to the index.
        let is_joint = scores_jointly && step < search.index.properties().max_joint_axes;
        let fixed_axes = is_joint.then_some(&earlier_axes);
        let constrained = Search { subspace: Some(&complement), fixed_axes, ..search };
        steps.push(run_step(constrained, 1, step, budget)?);
    }
    Ok(combine_steps(&steps))
}

fn search_backward(
    search: Search<'_>,
    axis_count: usize,
    budget: SearchBudget,
) -> Result<Candidate> {
    let initial_count = choose_initial_axis_count(axis_count, search.dimension());
    let mut view = run_step(search, initial_count, 0, budget)?;
    for size in (axis_count..initial_count).rev() {
        view = run_step(Search { subspace: Some(&view.frame), ..search }, size, size, budget)?;
    }
    // The dropped dimensions have biased the remaining ones away from their own optimum.
    search.refine_optimum(view, OPTIONS.refinement_tolerance)
}

fn search_with_removal(
    search: Search<'_>,
    axis_count: usize,
    budget: SearchBudget,
) -> Result<Candidate> {
    ensure!(
        search.index.labels().is_none(),
        "strategy=\"removal\" does not support a supervised index, because Gaussianizing a direction preserves the order of the classes along it; use another strategy"
    );
    let StrategyOptions { duplicate_cosine, refinement_tolerance, .. } = OPTIONS;
    let mut data = GaussianizedData::new(search.projector);
    let mut steps: Vec<Candidate> = Vec::new();
    let mut earlier_axes = Matrix::zeros(0, search.dimension());
    for step in 0..axis_count {
        let complement = linalg::orthogonal_complement(&earlier_axes);
        let is_independent = |candidate: &Candidate| {
            let squared_sine: f64 = (complement.iter_rows())
                .map(|axis| simd::dot(axis, candidate.frame.as_slice()).powi(2))
                .sum();
            squared_sine >= 1.0 - duplicate_cosine * duplicate_cosine
        };
        let residual_search = Search { projector: &data, ..search };
        let mut candidate = run_step(residual_search, 1, step, budget)?;
        if !is_independent(&candidate) {
            // A view needs linearly independent directions, so repeat the step in the complement.
            search.runtime.plan_work(SEARCH_PROGRESS_UNITS);
            let constrained = Search { subspace: Some(&complement), ..residual_search };
            candidate = run_step(constrained, 1, step, budget)?;
        }
        if step + 1 < axis_count {
            data.gaussianize_direction(&candidate.frame, search.runtime)?;
        }
        // Removal distorts the data slightly, so the direction is refined on the original data.
        let start = Candidate { value: f64::NEG_INFINITY, ..candidate.clone() };
        let refined = search.refine_optimum(start, refinement_tolerance)?;
        let is_same_optimum =
            simd::dot(refined.frame.as_slice(), candidate.frame.as_slice()) > duplicate_cosine;
        steps.push(if is_same_optimum && is_independent(&refined) { refined } else { candidate });
        earlier_axes = combine_steps(&steps).frame;
    }
    Ok(combine_steps(&steps))
}
