//! Where the clean part of a sample of distances ends, without a model of their distribution.
//!
//! It ends at a valley of their density, or where a Pareto tail through its quantiles predicts almost
//! no row. Both tests use the logarithm of the distance.

struct ContaminationTuning {
    /// The upper tail probabilities of the two quantiles that the Pareto tail passes through.
    anchor_levels: (f64, f64),
    /// The probability beyond the limit under that tail. It bounds the error of any level.
    limit_level: f64,
    /// A tail continues across a gap of up to this many of its mean gaps...
    max_relative_gap: f64,
    /// ...if this fraction of its lower half is in the lower half of that range. It is 0.59 for Pareto.
    min_near_fraction: f64,
    /// The fewest distances from which the tail is estimated.
    min_count: usize,
    /// The widths of the windows that find a valley, in interquartile ranges.
    window_widths: [f64; 4],
    /// A valley's square-root count is this far below both peaks: nearly four standard errors, since
    /// many windows are tested...
    min_root_count_difference: f64,
    /// ...and its count is below this fraction of theirs.
    max_valley_ratio: f64,
    /// The windows that are tested at each width.
    max_window_count: usize,
    /// The smallest fraction of the rows on either side of a valley between two modes.
    min_mode_fraction: f64,
}

const TUNING: ContaminationTuning = ContaminationTuning {
    anchor_levels: (0.3, 0.1),
    limit_level: 0.001,
    max_relative_gap: 8.0,
    min_near_fraction: 0.3,
    min_count: 8,
    window_widths: [0.125, 0.25, 0.5, 1.0],
    min_root_count_difference: 2.6,
    max_valley_ratio: 0.27,
    max_window_count: 256,
    min_mode_fraction: 0.15,
};

/// The largest clean value among the `sorted` distances, of which at most the fraction
/// `max_contamination` is not clean.
pub fn find_contamination_limit(sorted: &[f64], max_contamination: f64) -> f64 {
    let min_clean_count = ((1.0 - max_contamination) * sorted.len() as f64) as usize + 1;
    if min_clean_count < TUNING.min_count {
        return f64::INFINITY;
    }
    let logarithms: Vec<f64> = sorted.iter().map(|value| value.max(1e-300).ln()).collect();
    let mut clean_count = min_clean_count.min(sorted.len());
    if let Some(valley) = find_valley(&logarithms, clean_count, sorted.len()) {
        return sorted[extend_clean_count(&logarithms[..valley], clean_count) - 1];
    }
    clean_count = extend_clean_count(&logarithms, clean_count);
    sorted[clean_count - 1]
}

/// Whether the density of the `sorted` values has a valley between two large modes, each of more than
/// `min_mode_size` values.
pub fn is_multimodal(sorted: &[f64], min_mode_size: usize) -> bool {
    let margin = min_mode_size.max((TUNING.min_mode_fraction * sorted.len() as f64) as usize) + 1;
    sorted.len() > 2 * margin && find_valley(sorted, margin, sorted.len() - margin).is_some()
}

/// Grows the first `clean_count` of the `sorted` logarithms, until their tail admits no further one.
fn extend_clean_count(sorted: &[f64], mut clean_count: usize) -> usize {
    let (inner_level, outer_level) = TUNING.anchor_levels;
    let factor = (outer_level / TUNING.limit_level).ln() / (inner_level / outer_level).ln();
    loop {
        let get_quantile = |level: f64| sorted[((1.0 - level) * clean_count as f64) as usize];
        let [median, inner, outer] = [0.5, inner_level, outer_level].map(get_quantile);
        // Tied values say nothing about the tail. The second estimate of its scale, from the median,
        // prevents an early stop in a small sample.
        let spacing = (outer - inner).max(0.68 * (outer - median));
        let limit = outer + factor * spacing;
        let count = sorted.partition_point(|&value| value <= limit);
        if count > clean_count {
            clean_count = count;
        } else if clean_count < sorted.len()
            && (spacing == 0.0 || is_tail_continued(sorted, clean_count))
        {
            clean_count += 1;
        } else {
            return clean_count;
        }
    }
}

/// Whether the `sorted` values after the first `clean_count` look like a tail that is heavier than the
/// body predicts: they follow without a gap, and their density does not rise toward their median.
fn is_tail_continued(sorted: &[f64], clean_count: usize) -> bool {
    let (start, remaining) = (sorted[clean_count - 1], &sorted[clean_count..]);
    let half_count = remaining.len() / 2;
    let range = remaining[half_count] - start;
    let near_count = remaining.partition_point(|&value| value <= start + 0.5 * range);
    remaining[0] - start <= TUNING.max_relative_gap * range / (half_count + 1) as f64
        && half_count >= TUNING.min_count / 2
        && near_count as f64 >= TUNING.min_near_fraction * half_count as f64
}

/// The number of `sorted` values below the first significant valley of their density, if that number
/// is from `min_count` to `max_count`.
fn find_valley(sorted: &[f64], min_count: usize, max_count: usize) -> Option<usize> {
    let count_below = |limit: f64| sorted.partition_point(|&value| value < limit);
    // The quartiles of the values that are known to precede the valley, or of the lower half.
    let known_count = min_count.max(sorted.len() / 2);
    let unit = 2.0 * (sorted[3 * known_count / 4] - sorted[known_count / 4]);
    // A window narrower than the step of a lattice would find a valley between any two values.
    let tie_step = (sorted.chunk_by(|left, right| left == right).collect::<Vec<_>>().windows(2))
        .filter(|runs| runs[0].len().min(runs[1].len()) > 2)
        .map(|runs| runs[1][0] - runs[0][0])
        .fold(0.0, f64::max);
    let widths = TUNING.window_widths.map(|width| (width * unit).max(2.0 * tie_step));
    let find_at_width = |width: f64| {
        let start = sorted[known_count.min(min_count) / 2];
        let centers = (0..TUNING.max_window_count).map(|index| start + 0.25 * width * index as f64);
        let windows: Vec<(usize, f64)> = centers
            .take_while(|&center| center <= sorted[sorted.len() - 1])
            .map(|center| {
                let count = count_below(center + 0.5 * width) - count_below(center - 0.5 * width);
                (count_below(center), count as f64)
            })
            .collect();
        let find_peak = |windows: &[(usize, f64)]| windows.iter().map(|w| w.1).fold(0.0, f64::max);
        let is_valley = |&index: &usize| {
            let (preceding_count, count) = windows[index];
            let peak = find_peak(&windows[..index]).min(find_peak(&windows[index..]));
            (min_count..=max_count).contains(&preceding_count)
                && count < TUNING.max_valley_ratio * peak
                && (peak + 1.0).sqrt() - (count + 1.0).sqrt() > TUNING.min_root_count_difference
        };
        let first = (0..windows.len()).find(is_valley)?;
        let valley = (first..windows.len()).take_while(is_valley);
        valley.min_by(|&i, &j| windows[i].1.total_cmp(&windows[j].1)).map(|index| windows[index].0)
    };
    widths.into_iter().filter(|&width| width > 0.0).filter_map(find_at_width).min()
}

#[cfg(test)]
mod tests {
    use pp_numeric::{linalg, simd};

    use super::*;
    use crate::test_support::sample_normal_points;

    fn count_clean(mut distances: Vec<f64>) -> usize {
        distances.sort_unstable_by(f64::total_cmp);
        let limit = find_contamination_limit(&distances, 0.5);
        distances.partition_point(|&distance| distance <= limit)
    }

    #[test]
    fn a_long_tail_is_clean_and_a_shifted_fifth_is_not() {
        let mut points = sample_normal_points(10, 2000);
        assert!(count_clean(linalg::column_norms(&points.map(f64::exp))) >= 1995);
        simd::map_in_place(&mut points.row_mut(0)[..400], |value| value + 6.0);
        let clean_count = count_clean(linalg::column_norms(&points));
        assert!((1580..1630).contains(&clean_count), "{clean_count} clean rows");
    }

    #[test]
    fn two_normals_are_multimodal_only_if_separated() {
        for (shift, expected) in [(2.0, false), (5.0, true)] {
            let mut values = sample_normal_points(1, 1000).into_vec();
            values[..400].iter_mut().for_each(|value| *value += shift);
            values.sort_unstable_by(f64::total_cmp);
            assert_eq!(is_multimodal(&values, 0), expected);
        }
    }
}
