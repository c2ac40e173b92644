//! Discriminant directions by pursuit: Huber's (6.1), (6.2) and the form that he conjectures.

mod calibration;
mod class_pair;
mod class_points;
mod criterion;
mod pooled;
mod prediction;
mod shrinkage;
mod splits;

pub use criterion::Criterion;
pub use prediction::SplitClassifier;
pub use splits::{PairwiseSplits, fit_splits};
