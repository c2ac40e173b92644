//! Tours: smooth paths through the two-dimensional views of a table. A route selects the keyframes,
//! and geodesic interpolation connects them.

mod geodesic;
mod grand;
mod guided;
mod route;

pub use route::{Route, Tour, build_tour};
