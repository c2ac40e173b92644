//! The search for projections that maximize an index: a projector, an index and an optimizer.
//!
//! [`Search::find_best_views`] runs three stages:
//! 1. propose many directions in batches, with cheap contrasts on a sample of the points;
//! 2. run successive halving on them with the actual index;
//! 3. refine the remaining candidates at decreasing bandwidths, and then on all points.
//!
//! A caller that has its own starts uses [`Search::run_successive_halving`] or
//! [`Search::refine_optimum`] directly.

pub mod outlyingness;

mod conditional_moments;
mod dense_scan;
mod fixed_point;
mod local_search;
mod multistart;
mod options;
mod projector;
mod sampled_search;
mod starts;
mod subsampling;
mod successive_halving;
mod whitened_data;

#[cfg(test)]
mod tests;

pub use local_search::{Candidate, Optimizer, Search};
pub use options::{SEARCH_PROGRESS_UNITS, SearchBudget};
pub use projector::Projector;
pub use subsampling::{MultistartProblem, maximize_with_subsampling};
pub use whitened_data::WhitenedData;
