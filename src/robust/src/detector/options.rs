//! The tuning values of the detector. Variances are relative to those of the columns.

/// One ensemble of mixtures.
pub struct MixtureOptions {
    /// The initial number of components of each mixture.
    pub component_counts: &'static [usize],
    /// The most principal axes with a full covariance. The cost of a row is its square.
    pub max_rank: usize,
    /// The rows that each mixture is fitted to.
    pub sample_size: usize,
    /// Rounds of assignment and estimation.
    pub round_count: usize,
    /// The most likely fraction of the rows, from which a round estimates the components.
    pub retained_fraction: f64,
    /// The variance added to each column...
    pub ridge: f64,
    /// ...and to each column of few levels, so that a level is not a component of zero width.
    pub coarse_ridge: f64,
}

pub struct DetectorTuning {
    /// The rows that the members are fitted to.
    pub training_size: usize,
    /// The fewest held-out rows, for a relative standard error of 20% at the level 0.025...
    pub min_held_out_count: usize,
    /// ...and the most.
    pub max_held_out_count: usize,
    /// Between them, the held-out rows are the table's rows divided by this.
    pub held_out_divisor: usize,
    /// The largest fraction of the held-out rows that is scattered contamination.
    pub max_contamination: f64,
    /// Training values are clipped at this many robust scales, which bounds their leverage.
    pub max_training_distance: f64,
    /// The smallest scale of a column relative to its profile's, for one that is nearly constant.
    pub min_relative_scale: f64,
    /// Compression is linear within about this many mean deviations, and logarithmic beyond.
    pub linear_range: f64,
    pub ellipsoid: MixtureOptions,
    pub mixtures: MixtureOptions,
    /// The rows needed for each principal axis.
    pub min_rows_per_axis: usize,
    /// Of the Student's t components. Heavy tails keep a tight component from dominating.
    pub degrees_of_freedom: f64,
    /// The number of prototypes in each set. Few prototypes keep a group of outliers from having one.
    pub prototype_counts: &'static [usize],
    /// The mean number of rows that a prototype averages...
    pub rows_per_prototype: usize,
    /// ...and the fewest, so that it is no row itself.
    pub min_prototype_size: usize,
    /// Added to a squared distance from a prototype before its logarithm.
    pub prototype_offset: f64,
    /// The quantile of a member's held-out scores that is one unit above their median...
    pub unit_quantile: f64,
    /// ...and the smallest unit, for scores that are mostly tied.
    pub min_unit: f64,
    /// The members are combined by a soft maximum of this inverse temperature, in those units.
    pub sharpness: f64,
    /// Subtracted from each member's score, in those units. The ellipsoid is wrong for several
    /// clusters, so it needs more evidence to decide.
    pub member_offsets: [f64; 3],
}

pub const TUNING: DetectorTuning = DetectorTuning {
    training_size: 2048,
    min_held_out_count: 1000,
    max_held_out_count: 32_768,
    held_out_divisor: 16,
    max_contamination: 0.1,
    max_training_distance: 10.0,
    min_relative_scale: 0.05,
    linear_range: 1.25,
    ellipsoid: MixtureOptions {
        component_counts: &[1],
        max_rank: 128,
        sample_size: 2048,
        round_count: 3,
        retained_fraction: 0.8,
        ridge: 1e-3,
        coarse_ridge: 0.1,
    },
    mixtures: MixtureOptions {
        component_counts: &[2, 3, 4, 6, 8],
        max_rank: 32,
        sample_size: 1024,
        round_count: 3,
        retained_fraction: 0.9,
        ridge: 0.01,
        coarse_ridge: 0.1,
    },
    min_rows_per_axis: 4,
    degrees_of_freedom: 4.0,
    prototype_counts: &[4, 4, 4, 4, 8, 8, 8, 8, 8, 8, 8, 8, 16, 16, 16, 16],
    rows_per_prototype: 6,
    min_prototype_size: 3,
    prototype_offset: 0.01,
    unit_quantile: 0.9,
    min_unit: 0.02,
    member_offsets: [0.3, 0.0, 0.0],
    sharpness: 3.0,
};
