//! The distribution of a row's missing values under a mixture, given its present ones.
//!
//! With precision `P`, missing set `M` and `x` zero on `M`, component `k` has conditional mean
//! `P_MM⁻¹ (P (μ_k - x))_M` and covariance `P_MM⁻¹`. Only a matrix the size of `M` is factorized.

use pp_numeric::random::{self, RngExt};
use pp_numeric::{Matrix, linalg, simd};

use super::Mixture;

/// A mixture with the products that all rows share.
pub struct Conditioner<'a> {
    precision: &'a Matrix,
    /// `P μ_k`, a row for each component.
    natural_means: Matrix,
    /// `log π_k - μ_kᵀ P μ_k / 2`.
    offsets: Vec<f64>,
}

/// The result of conditioning one row. Its buffers are reused between rows.
#[derive(Default)]
pub struct Posterior {
    /// The indices of the missing values.
    pub missing: Vec<usize>,
    /// The probability of each component.
    pub probabilities: Vec<f64>,
    /// The conditional mean of the missing values under each component, concatenated.
    pub means: Vec<f64>,
    /// The values chosen by [`Posterior::average_fill`] or [`Posterior::draw_fill`].
    pub fill: Vec<f64>,
    /// The log likelihood, less `(log det P - xᵀ P x) / 2` and a constant.
    pub partial_log_likelihood: f64,
    /// The lower Cholesky factor of `P_MM`, row after row.
    factor: Vec<f64>,
    /// `(P x)_M`.
    image: Vec<f64>,
}

impl<'a> Conditioner<'a> {
    pub fn new(mixture: &'a Mixture) -> Self {
        let natural_means = linalg::matrix_product(mixture.means.view(), mixture.precision.view());
        let offsets = (mixture.weights.iter().enumerate())
            .map(|(k, weight)| {
                weight.ln() - 0.5 * simd::dot(natural_means.row(k), mixture.means.row(k))
            })
            .collect();
        Self { precision: &mixture.precision, natural_means, offsets }
    }

    pub fn width(&self) -> usize {
        self.precision.row_count()
    }

    /// Conditions on `row`, whose missing values are then zero.
    pub fn condition_row(&self, row: &mut [f64], posterior: &mut Posterior) {
        let Posterior { missing, probabilities, means, factor, image, .. } = posterior;
        missing.clear();
        missing.extend((0..row.len()).filter(|&j| row[j].is_nan()));
        missing.iter().for_each(|&j| row[j] = 0.0);
        let size = missing.len();
        let half_log_determinant = factorize_block(self.precision, missing, factor);
        image.clear();
        image.extend(missing.iter().map(|&j| simd::dot(self.precision.row(j), row)));
        means.clear();
        probabilities.clear();
        for (natural_mean, offset) in self.natural_means.iter_rows().zip(&self.offsets) {
            let start = means.len();
            means.extend(missing.iter().zip(&*image).map(|(&j, image)| natural_mean[j] - image));
            let mean = &mut means[start..];
            solve_lower(factor, mean);
            let gain: f64 = mean.iter().map(|value| value * value).sum();
            solve_upper(factor, mean);
            probabilities.push(offset + simd::dot(natural_mean, row) + 0.5 * gain);
        }
        let greatest = probabilities.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        probabilities.iter_mut().for_each(|value| *value = (*value - greatest).exp());
        let total: f64 = probabilities.iter().sum();
        probabilities.iter_mut().for_each(|value| *value /= total);
        posterior.partial_log_likelihood = greatest + total.ln() - half_log_determinant;
        posterior.fill.resize(size, 0.0);
    }
}

impl Posterior {
    /// The conditional mean of the missing values under one component.
    pub fn component_mean(&self, component: usize) -> &[f64] {
        &self.means[component * self.missing.len()..][..self.missing.len()]
    }

    /// Sets `fill` to the conditional mean.
    pub fn average_fill(&mut self) {
        let size = self.missing.len();
        for (index, fill) in self.fill.iter_mut().enumerate() {
            let means = self.means[index..].iter().step_by(size);
            *fill = means.zip(&self.probabilities).map(|(mean, weight)| mean * weight).sum();
        }
    }

    /// Sets `fill` to a draw from the conditional distribution.
    pub fn draw_fill(&mut self, stream: &mut random::Stream) {
        let mut remainder: f64 = stream.random();
        let component = self.probabilities.iter().position(|probability| {
            remainder -= probability;
            remainder < 0.0
        });
        self.fill.fill_with(|| random::sample_normal(stream));
        solve_upper(&self.factor, &mut self.fill);
        let means = &self.means[component.unwrap_or(0) * self.missing.len()..];
        self.fill.iter_mut().zip(means).for_each(|(fill, mean)| *fill += mean);
    }

    /// Adds the conditional covariance to `scatter`. Call [`Posterior::average_fill`] first.
    pub fn add_covariance(&mut self, scatter: &mut Matrix) {
        for (a, &j) in self.missing.iter().enumerate() {
            self.image.fill(0.0);
            self.image[a] = 1.0;
            solve_lower(&self.factor, &mut self.image);
            solve_upper(&self.factor, &mut self.image);
            for (mean, weight) in self.means.chunks(self.fill.len()).zip(&self.probabilities) {
                let factor = weight * (mean[a] - self.fill[a]);
                for ((sum, mean), fill) in self.image.iter_mut().zip(mean).zip(&self.fill) {
                    *sum += factor * (mean - fill);
                }
            }
            self.missing.iter().zip(&self.image).for_each(|(&i, value)| scatter[(j, i)] += value);
        }
    }
}

/// Factorizes a principal block of `matrix`, and returns half its log determinant. Blocks have a
/// few rows, where a general routine would spend its time on allocation.
fn factorize_block(matrix: &Matrix, indices: &[usize], factor: &mut Vec<f64>) -> f64 {
    let size = indices.len();
    factor.resize(size * size, 0.0);
    let mut half_log_determinant = 0.0;
    for a in 0..size {
        for b in 0..=a {
            let entry = matrix[(indices[a], indices[b])];
            let overlap: f64 = (0..b).map(|c| factor[a * size + c] * factor[b * size + c]).sum();
            factor[a * size + b] = match a == b {
                true => (entry - overlap).max(1e-15 * entry).sqrt(),
                false => (entry - overlap) / factor[b * size + b],
            };
        }
        half_log_determinant += factor[a * size + a].ln();
    }
    half_log_determinant
}

fn solve_lower(factor: &[f64], values: &mut [f64]) {
    let size = values.len();
    for a in 0..size {
        let overlap: f64 = (0..a).map(|b| factor[a * size + b] * values[b]).sum();
        values[a] = (values[a] - overlap) / factor[a * size + a];
    }
}

fn solve_upper(factor: &[f64], values: &mut [f64]) {
    let size = values.len();
    for a in (0..size).rev() {
        let overlap: f64 = (a + 1..size).map(|b| factor[b * size + a] * values[b]).sum();
        values[a] = (values[a] - overlap) / factor[a * size + a];
    }
}
