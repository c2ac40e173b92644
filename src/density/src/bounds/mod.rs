//! Bounded columns: their limits, and the maps that stretch them to the whole line.

mod limits;
mod map;
mod selection;

pub use limits::{Limits, find_limits};
pub use map::{BoundMap, invert_bound_maps};
pub use selection::fit_bound_maps;
