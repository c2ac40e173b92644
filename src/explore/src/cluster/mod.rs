//! Divisive clustering (Huber's section 8): split the rows along a projection, search each side
//! recursively, and refine all leaves together by a mixture fit.

mod bisection;
mod censoring;
mod coordinates;
mod copula;
mod em;
mod hyperplane;
mod mixture;
mod options;
mod plateau;
mod split;
mod summary;
mod ties;
mod tree;
mod unimodal;
mod valley;
mod valley_cut;
mod valley_search;

pub use em::{Component, ComponentSet};
pub use mixture::Mixture;
pub use options::{ClusterOptions, StoppingRule};
pub use split::Split;
pub use summary::Cluster;
pub use tree::{ClusterTree, build_tree};
