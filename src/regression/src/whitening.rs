//! Regularized symmetric whitening of the standardized columns.

use pp_numeric::faer::Accum;
use pp_numeric::{Matrix, Result, Runtime, linalg, simd};

use crate::loss::Loss;
use crate::sample::{Sample, Subset, split_into_chunks};

/// The rows transformed by one task.
const CHUNK_LEN: usize = 1024;

struct WhiteningOptions {
    /// Whitening need not be exact, so the covariance uses this many rows,
    sample_len: usize,
    /// or this many for each column if that is more.
    rows_per_column: usize,
    /// A class label carries less information than a number: this many count as one row.
    labels_per_row: f64,
    /// The bounds on ε, which is (columns / rows)², so that it vanishes for long tables.
    ridge_bounds: (f64, f64),
}

const OPTIONS: WhiteningOptions = WhiteningOptions {
    sample_len: 20_000,
    rows_per_column: 50,
    labels_per_row: 5.0,
    ridge_bounds: (1e-8, 4.0),
};

/// The linear map between the standardized columns and the whitened ones that the engines use.
///
/// It is (C + εI)^-½ for the covariance C, so a direction of negligible variance is not amplified,
/// and whitened column j stays close to column j.
#[derive(Clone, Debug, Default)]
pub struct Whitening {
    /// Maps a whitened direction to the standardized columns. Symmetric.
    pub to_standardized: Matrix,
    /// Its inverse: row j is the whitened direction that projects on column j alone.
    pub column_axes: Matrix,
}

/// The weighted sum of outer products of the rows, and their total weight.
fn compute_scatter(subset: Subset<'_>, runtime: &Runtime) -> Result<(Matrix, f64)> {
    let column_count = subset.column_count();
    let (mut scatter, mut total_weight) = (Matrix::zeros(column_count, column_count), 0.0);
    for block in subset.split_blocks() {
        runtime.check_cancellation()?;
        let mut weighted =
            Matrix::from_rows(block.len(), (0..column_count).map(|j| block.column(j)));
        for column in weighted.iter_rows_mut() {
            simd::update_elements(column, block.weights(), |value, weight| value * weight);
        }
        linalg::multiply_into(
            scatter.view_mut(),
            Accum::Add,
            weighted.view(),
            block.x().transpose(),
        );
        total_weight += simd::sum(block.weights());
    }
    Ok((scatter, total_weight))
}

impl Whitening {
    /// Estimates the map, and whitens the columns of `sample` in place.
    pub fn whiten_sample(sample: &mut Sample, loss: Loss, runtime: &Runtime) -> Result<Self> {
        if sample.column_count() == 0 {
            return Ok(Self::default());
        }
        let whitening = Self::from_sample(sample, loss, runtime)?;
        let cost = (CHUNK_LEN.min(sample.row_count()) * sample.column_count()) as f64;
        runtime.map_items(split_into_chunks(&mut sample.x, CHUNK_LEN), cost, |_, chunk| {
            let block = Matrix::from_rows(chunk[0].len(), &chunk);
            let whitened = linalg::matrix_product(whitening.to_standardized.view(), block.view());
            for (target, column) in chunk.into_iter().zip(whitened.iter_rows()) {
                target.copy_from_slice(column);
            }
            Ok(())
        })?;
        Ok(whitening)
    }

    fn from_sample(sample: &Sample, loss: Loss, runtime: &Runtime) -> Result<Self> {
        let column_count = sample.column_count();
        // The rows are shuffled, so the leading ones are a random sample.
        let sample_len = OPTIONS.sample_len.max(OPTIONS.rows_per_column * column_count);
        let (scatter, total_weight) =
            compute_scatter(sample.all_rows().take_first(sample_len), runtime)?;
        let (mut variances, vectors) = linalg::compute_symmetric_eigen(&scatter)?;
        let effective_row_count = simd::sum(&sample.weights)
            / if loss == Loss::Logistic { OPTIONS.labels_per_row } else { 1.0 };
        let (min_ridge, max_ridge) = OPTIONS.ridge_bounds;
        let ridge = (column_count as f64 / effective_row_count).powi(2).clamp(min_ridge, max_ridge);
        variances
            .iter_mut()
            .for_each(|variance| *variance = variance.max(0.0) / total_weight + ridge);
        let compute_power = |exponent: f64| {
            let factors: Vec<f64> =
                variances.iter().map(|variance| variance.powf(exponent)).collect();
            let scaled =
                Matrix::from_fn(column_count, column_count, |i, j| vectors[(i, j)] * factors[i]);
            linalg::matrix_product(vectors.view().transpose(), scaled.view())
        };
        Ok(Self { to_standardized: compute_power(-0.5), column_axes: compute_power(0.5) })
    }

    /// The entries of a whitened `direction` on the standardized columns.
    pub fn map_to_columns(&self, direction: &[f64]) -> Vec<f64> {
        self.to_standardized.iter_rows().map(|row| simd::dot(row, direction)).collect()
    }
}
