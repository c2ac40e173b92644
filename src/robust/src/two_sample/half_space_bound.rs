//! A bound on the permutation p-value that holds for any direction, however it was found.
//!
//! At most `2 Σ_{k ≤ d} C(n - 1, k)` subsets of `n` points in `d` dimensions are half-spaces (Cover
//! 1965). Under permutation, the count of the first sample in each is hypergeometric, with at most
//! `min(n₁, n₂) + 1` values. A union bound over all of those multiplies one point probability.

use pp_numeric::order;

/// The logarithm of the bound, for the least probable count on one side of a cut of `projection`.
pub fn compute_log_p_value_bound(projection: &[f64], is_first: &[bool], dimension: usize) -> f64 {
    let point_count = projection.len();
    let mut log_factorials = vec![0.0; point_count + 1];
    for count in 2..=point_count {
        log_factorials[count] = log_factorials[count - 1] + (count as f64).ln();
    }
    let compute_log_binomial =
        |n: usize, k: usize| log_factorials[n] - log_factorials[k] - log_factorials[n - k];
    let first_size = is_first.iter().filter(|&&flag| flag).count();
    let second_size = point_count - first_size;

    let (mut first_count, mut min_log_probability) = (0, 0.0_f64);
    for (rank, pair) in order::argsort(projection).windows(2).enumerate() {
        first_count += usize::from(is_first[pair[0]]);
        if projection[pair[0]] < projection[pair[1]] {
            let log_probability = compute_log_binomial(first_size, first_count)
                + compute_log_binomial(second_size, rank + 1 - first_count)
                - compute_log_binomial(point_count, rank + 1);
            min_log_probability = min_log_probability.min(log_probability);
        }
    }
    // Each of the `d + 1` binomial coefficients is at most the largest.
    let log_half_space_count = (2.0 * (dimension + 1) as f64).ln()
        + compute_log_binomial(point_count - 1, dimension.min((point_count - 1) / 2));
    min_log_probability + log_half_space_count + ((first_size.min(second_size) + 1) as f64).ln()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bound_matches_closed_form_and_does_not_cut_ties() {
        let is_first = [true, true, true, false, false, false];
        // 2 · 2 · C(5, 1) half-spaces, 4 counts, and the probability 1 / C(6, 3).
        let separated = compute_log_p_value_bound(&[0.0, 1.0, 2.0, 3.0, 4.0, 5.0], &is_first, 1);
        assert!((separated.exp() - 80.0 / 20.0).abs() < 1e-12);
        let tied = compute_log_p_value_bound(&[1.0; 6], &is_first, 1);
        assert!((tied.exp() - 80.0).abs() < 1e-12);
    }
}
