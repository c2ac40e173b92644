//! The scale and the threshold of a direction between two classes.

use pp_index::estimators::trimmed_mean;
use pp_numeric::{order, simd};

use super::criterion::Criterion;

/// The floor of a separation in the log odds. Below it, the class sizes alone decide.
pub const MIN_SEPARATION: f64 = 1e-9;

/// A linear decision between two classes, in scaled columns.
pub struct Split {
    /// Toward the second class, with unit within-class scale.
    pub direction: Vec<f64>,
    /// The projection above which the second class is more probable.
    pub threshold: f64,
    /// The distance between the class centers along `direction`.
    pub separation: f64,
}

impl Split {
    /// Scales and orients `direction`, given the `projection` on it of the `first_count` points of
    /// the first class and then of the second.
    pub fn calibrate(
        mut direction: Vec<f64>,
        mut projection: Vec<f64>,
        first_count: usize,
        criterion: Criterion,
    ) -> Self {
        let trim = if criterion == Criterion::Robust { 0.25 } else { criterion.center_trim() };
        let point_count = projection.len();
        let [first_center, second_center] = <[_; 2]>::from(projection.split_at_mut(first_count))
            .map(|class| {
                let center = trimmed_mean(class, trim, None);
                simd::map_in_place(class, |value| value - center);
                center
            });
        let mut residuals = projection;
        let standard_deviation =
            (simd::dot(&residuals, &residuals) / (point_count as f64 - 2.0).max(1.0)).sqrt();
        let mad = if trim > 0.0 { order::median_and_mad(&mut residuals).1 } else { 0.0 };
        let difference = second_center - first_center;
        let scale = [order::MAD_TO_SD * mad, standard_deviation, difference.abs()]
            .into_iter()
            .find(|&scale| scale > 1e-9 * difference.abs())
            .unwrap_or(1.0);
        let factor = difference.signum() / scale;
        // Adding zero turns -0 into 0.
        direction.iter_mut().for_each(|weight| *weight = *weight * factor + 0.0);
        // The threshold is where two unit normal densities, weighted by the class sizes, are equal.
        let separation = difference * factor;
        let log_odds = (first_count as f64 / (point_count - first_count) as f64).ln();
        let midpoint = 0.5 * (first_center + second_center) * factor;
        let threshold = midpoint + log_odds / separation.max(MIN_SEPARATION);
        Self { direction, threshold, separation }
    }
}
