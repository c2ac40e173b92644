//! Moments and Fourier series for many points, at a cost per point independent of the harmonics.
//!
//! A phase is the center `j / M` of one of `M` bins plus an offset `u / M`. Then
//! `exp(2πik(j + u)/M) = exp(2πikj/M) Σ (iθu)^p / p!` with `θ = 2πk/M`, so a point updates only the
//! powers of `u` in its own bin, and FFTs sum over the bins. The error is near 1e-13.

use std::f64::consts::TAU;

use pp_numeric::fourier::plan_fft;
use pp_numeric::simd::{ROUNDING_OFFSET, run_vectorized};
use rustfft::num_complex::Complex64;

use super::basis::{CosSin, Moments};

/// Terms of the Taylor series in `u`.
const TAYLOR_TERM_COUNT: usize = 8;
/// Keeps `θu` small enough for that truncation.
const BINS_PER_HARMONIC: usize = 32;
/// Points whose bins are computed at a time, in vector registers.
const CHUNK_SIZE: usize = 64;

fn count_bins(harmonic_count: usize) -> usize {
    (BINS_PER_HARMONIC * harmonic_count).next_power_of_two()
}

/// Whether binning is faster than a recurrence at every point.
pub fn is_faster(point_count: usize, harmonic_count: usize) -> bool {
    harmonic_count > 4 && point_count >= 3 * count_bins(harmonic_count)
}

/// Returns the bin index and the offset `u` of up to `CHUNK_SIZE` times.
#[inline(always)]
fn locate_bins(
    time: &[f64],
    frequency: f64,
    bin_count: usize,
) -> ([usize; CHUNK_SIZE], [f64; CHUNK_SIZE]) {
    let (mut indices, mut offsets, bins_per_time) =
        ([0; CHUNK_SIZE], [0.0; CHUNK_SIZE], frequency * bin_count as f64);
    for ((index, offset), time) in indices.iter_mut().zip(&mut offsets).zip(time) {
        let rounded = time * bins_per_time + ROUNDING_OFFSET;
        *index = rounded.to_bits() as usize & (bin_count - 1);
        *offset = time * bins_per_time - (rounded - ROUNDING_OFFSET);
    }
    (indices, offsets)
}

/// Computes the moments of values `y` with weights `w` at one frequency.
pub fn compute_moments(
    time: &[f64],
    value: &[f64],
    weight: &[f64],
    frequency: f64,
    harmonic_count: usize,
) -> Moments {
    let (bin_count, mut sum_of_squares) = (count_bins(harmonic_count), 0.0);
    // The sums of `w u^p` and of `w y u^p`, interleaved.
    let mut table = vec![[[0.0; 4]; TAYLOR_TERM_COUNT / 2]; bin_count];
    run_vectorized(
        #[inline(always)]
        || {
            let chunks = time
                .chunks(CHUNK_SIZE)
                .zip(value.chunks(CHUNK_SIZE))
                .zip(weight.chunks(CHUNK_SIZE));
            for ((time, value), weight) in chunks {
                let (indices, offsets) = locate_bins(time, frequency, bin_count);
                for (((&index, u), y), w) in indices.iter().zip(offsets).zip(value).zip(weight) {
                    let mut terms = [*w, w * u, w * y, w * y * u];
                    sum_of_squares += terms[2] * y;
                    for sums in &mut table[index] {
                        *sums = std::array::from_fn(|lane| sums[lane] + terms[lane]);
                        terms = terms.map(|term| term * (u * u));
                    }
                }
            }
        },
    );
    let fft = plan_fft(bin_count);
    let [weight, value] =
        [(0, 2 * harmonic_count), (2, harmonic_count)].map(|(lane, max_order)| {
            let (mut sums, mut factors) = (vec![[0.0; 2]; max_order + 1], vec![1.0; max_order + 1]);
            // An even power and the next go through one transform, as its real and imaginary parts.
            for (pair, order) in (0..TAYLOR_TERM_COUNT / 2).map(|pair| (pair, 2.0 * pair as f64)) {
                let pack_pair = |bin: &[[f64; 4]; TAYLOR_TERM_COUNT / 2]| {
                    Complex64::new(bin[pair][lane], bin[pair][lane + 1])
                };
                let mut buffer: Vec<Complex64> = table.iter().map(pack_pair).collect();
                fft.process(&mut buffer);
                for (k, (sum, factor)) in sums.iter_mut().zip(&mut factors).enumerate() {
                    let angle = TAU * k as f64 / bin_count as f64;
                    let (direct, mirror) = (buffer[k], buffer[(bin_count - k) % bin_count].conj());
                    let term = (direct + mirror + (direct - mirror) * (angle / (order + 1.0)))
                        * (0.5 * *factor);
                    *sum = [sum[0] + term.re, sum[1] + term.im];
                    *factor *= -angle * angle / ((order + 1.0) * (order + 2.0));
                }
            }
            sums
        });
    Moments { weight, value, sum_of_squares }
}

/// Writes a Fourier series to `value` and its phase derivative to `slope`.
pub fn write_series(
    time: &[f64],
    frequency: f64,
    terms: &[CosSin],
    value: &mut [f64],
    slope: &mut [f64],
) {
    let bin_count = count_bins(terms.len() - 1);
    let (fft, mut table) = (plan_fft(bin_count), vec![[0.0; TAYLOR_TERM_COUNT]; bin_count]);
    let mut factors: Vec<Complex64> =
        terms.iter().map(|&[cos, sin]| Complex64::new(cos, -sin)).collect();
    for order in 0..TAYLOR_TERM_COUNT {
        let mut buffer = factors.clone();
        buffer.resize(bin_count, Complex64::ZERO);
        fft.process(&mut buffer);
        table.iter_mut().zip(buffer).for_each(|(powers, bin)| powers[order] = bin.re);
        for (k, factor) in factors.iter_mut().enumerate() {
            *factor *= Complex64::new(0.0, TAU * k as f64 / (bin_count * (order + 1)) as f64);
        }
    }
    run_vectorized(
        #[inline(always)]
        || {
            let chunks = time
                .chunks(CHUNK_SIZE)
                .zip(value.chunks_mut(CHUNK_SIZE))
                .zip(slope.chunks_mut(CHUNK_SIZE));
            for ((time, value), slope) in chunks {
                let (indices, offsets) = locate_bins(time, frequency, bin_count);
                for (((&index, u), value), slope) in
                    indices.iter().zip(offsets).zip(value).zip(slope)
                {
                    // Estrin's scheme, for coefficients `a..h` and `s = u²`: unlike Horner's
                    // rule, it has no serial dependency between its steps.
                    let ([a, b, c, d, e, f, g, h], s) = (table[index], u * u);
                    *value =
                        (a + b * u) + s * (c + d * u) + s * s * ((e + f * u) + s * (g + h * u));
                    let high_terms = (5.0 * f + 6.0 * g * u) + s * (7.0 * h);
                    let derivative =
                        (b + 2.0 * c * u) + s * (3.0 * d + 4.0 * e * u) + s * s * high_terms;
                    *slope = derivative * bin_count as f64;
                }
            }
        },
    );
}
