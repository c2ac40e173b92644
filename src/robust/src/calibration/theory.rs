//! The distributions of distances for normal rows, and tests of their fit.

use pp_numeric::{Matrix, normal, order, simd};
use statrs::distribution::ContinuousCDF;

use super::{REJECTION_LEVEL, truncate_to_clean};
use crate::cutoffs::{compute_hotelling_cutoff, create_hotelling_distribution};

struct TestTuning {
    /// The critical value of the tail count, in standard errors.
    max_tail_z_score: f64,
    /// A tail rate within this factor of the level is accepted at any sample size.
    max_tail_ratio: f64,
    /// The 5% critical value of Kolmogorov's statistic, times the square root of the count.
    max_scaled_discrepancy: f64,
    /// A smaller statistic is accepted at any sample size: outliers that overlap the inliers cause it.
    min_discrepancy: f64,
    /// The largest excess between the rejection level and a tenth of it, as a factor.
    max_shoulder_ratio: f64,
    /// The order statistics at which that statistic is evaluated.
    evaluation_count: usize,
    /// The critical value of a column's skewness, in standard errors...
    max_skewness_z_score: f64,
    /// ...and the skewness that is accepted at any sample size.
    min_skewness: f64,
}

const TUNING: TestTuning = TestTuning {
    max_tail_z_score: 2.0,
    max_tail_ratio: 1.3,
    max_scaled_discrepancy: 1.36,
    min_discrepancy: 0.04,
    max_shoulder_ratio: 2.2,
    evaluation_count: 32,
    max_skewness_z_score: 3.0,
    min_skewness: 0.3,
};

/// The distribution of a distance, if the rows are normal.
#[derive(Clone, Copy, Debug)]
pub enum NormalTheory {
    /// The Mahalanobis distance of a new row.
    Hotelling {
        /// The dimension.
        rank: usize,
        /// The number of rows that the mean and the covariance are estimated from.
        row_count: usize,
    },
    /// A Euclidean norm, whose power 2/3 is approximately normal (Wilson and Hilferty).
    WilsonHilferty {
        /// The mean of that power.
        center: f64,
        /// Its standard deviation.
        scale: f64,
    },
}

impl NormalTheory {
    /// The approximation of Wilson and Hilferty, from the median and the MAD of the clean `norms`.
    pub(crate) fn from_norms(norms: &[f64], max_contamination: f64) -> Self {
        let mut powers = norms.to_vec();
        truncate_to_clean(&mut powers, max_contamination, 0.0);
        powers.iter_mut().for_each(|norm| *norm = norm.cbrt().powi(2));
        let (center, mad) = order::median_and_mad(&mut powers);
        Self::WilsonHilferty { center, scale: order::MAD_TO_SD * mad }
    }

    /// Re-estimates that approximation from the moments of the `norms` within three of its scales. A
    /// MAD of few values is too variable for a cutoff.
    pub(crate) fn refine_by_moments(self, norms: &[f64]) -> Self {
        const TRUNCATED_NORMAL_DEVIATION: f64 = 0.9866;
        let Self::WilsonHilferty { center, scale } = self else { return self };
        let powers: Vec<f64> = (norms.iter().map(|norm| norm.cbrt().powi(2)))
            .filter(|power| (power - center).abs() < 3.0 * scale)
            .map(|power| (power - center) / scale)
            .collect();
        if powers.len() < 2 {
            return self;
        }
        let count = powers.len() as f64;
        let mean = simd::sum(&powers) / count;
        let [squares] = simd::sum_terms(&powers, |power| [(power - mean).powi(2)]);
        // The inflation approximates Student's prediction interval near the rejection level.
        let deviation = (squares / (count - 1.0)).sqrt() * (1.0 + 2.0 / count);
        Self::WilsonHilferty {
            center: center + scale * mean,
            scale: scale * deviation / TRUNCATED_NORMAL_DEVIATION,
        }
    }

    /// The distance that is exceeded with probability `level`.
    pub(crate) fn compute_cutoff(self, level: f64) -> f64 {
        match self {
            Self::Hotelling { rank, row_count } => {
                compute_hotelling_cutoff(rank, row_count, level).sqrt()
            }
            Self::WilsonHilferty { center, scale } => {
                (center - normal::quantile(level) * scale).powf(1.5)
            }
        }
    }

    /// Whether Kolmogorov's test accepts the `sorted` distances, truncated at the rejection level, and
    /// few lie just beyond it, where a heavy tail has its excess.
    pub(crate) fn is_shape_consistent(self, sorted: &[f64]) -> bool {
        let [inner_count, outer_count] = [REJECTION_LEVEL, 0.1 * REJECTION_LEVEL].map(|level| {
            let cutoff = self.compute_cutoff(level);
            sorted.partition_point(|&distance| distance <= cutoff)
        });
        let (sorted, count) = (&sorted[..inner_count], inner_count as f64);
        let expected_count = 0.9 * REJECTION_LEVEL * count;
        let max_count =
            (TUNING.max_shoulder_ratio * expected_count).max((expected_count.sqrt() + 1.5).powi(2));
        if (outer_count - inner_count) as f64 > max_count {
            return false;
        }
        let critical_value =
            (TUNING.max_scaled_discrepancy / count.sqrt()).max(TUNING.min_discrepancy);
        let stride = sorted.len().div_ceil(TUNING.evaluation_count).max(1);
        !sorted.is_empty()
            && sorted.iter().enumerate().step_by(stride).all(|(index, &distance)| {
                let expected = self.compute_cdf(distance) / (1.0 - REJECTION_LEVEL);
                (expected - (index as f64 + 0.5) / count).abs() < critical_value
            })
    }

    fn compute_cdf(self, distance: f64) -> f64 {
        match self {
            Self::Hotelling { rank, row_count } => {
                let (distribution, factor) = create_hotelling_distribution(rank, row_count);
                distribution.cdf(distance * distance / factor)
            }
            Self::WilsonHilferty { center, scale } => {
                normal::cdf((distance.cbrt().powi(2) - center) / scale.max(f64::MIN_POSITIVE))
            }
        }
    }
}

/// Whether `tail_count` of `row_count` rows beyond the cutoff agree with the rejection level.
pub(super) fn is_tail_count_consistent(tail_count: usize, row_count: usize) -> bool {
    let (actual, expected) = (tail_count as f64, REJECTION_LEVEL * row_count as f64);
    // The square root of a Poisson count has the standard error 1/2.
    2.0 * (actual.sqrt() - expected.sqrt()).abs() < TUNING.max_tail_z_score
        || (actual / expected).ln().abs() < TUNING.max_tail_ratio.ln()
}

/// Whether some coordinate of `points` is significantly skewed.
pub fn has_skewed_coordinate(points: &Matrix) -> bool {
    let count = points.column_count() as f64;
    // The second term is about the largest z-score of that many normal coordinates.
    let z_score =
        TUNING.max_skewness_z_score.max((2.0 * (points.row_count() as f64).ln()).sqrt() + 1.0);
    let critical_value = (z_score * (6.0 / count).sqrt()).max(TUNING.min_skewness);
    points.iter_rows().any(|values| {
        let mean = simd::sum(values) / count;
        let [squares, cubes] =
            simd::sum_terms(values, |value| [(value - mean).powi(2), (value - mean).powi(3)]);
        (cubes / count).abs() > critical_value * (squares / count).powf(1.5)
    })
}
