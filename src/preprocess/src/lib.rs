//! Column profiles, isolated outliers and whitening: the steps between a table and a search.

pub mod column_map;
pub mod imputation;
pub mod isolated_outliers;
pub mod levels;
pub mod prepared;
pub mod profile;
pub mod repeated_rows;
