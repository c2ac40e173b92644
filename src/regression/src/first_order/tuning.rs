//! The tuning values of the first-order engine. They were set by cross-validation on real tables.

/// The settings of the free curves, or of those on the axes.
pub struct CurveTuning {
    /// The size of a step, in units of the outputs' unexplained variation.
    pub rate: f32,
    /// The length, in knots, over which a gradient is smoothed.
    pub smoothing_length: f32,
    /// The weight of the unsmoothed gradient, which lets a curve learn steps and corners.
    pub roughness: f32,
    /// The fraction of all curves' mean squared gradient in that which normalizes each curve's step.
    pub pooling: f32,
}

pub struct Tuning {
    /// The limit on the terms whose directions are trained. More gain little for their cost.
    pub max_free_terms: usize,
    /// The limit on the columns that get a curve of their own.
    pub max_axes: usize,
    /// A column whose extreme is more standard deviations than this is scaled down.
    pub max_magnitude: f64,
    /// The density of an axis's knots is this power of the data's: 1 would give quantiles.
    pub density_exponent: f32,
    /// The knots of a free curve span projections up to this magnitude.
    pub projection_limit: f32,
    /// The columns in an initial direction. Most interactions in tables are between two columns.
    pub initial_column_count: usize,
    /// The norm of an initial direction.
    pub initial_norm: f32,
    /// The size of a step in a direction's entries.
    pub direction_rate: f32,
    /// The soft threshold on those entries, as a fraction of their step, at 250 rows a column. It
    /// keeps out the columns whose gradient is only noise.
    pub direction_lasso: f32,
    /// The threshold is proportional to this power of the columns per row.
    pub lasso_exponent: f32,
    /// The size of a step in the linear slopes, in the same units as a curve's.
    pub linear_rate: f32,
    /// The size of a step in the loadings of several outputs.
    pub loading_rate: f32,
    /// For the free curves, then for those on the axes.
    pub curves: [CurveTuning; 2],
    /// The fraction of its step size by which a curve shrinks, so that unused terms vanish.
    pub curve_decay: f32,
    /// The weight of the earlier gradients in their moving average.
    pub momentum: f32,
    /// The average weights step i by this power of i, so that the early iterates fade.
    pub averaging_exponent: f32,
    /// The unexplained variation of a logit.
    pub logit_scale: f32,
    /// The same for a log mean, and for a quantile of a standardized response.
    pub other_output_scale: f32,
    /// A batch has this multiple of the square root of the number of rows.
    pub batch_factor: f32,
    /// A round is an epoch, but on a short table it has up to this many rows.
    pub min_round_rows: usize,
    /// The limit on the rounds of one model, and of the members of an average. It bounds the time.
    pub max_rounds: [f32; 2],
    /// Training stops after this many rounds that gain less than `min_relative_gain`.
    pub max_rounds_without_improvement: usize,
    /// The least decrease that counts as an improvement, as a fraction of the held-out loss.
    pub min_relative_gain: f64,
    /// The steps on all rows, as a fraction of the selected ones, for one model and for members.
    pub final_fractions: [f32; 2],
    /// Further folds are fitted only until this many rows are held out, enough to rank the rounds.
    pub min_held_out_rows: usize,
    /// The log likelihood that slopes must gain over a constant, and curves over the slopes.
    pub min_gain: f64,
    /// The same for curves over a constant, so that pure noise gives a constant.
    pub min_gain_over_constant: f64,
    /// A single model leaves out terms whose variance sums to this fraction of the unexplained one.
    pub negligible_variance: f32,
}

pub const TUNING: Tuning = Tuning {
    max_free_terms: 24,
    max_axes: 15,
    max_magnitude: 4.0,
    density_exponent: 0.6,
    projection_limit: 4.0,
    initial_column_count: 2,
    initial_norm: 1.5,
    direction_rate: 0.03,
    direction_lasso: 0.1,
    lasso_exponent: 0.3,
    linear_rate: 0.006,
    loading_rate: 0.02,
    curves: [
        CurveTuning { rate: 0.006, smoothing_length: 4.0, roughness: 0.3, pooling: 0.3 },
        CurveTuning { rate: 0.01, smoothing_length: 2.0, roughness: 0.1, pooling: 1.0 },
    ],
    curve_decay: 0.03,
    momentum: 0.85,
    averaging_exponent: 4.0,
    logit_scale: 2.0,
    other_output_scale: 0.6,
    batch_factor: 1.4,
    min_round_rows: 2500,
    max_rounds: [22.0, 14.0],
    max_rounds_without_improvement: 2,
    min_relative_gain: 0.001,
    final_fractions: [1.0, 1.0],
    min_held_out_rows: 1000,
    min_gain: 2.0,
    min_gain_over_constant: 5.0,
    negligible_variance: 0.002,
};
