//! P-values that account for the search, by repeating it on replicates from a null model.

use pp_index::{Index, Invariance};
use pp_numeric::{Matrix, Result, Runtime, Table, linalg, order};
use pp_search::{Candidate, Projector, SearchBudget, WhitenedData};
use pp_selection::monte_carlo::{ReplicatePlan, Significance};

use super::null_model::{NullModel, NullSampler};
use super::problem::{SearchProblem, ViewOptions};
use crate::streams::{create_replicate_stream, derive_stage_seed};

/// The options of a Monte Carlo test.
#[derive(Clone, Copy, Debug)]
pub struct TestOptions {
    /// The null hypothesis. A supervised index always uses [`NullModel::PermutedLabels`].
    pub null_model: NullModel,
    /// The maximum number of replicates for one p-value.
    pub max_replicates: usize,
    /// If set, a test stops as soon as its p-value is known to exceed this level.
    pub level: Option<f64>,
}

/// The result of one test.
#[derive(Clone, Debug)]
pub struct TestResult {
    /// The maximum of the index that the search found on the observed data.
    pub index_value: f64,
    /// The p-value, and the maximum of the index on each replicate.
    pub significance: Significance,
}

/// The result of [`test_directions`].
#[derive(Clone, Debug)]
pub struct DirectionTests {
    /// The tested directions as rows, in the table's units.
    pub components: Matrix,
    /// The standard deviation of each column.
    pub scale: Vec<f64>,
    /// The test of each direction.
    pub results: Vec<TestResult>,
}

/// Tests directions sequentially, each the best one orthogonal to the earlier ones.
///
/// It tests `options.component_count` directions or, if `test_options.level` is set, continues
/// until one is not significant.
pub fn test_directions(
    table: &Table<'_>,
    index: &dyn Index,
    options: ViewOptions,
    test_options: TestOptions,
    runtime: &Runtime,
) -> Result<DirectionTests> {
    let (problem, all_points) = prepare_points(table, index, options, runtime)?;
    let dimension = all_points.row_count();
    let mut directions = Matrix::zeros(0, dimension);
    let mut results: Vec<TestResult> = Vec::new();
    let max_count = if test_options.level.is_some() { dimension } else { options.component_count };
    for stage in 0..max_count {
        let complement = linalg::orthogonal_complement(&directions);
        let points = linalg::matrix_product(complement.view(), all_points.view());
        let seed = derive_stage_seed(options.budget.seed, stage);
        let options = ViewOptions { component_count: 1, ..options.with_seed(seed) };
        let test = SearchTest { problem: &problem, options, test_options, runtime };
        let best = test.search_observed(&points)?;
        directions
            .push_row(linalg::matrix_product(best.frame.view(), complement.view()).as_slice());

        let previous = results.last().map(|result| &result.significance);
        let mut significance = match previous {
            Some(previous) if test.can_reuse_replicates(previous, best.value) => previous.clone(),
            _ => test.compute_significance(best.value, &points, &complement)?,
        };
        // The hypotheses are nested, so the p-values must not decrease.
        significance.p_value =
            significance.p_value.max(previous.map_or(0.0, |previous| previous.p_value));
        let is_last = test_options.level.is_some_and(|level| significance.p_value > level);
        results.push(TestResult { index_value: best.value, significance });
        if is_last {
            break;
        }
    }
    let components = problem.prepared.to_signed_components(&directions);
    Ok(DirectionTests { components, scale: problem.prepared.scale().collect(), results })
}

/// Tests the best view of `options.component_count` directions as a whole.
pub fn test_view(
    table: &Table<'_>,
    index: &dyn Index,
    options: ViewOptions,
    test_options: TestOptions,
    runtime: &Runtime,
) -> Result<TestResult> {
    let (problem, points) = prepare_points(table, index, options, runtime)?;
    let test = SearchTest { problem: &problem, options, test_options, runtime };
    let index_value = test.search_observed(&points)?.value;
    let basis = Matrix::identity(points.row_count());
    let significance = test.compute_significance(index_value, &points, &basis)?;
    Ok(TestResult { index_value, significance })
}

/// Returns the search problem, and all of its points with one coordinate in each row.
fn prepare_points<'a>(
    table: &'a Table<'a>,
    index: &'a dyn Index,
    options: ViewOptions,
    runtime: &Runtime,
) -> Result<(SearchProblem<'a>, Matrix)> {
    let (problem, data) = SearchProblem::prepare_table(table, index, options, runtime)?;
    Ok((problem, data.gather_points(&Vec::from_iter(0..data.point_count()))))
}

/// One test, which applies the same search to the observed data and to every replicate.
struct SearchTest<'a> {
    problem: &'a SearchProblem<'a>,
    options: ViewOptions,
    test_options: TestOptions,
    runtime: &'a Runtime,
}

impl SearchTest<'_> {
    fn search_observed(&self, points: &Matrix) -> Result<Candidate> {
        self.runtime.plan_work(self.count_progress_units(points));
        self.find_best_view(points, self.options.budget.seed)
    }

    fn count_progress_units(&self, points: &Matrix) -> usize {
        self.options.strategy.count_progress_units(self.options.component_count, points.row_count())
    }

    fn find_best_view(&self, points: &Matrix, seed: u64) -> Result<Candidate> {
        let ViewOptions { component_count, strategy, budget, .. } = self.options;
        let data = WhitenedData::from_columns(points, self.runtime)?;
        let search = self.problem.create_search(&data, self.runtime);
        let budget = SearchBudget { view_count: 1, seed, ..budget };
        let mut best = strategy.run_planned_search(search, component_count, budget)?.remove(0);
        if strategy.count_steps(component_count, points.row_count()) > 1 {
            // A multi-step candidate carries the value of only one step, so score the whole view.
            let projection = linalg::matrix_product(best.frame.view(), points.view());
            best.value = self.problem.score_projection(search.index, projection, self.runtime)?;
        }
        Ok(best)
    }

    /// The rows of `basis` are the coordinate axes of `points` in the table's search coordinates.
    fn compute_significance(
        &self,
        observed_value: f64,
        points: &Matrix,
        basis: &Matrix,
    ) -> Result<Significance> {
        let prepared = &self.problem.prepared;
        let read_columns = || {
            let columns = prepared.read_standardized(&Vec::from_iter(0..points.column_count()));
            (columns, prepared.to_loadings(basis))
        };
        let sampler =
            NullSampler::new(self.select_null_model(), points, read_columns, self.runtime)?;
        let cost = 1e5 + 200.0 * points.as_slice().len() as f64;
        let mut replicates = ReplicatePlan {
            progress_units: self.count_progress_units(points),
            ..ReplicatePlan::new(self.test_options.max_replicates, cost)
        };
        if let Some(level) = self.test_options.level {
            replicates = replicates.with_decision_level(level);
        }
        replicates.run_test(observed_value, self.runtime, |replicate| {
            let (seed, mut generator) =
                create_replicate_stream(self.options.budget.seed, replicate);
            let sample = sampler.sample_replicate(&mut generator, self.runtime)?;
            Ok(self.find_best_view(&sample, seed)?.value)
        })
    }

    fn select_null_model(&self) -> NullModel {
        match self.problem.index().labels() {
            Some(_) => NullModel::PermutedLabels,
            None => self.test_options.null_model,
        }
    }

    /// Returns whether `index_value` is so far above the previous stage's replicates that new ones
    /// are unnecessary. The maximum on whitened normal data only decreases with the dimension.
    fn can_reuse_replicates(&self, previous: &Significance, index_value: f64) -> bool {
        let mut null_values = previous.null_values.clone();
        let max_value = null_values.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        self.select_null_model() == NullModel::Normal
            && self.problem.index().properties().invariance == Invariance::Affine
            && null_values.len() == self.test_options.max_replicates
            && index_value > 2.0 * max_value - order::median(&mut null_values)
    }
}
