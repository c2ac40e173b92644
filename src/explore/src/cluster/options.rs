//! The user's options, and the tuning values of the split search.

/// When to stop splitting.
#[derive(Clone, Copy, Debug)]
pub enum StoppingRule {
    /// When no split is significant at this level.
    SignificanceLevel(f64),
    /// At this number of clusters. The best splits are made, significant or not.
    ClusterCount(usize),
}

/// The user's options for clustering.
#[derive(Clone, Copy, Debug)]
pub struct ClusterOptions {
    /// When to stop splitting.
    pub stopping_rule: StoppingRule,
    /// The minimum number of rows on each side of a split.
    pub min_cluster_size: usize,
    /// The seed of all random streams.
    pub seed: u64,
}

/// Tuning values of the split search.
pub(super) struct SplitOptions {
    /// With fewer points for each dimension, noise has deeper valleys than clusters do. So only
    /// `point_count / min_points_per_dimension` leading principal components are searched.
    pub min_points_per_dimension: usize,
    /// Clusters in the first principal components are more reliable, so the smaller subspace with
    /// this many points for each dimension is searched too.
    pub ample_points_per_dimension: usize,
    /// Local optima compared in each subspace. The highest index is not always the cleanest cut.
    pub candidate_count: usize,
    /// With a given cluster count, splits that are significant at this level are made first.
    pub candidate_level: f64,
    /// A candidate valley needs this p-value to compete on cut density.
    pub clear_level: f64,
    /// A candidate also needs this fraction of the best evidence, so that a sparse gap in a tail
    /// does not displace a major valley.
    pub min_evidence_fraction: f64,
    /// Below this evidence, a valley is indistinguishable from noise.
    pub min_informative_evidence: f64,
    /// A weak valley is in a tail if the density of the standardized projection there is lower.
    pub max_tail_density: f64,
    /// With `f` dimensions beyond two, the best valley in noise has a median log likelihood ratio
    /// of at most this multiple of `f √(f / point_count)`.
    pub valley_bias: f64,
    /// The tail of that ratio falls by a factor of e within this multiple of `√dimension`.
    pub valley_tail_scale: f64,
    /// `"auto"` omits a split that adds less than this fraction to the likelihood gain of the
    /// earlier ones. A long table of curved clusters has significant splits at every scale.
    pub min_gain_fraction: f64,
    /// That does not apply to a valley whose width or depth explains this fraction of its gain.
    pub min_location_gain_fraction: f64,
    /// A significant valley below this density is a gap, and is cut as it is. Two components
    /// that are fitted to many separate clusters can put their boundary through one of them.
    pub max_gap_density: f64,
    /// Without a valley, two components need this separation in standard deviations. The halves
    /// of a normal distribution have 2.65.
    pub min_separation: f64,
    /// The labels are fitted too, which multiplies the bias of the squared separation by this.
    pub separation_bias_factor: f64,
    /// The rows in the copula test. With more, it would detect departures too small to matter.
    pub copula_sample_size: usize,
    /// The principal components in the copula test. Its parameter count is quadratic in this.
    pub max_copula_dimension: usize,
    /// The copula test uses fewer components unless it has this many rows for each.
    pub copula_points_per_dimension: usize,
    /// In noise, twice the copula test's log likelihood ratio is below a chi-square variable with
    /// this many degrees of freedom for each parameter of a component.
    pub copula_freedom_per_parameter: f64,
    /// That number grows by this multiple of `√(dimension / point_count)`.
    pub copula_small_sample_factor: f64,
    /// Smaller p-values are reported as this one, since they extrapolate the simulated tails.
    pub min_p_value: f64,
    /// The sample size for principal axes. It bounds the memory on long tables.
    pub max_principal_axis_point_count: usize,
    /// Clipping ties at most this fraction of the rows at one bound. A larger tie is data.
    pub max_censored_fraction: f64,
    /// A tested valley must keep this fraction of its evidence without the clipped rows.
    pub min_uncensored_evidence_fraction: f64,
}

pub(super) const SPLIT_OPTIONS: SplitOptions = SplitOptions {
    min_points_per_dimension: 15,
    ample_points_per_dimension: 60,
    candidate_count: 6,
    candidate_level: 0.01,
    clear_level: 1e-5,
    min_evidence_fraction: 0.25,
    min_informative_evidence: 0.2,
    max_tail_density: 0.15,
    valley_bias: 3.0,
    valley_tail_scale: 0.45,
    min_gain_fraction: 0.05,
    min_location_gain_fraction: 0.3,
    max_gap_density: 0.05,
    min_separation: 3.0,
    separation_bias_factor: 4.0,
    copula_sample_size: 1000,
    max_copula_dimension: 6,
    copula_points_per_dimension: 10,
    copula_freedom_per_parameter: 1.1,
    copula_small_sample_factor: 2.0,
    min_p_value: 1e-5,
    max_principal_axis_point_count: 1 << 16,
    max_censored_fraction: 0.003,
    min_uncensored_evidence_fraction: 0.5,
};

/// Tuning values of the mixture fits.
pub(super) struct MixtureOptions {
    /// The principal components that a mixture models. A step's cost is quadratic in this.
    pub max_dimension: usize,
    /// The components have slightly heavier tails than normal ones, so that none of them is spent
    /// on the tails of the others.
    pub degrees_of_freedom: f64,
    /// The pooled scatter counts as this many points for each dimension in a component's own.
    pub prior_count_per_dimension: f64,
    /// This fraction of each column's variance is added, so that near-identities between columns
    /// do not dominate the likelihood.
    pub ridge: f64,
    /// The variance that is added to a standardized column, for each unit of the odds of a tie.
    pub tie_floor: f64,
    /// Below this tie probability that variance falls quadratically, as a rounding error does.
    pub full_tie_probability: f64,
    /// The bound on those odds, which a rare flag reaches.
    pub max_tie_odds: f64,
    /// A column is a nuisance if the initial clusters explain less than this fraction of its
    /// variance.
    pub max_nuisance_fraction: f64,
    /// EM stops when a step changes the mean log density by less than this.
    pub tolerance: f64,
    /// The step limit of EM. Later steps move few labels.
    pub max_step_count: usize,
    /// In noise, a second component gains about this log likelihood for each of its parameters.
    pub noise_gain_per_parameter: f64,
    /// The rows to which the two components of a split are fitted.
    pub bisection_sample_size: usize,
    /// The rows to which the final mixture is fitted.
    pub refinement_sample_size: usize,
    /// Those samples hold this many rows of every cluster that has them.
    pub min_stratum_size: usize,
}

pub(super) const MIXTURE_OPTIONS: MixtureOptions = MixtureOptions {
    max_dimension: 24,
    degrees_of_freedom: 20.0,
    prior_count_per_dimension: 0.5,
    ridge: 0.002,
    tie_floor: 0.5,
    full_tie_probability: 0.1,
    max_tie_odds: 3.0,
    max_nuisance_fraction: 0.05,
    tolerance: 1e-3,
    max_step_count: 20,
    noise_gain_per_parameter: 0.6,
    bisection_sample_size: 1000,
    refinement_sample_size: 5000,
    min_stratum_size: 100,
};
