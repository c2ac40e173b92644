//! Cutoffs for any level: from normal theory where held-out distances agree with it, and from their
//! quantiles otherwise.

mod contamination;
mod folds;
mod quantiles;
mod separation;
mod theory;

use contamination::find_contamination_limit;
pub(crate) use folds::{HeldOutFold, select_fold_count, split_held_out_folds};
pub use quantiles::TailQuantiles;
pub(crate) use separation::{TIED_CONTAMINATION, bound_contamination, select_connected_points};
pub use theory::NormalTheory;
pub(crate) use theory::has_skewed_coordinate;

/// The level at which a fit rejects rows. It is fixed, so that no estimate depends on the level of
/// the flags.
pub(crate) const REJECTION_LEVEL: f64 = 0.025;
/// The largest fraction of the rows that a fit of high breakdown point treats as contamination.
const MAX_CONTAMINATION: f64 = 0.5;

/// The distribution of the distance of a new clean row.
#[derive(Clone, Debug)]
pub enum Calibration {
    /// Normal theory holds.
    Normal(NormalTheory),
    /// It does not.
    Empirical(TailQuantiles),
}

impl Calibration {
    /// Selects `theory` unless the held-out `distances` contradict it, both in their tail and in
    /// their shape. An excess in the tail alone is evidence of outliers, not of another
    /// distribution. `is_skewed` is further evidence against the shape.
    pub(crate) fn select(
        theory: NormalTheory,
        mut distances: Vec<f64>,
        is_skewed: bool,
        max_contamination: f64,
    ) -> Self {
        let cutoff = theory.compute_cutoff(REJECTION_LEVEL);
        truncate_to_clean(&mut distances, max_contamination, cutoff);
        let tail_count = distances.len() - distances.partition_point(|&value| value <= cutoff);
        match theory::is_tail_count_consistent(tail_count, distances.len())
            || (!is_skewed && theory.is_shape_consistent(&distances))
        {
            true => Self::Normal(theory),
            false => Self::Empirical(TailQuantiles::from_sorted(&distances)),
        }
    }

    /// The quantiles of the `distances`, of which at most `max_contamination` are not clean.
    pub(crate) fn from_distances(mut distances: Vec<f64>, max_contamination: f64) -> Self {
        truncate_to_clean(&mut distances, max_contamination, 0.0);
        Self::Empirical(TailQuantiles::from_sorted(&distances))
    }

    /// The distance that a new clean row exceeds with probability `level`.
    pub fn compute_cutoff(&self, level: f64) -> f64 {
        match self {
            Self::Normal(theory) => theory.compute_cutoff(level),
            Self::Empirical(quantiles) => quantiles.compute_cutoff(level),
        }
    }
}

/// Sorts `distances`, and removes the contamination above `min_limit`.
fn truncate_to_clean(distances: &mut Vec<f64>, max_contamination: f64, min_limit: f64) {
    distances.sort_unstable_by(f64::total_cmp);
    let limit = find_contamination_limit(distances, max_contamination).max(min_limit);
    distances.truncate(distances.partition_point(|&distance| distance <= limit));
}

#[cfg(test)]
mod tests {
    use pp_numeric::linalg;

    use super::*;
    use crate::test_support::sample_normal_points;

    #[test]
    fn normal_theory_survives_outliers_but_not_another_distribution() {
        let theory = NormalTheory::Hotelling { rank: 3, row_count: 100_000 };
        let distances = linalg::column_norms(&sample_normal_points(3, 2000));
        let heavy_tailed: Vec<f64> = distances.iter().map(|value| value * value / 1.5).collect();
        let expected = pp_numeric::order::quantile(&mut heavy_tailed.clone(), 0.975);
        let actual = Calibration::select(theory, heavy_tailed, false, 0.5).compute_cutoff(0.025);
        assert!((actual / expected - 1.0).abs() < 0.02, "{actual} != {expected}");

        // An excess just beyond the cutoff cannot be told from a heavy tail.
        for (shift, is_normal) in [(3.5, true), (2.5, false)] {
            let mut shifted = distances.clone();
            shifted[..200].iter_mut().for_each(|distance| *distance += shift);
            let calibration = Calibration::select(theory, shifted, false, 0.5);
            assert_eq!(matches!(calibration, Calibration::Normal(_)), is_normal, "shift {shift}");
        }
    }
}
