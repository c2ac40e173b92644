//! A Cholesky factorization that grows by one column at a time, so that one pass gives the ridge
//! regression on every prefix of the columns.

#[derive(Default)]
pub struct IncrementalCholesky {
    /// The packed rows of the lower factor, with reciprocals on the diagonal.
    factor: Vec<f64>,
    /// The right-hand side after forward substitution.
    forward_solution: Vec<f64>,
}

impl IncrementalCholesky {
    pub fn with_capacity(column_count: usize) -> Self {
        Self {
            factor: Vec::with_capacity(column_count * (column_count + 1) / 2),
            forward_solution: Vec::with_capacity(column_count),
        }
    }

    /// Adds a column, given its inner `products` with the earlier columns and itself, its inner
    /// product `right_side` with the values, and its prior `precision`. Returns the decrease in the
    /// penalized sum of squares, and the ratio of the posterior precision to the prior precision.
    pub fn push_column(&mut self, products: &[f64], right_side: f64, precision: f64) -> (f64, f64) {
        let (size, start) = (self.forward_solution.len(), self.factor.len());
        self.factor.extend_from_slice(&products[..=size]);
        let (earlier_rows, row) = self.factor.split_at_mut(start);
        for column in 0..size {
            let other = get_packed_row(earlier_rows, column);
            row[column] = (row[column] - dot_prefix(&row[..column], other)) * other[column];
        }
        // The last term exceeds the rounding error of a linearly dependent column.
        let pivot = (row[size] - dot_prefix(&row[..size], row)).max(0.0)
            + precision
            + 1e-11 * row[size].abs();
        row[size] = pivot.sqrt().recip();
        let solution = (right_side - dot_prefix(&self.forward_solution, row)) * row[size];
        self.forward_solution.push(solution);
        (solution * solution, pivot / precision)
    }

    /// Solves for the coefficients of the first `column_count` columns.
    pub fn solve_prefix(&self, column_count: usize) -> Vec<f64> {
        let mut solution = self.forward_solution[..column_count].to_vec();
        for column in (0..column_count).rev() {
            let row = get_packed_row(&self.factor, column);
            let coefficient = solution[column] * row[column];
            solution.iter_mut().zip(row).for_each(|(value, entry)| *value -= entry * coefficient);
            solution[column] = coefficient;
        }
        solution
    }
}

/// Returns one row of a lower triangle that is stored row by row.
#[inline]
pub fn get_packed_row(triangle: &[f64], row: usize) -> &[f64] {
    &triangle[row * (row + 1) / 2..][..=row]
}

/// The inner product of `left` and a prefix of `right`. They are too short for SIMD dispatch.
#[inline]
pub fn dot_prefix(left: &[f64], right: &[f64]) -> f64 {
    let (pairs, remainder) = left.as_chunks::<2>();
    let sums = (pairs.iter().zip(right.as_chunks::<2>().0)).fold([0.0; 2], |sum, (left, right)| {
        [sum[0] + left[0] * right[0], sum[1] + left[1] * right[1]]
    });
    sums[0] + sums[1] + remainder.first().map_or(0.0, |last| last * right[left.len() - 1])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_prefix_solves_its_ridge_regression() {
        // With unit precisions the system is [[4, 2], [2, 3]] x = [8, 8].
        let mut cholesky = IncrementalCholesky::default();
        let (first_decrease, _) = cholesky.push_column(&[3.0], 8.0, 1.0);
        let (second_decrease, _) = cholesky.push_column(&[2.0, 2.0], 8.0, 1.0);
        let actual = [
            cholesky.solve_prefix(1),
            cholesky.solve_prefix(2),
            vec![first_decrease, second_decrease],
        ];
        for (actual, expected) in actual.concat().iter().zip([2.0, 1.0, 2.0, 16.0, 8.0]) {
            assert!((actual - expected).abs() < 1e-8, "{actual} differs from {expected}");
        }
    }
}
