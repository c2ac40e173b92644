//! The criterion (19.5) in its weighted least-squares form: the fraction of the variance that a
//! constant and `H` harmonics explain. With one harmonic it is the floating-mean Lomb-Scargle
//! power.

use pp_numeric::simd::{self, LANES, run_vectorized};
use pp_numeric::{Result, Runtime};

use super::normalized::NormalizedSeries;
use crate::harmonics::{CosSin, compute_moments, expand_product};
use crate::nufft::Nufft;

/// A column whose Cholesky pivot is below this depends on the earlier ones, and is dropped.
const MIN_PIVOT: f64 = 1e-9;

/// Writes the power at each frequency: by FFT if they are many and evenly spaced, else directly.
pub fn write_power(
    series: &NormalizedSeries,
    frequencies: &[f64],
    harmonic_count: usize,
    power: &mut [f64],
    runtime: &Runtime,
) -> Result<()> {
    match detect_even_step(frequencies, simd::min_max(&series.time).1) {
        Some(step) => {
            write_power_by_fft(series, frequencies[0], step, harmonic_count, power, runtime)
        }
        None => write_power_directly(series, frequencies, harmonic_count, power, runtime),
    }
}

fn write_power_directly(
    series: &NormalizedSeries,
    frequencies: &[f64],
    harmonic_count: usize,
    power: &mut [f64],
    runtime: &Runtime,
) -> Result<()> {
    let point_count = series.time.len();
    let task_size = (200_000 / (point_count * harmonic_count)).clamp(1, 1024);
    let tasks = frequencies.chunks(task_size).zip(power.chunks_mut(task_size));
    runtime.map_items(tasks, 2e5, |_, (frequencies, power)| {
        let NormalizedSeries { time, value, weight, .. } = series;
        let moments: Vec<_> = (frequencies.iter())
            .map(|&frequency| compute_moments(time, value, weight, frequency, harmonic_count))
            .collect();
        let mut sums = Vec::new();
        sums.extend(
            (1..=2 * harmonic_count)
                .map(|order| moments.iter().map(|sums| sums.weight[order]).collect()),
        );
        sums.extend(
            (1..=harmonic_count)
                .map(|order| moments.iter().map(|sums| sums.value[order]).collect()),
        );
        solve_normal_equations(&sums, |&pair: &CosSin| pair, power);
        runtime.advance_progress(power.len());
        Ok(())
    })?;
    Ok(())
}

fn write_power_by_fft(
    series: &NormalizedSeries,
    first_frequency: f64,
    step: f64,
    harmonic_count: usize,
    power: &mut [f64],
    runtime: &Runtime,
) -> Result<()> {
    let (point_count, frequency_count) = (series.time.len(), power.len());
    let transform = Nufft::<f64, 12>::new(step, frequency_count, point_count);
    let block_size = transform.block_size();
    let cost = 20.0 * (point_count + block_size) as f64;
    runtime.map_items(power.chunks_mut(block_size), 3.0 * cost, |index, power| {
        let first = first_frequency + step * (index * block_size) as f64;
        let sums = runtime.map(3 * harmonic_count, cost, |task| {
            let order = task % (2 * harmonic_count);
            let amplitude = if task == order { &series.weight } else { &series.weighted_value };
            Ok(transform.compute_sums(&series.time, amplitude, first, order + 1))
        })?;
        solve_normal_equations(&sums, |sum| [sum.re, sum.im], power);
        runtime.advance_progress(power.len());
        Ok(())
    })?;
    Ok(())
}

/// Returns the spacing if there are at least 128 frequencies and an even grid would change no phase
/// by more than 1e-10 cycles or rounding error.
fn detect_even_step(frequencies: &[f64], baseline: f64) -> Option<f64> {
    let [first, .., last] = *frequencies else { return None };
    let step = (last - first) / (frequencies.len() - 1) as f64;
    let tolerance = (1e-10 / baseline).max(4.0 * f64::EPSILON * first.max(last));
    let is_on_grid = |(index, frequency): (usize, &f64)| {
        (first + step * index as f64 - frequency).abs() <= tolerance
    };
    (frequencies.len() >= 128 && frequencies.iter().enumerate().all(is_on_grid)).then_some(step)
}

/// Solves the normal equations of `LANES` frequencies at a time. `sums` holds the moments of the
/// weights for `k = 1..=2H`, then those of the values for `k = 1..=H`.
fn solve_normal_equations<S>(
    sums: &[Vec<S>],
    get_cos_sin: impl Fn(&S) -> CosSin,
    power: &mut [f64],
) {
    let size = 2 * sums.len() / 3;
    let mut moment = vec![[[0.0; LANES]; 2]; sums.len() + 1];
    moment[0][0] = [1.0; LANES];
    // The Cholesky factor, with reciprocals on its diagonal and the right-hand side as a last row.
    let mut factor = vec![[0.0; LANES]; (size + 1) * size];
    run_vectorized(
        #[inline(always)]
        || {
            for (index, power) in power.chunks_mut(LANES).enumerate() {
                for ([cos, sin], sums) in moment[1..].iter_mut().zip(sums) {
                    for (lane, sum) in sums[index * LANES..].iter().take(LANES).enumerate() {
                        [cos[lane], sin[lane]] = get_cos_sin(sum);
                    }
                }
                let mut explained = [0.0; LANES];
                for row in 0..=size {
                    for column in 0..size.min(row + 1) {
                        let mut entry = moment[size + column / 2 + 1][column % 2];
                        if row < size {
                            let means =
                                [row, column].map(|index| &moment[index / 2 + 1][index % 2]);
                            let ([lower, upper], part, signs) = expand_product(row, column);
                            let (lower, upper) = (&moment[lower][part], &moment[upper][part]);
                            for lane in 0..LANES {
                                entry[lane] = signs[0] * lower[lane] + signs[1] * upper[lane]
                                    - means[0][lane] * means[1][lane];
                            }
                        }
                        for earlier in 0..column {
                            let (left, right) =
                                (&factor[row * size + earlier], &factor[column * size + earlier]);
                            for lane in 0..LANES {
                                entry[lane] -= left[lane] * right[lane];
                            }
                        }
                        let pivot = factor[column * size + column];
                        if row == column {
                            for entry in &mut entry {
                                *entry = if *entry > MIN_PIVOT { 1.0 / entry.sqrt() } else { 0.0 };
                            }
                        } else {
                            for lane in 0..LANES {
                                entry[lane] *= pivot[lane];
                            }
                        }
                        if row == size {
                            for lane in 0..LANES {
                                explained[lane] += entry[lane] * entry[lane];
                            }
                        }
                        factor[row * size + column] = entry;
                    }
                }
                power.copy_from_slice(&explained[..power.len()]);
            }
        },
    );
}
