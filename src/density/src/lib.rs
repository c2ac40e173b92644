//! Density estimation and approximation by projection pursuit (Huber's sections 11 to 16).
//!
//! Every method whitens the rows and adds one ridge term at a time, on several folds in lockstep,
//! until the held-out log likelihood stops improving. The fold models are the members of an
//! ensemble. A single member is instead refitted on all rows.
//!
//! A matrix named `points` has one row for each coordinate and one column for each point.

mod bounds;
mod cross_validation;
mod curve;
mod direction_search;
mod direction_source;
mod divergence;
mod factors;
mod fit;
mod growth;
mod initialization;
mod maps;
mod marginal;
mod marginal_entropy;
mod member;
mod metropolis;
mod mixture;
mod normalization;
mod options;
mod particles;
mod points;
mod prepare;
mod product;
mod radial_map;
mod sample;
mod shrinkage;
mod start;
mod tempering;
mod term;

pub use bounds::{BoundMap, Limits, invert_bound_maps};
pub use curve::Curve;
pub use fit::{DensityFit, fit_density};
pub use marginal_entropy::estimate_max_marginal_entropy;
pub use member::{Member, ModelForm};
pub use mixture::{Component, Mixture};
pub use options::{DensityOptions, FactorVariant, Method};
pub use prepare::PreparationReport;
pub use radial_map::RadialMap;
pub use start::StartDensity;
pub use tempering::sample_by_tempering;
pub use term::Term;
