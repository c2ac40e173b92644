//! The scale estimator Qn of Rousseeuw and Croux (1993), in O(n log n).
//!
//! It is the pairwise distance of rank `C(h, 2)`, with `h = n/2 + 1`. One pass over the sorted
//! values counts the pairs within a given distance. These counts narrow a bracket until it contains
//! few enough pairs to enumerate.

use pp_numeric::order;

/// `1 / (√2 Φ⁻¹(5/8))`.
const QN_TO_SD: f64 = 2.219_144_465_985_076;
/// The gradient is averaged over the pairs whose distance is within this fraction of the estimate.
const GRADIENT_WINDOW: f64 = 0.1;

/// Qn, scaled to estimate a normal standard deviation, and its gradient if `gradient` is given.
pub fn estimate_qn(values: &[f64], gradient: Option<&mut [f64]>) -> f64 {
    let indices = order::argsort(values);
    let sorted: Vec<f64> = indices.iter().map(|&index| values[index]).collect();
    let half = values.len() / 2 + 1;
    let distance =
        if half < 2 { 0.0 } else { select_pair_distance(&sorted, half * (half - 1) / 2) };
    if let Some(gradient) = gradient {
        // Each such pair contributes +1 to its upper value and -1 to its lower value. The lower
        // values of one upper value are contiguous, so they are recorded in a difference array.
        let (inner_starts, outer_starts) = (
            iter_window_starts(&sorted, (1.0 - GRADIENT_WINDOW) * distance),
            iter_window_starts(&sorted, (1.0 + GRADIENT_WINDOW) * distance),
        );
        let (mut upper_counts, mut count_differences) =
            (Vec::with_capacity(sorted.len()), vec![0.0; sorted.len()]);
        for (end, start) in inner_starts.zip(outer_starts) {
            upper_counts.push((end - start) as f64);
            count_differences[start] += 1.0;
            count_differences[end] -= 1.0;
        }
        let (weight, mut lower_count) = (QN_TO_SD / upper_counts.iter().sum::<f64>().max(1.0), 0.0);
        for (rank, &index) in indices.iter().enumerate() {
            lower_count += count_differences[rank];
            gradient[index] = weight * (upper_counts[rank] - lower_count);
        }
    }
    QN_TO_SD * distance
}

/// For each value, the index of the first value at most `distance` below it.
fn iter_window_starts(sorted: &[f64], distance: f64) -> impl Iterator<Item = usize> {
    sorted.iter().scan(0, move |first, value| {
        while value - sorted[*first] > distance {
            *first += 1;
        }
        Some(*first)
    })
}

/// The pairwise distance of the given one-based rank.
fn select_pair_distance(sorted: &[f64], rank: usize) -> f64 {
    let count = sorted.len();
    let count_pairs_within = |distance| {
        iter_window_starts(sorted, distance)
            .enumerate()
            .map(|(upper, first)| upper - first)
            .sum::<usize>()
    };
    let (mut low, mut high) =
        ((0.0, count_pairs_within(0.0)), (sorted[count - 1] - sorted[0], count * (count - 1) / 2));
    if low.1 >= rank {
        return 0.0;
    }
    let mut guess = (sorted[3 * count / 4] - sorted[count / 4]) / 3.0;
    for iteration in 0.. {
        if high.1 - low.1 <= 4 * count {
            break;
        }
        if f64::next_up(low.0) >= high.0 {
            return high.0;
        }
        // Periodic bisection of the bit patterns bounds the iteration count for any data.
        if (iteration > 5 && iteration % 2 == 0) || !(low.0 < guess && guess < high.0) {
            guess = f64::from_bits(low.0.to_bits().midpoint(high.0.to_bits()));
        }
        let pair_count = count_pairs_within(guess);
        *(if pair_count < rank { &mut low } else { &mut high }) = (guess, pair_count);
        // The count is roughly proportional to the distance. Overshooting the rank slightly moves
        // both ends of the bracket.
        let target_count =
            if pair_count < rank { rank + count } else { rank.saturating_sub(count) };
        guess = match high.1 < 2 * rank {
            true if low.1 > rank / 2 => {
                low.0
                    + (high.0 - low.0) * (target_count as f64 - low.1 as f64)
                        / (high.1 - low.1) as f64
            }
            _ => guess * (target_count as f64 / pair_count.max(1) as f64).powf(1.1),
        };
    }
    let mut distances = Vec::with_capacity(high.1 - low.1);
    for ((value, end), start) in
        sorted.iter().zip(iter_window_starts(sorted, low.0)).zip(iter_window_starts(sorted, high.0))
    {
        distances.extend(sorted[start..end].iter().map(|lower| value - lower));
    }
    order::select_rank(&mut distances, rank - low.1 - 1)
}

#[cfg(test)]
mod tests {
    use pp_numeric::random;

    use super::*;

    #[test]
    fn qn_matches_enumeration_of_all_pairs() {
        let transforms: [fn(f64) -> f64; 4] =
            [|x| x, f64::round, |x| (20.0 * x).exp(), |x| x.max(0.0)];
        for count in [2, 3, 10, 57, 400] {
            for transform in transforms {
                let values = random::sample_normal_matrix(
                    &mut random::create_stream(0, count as u64),
                    1,
                    count,
                )
                .map(transform)
                .into_vec();
                let mut pairs: Vec<f64> = (0..count)
                    .flat_map(|i| (0..i).map(move |j| (i, j)))
                    .map(|(i, j)| (values[i] - values[j]).abs())
                    .collect();
                pairs.sort_by(f64::total_cmp);
                let half = count / 2 + 1;
                assert_eq!(estimate_qn(&values, None), QN_TO_SD * pairs[half * (half - 1) / 2 - 1]);
            }
        }
    }
}
