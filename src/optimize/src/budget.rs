//! The limits that a caller sets on one optimization.

/// The stopping criteria and the initial step of an optimizer.
#[derive(Clone, Copy, Debug)]
pub struct Budget {
    /// The maximum number of objective evaluations.
    pub max_evaluations: usize,
    /// Stop once steps are shorter than this, in radians.
    pub tolerance: f64,
    /// The length of the first step, in radians.
    pub initial_step: f64,
}
