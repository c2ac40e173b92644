//! A center and a scale for each column, and passes over the scaled rows of a table.

use pp_numeric::{Matrix, Result, Runtime, Table, simd};
use pp_preprocess::profile::{ProfiledTable, standardize_values};

use crate::geometry::compute_mean;

/// The rows scored at once. Their projections on all directions stay in cache.
pub(crate) const BLOCK_ROW_COUNT: usize = 256;

/// The map `(x - centers) / scales` to scaled columns.
#[derive(Clone, Debug)]
pub struct ColumnScaling {
    /// The center of each column.
    pub centers: Vec<f64>,
    /// A positive scale of each column.
    pub scales: Vec<f64>,
}

impl ColumnScaling {
    /// The medians and the robust scales of `columns`.
    pub(crate) fn from_profiles(columns: &ProfiledTable<'_>) -> Self {
        let (centers, scales) =
            columns.profiles.iter().map(|profile| (profile.center, profile.scale)).unzip();
        Self { centers, scales }
    }

    /// The means and the standard deviations of `points`, the latter at least `min_scale`.
    pub(crate) fn from_moments(points: &Matrix, min_scale: f64) -> Self {
        let centers = compute_mean(points);
        let compute_scale = |(values, mean): (&[f64], &f64)| {
            let [squares] = simd::sum_terms(values, |value| [(value - mean).powi(2)]);
            (squares / values.len() as f64).sqrt().max(min_scale)
        };
        Self { scales: points.iter_rows().zip(&centers).map(compute_scale).collect(), centers }
    }

    /// This map followed by `next`.
    pub(crate) fn compose(mut self, next: &Self) -> Self {
        for (column, (center, scale)) in self.centers.iter_mut().zip(&mut self.scales).enumerate() {
            *center += *scale * next.centers[column];
            *scale = (*scale * next.scales[column]).clamp(f64::MIN_POSITIVE, f64::MAX);
        }
        self
    }

    /// Maps a block with one column in each row.
    pub(crate) fn transform_block(&self, mut block: Matrix) -> Matrix {
        for ((values, center), scale) in block.iter_rows_mut().zip(&self.centers).zip(&self.scales)
        {
            standardize_values(values, *center, *scale);
        }
        block
    }

    /// Applies `score_block` to each block of scaled rows, at `cost_per_row` rough nanoseconds.
    pub(crate) fn map_blocks<T: Send>(
        &self,
        table: &Table<'_>,
        cost_per_row: f64,
        runtime: &Runtime,
        score_block: impl Fn(&Matrix) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        runtime.plan_work(table.row_count());
        runtime.map_ranges(table.row_count(), BLOCK_ROW_COUNT, cost_per_row, |range| {
            let block = self.transform_block(table.read_block(range));
            score_block(&block).inspect(|_| runtime.advance_progress(block.column_count()))
        })
    }

    /// [`Self::map_blocks`] for results in the layout of a block, stacked in the layout of the table.
    pub(crate) fn stack_blocks(
        &self,
        table: &Table<'_>,
        cost_per_row: f64,
        runtime: &Runtime,
        map_block: impl Fn(&Matrix) -> Result<Matrix> + Sync,
    ) -> Result<Matrix> {
        let blocks = self
            .map_blocks(table, cost_per_row, runtime, |block| Ok(map_block(block)?.transposed()))?;
        Ok(Matrix::from_rows(table.column_count(), blocks.iter().flat_map(Matrix::iter_rows)))
    }
}
