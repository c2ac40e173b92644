//! The objective trait and the result type of all optimizers.

use pp_numeric::{Matrix, Result};

/// A function of a point, a matrix whose rows are directions. It may fail, or be cancelled.
pub trait Objective {
    /// The value at `point`. Where `gradient` is given, also writes the Euclidean gradient to it.
    fn evaluate(&mut self, point: &Matrix, gradient: Option<&mut Matrix>) -> Result<f64>;
}

impl<F: FnMut(&Matrix, Option<&mut Matrix>) -> Result<f64>> Objective for F {
    fn evaluate(&mut self, point: &Matrix, gradient: Option<&mut Matrix>) -> Result<f64> {
        self(point, gradient)
    }
}

/// The reason that an optimizer stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StopReason {
    /// No step longer than the tolerance improves the value.
    Converged,
    /// The evaluation limit was reached before convergence.
    OutOfEvaluations,
}

/// The result of an optimizer.
#[derive(Clone, Debug)]
pub struct Optimum {
    /// The best point evaluated.
    pub point: Matrix,
    /// The objective at `point`.
    pub value: f64,
    /// The number of objective evaluations.
    pub evaluation_count: usize,
    /// The reason that the optimizer stopped.
    pub stop_reason: StopReason,
}

impl Optimum {
    /// The state of an optimizer after its first evaluation.
    pub(crate) fn from_start(point: Matrix, value: f64) -> Self {
        Self { point, value, evaluation_count: 1, stop_reason: StopReason::OutOfEvaluations }
    }
}
