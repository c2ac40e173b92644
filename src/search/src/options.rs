//! The caller's search budget, and the tuning values of the multistart search.

/// The progress units that one `Search::find_best_views` reports. The caller plans them.
pub const SEARCH_PROGRESS_UNITS: usize = 100;

/// The size and the seed of a search.
#[derive(Clone, Copy, Debug)]
pub struct SearchBudget {
    /// The number of proposals. By default it grows with the dimension, and faster for few points.
    pub start_count: Option<usize>,
    /// The maximum number of local optima to return.
    pub view_count: usize,
    /// The seed of all random streams of the search.
    pub seed: u64,
}

/// Tolerances are in radians.
pub(crate) struct SearchOptions {
    /// The tolerance of the best view, which the caller reports.
    pub best_tolerance: f64,
    /// The tolerance of the other views, which only need to be ranked.
    pub ranking_tolerance: f64,
    /// The tolerance in successive halving, which only needs to separate local maxima.
    pub halving_tolerance: f64,
    /// Two views are duplicates if the squared sines of their angles sum to less than this
    /// (18° for one axis).
    pub duplicate_distance: f64,
    /// The upper bound on the assumed width of a local maximum, which scales the first step.
    pub max_basin_width: f64,
    /// A smaller bandwidth must increase the index by this fraction for each factor of e.
    /// Accepting less only makes the objective rougher.
    pub min_refinement_gain: f64,
    /// The step limit of one maximization during refinement, which bounds its cost.
    pub max_refinement_steps: usize,
    /// A view below this fraction of the best value cannot become the best, so it gets fewer steps.
    pub competitive_fraction: f64,
    /// A view of a sample below this fraction of the best value is treated as noise, and is not
    /// optimized on all points.
    pub noise_fraction: f64,
    /// Optimization on all points stops when a round increases the index by less than this
    /// fraction. An axis that contains only noise would otherwise take many steps for no gain.
    pub min_round_gain: f64,
    /// A direction joins a starting frame only if its component orthogonal to the frame has at
    /// least this norm. A smaller component is mostly estimation error.
    pub min_orthogonal_norm: f64,
}

pub(crate) const OPTIONS: SearchOptions = SearchOptions {
    best_tolerance: 1e-4,
    ranking_tolerance: 5e-3,
    halving_tolerance: 0.01,
    duplicate_distance: 0.1,
    max_basin_width: 0.4,
    min_refinement_gain: 0.04,
    max_refinement_steps: 200,
    competitive_fraction: 0.7,
    noise_fraction: 0.2,
    min_round_gain: 0.01,
    min_orthogonal_norm: 0.3,
};
