//! Quantiles of distances under a normal model, and the consistency factor of a truncated fit.

use pp_numeric::{normal, order};
use statrs::distribution::{ChiSquared, ContinuousCDF, FisherSnedecor};

/// The squared distance from the mean and covariance of `row_count` normal rows that a new row
/// exceeds with probability `level` (Hotelling).
pub fn compute_hotelling_cutoff(rank: usize, row_count: usize, level: f64) -> f64 {
    let (distribution, factor) = create_hotelling_distribution(rank, row_count);
    factor * distribution.inverse_cdf(1.0 - level)
}

/// The distribution of that squared distance divided by a factor, and the factor.
pub fn create_hotelling_distribution(rank: usize, row_count: usize) -> (FisherSnedecor, f64) {
    let rank = rank as f64;
    let row_count = (row_count as f64).clamp(rank + 1.0, 1e4 * rank);
    let distribution =
        FisherSnedecor::new(rank, row_count - rank).expect("positive degrees of freedom");
    (distribution, rank * (row_count * row_count - 1.0) / (row_count * (row_count - rank)))
}

/// The quantile of the chi-square distribution with `rank` degrees of freedom.
pub fn compute_chi_square_quantile(rank: usize, probability: f64) -> f64 {
    create_chi_square(rank).inverse_cdf(probability)
}

/// The factor that restores the covariance of normal rows after the most distant
/// `rejected_fraction` of them is excluded.
pub fn compute_consistency_factor(rank: usize, rejected_fraction: f64) -> f64 {
    let cutoff = compute_chi_square_quantile(rank, 1.0 - rejected_fraction);
    (1.0 - rejected_fraction) / create_chi_square(rank + 2).cdf(cutoff)
}

/// The value exceeded with probability `level` by the normal with the median and MAD of `values`.
pub fn estimate_normal_cutoff(values: impl Iterator<Item = f64>, level: f64) -> f64 {
    let (median, mad) = order::median_and_mad(&mut values.collect::<Vec<_>>());
    median - normal::quantile(level) * order::MAD_TO_SD * mad
}

fn create_chi_square(rank: usize) -> ChiSquared {
    ChiSquared::new(rank as f64).expect("positive degrees of freedom")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::test_support::assert_close;

    #[test]
    fn two_dimensional_quantiles_match_their_closed_forms() {
        let (level, row_count) = (0.05_f64, 30.0);
        let hotelling = (row_count * row_count - 1.0) / row_count
            * (level.powf(-2.0 / (row_count - 2.0)) - 1.0);
        let actual = [
            compute_chi_square_quantile(2, 1.0 - level),
            compute_hotelling_cutoff(2, 30, level),
            compute_consistency_factor(2, level),
        ];
        let consistency = (1.0 - level) / (1.0 - level + level * level.ln());
        assert_close(&actual, &[-2.0 * level.ln(), hotelling, consistency], 1e-6);
    }
}
