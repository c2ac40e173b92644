//! Scatterplot smoothers and density estimates.

mod adaptive_spline;
mod band;
mod curve;
pub mod density;
mod friedman_stuetzle;
mod penalized_spline;
mod running_lines;
mod running_median;
mod scatterplot;
mod smoother;
pub mod spline;
mod spline_tails;
mod supersmoother;
mod window;
mod window_regression;

pub use curve::Curve;
pub use penalized_spline::{SplineFit, SplineSystem};
pub use scatterplot::Scatterplot;
pub use smoother::{SmoothFit, Smoother};
pub use spline::Spline;
pub use spline_tails::TailPoints;
