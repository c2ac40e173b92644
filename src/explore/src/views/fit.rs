//! The complete fit: preprocess, search, and finalize the views.

use pp_index::Index;
use pp_numeric::{Result, Runtime, Table};
use pp_preprocess::prepared::Rank;
use pp_search::SEARCH_PROGRESS_UNITS;

use super::automatic::AutomaticSearch;
use super::finalize::{View, ViewFinalizer};
use super::problem::{SearchProblem, ViewOptions};
use super::relations::{Relation, find_relations};
use super::sample::ColumnSample;

/// The result of [`find_views`].
#[derive(Clone, Debug)]
pub struct ViewFit {
    /// The mean of each column over the inlier rows.
    pub center: Vec<f64>,
    /// The standard deviation of each column over the inlier rows.
    pub scale: Vec<f64>,
    /// The indices of the rows excluded as outliers.
    pub outliers: Vec<usize>,
    /// Whether more than half of the rows are identical.
    pub mostly_identical: bool,
    /// The rank of the search coordinates.
    pub rank: Rank,
    /// The distinct local optima, best first.
    pub views: Vec<View>,
    /// The near-identities between columns.
    pub relations: Vec<Relation>,
}

/// Finds the views of `table` that maximize `index`.
pub fn find_views(
    table: &Table<'_>,
    index: &dyn Index,
    options: ViewOptions,
    runtime: &Runtime,
) -> Result<ViewFit> {
    let (problem, data) = SearchProblem::prepare_table(table, index, options, runtime)?;
    let search = problem.create_search(&data, runtime);
    let ViewOptions { component_count: axis_count, budget, .. } = options;
    let sample = &ColumnSample::draw_rows(&problem.prepared, budget.seed);
    let (relations, excluded) = find_relations(&problem.prepared, sample, runtime)?;
    let candidates = if options.is_automatic {
        runtime.plan_work(SEARCH_PROGRESS_UNITS);
        let (coordinates, excluded) = (&problem.prepared, &excluded);
        AutomaticSearch { search, coordinates, sample, excluded, axis_count, budget }
            .find_distinct_views()?
    } else {
        options.strategy.find_candidates(search, axis_count, budget)?
    };
    drop(data);
    let views =
        ViewFinalizer { problem: &problem, sample, options, runtime }.finalize_views(candidates)?;
    let prepared = problem.prepared;
    Ok(ViewFit {
        center: prepared.center(),
        scale: prepared.scale().collect(),
        mostly_identical: prepared.mostly_identical,
        rank: prepared.rank(),
        outliers: prepared.outliers,
        views,
        relations,
    })
}
