//! Converts search candidates to reported views: rescores, ranks, rotates and orients them.

use std::cmp::Reverse;

use pp_index::Invariance;
use pp_numeric::{Matrix, Result, Runtime, ensure, linalg, order};
use pp_optimize::StopReason;
use pp_search::{Candidate, Search, SearchBudget, WhitenedData};

use super::kind::{ViewKind, classify_view};
use super::modes::count_modes;
use super::problem::{SearchProblem, ViewOptions};
use super::sample::ColumnSample;
use super::sparse::sparsify_loadings;
use super::strategy::Strategy;

struct FinalizeOptions {
    /// A view with this fraction of the best index value competes on its mode count.
    near_optimal_fraction: f64,
    /// Modes are counted at this many of the widest bandwidths; narrower ones resolve noise.
    mode_bandwidth_count: usize,
    /// Starts for each axis when rotating within a view. Its dimension is low, so few suffice.
    rotation_starts_per_axis: usize,
    /// The relative change of the index, above rounding error, that forbids a sign flip.
    sign_tolerance: f64,
}

const OPTIONS: FinalizeOptions = FinalizeOptions {
    near_optimal_fraction: 0.85,
    mode_bandwidth_count: 3,
    rotation_starts_per_axis: 8,
    sign_tolerance: 1e-9,
};

/// One local optimum of the index.
#[derive(Clone, Debug)]
pub struct View {
    /// The directions as rows, in the table's units.
    pub components: Matrix,
    /// The index of the whole view.
    pub index_value: f64,
    /// The index of each axis. Empty for an index that may have no one-dimensional form.
    pub component_values: Vec<f64>,
    /// The number of starts that converged to this optimum.
    pub start_count: usize,
    /// Why its last local optimization ended.
    pub stop_reason: StopReason,
    /// What it shows.
    pub kind: ViewKind,
}

/// A candidate with the double-precision projection of the inlier rows on it.
struct ScoredCandidate {
    candidate: Candidate,
    projection: Matrix,
}

/// Returns the rotation of `projection` in which each axis maximizes the one-dimensional index of
/// `search` orthogonally to the earlier axes.
pub(super) fn find_best_rotation(
    search: Search<'_>,
    projection: &Matrix,
    budget: SearchBudget,
) -> Result<Matrix> {
    let axis_count = projection.row_count();
    let data = WhitenedData::from_columns(projection, search.runtime)?;
    let start_count = Some(OPTIONS.rotation_starts_per_axis * axis_count);
    let budget = SearchBudget { start_count, view_count: 1, ..budget };
    let search = Search { projector: &data, ..search };
    Ok(Strategy::Deflation.find_candidates(search, axis_count, budget)?.remove(0).frame)
}

/// The context of the search, without its single-precision data.
pub(super) struct ViewFinalizer<'a> {
    pub problem: &'a SearchProblem<'a>,
    pub sample: &'a ColumnSample,
    pub options: ViewOptions,
    pub runtime: &'a Runtime,
}

impl ViewFinalizer<'_> {
    /// Returns the views of `candidates`, best first.
    pub fn finalize_views(&self, candidates: Vec<Candidate>) -> Result<Vec<View>> {
        let mut ranked = self.rank_candidates(candidates)?;
        if self.options.rank_by_mode_count && !self.options.is_automatic {
            let best_rank = self.find_most_multimodal(&ranked)?;
            ranked[..=best_rank].rotate_right(1);
        }
        self.rotate_within_span(&mut ranked[0])?;
        self.runtime
            .map_items(ranked, self.estimate_view_cost(), |_, scored| self.build_view(scored))
    }

    /// Returns the cost of scoring one view, for parallelizing over views. A few long views balance
    /// badly across threads, so they report 0, run serially, and parallelize over their points.
    fn estimate_view_cost(&self) -> f64 {
        let point_count = self.problem.prepared.rows().len();
        if point_count > 4 * pp_numeric::ROW_CHUNK {
            0.0
        } else {
            50.0 * (self.options.component_count * point_count) as f64
        }
    }

    fn score_projection(&self, projection: Matrix) -> Result<f64> {
        self.problem.score_projection(self.problem.index(), projection, self.runtime)
    }

    /// Sorts the candidates by decreasing index, unless the automatic search has ranked them. The
    /// search ran in single precision, so the index is recomputed from the table.
    fn rank_candidates(&self, candidates: Vec<Candidate>) -> Result<Vec<ScoredCandidate>> {
        let frames: Vec<_> = candidates.iter().map(|candidate| &candidate.frame).collect();
        let projections = self.problem.prepared.project(&frames, self.runtime)?;
        let mut ranked = self.runtime.map_items(
            candidates.into_iter().zip(projections),
            self.estimate_view_cost(),
            |_, (candidate, projection)| {
                let value = self.score_projection(projection.clone())?;
                Ok(ScoredCandidate { candidate: Candidate { value, ..candidate }, projection })
            },
        )?;
        ranked.retain(|scored| scored.candidate.value.is_finite());
        ensure!(!ranked.is_empty(), "the index is not finite for any evaluated view");
        if !self.options.is_automatic {
            ranked.sort_by(|left, right| right.candidate.value.total_cmp(&left.candidate.value));
        }
        Ok(ranked)
    }

    /// Returns the rank of the first near-optimal view that has the most modes.
    fn find_most_multimodal(&self, ranked: &[ScoredCandidate]) -> Result<usize> {
        let min_value = OPTIONS.near_optimal_fraction * ranked[0].candidate.value;
        let near_optimal_count =
            ranked.iter().take_while(|scored| scored.candidate.value >= min_value).count();
        if near_optimal_count < 2 || !(2..=3).contains(&self.options.component_count) {
            return Ok(0);
        }
        let mut bandwidths =
            self.problem.select_bandwidths(self.problem.index(), &ranked[0].projection);
        bandwidths.truncate(OPTIONS.mode_bandwidth_count);
        let mode_counts = self.runtime.map(near_optimal_count, 2e5, |rank| {
            bandwidths.iter().try_fold(1, |max_count, &bandwidth| {
                Ok(count_modes(&ranked[rank].projection, bandwidth, self.runtime)?.max(max_count))
            })
        })?;
        Ok((0..near_optimal_count).min_by_key(|&rank| Reverse(mode_counts[rank])).unwrap_or(0))
    }

    /// If the search determines only the span of a view, rotates the view so that each axis
    /// maximizes the one-dimensional index orthogonally to the earlier axes.
    fn rotate_within_span(&self, scored: &mut ScoredCandidate) -> Result<()> {
        let ScoredCandidate { candidate, projection } = scored;
        let axis_count = projection.row_count();
        let is_joint = matches!(self.options.strategy, Strategy::Joint | Strategy::Backward);
        if axis_count > 1
            && is_joint
            && self.problem.index().properties().scores_subspace(axis_count)
        {
            let search = self.problem.create_search(projection, self.runtime);
            let rotation = find_best_rotation(search, projection, self.options.budget)?;
            candidate.frame = linalg::matrix_product(rotation.view(), candidate.frame.view());
            *projection = linalg::matrix_product(rotation.view(), projection.view());
        }
        Ok(())
    }

    /// Orders the axes by decreasing index, and converts them to the table's units.
    fn build_view(&self, scored: ScoredCandidate) -> Result<View> {
        let mut component_values = self.score_axes(&scored)?;
        let ScoredCandidate { candidate, projection } = scored;
        let mut axis_order: Vec<usize> = (0..projection.row_count()).collect();
        // A stepwise view is a nested sequence, so its order must be preserved.
        if !component_values.is_empty() && self.options.strategy != Strategy::Stepwise {
            let negated: Vec<f64> = component_values.iter().map(|value| -value).collect();
            axis_order = order::argsort(&negated);
            component_values = axis_order.iter().map(|&axis| component_values[axis]).collect();
        }
        let directions = axis_order.iter().map(|&axis| candidate.frame.row(axis));
        let frame = Matrix::from_rows(candidate.frame.column_count(), directions);
        let is_orthogonal = self.options.strategy != Strategy::Removal;
        let mut components = self.problem.prepared.to_components(&frame, is_orthogonal);
        let kind =
            classify_view(self.sample, &self.problem.compute_loadings(&components), self.runtime)?;
        self.normalize_signs(&mut components, &axis_order, projection, candidate.value)?;
        let view = View {
            kind,
            components,
            index_value: candidate.value,
            component_values,
            start_count: candidate.start_count,
            stop_reason: candidate.stop_reason,
        };
        match self.options.max_nonzero_loadings {
            Some(max_count) if max_count < view.components.column_count() => {
                self.sparsify_view(view, candidate, max_count)
            }
            _ => Ok(view),
        }
    }

    /// Limits each axis to `max_count` columns, and scores the result.
    fn sparsify_view(&self, view: View, candidate: Candidate, max_count: usize) -> Result<View> {
        let loadings = self.problem.compute_loadings(&view.components);
        let loadings = sparsify_loadings(&loadings, self.sample, max_count, self.runtime)?;
        let mut components = self.problem.prepared.unscale_loadings(&loadings);
        let projection = self.problem.project_inliers(&components);
        let index_value = self.score_projection(projection.clone())?;
        let kind = classify_view(self.sample, &loadings, self.runtime)?;
        let candidate = Candidate { value: index_value, ..candidate };
        let scored = ScoredCandidate { candidate, projection };
        let component_values = self.score_axes(&scored)?;
        let axis_order = Vec::from_iter(0..components.row_count());
        self.normalize_signs(&mut components, &axis_order, scored.projection, index_value)?;
        Ok(View { components, index_value, component_values, kind, ..view })
    }

    /// Returns the index of each axis, or nothing if the index may have no one-dimensional form.
    fn score_axes(&self, scored: &ScoredCandidate) -> Result<Vec<f64>> {
        let properties = self.problem.index().properties();
        if scored.projection.row_count() == 1 {
            Ok(vec![scored.candidate.value])
        } else if properties.invariance != Invariance::Unknown || properties.max_joint_axes == 1 {
            (scored.projection.iter_rows())
                .map(|scores| self.score_projection(Matrix::from_rows(scores.len(), [scores])))
                .collect()
        } else {
            Ok(Vec::new())
        }
    }

    /// Makes the largest loading of each component positive, unless that changes the index.
    /// `axis_order` maps each component to its row of `projection`.
    fn normalize_signs(
        &self,
        components: &mut Matrix,
        axis_order: &[usize],
        mut projection: Matrix,
        index_value: f64,
    ) -> Result<()> {
        let may_depend_on_sign =
            self.problem.index().properties().invariance == Invariance::Unknown;
        for (component, &axis) in components.iter_rows_mut().zip(axis_order) {
            if self.problem.prepared.find_largest_loading(component) >= 0.0 {
                continue;
            }
            if may_depend_on_sign {
                let mut reflected = projection.clone();
                reflected.row_mut(axis).iter_mut().for_each(|score| *score = -*score);
                let change = self.score_projection(reflected.clone())? - index_value;
                if change.abs() > OPTIONS.sign_tolerance * index_value.abs() {
                    continue;
                }
                projection = reflected;
            }
            // Subtraction, unlike negation, keeps a zero weight at +0.0.
            component.iter_mut().for_each(|weight| *weight = 0.0 - *weight);
        }
        Ok(())
    }
}
