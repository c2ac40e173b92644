//! Finds the rows whose values were clipped. A heavy tail becomes a spurious mode at its bound.

use pp_numeric::{Result, Runtime, Table, simd};

use super::options::SPLIT_OPTIONS;

/// Flags the rows that are in a small tie at the minimum or the maximum of some column.
pub(super) fn find_censored_rows(table: &Table<'_>, runtime: &Runtime) -> Result<Vec<bool>> {
    let (row_count, column_count) = (table.row_count(), table.column_count());
    let (block_size, cost) = (table.block_row_count(), column_count as f64);
    let block_ranges = runtime.map_ranges(row_count, block_size, cost, |range| {
        Ok(Vec::from_iter(table.read_block(range).iter_rows().map(simd::min_max)))
    })?;
    let max_tie_size = (SPLIT_OPTIONS.max_censored_fraction * row_count as f64) as usize;
    let mut is_censored = vec![false; row_count];
    for column in 0..column_count {
        runtime.check_cancellation()?;
        let (min, max) = (block_ranges.iter().map(|ranges| ranges[column]))
            .fold((f64::INFINITY, f64::NEG_INFINITY), |a, b| (a.0.min(b.0), a.1.max(b.1)));
        for bound in [min, max] {
            let tied_rows: Vec<usize> = (block_ranges.iter().enumerate())
                .filter(|(_, ranges)| ranges[column].0 == bound || ranges[column].1 == bound)
                .flat_map(|(block, _)| block * block_size..row_count.min((block + 1) * block_size))
                .filter(|&row| table.get(row, column) == bound)
                .take(max_tie_size + 1)
                .collect();
            if (2..=max_tie_size).contains(&tied_rows.len()) {
                tied_rows.into_iter().for_each(|row| is_censored[row] = true);
            }
        }
    }
    Ok(is_censored)
}
