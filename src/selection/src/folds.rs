//! Assignment of rows to cross-validation folds.
//!
//! Folds are contiguous ranges, so the caller must first put the rows in a pseudo-random order.

use std::ops::Range;

/// Consecutive rows, wrapping around after the last row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RowWindow {
    /// The index of the first row, to be taken modulo the row count.
    pub start: usize,
    /// The number of rows.
    pub len: usize,
}

/// The rows of one fold model.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fold {
    /// The rows that it is fitted to.
    pub training: RowWindow,
    /// The rows that it is scored on.
    pub held_out: RowWindow,
}

impl Fold {
    /// Holds out `held_out_count` rows from `start`, and trains on the next `training_count`.
    pub fn new(start: usize, held_out_count: usize, training_count: usize) -> Self {
        Self {
            training: RowWindow { start: start + held_out_count, len: training_count },
            held_out: RowWindow { start, len: held_out_count },
        }
    }
}

/// The rows of fold `fold_index`. The folds partition the rows, and differ in length by at most 1.
///
/// The range is empty if `fold_index >= fold_count`.
pub fn compute_fold_range(row_count: usize, fold_count: usize, fold_index: usize) -> Range<usize> {
    let compute_boundary = |index: usize| (index * row_count / fold_count).min(row_count);
    compute_boundary(fold_index)..compute_boundary(fold_index + 1)
}

/// Holds out fold `fold_index`, and trains on all other rows.
pub fn create_fold(row_count: usize, fold_count: usize, fold_index: usize) -> Fold {
    let held_out = compute_fold_range(row_count, fold_count, fold_index);
    Fold::new(held_out.start, held_out.len(), row_count - held_out.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn folds_partition_the_rows_evenly() {
        for (row_count, fold_count) in [(10, 5), (103, 5), (3, 10), (7, 1)] {
            let ranges: Vec<_> =
                (0..fold_count).map(|i| compute_fold_range(row_count, fold_count, i)).collect();
            assert!(ranges.iter().cloned().flatten().eq(0..row_count));
            assert!(ranges.iter().all(|range| range.len() - row_count / fold_count <= 1));
            assert!(compute_fold_range(row_count, fold_count, fold_count).is_empty());
        }
    }

    #[test]
    fn training_rows_are_the_complement_of_held_out_rows() {
        for fold_index in 0..5 {
            let Fold { training, held_out } = create_fold(23, 5, fold_index);
            let mut rows: Vec<usize> = [training, held_out]
                .iter()
                .flat_map(|window| (window.start..window.start + window.len).map(|row| row % 23))
                .collect();
            rows.sort_unstable();
            assert!(rows.into_iter().eq(0..23));
        }
    }
}
