//! The periodic smoother of the search: a Fourier series with a normal prior on its coefficients,
//! truncated at the order of highest evidence (marginal likelihood).

use crate::cholesky::{IncrementalCholesky, dot_prefix, get_packed_row};
use crate::harmonics::{self, CosSin, Moments};
use crate::series::Series;

/// The normal equations of the harmonics, with the constant eliminated.
#[derive(Clone)]
pub struct NormalEquations {
    /// The packed rows of the lower triangle.
    gram: Vec<f64>,
    right_side: Vec<f64>,
    /// The weighted sum of squares of the values.
    pub sum_of_squares: f64,
    /// The degrees of freedom of `sum_of_squares`.
    pub degrees_of_freedom: f64,
}

/// A fitted Fourier series, without its constant.
#[derive(Clone, Default)]
pub struct Shape {
    /// The coefficients of cos φ, sin φ, cos 2φ and so on.
    pub coefficients: Vec<f64>,
    /// The log Bayes factor against a constant.
    pub log_bayes_factor: f64,
    /// The amount that the prior subtracts from the log likelihood.
    pub complexity_penalty: f64,
    /// The effective number of parameters.
    pub parameter_count: f64,
}

impl Shape {
    /// Returns the terms of the series, with a constant of zero.
    pub fn to_terms(&self) -> Vec<CosSin> {
        [&[[0.0; 2]], self.coefficients.as_chunks().0].concat()
    }
}

impl NormalEquations {
    pub fn new(moments: &Moments, point_count: usize) -> Self {
        let size = 2 * (moments.value.len() - 1);
        let (total_weight, value_sum) = (moments.weight[0][0], moments.value[0][0]);
        let column_sums = &moments.weight.as_flattened()[2..];
        let mut gram = Vec::with_capacity(size * (size + 1) / 2);
        for row in 0..size {
            let mean = column_sums[row] / total_weight;
            gram.extend((0..=row).map(|column| {
                moments.compute_gram_entry(row, column) - mean * column_sums[column]
            }));
        }
        let right_side = (moments.value.as_flattened()[2..].iter().zip(column_sums))
            .map(|(product, column_sum)| product - column_sum * value_sum / total_weight)
            .collect();
        let sum_of_squares = moments.sum_of_squares - value_sum * value_sum / total_weight;
        Self { gram, right_side, sum_of_squares, degrees_of_freedom: point_count as f64 - 1.0 }
    }

    /// Sums the equations of bands that share a shape but not a constant, and divides them by
    /// `design_effect`, the number of points equivalent to one independent point.
    pub fn pool_bands(bands: &[Self], design_effect: f64) -> Self {
        let mut pooled = bands[0].clone();
        for band in &bands[1..] {
            pooled.gram.iter_mut().zip(&band.gram).for_each(|(sum, term)| *sum += term);
            pooled.right_side.iter_mut().zip(&band.right_side).for_each(|(sum, term)| *sum += term);
            pooled.sum_of_squares += band.sum_of_squares;
            pooled.degrees_of_freedom += band.degrees_of_freedom;
        }
        if design_effect > 1.0 {
            (pooled.gram.iter_mut().chain(&mut pooled.right_side))
                .chain([&mut pooled.sum_of_squares, &mut pooled.degrees_of_freedom])
                .for_each(|sum| *sum /= design_effect);
        }
        pooled
    }

    /// Converts these equations to those of the residuals of the series with `coefficients`.
    pub fn subtract_series(&mut self, coefficients: &[f64]) {
        let before = dot_prefix(coefficients, &self.right_side);
        for row in 0..self.right_side.len() {
            let entries = get_packed_row(&self.gram, row);
            self.right_side[row] -=
                dot_prefix(&coefficients[..coefficients.len().min(row + 1)], entries);
            if let Some(coefficient) = coefficients.get(row) {
                let earlier_rows = self.right_side[..row].iter_mut().zip(entries);
                earlier_rows.for_each(|(value, entry)| *value -= entry * coefficient);
            }
        }
        let after = dot_prefix(coefficients, &self.right_side);
        self.sum_of_squares = (self.sum_of_squares - before - after).max(0.0);
    }

    /// Fits the series of highest evidence with at least `min_harmonics` harmonics. The
    /// coefficients of each order have the variance `prior_variance(order)`.
    ///
    /// Harmonics are added until several consecutive ones fail to raise the evidence, so a shape
    /// cannot absorb an unrelated sinusoid that lies near one of its high harmonics.
    pub fn fit_shape(
        &self,
        prior_variance: impl Fn(usize) -> f64,
        min_harmonics: usize,
        max_steps_without_improvement: usize,
    ) -> Shape {
        let mut cholesky = IncrementalCholesky::with_capacity(self.right_side.len());
        let total_squares = self.sum_of_squares.max(f64::MIN_POSITIVE);
        let (mut residual_squares, mut penalty, mut parameter_count) = (total_squares, 0.0, 0.0);
        let (mut best, mut best_order) = (Shape::default(), 0);
        for order in 1..=self.right_side.len() / 2 {
            let (precision, mut shrinkage) = (prior_variance(order).recip(), 1.0);
            for row in [2 * order - 2, 2 * order - 1] {
                let products = get_packed_row(&self.gram, row);
                let (decrease, ratio) =
                    cholesky.push_column(products, self.right_side[row], precision);
                residual_squares = (residual_squares - decrease).max(1e-14 * total_squares);
                shrinkage *= ratio;
                parameter_count += 1.0 - 1.0 / ratio;
            }
            penalty += 0.5 * shrinkage.ln();
            let log_bayes_factor =
                0.5 * self.degrees_of_freedom * (total_squares / residual_squares).ln() - penalty;
            if log_bayes_factor > best.log_bayes_factor || order <= min_harmonics {
                best = Shape {
                    log_bayes_factor,
                    complexity_penalty: penalty,
                    parameter_count,
                    ..best
                };
                best_order = order;
            } else if order >= best_order + max_steps_without_improvement.max(best_order / 2) {
                break;
            }
        }
        best.coefficients = cholesky.solve_prefix(2 * best_order);
        for (order, [cos, sin]) in (1..).zip(best.coefficients.as_chunks().0) {
            best.complexity_penalty += 0.5 * (cos * cos + sin * sin) / prior_variance(order);
        }
        best
    }
}

/// Returns the terms of a band's series: the least-squares constant, then `coefficients`.
pub fn prepend_constant(moments: &Moments, coefficients: &[f64]) -> Vec<CosSin> {
    let periodic_sum = dot_prefix(coefficients, &moments.weight.as_flattened()[2..]);
    let constant = (moments.value[0][0] - periodic_sum) / moments.weight[0][0];
    [[constant, 0.0]].into_iter().chain(coefficients.as_chunks().0.iter().copied()).collect()
}

/// Computes the moments of each band at one frequency.
pub fn compute_band_moments(
    series: &Series,
    value: &[f64],
    weight: &[f64],
    frequency: f64,
    harmonic_count: usize,
) -> Vec<Moments> {
    let moments = series.bands.iter().map(|band| {
        let [time, value, weight] =
            [&series.time, value, weight].map(|all| &all[band.rows.clone()]);
        harmonics::compute_moments(time, value, weight, frequency, harmonic_count)
    });
    moments.collect()
}

/// Builds the normal equations of each band.
pub fn build_band_equations(series: &Series, moments: &[Moments]) -> Vec<NormalEquations> {
    (series.bands.iter().zip(moments))
        .map(|(band, moments)| NormalEquations::new(moments, band.rows.len()))
        .collect()
}

/// How a prior distributes the variance of a shape over its harmonics.
#[derive(Clone, Copy)]
pub enum PriorDecay {
    /// Nearly a sinusoid.
    Fast,
    /// A sawtooth or a broad dip.
    Medium,
    /// Narrow pulses or eclipses.
    Slow,
}

impl PriorDecay {
    /// Computes the fraction of the variance in the harmonic of the given order.
    pub fn compute_variance_fraction(self, order: usize) -> f64 {
        let order = order as f64;
        match self {
            Self::Fast => 0.96 / order.powi(5),
            Self::Medium => 0.75 / (order * order * order.sqrt()),
            Self::Slow => 0.1 / (1.0 + (order / 7.0).powi(2)),
        }
    }
}
