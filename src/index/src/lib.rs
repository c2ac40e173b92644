//! Projection indices: measures of structure in projected data.
//!
//! A *view* is a matrix with one row for each axis and one column for each point. To add an index,
//! write a file in `indices/` that implements [`Index`], and register it in `indices/mod.rs`.

pub mod estimators;

mod expansion;
mod indices;
mod interface;
mod parameters;
mod scoring;
mod standardization;
mod statistics;

pub use indices::valley::{choose_valley_bandwidth, measure_valleys};
pub use indices::{NAMES, create_index};
pub use interface::{Context, Index, Invariance, Properties};
pub use parameters::Parameters;
pub use scoring::{
    adapt_to_data, evaluate_standalone, score_at_best_bandwidth, score_view, select_bandwidths,
};
pub use statistics::compute_principal_deviation;
