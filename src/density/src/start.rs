//! The spherical density that ridge factors multiply.

use std::f64::consts::{PI, TAU};

use pp_numeric::random::{self, Stream};
use pp_numeric::whitening::Whitening;
use pp_numeric::{Matrix, Result, Runtime, simd};

use crate::points::compute_squared_norms;
use crate::sample::WeightedSample;

struct StudentOptions {
    /// Gives heavy tails, and still a finite fourth moment.
    degrees_of_freedom: usize,
    /// Reweighting iterations for the center and the scatter. Each is a pass over the sample.
    iteration_count: usize,
}

const STUDENT: StudentOptions = StudentOptions { degrees_of_freedom: 5, iteration_count: 12 };

/// Huber's `g⁰`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StartDensity {
    /// The normal, with the sample mean and covariance.
    Normal,
    /// Student's t, with its M-estimates of center and scatter.
    Student,
}

impl StartDensity {
    /// Returns the affine map after which the standard form of this density fits `sample` best.
    pub(crate) fn fit_whitening(
        self,
        sample: &WeightedSample,
        runtime: &Runtime,
    ) -> Result<Whitening> {
        let mut whitening = sample.fit_whitening(runtime)?;
        if self == Self::Student {
            for _ in 0..STUDENT.iteration_count {
                let whitened = sample.transform_points(&whitening, runtime)?;
                let log_weights = compute_squared_norms(&whitened.points)
                    .into_iter()
                    .map(|squared_norm| -(STUDENT.degrees_of_freedom as f64 + squared_norm).ln())
                    .collect();
                drop(whitened);
                let mut reweighted = sample.clone();
                reweighted.multiply_weights(log_weights);
                whitening = reweighted.fit_whitening(runtime)?;
            }
        }
        Ok(whitening)
    }

    /// Returns the log density at each point.
    pub(crate) fn compute_log_density(self, points: &Matrix) -> Vec<f64> {
        let (mut values, dimension) = (compute_squared_norms(points), points.row_count() as f64);
        if self == Self::Normal {
            let log_constant = -0.5 * dimension * TAU.ln();
            simd::map_in_place(&mut values, move |squared_norm| log_constant - 0.5 * squared_norm);
        } else {
            let degrees = STUDENT.degrees_of_freedom as f64;
            let log_constant =
                compute_log_gamma_of_half(STUDENT.degrees_of_freedom + points.row_count())
                    - compute_log_gamma_of_half(STUDENT.degrees_of_freedom)
                    - 0.5 * dimension * (degrees * PI).ln();
            simd::map_in_place(
                &mut values,
                #[inline(always)]
                move |squared_norm| {
                    log_constant
                        - 0.5 * (degrees + dimension) * simd::ln(1.0 + squared_norm / degrees)
                },
            );
        }
        values
    }

    /// Returns `count` independent points.
    pub(crate) fn sample_points(
        self,
        dimension: usize,
        count: usize,
        generator: &mut Stream,
    ) -> Matrix {
        let mut points = random::sample_normal_matrix(generator, dimension, count);
        if self == Self::Student {
            let normals =
                random::sample_normal_matrix(generator, STUDENT.degrees_of_freedom, count);
            let chi_squares = compute_squared_norms(&normals);
            for coordinates in points.iter_rows_mut() {
                simd::update_elements(coordinates, &chi_squares, |value, chi_square| {
                    value * (STUDENT.degrees_of_freedom as f64 / chi_square).sqrt()
                });
            }
        }
        points
    }
}

/// Returns `ln Γ(numerator / 2)`.
fn compute_log_gamma_of_half(numerator: usize) -> f64 {
    let initial = if numerator.is_multiple_of(2) { 0.0 } else { 0.5 * PI.ln() };
    (2 - numerator % 2..numerator)
        .step_by(2)
        .fold(initial, |sum, factor| sum + (0.5 * factor as f64).ln())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn student_density_matches_closed_form_in_odd_and_even_dimensions() {
        let univariate = 8.0 / (3.0 * PI * 5.0_f64.sqrt()) * 1.8_f64.powi(-3);
        let bivariate = 2.0_f64.powf(-3.5) / TAU;
        for (point, expected) in [(vec![2.0], univariate), (vec![2.0, 1.0], bivariate)] {
            let points = Matrix::from_vec(point.len(), 1, point);
            let actual = StartDensity::Student.compute_log_density(&points)[0];
            assert!((actual - expected.ln()).abs() < 1e-12);
        }
    }
}
