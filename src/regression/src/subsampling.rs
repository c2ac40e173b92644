//! Sums over many rows, with the curvature estimated from a subsample.
//!
//! The curvature affects the steps but not the optimum. Its cost per row is quadratic in the number
//! of parameters, where the gradient's is linear. A row is sampled in proportion to its weight and
//! leverage, so that no rare column is missed, and is weighted by the inverse of that probability
//! (Horvitz and Thompson).

use pp_numeric::{Matrix, Result, Runtime, simd};

use crate::model::Model;
use crate::sample::{Block, Sample, Subset};
use crate::sums::{LossSums, SumRequest};

/// The maximum number of tasks in a pass. Each holds one set of sums.
pub const MAX_TASKS: usize = 32;

struct SubsamplingOptions {
    /// The number of sampled rows that are summed at a time.
    batch_len: usize,
    /// The gradient dominates the cost below this rate, so a lower one saves no time.
    min_rate: f64,
    /// At this rate or above, copying the sampled rows costs about as much as it saves.
    max_rate: f64,
    /// The squared whitened value from which a row has leverage: three standard deviations.
    leverage_threshold: f64,
}

const OPTIONS: SubsamplingOptions = SubsamplingOptions {
    batch_len: 2048,
    min_rate: 1.0 / 32.0,
    max_rate: 0.5,
    leverage_threshold: 9.0,
};

/// A source of sums over rows. Sums of disjoint rows add, by [`LossSums::merge`], so the rows may be
/// streamed or held by other machines.
pub trait SumSource: Sync {
    /// The loss of `model`, its gradient and, if requested, its curvature.
    fn compute_sums(
        &self,
        model: &Model,
        request: SumRequest,
        runtime: &Runtime,
    ) -> Result<LossSums>;
}

impl SumSource for Subset<'_> {
    fn compute_sums(
        &self,
        model: &Model,
        request: SumRequest,
        runtime: &Runtime,
    ) -> Result<LossSums> {
        let blocks = self.split_blocks();
        let blocks_per_task = blocks.len().div_ceil(MAX_TASKS).max(2);
        let cost_factor = if request.group_size.is_some() { 6.0 } else { 1.0 };
        let cost = cost_factor
            * self.estimate_block_cost(model)
            * blocks_per_task.min(blocks.len()) as f64;
        let total_weight = blocks.iter().map(|block| simd::sum(block.weights())).sum();
        let task_sums = runtime.map_items(blocks.chunks(blocks_per_task), cost, |_, blocks| {
            let mut sums = SubsampledSums::new(model, request, total_weight);
            sums.add_blocks(blocks, blocks[0].rows.start, runtime)?;
            sums.into_sums(runtime)
        })?;
        Ok(task_sums.into_iter().reduce(LossSums::merge).expect("the subset is not empty"))
    }
}

/// Accumulates the gradient of all rows, and the curvature of the sampled rows.
pub(crate) struct SubsampledSums<'a> {
    model: &'a Model,
    request: SumRequest,
    /// The sampling probability of a row of weight 1 and no leverage.
    sampling_rate: f64,
    /// The columns, responses and weights of the rows sampled since the last flush.
    sampled_columns: Vec<Vec<f64>>,
    full_sums: Option<LossSums>,
    subsample_sums: Option<LossSums>,
}

fn accumulate_sums(total: &mut Option<LossSums>, addend: LossSums) {
    *total = total.take().into_iter().chain([addend]).reduce(LossSums::merge);
}

impl<'a> SubsampledSums<'a> {
    /// `total_weight` is that of all rows, including those that other accumulators receive.
    pub fn new(model: &'a Model, request: SumRequest, total_weight: f64) -> Self {
        let sampling_rate = (request.curvature_sample_weight / total_weight).max(OPTIONS.min_rate);
        Self {
            model,
            request,
            sampling_rate,
            sampled_columns: Vec::new(),
            full_sums: None,
            subsample_sums: None,
        }
    }

    /// Adds consecutive blocks. The index `first_row` determines which rows are sampled.
    pub fn add_blocks(
        &mut self,
        blocks: &[Block<'_>],
        mut first_row: usize,
        runtime: &Runtime,
    ) -> Result<()> {
        let is_subsampled =
            self.request.group_size.is_some() && self.sampling_rate < OPTIONS.max_rate;
        let request =
            if is_subsampled { SumRequest::gradient_only(self.request.loss) } else { self.request };
        accumulate_sums(
            &mut self.full_sums,
            LossSums::from_blocks(blocks, self.model, request, runtime)?,
        );
        for block in blocks.iter().filter(|_| is_subsampled) {
            if self.sampled_columns.first().is_some_and(|column| column.len() >= OPTIONS.batch_len)
            {
                self.flush_sampled_rows(runtime)?;
            }
            self.sample_rows(block, first_row);
            first_row += block.len();
        }
        Ok(())
    }

    /// The sums of the blocks added. There must be at least one.
    pub fn into_sums(mut self, runtime: &Runtime) -> Result<LossSums> {
        self.flush_sampled_rows(runtime)?;
        Ok(self
            .subsample_sums
            .into_iter()
            .fold(self.full_sums.expect("at least one block was added"), LossSums::with_curvature))
    }

    fn sample_rows(&mut self, block: &Block<'_>, first_row: usize) {
        let columns = (0..block.x().nrows()).map(|j| block.column(j));
        let mut probabilities = vec![OPTIONS.leverage_threshold; block.len()];
        for x in columns.clone() {
            simd::update_elements(&mut probabilities, x, |leverage, x| {
                if x * x > leverage { x * x } else { leverage }
            });
        }
        simd::update_elements(&mut probabilities, block.weights(), |leverage, w| {
            (self.sampling_rate / OPTIONS.leverage_threshold * leverage * w).min(1.0)
        });
        // Multiples of the golden ratio spread evenly over sorted and over periodic rows.
        let hash_row =
            |row: usize| ((first_row + row) as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 32;
        let is_sampled =
            |&row: &usize| f64::from(hash_row(row) as u32) < probabilities[row] * 2f64.powi(32);
        let rows: Vec<usize> = (0..block.len()).filter(is_sampled).collect();
        simd::update_elements(&mut probabilities, block.weights(), |probability, weight| {
            weight / probability
        });

        let responses = (0..self.model.output_count()).map(|k| block.y(k));
        let arrays: Vec<&[f64]> = columns.chain(responses).chain([&probabilities[..]]).collect();
        // Start with a row of weight 0, so that a batch is never empty.
        self.sampled_columns.resize(arrays.len(), vec![0.0]);
        for (sampled_columns, array) in self.sampled_columns.iter_mut().zip(arrays) {
            sampled_columns.extend(rows.iter().map(|&row| array[row]));
        }
    }

    fn flush_sampled_rows(&mut self, runtime: &Runtime) -> Result<()> {
        let mut arrays = std::mem::take(&mut self.sampled_columns);
        let Some(weights) = arrays.pop() else { return Ok(()) };
        let (x, y) = arrays.split_at(arrays.len() - self.model.output_count());
        let [x, y] = [x, y].map(|arrays| Matrix::from_rows(weights.len(), arrays));
        let sample = Sample::new(x, y, weights);
        accumulate_sums(
            &mut self.subsample_sums,
            LossSums::from_blocks(
                &sample.all_rows().split_blocks(),
                self.model,
                self.request,
                runtime,
            )?,
        );
        Ok(())
    }
}
