//! Weighted least squares for a quintic polynomial, from sums of powers.

use pp_numeric::simd;

/// The number of coefficients of a quintic.
pub const COEFFICIENT_COUNT: usize = 6;

/// The sums of `factors * t⁰`, `factors * t¹`, ... Computing one power at a time vectorizes well.
pub fn sum_powers<const N: usize>(t: &[f64], factors: &[f64]) -> [f64; N] {
    const CHUNK_LEN: usize = 64;
    simd::run_vectorized(
        #[inline(always)]
        || {
            let mut totals = [[0.0; 8]; N];
            let ((chunks, last_t), (factor_chunks, last_factors)) =
                (t.as_chunks::<CHUNK_LEN>(), factors.as_chunks::<CHUNK_LEN>());
            let mut padded = [[0.0; CHUNK_LEN]; 2];
            padded[0][..last_t.len()].copy_from_slice(last_t);
            padded[1][..last_t.len()].copy_from_slice(last_factors);
            for (t, factors) in chunks.iter().zip(factor_chunks).chain([(&padded[0], &padded[1])]) {
                let mut terms = *factors;
                for total in std::hint::black_box(&mut totals[..]) {
                    for lane in 0..8 {
                        let get_term = |k: usize| terms[8 * k + lane];
                        total[lane] += ((get_term(0) + get_term(1)) + (get_term(2) + get_term(3)))
                            + ((get_term(4) + get_term(5)) + (get_term(6) + get_term(7)));
                    }
                    for i in 0..CHUNK_LEN {
                        terms[i] *= t[i];
                    }
                }
            }
            totals.map(|lanes| lanes.iter().sum())
        },
    )
}

#[inline(always)]
pub fn evaluate_polynomial<const N: usize>(coefficients: &[f64; N], t: f64) -> f64 {
    coefficients.iter().rev().fold(0.0, |total, coefficient| total * t + coefficient)
}

/// The Cholesky factor of the quintic's normal equations, from the weighted sums of t⁰ to t¹⁰. A
/// ridge penalty that grows with the power keeps them solvable for projections with few distinct
/// values.
pub struct NormalEquations([[f64; COEFFICIENT_COUNT]; COEFFICIENT_COUNT]);

impl NormalEquations {
    pub fn new(sums: [f64; 2 * COEFFICIENT_COUNT - 1]) -> Self {
        let mut factor = [[0.0; COEFFICIENT_COUNT]; COEFFICIENT_COUNT];
        for i in 0..COEFFICIENT_COUNT {
            for j in 0..=i {
                let remainder =
                    sums[i + j] - (0..j).map(|k| factor[i][k] * factor[j][k]).sum::<f64>();
                let ridge = 1e-9 * sums[0] + 2e-3 * (i * i) as f64;
                factor[i][j] =
                    if i == j { (remainder + ridge).sqrt() } else { remainder / factor[j][j] };
            }
        }
        Self(factor)
    }

    /// The coefficients of orthonormal polynomials, from the sums of error times power.
    pub fn solve_forward(&self, mut x: [f64; COEFFICIENT_COUNT]) -> [f64; COEFFICIENT_COUNT] {
        for i in 0..COEFFICIENT_COUNT {
            x[i] = (x[i] - (0..i).map(|k| self.0[i][k] * x[k]).sum::<f64>()) / self.0[i][i];
        }
        x
    }

    /// Converts coefficients of orthonormal polynomials to coefficients of powers.
    pub fn solve_backward(&self, mut x: [f64; COEFFICIENT_COUNT]) -> [f64; COEFFICIENT_COUNT] {
        for i in (0..COEFFICIENT_COUNT).rev() {
            x[i] = (x[i] - (i + 1..COEFFICIENT_COUNT).map(|k| self.0[k][i] * x[k]).sum::<f64>())
                / self.0[i][i];
        }
        x
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn recovers_a_quintic() {
        let expected = [0.5, -1.0, 2.0, 0.3, -0.7, 1.5];
        // The weights are large enough to make the ridge penalty negligible.
        let t: Vec<f64> = (0..201).map(|i| f64::from(i - 100) / 100.0).collect();
        let weights = vec![1e6; t.len()];
        let errors: Vec<f64> = t.iter().map(|&t| 1e6 * evaluate_polynomial(&expected, t)).collect();
        let equations = NormalEquations::new(sum_powers(&t, &weights));
        let actual = equations.solve_backward(equations.solve_forward(sum_powers(&t, &errors)));
        assert!(actual.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-4), "{actual:?}");
    }
}
