//! Piecewise linear curves on uniform knots, constant beyond them: evaluation and gradients.

use pp_numeric::{Matrix, simd};

/// A power of two, so that masking an index replaces its bounds check.
pub const KNOT_COUNT: usize = 32;
/// The position of the last knot.
pub const LAST_KNOT: f32 = (KNOT_COUNT - 1) as f32;
/// Adding this to a number below 2²² leaves the nearest integer in the low bits.
const ROUNDING_OFFSET: f32 = 12_582_912.0;

/// The value of `curve` at `position`.
pub fn interpolate_curve(curve: &[f32], position: f32) -> f64 {
    let knot = (position as usize).min(KNOT_COUNT - 2);
    let (left, right) = (f64::from(curve[knot]), f64::from(curve[knot + 1]));
    left + (f64::from(position) - knot as f64).min(1.0) * (right - left)
}

/// Writes the first value and the rise of each segment.
#[inline(always)]
fn write_segment_tables(tables: &mut [[[f32; 2]; KNOT_COUNT]], curves: &[[f32; KNOT_COUNT]]) {
    for (table, curve) in tables.iter_mut().zip(curves) {
        let mut next = *curve;
        next[..KNOT_COUNT - 1].copy_from_slice(&curve[1..]);
        for knot in 0..KNOT_COUNT {
            table[knot] = [curve[knot], next[knot] - curve[knot]];
        }
        simd::insert_vectorization_barrier();
    }
}

/// Writes the segment of each `scale * position + shift`, and leaves the fraction within it.
#[inline(always)]
fn locate_segments(positions: &mut [f32], segments: &mut [u32], scale: f32, shift: f32) {
    for (position, segment) in positions.iter_mut().zip(segments) {
        let scaled = *position * scale + shift;
        let scaled = if scaled > 0.0 { scaled } else { 0.0 };
        let scaled = if scaled < LAST_KNOT { scaled } else { LAST_KNOT };
        let rounded = scaled - 0.499_99 + ROUNDING_OFFSET;
        *segment = rounded.to_bits();
        *position = scaled - (rounded - ROUNDING_OFFSET);
    }
}

/// Converts the first value and the rise of each segment to the value and the slope within it.
#[inline(always)]
fn interpolate_segments(values: &mut [f32], slopes: &mut [f32], fractions: &[f32], scale: f32) {
    for ((value, slope), &fraction) in values.iter_mut().zip(slopes).zip(fractions) {
        *value += *slope * fraction;
        *slope = if fraction == 0.0 { 0.0 } else { *slope * scale };
    }
}

/// The intermediate results of several curves on one batch. Matrices are `rows x curves`, so that
/// consecutive updates go to different curves and do not wait for each other.
pub struct CurveBatch {
    /// The input. The forward pass leaves the fraction within the segment.
    pub positions: Matrix<f32>,
    pub values: Matrix<f32>,
    /// The derivative of each value with respect to its position.
    pub slopes: Matrix<f32>,
    /// The input of the backward pass: the gradient with respect to each value.
    pub value_gradients: Matrix<f32>,
    segments: Matrix<u32>,
    /// A pair of numbers for each segment of each curve.
    tables: Vec<[[f32; 2]; KNOT_COUNT]>,
}

impl CurveBatch {
    pub fn new(row_count: usize, curve_count: usize) -> Self {
        let zeros = Matrix::zeros(row_count, curve_count);
        Self {
            positions: zeros.clone(),
            values: zeros.clone(),
            slopes: zeros.clone(),
            value_gradients: zeros,
            segments: Matrix::zeros(row_count, curve_count),
            tables: vec![[[0.0; 2]; KNOT_COUNT]; curve_count],
        }
    }

    /// Evaluates `curves` (`curves x knots`) at `scale * positions + shift`.
    pub fn run_forward_pass(&mut self, curves: &Matrix<f32>, scale: f32, shift: f32) {
        let curve_count = self.tables.len();
        let (positions, segments) = (self.positions.as_mut_slice(), self.segments.as_mut_slice());
        simd::run_vectorized(
            #[inline(always)]
            || {
                write_segment_tables(&mut self.tables, curves.as_slice().as_chunks().0);
                locate_segments(positions, segments, scale, shift);
            },
        );
        let (values, slopes) = (self.values.as_mut_slice(), self.slopes.as_mut_slice());
        for start in (0..values.len()).step_by(curve_count.max(1)) {
            let row = start..start + curve_count;
            let outputs = values[row.clone()].iter_mut().zip(&mut slopes[row.clone()]);
            for ((table, &segment), (value, slope)) in
                self.tables.iter().zip(&segments[row]).zip(outputs)
            {
                [*value, *slope] = table[segment as usize % KNOT_COUNT];
            }
        }
        simd::run_vectorized(
            #[inline(always)]
            || interpolate_segments(values, slopes, positions, scale),
        );
    }

    /// Writes the gradient with respect to the knots' values.
    pub fn run_backward_pass(&mut self, gradient: &mut Matrix<f32>) {
        let curve_count = self.tables.len();
        self.tables.fill([[0.0; 2]; KNOT_COUNT]);
        let (segments, fractions) = (self.segments.as_slice(), self.positions.as_slice());
        for start in (0..segments.len()).step_by(curve_count.max(1)) {
            let row = start..start + curve_count;
            let inputs =
                fractions[row.clone()].iter().zip(&self.value_gradients.as_slice()[row.clone()]);
            for ((table, &segment), (fraction, gradient)) in
                self.tables.iter_mut().zip(&segments[row]).zip(inputs)
            {
                let sums = &mut table[segment as usize % KNOT_COUNT];
                *sums = [sums[0] + gradient, sums[1] + gradient * fraction];
            }
        }
        for (table, gradient) in
            self.tables.iter().zip(gradient.as_mut_slice().as_chunks_mut::<KNOT_COUNT>().0)
        {
            gradient[0] = table[0][0] - table[0][1];
            for knot in 1..KNOT_COUNT {
                gradient[knot] = table[knot][0] - table[knot][1] + table[knot - 1][1];
            }
        }
    }
}
