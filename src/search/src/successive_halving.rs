//! Successive halving of candidates.

use pp_numeric::{Matrix, Result, simd};
use pp_optimize::StopReason;

use crate::options::OPTIONS;
use crate::{Candidate, Search};

impl Search<'_> {
    /// Optimizes the candidates a few steps at a time, merging duplicates and discarding the worse
    /// half, until at most `survivor_count` remain. Returns them in decreasing order of value.
    pub fn run_successive_halving(
        &self,
        mut candidates: Vec<Candidate>,
        survivor_count: usize,
    ) -> Result<Vec<Candidate>> {
        let mut step_count = 4;
        loop {
            candidates =
                self.update_candidates(candidates, step_count, |candidate| {
                    match candidate.stop_reason {
                        StopReason::Converged => Ok(candidate),
                        StopReason::OutOfEvaluations => {
                            self.maximize_locally(candidate, step_count, OPTIONS.halving_tolerance)
                        }
                    }
                })?;
            candidates.truncate(candidates.len().div_ceil(2).max(survivor_count));
            if candidates.len() <= survivor_count {
                return Ok(candidates);
            }
            step_count += step_count / 2;
        }
    }

    /// Optimizes `starts` at each of the decreasing `bandwidths`, keeping the better half each
    /// time, and returns the best candidate. Unlike [`Search::refine_optimum`], it always reaches
    /// the last bandwidth.
    pub fn anneal_candidates(
        &self,
        starts: Vec<Matrix>,
        bandwidths: &[f64],
        step_count: usize,
        tolerance: f64,
    ) -> Result<Candidate> {
        let mut candidates: Vec<Candidate> =
            starts.into_iter().map(|frame| self.create_candidate(frame)).collect();
        for (level, &bandwidth) in bandwidths.iter().enumerate() {
            let is_last = level + 1 == bandwidths.len();
            candidates.iter_mut().for_each(|candidate| {
                (candidate.bandwidth, candidate.stop_reason) =
                    (bandwidth, StopReason::OutOfEvaluations)
            });
            if level == 0 {
                candidates = self.run_successive_halving(candidates, bandwidths.len().min(4))?;
            }
            let tolerance = if is_last { tolerance } else { tolerance.max(1e-3) };
            candidates = self.update_candidates(candidates, step_count, |candidate| {
                self.maximize_locally(candidate, step_count, tolerance)
            })?;
            candidates.truncate(candidates.len().div_ceil(2).max(2));
        }
        Ok(candidates.remove(0))
    }

    /// Scores the candidates without optimizing them, and returns the distinct ones in decreasing
    /// order of value.
    pub fn rank_candidates(&self, candidates: Vec<Candidate>) -> Result<Vec<Candidate>> {
        self.update_candidates(candidates, 1, |candidate| self.maximize_locally(candidate, 0, 0.0))
    }

    /// Applies `update`, which costs about `step_count` steps, to all candidates in parallel, then
    /// calls [`Search::merge_duplicates`].
    pub(crate) fn update_candidates(
        &self,
        candidates: Vec<Candidate>,
        step_count: usize,
        update: impl Fn(Candidate) -> Result<Candidate> + Sync,
    ) -> Result<Vec<Candidate>> {
        let cost = candidates
            .first()
            .map_or(0.0, |first| self.estimate_step_cost(first.frame.row_count()))
            * step_count as f64;
        self.merge_duplicates(
            self.runtime.map_items(candidates, cost, |_, candidate| update(candidate))?,
        )
    }

    /// Sorts scored candidates by decreasing value, and merges each duplicate into the better
    /// candidate.
    pub(crate) fn merge_duplicates(
        &self,
        mut candidates: Vec<Candidate>,
    ) -> Result<Vec<Candidate>> {
        candidates.sort_by(|a, b| b.value.total_cmp(&a.value));
        let mut distinct: Vec<Candidate> = Vec::new();
        for candidate in candidates {
            self.runtime.check_cancellation()?;
            match distinct
                .iter_mut()
                .find(|better| self.is_same_view(&better.frame, &candidate.frame))
            {
                Some(better) => better.start_count += candidate.start_count,
                None => distinct.push(candidate),
            }
        }
        Ok(distinct)
    }

    fn is_same_view(&self, left: &Matrix, right: &Matrix) -> bool {
        // For a rotation-invariant index compare spans; otherwise match each axis to a single axis.
        let combine = if self.scores_subspace(left.row_count()) { |a, b| a + b } else { f64::max };
        let squared_sine = |axis| {
            1.0 - right.iter_rows().map(|other| simd::dot(axis, other).powi(2)).fold(0.0, combine)
        };
        left.iter_rows().map(squared_sine).sum::<f64>() < OPTIONS.duplicate_distance
    }
}
