//! Seeds of subtasks. Each kind of subtask has its own range of stream numbers, so results do not
//! depend on the order in which subtasks run. Changing a number changes seeded results.

use pp_numeric::random::{self, Stream};

/// Returns the seed of one step of a multi-step view strategy.
pub fn derive_step_seed(seed: u64, step: usize) -> u64 {
    random::derive_seed(seed, 16 + step as u64)
}

/// Returns the seed of one sequential stage: a tested direction, or a split of a cluster.
pub fn derive_stage_seed(seed: u64, stage: usize) -> u64 {
    random::derive_seed(seed, 64 + stage as u64)
}

/// Returns the search seed of a Monte Carlo or bootstrap replicate, and the generator of its data.
pub fn create_replicate_stream(seed: u64, replicate: usize) -> (u64, Stream) {
    let replicate_seed = random::derive_seed(seed, 1024 + replicate as u64);
    (replicate_seed, random::create_stream(replicate_seed, 32))
}
