//! Maximum-likelihood unimodal regression: isotonic up to a mode, and antitonic after it.

/// Returns the unimodal sequence of maximum likelihood for positive `densities`.
pub fn fit_unimodal(densities: &[f64]) -> Vec<f64> {
    let increasing = fit_isotonic(densities.iter()).prefix_likelihoods;
    let decreasing = fit_isotonic(densities.iter().rev()).prefix_likelihoods;
    let compute_likelihood = |mode: usize| increasing[mode] + decreasing[densities.len() - mode];
    let mode = (0..=densities.len())
        .max_by(|&left, &right| compute_likelihood(left).total_cmp(&compute_likelihood(right)));
    let (left, right) = densities.split_at(mode.unwrap_or(0));
    let (left, right) = (fit_isotonic(left.iter()).blocks, fit_isotonic(right.iter().rev()).blocks);
    (left.iter().chain(right.iter().rev()))
        .flat_map(|block| std::iter::repeat_n(block.sum / block.length as f64, block.length))
        .collect()
}

/// Consecutive values that share one fitted value.
struct Block {
    sum: f64,
    length: usize,
    /// `Σ g ln g` over the fitted values `g`, up to the end of this block.
    cumulative_likelihood: f64,
}

struct IsotonicFit {
    blocks: Vec<Block>,
    /// The log likelihood of the fit to each prefix, starting with the empty one.
    prefix_likelihoods: Vec<f64>,
}

/// Fits a non-decreasing sequence by pooling adjacent violators, in linear time.
fn fit_isotonic<'a>(densities: impl ExactSizeIterator<Item = &'a f64>) -> IsotonicFit {
    let mut blocks: Vec<Block> = Vec::with_capacity(densities.len());
    let mut prefix_likelihoods = Vec::with_capacity(densities.len() + 1);
    prefix_likelihoods.push(0.0);
    for &density in densities {
        let (mut sum, mut length) = (density, 1);
        while let Some(last) =
            blocks.pop_if(|last| last.sum * length as f64 >= sum * last.length as f64)
        {
            (sum, length) = (sum + last.sum, length + last.length);
        }
        let previous_likelihood = blocks.last().map_or(0.0, |last| last.cumulative_likelihood);
        let cumulative_likelihood = previous_likelihood + sum * (sum / length as f64).ln();
        blocks.push(Block { sum, length, cumulative_likelihood });
        prefix_likelihoods.push(cumulative_likelihood);
    }
    IsotonicFit { blocks, prefix_likelihoods }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lower_mode_is_pooled_with_its_valley() {
        assert_eq!(fit_unimodal(&[1.0, 4.0, 2.0, 9.0, 3.0]), [1.0, 3.0, 3.0, 9.0, 3.0]);
        assert_eq!(fit_unimodal(&[3.0, 9.0, 2.0, 4.0, 1.0]), [3.0, 9.0, 3.0, 3.0, 1.0]);
    }

    #[test]
    fn a_unimodal_sequence_is_unchanged() {
        assert_eq!(fit_unimodal(&[1.0, 2.0, 5.0, 2.0]), [1.0, 2.0, 5.0, 2.0]);
    }
}
