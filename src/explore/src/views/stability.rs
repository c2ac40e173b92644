//! Repeats the complete fit on bootstrap samples, and scores each on its out-of-bag rows.

use pp_index::Index;
use pp_numeric::random::{RngExt, Stream};
use pp_numeric::whitening::Moments;
use pp_numeric::{Matrix, Result, Runtime, Table, ensure};

use super::fit::find_views;
use super::problem::{SearchProblem, ViewOptions};
use crate::streams::create_replicate_stream;

struct BootstrapOptions {
    /// About 37% of the rows are out of bag, and they must suffice to evaluate the index.
    min_rows_per_component: usize,
    /// Each fit plans its own progress only when it starts, so completed fits must outweigh that.
    progress_units_per_fit: usize,
}

const OPTIONS: BootstrapOptions =
    BootstrapOptions { min_rows_per_component: 20, progress_units_per_fit: 10_000 };

/// The best view of one bootstrap sample.
#[derive(Clone, Debug)]
pub struct BootstrapFit {
    /// The directions as rows, in the table's units.
    pub components: Matrix,
    /// The joint covariance of the reference view's scores, followed by this view's.
    pub covariance: Matrix,
    /// The index on the distinct rows of the sample.
    pub in_bag_value: f64,
    /// The index on the rows that are not in the sample.
    pub out_of_bag_value: f64,
}

/// The result of [`bootstrap_views`].
#[derive(Clone, Debug)]
pub struct BootstrapResult {
    /// The fit of each sample.
    pub fits: Vec<BootstrapFit>,
    /// The standard deviation of each column over the inlier rows.
    pub scale: Vec<f64>,
}

/// Fits `replicate_count` bootstrap samples of the inlier rows, and compares each with the view
/// whose components are `reference`.
pub fn bootstrap_views(
    table: &Table<'_>,
    index: &dyn Index,
    options: ViewOptions,
    reference: &Matrix,
    replicate_count: usize,
    runtime: &Runtime,
) -> Result<BootstrapResult> {
    let (problem, _) = SearchProblem::prepare_table(table, index, options, runtime)?;
    let inlier_rows = problem.prepared.rows();
    let row_count = inlier_rows.len();
    let min_row_count = OPTIONS.min_rows_per_component * options.component_count;
    ensure!(
        row_count >= min_row_count,
        "X has {row_count} inlier rows; stability needs at least {min_row_count} to score out-of-bag rows"
    );
    let reference_projection = problem.project_inliers(reference);
    runtime.plan_work(replicate_count * OPTIONS.progress_units_per_fit);
    let cost = 1e5 + 400.0 * (row_count * table.column_count()) as f64;
    let fits = runtime.map(replicate_count, cost, |replicate| {
        let (seed, mut generator) = create_replicate_stream(options.budget.seed, replicate);
        // The automatic search would take the copies of a row for its nearest neighbors. A random
        // half of the rows has no copies, and the same variance about the fit as a bootstrap sample.
        let multiplicities = match options.is_automatic {
            true => (0..row_count).map(|_| usize::from(generator.random_bool(0.5))).collect(),
            false => sample_multiplicities(&mut generator, row_count),
        };
        let sample_rows: Vec<usize> = (inlier_rows.iter().zip(&multiplicities))
            .flat_map(|(&row, &multiplicity)| std::iter::repeat_n(row, multiplicity))
            .collect();
        let components = fit_rows(table, &sample_rows, index, options.with_seed(seed), runtime)?;
        runtime.advance_progress(OPTIONS.progress_units_per_fit);

        let (in_bag, out_of_bag): (Vec<_>, Vec<_>) =
            (0..row_count).partition(|&point| multiplicities[point] > 0);
        let projection = problem.project_inliers(&components);
        let scores = reference_projection.iter_rows().chain(projection.iter_rows());
        Ok(BootstrapFit {
            components,
            covariance: Moments::from_block(&Matrix::from_rows(row_count, scores)).covariance(),
            in_bag_value: score_subset(&problem, &projection, &in_bag, runtime)?,
            out_of_bag_value: score_subset(&problem, &projection, &out_of_bag, runtime)?,
        })
    })?;
    Ok(BootstrapResult { fits, scale: problem.prepared.scale().collect() })
}

/// Returns how often each row occurs in a bootstrap sample.
fn sample_multiplicities(generator: &mut Stream, row_count: usize) -> Vec<usize> {
    let mut multiplicities = vec![0; row_count];
    (0..row_count).for_each(|_| multiplicities[generator.random_range(0..row_count)] += 1);
    multiplicities
}

/// Returns the components of the best view of the given `rows` of `table`.
fn fit_rows(
    table: &Table<'_>,
    rows: &[usize],
    index: &dyn Index,
    options: ViewOptions,
    runtime: &Runtime,
) -> Result<Matrix> {
    let block = table.gather_rows(rows.iter().copied());
    let sample = Table::from_columns(block.iter_rows().collect());
    let sample_index = index.select_points(rows);
    let index = sample_index.as_deref().unwrap_or(index);
    Ok(find_views(&sample, index, options, runtime)?.views.remove(0).components)
}

/// Returns the index of the given `points` (columns) of `projection`.
fn score_subset(
    problem: &SearchProblem<'_>,
    projection: &Matrix,
    points: &[usize],
    runtime: &Runtime,
) -> Result<f64> {
    let subset_index = problem.index().select_points(points);
    let index = subset_index.as_deref().unwrap_or(problem.index());
    problem.score_projection(index, projection.select_columns(points), runtime)
}
