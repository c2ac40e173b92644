//! Categories as numbers: the shrunk mean response of each level.
//!
//! Level effects are random with variance `τ²` and residuals have variance `σ²`, so a level of
//! weight `n` and centered response sum `s` gets `s / (n + σ²/τ²)` (Micci-Barreca 2001).

use pp_numeric::random::{self, RngExt};
use pp_numeric::{Matrix, simd};

use crate::column_map::ColumnRange;

/// A training row is encoded from the other folds, so that its own response does not leak.
const FOLD_COUNT: usize = 10;

/// The responses that categories are encoded by.
pub struct Targets {
    /// A row for each response: clipped, centered and of about unit size.
    values: Matrix,
    /// The center and the scale of each response.
    units: Vec<(f64, f64)>,
    /// Of mean 1.
    weights: Vec<f64>,
    folds: Vec<u8>,
}

/// The encoding of one column.
pub struct TargetEncoding {
    /// A row for each level, then one for unseen levels, with a column for each response.
    pub level_values: Matrix,
    /// A row for each response, with the cross-fitted value of each training row.
    pub training_values: Matrix,
}

impl Targets {
    /// Takes a row of `values` for each response. Rows with the same group share a fold.
    pub fn new(
        mut values: Matrix,
        weights: Option<&[f64]>,
        groups: Option<&[i64]>,
        seed: u64,
    ) -> Self {
        let row_count = values.column_count();
        let mut weights = weights.map_or_else(|| vec![1.0; row_count], <[f64]>::to_vec);
        let mean_weight = simd::sum(&weights) / row_count as f64;
        simd::map_in_place(&mut weights, |weight| weight / mean_weight);
        let standardize_response = |response: &mut [f64]| {
            let (low, high) =
                ColumnRange::measure(&mut response.to_vec(), std::iter::empty()).compute_bounds();
            let scale = (high - low).max(f64::MIN_POSITIVE);
            simd::map_in_place(response, |value| (value.max(low).min(high) - low) / scale);
            let mean = simd::dot(response, &weights) / row_count as f64;
            simd::map_in_place(response, |value| value - mean);
            (low + scale * mean, scale)
        };
        let units = values.iter_rows_mut().map(standardize_response).collect();
        let stream = &mut random::create_stream(seed, 0);
        let group_count = groups
            .map_or(row_count, |groups| groups.iter().max().map_or(0, |&last| last as usize + 1));
        let mut folds: Vec<u8> =
            (0..group_count).map(|_| stream.random_range(0..FOLD_COUNT as u8)).collect();
        if let Some(groups) = groups {
            folds = groups.iter().map(|&group| folds[group as usize]).collect();
        }
        Self { values, units, weights, folds }
    }

    /// Encodes a column of `codes` below `level_count`.
    pub fn encode_levels(&self, codes: &[i32], level_count: usize) -> TargetEncoding {
        let sum_by_level = |get_term: &dyn Fn(usize) -> f64| {
            let mut sums = vec![[0.0; FOLD_COUNT]; level_count];
            for (row, (&code, &fold)) in codes.iter().zip(&self.folds).enumerate() {
                sums[code as usize][usize::from(fold)] += get_term(row);
            }
            let totals: Vec<f64> = sums.iter().map(|by_fold| by_fold.iter().sum()).collect();
            (sums, totals)
        };
        let (fold_weights, level_weights) = sum_by_level(&|row| self.weights[row]);
        let mut level_values = Matrix::zeros(level_count + 1, self.units.len());
        let mut training_values = Matrix::zeros(self.units.len(), codes.len());
        for (index, (response, &(center, scale))) in
            self.values.iter_rows().zip(&self.units).enumerate()
        {
            let (fold_sums, level_sums) = sum_by_level(&|row| self.weights[row] * response[row]);
            let [squares] = simd::sum_pair_terms(response, &self.weights, |y, w| [w * y * y]);
            let prior = estimate_prior_weight(&level_weights, &level_sums, squares);
            let shrink_mean = |sum: f64, weight: f64| center + scale * sum / (weight + prior);
            for level in 0..level_count {
                level_values[(level, index)] = shrink_mean(level_sums[level], level_weights[level]);
            }
            level_values[(level_count, index)] = center;
            for (row, target) in training_values.row_mut(index).iter_mut().enumerate() {
                let (level, fold) = (codes[row] as usize, usize::from(self.folds[row]));
                *target = shrink_mean(
                    level_sums[level] - fold_sums[level][fold],
                    level_weights[level] - fold_weights[level][fold],
                );
            }
        }
        TargetEncoding { level_values, training_values }
    }
}

/// `σ²/τ²` by one-way analysis of variance; infinite if the levels differ no more than by chance.
fn estimate_prior_weight(weights: &[f64], sums: &[f64], total_squares: f64) -> f64 {
    let present = || weights.iter().zip(sums).filter(|(weight, _)| **weight > 0.0);
    let (level_count, total) = (present().count() as f64, simd::sum(weights));
    let between: f64 = present().map(|(weight, sum)| sum * sum / weight).sum();
    let residual_variance = (total_squares - between).max(0.0) / (total - level_count).max(1.0);
    let effect_variance = (between - (level_count - 1.0) * residual_variance)
        / (total - simd::dot(weights, weights) / total);
    match effect_variance > 0.0 {
        true => (residual_variance / effect_variance).max(1e-3),
        false => f64::INFINITY,
    }
}

/// The row of `level_values` for each code, as one row for each of its columns.
pub fn look_up_levels(codes: &[i32], level_values: &Matrix) -> Matrix {
    Matrix::from_fn(level_values.column_count(), codes.len(), |output, row| {
        level_values[(codes[row] as usize, output)]
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn encode_effects(effect_scale: f64) -> (TargetEncoding, Vec<f64>, Vec<f64>) {
        let stream = &mut random::create_stream(0, 0);
        let effects: Vec<f64> =
            (0..2000).map(|_| effect_scale * random::sample_normal(stream)).collect();
        let codes: Vec<i32> = (0..8000).map(|row| row % 2000).collect();
        let response: Vec<f64> = codes
            .iter()
            .map(|&code| effects[code as usize] + random::sample_normal(stream))
            .collect();
        let targets = Targets::new(Matrix::from_rows(8000, [&response]), None, None, 0);
        (targets.encode_levels(&codes, 2000), response, effects)
    }

    #[test]
    fn the_error_of_level_values_is_the_bayes_risk() {
        let (encoding, _, effects) = encode_effects(0.5);
        let squares: f64 =
            (0..2000).map(|k| (encoding.level_values[(k, 0)] - effects[k]).powi(2)).sum();
        // The posterior variance is 1 / (1/τ² + n/σ²) = 1/8.
        assert!((squares / 2000.0 - 0.125).abs() < 0.01);
        assert!(encoding.level_values[(2000, 0)].abs() < 0.05);
    }

    #[test]
    fn training_values_do_not_leak_the_response() {
        let (encoding, response, effects) = encode_effects(0.5);
        let noise: Vec<f64> = (0..8000).map(|row| response[row] - effects[row % 2000]).collect();
        assert!((simd::dot(encoding.training_values.row(0), &noise) / 8000.0).abs() < 0.015);
    }
}
