//! Tests for the terms and columns that a converged model does not need.

use pp_numeric::{linalg, order, simd};

use super::prior::{Posterior, Prior};
use crate::model::Term;
use crate::whitening::Whitening;

pub(super) struct RelevanceOptions {
    /// A term whose Wald statistic is below this has been shrunk to zero.
    pub min_wald: f64,
    /// The log Bayes factor that a noise column gains by chance in each term.
    noise_evidence_per_term: f64,
    /// A column whose log Bayes factor exceeds that of noise by this much is always kept.
    sufficient_evidence: f64,
}

pub(super) const RELEVANCE: RelevanceOptions =
    RelevanceOptions { min_wald: 0.5, noise_evidence_per_term: 0.2, sufficient_evidence: 3.0 };

/// The Wald statistic of a term's spline. It allows for what the other terms can absorb.
fn compute_wald_statistic(term: &Term, posterior: &Posterior) -> f64 {
    let coefficients = &term.ridge.coefficients;
    let mut covariance = posterior.coefficient_covariance.clone();
    // A large variance along the constant removes the ridge function's mean from the test.
    let trace = (0..coefficients.len()).map(|i| covariance[(i, i)]).sum::<f64>();
    simd::map_in_place(covariance.as_mut_slice(), |entry| entry + 1e3 * trace);
    (0..coefficients.len()).for_each(|i| covariance[(i, i)] += 1e-9 * trace);
    linalg::Cholesky::new(&covariance)
        .map_or(0.0, |factor| simd::dot(&factor.solve(coefficients), coefficients))
}

/// Each term's index and Wald statistic, weakest first.
pub(super) fn rank_terms(terms: &[Term], posteriors: &[Posterior]) -> Vec<(usize, f64)> {
    let statistics = terms
        .iter()
        .zip(posteriors)
        .map(|(term, posterior)| compute_wald_statistic(term, posterior));
    let mut ranking: Vec<_> = statistics.enumerate().collect();
    ranking.sort_by(|a, b| a.1.total_cmp(&b.1));
    ranking
}

/// Whether the weakest term has been shrunk to zero, or is no stronger than a term fitted to noise
/// while all others are far stronger. Many weak terms together do predict, so those are kept.
pub(super) fn has_irrelevant_term(
    priors: &[Prior],
    terms: &[Term],
    posteriors: &[Posterior],
) -> bool {
    let [(weakest, wald), (_, next_wald), ..] = rank_terms(terms, posteriors)[..] else {
        return false;
    };
    let direction_df =
        simd::sum(&priors[weakest].compute_determined_fractions(&posteriors[weakest]));
    wald < RELEVANCE.min_wald || (wald < 2.5 * (direction_df + 5.0) && next_wald > 10.0 * wald)
}

/// For each column, the log Bayes factor of the model against the model without it.
pub(super) fn compute_column_evidence(
    priors: &[Prior],
    terms: &[Term],
    posteriors: &[Posterior],
    whitening: &Whitening,
) -> Vec<f64> {
    let mut evidence = vec![0.0; whitening.column_axes.row_count()];
    for ((prior, term), posterior) in priors.iter().zip(terms).zip(posteriors) {
        let entries = whitening.map_to_columns(&term.direction);
        let fractions = prior.compute_determined_fractions(posterior);
        for (j, total) in evidence.iter_mut().enumerate() {
            let squared_z_score = entries[j].powi(2) / posterior.column_variances[j];
            *total += 0.5 * (squared_z_score + (1.0 - fractions[j]).max(1e-6).ln()).max(0.0);
        }
    }
    evidence
}

/// The columns to exclude, least `evidence` first.
///
/// A column with little evidence is noise only if the relevant columns have far more, or are few.
/// Where many columns each have a small effect, shrinkage predicts better than selection.
pub(super) fn find_irrelevant_columns(evidence: &[f64], term_count: usize) -> Vec<usize> {
    let noise_evidence = RELEVANCE.noise_evidence_per_term * term_count as f64;
    let mut columns = order::argsort(evidence);
    let weak_count = columns.partition_point(|&column| {
        evidence[column] < RELEVANCE.sufficient_evidence + noise_evidence
    });
    let strong_count = columns.len() - weak_count;
    let median_strong_evidence =
        columns.get(weak_count + strong_count / 2).map_or(0.0, |&column| evidence[column]);
    let odds =
        (2.0 * median_strong_evidence).sqrt() * weak_count as f64 / strong_count.max(1) as f64;
    let threshold = 2.0 * (odds / 12.0).ln();
    columns.retain(|&column| {
        threshold > 0.0
            && evidence[column] < threshold.min(RELEVANCE.sufficient_evidence) + noise_evidence
    });
    columns
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn weak_columns_are_excluded_only_beside_much_stronger_ones() {
        assert_eq!(find_irrelevant_columns(&[0.5, 900.0, 0.1, 800.0], 1), [2, 0]);
        assert!(find_irrelevant_columns(&[0.5, 9.0, 0.1, 8.0], 1).is_empty());
    }
}
