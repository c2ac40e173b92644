//! The mean and the covariance of each cluster.

use pp_numeric::whitening::Moments;
use pp_numeric::{Matrix, Result, Runtime, Table, simd};
use pp_preprocess::prepared::MAX_COVARIANCE_COLUMNS;

use super::mixture::group_rows;
use crate::moments::compute_mean_and_variance;

/// The moments of one cluster.
#[derive(Clone, Debug)]
pub struct Cluster {
    /// The mean of its rows.
    pub center: Vec<f64>,
    /// Their covariance matrix or, past [`MAX_COVARIANCE_COLUMNS`], one row with its diagonal.
    pub covariance: Matrix,
}

/// Returns the moments of the rows of `table` with each label. No cluster may be empty.
pub(super) fn summarize_clusters(
    table: &Table<'_>,
    labels: &[usize],
    cluster_count: usize,
    runtime: &Runtime,
) -> Result<Vec<Cluster>> {
    let members = group_rows(labels, cluster_count);
    members.iter().map(|rows| summarize_rows(table, rows, runtime)).collect()
}

fn summarize_rows(table: &Table<'_>, rows: &[usize], runtime: &Runtime) -> Result<Cluster> {
    let column_count = table.column_count();
    // Subtracting one of the rows avoids cancellation in the second moments.
    let mut center = table.gather_rows(rows[..1].iter().copied()).into_vec();
    let read_block = |range: std::ops::Range<usize>| {
        let mut block = table.gather_rows(rows[range].iter().copied());
        for (values, origin) in block.iter_rows_mut().zip(&center) {
            simd::map_in_place(values, |value| value - origin);
        }
        block
    };
    let (offsets, covariance) = if column_count > MAX_COVARIANCE_COLUMNS {
        let (means, variances) =
            read_block(0..rows.len()).iter_rows().map(compute_mean_and_variance).unzip();
        (means, Matrix::from_vec(1, column_count, variances))
    } else {
        let moments = Moments::from_blocks(rows.len(), column_count, read_block, runtime)?;
        (moments.mean(), moments.covariance())
    };
    simd::add_scaled(&mut center, 1.0, &offsets);
    Ok(Cluster { center, covariance })
}
