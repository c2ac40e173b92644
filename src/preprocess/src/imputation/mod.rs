//! Missing values, imputed from the other values of their row.
//!
//! The model is a mixture of normal distributions with one covariance, fitted by EM. A wide table
//! is cut into blocks of adjacent columns, each with its own model, so cost is linear in its width.

mod em;
mod posterior;

use pp_numeric::{Matrix, Result, Runtime, Table, random, simd};

use crate::column_map::{measure_column, sample_rows};
use posterior::{Conditioner, Posterior};

/// The tuning values of imputation.
pub struct ImputationOptions {
    /// The most columns in one model. Its fit costs rows times the square of this.
    pub max_block_width: usize,
    /// The rows that EM runs on.
    pub sample_size: usize,
    /// A complete table needs a model only for later rows, and gets a cheaper one from this many
    /// rows for each column of a block.
    pub complete_rows_per_column: usize,
    /// Mixture sizes, tried in order while the BIC improves.
    pub component_counts: [usize; 3],
    /// The least weight of a component, in rows. Its mean then reveals no single row.
    pub min_component_rows: f64,
    /// EM steps for each size. Imputations settle long before the likelihood does.
    pub iteration_count: usize,
    /// The attempts at a random draw within the columns' observed ranges.
    pub max_draw_attempts: usize,
}

const OPTIONS: ImputationOptions = ImputationOptions {
    max_block_width: 64,
    sample_size: 2048,
    complete_rows_per_column: 16,
    component_counts: [3, 8, 20],
    min_component_rows: 5.0,
    iteration_count: 8,
    max_draw_attempts: 8,
};

/// A normal mixture with one covariance.
#[derive(Clone, Debug)]
pub struct Mixture {
    /// The weight of each component.
    pub weights: Vec<f64>,
    /// A row for each component.
    pub means: Matrix,
    /// The inverse of the covariance.
    pub precision: Matrix,
}

/// The model of the numeric columns of a table.
#[derive(Clone, Debug)]
pub struct Imputer {
    /// A row for each column: center, scale, least and greatest observed value, and the bounds to
    /// which a value is clipped before others are imputed from it.
    pub columns: Matrix,
    /// The mixtures of consecutive blocks of standardized columns.
    pub blocks: Vec<Mixture>,
}

/// What replaces a missing value.
#[derive(Clone, Copy, Debug)]
pub enum Fill {
    /// Its conditional mean, which is the best prediction.
    Mean,
    /// A draw from its conditional distribution, with this seed. Means would lie on a hyperplane,
    /// which a search for structure would find.
    Draw(u64),
}

impl Imputer {
    /// Fits `table`, in which NaN is missing. Without `use_mixture`, or without any missing value,
    /// each block has a single component.
    pub fn fit(
        table: &Table<'_>,
        has_missing: bool,
        use_mixture: bool,
        runtime: &Runtime,
    ) -> Result<Self> {
        let width = table.column_count();
        let block_width = width.div_ceil(width.div_ceil(OPTIONS.max_block_width).max(1)).max(1);
        let sample_size = match has_missing {
            true => OPTIONS.sample_size,
            false => OPTIONS.complete_rows_per_column * block_width.max(16),
        };
        let mut sample = sample_rows(table, sample_size);
        let mut columns = Matrix::zeros(0, 6);
        for column in 0..width {
            let (mut values, range) = measure_column(table, &sample, column);
            let (low, high) = range.compute_bounds();
            let extent = range.central.1 - range.central.0;
            values.retain(|value| (low..=high).contains(value));
            let [squares] = simd::sum_terms(&values, |x| [((x - range.median) / extent).powi(2)]);
            let deviation = extent * (squares / values.len() as f64).sqrt();
            let scale =
                [deviation, extent].into_iter().find(|size| size.is_normal()).unwrap_or(1.0);
            let (minimum, maximum) = (range.minimum.max(low), range.maximum.min(high));
            columns.push_row(&[range.median, scale, minimum, maximum, low, high]);
            // A value past the bounds counts as missing. Clipping it would break exact relations.
            simd::map_in_place(sample.row_mut(column), |x| match (low..=high).contains(&x) {
                true => (x - range.median) / scale,
                false => f64::NAN,
            });
        }
        let cost = (sample.column_count() * block_width) as f64;
        let blocks = runtime.map_ranges(width, block_width, cost, |range| {
            let block = Matrix::from_rows(sample.column_count(), range.map(|j| sample.row(j)));
            em::fit_mixture(&block, has_missing, use_mixture && has_missing, runtime)
        })?;
        Ok(Self { columns, blocks })
    }

    /// Returns the `incomplete` columns of `table`, one to a row, with their missing values filled.
    pub fn fill_columns(
        &self,
        table: &Table<'_>,
        incomplete: &[usize],
        fill: Fill,
        runtime: &Runtime,
    ) -> Result<Matrix> {
        const CHUNK: usize = 512;
        let conditioners: Vec<_> = self.blocks.iter().map(Conditioner::new).collect();
        let mut filled = Matrix::zeros(incomplete.len(), table.row_count());
        let cost = (10 * CHUNK * table.column_count()) as f64;
        runtime.map_items(filled.strips_mut(CHUNK), cost, |chunk, mut strip| {
            let first_row = chunk * CHUNK;
            let mut rows = table.read_block(first_row..first_row + strip[0].len()).transposed();
            let mut stream = match fill {
                Fill::Mean => None,
                Fill::Draw(seed) => Some(random::create_stream(seed, chunk as u64)),
            };
            let (mut posterior, mut standardized) = (Posterior::default(), Vec::new());
            for (offset, row) in rows.iter_rows_mut().enumerate() {
                let mut start = 0;
                for conditioner in &conditioners {
                    let values = &mut row[start..][..conditioner.width()];
                    if values.iter().any(|value| value.is_nan()) {
                        self.standardize_values(values, start, &mut standardized);
                        conditioner.condition_row(&mut standardized, &mut posterior);
                        self.fill_values(values, start, &mut posterior, stream.as_mut());
                    }
                    start += conditioner.width();
                }
                strip.iter_mut().zip(incomplete).for_each(|(target, &j)| target[offset] = row[j]);
            }
            Ok(())
        })?;
        Ok(filled)
    }

    fn get_column(&self, column: usize) -> [f64; 6] {
        self.columns.as_slice().as_chunks().0[column]
    }

    fn standardize_values(&self, values: &[f64], start: usize, standardized: &mut Vec<f64>) {
        standardized.clear();
        standardized.extend(values.iter().enumerate().map(|(offset, value)| {
            let [center, scale, _, _, low, high] = self.get_column(start + offset);
            (value.clamp(low, high) - center) / scale
        }));
    }

    fn fill_values(
        &self,
        values: &mut [f64],
        start: usize,
        posterior: &mut Posterior,
        mut stream: Option<&mut random::Stream>,
    ) {
        for _ in 0..OPTIONS.max_draw_attempts {
            match &mut stream {
                Some(stream) => posterior.draw_fill(stream),
                None => posterior.average_fill(),
            }
            let mut is_in_range = true;
            for (&offset, fill) in posterior.missing.iter().zip(&posterior.fill) {
                let [center, scale, minimum, maximum, ..] = self.get_column(start + offset);
                let value = center + scale * fill;
                values[offset] = value.max(minimum).min(maximum);
                is_in_range &= values[offset] == value;
            }
            if is_in_range || stream.is_none() {
                return;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use pp_numeric::random::RngExt;

    use super::*;

    /// Returns the imputed and the true values, after a tenth of `truth` is removed.
    fn impute_at_random(truth: &Matrix, use_mixture: bool, fill: Fill) -> (Matrix, Matrix) {
        let stream = &mut random::create_stream(2, 0);
        let observed = Matrix::from_fn(truth.row_count(), truth.column_count(), |j, row| {
            if stream.random_bool(0.1) { f64::NAN } else { truth[(j, row)] }
        });
        let (table, runtime) =
            (Table::from_columns(observed.iter_rows().collect()), Runtime::serial());
        let imputer = Imputer::fit(&table, true, use_mixture, &runtime).unwrap();
        let columns: Vec<usize> = (0..truth.row_count()).collect();
        (imputer.fill_columns(&table, &columns, fill, &runtime).unwrap(), observed)
    }

    fn sample_columns(count: usize) -> Matrix {
        random::sample_normal_matrix(&mut random::create_stream(3, 0), count, 2000)
    }

    #[test]
    fn means_follow_the_regression_and_draws_keep_the_variance() {
        let noise = sample_columns(2);
        let truth = Matrix::from_fn(2, 2000, |j, row| match j {
            0 => noise[(0, row)],
            _ => 0.8 * noise[(0, row)] + 0.6 * noise[(1, row)],
        });
        for (fill, expected) in [(Fill::Mean, 0.0), (Fill::Draw(0), 0.6)] {
            let (filled, observed) = impute_at_random(&truth, true, fill);
            let residuals: Vec<f64> = (0..2000)
                .filter(|&row| observed[(1, row)].is_nan() && !observed[(0, row)].is_nan())
                .map(|row| filled[(1, row)] - 0.8 * truth[(0, row)])
                .collect();
            let deviation = (simd::dot(&residuals, &residuals) / residuals.len() as f64).sqrt();
            assert!((deviation - expected).abs() < 0.07, "{deviation} for {fill:?}");
        }
    }

    #[test]
    fn an_exact_relation_holds_in_the_imputed_rows() {
        let mut truth = sample_columns(3);
        let total: Vec<f64> = (0..2000).map(|row| truth[(0, row)] + truth[(1, row)]).collect();
        truth.push_row(&total);
        let (filled, _) = impute_at_random(&truth, true, Fill::Draw(0));
        let violates =
            |&row: &usize| (filled[(0, row)] + filled[(1, row)] - filled[(3, row)]).abs() > 1e-4;
        assert!((0..2000).filter(violates).count() <= 2);
    }

    #[test]
    fn a_mixture_imputes_a_nonlinear_relation() {
        let noise = sample_columns(2);
        let truth = Matrix::from_fn(2, 2000, |j, row| {
            0.3 * noise[(j, row)] + [[-4.0, 0.0], [0.0, 4.0], [4.0, 0.0]][row % 3][j]
        });
        let compute_error = |use_mixture| {
            let (filled, observed) = impute_at_random(&truth, use_mixture, Fill::Mean);
            let rows = (0..2000).filter(|&row| !observed[(0, row)].is_nan());
            rows.map(|row| (filled[(1, row)] - truth[(1, row)]).powi(2)).sum::<f64>()
        };
        assert!(compute_error(true) < 0.1 * compute_error(false));
    }
}
