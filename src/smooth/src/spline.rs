//! Cubic B-splines on uniform knots, extrapolated linearly.

use pp_numeric::simd;
use serde::{Deserialize, Serialize};

/// `sum(coefficients[k] * B_k(x))` on `[low, high]`, cut into `coefficients.len() - 3` segments.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Spline {
    /// The first knot.
    pub low: f64,
    /// The last knot; greater than `low`.
    pub high: f64,
    /// The B-spline coefficients; at least four.
    pub coefficients: Vec<f64>,
}

/// The four B-splines that cover a segment, as polynomials in the position `t` within it.
const BASIS: [[f64; 4]; 4] = [
    [1.0 / 6.0, -0.5, 0.5, -1.0 / 6.0],
    [4.0 / 6.0, 0.0, -1.0, 0.5],
    [1.0 / 6.0, 0.5, 0.5, -0.5],
    [0.0, 0.0, 0.0, 1.0 / 6.0],
];
/// Their tangents at the low end, which lies at `t = 1` of the piece before it.
const LOW_TAIL: [[f64; 4]; 4] = [
    [1.0 / 6.0 + 0.5, -0.5, 0.0, 0.0],
    [4.0 / 6.0, 0.0, 0.0, 0.0],
    [1.0 / 6.0 - 0.5, 0.5, 0.0, 0.0],
    [0.0; 4],
];
/// Their tangents at the high end.
const HIGH_TAIL: [[f64; 4]; 4] =
    [[0.0; 4], [1.0 / 6.0, -0.5, 0.0, 0.0], [4.0 / 6.0, 0.0, 0.0, 0.0], [1.0 / 6.0, 0.5, 0.0, 0.0]];

/// A cubic at `t`.
#[inline(always)]
pub fn evaluate_cubic(powers: &[f64; 4], t: f64) -> f64 {
    powers[0] + t * (powers[1] + t * (powers[2] + t * powers[3]))
}

/// The derivative of a cubic with respect to `t`.
#[inline(always)]
pub fn evaluate_cubic_slope(powers: &[f64; 4], t: f64) -> f64 {
    powers[1] + t * (2.0 * powers[2] + 3.0 * t * powers[3])
}

impl Spline {
    /// The zero function with `coefficient_count` coefficients.
    pub fn zero(low: f64, high: f64, coefficient_count: usize) -> Self {
        Self { low, high, coefficients: vec![0.0; coefficient_count] }
    }

    /// The number of segments. The *pieces* are these and the two tails, from left to right.
    #[inline]
    pub fn segment_count(&self) -> usize {
        self.coefficients.len() - 3
    }

    /// Segments per unit of x, which turns a slope in `t` into one in x.
    #[inline]
    pub fn segments_per_unit(&self) -> f64 {
        self.segment_count() as f64 / (self.high - self.low)
    }

    /// The x at which the basis function of coefficient `k` has its maximum.
    pub fn greville_abscissa(&self, k: usize) -> f64 {
        self.low + (k as f64 - 1.0) / self.segments_per_unit()
    }

    /// The index of the first of the four coefficients that determine `piece`, and their basis
    /// polynomials on it.
    #[inline(always)]
    pub fn piece_basis(&self, piece: usize) -> (usize, &'static [[f64; 4]; 4]) {
        match piece {
            0 => (0, &LOW_TAIL),
            _ if piece > self.segment_count() => (self.segment_count() - 1, &HIGH_TAIL),
            _ => (piece - 1, &BASIS),
        }
    }

    /// The polynomial of each piece.
    pub fn compute_pieces(&self) -> Vec<[f64; 4]> {
        let polynomial = |piece| {
            let (first, basis) = self.piece_basis(piece);
            std::array::from_fn(|power| {
                (0..4).map(|k| self.coefficients[first + k] * basis[k][power]).sum()
            })
        };
        (0..self.segment_count() + 2).map(polynomial).collect()
    }

    /// The adjoint of [`Spline::compute_pieces`]: from each piece's sums of `r * [1, t, t², t³]`, adds the
    /// sum of `r * B_k` to `totals[k]`.
    pub fn add_basis_sums(&self, moments: &[[f64; 4]], totals: &mut [f64]) {
        for (piece, sums) in moments.iter().enumerate() {
            let (first, basis) = self.piece_basis(piece);
            for (total, powers) in totals[first..].iter_mut().zip(basis) {
                *total += powers.iter().zip(sums).map(|(a, b)| a * b).sum::<f64>();
            }
        }
    }

    /// Writes the piece of each x, and replaces the x by its position `t` there.
    pub fn locate_pieces(&self, x: &mut [f64], pieces: &mut [u32]) {
        let (low, segments_per_unit, last_piece) =
            (self.low, self.segments_per_unit(), self.segment_count() as f64 + 1.0);
        simd::run_vectorized(
            #[inline(always)]
            || {
                for (x, piece) in x.iter_mut().zip(pieces) {
                    let position = (*x - low) * segments_per_unit + 1.0;
                    let shifted = if position > 0.5 { position - 0.5 } else { 0.0 };
                    let rounded = if shifted < last_piece { shifted } else { last_piece }
                        + simd::ROUNDING_OFFSET;
                    *piece = rounded.to_bits() as u32;
                    *x = position - (rounded - simd::ROUNDING_OFFSET);
                }
            },
        );
    }

    /// Replaces each x by the spline's value there.
    pub fn evaluate(&self, x: &mut [f64]) {
        self.map_pieces(x, evaluate_cubic);
    }

    /// Replaces each x by the spline's derivative there.
    pub fn evaluate_derivative(&self, x: &mut [f64]) {
        let segments_per_unit = self.segments_per_unit();
        self.map_pieces(x, |powers, t| segments_per_unit * evaluate_cubic_slope(powers, t));
    }

    fn map_pieces(&self, x: &mut [f64], evaluate_piece: impl Fn(&[f64; 4], f64) -> f64) {
        let (polynomials, mut pieces) = (self.compute_pieces(), [0; 256]);
        for x in x.chunks_mut(pieces.len()) {
            self.locate_pieces(x, &mut pieces);
            for (x, &piece) in x.iter_mut().zip(&pieces) {
                *x = evaluate_piece(&polynomials[piece as usize], *x);
            }
        }
    }

    /// Approximates the spline on other knots by quasi-interpolation, which is exact for a cubic.
    pub fn interpolate_on_knots(&self, low: f64, high: f64, coefficient_count: usize) -> Self {
        let mut resampled = Self::zero(low, high, coefficient_count);
        let step = 1.0 / resampled.segments_per_unit();
        let mut values: Vec<f64> =
            (0..coefficient_count + 2).map(|k| resampled.greville_abscissa(k) - step).collect();
        self.evaluate(&mut values);
        resampled.coefficients = values
            .windows(3)
            .map(|triple| (8.0 * triple[1] - triple[0] - triple[2]) / 6.0)
            .collect();
        resampled
    }

    /// Replaces the function `f(x)` by `f(-x)`.
    pub fn reflect_argument(&mut self) {
        (self.low, self.high) = (-self.high, -self.low);
        self.coefficients.reverse();
    }
}
