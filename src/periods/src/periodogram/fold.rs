//! Huber's criterion Q(p) of §19 with a binned smoother: the fraction of the weighted variance that
//! the means of equal phase bins explain.

use pp_numeric::simd::run_vectorized;
use pp_numeric::{Result, Runtime};

use super::normalized::NormalizedSeries;

/// Frequencies folded together. A bin is then not loaded again until its last update is stored.
const BLOCK_SIZE: usize = 32;
/// Points whose bins are computed at a time, in vector registers.
const CHUNK_SIZE: usize = 8;
/// Adding this to a cycle count below 2²⁷ leaves its fraction in the low `FRACTION_BITS` bits.
const FIXED_POINT_OFFSET: f64 = 1.5 * (1 << 28) as f64;
const FRACTION_BITS: u32 = 24;
/// The maximum bin count, such that its product with a fraction fits in 32 bits.
pub const MAX_BINS: usize = 1 << (32 - FRACTION_BITS);
/// The maximum number of cycles over the baseline.
pub const MAX_CYCLES: f64 = (1 << 26) as f64;

/// The sums of the weights and of the weighted values, updated as one vector.
#[derive(Clone, Copy, Default)]
#[repr(align(16))]
struct Bin([f64; 2]);

/// Writes the power at each frequency. Phase is zero at time zero, and no time may be negative.
pub fn write_power(
    series: &NormalizedSeries,
    frequencies: &[f64],
    bin_count: usize,
    power: &mut [f64],
    runtime: &Runtime,
) -> Result<()> {
    assert!((1..=MAX_BINS).contains(&bin_count));
    let points: Vec<Bin> = series
        .weight
        .iter()
        .zip(&series.weighted_value)
        .map(|(&weight, &weighted_value)| Bin([weight, weighted_value]))
        .collect();
    let task_size = BLOCK_SIZE * (200_000 / (BLOCK_SIZE * points.len())).max(1);
    let tasks = frequencies.chunks(task_size).zip(power.chunks_mut(task_size));
    runtime.map_items(
        tasks,
        0.4 * (task_size * points.len()) as f64,
        |_, (frequencies, power)| {
            let mut table = vec![Bin::default(); bin_count * BLOCK_SIZE];
            for (frequencies, power) in
                frequencies.chunks(BLOCK_SIZE).zip(power.chunks_mut(BLOCK_SIZE))
            {
                let mut padded = [0.0; BLOCK_SIZE];
                padded[..frequencies.len()].copy_from_slice(frequencies);
                let explained = run_vectorized(
                    #[inline(always)]
                    || {
                        accumulate_bins(&series.time, &points, &padded, &mut table);
                        drain_bins(&mut table)
                    },
                );
                power.copy_from_slice(&explained[..power.len()]);
            }
            runtime.advance_progress(frequencies.len());
            Ok(())
        },
    )?;
    Ok(())
}

/// Adds each point to its bin at each frequency. `table` holds `BLOCK_SIZE` entries for each bin.
#[inline(always)]
fn accumulate_bins(
    time: &[f64],
    points: &[Bin],
    frequencies: &[f64; BLOCK_SIZE],
    table: &mut [Bin],
) {
    const ROW_BYTES: u32 = size_of::<[Bin; BLOCK_SIZE]>() as u32;
    // The upper half of a fraction times this is the offset of its bin, once rounded down to a row.
    // Staying in 64-bit lanes saves the shuffles that packing would take.
    let scale = u64::from(((table.len() / BLOCK_SIZE) as u32 * ROW_BYTES) << (32 - FRACTION_BITS));
    let mut offsets = [[0u64; BLOCK_SIZE]; CHUNK_SIZE];
    for (time, points) in time.chunks(CHUNK_SIZE).zip(points.chunks(CHUNK_SIZE)) {
        for (offsets, &time) in offsets.iter_mut().zip(time) {
            for (offset, frequency) in offsets.iter_mut().zip(frequencies) {
                let fraction =
                    (time * frequency + FIXED_POINT_OFFSET).to_bits() & ((1 << FRACTION_BITS) - 1);
                *offset = (fraction * scale) & (u64::MAX << 32 << ROW_BYTES.ilog2());
            }
        }
        for (offsets, &Bin([weight, weighted_value])) in offsets.iter().zip(points) {
            for (lane, offset) in offsets.iter().map(|offset| offset >> 32).enumerate() {
                // SAFETY: a fraction is below one, so `offset` is the start in bytes of one of the
                // table's `bin_count` rows, and a row has `BLOCK_SIZE` entries.
                let bin = unsafe { &mut *table.as_mut_ptr().byte_add(offset as usize).add(lane) };
                *bin = Bin([bin.0[0] + weight, bin.0[1] + weighted_value]);
            }
        }
    }
}

/// Returns the between-bin sum of squares at each frequency, and resets the table.
#[inline(always)]
fn drain_bins(table: &mut [Bin]) -> [f64; BLOCK_SIZE] {
    let mut explained = [0.0; BLOCK_SIZE];
    for row in table.as_chunks::<BLOCK_SIZE>().0 {
        for (explained, Bin([weight, weighted_value])) in explained.iter_mut().zip(row) {
            *explained += weighted_value * weighted_value / (weight + f64::MIN_POSITIVE);
        }
    }
    table.fill(Bin::default());
    explained
}
