//! Distances and outlyingness of the rows of a table, in blocks.

use pp_numeric::whitening::Whitening;
use pp_numeric::{Matrix, Result, Runtime, Table};

use super::outlyingness::OutlyingnessModel;
use crate::contributions::Precision;
use crate::geometry::subtract_center;
use crate::scaling::ColumnScaling;

impl ColumnScaling {
    /// The squared distance of each row under a `whitening` of the scaled columns.
    pub fn compute_squared_distances(
        &self,
        table: &Table<'_>,
        whitening: &Whitening,
        runtime: &Runtime,
    ) -> Result<Vec<f64>> {
        let score_block = |block: &Matrix| Ok(whitening.compute_squared_distances(block));
        Ok(self.map_blocks(table, estimate_cost(table), runtime, score_block)?.concat())
    }

    /// For each row: each column's fraction of that squared distance, and half of its gradient.
    pub fn explain_distances(
        &self,
        table: &Table<'_>,
        whitening: &Whitening,
        runtime: &Runtime,
    ) -> Result<(Matrix, Matrix)> {
        let precision = Precision { weights: &whitening.weights, residual: None };
        let map_offsets = |function: &(dyn Fn(&Matrix) -> Matrix + Sync)| {
            self.stack_blocks(table, estimate_cost(table), runtime, |block| {
                Ok(function(&subtract_center(block.clone(), &whitening.center)))
            })
        };
        Ok((
            map_offsets(&|offsets| precision.compute_contributions(offsets))?,
            map_offsets(&|offsets| precision.multiply(offsets))?,
        ))
    }

    /// The outlyingness of each row and, if `include_directions`, its direction in scaled columns.
    pub fn compute_outlyingness(
        &self,
        table: &Table<'_>,
        model: &OutlyingnessModel,
        include_directions: bool,
        runtime: &Runtime,
    ) -> Result<(Vec<f64>, Matrix)> {
        let blocks = self.map_blocks(table, 1000.0 + estimate_cost(table), runtime, |block| {
            let (outlyingness, directions) = model.measure_outlyingness(block, runtime)?;
            Ok((outlyingness, include_directions.then_some(directions)))
        })?;
        let directions = Matrix::from_rows(
            table.column_count(),
            blocks.iter().flat_map(|block| &block.1).flat_map(Matrix::iter_rows),
        );
        Ok((blocks.into_iter().flat_map(|block| block.0).collect(), directions))
    }
}

/// Rough nanoseconds for one row.
fn estimate_cost(table: &Table<'_>) -> f64 {
    20.0 * table.column_count() as f64
}
