//! A mixture of normals as the first map of a Gaussianization.
//!
//! A ridge term treats all groups alike, so groups with different covariances would need very many.

mod em;
mod model;
mod search;

pub use em::refit_mixture;
pub use model::{Component, Mixture};
pub use search::find_mixture;
