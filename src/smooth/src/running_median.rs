//! The weighted running median, in O(n log window).

use std::ops::Range;

use pp_numeric::{Result, Runtime, order};

use crate::Scatterplot;
use crate::window::{Windows, split_unwrapped_index};

/// The weighted median of each group's window. If the weight splits exactly in half, it is the
/// midpoint of the two middle values.
///
/// Windows are processed in batches that overlap the first window of the batch. The rows of a batch
/// are ranked once, and a Fenwick tree over the ranks holds the weights in the current window.
pub(crate) fn compute_running_median(
    scatterplot: &Scatterplot,
    windows: Windows<'_>,
    runtime: &Runtime,
) -> Result<Vec<f64>> {
    let windows: Vec<Range<usize>> =
        windows.map(|groups| to_row_range(scatterplot, groups)).collect();
    let mut batches = Vec::new();
    let mut remaining = windows.as_slice();
    while let Some(first) = remaining.first() {
        let batch_end = first.end.max(first.start + 32);
        let (batch, later) =
            remaining.split_at(remaining.partition_point(|window| window.start < batch_end));
        batches.push(batch);
        remaining = later;
    }
    let cost = 100.0 * (scatterplot.row_count() / batches.len()) as f64;
    Ok(runtime
        .map(batches.len(), cost, |index| {
            compute_batch_medians(scatterplot, batches[index], runtime)
        })?
        .concat())
}

/// Converts a range of unwrapped group indices to a range of unwrapped row indices.
fn to_row_range(scatterplot: &Scatterplot, groups: Range<usize>) -> Range<usize> {
    let first_row = |unwrapped_index| {
        let (cycle, group) = split_unwrapped_index(unwrapped_index, scatterplot.group_count());
        cycle * scatterplot.row_count() + scatterplot.row_range(group..group).start
    };
    first_row(groups.start)..first_row(groups.end)
}

fn compute_batch_medians(
    scatterplot: &Scatterplot,
    batch: &[Range<usize>],
    runtime: &Runtime,
) -> Result<Vec<f64>> {
    let offset = batch[0].start;
    let (y, weights): (Vec<f64>, Vec<f64>) = (offset..batch[batch.len() - 1].end)
        .map(|row| scatterplot.row(split_unwrapped_index(row, scatterplot.row_count()).1))
        .unzip();
    // Integer weights, so that removing a row cancels its insertion exactly.
    let weight_scale = (1u64 << 61) as f64 / weights.iter().sum::<f64>();
    let weight = |row: usize| (weights[row] * weight_scale) as i64 + 1;
    let by_rank = order::argsort(&y);
    let mut rank = vec![0; y.len()];
    by_rank.iter().enumerate().for_each(|(position, &row)| rank[row] = position);

    let mut tree = FenwickTree(vec![0; y.len().next_power_of_two() + 1]);
    let (mut current, mut medians) = (0..0, Vec::with_capacity(batch.len()));
    for (index, window) in batch.iter().enumerate() {
        if index % 65_536 == 65_535 {
            runtime.check_cancellation()?;
        }
        let window = window.start - offset..window.end - offset;
        (current.end..window.end).for_each(|row| tree.add_weight(rank[row], weight(row)));
        (current.start..window.start).for_each(|row| tree.add_weight(rank[row], -weight(row)));
        current = window;
        // The tolerance detects an exact split, such as 0.1 + 0.2 against 0.3, despite rounding.
        let (half, tolerance) = (tree.total() / 2, (tree.total() >> 40) + current.len() as i64);
        let [lower, upper] = [half - tolerance, half + tolerance]
            .map(|mass| y[by_rank[tree.find_rank_exceeding(mass.clamp(0, tree.total() - 1))]]);
        medians.push((lower + upper) / 2.0);
    }
    Ok(medians)
}

/// Prefix sums over a power-of-two number of ranks; entry 0 is unused.
struct FenwickTree(Vec<i64>);

impl FenwickTree {
    fn add_weight(&mut self, rank: usize, weight: i64) {
        let mut node = rank + 1;
        while node < self.0.len() {
            self.0[node] += weight;
            node += node.isolate_lowest_one();
        }
    }

    fn total(&self) -> i64 {
        self.0[self.0.len() - 1]
    }

    /// The first rank at which the prefix sum exceeds `mass`.
    fn find_rank_exceeding(&self, mut mass: i64) -> usize {
        let (mut rank, mut step) = (0, (self.0.len() - 1) / 2);
        while step > 0 {
            let node_sum = self.0[rank + step];
            let is_skipped = node_sum <= mass;
            mass -= i64::from(is_skipped) * node_sum;
            rank += usize::from(is_skipped) * step;
            step /= 2;
        }
        rank
    }
}
