//! The projection in which two samples differ most, and a permutation test that repeats the search.

mod half_space_bound;
mod index;
mod permutation_test;
mod search;

pub use index::Difference;
pub use permutation_test::{TwoSampleResult, run_two_sample_test};
