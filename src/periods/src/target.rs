//! The partial residuals that one component is fitted to, with their initial weights.

use pp_numeric::simd;

use crate::series::{MIN_VARIANCE, Series, compute_mean_and_variance, winsorize_values};

/// The series minus the other components and the trend.
pub struct Target<'a> {
    pub series: &'a Series,
    pub value: Vec<f64>,
    /// The winsorized values, minus the mean of their band.
    pub winsorized: Vec<f64>,
    pub band_means: Vec<f64>,
    /// Initial reciprocal variances. A floor keeps a tiny standard error from dominating the fit.
    pub weight: Vec<f64>,
    /// The variance of the winsorized values.
    pub variance: f64,
}

impl<'a> Target<'a> {
    pub fn new(series: &'a Series, value: Vec<f64>) -> Self {
        let (mut winsorized, mut weight) = (value.clone(), series.error_variance.clone());
        let (mut band_means, mut variance) = (Vec::new(), 0.0);
        for band in &series.bands {
            let winsorized = &mut winsorized[band.rows.clone()];
            let weight = &mut weight[band.rows.clone()];
            winsorize_values(winsorized);
            let initial_weight: Vec<f64> = (weight.iter())
                .map(|error_variance| 1.0 / (error_variance + band.quartile_variance + 1e-30))
                .collect();
            let band_variance =
                compute_mean_and_variance(winsorized, &initial_weight).1.max(MIN_VARIANCE);
            let floor = band.quartile_variance.max(0.1 * band_variance);
            // Assume that a good fit leaves 20% of the variance, whatever the stated errors.
            let factor = (band.quartile_variance + floor) / (0.2 * band_variance);
            simd::map_in_place(weight, |error_variance| factor / (error_variance + floor));
            let mean = compute_mean_and_variance(winsorized, weight).0;
            simd::map_in_place(winsorized, |value| value - mean);
            band_means.push(mean);
            variance += band_variance * band.rows.len() as f64 / series.len() as f64;
        }
        Self { series, value, winsorized, band_means, weight, variance }
    }
}
