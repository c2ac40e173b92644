//! Means and covariances accumulated over blocks of rows, and the whitening transform.

use std::ops::Range;

use faer::Accum;

use crate::{Matrix, Result, Runtime, linalg, simd};

/// A column is linearly dependent when its residual variance, given the others, is below this
/// fraction of its variance. Rounding errors in the scatter matrix, and in single-precision input
/// data, stay below it.
const RANK_TOLERANCE: f64 = 1e-11;

/// Sums and sums of products. Center the data approximately first, to avoid cancellation.
#[derive(Clone, Debug)]
pub struct Moments {
    count: usize,
    sums: Vec<f64>,
    /// The lower triangle.
    products: Matrix,
}

impl Moments {
    /// The moments of no rows.
    pub fn new(variable_count: usize) -> Self {
        Self {
            count: 0,
            sums: vec![0.0; variable_count],
            products: Matrix::zeros(variable_count, variable_count),
        }
    }

    /// The moments of a block with one variable in each row.
    pub fn from_block(block: &Matrix) -> Self {
        let mut moments = Self::new(block.row_count());
        moments.add_block(block);
        moments
    }

    /// The moments of `row_count` rows. `read_block` returns a range of them, with one variable in
    /// each row.
    pub fn from_blocks(
        row_count: usize,
        variable_count: usize,
        read_block: impl Fn(Range<usize>) -> Matrix + Sync,
        runtime: &Runtime,
    ) -> Result<Self> {
        // Large chunks keep the per-chunk product matrices small relative to the data.
        let chunk_size = (row_count / 64).max(32 * variable_count).max(2048).next_multiple_of(256);
        let parts =
            runtime.map_ranges(row_count, chunk_size, 2.0 * variable_count as f64, |range| {
                let mut moments = Self::new(variable_count);
                for start in range.clone().step_by(256) {
                    runtime.check_cancellation()?;
                    moments.add_block(&read_block(start..range.end.min(start + 256)));
                }
                Ok(moments)
            })?;
        let mut total = Self::new(variable_count);
        for part in parts {
            total.count += part.count;
            simd::add_scaled(&mut total.sums, 1.0, &part.sums);
            simd::add_scaled(total.products.as_mut_slice(), 1.0, part.products.as_slice());
        }
        Ok(total)
    }

    /// Accumulates a block with one variable in each row.
    pub fn add_block(&mut self, block: &Matrix) {
        if block.column_count() == 0 {
            return;
        }
        self.count += block.column_count();
        self.sums.iter_mut().zip(block.iter_rows()).for_each(|(sum, row)| *sum += simd::sum(row));
        linalg::accumulate_lower_gram(self.products.view_mut(), Accum::Add, block.view());
    }

    /// The number of rows.
    pub fn row_count(&self) -> usize {
        self.count
    }

    /// The mean.
    pub fn mean(&self) -> Vec<f64> {
        self.sums.iter().map(|sum| sum / self.count as f64).collect()
    }

    /// The covariance, with the count as its divisor.
    pub fn covariance(&self) -> Matrix {
        let mean = self.mean();
        Matrix::from_fn(mean.len(), mean.len(), |i, j| {
            self.products[(i.max(j), i.min(j))] / self.count as f64 - mean[i] * mean[j]
        })
    }
}

/// Rows `W` with `W * scatter * Wᵀ = I`, as many as the numerical rank.
///
/// This is Gram-Schmidt on the variables in the given order, so it does not depend on their
/// scales. A variable that is constant, not listed, or determined by earlier ones gets weight zero.
pub fn compute_whitening_matrix(
    scatter: &Matrix,
    order: impl IntoIterator<Item = usize>,
    runtime: &Runtime,
) -> Result<Matrix> {
    let size = scatter.row_count();
    let mut whitener = Matrix::zeros(0, size);
    for variable in order {
        if variable % 8 == 7 {
            runtime.check_cancellation()?;
        }
        let mut row = vec![0.0; size];
        row[variable] = 1.0;
        let mut variance = scatter[(variable, variable)];
        for earlier in whitener.iter_rows() {
            let covariance = simd::dot(earlier, scatter.row(variable));
            simd::add_scaled(&mut row, -covariance, earlier);
            variance -= covariance * covariance;
        }
        if variance > RANK_TOLERANCE * scatter[(variable, variable)].abs() {
            let factor = variance.sqrt().recip();
            row.iter_mut().for_each(|weight| *weight *= factor);
            whitener.push_row(&row);
        }
    }
    Ok(whitener)
}

/// An affine map `x -> weights * (x - center)`.
#[derive(Clone, Debug)]
pub struct Whitening {
    /// The point that is mapped to the origin.
    pub center: Vec<f64>,
    /// One row for each new coordinate.
    pub weights: Matrix,
}

impl Whitening {
    /// The transform that maps `center` to zero and `scatter` to the identity.
    pub fn new(center: Vec<f64>, scatter: &Matrix, runtime: &Runtime) -> Result<Self> {
        Ok(Self { weights: compute_whitening_matrix(scatter, 0..center.len(), runtime)?, center })
    }

    /// The squared norm of each column of `block` after the transform: its squared Mahalanobis
    /// distance.
    pub fn compute_squared_distances(&self, block: &Matrix) -> Vec<f64> {
        linalg::squared_column_norms(&self.transform_block(block))
    }

    /// Maps a block with one variable in each row.
    pub fn transform_block(&self, block: &Matrix) -> Matrix {
        let mut whitened = linalg::matrix_product(self.weights.view(), block.view());
        for (row, weights) in whitened.iter_rows_mut().zip(self.weights.iter_rows()) {
            let shift = simd::dot(weights, &self.center);
            simd::map_in_place(row, |value| value - shift);
        }
        whitened
    }
}

/// Centers and whitens `points`, which must be near the origin. The result has one row for each
/// dimension of their numerical rank.
pub fn whiten_points(points: &Matrix, runtime: &Runtime) -> Result<Matrix> {
    let moments = Moments::from_block(points);
    Ok(Whitening::new(moments.mean(), &moments.covariance(), runtime)?.transform_block(points))
}

/// The least-squares coefficients of each row of `responses` on `whitened` coordinates.
pub fn regress_on_whitened(responses: &Matrix, whitened: &Matrix) -> Matrix {
    let count = responses.column_count() as f64;
    linalg::matrix_product(responses.view(), whitened.view().transpose()).map(|sum| sum / count)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random;

    #[test]
    fn whitening_reduces_to_the_numerical_rank() {
        let independent = random::sample_normal_matrix(&mut random::create_stream(0, 0), 3, 200);
        let mixing = Matrix::from_rows(
            3,
            [[1.0, 2.0, 0.0], [0.0; 3], [0.0, 1e-6, 0.0], [3.0, 1.0, 0.0], [1.0, 1.0, 1e3]],
        );
        let block = linalg::matrix_product(mixing.view(), independent.view());
        let moments = Moments::from_block(&block);
        let whitening =
            Whitening::new(moments.mean(), &moments.covariance(), &Runtime::serial()).unwrap();
        assert_eq!(whitening.weights.row_count(), 3);
        assert!(whitening.weights.iter_rows().all(|row| row[1] == 0.0 && row[3] == 0.0));
        let after = Moments::from_block(&whitening.transform_block(&block));
        assert!(after.mean().iter().all(|mean| mean.abs() < 1e-12));
        let (actual, expected) = (after.covariance(), Matrix::identity(3));
        assert!(
            actual.as_slice().iter().zip(expected.as_slice()).all(|(a, b)| (a - b).abs() < 1e-12)
        );
    }
}
