//! Folds of held-out rows.

/// Adjacent rows of a time series are dependent, so they are held out together, up to this many...
const MAX_RUN_LENGTH: usize = 50;
/// ...but each fold has at least this many runs, so that it is representative of a sorted table.
const MIN_RUN_COUNT: usize = 2;

/// The indices of the rows of one fold.
pub struct HeldOutFold {
    /// The rows that a model is fitted to.
    pub training: Vec<usize>,
    /// The rows that it scores.
    pub held_out: Vec<usize>,
}

/// Ten folds for a short table, whose distances depend more on its row count, and otherwise five.
pub fn select_fold_count(row_count: usize) -> usize {
    if row_count <= 150 { 10 } else { 5 }
}

/// The first of `fold_count` folds of `row_count` rows, until they hold out `min_held_out_count`.
pub fn split_held_out_folds(
    row_count: usize,
    fold_count: usize,
    min_held_out_count: usize,
) -> Vec<HeldOutFold> {
    let fold_count = fold_count.min(row_count);
    let run_length = (row_count / (fold_count * MIN_RUN_COUNT)).clamp(1, MAX_RUN_LENGTH);
    let create_fold = |fold: usize| {
        let (held_out, training) =
            (0..row_count).partition(|row| row / run_length % fold_count == fold);
        HeldOutFold { training, held_out }
    };
    let used_count = (min_held_out_count * fold_count).div_ceil(row_count).min(fold_count);
    (0..used_count).map(create_fold).collect()
}
