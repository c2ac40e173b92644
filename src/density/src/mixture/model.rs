//! The density of a mixture of normals, and its exact map to the standard normal.
//!
//! The map is Rosenblatt's: `zⱼ = Φ⁻¹(F(xⱼ | x₁, ..., xⱼ₋₁))`, where each conditional distribution
//! is a univariate mixture of normals.

use std::f64::consts::TAU;

use pp_numeric::whitening::Whitening;
use pp_numeric::{Matrix, Result, linalg, normal, simd};

/// A smaller tail probability is near underflow, so its dominant component is used instead.
const MIN_TAIL_PROBABILITY: f64 = 1e-280;
/// A component whose log weight is this far below a log tail probability does not change it.
const NEGLIGIBLE_LOG_RATIO: f64 = 40.0;
/// Bisection alone reaches double precision in this many steps.
const MAX_INVERSION_STEP_COUNT: usize = 100;
/// The error of the normal score at which inversion stops.
const INVERSION_TOLERANCE: f64 = 1e-12;

/// One normal density and its weight.
#[derive(Clone, Debug)]
pub struct Component {
    /// The weights of a mixture sum to one.
    pub weight: f64,
    /// Its matrix is square and lower triangular, with a positive diagonal.
    pub whitening: Whitening,
}

impl Component {
    /// Half the log determinant of the precision.
    fn compute_log_scale(&self) -> f64 {
        let weights = &self.whitening.weights;
        (0..weights.row_count()).map(|axis| weights[(axis, axis)].ln()).sum()
    }
}

/// A mixture of normals with full covariances.
#[derive(Clone, Debug)]
pub struct Mixture {
    /// At least one.
    pub components: Vec<Component>,
}

impl Mixture {
    /// Returns the log density at each point, and a row of posterior probabilities for each component.
    pub(crate) fn compute_posteriors(&self, points: &Matrix) -> (Vec<f64>, Matrix) {
        let (dimension, count) = (points.row_count(), points.column_count());
        let (mut posteriors, mut maxima) = (Matrix::zeros(0, count), vec![f64::MIN; count]);
        for component in &self.components {
            let log_scale = component.compute_log_scale() - 0.5 * dimension as f64 * TAU.ln();
            let constant = component.weight.ln() + log_scale;
            let mut values = component.whitening.compute_squared_distances(points);
            simd::map_in_place(&mut values, |square| constant - 0.5 * square);
            simd::update_elements(&mut maxima, &values, f64::max);
            posteriors.push_row(&values);
        }
        let mut totals = vec![0.0; count];
        for values in posteriors.iter_rows_mut() {
            // The floor keeps later products of the posteriors from being subnormal, which is slow.
            simd::update_elements(
                values,
                &maxima,
                #[inline(always)]
                |value, max| simd::exp((value - max).max(-100.0)),
            );
            simd::add_scaled(&mut totals, 1.0, values);
        }
        for values in posteriors.iter_rows_mut() {
            simd::update_elements(values, &totals, |value, total| value / total);
        }
        crate::points::add_logarithms(&mut maxima, &totals);
        (maxima, posteriors)
    }

    /// Returns half the log determinant of the mean precision, minus the mean of that over the
    /// components. It is zero if they have one covariance.
    pub(crate) fn measure_heterogeneity(&self) -> Result<f64> {
        let dimension = self.components[0].whitening.center.len();
        let (mut mean_precision, mut mean_log_scale) = (Matrix::zeros(dimension, dimension), 0.0);
        for component in &self.components {
            let weights = component.whitening.weights.view();
            let precision = linalg::matrix_product(weights.transpose(), weights);
            simd::add_scaled(mean_precision.as_mut_slice(), component.weight, precision.as_slice());
            mean_log_scale += component.weight * component.compute_log_scale();
        }
        (0..dimension).for_each(|axis| mean_precision[(axis, axis)] *= 1.0 + 1e-10);
        Ok(0.5 * linalg::Cholesky::new(&mean_precision)?.log_determinant() - mean_log_scale)
    }

    /// Replaces the points by their images, and returns the log Jacobian determinant at each.
    pub(crate) fn apply_map(&self, points: &mut Matrix) -> Vec<f64> {
        let mut log_jacobians = vec![0.0; points.column_count()];
        self.replace_coordinates(points, |point, conditional, value| {
            let (score, log_slope) = conditional.compute_normal_score(value);
            log_jacobians[point] += log_slope;
            (value, score)
        });
        log_jacobians
    }

    /// The inverse of [`Mixture::apply_map`].
    pub(crate) fn apply_inverse_map(&self, points: &mut Matrix) {
        self.replace_coordinates(points, |_, conditional, score| {
            let value = conditional.invert_normal_score(score);
            (value, value)
        });
    }

    /// Visits the coordinates of each point in order. Given the point's index, the conditional
    /// distribution and the stored value, `convert` returns the unmapped coordinate and the output.
    fn replace_coordinates(
        &self,
        points: &mut Matrix,
        mut convert: impl FnMut(usize, &Conditional, f64) -> (f64, f64),
    ) {
        let dimension = points.row_count();
        let create_marginal = |Component { weight, whitening }: &Component, axis: usize| Marginal {
            log_weight: weight.ln(),
            slope: whitening.weights[(axis, axis)],
            log_slope: whitening.weights[(axis, axis)].ln(),
            offset: -simd::dot(whitening.weights.row(axis), &whitening.center),
        };
        let templates: Vec<Vec<Marginal>> = (0..dimension)
            .map(|axis| self.components.iter().map(|c| create_marginal(c, axis)).collect())
            .collect();
        let (mut conditional, mut coordinates) = (Conditional(Vec::new()), vec![0.0; dimension]);
        for point in 0..points.column_count() {
            conditional.0.clone_from(&templates[0]);
            for (axis, templates) in templates.iter().enumerate() {
                for ((marginal, template), component) in
                    conditional.0.iter_mut().zip(templates).zip(&self.components)
                {
                    let weights = &component.whitening.weights.row(axis)[..axis];
                    let shift: f64 = weights.iter().zip(&coordinates).map(|(w, x)| w * x).sum();
                    let (log_weight, offset) = (marginal.log_weight, template.offset + shift);
                    *marginal = Marginal { log_weight, offset, ..*template };
                }
                (coordinates[axis], points[(axis, point)]) =
                    convert(point, &conditional, points[(axis, point)]);
                conditional.condition_on(coordinates[axis]);
            }
        }
    }
}

/// A weighted normal density of `x`, for which `slope * x + offset` is standard.
#[derive(Clone, Copy)]
struct Marginal {
    log_weight: f64,
    slope: f64,
    log_slope: f64,
    offset: f64,
}

impl Marginal {
    fn standardize_value(&self, value: f64) -> f64 {
        self.slope * value + self.offset
    }

    /// The weighted log density, up to a constant.
    fn compute_log_density(&self, value: f64) -> f64 {
        self.log_weight + self.log_slope - 0.5 * self.standardize_value(value).powi(2)
    }
}

/// The distribution of one coordinate given the earlier ones.
struct Conditional(Vec<Marginal>);

impl Conditional {
    fn compute_log_density(&self, value: f64) -> f64 {
        let log_densities = self.0.iter().map(|marginal| marginal.compute_log_density(value));
        let max = log_densities.clone().fold(f64::MIN, f64::max);
        let significant = log_densities.filter(|&entry| entry - max >= -NEGLIGIBLE_LOG_RATIO);
        max + significant.map(|entry| (entry - max).exp()).sum::<f64>().ln()
    }

    /// Replaces the weights by their posteriors.
    fn condition_on(&mut self, value: f64) {
        let total = self.compute_log_density(value);
        for marginal in &mut self.0 {
            marginal.log_weight = marginal.compute_log_density(value) - total;
        }
    }

    /// Returns `Φ⁻¹(F(value))` and the logarithm of its derivative.
    fn compute_normal_score(&self, value: f64) -> (f64, f64) {
        let compute_exponent =
            |m: &&Marginal| m.log_weight - 0.5 * m.standardize_value(value).powi(2);
        let dominant = (self.0.iter())
            .max_by(|left, right| compute_exponent(left).total_cmp(&compute_exponent(right)))
            .expect("a mixture has a component");
        let (standardized, exponent) =
            (dominant.standardize_value(value), compute_exponent(&dominant));
        let significant = self.0.iter().filter(|m| m.log_weight > exponent - NEGLIGIBLE_LOG_RATIO);
        if significant.clone().count() <= 1 {
            return (standardized, dominant.log_slope);
        }
        let [mut lower_tail, mut upper_tail] = [0.0; 2];
        for marginal in significant {
            let (weight, position) = (marginal.log_weight.exp(), marginal.standardize_value(value));
            let tail = normal::cdf(-position.abs());
            let (lower, upper) =
                if position < 0.0 { (tail, 1.0 - tail) } else { (1.0 - tail, tail) };
            lower_tail += weight * lower;
            upper_tail += weight * upper;
        }
        let (tail, sign) = (lower_tail.min(upper_tail), lower_tail - upper_tail);
        if tail < MIN_TAIL_PROBABILITY {
            return ((-2.0 * exponent).sqrt().copysign(sign), dominant.log_slope);
        }
        let score = normal::quantile(tail).copysign(sign);
        (score, self.compute_log_density(value) + 0.5 * score * score)
    }

    /// Newton's method, safeguarded by bisection between the quantiles of the components.
    fn invert_normal_score(&self, target: f64) -> f64 {
        let compute_quantile = |marginal: &Marginal| (target - marginal.offset) / marginal.slope;
        let quantiles = self.0.iter().map(compute_quantile);
        let mut low = quantiles.clone().fold(f64::MAX, f64::min);
        let mut high = quantiles.fold(f64::MIN, f64::max);
        let heaviest =
            self.0.iter().max_by(|left, right| left.log_weight.total_cmp(&right.log_weight));
        let mut value = compute_quantile(heaviest.expect("a mixture has a component"));
        let mut last_error = f64::INFINITY;
        for _ in 0..MAX_INVERSION_STEP_COUNT {
            let (score, log_slope) = self.compute_normal_score(value);
            let error = score - target;
            if error.abs() < INVERSION_TOLERANCE {
                break;
            }
            *(if error < 0.0 { &mut low } else { &mut high }) = value;
            let proposal = value - error * (-log_slope).exp();
            let is_converging = error.abs() < 0.5 * last_error && low < proposal && proposal < high;
            value = if is_converging { proposal } else { 0.5 * (low + high) };
            last_error = error.abs();
        }
        value
    }
}

#[cfg(test)]
mod tests {
    use pp_numeric::random;

    use super::*;
    use crate::start::StartDensity;

    #[test]
    fn map_has_the_density_of_the_mixture_and_round_trips() {
        let create_component = |weight, center: [f64; 2], weights: [f64; 4]| Component {
            weight,
            whitening: Whitening {
                center: center.to_vec(),
                weights: Matrix::from_vec(2, 2, weights.to_vec()),
            },
        };
        let components = vec![
            create_component(0.7, [0.0, 0.0], [1.0, 0.0, 0.5, 2.0]),
            create_component(0.3, [3.0, -1.0], [4.0, 0.0, -1.0, 0.5]),
        ];
        let mixture = Mixture { components };
        let points = random::sample_normal_matrix(&mut random::create_stream(0, 0), 2, 200)
            .map(|value| 2.0 * value);
        let mut mapped = points.clone();
        let mut actual = mixture.apply_map(&mut mapped);
        simd::add_scaled(&mut actual, 1.0, &StartDensity::Normal.compute_log_density(&mapped));
        for (actual, expected) in actual.iter().zip(mixture.compute_posteriors(&points).0) {
            assert!((actual - expected).abs() < 1e-9);
        }
        mixture.apply_inverse_map(&mut mapped);
        for (actual, expected) in mapped.as_slice().iter().zip(points.as_slice()) {
            assert!((actual - expected).abs() < 1e-6);
        }
    }
}
