//! Expectation-maximization, with the covariances of small components shrunk to the pooled shape.

use pp_numeric::linalg::Cholesky;
use pp_numeric::whitening::Whitening;
use pp_numeric::{Matrix, Result, Runtime, linalg, simd};

use super::model::{Component, Mixture};
use crate::sample::{WeightedSample, compute_weighted_moments};

struct EmOptions {
    /// A component with a smaller effective size is removed.
    min_size: f64,
    /// The floors of a component's shrinkage and of its relative variance. They bound the
    /// likelihood of tied values.
    min_shrinkage: f64,
    /// Added to each variance relative to itself, which keeps every dimension.
    relative_ridge: f64,
    /// Added to each variance of the whitened sample, for components of identical rows.
    absolute_ridge: f64,
    /// In nats per row, the gain of an iteration at convergence.
    tolerance: f64,
    /// The iterations of a refit, which starts near its optimum.
    refit_iteration_count: usize,
    /// The rows of a refit. More would not change the density by much.
    max_refit_row_count: usize,
}

const EM: EmOptions = EmOptions {
    min_size: 3.5,
    min_shrinkage: 1e-6,
    relative_ridge: 1e-8,
    absolute_ridge: 1e-16,
    tolerance: 3e-4,
    refit_iteration_count: 20,
    max_refit_row_count: 65_536,
};

/// A mixture and its statistics on the rows that it was fitted to. Scores are in nats per row.
pub struct MixtureFit {
    pub mixture: Mixture,
    /// One row for each component.
    pub posteriors: Matrix,
    /// The log likelihood minus the Bayesian information criterion's penalty.
    pub penalized_score: f64,
    /// Akaike's estimate of the held-out log likelihood.
    pub expected_score: f64,
}

/// Iterates from `posteriors`. Returns `None` if no component has enough rows.
pub fn run_em(
    sample: &WeightedSample,
    posteriors: &Matrix,
    max_iteration_count: usize,
    runtime: &Runtime,
) -> Result<Option<MixtureFit>> {
    let mut fit = run_iteration(sample, posteriors, runtime)?;
    for _ in 1..max_iteration_count {
        let Some(previous) = fit else { break };
        fit = run_iteration(sample, &previous.posteriors, runtime)?;
        let is_converged = |fit: &MixtureFit| {
            (fit.penalized_score - previous.penalized_score).abs() < EM.tolerance
        };
        if fit.as_ref().is_some_and(is_converged) {
            break;
        }
    }
    Ok(fit)
}

/// Refits `mixture`, a density of `sample`, to the image of `sample` under `map`.
pub fn refit_mixture(
    mixture: &Mixture,
    sample: &WeightedSample,
    map: &Whitening,
    runtime: &Runtime,
) -> Result<Mixture> {
    let sample = sample.subsample_center(EM.max_refit_row_count);
    let posteriors = mixture.compute_posteriors(&sample.points).1;
    let mapped = sample.transform_points(map, runtime)?;
    let fit = run_em(&mapped, &posteriors, EM.refit_iteration_count, runtime)?;
    Ok(fit.map_or_else(|| mixture.clone(), |fit| fit.mixture))
}

fn run_iteration(
    sample: &WeightedSample,
    posteriors: &Matrix,
    runtime: &Runtime,
) -> Result<Option<MixtureFit>> {
    runtime.check_cancellation()?;
    let (dimension, sample_size) = (sample.dimension(), sample.effective_size());
    let cost = (sample.len() * dimension) as f64;
    let moments = runtime.map(posteriors.row_count(), cost, |component| {
        let mut weights = posteriors.row(component).to_vec();
        let fraction = sample.compute_mean(&weights);
        let mut size = fraction * sample.len() as f64;
        simd::map_in_place(&mut weights, |posterior| posterior / fraction);
        if let Some(factors) = &sample.weights {
            simd::update_elements(&mut weights, factors, |weight, factor| weight * factor);
            // Kish's effective size of the component.
            size *= sample.len() as f64 / simd::dot(&weights, factors);
        }
        let compute_moments = || compute_weighted_moments(&sample.points, Some(&weights), runtime);
        let moments = (size >= EM.min_size).then(compute_moments).transpose()?;
        Ok(moments.map(|moments| (fraction, size, moments)))
    })?;
    let moments: Vec<_> = moments.into_iter().flatten().collect();
    if moments.is_empty() {
        return Ok(None);
    }
    let total_fraction: f64 = moments.iter().map(|entry| entry.0).sum();
    let mut pooled = Matrix::zeros(dimension, dimension);
    for (fraction, _, (_, covariance)) in &moments {
        simd::add_scaled(pooled.as_mut_slice(), fraction / total_fraction, covariance.as_slice());
    }
    add_ridge(&mut pooled);
    let pooled_precision = Cholesky::new(&pooled)?.inverse();

    let covariance_size = (dimension * (dimension + 1) / 2) as f64;
    let (mut components, mut optimism) = (Vec::new(), covariance_size / sample_size);
    for (fraction, size, (mean, covariance)) in moments {
        let relative = linalg::matrix_product(pooled_precision.view(), covariance.view());
        let trace = simd::dot(pooled_precision.as_slice(), covariance.as_slice());
        let shrinkage = choose_shrinkage(&relative, trace, size);
        let relative_variance = trace * size / ((size - 1.0) * dimension as f64);
        let mut shrunk = covariance.map(|value| (1.0 - shrinkage) * value);
        let pooled_weight = shrinkage * relative_variance.max(EM.min_shrinkage);
        simd::add_scaled(shrunk.as_mut_slice(), pooled_weight, pooled.as_slice());
        add_ridge(&mut shrunk);
        let whitening = Whitening::new(mean, &shrunk, runtime)?;
        if whitening.weights.row_count() < dimension {
            return Ok(None);
        }
        components.push(Component { weight: fraction / total_fraction, whitening });
        // A component's own fraction of the pooled covariance is already counted.
        let free_fraction = (1.0 - shrinkage) * (1.0 - fraction);
        optimism += (free_fraction * covariance_size + (dimension + 2) as f64) * fraction / size;
    }
    let mixture = Mixture { components };
    let (log_densities, posteriors) = mixture.compute_posteriors(&sample.points);
    let score = sample.compute_mean(&log_densities);
    Ok(Some(MixtureFit {
        mixture,
        posteriors,
        penalized_score: score - 0.5 * sample_size.ln() * optimism,
        expected_score: score - optimism,
    }))
}

/// Returns the weight of the pooled shape in a component's covariance, given `relative`, which is
/// that covariance times the pooled precision, and its `trace`.
///
/// The oracle approximating shrinkage is near one for a component of the pooled shape. Otherwise it
/// is of order `1 / size`, which would still hide a thin axis, so it is cubed.
fn choose_shrinkage(relative: &Matrix, trace: f64, size: f64) -> f64 {
    let dimension = relative.row_count() as f64;
    let square_trace = simd::dot(relative.as_slice(), relative.transposed().as_slice());
    let oracle = (square_trace + trace * trace)
        / (size * (square_trace - trace * trace / dimension).max(f64::MIN_POSITIVE));
    oracle.max((dimension + 1.0) / size).powi(3).clamp(EM.min_shrinkage, 1.0)
}

fn add_ridge(covariance: &mut Matrix) {
    for axis in 0..covariance.row_count() {
        covariance[(axis, axis)] +=
            EM.relative_ridge * covariance[(axis, axis)] + EM.absolute_ridge;
    }
}
