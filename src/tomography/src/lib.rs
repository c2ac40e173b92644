//! Parallel-beam projections of an image, and reconstruction from them (§17).
//!
//! The pixel `x` columns right of the center and `y` rows below it projects to the detector
//! coordinate `x cos θ - y sin θ`. The center of `n` pixels or bins has index `n / 2`. A sinogram
//! has one row for each angle.

mod axis;
mod beam;
mod dead_bins;
mod image;
mod noise;
mod projection;
mod reconstruct;
mod scan;
mod sweep;
mod total_variation;
mod truncation;

pub use projection::{back_project, project};
pub use reconstruct::{Calibration, Options, Reconstruction, StopReason, reconstruct};
pub use sweep::Method;
