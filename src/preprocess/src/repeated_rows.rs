//! Finds the rows that are copies of other rows, and therefore no independent evidence.

use pp_numeric::{Result, Runtime, Table};

use crate::prepared::sample_profile_rows;
use crate::profile::{ProfiledTable, hash_integer};

/// Equal rows are independent observations if the resolution of the columns gives a row this many
/// equal ones by chance, as in a table of ratings. Below it, merging loses few observations.
const MIN_CHANCE_TIES_PER_ROW: f64 = 0.1;

/// The rows of a table, grouped into copies.
pub struct RepeatedRows {
    /// The index of the first occurrence of each row, in ascending order.
    pub distinct_rows: Vec<usize>,
    /// For each row of the table, the index into `distinct_rows` of its first occurrence.
    pub distinct_indices: Vec<usize>,
}

impl RepeatedRows {
    /// Whether more than half of the rows are copies of one row.
    pub fn has_majority_row(&self) -> bool {
        let mut counts = vec![0; self.distinct_rows.len()];
        self.distinct_indices.iter().for_each(|&index| counts[index] += 1);
        counts.iter().any(|count| 2 * count > self.distinct_indices.len())
    }
}

/// Returns `None` if all rows differ, or if the columns are so coarse that rows are equal by chance.
/// Rows with different `labels` differ.
pub fn find_repeated_rows(
    table: &Table<'_>,
    labels: Option<&[usize]>,
    runtime: &Runtime,
) -> Result<Option<RepeatedRows>> {
    let get_label = |row: usize| labels.map_or(0, |labels| labels[row]);
    let are_equal = |first: usize, second: usize| {
        (0..table.column_count())
            .all(|column| table.get(first, column) == table.get(second, column))
    };
    // Open addressing at a load factor of at most 1/2. A slot holds an index into `distinct_rows`.
    let mut slots = vec![usize::MAX; (2 * table.row_count()).next_power_of_two()];
    let (hashes, mask) = (hash_rows(table, runtime)?, slots.len() - 1);
    let (mut distinct_rows, mut distinct_indices) = (Vec::new(), Vec::with_capacity(hashes.len()));
    for (row, &hash) in hashes.iter().enumerate() {
        if row % pp_numeric::ROW_CHUNK == 0 {
            runtime.check_cancellation()?;
        }
        let mut slot = hash as usize & mask;
        while let Some(&other) = distinct_rows.get(slots[slot])
            && !(hashes[other] == hash
                && get_label(other) == get_label(row)
                && are_equal(other, row))
        {
            slot = (slot + 1) & mask;
        }
        if slots[slot] == usize::MAX {
            slots[slot] = distinct_rows.len();
            distinct_rows.push(row);
        }
        distinct_indices.push(slots[slot]);
    }
    let has_copies = distinct_rows.len() < table.row_count()
        && estimate_chance_ties(table, &distinct_rows, runtime)? < MIN_CHANCE_TIES_PER_ROW;
    Ok(has_copies.then_some(RepeatedRows { distinct_rows, distinct_indices }))
}

fn hash_rows(table: &Table<'_>, runtime: &Runtime) -> Result<Vec<u64>> {
    let cost = 2.0 * table.column_count() as f64;
    let parts = runtime.map_ranges(table.row_count(), table.block_row_count(), cost, |range| {
        let mut hashes = vec![0; range.len()];
        for values in table.read_block(range).iter_rows() {
            for (hash, value) in hashes.iter_mut().zip(values) {
                // Adding 0.0 maps -0.0 to 0.0.
                *hash = hash_integer(*hash ^ (value + 0.0).to_bits());
            }
        }
        Ok(hashes)
    })?;
    Ok(parts.concat())
}

/// Returns the expected number of rows equal to a given one, if the columns were independent.
fn estimate_chance_ties(
    table: &Table<'_>,
    distinct_rows: &[usize],
    runtime: &Runtime,
) -> Result<f64> {
    let sample: Vec<usize> = (sample_profile_rows(distinct_rows.len(), table.column_count(), 0))
        .into_iter()
        .map(|index| distinct_rows[index])
        .collect();
    let columns = ProfiledTable::new(table, &sample, false, 0, runtime)?;
    let distinct_count = distinct_rows.len() as f64;
    // Removing the copies also removed ties: all of them, if the table is one lattice column.
    let tie_probabilities = columns.profiles.iter().map(|profile| {
        let is_lattice = profile.rounding > 0.0 || profile.is_constant;
        profile.tie_probability.max(if is_lattice { distinct_count.recip() } else { 0.0 })
    });
    Ok(distinct_count * tie_probabilities.product::<f64>())
}
