//! The low-dimensional coordinates in which a mixture is fitted.

use pp_numeric::{Matrix, Result, Runtime, linalg, random, simd};

use super::options::MIXTURE_OPTIONS;
use super::ties::Levels;
use crate::moments::compute_mean_and_variance;

/// Up to this many columns, a full eigendecomposition is faster than subspace iteration.
const MAX_EXACT_COLUMN_COUNT: usize = 128;
const SUBSPACE_ITERATION_COUNT: usize = 4;
/// A variance below this, on standardized columns, is rounding error.
const MIN_VARIANCE: f64 = 1e-8;

/// The principal components of the standardized columns of a sample.
pub struct Coordinates {
    /// The mean of each column.
    pub center: Vec<f64>,
    /// A row for each coordinate, in the table's units.
    pub weights: Matrix,
    /// The sample in these coordinates, with one coordinate in each row.
    pub points: Matrix,
    /// The matrix that is added to the covariance of every component.
    pub covariance_floor: Matrix,
}

impl Coordinates {
    /// `block` has one column of the table in each row, and `labels` the cluster of each of its
    /// points, if known. The coordinates also span `directions`, which are in the table's units.
    pub fn new(
        mut block: Matrix,
        labels: Option<&[usize]>,
        directions: &[&[f64]],
        runtime: &Runtime,
    ) -> Result<Self> {
        let (mut center, mut scales, mut floors) = (Vec::new(), Vec::new(), Vec::new());
        for values in block.iter_rows_mut() {
            runtime.check_cancellation()?;
            let tie_probability = Levels::new(values.to_vec()).tie_probability;
            let (mean, deviation) = standardize_column(values);
            center.push(mean);
            scales.push(deviation);
            floors.push(compute_variance_floor(values, labels, tie_probability));
        }
        let (_, mut axes) = compute_leading_axes(&block, MIXTURE_OPTIONS.max_dimension, runtime)?;
        let is_truncated = axes.row_count() == MIXTURE_OPTIONS.max_dimension;
        for direction in directions.iter().take(MIXTURE_OPTIONS.max_dimension) {
            let mut axis = Vec::from_iter(direction.iter().zip(&scales).map(|(a, b)| a * b));
            linalg::normalize(&mut axis);
            linalg::remove_projections(&mut axis, axes.iter_rows());
            if is_truncated && linalg::normalize(&mut axis) > 1e-3 {
                axes.push_row(&axis);
            }
        }
        let (dimension, column_count) = (axes.row_count(), axes.column_count());
        let scaled_axes = Matrix::from_fn(dimension, column_count, |axis, column| {
            axes[(axis, column)] * floors[column]
        });
        Ok(Self {
            center,
            weights: Matrix::from_fn(dimension, column_count, |axis, column| {
                if scales[column] > 0.0 { axes[(axis, column)] / scales[column] } else { 0.0 }
            }),
            points: linalg::matrix_product(axes.view(), block.view()),
            covariance_floor: linalg::matrix_product(scaled_axes.view(), axes.view().transpose()),
        })
    }
}

/// Standardizes `values` without overflow, and returns their mean and standard deviation.
pub fn standardize_column(values: &mut [f64]) -> (f64, f64) {
    let (low, high) = simd::min_max(values);
    let (midpoint, half_range) = (0.5 * low + 0.5 * high, 0.5 * high - 0.5 * low);
    if half_range < f64::MIN_POSITIVE {
        values.fill(0.0);
        return (low, 0.0);
    }
    simd::map_in_place(values, |value| (value - midpoint) / half_range);
    let (mean, variance) = compute_mean_and_variance(values);
    let deviation = variance.sqrt();
    simd::map_in_place(values, |value| (value - mean) / deviation);
    (midpoint + half_range * mean, half_range * deviation)
}

/// Returns the variance that every component adds to a standardized column.
///
/// A component that holds one tied value has an unbounded likelihood. With a floor of 1/3, a
/// balanced flag gains as much likelihood from a split as its labels cost. Components would also
/// drift to fit the tail of a skewed column, so one that `labels` do not explain adds its squared
/// skewness.
fn compute_variance_floor(values: &[f64], labels: Option<&[usize]>, tie_probability: f64) -> f64 {
    let explained = labels.map(|labels| compute_explained_variance(values, labels));
    let nuisance_weight = explained.map_or(0.0, |explained| {
        (1.0 - explained / MIXTURE_OPTIONS.max_nuisance_fraction).max(0.0)
    });
    let skewness = simd::sum_terms(values, |value| [value.powi(3)])[0] / values.len() as f64;
    let within_variance = (1.0 - explained.unwrap_or(0.0)).max(0.0);
    let tie_odds = (tie_probability / (1.0 - tie_probability)).min(MIXTURE_OPTIONS.max_tie_odds);
    MIN_VARIANCE
        + nuisance_weight * skewness * skewness
        + MIXTURE_OPTIONS.ridge * within_variance
        + MIXTURE_OPTIONS.tie_floor
            * tie_odds
            * (tie_probability / MIXTURE_OPTIONS.full_tie_probability).min(1.0)
}

/// Returns the variance of the cluster means of a centered column.
fn compute_explained_variance(values: &[f64], labels: &[usize]) -> f64 {
    let mut totals = vec![(0.0, 0.0); labels.iter().max().map_or(0, |label| label + 1)];
    for (&label, value) in labels.iter().zip(values) {
        totals[label] = (totals[label].0 + value, totals[label].1 + 1.0);
    }
    let between_sum: f64 =
        totals.iter().map(|(sum, count)| sum * sum / f64::max(*count, 1.0)).sum();
    between_sum / values.len() as f64
}

/// Returns up to `max_count` principal axes of the centered `block`, with their variances.
pub fn compute_leading_axes(
    block: &Matrix,
    max_count: usize,
    runtime: &Runtime,
) -> Result<(Vec<f64>, Matrix)> {
    let column_count = block.row_count();
    let mut basis = None;
    if column_count > MAX_EXACT_COLUMN_COUNT {
        let generator = &mut random::create_stream(0, 0);
        let mut frame = random::sample_frame(generator, 2 * max_count, column_count);
        for _ in 0..SUBSPACE_ITERATION_COUNT {
            runtime.check_cancellation()?;
            let scores = linalg::matrix_product(frame.view(), block.view());
            frame = linalg::matrix_product(scores.view(), block.view().transpose());
            linalg::orthonormalize(&mut frame);
        }
        basis = Some(frame);
    }
    let reduced = basis.as_ref().map(|basis| linalg::matrix_product(basis.view(), block.view()));
    let moments = pp_numeric::whitening::Moments::from_block(reduced.as_ref().unwrap_or(block));
    let (mut variances, axes) = linalg::compute_symmetric_eigen(&moments.covariance())?;
    variances.truncate(variances.partition_point(|&value| value > MIN_VARIANCE).min(max_count));
    let axes = axes.view().subrows(0, variances.len());
    let axes = match basis {
        Some(basis) => linalg::matrix_product(axes, basis.view()),
        None => Matrix::from_view(axes),
    };
    Ok((variances, axes))
}
