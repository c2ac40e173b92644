//! Moments and Fourier series by a recurrence at every point. Phases are in cycles.
//!
//! Higher harmonics come from the recurrence `u(k+1) = 2 cos(φ) u(k) - u(k-1)`, which both cosines
//! and sines obey, so a point costs one sine and then two operations a harmonic.

use std::f64::consts::{PI, TAU};

use pp_numeric::simd::ROUNDING_OFFSET;
use pulp::{Arch, Simd, WithSimd};

use super::basis::{CosSin, Moments, TAYLOR_COEFFICIENTS};

/// Vectors processed together, to hide the latency of each step of a recurrence.
const UNROLL: usize = 4;

/// Loads `UNROLL` vectors of `values` from `start`, padded with zeros.
#[inline(always)]
fn load_vectors<S: Simd>(simd: S, values: &[f64], start: usize) -> [S::f64s; UNROLL] {
    if let Some(chunk) = S::as_simd_f64s(&values[start..]).0.first_chunk() {
        return *chunk;
    }
    let mut vectors = [simd.splat_f64s(0.0); UNROLL];
    for (vector, part) in vectors.iter_mut().zip(values[start..].chunks(S::F64_LANES)) {
        *vector = simd.partial_load_f64s(part);
    }
    vectors
}

/// Stores `vectors` in `values` from `start`, truncated at the end of `values`.
#[inline(always)]
fn store_vectors<S: Simd>(simd: S, values: &mut [f64], start: usize, vectors: [S::f64s; UNROLL]) {
    if let Some(chunk) = S::as_mut_simd_f64s(&mut values[start..]).0.first_chunk_mut() {
        *chunk = vectors;
        return;
    }
    for (vector, part) in vectors.into_iter().zip(values[start..].chunks_mut(S::F64_LANES)) {
        simd.partial_store_f64s(part, vector);
    }
}

/// Iterates over the scaled cosines and sines of successive harmonics, starting at order zero.
struct Recurrence<S: Simd> {
    twice_cos: [S::f64s; UNROLL],
    previous: [[S::f64s; 2]; UNROLL],
    current: [[S::f64s; 2]; UNROLL],
}

impl<S: Simd> Recurrence<S> {
    #[inline(always)]
    fn new(simd: S, time: [S::f64s; UNROLL], frequency: f64, factor: [S::f64s; UNROLL]) -> Self {
        let (zero, rounding_offset) = (simd.splat_f64s(0.0), simd.splat_f64s(ROUNDING_OFFSET));
        let mut recurrence = Self {
            twice_cos: [zero; UNROLL],
            previous: [[zero; 2]; UNROLL],
            current: [[zero; 2]; UNROLL],
        };
        for index in 0..UNROLL {
            let cycles = simd.mul_f64s(time[index], simd.splat_f64s(frequency));
            let rounded = simd.sub_f64s(simd.add_f64s(cycles, rounding_offset), rounding_offset);
            let half_angle = simd.mul_f64s(simd.sub_f64s(cycles, rounded), simd.splat_f64s(PI));
            let (square, mut cos, mut sin) = (simd.mul_f64s(half_angle, half_angle), zero, zero);
            for &[even, odd] in TAYLOR_COEFFICIENTS.as_chunks().0.iter().rev() {
                cos = simd.mul_add_e_f64s(cos, square, simd.splat_f64s(even));
                sin = simd.mul_add_e_f64s(sin, square, simd.splat_f64s(odd));
            }
            let (twice_cos, sin) = (simd.add_f64s(cos, cos), simd.mul_f64s(sin, half_angle));
            let minus_sin = simd.neg_f64s(simd.mul_f64s(twice_cos, sin));
            let cos = simd.mul_add_e_f64s(twice_cos, cos, simd.splat_f64s(-1.0));
            recurrence.twice_cos[index] = simd.add_f64s(cos, cos);
            recurrence.previous[index] =
                [simd.mul_f64s(factor[index], cos), simd.mul_f64s(factor[index], minus_sin)];
            recurrence.current[index][0] = factor[index];
        }
        recurrence
    }

    #[inline(always)]
    fn advance_order(&mut self, simd: S) {
        for index in 0..UNROLL {
            for part in 0..2 {
                let (current, previous) = (self.current[index][part], self.previous[index][part]);
                self.current[index][part] =
                    simd.mul_add_e_f64s(self.twice_cos[index], current, simd.neg_f64s(previous));
                self.previous[index][part] = current;
            }
        }
    }

    /// Adds `factor` times the current harmonic to `sums`.
    #[inline(always)]
    fn accumulate_into(&self, simd: S, sums: &mut [S::f64s; 2], factor: [S::f64s; UNROLL]) {
        for (current, factor) in self.current.iter().zip(factor) {
            sums[0] = simd.mul_add_e_f64s(factor, current[0], sums[0]);
            sums[1] = simd.mul_add_e_f64s(factor, current[1], sums[1]);
        }
    }
}

/// Computes the moments of `value` at one frequency.
pub fn compute_moments(
    time: &[f64],
    value: &[f64],
    weight: &[f64],
    frequency: f64,
    harmonic_count: usize,
) -> Moments {
    Arch::new().dispatch(MomentKernel { time, value, weight, frequency, harmonic_count })
}

struct MomentKernel<'a> {
    time: &'a [f64],
    value: &'a [f64],
    weight: &'a [f64],
    frequency: f64,
    harmonic_count: usize,
}

impl WithSimd for MomentKernel<'_> {
    type Output = Moments;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Moments {
        let (mut sum_of_squares, ones) = (simd.splat_f64s(0.0), [simd.splat_f64s(1.0); UNROLL]);
        let mut sums = vec![[sum_of_squares; 2]; 3 * self.harmonic_count + 2];
        let (value_sums, weight_sums) = sums.split_at_mut(self.harmonic_count + 1);
        for start in (0..self.time.len()).step_by(UNROLL * S::F64_LANES) {
            let (value, weight) =
                (load_vectors(simd, self.value, start), load_vectors(simd, self.weight, start));
            for (value, weight) in value.into_iter().zip(weight) {
                sum_of_squares =
                    simd.mul_add_e_f64s(simd.mul_f64s(value, weight), value, sum_of_squares);
            }
            let mut recurrence =
                Recurrence::new(simd, load_vectors(simd, self.time, start), self.frequency, weight);
            for (order, weight_sums) in weight_sums.iter_mut().enumerate() {
                recurrence.accumulate_into(simd, weight_sums, ones);
                if let Some(value_sums) = value_sums.get_mut(order) {
                    recurrence.accumulate_into(simd, value_sums, value);
                }
                recurrence.advance_order(simd);
            }
        }
        let mut value = Vec::with_capacity(sums.len());
        for [cos, sin] in sums {
            value.push([simd.reduce_sum_f64s(cos), simd.reduce_sum_f64s(sin)]);
        }
        Moments {
            weight: value.split_off(self.harmonic_count + 1),
            value,
            sum_of_squares: simd.reduce_sum_f64s(sum_of_squares),
        }
    }
}

/// Writes a Fourier series to `value` and its phase derivative to `slope`. `terms[0]` is the
/// constant.
pub fn write_series(
    time: &[f64],
    frequency: f64,
    terms: &[CosSin],
    value: &mut [f64],
    slope: &mut [f64],
) {
    Arch::new().dispatch(SeriesKernel { time, frequency, terms, value, slope });
}

struct SeriesKernel<'a> {
    time: &'a [f64],
    frequency: f64,
    terms: &'a [CosSin],
    value: &'a mut [f64],
    slope: &'a mut [f64],
}

impl WithSimd for SeriesKernel<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let (zeros, ones) = ([simd.splat_f64s(0.0); UNROLL], [simd.splat_f64s(1.0); UNROLL]);
        for start in (0..self.time.len()).step_by(UNROLL * S::F64_LANES) {
            let mut recurrence =
                Recurrence::new(simd, load_vectors(simd, self.time, start), self.frequency, ones);
            let (mut sums, mut angular_order) = ([zeros; 2], 0.0);
            for &[cos_coefficient, sin_coefficient] in self.terms {
                for (sums, [cos_coefficient, sin_coefficient]) in sums.iter_mut().zip([
                    [cos_coefficient, sin_coefficient],
                    [angular_order * sin_coefficient, -angular_order * cos_coefficient],
                ]) {
                    for (sum, [cos, sin]) in sums.iter_mut().zip(recurrence.current) {
                        *sum = simd.mul_add_e_f64s(simd.splat_f64s(cos_coefficient), cos, *sum);
                        *sum = simd.mul_add_e_f64s(simd.splat_f64s(sin_coefficient), sin, *sum);
                    }
                }
                recurrence.advance_order(simd);
                angular_order += TAU;
            }
            store_vectors(simd, self.value, start, sums[0]);
            store_vectors(simd, self.slope, start, sums[1]);
        }
    }
}
