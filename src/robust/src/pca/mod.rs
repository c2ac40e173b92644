//! Robust principal components: pursuit of a scale (Li and Chen 1985), and a refit to the inliers.

mod calibration;
mod fit;
mod options;
mod pursuit;
mod reduction;
mod refit;
mod subspace;

pub use calibration::PcaCalibration;
pub use fit::{PcaFit, fit_robust_pca};
pub use options::PcaOptions;
pub use subspace::{Subspace, SubspaceDistances};
