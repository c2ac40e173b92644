//! The input of every periodogram method.

use pp_numeric::simd;

/// A series with times from zero, weights that sum to one, and values of mean zero and variance
/// one.
pub struct NormalizedSeries {
    pub time: Vec<f64>,
    pub value: Vec<f64>,
    pub weight: Vec<f64>,
    /// `weight * value`.
    pub weighted_value: Vec<f64>,
}

impl NormalizedSeries {
    /// Normalizes values `y` with weights `w = 1 / error²`. Returns `None` if they are constant.
    pub fn new(time: &[f64], value: &[f64], error: Option<&[f64]>) -> Option<Self> {
        let mut weight = vec![1.0; time.len()];
        if let Some(error) = error {
            let min_error = simd::min_max(error).0;
            simd::update_elements(&mut weight, error, |_, error| (min_error / error).powi(2));
        }
        let total_weight = simd::sum(&weight);
        simd::map_in_place(&mut weight, |weight| weight / total_weight);
        let (low, high) = simd::min_max(value);
        let mut value: Vec<f64> = value.iter().map(|y| (y - low) / (high - low)).collect();
        let mean = simd::dot(&weight, &value);
        let [variance] = simd::sum_pair_terms(&weight, &value, |w, y| [w * (y - mean).powi(2)]);
        let factor = variance.sqrt().recip();
        simd::map_in_place(&mut value, |y| (y - mean) * factor);
        let weighted_value = weight.iter().zip(&value).map(|(w, y)| w * y).collect();
        let start = simd::min_max(time).0;
        let time = time.iter().map(|time| time - start).collect();
        factor.is_finite().then_some(Self { time, value, weight, weighted_value })
    }
}
