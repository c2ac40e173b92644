//! A table of the upper quantiles of a sample of distances.

/// The table has the levels `2^(-1 - index / LEVELS_PER_HALVING)`...
const LEVELS_PER_HALVING: f64 = 3.0;
/// ...down to below 1e-9.
const LEVEL_COUNT: usize = 88;
/// Above the order statistic of this rank from the top, or of a quarter of the sample, quantiles come
/// from a Pareto tail (Hill's estimate), which has less variance and extends beyond the sample.
const PARETO_TAIL_SIZE: usize = 16;
/// The largest quantile, relative to the largest distance, at a level within the sample.
const MAX_EXTRAPOLATION: f64 = 1.5;

/// The distances that are exceeded at geometrically decreasing levels, from one half.
#[derive(Clone, Debug)]
pub struct TailQuantiles(pub Vec<f64>);

impl TailQuantiles {
    /// Estimates the table from `sorted` distances, of which there is at least one.
    pub(super) fn from_sorted(sorted: &[f64]) -> Self {
        let count = sorted.len();
        let tail_size = PARETO_TAIL_SIZE.min(count / 4);
        let (threshold, tail) = (sorted[count - 1 - tail_size], &sorted[count - tail_size..]);
        let exponent = match threshold > 0.0 && tail_size > 0 {
            true => {
                tail.iter().map(|value| (value / threshold).ln()).sum::<f64>() / tail_size as f64
            }
            false => 0.0,
        };
        // A jump between tied values is no Pareto tail, so quantiles stay near the largest distance.
        let compute_bound = |rank: f64| {
            MAX_EXTRAPOLATION * sorted[count - 1] / rank.min(1.0).powf(exponent.min(1.0))
        };
        let compute_quantile = |index: usize| {
            // A new row exceeds the k-th largest of n distances with probability k / (n + 1).
            let rank = (count + 1) as f64 * (-1.0 - index as f64 / LEVELS_PER_HALVING).exp2();
            let ratio = (tail_size + 1) as f64 / rank;
            match ratio >= 1.0 {
                true => (threshold * ratio.powf(exponent)).min(compute_bound(rank)).min(1e300),
                false => interpolate_values(sorted, count as f64 - rank),
            }
        };
        Self((0..LEVEL_COUNT).map(compute_quantile).collect())
    }

    /// The distance that is exceeded with probability `level`.
    pub(super) fn compute_cutoff(&self, level: f64) -> f64 {
        // The margin keeps rounding error from flagging rows that are tied with the quantile.
        (1.0 + 1e-9) * interpolate_values(&self.0, (-1.0 - level.log2()) * LEVELS_PER_HALVING)
    }
}

/// Interpolates `values` linearly at a fractional `index`, which is clamped to their range.
fn interpolate_values(values: &[f64], index: f64) -> f64 {
    let index = index.clamp(0.0, (values.len() - 1) as f64);
    let (lower, upper) = (values[index as usize], values[index.ceil() as usize]);
    lower + index.fract() * (upper - lower)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantiles_of_a_pareto_sample_match_their_closed_form_within_it_and_beyond_it() {
        let sorted: Vec<f64> =
            (1..=999).rev().map(|rank| (1000.0 / rank as f64).powf(0.25)).collect();
        let quantiles = TailQuantiles::from_sorted(&sorted);
        for (level, tolerance) in [(0.3, 0.002), (0.025, 0.002), (1e-4, 0.15)] {
            let ratio = quantiles.compute_cutoff(level) * f64::powf(level, 0.25);
            assert!((ratio - 1.0).abs() < tolerance, "{ratio} at level {level}");
        }
    }
}
