//! Reduces a wide table to the leading principal components of its standardized columns.
//!
//! With standardized rows `Z`, each eigenvector `u` of the Gram matrix `Z Zᵀ` gives the principal
//! axis `Zᵀ u`. No matrix is square in the column count.

use pp_numeric::whitening::{Moments, Whitening, compute_whitening_matrix};
use pp_numeric::{Matrix, Result, Runtime, Table, linalg, random, simd};

use super::statistics::ColumnMoments;
use super::{CoordinateMap, Coordinates, PreparationOptions, sample_profile_rows};
use crate::isolated_outliers::find_isolated_outliers;
use crate::profile::{ProfiledTable, standardize_values};

struct ReductionOptions {
    /// With fewer rows for each coordinate, a search finds as much structure in noise as in data.
    rows_per_component: usize,
    /// A search of a plane is possible however few the rows are.
    min_component_count: usize,
    /// The sample size of the Gram matrix, whose decomposition takes cubic time.
    max_gram_size: usize,
    /// The columns in one update of the Gram matrix, between checks for cancellation.
    columns_per_update: usize,
    /// An eigenvalue below this fraction of the largest is floating-point error.
    rank_tolerance: f64,
}

const OPTIONS: ReductionOptions = ReductionOptions {
    rows_per_component: 10,
    min_component_count: 2,
    max_gram_size: 1024,
    columns_per_update: 512,
    rank_tolerance: 1e-11,
};

/// Returns the whitened leading principal components of the given `rows`.
pub(super) fn fit_coordinates(
    columns: &ProfiledTable<'_>,
    rows: &[usize],
    options: PreparationOptions,
    runtime: &Runtime,
) -> Result<Coordinates> {
    let (moments, axes) = compute_principal_axes(columns, rows, options, runtime)?;
    // The axes may come from a sample, so whiten their scores on all rows.
    let read_scores = |range| axes.transform_block(&columns.read_scaled(&rows[range]));
    let axis_count = axes.weights.row_count();
    let covariance =
        Moments::from_blocks(rows.len(), axis_count, read_scores, runtime)?.covariance();
    let whitening = compute_whitening_matrix(&covariance, 0..axis_count, runtime)?;
    let weights = linalg::matrix_product(whitening.view(), axes.weights.view());
    Ok(Coordinates::from_observed(CoordinateMap::Whitened { weights, covariance: None }, moments))
}

/// Returns the rows that are isolated outliers in the leading principal components of all rows.
pub(super) fn find_outliers(
    columns: &ProfiledTable<'_>,
    labels: Option<&[usize]>,
    options: PreparationOptions,
    runtime: &Runtime,
) -> Result<Vec<usize>> {
    let rows = Vec::from_iter(0..columns.table.row_count());
    let (_, axes) = compute_principal_axes(columns, &rows, options, runtime)?;
    let (block_size, cost) = (columns.table.block_row_count(), axes.center.len() as f64);
    let blocks = runtime.map_ranges(rows.len(), block_size, cost, |range| {
        Ok(axes.transform_block(&columns.read_scaled(&rows[range])).transposed())
    })?;
    let scores =
        Matrix::from_rows(axes.weights.row_count(), blocks.iter().flat_map(Matrix::iter_rows));
    let table = Table::from(&scores);
    let sample = sample_profile_rows(rows.len(), table.column_count(), options.seed);
    let profiled = ProfiledTable::new(&table, &sample, false, options.seed, runtime)?;
    find_isolated_outliers(&profiled, &sample, labels, runtime)
}

/// Returns the column moments, and the map from scaled columns to principal component scores.
fn compute_principal_axes(
    columns: &ProfiledTable<'_>,
    rows: &[usize],
    options: PreparationOptions,
    runtime: &Runtime,
) -> Result<(ColumnMoments, Whitening)> {
    let moments = ColumnMoments::from_rows(columns, rows, runtime)?;
    moments.check_variation()?;
    let generator = &mut random::create_stream(options.seed, 9);
    let sample_size = OPTIONS.max_gram_size.max(options.min_dimension + 1);
    let sample: Vec<usize> = (random::sample_indices(generator, rows.len(), sample_size).iter())
        .map(|&index| rows[index])
        .collect();
    // An infinite divisor gives a constant column the weight 0.
    let divisors: Vec<f64> = (moments.deviations.iter())
        .map(|&deviation| if deviation > 0.0 { deviation } else { f64::INFINITY })
        .collect();
    let mut block = columns.read_scaled(&sample);
    for (column, values) in block.iter_rows_mut().enumerate() {
        standardize_values(values, moments.means[column], divisors[column]);
    }
    let (eigenvalues, eigenvectors) =
        linalg::compute_symmetric_eigen(&compute_gram_matrix(&block, runtime)?)?;
    let rank =
        eigenvalues.partition_point(|&value| value > OPTIONS.rank_tolerance * eigenvalues[0]);
    let component_count = (sample.len() / OPTIONS.rows_per_component)
        .max(OPTIONS.min_component_count.max(options.min_dimension))
        .min(rank.max(1));
    let leading = eigenvectors.view().subrows(0, component_count);
    let mut weights = linalg::matrix_product(leading, block.view().transpose());
    for axis in weights.iter_rows_mut() {
        linalg::normalize(axis);
        simd::update_elements(axis, &divisors, |weight, divisor| weight / divisor);
    }
    let center = moments.means.clone();
    Ok((moments, Whitening { center, weights }))
}

/// Returns `blockᵀ block`.
fn compute_gram_matrix(block: &Matrix, runtime: &Runtime) -> Result<Matrix> {
    let mut gram = Matrix::zeros(block.column_count(), block.column_count());
    for start in (0..block.row_count()).step_by(OPTIONS.columns_per_update) {
        runtime.check_cancellation()?;
        let part =
            block.view().subrows(start, OPTIONS.columns_per_update.min(block.row_count() - start));
        let update = linalg::matrix_product(part.transpose(), part);
        simd::add_scaled(gram.as_mut_slice(), 1.0, update.as_slice());
    }
    Ok(gram)
}
