//! The tuning values of the search over the number of terms.

pub struct SearchTuning {
    /// The size of the first training subsample. Strong terms are found on few rows, at low cost;
    /// the subsample grows when it shows no further term.
    pub initial_subsample_len: usize,
    /// The limit on that growth, which bounds the cost of the search. The final fit uses all rows.
    pub max_subsample_len: usize,
    /// The subsample has at least this many rows for each parameter, to limit overfitting.
    pub rows_per_parameter: usize,
    /// The effective number of spline parameters of a term, added to its number of columns.
    pub spline_parameter_count: usize,
    /// The number of folds.
    pub fold_count: usize,
    /// Further folds are fitted only until this many rows are held out, enough to rank the sizes.
    pub min_held_out_rows: usize,
    /// The limit on held-out rows over all folds, which bounds the cost of scoring.
    pub max_held_out_rows: usize,
    /// Held-out losses within this many standard errors count as equal, and the smaller model wins.
    pub tie_standard_errors: f64,
    /// The held-out log likelihood that each term of a single model must gain, so that the model
    /// stays small enough to interpret.
    pub term_penalty: f64,
    /// The same for a member of an average, which is fitted for accuracy alone.
    pub averaged_term_penalty: f64,
    /// An extra penalty on the first term, so that pure noise gives a constant model.
    pub first_term_penalty: f64,
    /// A grown model replaces the first-order one if it is within this many standard errors of it.
    pub baseline_tie_standard_errors: f64,
    /// Growth stops once this many more terms, as good as the last, would not reach that model.
    pub baseline_lookahead: f64,
}

pub const TUNING: SearchTuning = SearchTuning {
    initial_subsample_len: 3000,
    max_subsample_len: 250_000,
    rows_per_parameter: 25,
    spline_parameter_count: 10,
    fold_count: 5,
    min_held_out_rows: 1000,
    max_held_out_rows: 20_000,
    tie_standard_errors: 0.8,
    term_penalty: 1.0,
    averaged_term_penalty: 0.05,
    first_term_penalty: 2.0,
    baseline_tie_standard_errors: 0.5,
    baseline_lookahead: 3.0,
};
