//! Which member of a family of periods `kp/l` is the fundamental (§19).
//!
//! `harmonic_content` detects a fit at a multiple of the true period, and `multiples` a fit at a
//! fraction of it, with prior odds from the shape that `eclipse` measures.

mod eclipse;
mod harmonic_content;
mod multiples;
mod options;

pub use eclipse::{BinaryPrior, ShapeFeatures};
pub use harmonic_content::{find_dominant_multiple, is_spurious_fit};
pub use multiples::compute_multiple_log_odds;
