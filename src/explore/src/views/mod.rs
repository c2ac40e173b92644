//! Exploratory projection pursuit: the views of a table that maximize an index, their significance
//! and their bootstrap stability.

mod automatic;
mod finalize;
mod fit;
mod kind;
mod modes;
mod null_model;
mod problem;
mod relations;
mod sample;
mod significance;
mod sparse;
mod stability;
mod strategy;
mod structure_removal;
mod subset_regression;

pub use automatic::{SeparationTests, count_separated_directions, test_separation};
pub use finalize::View;
pub use fit::{ViewFit, find_views};
pub use kind::ViewKind;
pub use null_model::NullModel;
pub use pp_preprocess::prepared::Scaling;
pub(crate) use problem::SearchProblem;
pub use problem::ViewOptions;
pub use relations::Relation;
pub use significance::{DirectionTests, TestOptions, TestResult, test_directions, test_view};
pub use stability::{BootstrapFit, BootstrapResult, bootstrap_views};
pub use strategy::Strategy;
