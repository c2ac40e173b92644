//! The Fourier basis `cos φ, sin φ, cos 2φ, ...` and its weighted moments. Phases are in cycles.

use std::f64::consts::PI;

use pp_numeric::simd::ROUNDING_OFFSET;

/// A cosine and a sine, their coefficients, or sums against them.
pub type CosSin = [f64; 2];

/// The Taylor coefficients of the cosine (even indices) and of the sine (odd indices).
pub const TAYLOR_COEFFICIENTS: [f64; 20] = {
    let mut terms = [1.0; 20];
    let mut order = 2;
    while order < terms.len() {
        terms[order] = -terms[order - 2] / (order * (order - 1)) as f64;
        order += 1;
    }
    terms
};

/// Computes the cosine and sine of `2π cycles` to 1e-13, in a form that vectorizes.
#[inline(always)]
pub fn compute_cos_sin(cycles: f64) -> CosSin {
    let half_angle = PI * (cycles - ((cycles + ROUNDING_OFFSET) - ROUNDING_OFFSET));
    let square = half_angle * half_angle;
    let (mut cos, mut sin) = (0.0, 0.0);
    for order in (0..10).rev() {
        cos = cos * square + TAYLOR_COEFFICIENTS[2 * order];
        sin = sin * square + TAYLOR_COEFFICIENTS[2 * order + 1];
    }
    sin *= half_angle;
    [cos * cos - sin * sin, 2.0 * cos * sin]
}

/// Expands the product of basis columns `row >= column` as a sum of two harmonics. Returns their
/// orders, whether they are cosines (0) or sines (1), and their coefficients.
#[inline(always)]
pub fn expand_product(row: usize, column: usize) -> ([usize; 2], usize, [f64; 2]) {
    let factors = [[[0.5, 0.5], [-0.5, 0.5]], [[0.5, 0.5], [0.5, -0.5]]][row % 2][column % 2];
    ([row / 2 - column / 2, row / 2 + column / 2 + 2], (row + column) % 2, factors)
}

/// The sufficient statistics for a least-squares fit of `H` harmonics to values `y` with weights
/// `w`.
pub struct Moments {
    /// The sums of `w cos(kφ)` and `w sin(kφ)` for `k = 0..=2H`.
    pub weight: Vec<CosSin>,
    /// The sums of `w y cos(kφ)` and `w y sin(kφ)` for `k = 0..=H`.
    pub value: Vec<CosSin>,
    /// The sum of `w y²`.
    pub sum_of_squares: f64,
}

impl Moments {
    /// Computes the weighted inner product of basis columns `row >= column`.
    pub fn compute_gram_entry(&self, row: usize, column: usize) -> f64 {
        let ([lower, upper], part, factors) = expand_product(row, column);
        factors[0] * self.weight[lower][part] + factors[1] * self.weight[upper][part]
    }
}
