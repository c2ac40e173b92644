//! Points with weights.

use std::ops::Range;

use pp_numeric::whitening::Whitening;
use pp_numeric::{Matrix, Result, Runtime, linalg, order, simd};

use crate::points::{compute_squared_norms, project_points};

/// Points with weights of mean one. `None` means equal weights.
#[derive(Clone, Debug)]
pub struct WeightedSample {
    pub points: Matrix,
    pub weights: Option<Vec<f64>>,
}

impl WeightedSample {
    pub fn new(points: Matrix, mut weights: Option<Vec<f64>>) -> Self {
        if let Some(weights) = &mut weights {
            let mean = simd::sum(weights) / weights.len() as f64;
            simd::map_in_place(weights, |weight| weight / mean);
        }
        Self { points, weights }
    }

    pub fn len(&self) -> usize {
        self.points.column_count()
    }

    pub fn dimension(&self) -> usize {
        self.points.row_count()
    }

    /// Kish's effective sample size.
    pub fn effective_size(&self) -> f64 {
        let count = self.len() as f64;
        self.weights.as_ref().map_or(count, |weights| count * count / simd::dot(weights, weights))
    }

    /// Returns the weighted mean of `values`, which has one value for each point.
    pub fn compute_mean(&self, values: &[f64]) -> f64 {
        compute_weighted_mean(values, self.weights.as_deref())
    }

    /// Multiplies the weights by `exp(log_factors)` and renormalizes them. Returns the logarithm of
    /// the weighted mean of the factors.
    pub fn multiply_weights(&mut self, log_factors: Vec<f64>) -> f64 {
        let max_log_factor = simd::min_max(&log_factors).1;
        let mut factors = log_factors;
        simd::map_in_place(
            &mut factors,
            #[inline(always)]
            move |log_factor| simd::exp(log_factor - max_log_factor),
        );
        let mean_factor = self.compute_mean(&factors);
        let weights = self.weights.get_or_insert_with(|| vec![1.0; factors.len()]);
        simd::update_elements(weights, &factors, move |weight, factor| {
            weight * (factor / mean_factor)
        });
        max_log_factor + mean_factor.ln()
    }

    /// Returns `count` consecutive points from index `start`, wrapping around at the end.
    pub fn select_window(&self, start: usize, count: usize) -> Self {
        let start = start % self.len();
        let end = (start + count).min(self.len());
        let copy_window =
            |values: &[f64]| [&values[start..end], &values[..start + count - end]].concat();
        Self::new(
            Matrix::from_rows(count, self.points.iter_rows().map(copy_window)),
            self.weights.as_deref().map(copy_window),
        )
    }

    /// Returns the points at `indices`.
    pub fn select_points(&self, indices: &[usize]) -> Self {
        let select = |weights: &Vec<f64>| indices.iter().map(|&index| weights[index]).collect();
        Self::new(self.points.select_columns(indices), self.weights.as_ref().map(select))
    }

    /// Returns about `count` points of a shuffled, whitened sample, weighted to represent it. The
    /// points of largest norm are all retained, so that a small distant group is not lost.
    pub fn subsample_center(&self, count: usize) -> Self {
        const TAIL_DIVISOR: usize = 8;
        if self.len() <= count {
            return self.clone();
        }
        let (norms, tail_count) = (compute_squared_norms(&self.points), count / TAIL_DIVISOR);
        let cutoff = order::select_rank(&mut norms.clone(), self.len() - 1 - tail_count);
        let (mut indices, center): (Vec<usize>, Vec<usize>) =
            (0..self.len()).partition(|&point| norms[point] > cutoff);
        let mut log_factors = vec![0.0; indices.len()];
        let center_count = count - indices.len();
        log_factors.resize(count, (center.len() as f64 / center_count as f64).ln());
        indices.extend(&center[..center_count]);
        let mut subsample = self.select_points(&indices);
        subsample.multiply_weights(log_factors);
        subsample
    }

    /// Returns the one-dimensional sample of projections on `direction`.
    pub fn project_onto(&self, direction: &[f64]) -> Self {
        let points = Matrix::from_vec(1, self.len(), project_points(&self.points, direction));
        Self { points, weights: self.weights.clone() }
    }

    /// Returns the weighted mean and covariance.
    pub fn compute_moments(&self, runtime: &Runtime) -> Result<(Vec<f64>, Matrix)> {
        compute_weighted_moments(&self.points, self.weights.as_deref(), runtime)
    }

    /// Returns the whitening by the weighted moments.
    pub fn fit_whitening(&self, runtime: &Runtime) -> Result<Whitening> {
        /// Added to the diagonal, so that the whitening keeps every dimension.
        const RIDGE: f64 = 1e-9;
        let (mean, mut covariance) = self.compute_moments(runtime)?;
        for axis in 0..mean.len() {
            covariance[(axis, axis)] += RIDGE * (1.0 + covariance[(axis, axis)]);
        }
        Whitening::new(mean, &covariance, runtime)
    }

    /// Returns the sample after an affine map.
    pub fn transform_points(&self, map: &Whitening, runtime: &Runtime) -> Result<Self> {
        const STRIP_WIDTH: usize = 2048;
        let mut points = Matrix::zeros(map.weights.row_count(), self.len());
        let strip_cost = (STRIP_WIDTH * self.dimension()) as f64;
        runtime.map_items(points.strips_mut(STRIP_WIDTH), strip_cost, |strip_index, strip| {
            let start = strip_index * STRIP_WIDTH;
            let block =
                map.transform_block(&self.points.column_range(start..start + strip[0].len()));
            for (target, source) in strip.into_iter().zip(block.iter_rows()) {
                target.copy_from_slice(source);
            }
            Ok(())
        })?;
        Ok(Self { points, weights: self.weights.clone() })
    }
}

/// Returns the mean and the covariance of `points`, under any `weights` of mean one.
pub fn compute_weighted_moments(
    points: &Matrix,
    weights: Option<&[f64]>,
    runtime: &Runtime,
) -> Result<(Vec<f64>, Matrix)> {
    const BLOCK_SIZE: usize = 4096;
    let (dimension, count) = (points.row_count(), points.column_count());
    let mean: Vec<f64> =
        points.iter_rows().map(|coordinates| compute_weighted_mean(coordinates, weights)).collect();
    let inverse_count = (count as f64).recip();
    let compute_partial_covariance = |range: Range<usize>| {
        let mut block = points.column_range(range.clone());
        let mut root_weights = weights
            .map_or_else(|| vec![1.0; range.len()], |weights| weights[range.clone()].to_vec());
        simd::map_in_place(&mut root_weights, |weight| (inverse_count * weight).sqrt());
        for (coordinates, &center) in block.iter_rows_mut().zip(&mean) {
            simd::update_elements(coordinates, &root_weights, move |value, root_weight| {
                (value - center) * root_weight
            });
        }
        Ok(linalg::matrix_product(block.view(), block.view().transpose()))
    };
    let mut covariance = Matrix::zeros(dimension, dimension);
    let point_cost = 2.0 * dimension as f64;
    for partial in runtime.map_ranges(count, BLOCK_SIZE, point_cost, compute_partial_covariance)? {
        simd::add_scaled(covariance.as_mut_slice(), 1.0, partial.as_slice());
    }
    Ok((mean, covariance))
}

fn compute_weighted_mean(values: &[f64], weights: Option<&[f64]>) -> f64 {
    weights.map_or_else(|| simd::sum(values), |weights| simd::dot(weights, values))
        / values.len() as f64
}

/// Returns a sample of dimension zero, for computations on weights alone.
pub fn create_weights_only(count: usize, weights: Option<Vec<f64>>) -> WeightedSample {
    WeightedSample::new(Matrix::zeros(0, count), weights)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn weighted_statistics_match_closed_forms() {
        let points = Matrix::from_vec(1, 3, vec![0.0, 1.0, 4.0]);
        let mut sample = WeightedSample::new(points, None);
        let log_mean = sample.multiply_weights([2.0_f64, 1.0, 1.0].map(f64::ln).to_vec());
        let (mean, covariance) = sample.compute_moments(&Runtime::serial()).unwrap();
        assert!((log_mean - (4.0_f64 / 3.0).ln()).abs() < 1e-12);
        assert!((sample.effective_size() - 16.0 / 6.0).abs() < 1e-12);
        assert!((mean[0] - 1.25).abs() < 1e-12);
        assert!((covariance[(0, 0)] - (4.25 - 1.25 * 1.25)).abs() < 1e-12);
        assert_eq!(sample.select_window(5, 2).points.as_slice(), [4.0, 0.0]);
    }
}
