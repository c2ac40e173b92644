//! Seeded random streams. Each task draws from the stream of its own index, so results do not
//! depend on which thread runs it.

use rand::SeedableRng;
pub use rand::seq::SliceRandom;
pub use rand::{Rng, RngExt};
use rand_distr::StandardNormal;

use crate::{Matrix, linalg};

/// The generator used everywhere.
pub type Stream = rand::rngs::ChaCha8Rng;

/// The stream of one task under one seed.
pub fn create_stream(seed: u64, task_index: u64) -> Stream {
    let mut generator = Stream::seed_from_u64(seed);
    generator.set_stream(task_index);
    generator
}

/// The seed of a substage or an ensemble member that indexes its own tasks.
pub fn derive_seed(seed: u64, child_index: u64) -> u64 {
    create_stream(seed, !child_index).next_u64()
}

/// One standard normal number.
pub fn sample_normal(generator: &mut Stream) -> f64 {
    generator.sample(StandardNormal)
}

/// A matrix of standard normal numbers.
pub fn sample_normal_matrix(
    generator: &mut Stream,
    row_count: usize,
    column_count: usize,
) -> Matrix {
    Matrix::from_fn(row_count, column_count, |_, _| sample_normal(generator))
}

/// Uniformly distributed orthonormal rows.
pub fn sample_frame(generator: &mut Stream, row_count: usize, column_count: usize) -> Matrix {
    let mut frame = sample_normal_matrix(generator, row_count, column_count);
    linalg::orthonormalize(&mut frame);
    frame
}

/// Up to `sample_size` distinct indices below `count`, in ascending order.
pub fn sample_indices(generator: &mut Stream, count: usize, sample_size: usize) -> Vec<usize> {
    if sample_size >= count {
        return (0..count).collect();
    }
    let mut indices = rand::seq::index::sample(generator, count, sample_size).into_vec();
    indices.sort_unstable();
    indices
}
