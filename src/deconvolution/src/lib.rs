//! Minimum entropy deconvolution (§18): projection pursuit on the sliding windows of a signal.

mod convolution;
mod diagnosis;
mod harmonics;
mod initial_filters;
mod lags;
mod layout;
mod outliers;
mod periodic;
mod repetition;
mod search;
mod significance;
mod solve;
mod wavelet;

pub use convolution::convolve;
pub use layout::Layout;
pub use significance::NoiseTest;
pub use solve::{Deconvolution, Options, deconvolve};
