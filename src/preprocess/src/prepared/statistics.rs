//! The mean and the standard deviation of each scaled column.

use pp_numeric::whitening::Moments;
use pp_numeric::{Result, Runtime, ensure, simd};

use crate::profile::ProfiledTable;

#[derive(Clone)]
pub(super) struct ColumnMoments {
    pub means: Vec<f64>,
    pub deviations: Vec<f64>,
}

impl ColumnMoments {
    pub fn from_moments(moments: &Moments) -> Self {
        let (means, covariance) = (moments.mean(), moments.covariance());
        let deviations = (0..means.len()).map(|i| covariance[(i, i)].max(0.0).sqrt()).collect();
        Self { means, deviations }
    }

    /// Computes the moments of the given `rows` without a covariance matrix.
    pub fn from_rows(
        columns: &ProfiledTable<'_>,
        rows: &[usize],
        runtime: &Runtime,
    ) -> Result<Self> {
        let (column_count, block_size) =
            (columns.table.column_count(), columns.table.block_row_count());
        let partial_sums =
            runtime.map_ranges(rows.len(), block_size, column_count as f64, |range| {
                let block = columns.read_scaled(&rows[range]);
                let sum_powers = |values| simd::sum_terms(values, |value| [value, value * value]);
                Ok(Vec::from_iter(block.iter_rows().map(sum_powers)))
            })?;
        let (means, deviations) = (0..column_count)
            .map(|column| {
                let [mean, mean_square] = [0, 1].map(|power| {
                    let sums = partial_sums.iter().map(|sums| sums[column][power]);
                    sums.sum::<f64>() / rows.len() as f64
                });
                (mean, (mean_square - mean * mean).max(0.0).sqrt())
            })
            .unzip();
        Ok(Self { means, deviations })
    }

    /// Returns the index of each varying column, with its factor.
    pub fn list_factors(&self, get_factor: impl Fn(usize) -> f64) -> Vec<(usize, f64)> {
        (0..self.deviations.len())
            .filter(|&column| self.deviations[column] > 0.0)
            .map(|column| (column, get_factor(column)))
            .collect()
    }

    /// [`ColumnMoments::list_factors`] for unit variance.
    pub fn list_standardizing_factors(&self) -> Vec<(usize, f64)> {
        self.list_factors(|column| self.deviations[column].recip())
    }

    pub fn check_variation(&self) -> Result<()> {
        let has_variation = self.deviations.iter().any(|&deviation| deviation > 0.0);
        ensure!(has_variation, "every column of X is constant");
        Ok(())
    }
}
