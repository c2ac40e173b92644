//! The first-order engine: minibatch steps on many terms at once, for every loss.
//!
//! A model starts as a ridge-penalized linear one (`linear`). It gains a curve on each of the
//! columns that are least linear, and curves on directions that start sparse and random (`problem`,
//! `network`). All are trained together (`optimizer`) until the held-out loss stops falling
//! (`training`), and are then converted to splines (`export`, `members`).

mod curves;
mod export;
mod linear;
mod members;
mod network;
mod optimizer;
mod problem;
mod remote;
mod rows;
mod training;
mod tuning;

pub use problem::Constraints;
pub use remote::{GradientRequest, GradientSums};
pub use training::ValidatedFit;
