//! A univariate function stored as quadratic B-spline coefficients on a regular grid.

use pp_numeric::simd;

/// A quadratic B-spline, the kernel that binning uses, extrapolated linearly beyond its grid.
///
/// It is increasing if its coefficients are, and then has a closed-form inverse.
#[derive(Clone, Debug)]
pub struct Curve {
    /// The position of the first coefficient.
    pub origin: f64,
    /// The grid spacing.
    pub step: f64,
    /// At least three coefficients.
    pub coefficients: Vec<f64>,
}

impl Curve {
    /// Returns the identity function.
    pub(crate) fn create_identity() -> Self {
        Self { origin: -1.0, step: 1.0, coefficients: vec![-1.0, 0.0, 1.0] }
    }

    /// Replaces each of `values` by the curve at that value, and writes the derivative to `slopes`.
    pub(crate) fn evaluate_with_slopes(&self, values: &mut [f64], slopes: &mut [f64]) {
        let (first_center, inverse_step) = (self.origin + self.step, self.step.recip());
        let coefficients = &self.coefficients[..];
        let last_segment = (coefficients.len() - 3) as f64;
        simd::run_vectorized(
            #[inline(always)]
            move || {
                // The gather has its own loop, so that the two arithmetic loops vectorize.
                const BATCH_SIZE: usize = 64;
                let (mut segments, mut gathered) = ([0; BATCH_SIZE], [[0.0; BATCH_SIZE]; 3]);
                let batches = values.chunks_mut(BATCH_SIZE).zip(slopes.chunks_mut(BATCH_SIZE));
                for (values, slopes) in batches {
                    for (value, segment) in values.iter_mut().zip(&mut segments) {
                        let position = (*value - first_center) * inverse_step;
                        let rounded =
                            clamp_value(position, 0.0, last_segment) + simd::ROUNDING_OFFSET;
                        *value = position - (rounded - simd::ROUNDING_OFFSET);
                        *segment = rounded.to_bits();
                    }
                    let [left, middle, right] = &mut gathered;
                    for (point, &segment) in segments.iter().enumerate().take(values.len()) {
                        let window = &coefficients[segment as u32 as usize..][..3];
                        (left[point], middle[point], right[point]) =
                            (window[0], window[1], window[2]);
                    }
                    let windows = left.iter().zip(&*middle).zip(&*right);
                    for ((value, slope), ((left, middle), right)) in
                        values.iter_mut().zip(slopes).zip(windows)
                    {
                        let offset = clamp_value(*value, -0.5, 0.5);
                        let curvature = left + right - 2.0 * middle;
                        let derivative = 0.5 * (right - left) + offset * curvature;
                        *value = middle
                            + curvature * (0.125 - 0.5 * offset * offset)
                            + *value * derivative;
                        *slope = derivative * inverse_step;
                    }
                }
            },
        );
    }

    /// Replaces each of `values` by the curve at that value.
    pub(crate) fn evaluate_in_place(&self, values: &mut [f64]) {
        self.evaluate_with_slopes(values, &mut vec![0.0; values.len()]);
    }

    /// Returns the argument at which an increasing curve equals `target`.
    pub(crate) fn evaluate_inverse(&self, target: f64) -> f64 {
        let coefficients = &self.coefficients;
        let count = coefficients.len();
        let upper = coefficients.partition_point(|&value| value < target).clamp(1, count - 1);
        let is_lower_nearer = 2.0 * target < coefficients[upper - 1] + coefficients[upper];
        let index = (upper - usize::from(is_lower_nearer)).clamp(1, count - 2);
        let left_slope = coefficients[index] - coefficients[index - 1];
        let right_slope = coefficients[index + 1] - coefficients[index];
        let increment = target - (coefficients[index] - 0.5 * left_slope);
        let segment_increment = 0.5 * (left_slope + right_slope);
        let offset = if increment <= 0.0 {
            increment / left_slope
        } else if increment >= segment_increment {
            1.0 + (increment - segment_increment) / right_slope
        } else {
            let discriminant =
                left_slope * left_slope + 2.0 * (right_slope - left_slope) * increment;
            2.0 * increment / (left_slope + discriminant.max(0.0).sqrt())
        };
        self.origin + self.step * (index as f64 - 0.5 + offset)
    }
}

/// `f64::clamp` in two instructions. It returns `low` for a NaN.
#[inline(always)]
fn clamp_value(value: f64, low: f64, high: f64) -> f64 {
    let value = if value > low { value } else { low };
    if value < high { value } else { high }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slope_matches_finite_difference_and_inverse_round_trips() {
        let coefficients = vec![-2.0, -1.9, 0.0, 0.1, 3.0, 3.5];
        let curve = Curve { origin: -1.0, step: 0.5, coefficients };
        for argument in (-60..60).map(|index| f64::from(index) * 0.0731) {
            let (mut values, mut slopes) = ([argument - 1e-6, argument, argument + 1e-6], [0.0; 3]);
            curve.evaluate_with_slopes(&mut values, &mut slopes);
            assert!(((values[2] - values[0]) / 2e-6 - slopes[1]).abs() < 1e-5);
            assert!((curve.evaluate_inverse(values[1]) - argument).abs() < 1e-12);
        }
    }
}
