//! The standard normal distribution.

use std::f64::consts::{FRAC_1_SQRT_2, SQRT_2, TAU};

/// The probability density function.
pub fn density(x: f64) -> f64 {
    (-0.5 * x * x).exp() / TAU.sqrt()
}

/// The cumulative distribution function.
pub fn cdf(x: f64) -> f64 {
    0.5 * libm::erfc(-x * FRAC_1_SQRT_2)
}

/// `2 cdf(x) - 1` to within 1e-13, from the `density` at `x`, in a form that vectorizes.
#[inline(always)]
pub fn centered_cdf(x: f64, density: f64) -> f64 {
    // Mills' ratio as a polynomial in `u`, interpolated at the Chebyshev points of 0 ≤ |x| ≤ 9.
    const MILLS_RATIO: [f64; 16] = [
        -2.5866569844111966e-07,
        5.531040350794402e-07,
        3.2157815967151244e-06,
        -1.1034099271656469e-05,
        -1.1965373873831422e-05,
        7.20409556920688e-05,
        0.00011420171691398524,
        -0.00046924502208037244,
        -0.001601263203414524,
        0.001272272968489863,
        0.021286525968837934,
        0.07736659053388946,
        0.1797438147581001,
        0.3117725582128799,
        0.4271237467658266,
        0.23665238291355514,
    ];
    let u = (4.0 - x.abs()) / (4.0 + x.abs());
    let tail = density * MILLS_RATIO.iter().fold(0.0, |sum, coefficient| sum * u + coefficient);
    (1.0 - 2.0 * tail).copysign(x)
}

/// The inverse of [`cdf`], for a probability strictly between 0 and 1.
pub fn quantile(probability: f64) -> f64 {
    -SQRT_2 * statrs::function::erf::erfc_inv(2.0 * probability)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn centered_cdf_matches_the_error_function() {
        for x in (-4000..=4000).map(|step| f64::from(step) / 100.0) {
            assert!((centered_cdf(x, density(x)) - (2.0 * cdf(x) - 1.0)).abs() < 1e-13);
        }
    }

    #[test]
    fn quantile_inverts_the_distribution_function() {
        assert!((quantile(0.975) - 1.959_963_984_540_054).abs() < 1e-13);
        let tail = (2..=300).map(|exponent| 10f64.powi(-exponent));
        for probability in tail.chain((1..1000).map(|step| f64::from(step) / 1000.0)) {
            assert!(
                (cdf(quantile(probability)) / probability - 1.0).abs() < 1e-12,
                "{probability}"
            );
        }
    }
}
