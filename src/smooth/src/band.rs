//! Symmetric band matrices and their LDLᵀ factorization.

/// The lower band of a symmetric matrix: entry `(row, column)` for `column <= row <= column + width`.
#[derive(Clone, Debug)]
pub(crate) struct BandMatrix {
    size: usize,
    width: usize,
    values: Vec<f64>,
}

impl BandMatrix {
    pub fn zeros(size: usize, width: usize) -> Self {
        Self { size, width, values: vec![0.0; size * (width + 1)] }
    }

    fn storage_index(&self, row: usize, column: usize) -> usize {
        row.min(column) * (self.width + 1) + row.abs_diff(column)
    }

    fn rows_below(&self, column: usize) -> std::ops::Range<usize> {
        column + 1..self.size.min(column + self.width + 1)
    }

    fn get(&self, row: usize, column: usize) -> f64 {
        self.values[self.storage_index(row, column)]
    }

    /// Adds `value` to an entry, unless it is above the diagonal.
    pub fn add_entry(&mut self, row: usize, column: usize, value: f64) {
        if row >= column {
            let index = self.storage_index(row, column);
            self.values[index] += value;
        }
    }

    /// Adds `v vᵀ`, where `v` has `values` at `indices` and is zero elsewhere.
    pub fn add_outer_product(&mut self, indices: &[usize], values: &[f64]) {
        for (&row, a) in indices.iter().zip(values) {
            indices.iter().zip(values).for_each(|(&column, b)| self.add_entry(row, column, a * b));
        }
    }

    /// The trace of the product with `other`.
    pub fn trace_of_product(&self, other: &Self) -> f64 {
        let band_sum: f64 = self.values.iter().zip(&other.values).map(|(a, b)| a * b).sum();
        2.0 * band_sum - (0..self.size).map(|i| self.get(i, i) * other.get(i, i)).sum::<f64>()
    }

    /// The factorization of `self + multiple * other`, which must be positive definite.
    pub fn factorize_sum(&self, multiple: f64, other: &Self) -> BandFactorization {
        let mut band = self.clone();
        band.values.iter_mut().zip(&other.values).for_each(|(a, b)| *a += multiple * b);
        for column in 0..self.size {
            let diagonal = self.storage_index(column, column);
            let min_pivot = 1e-15 * (self.values[diagonal] + multiple * other.values[diagonal]);
            let pivot = band.values[diagonal].max(min_pivot);
            band.values[diagonal] = pivot;
            for next in self.rows_below(column) {
                let ratio = band.get(next, column) / pivot;
                for row in next..self.rows_below(column).end {
                    band.values[self.storage_index(row, next)] -= ratio * band.get(row, column);
                }
                band.values[self.storage_index(next, column)] = ratio;
            }
        }
        BandFactorization(band)
    }
}

/// An LDLᵀ factorization: D on the diagonal, and the unit lower triangular L below it.
pub(crate) struct BandFactorization(BandMatrix);

impl BandFactorization {
    pub fn solve(&self, right_side: &[f64]) -> Vec<f64> {
        let (band, mut solution) = (&self.0, right_side.to_vec());
        for column in 0..band.size {
            band.rows_below(column)
                .for_each(|row| solution[row] -= band.get(row, column) * solution[column]);
        }
        for column in (0..band.size).rev() {
            let solved_sum: f64 =
                band.rows_below(column).map(|row| band.get(row, column) * solution[row]).sum();
            solution[column] = solution[column] / band.get(column, column) - solved_sum;
        }
        solution
    }

    pub fn log_determinant(&self) -> f64 {
        (0..self.0.size).map(|i| self.0.get(i, i).ln()).sum()
    }

    /// The band of the inverse, by Takahashi's recursion.
    pub fn compute_inverse_band(&self) -> BandMatrix {
        let band = &self.0;
        let mut inverse = BandMatrix::zeros(band.size, band.width);
        for column in (0..band.size).rev() {
            for row in (column..band.rows_below(column).end).rev() {
                let solved_sum: f64 = band
                    .rows_below(column)
                    .map(|k| band.get(k, column) * inverse.get(k, row))
                    .sum();
                let diagonal_term =
                    if row == column { 1.0 / band.get(column, column) } else { 0.0 };
                inverse.values[band.storage_index(row, column)] = diagonal_term - solved_sum;
            }
        }
        inverse
    }
}

#[cfg(test)]
mod tests {
    use pp_numeric::Matrix;
    use pp_numeric::linalg::Cholesky;

    use super::*;

    #[test]
    fn band_factorization_matches_dense_cholesky() {
        let dense = Matrix::from_fn(7, 7, |row, column| match row.abs_diff(column) {
            0 => 6.0 + row as f64,
            1 | 2 => ((row + column) as f64).sin(),
            _ => 0.0,
        });
        let mut band = BandMatrix::zeros(7, 2);
        let entries =
            (0..7).flat_map(|column| (column..7.min(column + 3)).map(move |row| (row, column)));
        entries
            .clone()
            .for_each(|(row, column)| band.add_entry(row, column, dense[(row, column)] / 3.0));
        let (actual, expected) = (band.factorize_sum(2.0, &band), Cholesky::new(&dense).unwrap());

        assert!((actual.log_determinant() - expected.log_determinant()).abs() < 1e-12);
        let right_side = [1.0, -2.0, 0.5, 3.0, 0.0, 4.0, -1.0];
        for (actual, expected) in actual.solve(&right_side).iter().zip(expected.solve(&right_side))
        {
            assert!((actual - expected).abs() < 1e-12);
        }
        let (inverse_band, inverse) = (actual.compute_inverse_band(), expected.inverse());
        for (row, column) in entries {
            assert!((inverse_band.get(row, column) - inverse[(row, column)]).abs() < 1e-12);
        }
    }
}
