//! Detects a flat-topped density, which two normal components fit better than one although it has
//! no groups. The halves of a uniform distribution are 3.5 standard deviations apart.

use pp_numeric::{normal, simd};

use super::coordinates::standardize_column;
use crate::moments::compute_mean_and_variance;

/// The exponent `β` of the flat-topped density, which is proportional to `exp(-|x / α|^β)`.
const EXPONENT: i32 = 10;
/// `ln Γ(1 + 1 / β)`.
const LOG_GAMMA: f64 = -0.049_872_441_259_839_7;
/// The projection was fitted to the mixture, which must therefore win by this much for each point.
const SELECTION_MARGIN: f64 = 0.05;

/// Returns whether `scores` are as likely under a flat-topped density as under a mixture of one
/// normal distribution for each of the two `labels`.
pub fn is_plateau(mut scores: Vec<f64>, labels: &[usize]) -> bool {
    standardize_column(&mut scores);
    let count = scores.len() as f64;
    let components = [0, 1].map(|side| {
        let members = scores.iter().zip(labels).filter(|(_, label)| **label == side);
        let values = Vec::from_iter(members.map(|(score, _)| *score));
        let (mean, variance) = compute_mean_and_variance(&values);
        (values.len() as f64 / count, mean, variance.sqrt().max(1e-6))
    });
    let compute_log_density = |&score: &f64| {
        let densities = components.map(|(fraction, mean, deviation)| {
            fraction * normal::density((score - mean) / deviation) / deviation
        });
        (densities[0] + densities[1]).ln()
    };
    let mixture_likelihood = scores.iter().map(compute_log_density).sum::<f64>() / count;
    // The maximum likelihood estimate of `α^β` is `β` times the mean of `|x|^β`.
    let moment = simd::sum_terms(&scores, |score| [score.powi(EXPONENT)])[0] / count;
    let exponent = f64::from(EXPONENT);
    let plateau_likelihood = -(2f64.ln() + LOG_GAMMA + ((exponent * moment).ln() + 1.0) / exponent);
    plateau_likelihood + SELECTION_MARGIN > mixture_likelihood
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_uniform_sample_is_a_plateau_and_two_normal_groups_are_not() {
        let labels = Vec::from_iter((0..400).map(|rank| rank / 200));
        assert!(is_plateau(Vec::from_iter((0..400).map(f64::from)), &labels));
        let scores = Vec::from_iter((0..400).map(|rank| {
            normal::quantile((f64::from(rank % 200) + 0.5) / 200.0) + f64::from(rank / 200 * 3)
        }));
        let labels = Vec::from_iter(scores.iter().map(|&score| usize::from(score > 1.5)));
        assert!(!is_plateau(scores, &labels));
    }
}
