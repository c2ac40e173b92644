//! The Monte Carlo normalizing constant of a start density times ridge factors.

use pp_numeric::{Result, Runtime, random};

use crate::particles::{BATCH_SIZE, Particles};
use crate::start::StartDensity;
use crate::term::Term;

struct NormalizationOptions {
    /// The target standard error of the ensemble's log integral.
    target_error: f64,
    /// The runs between two checks of the error. It is fixed, so threads do not affect the result.
    runs_per_round: usize,
    /// The runs over all members before the error estimate is reliable.
    min_run_count: usize,
    /// About half a second of runs, each counted as its factors times a squared dimension.
    work_budget: usize,
    /// The bounds on the number of runs that the budget allows over all members.
    run_limit_range: (usize, usize),
}

const NORMALIZATION: NormalizationOptions = NormalizationOptions {
    target_error: 0.003,
    runs_per_round: 4,
    min_run_count: 16,
    work_budget: 100_000,
    run_limit_range: (20, 256),
};

/// Returns the log integral of `start` times each prefix of `factors`, and the standard error of
/// the last one.
///
/// Independent runs are added until the error meets the target for an ensemble of `member_count`
/// models, or this member has used its fraction of the budget.
pub fn estimate_log_integrals(
    start: StartDensity,
    factors: &[Term],
    member_count: usize,
    seed: u64,
    runtime: &Runtime,
) -> Result<(Vec<f64>, f64)> {
    let Some(first_factor) = factors.first() else { return Ok((vec![0.0], 0.0)) };
    let dimension = first_factor.direction.len();
    let target_error = NORMALIZATION.target_error * (member_count as f64).sqrt();
    let run_cost = factors.len() * (dimension + 6).pow(2);
    let (min_limit, max_limit) = NORMALIZATION.run_limit_range;
    let max_run_count =
        (NORMALIZATION.work_budget / run_cost).clamp(min_limit, max_limit) / member_count;
    let mut runs: Vec<Vec<f64>> = Vec::new();
    loop {
        let completed_count = runs.len();
        runs.extend(runtime.map(NORMALIZATION.runs_per_round, 1e6, |run_index| {
            let generator = random::create_stream(seed, (completed_count + run_index) as u64);
            Particles::new(start, dimension, BATCH_SIZE / 2, generator)
                .apply_factors(start, factors, runtime)
        })?);
        let (log_integrals, error) = average_runs(&runs);
        let is_accurate =
            error <= target_error && runs.len() * member_count >= NORMALIZATION.min_run_count;
        if is_accurate || runs.len() >= max_run_count {
            return Ok((log_integrals, error));
        }
    }
}

/// Returns the log of the mean integral at each stage, and the relative standard error of the last.
fn average_runs(runs: &[Vec<f64>]) -> (Vec<f64>, f64) {
    let run_count = runs.len() as f64;
    let compute_log_mean = |(stage, reference): (usize, &f64)| {
        let ratios = runs.iter().map(|run| (run[stage] - reference).exp());
        reference + (ratios.sum::<f64>() / run_count).ln()
    };
    let log_means: Vec<f64> = runs[0].iter().enumerate().map(compute_log_mean).collect();
    let last = log_means.len() - 1;
    let sum_of_squares: f64 =
        runs.iter().map(|run| (run[last] - log_means[last]).exp_m1().powi(2)).sum();
    (log_means, (sum_of_squares / (run_count * (run_count - 1.0))).sqrt())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::curve::Curve;

    /// The integral of a standard normal times `exp(a·x)` is `exp(|a|² / 2)`.
    #[test]
    fn log_integrals_match_the_normal_moment_generating_function() {
        let factors = [vec![1.0, 0.0], vec![0.6, 0.8]]
            .map(|direction| Term { direction, curve: Curve::create_identity() });
        let (actual, error) =
            estimate_log_integrals(StartDensity::Normal, &factors, 1, 0, &Runtime::serial())
                .unwrap();
        assert!(error < 0.005);
        for (actual, expected) in actual.into_iter().zip([0.0, 0.5, 1.6]) {
            assert!((actual - expected).abs() < 0.02, "{actual} differs from {expected}");
        }
    }
}
