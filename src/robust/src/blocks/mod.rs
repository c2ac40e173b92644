//! One direction for each block of columns, maximizing their dependence (Bookstein's discussion).

mod block;
mod dependence;
mod fit;
mod problem;

pub(crate) use block::create_ranges;
pub use dependence::Dependence;
pub use fit::{BlockFit, fit_blocks};
