//! The default engine: penalized splines, with Newton steps on all parameters together.
//!
//! It accesses the data only through [`crate::subsampling::SumSource`], except to propose a new term.

mod cholesky;
mod descent;
mod newton;
mod prior;
mod regularization;
mod relevance;
mod solver;
mod terms;
#[cfg(test)]
mod tests;

pub use solver::JointEngine;
