//! The options and the tuning values of robust PCA.

use pp_index::estimators::Scale;

/// The options of a fit.
#[derive(Clone, Copy, Debug)]
pub struct PcaOptions {
    /// The number of components.
    pub component_count: usize,
    /// The scale that is maximized.
    pub scale: Scale,
    /// Whether outliers are excluded and classical components fitted to the other rows.
    pub refit: bool,
    /// Whether each column is divided by its robust scale.
    pub standardize: bool,
    /// The seed of the samples and the starts.
    pub seed: u64,
}

impl PcaOptions {
    /// Whether only the leading axes of a matrix of this shape are computed.
    pub(super) fn uses_iteration(&self, row_count: usize, column_count: usize) -> bool {
        let axis_count = self.component_count + TUNING.extra_search_axis_count;
        row_count.min(column_count)
            > TUNING.max_exact_dimension.max(TUNING.min_dimensions_per_axis * axis_count)
    }
}

/// The effort spent on each component.
pub struct PursuitBudget {
    /// Starts that pass through random points.
    pub point_start_count: usize,
    /// The best starts, which are optimized.
    pub candidate_count: usize,
    /// The steps at each bandwidth.
    pub step_count: usize,
    /// In radians.
    pub tolerance: f64,
    /// Whether to anneal to the exact scale and restart near the optimum, or to stop after the
    /// smoothest approximation of the scale.
    pub is_exact: bool,
}

pub struct PcaTuning {
    /// The minimum number of rows from which the center and the initial axes are estimated.
    pub min_sample_size: usize,
    /// For components that are returned.
    pub final_budget: PursuitBudget,
    /// For components that only rank the rows before a refit.
    pub screening_budget: PursuitBudget,
    /// Axes of the spatial signs, beyond the components so far, that serve as starts.
    pub axis_start_count: usize,
    /// For each round of restarts: the angle, and the index of its first bandwidth.
    pub perturbations: [(f64, usize); 3],
    /// The restarts in each round...
    pub max_restart_count: usize,
    /// ...and the bound on restarts times points. With more points, local maxima differ less and
    /// cost more.
    pub restart_budget: usize,
    /// The steps of a restart at each bandwidth. It begins near a maximum.
    pub restart_step_count: usize,
    /// The minimum number of leading axes that are searched for clusters of outliers...
    pub cluster_axis_count: usize,
    /// ...and the minimum by which they exceed the components, since outliers add leading axes.
    pub extra_cluster_axis_count: usize,
    /// The sample rows needed for each of those axes.
    pub min_rows_per_axis: usize,
    /// Refits to the sample, which are cheap...
    pub sample_pass_count: usize,
    /// ...and then to all rows, from a nearly converged start.
    pub full_pass_count: usize,
    /// With more rows and columns than this, axes come from subspace iteration, not from a
    /// decomposition of cubic cost...
    pub max_exact_dimension: usize,
    /// ...unless the components and the oversampled axes exceed that dimension divided by this.
    pub min_dimensions_per_axis: usize,
    /// The steps of subspace iteration for the components.
    pub iteration_count: usize,
    /// The steps for axes that only rank the rows.
    pub screening_step_count: usize,
    /// The inliers whose skewness is tested.
    pub skewness_sample_size: usize,
    /// Such a table is searched in this many leading axes beyond the components...
    pub extra_search_axis_count: usize,
    /// ...is refitted at most this many times...
    pub large_pass_count: usize,
    /// ...and its folds stop at this many held-out rows.
    pub min_large_held_out_count: usize,
    /// With this many rows for each column, fitted rows are as distant as new ones.
    pub long_rows_per_column: usize,
    /// The most distances that are calibrated, which bounds the cost of sorting.
    pub max_calibration_size: usize,
    /// If fewer held-out rows exceed the fitted rows' upper quartile, a component fits noise.
    pub min_quartile_exceedance: f64,
}

pub const TUNING: PcaTuning = PcaTuning {
    min_sample_size: 2048,
    final_budget: PursuitBudget {
        point_start_count: 32,
        candidate_count: 8,
        step_count: 40,
        tolerance: 1e-5,
        is_exact: true,
    },
    screening_budget: PursuitBudget {
        point_start_count: 4,
        candidate_count: 2,
        step_count: 5,
        tolerance: 1e-2,
        is_exact: false,
    },
    axis_start_count: 3,
    perturbations: [(0.15, 2), (0.05, 3), (0.02, 3)],
    max_restart_count: 16,
    restart_budget: 200_000,
    restart_step_count: 20,
    cluster_axis_count: 20,
    extra_cluster_axis_count: 5,
    min_rows_per_axis: 10,
    sample_pass_count: 8,
    full_pass_count: 2,
    max_exact_dimension: 256,
    min_dimensions_per_axis: 5,
    iteration_count: 4,
    screening_step_count: 1,
    skewness_sample_size: 512,
    extra_search_axis_count: 20,
    large_pass_count: 2,
    min_large_held_out_count: 400,
    long_rows_per_column: 20,
    max_calibration_size: 16_384,
    min_quartile_exceedance: 0.1,
};
