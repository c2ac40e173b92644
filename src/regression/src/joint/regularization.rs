//! The regularization of the joint engine. The values were set by cross-validation on real and
//! simulated tables.

use crate::loss::Loss;
use crate::options::SearchOptions;

/// The settings that differ between a single model and an average, and between the losses.
#[derive(Clone, Copy, Debug)]
pub(super) struct Regularization {
    /// The number of coefficients of a ridge function.
    pub spline_size: usize,
    /// Whether priors are updated while terms are still being added. That keeps a model small, but
    /// a term that is shrunk to zero early never recovers.
    pub updates_priors_early: bool,
    /// The limit on the rounds of a full fit.
    pub max_rounds: usize,
    /// Whether the model is a member of an average of regressions.
    is_averaged: bool,
    /// The pseudo-count with which a column's prior variance is shrunk toward that of all columns.
    pub global_pooling: f64,
    /// The pseudo-count with which a term's prior variance is shrunk toward that of its column.
    pub column_pooling: f64,
    /// The minimum penalty on first differences. Separable classes would drive it to zero.
    pub min_first_order_precision: f64,
}

impl Regularization {
    pub fn new(options: SearchOptions, row_count: usize) -> Self {
        // More rows resolve finer curves.
        let compute_spline_size = |factor: f64| {
            (factor * (4.0 + 2.5 * (row_count as f64).powf(0.2))).clamp(10.0, 40.0) as usize
        };
        let base = Self {
            spline_size: compute_spline_size(1.0),
            updates_priors_early: true,
            max_rounds: if options.member_count > 1 { 6 } else { 12 },
            is_averaged: false,
            global_pooling: 0.1,
            column_pooling: 1.0,
            min_first_order_precision: 0.0,
        };
        match options.loss {
            // Labels carry too little information to estimate a separate variance for each column.
            Loss::Logistic => Self {
                updates_priors_early: false,
                global_pooling: 5.0,
                column_pooling: 3.0,
                min_first_order_precision: 0.05,
                ..base
            },
            Loss::Squared if options.converge_every_size => {
                Self { spline_size: compute_spline_size(1.6), max_rounds: 25, ..base }
            }
            Loss::Squared if options.member_count > 1 => {
                Self { spline_size: compute_spline_size(1.6), is_averaged: true, ..base }
            }
            _ => base,
        }
    }

    /// Returns the spline penalty as a multiple of its maximum likelihood value, and the degrees of
    /// freedom charged to a term for each parameter of its direction.
    ///
    /// Averaging removes variance but not bias. Bias dominates where many terms are needed, so both
    /// factors then decrease.
    pub fn get_penalty_factors(&self, term_count: usize) -> (f64, f64) {
        let relaxation =
            if self.is_averaged { ((term_count as f64 - 6.0) / 14.0).clamp(0.0, 1.0) } else { 0.0 };
        (1.0 - 0.5 * relaxation, 0.4 - 0.2 * relaxation)
    }
}
