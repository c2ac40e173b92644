//! Rows in memory, and views of them: subsets such as folds, and cache-sized blocks.

use std::ops::Range;

use pp_numeric::faer::MatRef;
use pp_numeric::{Matrix, Result, Runtime, linalg, simd};

use crate::loss::Loss;
use crate::model::Model;
use pp_selection::folds::{Fold, RowWindow, compute_fold_range};

/// Rows in a block: its intermediate results stay in the first two cache levels.
const BLOCK_LEN: usize = 512;

/// Training rows, stored by column: each predictor and each response is one row of its matrix.
#[derive(Clone, Debug)]
pub struct Sample {
    /// `columns x rows`.
    pub x: Matrix,
    /// `outputs x rows`.
    pub y: Matrix,
    /// Scaled so that their sum is the effective number of rows.
    pub weights: Vec<f64>,
    /// The first row of each group of consecutive rows, then the row count. Empty without groups.
    pub group_starts: Vec<usize>,
}

impl Sample {
    /// Rows without groups.
    pub fn new(x: Matrix, y: Matrix, weights: Vec<f64>) -> Self {
        Self { x, y, weights, group_starts: Vec::new() }
    }

    /// A copy of the rows at `indices`.
    pub fn gather_rows(&self, indices: &[usize]) -> Self {
        let weights = indices.iter().map(|&row| self.weights[row]).collect();
        Self::new(self.x.select_columns(indices), self.y.select_columns(indices), weights)
    }

    /// `fold_count`, or the number of groups or of rows if that is smaller.
    pub fn limit_fold_count(&self, fold_count: usize) -> usize {
        fold_count.min(self.group_starts.len().checked_sub(1).unwrap_or(self.row_count()))
    }

    /// Holds out fold `fold_index`. The folds have equal numbers of whole groups, or else of rows.
    pub fn create_fold(&self, fold_count: usize, fold_index: usize) -> Fold {
        let units = compute_fold_range(self.limit_fold_count(usize::MAX), fold_count, fold_index);
        let [start, end] = [units.start, units.end]
            .map(|unit| self.group_starts.get(unit).copied().unwrap_or(unit));
        Fold::new(start, end - start, self.row_count() - (end - start))
    }

    pub fn row_count(&self) -> usize {
        self.weights.len()
    }

    pub fn column_count(&self) -> usize {
        self.x.row_count()
    }

    pub fn output_count(&self) -> usize {
        self.y.row_count()
    }

    /// All the rows.
    pub fn all_rows(&self) -> Subset<'_> {
        self.select_window(RowWindow { start: 0, len: self.row_count() })
    }

    /// The rows of `window`.
    pub fn select_window(&self, window: RowWindow) -> Subset<'_> {
        Subset { sample: self, start: window.start % self.row_count(), row_count: window.len }
    }

    /// The weighted mean of each response.
    pub fn compute_response_means(&self) -> Vec<f64> {
        let total_weight = simd::sum(&self.weights);
        self.y.iter_rows().map(|y| simd::dot(y, &self.weights) / total_weight).collect()
    }
}

/// Consecutive rows of a sample.
#[derive(Clone)]
pub(crate) struct Block<'a> {
    sample: &'a Sample,
    pub rows: Range<usize>,
}

impl<'a> Block<'a> {
    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn x(&self) -> MatRef<'a, f64> {
        self.sample.x.view().subcols(self.rows.start, self.len())
    }

    #[inline]
    pub fn column(&self, column: usize) -> &'a [f64] {
        &self.sample.x.row(column)[self.rows.clone()]
    }

    #[inline]
    pub fn y(&self, output: usize) -> &'a [f64] {
        &self.sample.y.row(output)[self.rows.clone()]
    }

    pub fn weights(&self) -> &'a [f64] {
        &self.sample.weights[self.rows.clone()]
    }

    /// The predicted means under `model`, and each row's unweighted loss.
    pub fn compute_means_and_losses(&self, model: &Model, loss: Loss) -> (Matrix, Vec<f64>) {
        let mut outputs = model.combine_terms(&model.evaluate_terms(self.x()));
        let losses = loss.compute_means_and_losses(&mut outputs, |k| self.y(k));
        (outputs, losses)
    }
}

/// Consecutive rows of a sample, wrapping around after the last row.
#[derive(Clone, Copy)]
pub struct Subset<'a> {
    sample: &'a Sample,
    start: usize,
    row_count: usize,
}

impl<'a> Subset<'a> {
    pub fn len(&self) -> usize {
        self.row_count
    }

    pub fn column_count(&self) -> usize {
        self.sample.x.row_count()
    }

    /// The first `row_count` of these rows, or all of them if there are fewer.
    pub fn take_first(self, row_count: usize) -> Self {
        Self { row_count: self.row_count.min(row_count), ..self }
    }

    pub fn split_blocks(&self) -> Vec<Block<'a>> {
        let (end, sample_len) = (self.start + self.row_count, self.sample.row_count());
        let split_range = |rows: Range<usize>| {
            let block_len = rows.len().div_ceil(rows.len().div_ceil(BLOCK_LEN).max(1)).max(1);
            let block_len = block_len.next_multiple_of(16);
            (rows.clone().step_by(block_len))
                .map(move |start| start..rows.end.min(start + block_len))
        };
        (split_range(self.start..end.min(sample_len))
            .chain(split_range(0..end.saturating_sub(sample_len))))
        .map(|rows| Block { sample: self.sample, rows })
        .collect()
    }

    /// Concatenates one slice from each block.
    pub fn concat_blocks(&self, get_slice: impl Fn(&Block<'a>) -> &'a [f64]) -> Vec<f64> {
        self.split_blocks().iter().map(get_slice).collect::<Vec<_>>().concat()
    }

    /// A contiguous copy.
    pub fn to_sample(self) -> Sample {
        let columns = (0..self.column_count()).map(|j| self.concat_blocks(|block| block.column(j)));
        let responses =
            (0..self.sample.y.row_count()).map(|k| self.concat_blocks(|block| block.y(k)));
        Sample::new(
            Matrix::from_rows(self.row_count, columns),
            Matrix::from_rows(self.row_count, responses),
            self.concat_blocks(Block::weights),
        )
    }

    /// The predicted means under `model`, `outputs x rows`.
    pub fn predict_means(&self, model: &Model, loss: Loss, runtime: &Runtime) -> Result<Matrix> {
        let blocks = self.split_blocks();
        let block_results =
            runtime.map(blocks.len(), self.estimate_block_cost(model), |block_index| {
                Ok(blocks[block_index].compute_means_and_losses(model, loss).0)
            })?;
        let concat_output = |k| {
            block_results
                .iter()
                .map(|block_result| block_result.row(k))
                .collect::<Vec<_>>()
                .concat()
        };
        Ok(Matrix::from_rows(self.row_count, (0..model.output_count()).map(concat_output)))
    }

    /// Each row's unweighted loss.
    pub fn compute_losses(&self, model: &Model, loss: Loss, runtime: &Runtime) -> Result<Vec<f64>> {
        let blocks = self.split_blocks();
        let block_results =
            runtime.map(blocks.len(), self.estimate_block_cost(model), |block_index| {
                Ok(blocks[block_index].compute_means_and_losses(model, loss).1)
            })?;
        Ok(block_results.concat())
    }

    /// The weighted mean loss.
    pub fn compute_mean_loss(&self, model: &Model, loss: Loss, runtime: &Runtime) -> Result<f64> {
        let weights = self.concat_blocks(Block::weights);
        Ok(simd::dot(&self.compute_losses(model, loss, runtime)?, &weights) / simd::sum(&weights))
    }

    pub fn estimate_block_cost(&self, model: &Model) -> f64 {
        (BLOCK_LEN * model.terms.len()) as f64 * (2.0 + 0.1 * self.column_count() as f64)
    }
}

/// Scales `weights` so that their sum is the effective number of rows, (Σw)² / Σw². Returns the
/// scale factor.
pub fn scale_to_effective_count(weights: &mut [f64]) -> f64 {
    let factor = simd::sum(weights) / simd::dot(weights, weights);
    simd::map_in_place(weights, |weight| weight * factor);
    factor
}

/// The weighted mean and standard deviation.
pub fn compute_mean_and_std(values: &[f64], weights: &[f64]) -> (f64, f64) {
    let total_weight = simd::sum(weights);
    let mean = simd::dot(values, weights) / total_weight;
    let [squares] = simd::sum_pair_terms(values, weights, |x, w| [w * (x - mean) * (x - mean)]);
    (mean, (squares / total_weight).sqrt())
}

/// The linear combination of the rows of `matrix` with these `coefficients`.
pub fn combine_rows(matrix: &Matrix, coefficients: &[f64]) -> Vec<f64> {
    let coefficients = Matrix::from_rows(coefficients.len(), [coefficients]);
    linalg::matrix_product(coefficients.view(), matrix.view()).into_vec()
}

/// Splits a `columns x rows` matrix into chunks of `chunk_len` rows, each a slice per column.
pub fn split_into_chunks(matrix: &mut Matrix, chunk_len: usize) -> Vec<Vec<&mut [f64]>> {
    let mut chunks: Vec<Vec<_>> =
        (0..matrix.column_count().div_ceil(chunk_len)).map(|_| Vec::new()).collect();
    for column in matrix.iter_rows_mut() {
        for (chunk, slice) in chunks.iter_mut().zip(column.chunks_mut(chunk_len)) {
            chunk.push(slice);
        }
    }
    chunks
}
