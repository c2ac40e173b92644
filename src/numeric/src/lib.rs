//! Matrices, linear algebra, order statistics, SIMD, random streams and the thread runtime.

pub mod binning;
pub mod fourier;
pub mod linalg;
pub mod normal;
pub mod order;
pub mod panels;
pub mod random;
pub mod simd;
pub mod whitening;

mod error;
mod matrix;
mod runtime;
mod table;

pub use error::{Error, Result};
pub use faer;
pub use matrix::Matrix;
pub use runtime::{Observer, ROW_CHUNK, Runtime};
pub use table::{Table, ValueMap};
