//! Searches for the projection with the best valley, and bounds its p-value.

use pp_numeric::{Matrix, Result};
use pp_search::{SEARCH_PROGRESS_UNITS, Search, SearchBudget};

use super::options::SPLIT_OPTIONS;
use super::split::TestResult;
use super::valley::{Cut, find_best_cut};

/// A search with the valley index in nested subspaces.
#[derive(Clone, Copy)]
pub struct ValleySearch<'a> {
    pub search: Search<'a>,
    /// The dimensions of the subspaces, largest first.
    pub subspace_sizes: &'a [usize],
    pub min_cluster_size: usize,
    pub seed: u64,
}

impl ValleySearch<'_> {
    /// Returns a direction and its cut, from searches in the spans of the leading rows of `axes`.
    ///
    /// Among the clearly significant cuts it selects the one with the lowest density. The test
    /// uses the maximum evidence over all cuts.
    pub fn find_best_valley(&self, axes: &Matrix) -> Result<(Matrix, Cut, TestResult)> {
        self.search.runtime.plan_work(self.subspace_sizes.len() * SEARCH_PROGRESS_UNITS);
        let candidates = self.find_candidates(axes)?;
        let best_test = (candidates.iter().map(|(_, _, test)| *test))
            .min_by(|a, b| a.p_value.total_cmp(&b.p_value).then(b.evidence.total_cmp(&a.evidence)))
            .expect("a search returns at least one view");
        let is_competitive = |test: &TestResult| {
            test.evidence == best_test.evidence
                || (test.p_value <= SPLIT_OPTIONS.clear_level
                    && test.evidence >= SPLIT_OPTIONS.min_evidence_fraction * best_test.evidence)
        };
        let (frame, cut, _) = (candidates.into_iter().filter(|(_, _, test)| is_competitive(test)))
            .min_by(|left, right| left.1.density.total_cmp(&right.1.density))
            .expect("the best candidate is competitive");
        Ok((frame, cut, best_test))
    }

    /// Returns each local optimum with its best cut.
    fn find_candidates(&self, axes: &Matrix) -> Result<Vec<(Matrix, Cut, TestResult)>> {
        let Search { projector, runtime, .. } = self.search;
        let (point_count, bandwidths) = (projector.point_count(), self.search.list_bandwidths(1));
        let view_count = SPLIT_OPTIONS.candidate_count;
        let budget = SearchBudget { start_count: None, view_count, seed: self.seed };
        let mut projection = Matrix::zeros(1, point_count);
        let mut cuts = Vec::new();
        for &size in self.subspace_sizes {
            let leading_axes = Matrix::from_rows(axes.column_count(), axes.iter_rows().take(size));
            let subspace = (size < axes.column_count()).then_some(&leading_axes);
            for candidate in (Search { subspace, ..self.search }).find_best_views(1, budget)? {
                projector.project_points(&candidate.frame, &mut projection, runtime)?;
                let cut = find_best_cut(
                    projection.as_slice(),
                    &bandwidths,
                    self.min_cluster_size,
                    runtime,
                )?;
                cuts.push((candidate.frame, cut, test_valley(cut.evidence, point_count, size)));
            }
        }
        Ok(cuts)
    }
}

/// Returns the dimensions of the subspaces to search, largest first.
pub fn choose_subspace_sizes(point_count: usize, dimension: usize) -> Vec<usize> {
    let mut sizes =
        [SPLIT_OPTIONS.min_points_per_dimension, SPLIT_OPTIONS.ample_points_per_dimension]
            .map(|points_per_dimension| (point_count / points_per_dimension).max(2).min(dimension))
            .to_vec();
    sizes.dedup();
    sizes
}

/// Tests the log likelihood ratio of the best valley that a search found.
///
/// In noise, that ratio has a typical value that grows with the dimension, and an exponential tail.
/// Both are fitted to normal and uniform samples, whichever has the deeper spurious valleys.
fn test_valley(log_ratio: f64, point_count: usize, dimension: usize) -> TestResult {
    let free_count = dimension.saturating_sub(2) as f64;
    let bias = SPLIT_OPTIONS.valley_bias * free_count * (free_count / point_count as f64).sqrt();
    let evidence = log_ratio - bias;
    let tail_scale = SPLIT_OPTIONS.valley_tail_scale * (dimension.max(3) as f64).sqrt();
    TestResult { evidence, p_value: (-evidence / tail_scale).exp().min(1.0) }
}
