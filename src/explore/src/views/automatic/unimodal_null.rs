//! A null model without groups: a Gaussian copula, with a unimodal version of each column.

use pp_numeric::random::{self, RngExt, Stream};
use pp_numeric::whitening::Moments;
use pp_numeric::{Matrix, Result, linalg, normal, order, simd};

use crate::views::sample::{ColumnSample, center_rows};

/// Ties attenuate the correlation of normal scores. Its correction is limited to this factor.
const MAX_ATTENUATION_CORRECTION: f64 = 2.0;
/// The positions that are tried for the mode of a column.
const MODE_CANDIDATE_COUNT: usize = 32;

enum Marginal {
    /// Equally spaced quantiles of a unimodal distribution.
    Continuous(Vec<f64>),
    /// For each rank of a column that is searched as normal scores: its value, and the range of the
    /// ranks that are tied with it.
    Discrete(Vec<(f64, [usize; 2])>),
}

/// A sampler that keeps the rank correlations of the columns, and their skewness and ties.
pub struct UnimodalNull {
    marginals: Vec<Marginal>,
    /// The loadings of each latent normal column on independent factors, as a unit vector.
    factors: Matrix,
    /// The normal score of each rank.
    scores: Vec<f64>,
}

impl UnimodalNull {
    pub fn new(sample: &ColumnSample) -> Result<Self> {
        let row_count = sample.row_count();
        let compute_score = |rank| normal::quantile((rank as f64 + 0.5) / row_count as f64);
        let scores: Vec<f64> = (0..row_count).map(compute_score).collect();
        let mut latent = Matrix::zeros(sample.observed.row_count(), row_count);
        let (mut marginals, mut corrections) = (Vec::new(), Vec::new());
        for (column, latent) in latent.iter_rows_mut().enumerate() {
            let observed = sample.observed.row(column);
            let rows = order::argsort(observed);
            let mut ranks = Vec::new();
            for tied_rows in rows.chunk_by(|&left, &right| observed[left] == observed[right]) {
                let range = [ranks.len(), ranks.len() + tied_rows.len()];
                let mean_score = simd::sum(&scores[range[0]..range[1]]) / tied_rows.len() as f64;
                tied_rows.iter().for_each(|&row| latent[row] = mean_score);
                ranks.extend(tied_rows.iter().map(|&row| (observed[row], range)));
            }
            let reliability = (simd::dot(latent, latent) / simd::dot(&scores, &scores)).sqrt();
            corrections.push(reliability.recip().min(MAX_ATTENUATION_CORRECTION));
            linalg::normalize(latent);
            marginals.push(if !sample.is_discrete(column) {
                Marginal::Continuous(fit_unimodal_quantiles(&Vec::from_iter(
                    ranks.iter().map(|r| r.0),
                )))
            } else {
                Marginal::Discrete(ranks)
            });
        }
        // A wide table is its own smallest factorization.
        let mut factors = center_rows(latent);
        if factors.row_count() < row_count {
            factors = factorize_correlations(&factors, &corrections)?;
        }
        factors.iter_rows_mut().for_each(|row| _ = linalg::normalize(row));
        Ok(Self { marginals, factors, scores })
    }

    /// Returns a replicate with the shape of the sample.
    pub fn sample_replicate(&self, generator: &mut Stream) -> ColumnSample {
        let row_count = self.scores.len();
        let noise = random::sample_normal_matrix(generator, self.factors.column_count(), row_count);
        let mut observed = linalg::matrix_product(self.factors.view(), noise.view());
        let mut searched = observed.clone();
        let columns = observed.iter_rows_mut().zip(searched.iter_rows_mut());
        for ((observed, searched), marginal) in columns.zip(&self.marginals) {
            for (value, score) in observed.iter_mut().zip(searched) {
                let probability = normal::cdf(*value).clamp(0.0, 1.0 - 1e-12);
                (*value, *score) = match marginal {
                    Marginal::Continuous(quantiles) => {
                        let position = probability * (row_count - 1) as f64;
                        let (low, high) =
                            (quantiles[position as usize], quantiles[position as usize + 1]);
                        let value = low + position.fract() * (high - low);
                        (value, value)
                    }
                    Marginal::Discrete(ranks) => {
                        let (value, [start, end]) =
                            ranks[(probability * row_count as f64) as usize];
                        (value, self.scores[generator.random_range(start..end)])
                    }
                };
            }
        }
        ColumnSample { observed, searched }
    }
}

/// Returns a square root of the correlations of the rows of `latent`, each multiplied by the
/// `corrections` of its two rows. Negative eigenvalues become zero.
fn factorize_correlations(latent: &Matrix, corrections: &[f64]) -> Result<Matrix> {
    let (covariance, size) = (Moments::from_block(latent).covariance(), corrections.len());
    let correlations = Matrix::from_fn(size, size, |i, j| {
        let factor = latent.column_count() as f64 * corrections[i] * corrections[j];
        if i == j { 1.0 } else { factor * covariance[(i, j)] }
    });
    let (values, vectors) = linalg::compute_symmetric_eigen(&correlations)?;
    Ok(Matrix::from_fn(size, size, |i, j| vectors[(j, i)] * values[j].max(0.0).sqrt()))
}

/// Returns the quantiles of a unimodal distribution that is close to the `sorted` values.
///
/// A density is unimodal if the spacings of its quantiles decrease and then increase. They are
/// fitted by isotonic regression on each side of the mode (Grenander's estimator), at the mode that
/// moves the values least.
fn fit_unimodal_quantiles(sorted: &[f64]) -> Vec<f64> {
    let spacings: Vec<f64> = sorted.array_windows().map(|[low, high]| high - low).collect();
    let fit_at_mode = |candidate: usize| {
        let (left, right) = spacings.split_at(candidate * spacings.len() / MODE_CANDIDATE_COUNT);
        let left = fit_increasing(left.iter().rev().copied()).into_iter().rev();
        let mut quantiles = vec![sorted[0]];
        for spacing in left.chain(fit_increasing(right.iter().copied())) {
            quantiles.push(quantiles[quantiles.len() - 1] + spacing);
        }
        (simd::sum_pair_terms(&quantiles, sorted, |a, b| [(a - b).abs()])[0], quantiles)
    };
    let fits = (0..=MODE_CANDIDATE_COUNT).map(fit_at_mode);
    fits.min_by(|left, right| left.0.total_cmp(&right.0)).expect("the range is not empty").1
}

/// Isotonic regression by pooling adjacent violators.
fn fit_increasing(values: impl Iterator<Item = f64>) -> Vec<f64> {
    let mut blocks: Vec<(f64, usize)> = Vec::new();
    for value in values {
        let (mut sum, mut count) = (value, 1);
        while let Some(last) = blocks.pop_if(|last| last.0 * count as f64 > sum * last.1 as f64) {
            (sum, count) = (sum + last.0, count + last.1);
        }
        blocks.push((sum, count));
    }
    blocks
        .into_iter()
        .flat_map(|(sum, count)| std::iter::repeat_n(sum / count as f64, count))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_unimodal_column_is_kept_and_a_gap_is_filled() {
        let skewed: Vec<f64> = (0..200).map(|rank| -(1.0 - f64::from(rank) / 200.0).ln()).collect();
        let fitted = fit_unimodal_quantiles(&skewed);
        assert!(fitted.iter().zip(&skewed).all(|(left, right)| (left - right).abs() < 1e-9));

        let split: Vec<f64> = (0..200).map(|rank| f64::from(rank + rank / 100 * 200)).collect();
        let fitted = fit_unimodal_quantiles(&split);
        assert!(fitted.array_windows().all(|[low, high]| high - low < 3.5));
        assert!((fitted[199] - split[199]).abs() < 1e-9);
    }
}
