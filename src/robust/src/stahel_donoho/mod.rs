//! The Stahel-Donoho estimator, Huber's (6.3) to (6.5), and the refit that follows it.

mod deepest_point;
mod fit;
mod held_out;
mod outlyingness;
mod rank_reduction;
mod scoring;
mod weighted_metric;

pub use fit::{LocationScatter, StahelDonohoFit, StahelDonohoOptions, fit_stahel_donoho};
pub use outlyingness::OutlyingnessModel;
pub use weighted_metric::WeightFunction;
