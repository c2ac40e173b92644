//! Order statistics by selection, in linear time. Mutable slice arguments are reordered.

use std::ops::RangeInclusive;

/// The factor that makes the median absolute deviation consistent for the normal standard
/// deviation.
pub const MAD_TO_SD: f64 = 1.482_602_218_505_602;

/// The value of the given zero-based rank. Partitions `values` so that smaller values precede it.
pub fn select_rank(values: &mut [f64], rank: usize) -> f64 {
    *values.select_nth_unstable_by(rank, f64::total_cmp).1
}

/// The quantile, interpolated linearly between order statistics as numpy does.
pub fn quantile(values: &mut [f64], probability: f64) -> f64 {
    let fractional_rank = probability * (values.len() - 1) as f64;
    let rank = fractional_rank as usize;
    let lower = select_rank(values, rank);
    match fractional_rank - rank as f64 {
        0.0 => lower,
        fraction => lower + fraction * (crate::simd::min_max(&values[rank + 1..]).0 - lower),
    }
}

/// The median.
pub fn median(values: &mut [f64]) -> f64 {
    quantile(values, 0.5)
}

/// The median and the median absolute deviation from it, with no consistency factor.
/// `values` is left holding the absolute deviations.
pub fn median_and_mad(values: &mut [f64]) -> (f64, f64) {
    estimate_center_and_deviation(values, median)
}

/// The location of `values`, and the location of their absolute deviations from it. With a median
/// as `estimate_location`, these are the median and the MAD. `values` is left holding the
/// absolute deviations.
#[inline]
pub fn estimate_center_and_deviation(
    values: &mut [f64],
    mut estimate_location: impl FnMut(&mut [f64]) -> f64,
) -> (f64, f64) {
    let center = estimate_location(values);
    crate::simd::map_in_place(values, |value| (value - center).abs());
    (center, estimate_location(values))
}

/// The values of the given ranks, stored in `scratch`, with the minimum first and the maximum last.
///
/// A small sample brackets those ranks, and one branchless pass keeps only the values in the
/// bracket. For a narrow range that is three times faster than selection among all values.
pub fn select_rank_range<'a>(
    values: &[f64],
    ranks: RangeInclusive<usize>,
    scratch: &'a mut Vec<f64>,
) -> &'a [f64] {
    let (first, last, count) = (*ranks.start(), *ranks.end(), values.len());
    scratch.resize(count + 1, 0.0);
    let (mut below_count, mut kept_count) = (0, 0);
    if count >= 400 {
        let stride = count.div_ceil((count as f64).powf(0.6) as usize);
        let sample_size = count.div_ceil(stride);
        let sample = &mut scratch[..sample_size];
        sample
            .iter_mut()
            .zip(values.iter().step_by(stride))
            .for_each(|(slot, &value)| *slot = value);
        let margin = (1.2 * (sample_size as f64).sqrt()) as usize;
        let low = (first / stride)
            .checked_sub(margin)
            .map_or(f64::NEG_INFINITY, |rank| select_rank(sample, rank));
        let high = Some(last / stride + margin)
            .filter(|&rank| rank < sample_size)
            .map_or(f64::INFINITY, |rank| select_rank(sample, rank));
        let buffer = &mut scratch[..];
        for &value in values {
            buffer[kept_count] = value;
            kept_count += usize::from((value >= low) & (value <= high));
            below_count += usize::from(value < low);
        }
    }
    if first < below_count || last >= below_count + kept_count {
        scratch[..count].copy_from_slice(values);
        (below_count, kept_count) = (0, count);
    }
    select_rank(&mut scratch[..kept_count], first - below_count);
    let selected = &mut scratch[first - below_count..kept_count];
    match last - first {
        0 => {}
        1 => selected[1] = crate::simd::min_max(&selected[1..]).0,
        width => _ = select_rank(&mut selected[1..], width - 1),
    }
    &selected[..=last - first]
}

/// The median, without reordering `values`.
pub fn median_with_scratch(values: &[f64], scratch: &mut Vec<f64>) -> f64 {
    let middle = select_rank_range(values, (values.len() - 1) / 2..=values.len() / 2, scratch);
    0.5 * middle[0] + 0.5 * middle[middle.len() - 1]
}

/// The indices that sort `values` in ascending order. The sort is stable.
pub fn argsort(values: &[f64]) -> Vec<usize> {
    // Sorting keys packed with their indices reads memory sequentially, unlike an indirect
    // comparison. Adding zero makes -0 equal to 0.
    let key = |value: f64| {
        let bits = (value + 0.0).to_bits();
        bits ^ (((bits as i64 >> 63) as u64) | 1 << 63)
    };
    // The index replaces the low bits of its key. Keys that tie without those bits are sorted
    // again.
    let mask = values.len().next_power_of_two() as u64 - 1;
    let mut keyed: Vec<u64> = (values.iter().enumerate())
        .map(|(index, &value)| (key(value) & !mask) | index as u64)
        .collect();
    keyed.sort_unstable();
    for run in keyed.chunk_by_mut(|a, b| (a ^ b) <= mask).filter(|run| run.len() > 1) {
        let full_key = |&entry: &u64| {
            u128::from(key(values[(entry & mask) as usize])) << 64 | u128::from(entry)
        };
        let mut exact: Vec<u128> = run.iter().map(full_key).collect();
        exact.sort_unstable();
        run.iter_mut().zip(exact).for_each(|(entry, exact)| *entry = exact as u64);
    }
    keyed.into_iter().map(|entry| (entry & mask) as usize).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn compute_median_by_sorting(mut values: Vec<f64>) -> f64 {
        values.sort_by(f64::total_cmp);
        (values[(values.len() - 1) / 2] + values[values.len() / 2]) / 2.0
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(0), ..Default::default() })]

        #[test]
        fn selection_matches_sorting(integers in prop::collection::vec(-20..20i32, 1..700)) {
            let values: Vec<f64> = integers.iter().map(|&value| f64::from(value)).collect();
            let center = compute_median_by_sorting(values.clone());
            let mad = compute_median_by_sorting(values.iter().map(|value| (value - center).abs()).collect());
            prop_assert_eq!(median_and_mad(&mut values.clone()), (center, mad));

            prop_assert_eq!(median_with_scratch(&values, &mut Vec::new()), center);
            let mut sorted = values.clone();
            sorted.sort_by(f64::total_cmp);
            let ranks = values.len() / 5..=values.len() / 2;
            let mut actual = select_rank_range(&values, ranks.clone(), &mut Vec::new()).to_vec();
            prop_assert_eq!((actual[0], actual[actual.len() - 1]), (sorted[*ranks.start()], sorted[*ranks.end()]));
            actual.sort_by(f64::total_cmp);
            prop_assert_eq!(&actual[..], &sorted[ranks]);

            let mut order: Vec<usize> = (0..values.len()).collect();
            order.sort_by_key(|&index| integers[index]);
            prop_assert_eq!(argsort(&values), order);
        }
    }
}
