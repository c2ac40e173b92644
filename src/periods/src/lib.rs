//! Period search (§19): periodograms, and the sum of periodic components (19.2).
//!
//! From the bottom up: `harmonics`, `nufft` and `cholesky` are numerical kernels; `sampling`,
//! `series` and `target` prepare the data; `shape`, `trend`, `noise`, `pulse` and `fit` estimate one
//! component; `screen`, `continuum`, `significance` and `uncertainty` assess it; `regular` or
//! `uneven`, with `family` and `aliases`, select its frequency for `search`; `model`, `find` and
//! `batch` combine components and series.

mod aliases;
mod batch;
mod cholesky;
mod constraints;
mod continuum;
mod family;
mod find;
mod fit;
mod harmonics;
mod model;
mod noise;
mod nufft;
mod periodogram;
mod pulse;
mod regular;
mod sampling;
mod screen;
mod search;
mod series;
mod shape;
mod significance;
mod target;
mod trend;
mod uncertainty;
mod uneven;

pub use batch::{GroupResult, find_periods_by_group};
pub use find::{Component, Periods, find_periods};
pub use harmonics::evaluate_series;
pub use model::Options;
pub use periodogram::{Method, compute_periodogram};
pub use pp_numeric::fourier::FrequencyRange;
pub use sampling::compute_search_range;
pub use series::Observations;
pub use significance::{Hypothesis, NullModel, test_component};
