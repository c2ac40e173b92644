//! Model selection and significance tests.

pub mod folds;
pub mod growth;
pub mod monte_carlo;
