//! The last map of a Gaussianization, which contracts the distance from the center.
//!
//! Tails that are heavy in all directions would need very many ridge terms. The map
//! `r -> scale * asinh(contraction * r) / contraction` removes them with two parameters, which are
//! selected on held-out rows.

use pp_numeric::{Matrix, simd};

use crate::points::compute_squared_norms;

/// A map of the radius. With a `contraction` of zero it is a multiplication by `scale`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RadialMap {
    /// The reciprocal of the radius at which the map changes from linear to logarithmic.
    pub contraction: f64,
    /// The slope at the center.
    pub scale: f64,
}

impl RadialMap {
    pub(crate) const IDENTITY: Self = Self { contraction: 0.0, scale: 1.0 };

    /// Maps `squared_norms` in place, and adds the log Jacobian determinant to `log_jacobians`.
    pub(crate) fn map_squared_norms(
        self,
        squared_norms: &mut [f64],
        log_jacobians: &mut [f64],
        dimension: usize,
    ) {
        let Self { contraction, scale } = self;
        let tangent_dimension = (dimension - 1) as f64;
        let log_scale_jacobian = dimension as f64 * scale.ln();
        simd::run_vectorized(
            #[inline(always)]
            move || {
                for (squared_norm, log_jacobian) in squared_norms.iter_mut().zip(log_jacobians) {
                    let (ratio, inverse_slope) =
                        compute_asinh_ratio(contraction * contraction * *squared_norm);
                    *log_jacobian += log_scale_jacobian + tangent_dimension * simd::ln(ratio)
                        - simd::ln(inverse_slope);
                    *squared_norm *= (scale * ratio) * (scale * ratio);
                }
            },
        );
    }

    pub(crate) fn apply_map(self, points: &mut Matrix) {
        let Self { contraction, scale } = self;
        rescale_points(points, |squared_norm| {
            scale * compute_asinh_ratio(contraction * contraction * squared_norm).0
        });
    }

    pub(crate) fn apply_inverse_map(self, points: &mut Matrix) {
        /// Keeps `sinh`, and the squares of the result, finite.
        const MAX_ARGUMENT: f64 = 200.0;
        let Self { contraction, scale } = self;
        rescale_points(points, |squared_norm| {
            match (contraction * squared_norm.sqrt() / scale).min(MAX_ARGUMENT) {
                0.0 => scale.recip(),
                argument => argument.sinh() / (argument * scale),
            }
        });
    }
}

/// Given `x²`, returns `asinh(x) / x` and the reciprocal of the derivative of `asinh` at `x`.
#[inline(always)]
fn compute_asinh_ratio(x_squared: f64) -> (f64, f64) {
    let (x, inverse_slope) = (x_squared.sqrt(), (1.0 + x_squared).sqrt());
    let ratio =
        if x_squared < 1e-6 { 1.0 - x_squared / 6.0 } else { simd::ln(x + inverse_slope) / x };
    (ratio, inverse_slope)
}

/// Multiplies each point by `compute_factor` of its squared norm.
fn rescale_points(points: &mut Matrix, compute_factor: impl Fn(f64) -> f64) {
    let factors: Vec<f64> = compute_squared_norms(points).into_iter().map(compute_factor).collect();
    for coordinates in points.iter_rows_mut() {
        simd::update_elements(coordinates, &factors, |value, factor| value * factor);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn map_and_jacobian_match_closed_form_on_both_sides_of_the_series_threshold() {
        let map = RadialMap { contraction: 0.5, scale: 1.3 };
        for radius in [1e-3_f64, 3e-3, 1.0, 40.0] {
            let expected_radius = 1.3 * (0.5 * radius).asinh() / 0.5;
            let slope = 1.3 / (0.5 * radius).hypot(1.0);
            let expected_log_jacobian = (slope * (expected_radius / radius).powi(2)).ln();
            let (mut squared_norms, mut log_jacobians) = ([radius * radius], [0.0]);
            map.map_squared_norms(&mut squared_norms, &mut log_jacobians, 3);
            assert!((squared_norms[0].sqrt() / expected_radius - 1.0).abs() < 1e-9);
            assert!((log_jacobians[0] - expected_log_jacobian).abs() < 1e-9);

            let mut points = Matrix::from_vec(3, 1, vec![0.6 * radius, 0.0, -0.8 * radius]);
            map.apply_map(&mut points);
            assert!((points[(0, 0)] / (0.6 * expected_radius) - 1.0).abs() < 1e-9);
            map.apply_inverse_map(&mut points);
            assert!((points[(2, 0)] / (-0.8 * radius) - 1.0).abs() < 1e-9);
        }
    }
}
