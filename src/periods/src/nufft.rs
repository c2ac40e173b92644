//! The sums `Σ c exp(2πi f t)` of uneven times over an even grid of frequencies.
//!
//! The points are spread on a grid by a Kaiser-Bessel kernel, whose transform is then divided out
//! of an FFT. Frequencies are processed in blocks, each shifted to zero first, so that the FFT
//! stays in the cache, memory does not grow with the grid, and blocks run in parallel.

use std::f64::consts::PI;
use std::sync::Arc;

use pp_numeric::fourier::{Real, plan_fft};
use pp_numeric::simd::{self, LANES, ROUNDING_OFFSET, run_vectorized};
use rustfft::num_complex::Complex;
use rustfft::{Fft, FftNum};

use crate::harmonics::compute_cos_sin;

/// Points that are demodulated and gridded at a time, in vector registers.
const CHUNK_SIZE: usize = 256;

/// A non-uniform FFT for blocks of frequencies. A kernel of `WIDTH` nodes gives about `WIDTH - 1`
/// digits.
pub struct Nufft<T: FftNum, const WIDTH: usize> {
    step: f64,
    fft: Arc<dyn Fft<T>>,
    /// The kernel value at each of its grid nodes, as a polynomial in the point's offset from the
    /// grid, highest power first. The number of powers is even.
    kernel: Vec<[T; WIDTH]>,
    /// The reciprocal of the kernel's transform, indexed by distance from the block center.
    correction: Vec<T>,
}

impl<T: Real, const WIDTH: usize> Nufft<T, WIDTH> {
    /// The shape parameter `β` of the kernel.
    const BETA: f64 = 2.3 * WIDTH as f64;

    /// Plans for `frequency_count` frequencies `step` apart, and about `point_count` times.
    pub fn new(step: f64, frequency_count: usize, point_count: usize) -> Self {
        // Each block spreads every point again, so many points need long blocks.
        let max_block_size = (2 * point_count).clamp(2048, 1 << 19).next_power_of_two();
        let min_block_size =
            frequency_count.div_ceil(frequency_count.div_ceil(max_block_size)).max(4 * WIDTH);
        let eighth = min_block_size.next_power_of_two() / 8;
        let block_size = [5, 6, 8]
            .map(|factor| factor * eighth)
            .into_iter()
            .find(|&size| size >= min_block_size)
            .unwrap_or(max_block_size);
        let correction = (0..=block_size / 2).map(|distance| {
            let angle = PI * (WIDTH * distance) as f64 / (2 * block_size) as f64;
            let root = (Self::BETA.powi(2) - angle * angle).sqrt();
            let exponential = root.exp();
            T::round_from_f64(
                2.0 * root * exponential / (WIDTH as f64 * (exponential * exponential - 1.0)),
            )
        });
        Self {
            step,
            fft: plan_fft(2 * block_size),
            kernel: Self::expand_kernel(),
            correction: correction.collect(),
        }
    }

    /// Expands `I₀(β √(1 - x²))`, a power series in `1 - x²`, about the center of each grid
    /// interval.
    fn expand_kernel() -> Vec<[T; WIDTH]> {
        let (mut kernel, scale) = (vec![[T::zero(); WIDTH]; WIDTH + 2], 2.0 / WIDTH as f64);
        for node in 0..WIDTH {
            let center = (node as f64 + 0.5) * scale - 1.0;
            let argument = [1.0 - center * center, -2.0 * center * scale, -scale * scale];
            let mut powers = vec![0.0; kernel.len()];
            for order in (1..=3 * WIDTH).rev() {
                let factor = (Self::BETA / (2 * order) as f64).powi(2);
                for power in (0..powers.len()).rev() {
                    let terms = powers[..=power].iter().rev().zip(argument);
                    powers[power] = factor * terms.map(|(left, right)| left * right).sum::<f64>();
                }
                powers[0] += 1.0;
            }
            for (row, &power) in kernel.iter_mut().rev().zip(&powers) {
                row[node] = T::round_from_f64(power);
            }
        }
        kernel
    }

    /// The number of frequencies in a block.
    pub fn block_size(&self) -> usize {
        self.fft.len() / 2
    }

    /// Computes the sums at `harmonic` times each frequency of the block from `first_frequency`.
    pub fn compute_sums(
        &self,
        time: &[f64],
        amplitude: &[f64],
        first_frequency: f64,
        harmonic: usize,
    ) -> Vec<Complex<T>> {
        let (block_size, half) = (self.block_size(), self.block_size() / 2);
        let mut grid = vec![Complex::new(T::zero(), T::zero()); 2 * block_size + WIDTH];
        let rates = [first_frequency + self.step * half as f64, self.step]
            .map(|rate| rate * harmonic as f64);
        for (time, amplitude) in time.chunks(CHUNK_SIZE).zip(amplitude.chunks(CHUNK_SIZE)) {
            run_vectorized(
                #[inline(always)]
                || self.spread_points(time, amplitude, rates, &mut grid),
            );
        }
        for index in 0..WIDTH {
            grid[index] = grid[index] + grid[2 * block_size + index];
        }
        self.fft.process(&mut grid[..2 * block_size]);
        let (sums, remainder) = grid.split_at_mut(block_size);
        let (lower_half, upper_half) = sums.split_at_mut(half);
        let negative = remainder[half..block_size].iter().zip(self.correction[1..].iter().rev());
        for ((upper_half, &positive), &factor) in
            upper_half.iter_mut().zip(&*lower_half).zip(&self.correction)
        {
            *upper_half = positive * factor;
        }
        lower_half
            .iter_mut()
            .zip(negative)
            .for_each(|(lower_half, (&sum, &factor))| *lower_half = sum * factor);
        grid.truncate(block_size);
        grid
    }

    /// Demodulates a chunk of points by `center_frequency`, and adds them to the grid.
    #[inline(always)]
    fn spread_points(
        &self,
        time: &[f64],
        amplitude: &[f64],
        [center_frequency, step]: [f64; 2],
        grid: &mut [Complex<T>],
    ) {
        let grid_size = self.fft.len() as f64;
        // A kernel that starts before the grid wraps around by one cycle.
        let phase_offset = 0.5 + (WIDTH as f64 / 2.0 - 1.0) / grid_size;
        let (mut starts, mut parts) = ([0u32; CHUNK_SIZE], [[T::zero(); CHUNK_SIZE]; 3]);
        for (index, (time, amplitude)) in (0..CHUNK_SIZE).zip(time.iter().zip(amplitude)) {
            let cycles = time * step - phase_offset;
            let start =
                (cycles - ((cycles + ROUNDING_OFFSET) - ROUNDING_OFFSET) + 0.5) * grid_size - 0.5;
            let rounded = start.max(-0.49).min(grid_size - 0.51) + ROUNDING_OFFSET;
            let [cos, sin] = compute_cos_sin(time * center_frequency);
            starts[index] = rounded.to_bits() as u32;
            parts[0][index] = T::round_from_f64(amplitude * cos);
            parts[1][index] = T::round_from_f64(amplitude * sin);
            parts[2][index] = T::round_from_f64(rounded - ROUNDING_OFFSET - start);
        }
        for first in (0..time.len()).step_by(LANES) {
            let kernel_values = self.evaluate_kernel(
                parts[2][first..].first_chunk().expect("CHUNK_SIZE is a multiple of LANES"),
            );
            for (lane, index) in (first..time.len().min(first + LANES)).enumerate() {
                let sums = grid[starts[index] as usize..]
                    .first_chunk_mut::<WIDTH>()
                    .expect("the grid is padded by WIDTH");
                let term = Complex::new(parts[0][index], parts[1][index]);
                for (sum, kernel_values) in sums.iter_mut().zip(&kernel_values) {
                    *sum = *sum + term * kernel_values[lane];
                }
            }
        }
    }

    /// Evaluates the kernel at each node for several points. It is symmetric, so a node and its
    /// mirror image share the even and the odd part of one polynomial.
    #[inline(always)]
    fn evaluate_kernel(&self, offsets: &[T; LANES]) -> [[T; LANES]; WIDTH] {
        let (squares, mut kernel_values) =
            (offsets.map(|offset| offset * offset), [[T::zero(); LANES]; WIDTH]);
        for node in 0..WIDTH / 2 {
            let (mut odd, mut even) = ([T::zero(); LANES], [T::zero(); LANES]);
            for [higher, lower] in self.kernel.as_chunks().0 {
                for lane in 0..LANES {
                    odd[lane] = odd[lane] * squares[lane] + higher[node];
                    even[lane] = even[lane] * squares[lane] + lower[node];
                }
                simd::insert_vectorization_barrier();
            }
            for lane in 0..LANES {
                kernel_values[node][lane] = even[lane] + odd[lane] * offsets[lane];
                kernel_values[WIDTH - 1 - node][lane] = even[lane] - odd[lane] * offsets[lane];
            }
        }
        kernel_values
    }
}

#[cfg(test)]
mod tests {
    use std::f64::consts::TAU;

    use super::*;

    fn compute_max_error<T: Real + Into<f64>, const WIDTH: usize>() -> f64 {
        let time: Vec<f64> = (0..300).map(|i| f64::from(i * i) * 0.0173 - 700.0).collect();
        let amplitude: Vec<f64> = time.iter().map(|time| time.sin() / 300.0).collect();
        let transform = Nufft::<T, WIDTH>::new(0.0013, 100, time.len());
        let sums = transform.compute_sums(&time, &amplitude, 0.4, 3);
        let errors = sums.iter().enumerate().map(|(index, sum)| {
            let rate = 3.0 * TAU * (0.4 + 0.0013 * index as f64);
            let terms = time.iter().zip(&amplitude).map(|(t, &c)| Complex::from_polar(c, rate * t));
            (terms.sum::<Complex<f64>>() - Complex::new(sum.re.into(), sum.im.into())).norm()
        });
        errors.fold(0.0, f64::max)
    }

    #[test]
    fn sums_match_direct_summation() {
        assert!(compute_max_error::<f32, 4>() < 1e-3);
        assert!(compute_max_error::<f64, 12>() < 1e-11);
    }
}
