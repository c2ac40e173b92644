//! The default search: candidates from entropy, valleys, neighbors and PCA, under one ranking.
//!
//! Entropy is affine invariant, so it finds structure that a linear map has hidden. On real tables
//! it also rewards skewness and thin residuals. Neighbors use the scales of the columns, and ignore
//! both. A candidate scores `ln(separation + floor) + weight * embedding index`: it must show gaps,
//! and keep the rows together that are similar in all columns.

mod embedding;
mod neighbors;
mod separation;
mod significance;
mod unimodal_null;

use pp_index::{Context, Parameters, score_view};
use pp_numeric::{Matrix, Result, linalg, simd};
use pp_optimize::StopReason;
use pp_search::{Candidate, SEARCH_PROGRESS_UNITS, Search, SearchBudget};

use self::embedding::{maximize_embedding, score_embedding};
use self::neighbors::{MetricOptions, NEIGHBOR_COUNT, NeighborGraph, learn_metric};
use self::separation::{Separation, measure_planes, measure_separation};
pub use self::significance::{SeparationTests, count_separated_directions, test_separation};
pub(super) use self::unimodal_null::UnimodalNull;
use super::finalize::find_best_rotation;
use super::modes::count_modes;
use super::sample::{ColumnSample, PrincipalAxes, project_and_whiten};

struct AutomaticOptions {
    /// With fewer rows for each dimension, entropy finds separated groups in noise, so it searches
    /// only the leading principal axes.
    rows_per_dimension: usize,
    /// The dimension is not reduced below this.
    min_dimension: usize,
    /// Above this dimension, the default starts of the entropy search would dominate the time.
    max_thorough_dimension: usize,
    /// The starts of such a search, and of the search for a valley.
    small_start_count: usize,
    /// The rows for each principal axis that the local scatter needs.
    rows_per_principal_axis: usize,
    /// One metric starts from the standardized columns. The other starts from nearly whitened ones,
    /// for groups that differ in shape while size dominates the variance.
    metrics: [MetricOptions; 2],
    /// Separations well below this are not distinguished.
    separation_floor: f64,
    /// Groups are plainly apart at this separation. Wider gaps must not outweigh a further group.
    max_separation: f64,
    /// The weight of the embedding index.
    embedding_weight: f64,
    /// The weight of the logarithm of the mode count, where only entropy has candidates.
    mode_weight: f64,
    /// The entropy index times the row count, which a normal sample rarely exceeds.
    max_normal_statistic: f64,
    /// That product for each fitted weight, which a search of noise rarely exceeds.
    min_statistic_per_parameter: f64,
    /// A smaller residual of a standardized column is rounding error.
    min_residual_variance: f64,
    /// A view is a near-copy of a better one if their mean squared canonical correlation is higher.
    max_overlap: f64,
}

const OPTIONS: AutomaticOptions = AutomaticOptions {
    rows_per_dimension: 10,
    min_dimension: 5,
    max_thorough_dimension: 128,
    small_start_count: 32,
    rows_per_principal_axis: 3,
    metrics: [
        MetricOptions {
            whitening_ridge: None,
            scatter_ridge: 0.01,
            eigenvalue_power: 0.0,
            round_count: 3,
        },
        MetricOptions {
            whitening_ridge: Some(0.003),
            scatter_ridge: 0.001,
            eigenvalue_power: 0.5,
            round_count: 3,
        },
    ],
    separation_floor: 0.03,
    embedding_weight: 0.5,
    mode_weight: 0.3,
    max_separation: 0.15,
    max_normal_statistic: 6.0,
    min_statistic_per_parameter: 3.0,
    min_residual_variance: 1e-8,
    max_overlap: 0.75,
};

/// The map between the search coordinates and the standardized columns.
pub(super) trait CoordinateSystem {
    /// Returns the loadings of the directions in `frame`.
    fn to_loadings(&self, frame: &Matrix) -> Matrix;
    /// Returns the regression of each direction of `loadings` on the search coordinates.
    fn to_frame(&self, loadings: &Matrix) -> Result<Matrix>;
}

impl CoordinateSystem for pp_preprocess::prepared::PreparedTable<'_> {
    fn to_loadings(&self, frame: &Matrix) -> Matrix {
        self.to_loadings(frame)
    }

    fn to_frame(&self, loadings: &Matrix) -> Result<Matrix> {
        self.to_search_coordinates(&self.unscale_loadings(loadings))
    }
}

/// A candidate with its ranking criteria.
pub(super) struct RankedView {
    pub candidate: Candidate,
    separation: Separation,
    score: f64,
}

/// One default search.
pub(super) struct AutomaticSearch<'a> {
    /// The entropy search of all rows, in whitened coordinates.
    pub search: Search<'a>,
    pub coordinates: &'a (dyn CoordinateSystem + Sync),
    pub sample: &'a ColumnSample,
    /// Loadings to which the entropy search stays uncorrelated: the residuals of relations.
    pub excluded: &'a Matrix,
    pub axis_count: usize,
    pub budget: SearchBudget,
}

impl AutomaticSearch<'_> {
    /// Returns all candidates, best first.
    pub fn rank_views(&self) -> Result<Vec<RankedView>> {
        let runtime = self.search.runtime;
        let max_axis_count = (self.sample.row_count() / OPTIONS.rows_per_principal_axis)
            .max(OPTIONS.min_dimension)
            .min(self.search.dimension());
        let principal = self.sample.compute_principal_axes(max_axis_count, runtime)?;
        let subspace = self.select_subspace(&principal)?;
        let search = Search { subspace: subspace.as_ref(), ..self.search };
        let mut candidates = self.find_entropy_candidates(search)?;
        let mut graphs = Vec::new();
        if principal.variances.len() > self.axis_count
            && self.sample.row_count() > 2 * NEIGHBOR_COUNT
            && !self.explains_table(&candidates[0], &principal)?
        {
            let weights;
            (weights, graphs) = self.find_neighbor_views(&principal)?;
            let loadings = linalg::matrix_product(weights.view(), principal.loadings.view());
            let frames = self.coordinates.to_frame(&loadings)?;
            let frames = self.append_valley_view(search, frames)?;
            for start in (0..frames.row_count()).step_by(self.axis_count) {
                let frame = Matrix::from_view(frames.view().subrows(start, self.axis_count));
                let stop_reason = StopReason::Converged;
                candidates.push(Candidate { stop_reason, ..self.search.create_candidate(frame) });
            }
        }
        let mut ranked = runtime
            .map_items(candidates, 3e5, |_, candidate| self.score_candidate(candidate, &graphs))?;
        ranked.sort_by(|left, right| right.score.total_cmp(&left.score));
        Ok(ranked)
    }

    /// Returns whether the table is `view` plus normal noise, which is all that neighbors could fit:
    /// `view` is no overfit, and the columns and principal components have normal residuals on it.
    fn explains_table(&self, view: &Candidate, principal: &PrincipalAxes) -> Result<bool> {
        let Search { index, projector, runtime, .. } = self.search;
        let parameter_count = (self.axis_count * self.search.dimension()) as f64;
        if view.value * (projector.point_count() as f64)
            < OPTIONS.min_statistic_per_parameter * parameter_count
        {
            return Ok(false);
        }
        let loadings = self.coordinates.to_loadings(&view.frame);
        let Some(view) = project_and_whiten(&loadings, &self.sample.searched, runtime)? else {
            return Ok(false);
        };
        // Normal scores hide groups in few-valued columns, so a view without gaps must compete.
        if (0..loadings.column_count()).any(|column| self.sample.is_discrete(column))
            && measure_planes(&view, runtime)?.total < 2.0 * OPTIONS.separation_floor
        {
            return Ok(false);
        }
        let residuals = self.sample.compute_residuals(&view);
        let components = linalg::matrix_product(principal.loadings.view(), residuals.view());
        let row_count = self.sample.row_count();
        let context = Context { bandwidth: index.list_bandwidths(row_count, 1)[0], runtime };
        for values in components.iter_rows().chain(residuals.iter_rows()) {
            let projection = &mut Matrix::from_rows(row_count, [values]);
            if simd::dot(values, values) > OPTIONS.min_residual_variance * row_count as f64
                && row_count as f64 * score_view(index, projection, None, context)?
                    > OPTIONS.max_normal_statistic
            {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Returns the best candidates that are not near-copies of better ones.
    pub fn find_distinct_views(&self) -> Result<Vec<Candidate>> {
        let mut views: Vec<Candidate> = Vec::new();
        for RankedView { candidate, .. } in self.rank_views()? {
            let is_copy = |view: &&mut Candidate| {
                let (left, right) = (view.frame.view(), candidate.frame.view().transpose());
                let cosines = linalg::matrix_product(left, right).into_vec();
                simd::dot(&cosines, &cosines) > OPTIONS.max_overlap * self.axis_count as f64
            };
            match views.iter_mut().find(is_copy) {
                Some(view) => view.start_count += candidate.start_count,
                None => views.push(candidate),
            }
        }
        views.truncate(self.budget.view_count);
        Ok(views)
    }

    fn find_entropy_candidates(&self, search: Search<'_>) -> Result<Vec<Candidate>> {
        let is_wide = search.dimension() > OPTIONS.max_thorough_dimension;
        let start_count = self.budget.start_count.or(is_wide.then_some(OPTIONS.small_start_count));
        // The candidates must not depend on the number of views that the caller keeps.
        let budget =
            SearchBudget { view_count: self.budget.view_count.max(5), start_count, ..self.budget };
        let mut candidates = search.find_best_views(self.axis_count, budget)?;
        // Fine structure is measured along the axes, so align them with it.
        let frame = &mut candidates[0].frame;
        let loadings = self.coordinates.to_loadings(frame);
        if self.axis_count > 1
            && project_and_whiten(&loadings, &self.sample.searched, search.runtime)?.is_some()
        {
            let projection = linalg::matrix_product(loadings.view(), self.sample.searched.view());
            let rotation = find_best_rotation(self.search, &projection, self.budget)?;
            *frame = linalg::matrix_product(rotation.view(), frame.view());
        }
        Ok(candidates)
    }

    /// Appends to the consecutive views in `frames` the direction that maximizes the valley index,
    /// completed by the leading axes of the last view. It finds one gap among many skewed columns.
    fn append_valley_view(&self, search: Search<'_>, mut frames: Matrix) -> Result<Matrix> {
        let index = pp_index::create_index("valley", &Parameters::default())?;
        let start_count = Some(OPTIONS.small_start_count);
        let budget = SearchBudget { start_count, view_count: 1, ..self.budget };
        search.runtime.plan_work(SEARCH_PROGRESS_UNITS);
        let best = Search { index: &*index, ..search }.find_best_views(1, budget)?.remove(0);
        let last_view = frames.row_count() - self.axis_count;
        frames.push_row(best.frame.as_slice());
        for axis in last_view..last_view + self.axis_count - 1 {
            let direction = frames.row(axis).to_vec();
            frames.push_row(&direction);
        }
        Ok(frames)
    }

    /// Returns the subspace of the entropy search, or `None` for the whole space.
    fn select_subspace(&self, principal: &PrincipalAxes) -> Result<Option<Matrix>> {
        let dimension = self.search.dimension();
        let max_dimension = (self.search.projector.point_count() / OPTIONS.rows_per_dimension)
            .max(OPTIONS.min_dimension);
        let subspace = if dimension > max_dimension {
            let leading = principal.loadings.iter_rows().take(max_dimension);
            let loadings = Matrix::from_rows(principal.loadings.column_count(), leading);
            let mut frame = self.coordinates.to_frame(&loadings)?;
            linalg::orthonormalize(&mut frame);
            frame
        } else if self.excluded.row_count() > 0 {
            // A residual that preprocessing has removed has no variance in these coordinates.
            let mut frame = Matrix::zeros(0, dimension);
            for residual in self.coordinates.to_frame(self.excluded)?.iter_rows_mut() {
                linalg::remove_projections(residual, frame.iter_rows());
                if linalg::normalize(residual) > 0.5 {
                    frame.push_row(residual);
                }
            }
            linalg::orthogonal_complement(&frame)
        } else {
            return Ok(None);
        };
        Ok((subspace.row_count() >= self.axis_count).then_some(subspace))
    }

    /// Returns views as consecutive rows of weights on the principal axes, and the graphs that
    /// rank all candidates: the neighbors in the standardized columns, and in each learned metric.
    fn find_neighbor_views(
        &self,
        principal: &PrincipalAxes,
    ) -> Result<(Matrix, Vec<NeighborGraph>)> {
        let (rank, runtime) = (principal.variances.len(), self.search.runtime);
        let select_leading =
            |axes: &Matrix| Matrix::from_rows(rank, axes.iter_rows().take(self.axis_count));
        let cost = 5.0 * (self.sample.row_count() as f64).powi(2);
        let results = runtime.map_items(OPTIONS.metrics, cost, |_, options| {
            let metric = learn_metric(principal, options, runtime)?;
            let start = select_leading(&metric.axes);
            let graph = metric.graphs.last().expect("round_count is positive");
            let optimum = maximize_embedding(principal, graph, &start, runtime)?;
            Ok(([start, optimum], metric.graphs))
        })?;
        let (mut weights, mut graphs) = (select_leading(&Matrix::identity(rank)), Vec::new());
        for (views, mut metric_graphs) in results {
            views.iter().flat_map(Matrix::iter_rows).for_each(|axis| weights.push_row(axis));
            if graphs.is_empty() {
                graphs.push(metric_graphs[0].clone());
            }
            graphs.extend(metric_graphs.pop());
        }
        Ok((weights, graphs))
    }

    fn score_candidate(
        &self,
        candidate: Candidate,
        graphs: &[NeighborGraph],
    ) -> Result<RankedView> {
        let runtime = self.search.runtime;
        let loadings = self.coordinates.to_loadings(&candidate.frame);
        let separation = self.measure_loadings(&loadings)?;
        let score = match project_and_whiten(&loadings, &self.sample.observed, runtime)? {
            None => f64::NEG_INFINITY,
            Some(view) if graphs.is_empty() => {
                // Entropy rewards compressing one group as much as separating two.
                let bandwidth = pp_index::choose_valley_bandwidth(view.column_count());
                let mode_count = count_modes(&view, bandwidth, runtime)?.max(1) as f64;
                (separation.total + OPTIONS.separation_floor).ln()
                    + candidate.value.max(f64::MIN_POSITIVE).ln()
                    + OPTIONS.mode_weight * mode_count.ln()
            }
            Some(view) => {
                let volume = separation.total.min(OPTIONS.max_separation);
                (volume + OPTIONS.separation_floor).ln()
                    + OPTIONS.embedding_weight * score_embedding(&view, graphs)
            }
        };
        Ok(RankedView { candidate, separation, score })
    }

    fn measure_loadings(&self, loadings: &Matrix) -> Result<Separation> {
        measure_separation(self.sample, loadings, self.search.min_bandwidth, self.search.runtime)
    }
}
