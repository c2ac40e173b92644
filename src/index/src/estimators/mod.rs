//! Estimators of location and scale as indices: Huber's Classes I and II.
//!
//! Order statistics are nonsmooth functions of the direction. Each estimator therefore interprets
//! the bandwidth as the fraction of ranks to average on either side, and is exact at bandwidth
//! zero.

mod location;
mod qn;
mod scale;

pub use location::{Location, trimmed_mean};
pub use scale::Scale;

use crate::{Invariance, Properties};

/// Decreasing bandwidths, from a smoothed estimator to the exact one.
pub const BANDWIDTH_SCHEDULE: [f64; 5] = [0.25, 0.08, 0.02, 0.005, 0.0];

const fn create_univariate_properties(invariance: Invariance) -> Properties {
    Properties { invariance, ..Properties::affine(1) }
}
