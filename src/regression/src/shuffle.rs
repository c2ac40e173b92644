//! A pseudo-random order of the rows that depends on their values alone.
//!
//! Folds cut from it do not depend on the input order, and duplicates of a row share a fold. Each
//! class, or range of the response, is spread evenly over it, so that the folds are stratified.

use pp_numeric::{Matrix, order, random, simd};

use crate::loss::Loss;

struct ShuffleOptions {
    /// With a smaller fraction of distinct rows than this, the table is tested for being discrete.
    min_distinct_fraction: f64,
    /// A table is discrete if its continuous columns have fewer distinct values than this in total.
    min_continuous_values: usize,
}

const OPTIONS: ShuffleOptions =
    ShuffleOptions { min_distinct_fraction: 0.8, min_continuous_values: 20 };

/// Returns the order, and the fraction of the rows that are independent observations.
pub fn compute_row_order(x: &Matrix, y: &Matrix, loss: Loss, seed: u64) -> (Vec<usize>, f64) {
    // A row's key is the fractional part of a random linear combination of its values.
    let mut keys = vec![0.0; x.column_count()];
    let mut stream = random::create_stream(seed, 0);
    for values in y.iter_rows().chain(x.iter_rows()) {
        if values.iter().any(|&value| value != 0.0) {
            simd::add_scaled(&mut keys, 100.0 * random::sample_normal(&mut stream), values);
        }
    }
    simd::map_in_place(&mut keys, |key| key - key.floor());
    let mut row_order = order::argsort(&keys);
    let mut distinct_rows = row_order.clone();
    distinct_rows.dedup_by_key(|row| keys[*row]);
    let distinct_fraction = distinct_rows.len() as f64 / row_order.len() as f64;
    // In a discrete table, equal rows arise by chance. They are independent observations, which
    // must be spread over all folds.
    if distinct_fraction < OPTIONS.min_distinct_fraction && is_discrete(x, &distinct_rows) {
        random::SliceRandom::shuffle(row_order.as_mut_slice(), &mut stream);
        return (stratify_order(&row_order, y, loss, |_, _| false), 1.0);
    }
    (stratify_order(&row_order, y, loss, |a, b| keys[a] == keys[b]), distinct_fraction)
}

/// Sorts the rows by their relative rank in `row_order` within their stratum: their class, or their
/// first standardized response rounded down. Adjacent duplicates stay adjacent.
fn stratify_order(
    row_order: &[usize],
    y: &Matrix,
    loss: Loss,
    is_duplicate: impl Fn(usize, usize) -> bool,
) -> Vec<usize> {
    let mut strata: Vec<usize> =
        y.row(0).iter().map(|y| (y + 3.0).clamp(0.0, 9.0) as usize).collect();
    if loss == Loss::Logistic {
        strata.fill(0);
        for (class, indicators) in y.iter_rows().enumerate() {
            simd::update_elements(&mut strata, indicators, |stratum, y| {
                if y > 0.0 { class + 1 } else { stratum }
            });
        }
    }
    let runs: Vec<&[usize]> = row_order.chunk_by(|&a, &b| is_duplicate(a, b)).collect();
    let mut counts = vec![0.0; y.row_count() + 10];
    let rank_run = |run: &&[usize]| {
        counts[strata[run[0]]] += 1.0;
        counts[strata[run[0]]]
    };
    let mut ranks: Vec<f64> = runs.iter().map(rank_run).collect();
    for (rank, run) in ranks.iter_mut().zip(&runs) {
        // An offset for each stratum sends those of one row to different folds.
        let stratum = strata[run[0]];
        *rank = (*rank - (0.618_034 * (stratum + 1) as f64).fract()) / counts[stratum];
    }
    order::argsort(&ranks).into_iter().flat_map(|index| runs[index]).copied().collect()
}

/// Makes each group's rows consecutive. Returns the first index of each group, then the row count.
pub fn order_by_group(row_order: &mut [usize], groups: &[i64]) -> Vec<usize> {
    // Ordering the groups by their first rows would put the large ones together.
    row_order.sort_by_key(|&row| (groups[row] as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15));
    let mut starts = vec![0];
    for group in row_order.chunk_by(|&a, &b| groups[a] == groups[b]) {
        starts.push(starts[starts.len() - 1] + group.len());
    }
    starts
}

/// A column counts as continuous if it has distinct values in over 3/4 of `distinct_rows`.
fn is_discrete(x: &Matrix, distinct_rows: &[usize]) -> bool {
    let count_continuous_values = |column: &[f64]| {
        let mut values: Vec<f64> = distinct_rows.iter().map(|&row| column[row]).collect();
        values.sort_unstable_by(f64::total_cmp);
        values.dedup();
        if 4 * values.len() > 3 * distinct_rows.len() { values.len() } else { 0 }
    };
    x.iter_rows().map(count_continuous_values).sum::<usize>() < OPTIONS.min_continuous_values
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn duplicates_are_adjacent_unless_the_table_is_discrete() {
        let create_column =
            |period| Matrix::from_fn(1, 100, |_, row| ((row % period) as f64).sin());
        let (row_order, fraction) =
            compute_row_order(&create_column(50), &create_column(50), Loss::Squared, 0);
        assert_eq!(fraction, 0.5);
        assert!(row_order.chunks(2).all(|pair| pair[0].abs_diff(pair[1]) == 50));
        assert_eq!(
            compute_row_order(&create_column(4), &create_column(4), Loss::Squared, 0).1,
            1.0
        );
    }
}
