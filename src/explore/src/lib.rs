//! Exploratory projection pursuit: views, clusters and tours.

pub mod cluster;
pub mod tour;
pub mod views;

mod moments;
mod streams;
#[cfg(test)]
mod test_support;
