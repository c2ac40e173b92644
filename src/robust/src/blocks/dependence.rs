//! Measures of dependence between two projections with zero mean.

use pp_numeric::{linalg, order, simd};
use pp_smooth::{Spline, SplineSystem};

/// The logistic function with this slope is within 0.01 of the normal distribution function.
const LOGISTIC_SLOPE: f64 = 1.7;
/// The spline's knots cover this many standard deviations on each side of the mean.
const SPLINE_HALF_WIDTH: f64 = 2.5;
/// A small penalty, so that the spline is close to a least-squares fit.
const SPLINE_LOG_PENALTY: f64 = -7.0;

/// A value, and its gradient with respect to each of two score vectors.
type ValueAndGradients = (f64, [Vec<f64>; 2]);

/// How the dependence of two blocks' scores is measured.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dependence {
    /// Correlation.
    Pearson,
    /// Covariance, of directions with unit length in the table's units.
    Covariance,
    /// The correlation of the ranks.
    Spearman,
    /// The larger of the two correlations of one score with its spline regression on the other.
    Smooth,
}

impl Dependence {
    /// The signed measure. The scores have unit variance, unless it is a covariance.
    pub(super) fn evaluate_exactly(self, left: &[f64], right: &[f64]) -> f64 {
        match self {
            Self::Spearman => compute_correlation(&compute_ranks(left), &compute_ranks(right)).0,
            _ => self.evaluate_surrogate(left, right).0,
        }
    }

    /// The measure or, for ranks, a differentiable approximation of it.
    pub(super) fn evaluate_surrogate(self, left: &[f64], right: &[f64]) -> ValueAndGradients {
        match self {
            Self::Pearson | Self::Covariance => {
                let factor = 1.0 / (left.len() - 1) as f64;
                let scale_values = |values: &[f64]| values.iter().map(|v| factor * v).collect();
                (factor * simd::dot(left, right), [right, left].map(scale_values))
            }
            Self::Spearman => compute_logistic_correlation(left, right),
            Self::Smooth => {
                let forward = compute_spline_correlation(left, right);
                let (backward, [right_gradient, left_gradient]) =
                    compute_spline_correlation(right, left);
                match forward.0 >= backward {
                    true => forward,
                    false => (backward, [left_gradient, right_gradient]),
                }
            }
        }
    }
}

/// Pearson's correlation.
fn compute_correlation(left: &[f64], right: &[f64]) -> ValueAndGradients {
    let [(left, left_norm), (right, right_norm)] = [left, right].map(|values| {
        let (mean, mut centered) = (simd::sum(values) / values.len() as f64, values.to_vec());
        simd::map_in_place(&mut centered, |value| value - mean);
        let norm = linalg::normalize(&mut centered).max(1e-300);
        (centered, norm)
    });
    let correlation = simd::dot(&left, &right);
    let compute_gradient = |values: &[f64], others: &[f64], norm: f64| {
        let pairs = values.iter().zip(others);
        pairs.map(|(value, other)| (other - correlation * value) / norm).collect()
    };
    let left_gradient = compute_gradient(&left, &right, left_norm);
    (correlation, [left_gradient, compute_gradient(&right, &left, right_norm)])
}

/// The correlation of logistic transforms, which approximate the ranks of nearly normal scores.
fn compute_logistic_correlation(left: &[f64], right: &[f64]) -> ValueAndGradients {
    let soft_ranks = [left, right].map(|scores| {
        let mut values = scores.to_vec();
        simd::map_in_place(
            &mut values,
            #[inline(always)]
            |score| 1.0 / (1.0 + simd::exp(-LOGISTIC_SLOPE * score)),
        );
        values
    });
    let (correlation, mut gradients) = compute_correlation(&soft_ranks[0], &soft_ranks[1]);
    for (gradient, ranks) in gradients.iter_mut().zip(&soft_ranks) {
        simd::update_elements(gradient, ranks, |derivative, rank| {
            LOGISTIC_SLOPE * derivative * rank * (1.0 - rank)
        });
    }
    (correlation, gradients)
}

/// The rank of each value, from 0.5. Tied values get their mean rank.
fn compute_ranks(values: &[f64]) -> Vec<f64> {
    let (mut ranks, mut lower_count) = (vec![0.0; values.len()], 0);
    for tied in order::argsort(values).chunk_by(|&i, &j| values[i] == values[j]) {
        tied.iter().for_each(|&index| ranks[index] = lower_count as f64 + 0.5 * tied.len() as f64);
        lower_count += tied.len();
    }
    ranks
}

/// The square root of the fraction of the variance of `response` that a spline of `predictor`
/// explains.
///
/// With the fitted spline `s`, its residuals `r` and the spline `g` that is fitted to `r`, half the
/// residual sum of squares has the derivatives `r - g` in the response and `(g - r) s' - r g'` in
/// the predictor. Only the penalty makes `g` nonzero.
fn compute_spline_correlation(predictor: &[f64], response: &[f64]) -> ValueAndGradients {
    let (spline_size, weights) = (4 + (predictor.len() / 100).min(5), vec![1.0; predictor.len()]);
    let fit_residuals_and_slopes = |target: &[f64]| {
        let basis = Spline::zero(-SPLINE_HALF_WIDTH, SPLINE_HALF_WIDTH, spline_size);
        let spline = SplineSystem::new(basis, false, predictor, target, &weights)
            .fit_spline(SPLINE_LOG_PENALTY);
        let (mut values, mut slopes) = (predictor.to_vec(), predictor.to_vec());
        spline.evaluate(&mut values);
        spline.evaluate_derivative(&mut slopes);
        simd::update_elements(&mut values, target, |fitted, observed| observed - fitted);
        (values, slopes)
    };
    let (residuals, slopes) = fit_residuals_and_slopes(response);
    let sum_of_squares = simd::dot(response, response);
    let unexplained_fraction = simd::dot(&residuals, &residuals) / sum_of_squares;
    let correlation = (1.0 - unexplained_fraction).max(1e-12).sqrt();
    let factor = (sum_of_squares * correlation).recip();
    let (mut response_gradient, mut predictor_gradient) = fit_residuals_and_slopes(&residuals);
    for (point, derivative) in predictor_gradient.iter_mut().enumerate() {
        *derivative =
            factor * (response_gradient[point] * slopes[point] + residuals[point] * *derivative);
    }
    simd::update_elements(&mut response_gradient, response, |second_residual, observed| {
        factor * (unexplained_fraction * observed - second_residual)
    });
    (correlation, [predictor_gradient, response_gradient])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::test_support::{assert_close, differentiate_numerically, sample_normal_points};

    #[test]
    fn spearman_correlation_averages_tied_ranks() {
        // The centered ranks are (-1.5, 0, 0, 1.5) and (-1.5, 0.5, -0.5, 1.5).
        let value =
            Dependence::Spearman.evaluate_exactly(&[1.0, 2.0, 2.0, 9.0], &[0.0, 5.0, 3.0, 6.0]);
        assert_close(&[value], &[0.9_f64.sqrt()], 1e-12);
    }

    /// The analytic and the numerical gradient, for scores with a quadratic relation.
    fn compute_gradients(dependence: Dependence) -> [Vec<f64>; 2] {
        let noise = sample_normal_points(2, 80);
        let mut scores = noise.as_slice().to_vec();
        simd::update_elements(&mut scores[..80], noise.row(1), |a, b| 0.3 * a + 0.5 * b * b - 0.5);
        let evaluate = |both: &[f64]| dependence.evaluate_surrogate(&both[..80], &both[80..]);
        [evaluate(&scores).1.concat(), differentiate_numerically(&scores, |both| evaluate(both).0)]
    }

    #[test]
    fn gradients_match_finite_differences() {
        for dependence in [Dependence::Pearson, Dependence::Spearman, Dependence::Smooth] {
            let [actual, expected] = compute_gradients(dependence);
            assert_close(&actual, &expected, 1e-8);
        }
    }
}
