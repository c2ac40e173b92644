//! The sample of rows from which medians and MADs are estimated.

use pp_numeric::random;

/// At this size a MAD has a relative standard error under 3%.
const MIN_ROW_COUNT: usize = 2048;
/// Keeps the covariance of half of the sample well conditioned.
const MIN_ROWS_PER_COLUMN: usize = 20;

/// The indices of the reference rows: all rows of a short table, or a uniform sample.
pub fn sample_reference_rows(row_count: usize, column_count: usize, seed: u64) -> Vec<usize> {
    let sample_size = (MIN_ROWS_PER_COLUMN * column_count).max(MIN_ROW_COUNT);
    random::sample_indices(&mut random::create_stream(seed, 0), row_count, sample_size)
}
