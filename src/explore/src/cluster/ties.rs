//! Tied values: their frequency, and two ways to break them at random.

use pp_numeric::random::{RngExt, Stream};
use pp_numeric::{Matrix, Result, Runtime, Table, normal, random};
use pp_preprocess::prepared::sample_profile_rows;
use pp_preprocess::profile::ProfiledTable;

/// Below this tie probability, the gaps between a column's values are narrower than any kernel.
const MIN_DEQUANTIZED_TIE_PROBABILITY: f64 = 0.01;

/// The distinct values of a sample of one column.
pub struct Levels {
    values: Vec<f64>,
    /// The fraction of the pairs of rows that are tied.
    pub tie_probability: f64,
}

impl Levels {
    pub fn new(mut values: Vec<f64>) -> Self {
        values.sort_unstable_by(f64::total_cmp);
        let count_pairs = |count: usize| count * (count - 1);
        let tied_count: usize =
            values.chunk_by(|left, right| left == right).map(|run| count_pairs(run.len())).sum();
        let tie_probability = tied_count as f64 / count_pairs(values.len()).max(1) as f64;
        values.dedup();
        Self { values, tie_probability }
    }

    /// Returns a uniform draw between the midpoints to the levels next to `value`. Neither side
    /// exceeds the smaller gap, so that a gap between clusters stays empty.
    fn sample_interval(&self, value: f64, generator: &mut Stream) -> f64 {
        let Ok(level) = self.values.binary_search_by(|level| level.total_cmp(&value)) else {
            return value;
        };
        let lower_gap = level.checked_sub(1).map(|previous| value - self.values[previous]);
        let upper_gap = self.values.get(level + 1).map(|next| next - value);
        let lower_gap = lower_gap.or(upper_gap).unwrap_or(0.0);
        let upper_gap = upper_gap.unwrap_or(lower_gap);
        let (below, above) = ((0.5 * lower_gap).min(upper_gap), (0.5 * upper_gap).min(lower_gap));
        value - below + generator.random::<f64>() * (below + above)
    }
}

/// Returns the columns of `table` with each tied value spread over its interval, or `None` if no
/// column needs it. The gaps of an uneven lattice, such as log counts, would otherwise be valleys.
/// Few-valued columns are unchanged, since the search replaces them by normal scores.
pub fn dequantize_columns(
    table: &Table<'_>,
    seed: u64,
    runtime: &Runtime,
) -> Result<Option<Matrix>> {
    let sample = sample_profile_rows(table.row_count(), table.column_count(), seed);
    let profiles = ProfiledTable::new(table, &sample, false, seed, runtime)?.profiles;
    let mut block = None;
    for (column, values) in table.gather_rows(sample.iter().copied()).iter_rows().enumerate() {
        runtime.check_cancellation()?;
        if profiles[column].is_few_valued() {
            continue;
        }
        let levels = Levels::new(values.to_vec());
        if levels.tie_probability >= MIN_DEQUANTIZED_TIE_PROBABILITY {
            let block = block.get_or_insert_with(|| table.read_block(0..table.row_count()));
            let generator = &mut random::create_stream(seed, 64 + column as u64);
            for value in block.row_mut(column) {
                *value = levels.sample_interval(*value, generator);
            }
        }
    }
    Ok(block)
}

/// Replaces each row of `block` by the normal quantiles of its ranks, with ties in random order.
/// A constant row becomes zero.
pub fn convert_to_normal_scores(
    block: &mut Matrix,
    generator: &mut Stream,
    runtime: &Runtime,
) -> Result<()> {
    let count = block.column_count();
    let scores =
        Vec::from_iter((0..count).map(|rank| normal::quantile((rank as f64 + 0.5) / count as f64)));
    for values in block.iter_rows_mut() {
        runtime.check_cancellation()?;
        let mut entries: Vec<(f64, u32, usize)> = (values.iter().enumerate())
            .map(|(index, &value)| (value + 0.0, generator.random(), index))
            .collect();
        entries.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then((a.1, a.2).cmp(&(b.1, b.2))));
        let is_constant = entries[0].0 == entries[count - 1].0;
        for (&(_, _, index), &score) in entries.iter().zip(&scores) {
            values[index] = if is_constant { 0.0 } else { score };
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_level_is_spread_to_its_midpoints_but_not_across_a_wide_gap() {
        let levels = Levels::new(vec![0.0, 1.0, 1.0, 1.0, 50.0]);
        assert_eq!(levels.tie_probability, 0.3);
        let generator = &mut random::create_stream(0, 0);
        let draws = Vec::from_iter((0..999).map(|_| levels.sample_interval(1.0, generator)));
        let (low, high) = pp_numeric::simd::min_max(&draws);
        assert!((0.5..0.52).contains(&low) && (1.98..2.0).contains(&high), "{low} {high}");
    }
}
