//! The stages of a fit: read and transform the blocks, maximize, and orient the directions.

use pp_numeric::whitening::{Moments, compute_whitening_matrix};
use pp_numeric::{Matrix, Result, Runtime, Table, ensure, linalg, simd};
use pp_optimize::StopReason;
use pp_preprocess::isolated_outliers::find_isolated_outliers;
use pp_preprocess::profile::ProfiledTable;
use pp_search::{Projector, WhitenedData, maximize_with_subsampling};

use super::block::{BlockTransform, create_ranges};
use super::dependence::Dependence;
use super::problem::BlockProblem;
use crate::geometry::{compute_mean, find_leading_sign, subtract_center};
use crate::reference_rows::sample_reference_rows;

/// Whitening a block costs the cube of its column count.
const MAX_WHITENED_COLUMN_COUNT: usize = 5000;
/// Above this row count, and eight rows for each column, a linear measure uses only the covariance.
const MAX_UNCOMPRESSED_ROW_COUNT: usize = 8192;
/// The rows for each principal axis of a reduced block. Two such blocks of noise have a canonical
/// correlation of at most about 0.6.
const ROWS_PER_AXIS: usize = 10;

/// The fitted directions.
#[derive(Clone, Debug)]
pub struct BlockFit {
    /// The mean of each column.
    pub center: Vec<f64>,
    /// The standard deviation of each column.
    pub column_scales: Vec<f64>,
    /// For each block, its direction over its own columns, in the table's units.
    pub directions: Vec<Vec<f64>>,
    /// The dependence along each link.
    pub dependences: Vec<f64>,
    /// The indices of the excluded rows.
    pub outliers: Vec<usize>,
    /// For each block, the number of principal axes that it was reduced to, if it was.
    pub reduced_ranks: Vec<Option<usize>>,
    /// Whether more than half of the rows are identical.
    pub mostly_identical: bool,
    /// Why the optimizer stopped.
    pub stop_reason: StopReason,
}

/// Maximizes the sum of the absolute dependences over `links`. The columns of `table` form
/// consecutive blocks with the column counts in `block_sizes`.
pub fn fit_blocks(
    table: &Table<'_>,
    block_sizes: &[usize],
    links: &[(usize, usize)],
    dependence: Dependence,
    seed: u64,
    runtime: &Runtime,
) -> Result<BlockFit> {
    let (row_count, column_count) = (table.row_count(), table.column_count());
    let whiten = dependence != Dependence::Covariance;
    ensure!(row_count > 1, "X has 1 sample; at least 2 are required");
    ensure!(
        !whiten || column_count <= MAX_WHITENED_COLUMN_COUNT,
        "the blocks have {column_count} columns, above the limit of {MAX_WHITENED_COLUMN_COUNT}; reduce the columns first"
    );
    let sample = sample_reference_rows(row_count, column_count, seed);
    let columns = ProfiledTable::new(table, &sample, false, seed, runtime)?;
    // The linear measures are defined on all rows, outliers included.
    let is_linear = matches!(dependence, Dependence::Pearson | Dependence::Covariance);
    let outliers = match is_linear {
        true => Vec::new(),
        false => find_isolated_outliers(&columns, &sample, None, runtime)?,
    };
    let rows: Vec<usize> =
        (0..row_count).filter(|row| outliers.binary_search(row).is_err()).collect();
    let (mean, points) =
        if is_linear && row_count > MAX_UNCOMPRESSED_ROW_COUNT.max(8 * column_count) {
            compress_to_sigma_points(&columns, &rows, runtime)?
        } else {
            let points = columns.read_scaled(&rows);
            let mean = compute_mean(&points);
            let centered = subtract_center(points, &mean);
            (mean, centered)
        };
    let factor = (rows.len() - 1) as f64 / (rows.len() * (points.column_count() - 1)) as f64;
    let (center, column_scales): (Vec<f64>, Vec<f64>) =
        (columns.profiles.iter().zip(mean).zip(points.iter_rows()))
            .map(|((profile, mean), column)| {
                let deviation = (factor * simd::dot(column, column)).sqrt();
                (profile.center + profile.scale * mean, profile.scale * deviation)
            })
            .unzip();

    let mut reduced_ranks = vec![None; block_sizes.len()];
    let transform_points = |max_ranks: &[Option<usize>]| {
        transform_blocks(&points, &columns, block_sizes, whiten, max_ranks, runtime)
    };
    let (mut transforms, mut blocks) = transform_points(&reduced_ranks)?;
    if whiten {
        reduced_ranks = choose_reduced_ranks(&blocks, links, rows.len());
    }
    if reduced_ranks.iter().any(Option::is_some) {
        (transforms, blocks) = transform_points(&reduced_ranks)?;
    }
    drop(points);
    let score_units: Vec<f64> =
        transforms.iter().map(|block| if whiten { 1.0 } else { block.max_scale }).collect();
    let max_unit = score_units.iter().copied().fold(0.0, f64::max);
    let block_weights: &Vec<f64> = &score_units.iter().map(|unit| unit / max_unit).collect();
    let problem = BlockProblem { blocks, block_weights, links, dependence, seed, runtime };
    let optimum = maximize_with_subsampling(&problem, seed, 0)?;

    let mut scores = problem.compute_scores(&optimum.point)?;
    let mut directions: Vec<Vec<f64>> = (transforms.iter().zip(problem.direction_ranges()))
        .map(|(transform, range)| transform.to_table_units(&optimum.point.as_slice()[range]))
        .collect();
    orient_directions(&problem, &column_scales, &mut directions, &mut scores);
    let measure_link = |&(left, right): &(usize, usize)| {
        let value = dependence.evaluate_exactly(&scores[left], &scores[right]);
        score_units[left] * score_units[right] * value
    };
    let (dependences, stop_reason) =
        (links.iter().map(measure_link).collect(), optimum.stop_reason);
    Ok(BlockFit {
        center,
        column_scales,
        directions,
        dependences,
        outliers,
        reduced_ranks,
        mostly_identical: columns.mostly_identical(&sample),
        stop_reason,
    })
}

/// The mean of `rows`, and a few centered points with the same unbiased covariance, on which a
/// linear measure has the same value.
fn compress_to_sigma_points(
    columns: &ProfiledTable<'_>,
    rows: &[usize],
    runtime: &Runtime,
) -> Result<(Vec<f64>, Matrix)> {
    let dimension = columns.profiles.len();
    let read_block = |range| columns.read_scaled(&rows[range]);
    let moments = Moments::from_blocks(rows.len(), dimension, read_block, runtime)?;
    let covariance = moments.covariance();
    let whitening_matrix = compute_whitening_matrix(&covariance, 0..dimension, runtime)?;
    let root = linalg::matrix_product(covariance.view(), whitening_matrix.view().transpose());
    // Each column of the square root occurs with both signs, and two points are at the origin.
    let (rank, row_count) = (root.column_count(), rows.len() as f64);
    let radius = ((rank as f64 + 0.5) * row_count / (row_count - 1.0)).sqrt();
    let points = Matrix::from_fn(dimension, 2 * rank + 2, |coordinate, point| match point / 2 {
        axis if axis < rank => [radius, -radius][point % 2] * root[(coordinate, axis)],
        _ => 0.0,
    });
    Ok((moments.mean(), points))
}

/// Splits `points` into blocks, and maps each to its search coordinates.
fn transform_blocks(
    points: &Matrix,
    columns: &ProfiledTable<'_>,
    block_sizes: &[usize],
    whiten: bool,
    max_ranks: &[Option<usize>],
    runtime: &Runtime,
) -> Result<(Vec<BlockTransform>, Vec<WhitenedData>)> {
    (create_ranges(block_sizes.iter().copied()).into_iter().enumerate())
        .map(|(index, range)| {
            let block =
                Matrix::from_rows(points.column_count(), range.clone().map(|i| points.row(i)));
            let scales = columns.profiles[range].iter().map(|profile| profile.scale).collect();
            let (transform, block) =
                BlockTransform::fit_transform(block, scales, whiten, max_ranks[index], runtime)?;
            ensure!(
                transform.max_scale > 0.0 && block.row_count() > 0,
                "every column of block {index} is constant"
            );
            Ok((transform, WhitenedData::from_columns(&block, runtime)?))
        })
        .collect()
}

/// Two blocks whose ranks add up to `row_count` have directions of correlation 1, whatever the data.
/// Returns the lower rank of each block in such a link.
fn choose_reduced_ranks(
    blocks: &[WhitenedData],
    links: &[(usize, usize)],
    row_count: usize,
) -> Vec<Option<usize>> {
    let max_rank = (row_count / ROWS_PER_AXIS).max(1);
    let mut ranks = vec![None; blocks.len()];
    for &(left, right) in links {
        if blocks[left].dimension() + blocks[right].dimension() >= row_count {
            for block in [left, right] {
                ranks[block] = (blocks[block].dimension() > max_rank).then_some(max_rank);
            }
        }
    }
    ranks
}

/// Gives each block a positive dependence on the first earlier block that it is linked to. Without
/// such a block, or for an unsigned measure, its largest loading becomes positive.
fn orient_directions(
    problem: &BlockProblem<'_>,
    column_scales: &[f64],
    directions: &mut [Vec<f64>],
    scores: &mut [Vec<f64>],
) {
    let dependence = problem.dependence;
    for (block, range) in create_ranges(directions.iter().map(Vec::len)).into_iter().enumerate() {
        let earlier_block = (problem.links.iter())
            .filter(|link| link.0.max(link.1) == block)
            .map(|link| link.0.min(link.1))
            .min();
        let sign = match earlier_block.filter(|_| dependence != Dependence::Smooth) {
            Some(earlier) => dependence.evaluate_exactly(&scores[earlier], &scores[block]).signum(),
            None => find_leading_sign(
                (directions[block].iter().zip(&column_scales[range]))
                    .map(|(weight, scale)| weight * scale),
            ),
        };
        for value in directions[block].iter_mut().chain(&mut scores[block]) {
            // Adding zero turns -0 into 0.
            *value = sign * *value + 0.0;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::test_support::{assert_close, borrow_as_table, sample_normal_points};

    #[test]
    fn pearson_recovers_an_exact_linear_relation_with_and_without_compression() {
        for row_count in [MAX_UNCOMPRESSED_ROW_COUNT, MAX_UNCOMPRESSED_ROW_COUNT + 1] {
            let mut points = sample_normal_points(2, row_count);
            let response = crate::geometry::project_points(&[2.0, -1.0], &points);
            points.push_row(response.as_slice());
            let (table, runtime) = (borrow_as_table(&points), &Runtime::serial());
            let fit =
                fit_blocks(&table, &[2, 1], &[(0, 1)], Dependence::Pearson, 0, runtime).unwrap();
            assert_close(&fit.dependences, &[1.0], 1e-6);
            let unit = fit.directions[1][0];
            assert_close(&fit.directions[0], &[2.0 * unit, -unit], 1e-5);
        }
    }
}
