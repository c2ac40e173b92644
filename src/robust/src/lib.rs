//! Robust and two-sample pursuit (Huber's sections 4 to 6), and dependence between blocks.
//!
//! A matrix of points has one point in each column and one coordinate in each row.

pub mod blocks;
pub mod calibration;
pub mod detector;
pub mod discriminant;
pub mod location;
pub mod pca;
pub mod rotation;
pub mod scaling;
pub mod stahel_donoho;
pub mod two_sample;

mod contributions;
mod cutoffs;
mod direction_sampler;
mod geometry;
mod inliers;
mod mahalanobis;
mod reference_rows;
mod stuck_columns;
#[cfg(test)]
mod test_support;
