//! The tuning values of a component fit.

use crate::shape::PriorDecay;

pub struct FitOptions {
    /// The number of harmonics tried first. It doubles while the fit uses more than 70% of them.
    pub initial_harmonics: usize,
    /// The limit for a refined fit, whose cost is cubic in the harmonics.
    pub max_harmonics: usize,
    /// The lower limit for an approximate fit, which only ranks peaks.
    pub max_approximate_harmonics: usize,
    /// Consecutive harmonics that may fail to raise the evidence before the series is truncated.
    pub max_steps_without_improvement: usize,
    /// Gauss-Newton steps of an approximate fit, which starts within the peak.
    pub max_approximate_steps: usize,
    /// The weight, in points, of the pooled noise in a band's noise. It stabilizes small bands.
    pub pooled_noise_weight: f64,
    /// Points within this fraction of a period have one phase, and count as one cluster.
    pub cluster_width: f64,
    /// The longest frequency step in cycles over the baseline, which keeps a fit on its peak.
    pub max_step_cycles: f64,
    /// The limit on robust steps for a selected fit, which starts near its optimum.
    pub max_refinement_steps: usize,
    /// A robust fit is biased if its residuals have this log evidence for a mean or a shape, with
    /// `min_bias_fraction` of the fit's variance.
    pub min_bias_evidence: f64,
    pub min_bias_fraction: f64,
    /// Least squares clips residuals at this multiple of their range beyond it, which bounds the
    /// effect of an outlier and keeps a long tail.
    pub least_squares_margin: f64,
    /// With fewer cycles, slow noise cannot be separated from the component.
    pub min_background_cycles: f64,
    /// An optimum beyond a bound of the range counts as on it within this many standard errors, and
    /// within `max_bound_cycles` over the baseline. A true period may equal the caller's bound.
    pub max_bound_z_score: f64,
    pub max_bound_cycles: f64,
    /// Candidate priors of the shape common to all bands, each with its variance relative to the
    /// signal's. An approximate fit uses only the first.
    pub common_priors: [(PriorDecay, f64); 3],
    /// The same for each band's deviation from the common shape.
    pub band_priors: [(PriorDecay, f64); 3],
}

pub const OPTIONS: FitOptions = FitOptions {
    initial_harmonics: 6,
    max_harmonics: 64,
    max_approximate_harmonics: 24,
    max_steps_without_improvement: 3,
    max_approximate_steps: 3,
    pooled_noise_weight: 3.0,
    cluster_width: 0.03,
    max_step_cycles: 0.25,
    max_refinement_steps: 8,
    min_bias_evidence: 5.0,
    min_bias_fraction: 0.002,
    least_squares_margin: 1.5,
    min_background_cycles: 5.0,
    max_bound_z_score: 3.0,
    max_bound_cycles: 0.04,
    common_priors: [(PriorDecay::Medium, 1.0), (PriorDecay::Fast, 1.0), (PriorDecay::Slow, 1.0)],
    band_priors: [(PriorDecay::Medium, 0.3), (PriorDecay::Medium, 0.01), (PriorDecay::Slow, 1.0)],
};
