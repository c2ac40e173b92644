//! Builds a tour of a table from a route.

use pp_index::{Index, Invariance};
use pp_numeric::{Matrix, Result, Runtime, Table, ensure, linalg};
use pp_preprocess::prepared::{IndexRequirements, PreparedTable, Rank};

use super::guided::{self, Endpoint};
use super::{geodesic, grand};
use crate::views::{SearchProblem, ViewOptions, find_views};

/// Frames converted to the table's units in one matrix product, between checks for cancellation.
const FRAME_BATCH_SIZE: usize = 64;

/// How the keyframes of a tour are selected. A view is two directions as rows, in the table's units.
pub enum Route<'a> {
    /// The first two columns, then random planes, then the first two columns again.
    Grand {
        /// The number of planes, including the first.
        view_count: usize,
        /// Whether to skip whitening, and only exclude outliers and standardize the columns.
        keep_correlations: bool,
    },
    /// The given views.
    Between(Vec<Matrix>),
    /// The iterates of an optimizer.
    Guided {
        /// The index to maximize.
        index: &'a dyn Index,
        /// The first view. With `None`, the tour runs from a random view to the best one.
        start: Option<Matrix>,
    },
}

/// The result of [`build_tour`].
#[derive(Clone, Debug)]
pub struct Tour {
    /// The mean of each column over the inlier rows.
    pub center: Vec<f64>,
    /// The standard deviation of each column over the inlier rows.
    pub scale: Vec<f64>,
    /// Two rows for each frame, in the table's units.
    pub frames: Matrix,
    /// The frame index of each keyframe.
    pub keyframe_indices: Vec<usize>,
    /// For a guided tour, the index value at each keyframe. Otherwise empty.
    pub index_values: Vec<f64>,
    /// The rank of the space that the plane moves in.
    pub rank: Rank,
    /// The number of rows that do not affect the path.
    pub outlier_count: usize,
}

/// Keyframes in the search coordinates of a preprocessed table.
struct Keyframes<'a> {
    prepared: PreparedTable<'a>,
    views: Vec<Matrix>,
    index_values: Vec<f64>,
}

/// Returns the tour of `table` along `route`, with frames at most `max_step` radians apart. Angles
/// are measured after the scaling in `options`.
pub fn build_tour(
    table: &Table<'_>,
    route: &Route<'_>,
    options: ViewOptions,
    max_step: f64,
    runtime: &Runtime,
) -> Result<Tour> {
    let Keyframes { prepared, views, index_values } =
        select_keyframes(table, route, options, runtime)?;
    let (search_frames, keyframe_indices) =
        geodesic::interpolate_keyframes(&views, max_step, table.column_count(), runtime)?;
    let mut frames = Matrix::zeros(0, table.column_count());
    for batch in search_frames.chunks(FRAME_BATCH_SIZE) {
        runtime.check_cancellation()?;
        let components = prepared.to_components(&stack_views(batch), false);
        components.iter_rows().for_each(|direction| frames.push_row(direction));
    }
    let (center, scale) = (prepared.center(), prepared.scale().collect());
    let (rank, outlier_count) = (prepared.rank(), prepared.outliers.len());
    Ok(Tour { center, scale, frames, keyframe_indices, index_values, rank, outlier_count })
}

fn select_keyframes<'a>(
    table: &'a Table<'a>,
    route: &Route<'a>,
    options: ViewOptions,
    runtime: &Runtime,
) -> Result<Keyframes<'a>> {
    match route {
        Route::Grand { view_count, keep_correlations } => {
            let mut prepared = prepare_without_index(table, options, runtime)?;
            if *keep_correlations {
                prepared.disable_whitening();
            }
            let views =
                grand::sample_keyframes(prepared.dimension(), *view_count, options.budget.seed);
            Ok(Keyframes { prepared, views, index_values: Vec::new() })
        }
        Route::Between(bases) => {
            let prepared = prepare_without_index(table, options, runtime)?;
            let views = convert_views(&prepared, bases, |index| format!("bases[{index}]"))?;
            Ok(Keyframes { prepared, views, index_values: Vec::new() })
        }
        Route::Guided { index, start } => {
            // `check_dimension` reports a table of rank 1 in terms of tours, not `n_components`.
            let one_component = ViewOptions { component_count: 1, ..options };
            let (problem, data) =
                SearchProblem::prepare_table(table, *index, one_component, runtime)?;
            check_dimension(&problem.prepared)?;
            let convert_view = |view: Matrix| {
                Result::Ok(convert_views(&problem.prepared, &[view], |_| "start".into())?.remove(0))
            };
            let endpoint = match start {
                Some(start) => Endpoint::Start(convert_view(start.clone())?),
                None => {
                    let best_view = find_views(table, *index, options, runtime)?.views.remove(0);
                    Endpoint::Target(convert_view(best_view.components)?)
                }
            };
            let search = problem.create_search(&data, runtime);
            let (views, index_values) =
                guided::trace_optimizer(search, endpoint, options.budget.seed)?;
            Ok(Keyframes { prepared: problem.prepared, views, index_values })
        }
    }
}

fn prepare_without_index<'a>(
    table: &'a Table<'a>,
    options: ViewOptions,
    runtime: &Runtime,
) -> Result<PreparedTable<'a>> {
    let requirements = IndexRequirements {
        invariance: Invariance::Location,
        labels: None,
        seeks_non_normality: false,
    };
    let prepared =
        PreparedTable::new(table, requirements, options.scaling, options.budget.seed, runtime)?;
    check_dimension(&prepared)?;
    Ok(prepared)
}

fn check_dimension(prepared: &PreparedTable<'_>) -> Result<()> {
    ensure!(
        prepared.dimension() >= 2,
        "a tour needs two independent, non-constant columns, and X has only one"
    );
    Ok(())
}

/// Concatenates the rows of at least one view.
fn stack_views(views: &[Matrix]) -> Matrix {
    Matrix::from_rows(views[0].column_count(), views.iter().flat_map(Matrix::iter_rows))
}

/// Converts views from the table's units to unit vectors in search coordinates. `format_name`
/// returns the parameter name of a view, for the error message.
fn convert_views(
    prepared: &PreparedTable<'_>,
    views: &[Matrix],
    format_name: impl Fn(usize) -> String,
) -> Result<Vec<Matrix>> {
    let mut directions = prepared.to_search_coordinates(&stack_views(views))?;
    directions.iter_rows_mut().for_each(|direction| _ = linalg::normalize(direction));
    let extract_view = |index: usize| {
        let axes = [0, 1].map(|axis| directions.row(2 * index + axis));
        let view = Matrix::from_rows(directions.column_count(), axes);
        ensure!(
            geodesic::spans_plane(&view),
            "{} is not a plane: the projection of X is constant on one of its directions, or collinear on the two",
            format_name(index)
        );
        Ok(view)
    };
    (0..views.len()).map(extract_view).collect()
}
