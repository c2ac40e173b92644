//! The raw Stahel-Donoho estimates, Huber's (6.4) and (6.5).

use std::ops::Range;

use pp_numeric::faer::Accum;
use pp_numeric::{Matrix, Result, linalg, order, simd};

use crate::cutoffs::compute_chi_square_quantile;
use crate::inliers::InlierRefitter;
use crate::mahalanobis::MahalanobisMetric;
use crate::scaling::BLOCK_ROW_COUNT;

/// The weight of a row as a function of its outlyingness `r` and the cutoff `c`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WeightFunction {
    /// `min(1, (c / r)²)`.
    Huber,
    /// `exp(-(r / c)²)`.
    Gaussian,
    /// One up to the cutoff, then zero.
    Hard,
}

impl WeightFunction {
    /// The weight of each row, with the cutoff at the 95% quantile of normal distances.
    pub(super) fn compute_weights(self, outlyingness: &[f64], rank: usize) -> Vec<f64> {
        // In few rows every outlyingness is inflated, and at least half must keep their weight.
        let median = order::median_with_scratch(outlyingness, &mut Vec::new());
        let cutoff = compute_chi_square_quantile(rank, 0.95).sqrt().max(median);
        let compute_weight = |&value: &f64| match self {
            Self::Huber => (cutoff / value).powi(2).min(1.0),
            Self::Gaussian => (-(value / cutoff).powi(2)).exp(),
            Self::Hard => f64::from(value <= cutoff),
        };
        outlyingness.iter().map(compute_weight).collect()
    }
}

/// The mean under `weights` and the scatter under their squares. The scatter is scaled so that the
/// median distance of `reference` is that of normal data, unless a column has a variance floor.
pub fn fit_weighted_metric(
    rows: &InlierRefitter<'_>,
    weights: &[f64],
    reference: &Matrix,
) -> Result<MahalanobisMetric> {
    let InlierRefitter { row_count, variance_floors, runtime, .. } = *rows;
    let dimension = reference.row_count();
    let partial_sums = runtime.map_ranges(
        row_count,
        (32 * dimension).max(4096),
        3.0 * dimension as f64,
        |range| accumulate_weighted_sums(rows, weights, dimension, range),
    )?;
    let mut center = vec![0.0; dimension];
    let mut products = Matrix::zeros(dimension + 1, dimension + 1);
    let (total_weight, total_squared_weight) = (simd::sum(weights), simd::dot(weights, weights));
    for (sums, gram) in &partial_sums {
        simd::add_scaled(&mut center, total_weight.recip(), sums);
        simd::add_scaled(products.as_mut_slice(), total_squared_weight.recip(), gram.as_slice());
    }
    let scatter = Matrix::from_fn(dimension, dimension, |i, j| {
        products[(i, j)]
            - center[i] * products[(j, dimension)]
            - center[j] * products[(i, dimension)]
            + center[i] * center[j]
    });
    let metric = MahalanobisMetric::new(center, scatter, row_count, variance_floors, runtime)?;
    if variance_floors.iter().any(|&floor| floor > 0.0) {
        return Ok(metric);
    }
    let squares = metric.whitening.compute_squared_distances(reference);
    let factor = order::median_with_scratch(&squares, &mut Vec::new())
        / compute_chi_square_quantile(metric.rank, 0.5);
    metric.scale_scatter(factor, variance_floors, runtime)
}

/// Over the rows `x` in `range` with weights `w`: the sum of `w x`, and the Gram matrix of
/// `(w x, w)`, which holds the sums of `w² x xᵀ` and `w² x`.
fn accumulate_weighted_sums(
    rows: &InlierRefitter<'_>,
    weights: &[f64],
    dimension: usize,
    range: Range<usize>,
) -> Result<(Vec<f64>, Matrix)> {
    let (mut sums, mut gram) = (vec![0.0; dimension], Matrix::zeros(dimension + 1, dimension + 1));
    for start in range.clone().step_by(BLOCK_ROW_COUNT) {
        rows.runtime.check_cancellation()?;
        let block_range = start..range.end.min(start + BLOCK_ROW_COUNT);
        let (block_weights, mut block) =
            (&weights[block_range.clone()], (rows.read_block)(block_range));
        for (column, sum) in block.iter_rows_mut().zip(&mut sums) {
            simd::update_elements(column, block_weights, |value, weight| value * weight);
            *sum += simd::sum(column);
        }
        block.push_row(block_weights);
        linalg::multiply_into(gram.view_mut(), Accum::Add, block.view(), block.view().transpose());
    }
    Ok((sums, gram))
}
