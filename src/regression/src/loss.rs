//! Loss functions. Matrices here are `outputs x rows`.

use pp_numeric::{Matrix, order, simd};
use serde::{Deserialize, Serialize};

/// The loss of one row.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Loss {
    /// Half the squared distance between the outputs and the responses.
    Squared,
    /// Minus the log likelihood of class indicators. The outputs are logits; a single output is
    /// that of the second of two classes.
    Logistic,
    /// Half the deviance of a response whose variance is this power of its mean, from 1 (Poisson)
    /// to 2 (gamma). The outputs are the logarithms of the means.
    Tweedie(f64),
    /// The pinball loss at this level, with its corner rounded.
    Quantile(f64),
}

/// The pinball loss is quadratic within this many standard deviations of the response from zero.
const QUANTILE_SMOOTHING: f64 = 0.01;
/// The bound on the logarithm of a mean over the responses' mean, which prevents overflow.
const MAX_LOG_MEAN: f64 = 30.0;

impl Loss {
    /// Replaces `outputs` by the predicted means, and returns each row's unweighted loss.
    ///
    /// `get_response(k)` is the response of output `k` for the same rows.
    pub(crate) fn compute_means_and_losses<'a>(
        self,
        outputs: &mut Matrix,
        get_response: impl Fn(usize) -> &'a [f64],
    ) -> Vec<f64> {
        let mut losses = vec![0.0; outputs.column_count()];
        simd::run_vectorized(
            #[inline(always)]
            || match self {
                Self::Squared => {
                    for (k, outputs) in outputs.iter_rows().enumerate() {
                        for ((loss, output), y) in
                            losses.iter_mut().zip(outputs).zip(get_response(k))
                        {
                            *loss += 0.5 * (output - y) * (output - y);
                        }
                    }
                }
                Self::Logistic => apply_softmax(outputs, &get_response, &mut losses),
                Self::Tweedie(_) | Self::Quantile(_) => {
                    for (k, outputs) in outputs.iter_rows_mut().enumerate() {
                        for ((loss, output), &y) in
                            losses.iter_mut().zip(outputs).zip(get_response(k))
                        {
                            *loss += match self {
                                Self::Tweedie(power) => apply_log_link(output, y, power),
                                Self::Quantile(level) => compute_pinball_loss(*output - y, level),
                                Self::Squared | Self::Logistic => 0.0,
                            };
                        }
                    }
                }
            },
        );
        losses
    }

    /// Replaces each predicted mean by the derivative of the loss with respect to its output.
    pub(crate) fn convert_means_to_gradients(self, means: &mut [f64], y: &[f64]) {
        match self {
            Self::Squared | Self::Logistic | Self::Tweedie(1.0) => simd::add_scaled(means, -1.0, y),
            Self::Tweedie(power) => simd::update_elements(means, y, |mean, y| {
                (mean - y) * simd::exp((1.0 - power) * simd::ln(mean))
            }),
            Self::Quantile(level) => simd::update_elements(means, y, |mean, y| {
                (0.5 + (mean - y) / (2.0 * QUANTILE_SMOOTHING)).clamp(0.0, 1.0) - level
            }),
        }
    }

    /// The expected second derivative of the loss with respect to an output, given its predicted `mean`.
    #[inline(always)]
    pub(crate) fn compute_curvature(self, mean: f64) -> f64 {
        match self {
            Self::Squared => 1.0,
            Self::Logistic => mean * (1.0 - mean) + 1e-9,
            Self::Tweedie(power) => simd::exp((2.0 - power) * simd::ln(mean)),
            // The density at the quantile, for logistic noise of half the response's deviation.
            Self::Quantile(level) => 3.6 * level * (1.0 - level),
        }
    }

    /// The link function: the outputs whose predicted means are `means`.
    pub(crate) fn apply_link(self, means: &[f64]) -> Vec<f64> {
        let floored_log = |probability: f64| probability.max(1e-9).ln();
        match (self, means) {
            (Self::Squared | Self::Quantile(_), _) => means.to_vec(),
            (Self::Tweedie(_), _) => means.iter().map(|&mean| floored_log(mean)).collect(),
            (Self::Logistic, &[probability]) => {
                vec![floored_log(probability) - floored_log(1.0 - probability)]
            }
            (Self::Logistic, _) => {
                means.iter().map(|&probability| floored_log(probability)).collect()
            }
        }
    }
}

/// `losses - reference`, with the few largest magnitudes cut to the next, so that no single row
/// decides a comparison.
pub(crate) fn compute_winsorized_differences(losses: &[f64], reference: &[f64]) -> Vec<f64> {
    const WINSORIZED_COUNT: usize = 2;
    let mut differences: Vec<f64> = losses.iter().zip(reference).map(|(a, b)| a - b).collect();
    if differences.len() >= 20 * WINSORIZED_COUNT {
        let mut sizes: Vec<f64> = differences.iter().map(|difference| difference.abs()).collect();
        let limit = order::select_rank(&mut sizes, differences.len() - 1 - WINSORIZED_COUNT);
        simd::map_in_place(&mut differences, |difference| difference.max(-limit).min(limit));
    }
    differences
}

/// Replaces `output` by its mean, and returns half the Tweedie deviance.
#[inline(always)]
fn apply_log_link(output: &mut f64, y: f64, power: f64) -> f64 {
    let (log_mean, log_y) = (output.clamp(-MAX_LOG_MEAN, MAX_LOG_MEAN), simd::ln(y.max(1e-300)));
    *output = simd::exp(log_mean);
    // The integral of t^(exponent - 1) from y to the mean.
    let integrate_power = |exponent: f64| match exponent {
        0.0 => log_mean - log_y,
        _ => (simd::exp(exponent * log_mean) - simd::exp(exponent * log_y)) / exponent,
    };
    integrate_power(2.0 - power) - y * integrate_power(1.0 - power)
}

#[inline(always)]
fn compute_pinball_loss(error: f64, level: f64) -> f64 {
    let rounding = (QUANTILE_SMOOTHING - error.abs()).max(0.0);
    error.max(0.0) - level * error + rounding * rounding / (4.0 * QUANTILE_SMOOTHING)
}

#[inline(always)]
fn apply_softmax<'a>(
    outputs: &mut Matrix,
    get_response: impl Fn(usize) -> &'a [f64],
    losses: &mut [f64],
) {
    // With two classes there is one logit; that of the first class is fixed at 0.
    let is_binary = outputs.row_count() == 1;
    let mut largest = vec![if is_binary { 0.0 } else { f64::MIN }; losses.len()];
    for outputs in outputs.iter_rows() {
        for (largest, &output) in largest.iter_mut().zip(outputs) {
            *largest = if output > *largest { output } else { *largest };
        }
    }
    let mut totals = vec![0.0; losses.len()];
    if is_binary {
        for (total, largest) in totals.iter_mut().zip(&largest) {
            *total = simd::exp(-largest);
        }
    }
    for (k, outputs) in outputs.iter_rows_mut().enumerate() {
        for ((loss, output), y) in losses.iter_mut().zip(&*outputs).zip(get_response(k)) {
            *loss -= y * output;
        }
        for ((output, total), largest) in outputs.iter_mut().zip(&mut totals).zip(&largest) {
            let shifted_logit = *output - largest;
            *output = simd::exp(if shifted_logit > -60.0 { shifted_logit } else { -60.0 });
            *total += *output;
        }
    }
    for ((loss, total), largest) in losses.iter_mut().zip(&mut totals).zip(&largest) {
        *loss += largest + simd::ln(*total);
        *total = 1.0 / *total;
    }
    for outputs in outputs.iter_rows_mut() {
        for (output, total) in outputs.iter_mut().zip(&totals) {
            *output *= total;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The means and the loss of a single row.
    fn evaluate_row(loss: Loss, outputs: &[f64], responses: &[f64]) -> (Vec<f64>, f64) {
        let mut means = Matrix::from_fn(outputs.len(), 1, |k, _| outputs[k]);
        let losses = loss.compute_means_and_losses(&mut means, |k| &responses[k..=k]);
        (means.into_vec(), losses[0])
    }

    #[test]
    fn losses_match_closed_forms() {
        assert_eq!(evaluate_row(Loss::Squared, &[1.0, 5.0], &[4.0, 1.0]), (vec![1.0, 5.0], 12.5));
        let (means, loss) = evaluate_row(Loss::Logistic, &[3f64.ln()], &[0.0]);
        assert!((means[0] - 0.75).abs() < 1e-9 && (loss - 4f64.ln()).abs() < 1e-9);
        let logits = [1.0, 2.0, 5.0].map(f64::ln);
        let (means, loss) = evaluate_row(Loss::Logistic, &logits, &[0.0, 1.0, 0.0]);
        assert!((means[2] - 0.625).abs() < 1e-9 && (loss - 4f64.ln()).abs() < 1e-9);
    }

    #[test]
    fn logistic_loss_does_not_overflow() {
        assert!((evaluate_row(Loss::Logistic, &[1e4], &[0.0]).1 - 1e4).abs() < 1e-9);
        assert!(evaluate_row(Loss::Logistic, &[-1e4], &[0.0]).1.abs() < 1e-9);
    }

    #[test]
    fn link_inverts_the_predicted_means() {
        for expected in [&[0.2][..], &[0.1, 0.3, 0.6]] {
            let logits = Loss::Logistic.apply_link(expected);
            let means = evaluate_row(Loss::Logistic, &logits, &[0.0; 3]).0;
            assert!(means.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-9));
        }
    }

    #[test]
    fn curvature_matches_second_differences() {
        for loss in [Loss::Squared, Loss::Logistic] {
            let [before, center, after] =
                [0.69, 0.7, 0.71].map(|output| evaluate_row(loss, &[output], &[1.0]));
            let expected = (before.1 - 2.0 * center.1 + after.1) / 1e-4;
            assert!((loss.compute_curvature(center.0[0]) - expected).abs() < 1e-4);
        }
    }
}
