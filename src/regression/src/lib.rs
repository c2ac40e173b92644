//! Projection pursuit regression and classification: sums of ridge functions (Huber 1985, §9).
//!
//! [`fit_models`] standardizes the rows (`standardize`), reduces a wide table to a working set of
//! columns (`screening`), whitens it (`whitening`), and searches over the number of terms (`search`)
//! with one of two engines (`joint`, `alternating`). A table that does not fit in memory is
//! searched on a sample, and the result is refitted to all rows (`source`).

mod alternating;
mod canonical;
mod engine;
mod first_order;
mod fit;
mod growth_fit;
mod huber;
mod jacobian;
mod joint;
mod knot_refinement;
mod loss;
mod model;
mod options;
mod pls;
mod proposal;
mod quintic;
mod sample;
mod screening;
mod search;
mod shuffle;
mod source;
mod standardize;
mod subsampling;
mod sums;
mod whitening;

pub use alternating::{AlternatingOptions, Backfit, Optimizer};
pub use canonical::Importances;
pub use engine::Convergence;
pub use fit::{FitOptions, FitResult, fit_models};
pub use loss::Loss;
pub use model::{Model, Term};
pub use options::{SearchOptions, TermCount};
pub use search::{Member, PathStep};
pub use source::{PartialSums, Source, SumTask};
pub use standardize::{ColumnScaling, TrainingData};
