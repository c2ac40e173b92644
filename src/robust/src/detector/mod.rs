//! An outlier detector for rows of any distribution: three members that any one of can flag a row.
//!
//! The first is one ellipsoid, for rows that violate a linear relation. The second is an ensemble of
//! mixtures on compressed columns, for clusters and skewed columns. The third is the distance to the
//! nearest prototype, for curved and local structure. No member stores a row.

mod fit;
mod mixture;
mod mixture_fit;
mod model;
mod options;
mod prototypes;

pub use fit::{DetectorFit, fit_detector};
pub use mixture::{Component, MixtureEnsemble};
pub use model::{Detector, MEMBER_COUNT, Members};
pub use prototypes::PrototypeEnsemble;
