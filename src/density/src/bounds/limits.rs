//! The limits that a column's values plainly have.

use pp_numeric::simd;

struct LimitOptions {
    /// With fewer rows, all values can have one sign by chance.
    min_row_count: usize,
    /// The limits of fractions, percentages and correlations.
    conventional_ranges: [[f64; 2]; 3],
    /// In column scales, the distance within which a value must approach a nonzero one of those.
    max_gap: f64,
    /// An extreme value that this fraction of the rows has is a limit...
    min_tied_fraction: f64,
    /// ...if they are at least this many.
    min_tied_count: usize,
    /// In column scales, the margin of a limit that is attained in a column without a resolution.
    min_margin: f64,
}

const LIMITS: LimitOptions = LimitOptions {
    min_row_count: 20,
    conventional_ranges: [[0.0, 1.0], [0.0, 100.0], [-1.0, 1.0]],
    max_gap: 1.0,
    min_tied_fraction: 0.05,
    min_tied_count: 10,
    min_margin: 1e-3,
};

/// The support of one column, in its own units.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Limits {
    /// The lower and the upper limit. Either can be infinite.
    pub range: [f64; 2],
    /// The interval of this half-width around a limit represents the limit itself.
    pub margin: f64,
}

impl Limits {
    pub(crate) const UNBOUNDED: Self =
        Self { range: [f64::NEG_INFINITY, f64::INFINITY], margin: 0.0 };
}

/// Returns the limits of `values`, which have the robust `scale` and are dequantized by `resolution`.
pub fn find_limits(values: &[f64], scale: f64, resolution: f64) -> Limits {
    let (min, max) = simd::min_max(values);
    if values.len() < LIMITS.min_row_count || min == max {
        return Limits::UNBOUNDED;
    }
    let is_approached =
        |limit: f64, extreme: f64| limit == 0.0 || (limit - extreme).abs() < LIMITS.max_gap * scale;
    let is_plausible = |&[low, high]: &[f64; 2]| {
        low <= min && max <= high && is_approached(low, min) && is_approached(high, max)
    };
    let mut range = LIMITS.conventional_ranges.into_iter().find(is_plausible).unwrap_or([
        if min >= 0.0 { 0.0 } else { f64::NEG_INFINITY },
        if max <= 0.0 { 0.0 } else { f64::INFINITY },
    ]);
    let min_tied_count =
        (LIMITS.min_tied_fraction * values.len() as f64).max(LIMITS.min_tied_count as f64);
    for (limit, extreme) in range.iter_mut().zip([min, max]) {
        if values.iter().filter(|&&value| value == extreme).count() as f64 >= min_tied_count {
            *limit = extreme;
        }
    }
    let is_attained = range[0] == min || range[1] == max;
    let min_margin = if is_attained { LIMITS.min_margin * scale } else { 0.0 };
    Limits { range, margin: min_margin.max(0.5 * resolution) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn limits_need_a_sign_a_conventional_range_or_ties() {
        let find_range = |count: u32, low: f64, high: f64, floor: f64| {
            let interpolate = |index| low + (high - low) * f64::from(index) / f64::from(count - 1);
            let values: Vec<f64> = (0..count).map(|index| interpolate(index).max(floor)).collect();
            find_limits(&values, (high - low) / 4.0, 0.0).range
        };
        let (infinity, no_floor) = (f64::INFINITY, f64::NEG_INFINITY);
        assert_eq!(find_range(19, 2.0, 9.0, no_floor), [-infinity, infinity]);
        assert_eq!(find_range(20, 2.0, 9.0, no_floor), [0.0, infinity]);
        assert_eq!(find_range(20, -9.0, -2.0, no_floor), [-infinity, 0.0]);
        assert_eq!(find_range(20, 0.1, 0.9, no_floor), [0.0, 1.0]);
        assert_eq!(find_range(20, 0.1, 0.7, no_floor), [0.0, infinity]);
        assert_eq!(find_range(101, -50.0, 50.0, -40.5), [-40.5, infinity]);
        assert_eq!(find_range(101, -50.0, 50.0, -41.5), [-infinity, infinity]);
    }
}
