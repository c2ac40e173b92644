//! Serial dense linear algebra. Wrapping faer here compiles its generics once.

use faer::linalg::matmul::{matmul, triangular};
use faer::linalg::solvers::Solve;
use faer::{Accum, MatMut, MatRef, Par, Side};

use crate::{Error, Matrix, Result, simd};

/// `left * right`.
pub fn matrix_product(left: MatRef<'_, f64>, right: MatRef<'_, f64>) -> Matrix {
    let mut result = Matrix::zeros(left.nrows(), right.ncols());
    multiply_into(result.view_mut(), Accum::Replace, left, right);
    result
}

/// Writes or adds `left * right` to `target`.
pub fn multiply_into(
    target: MatMut<'_, f64>,
    accumulation: Accum,
    left: MatRef<'_, f64>,
    right: MatRef<'_, f64>,
) {
    matmul(target, accumulation, left, right, 1.0, Par::Seq);
}

/// [`multiply_into`] in single precision, for screening.
pub fn multiply_into_f32(
    target: MatMut<'_, f32>,
    accumulation: Accum,
    left: MatRef<'_, f32>,
    right: MatRef<'_, f32>,
) {
    matmul(target, accumulation, left, right, 1.0, Par::Seq);
}

/// Writes or adds `rows * rowsᵀ` to the lower triangle of `target`, at half the cost of a product.
pub fn accumulate_lower_gram<T: faer::traits::ComplexField>(
    target: MatMut<'_, T>,
    accumulation: Accum,
    rows: MatRef<'_, T>,
) {
    use triangular::BlockStructure::{Rectangular as Whole, TriangularLower as Lower};
    let one = faer::traits::math_utils::one();
    triangular::matmul(
        target,
        Lower,
        accumulation,
        rows,
        Whole,
        rows.transpose(),
        Whole,
        one,
        Par::Seq,
    );
}

/// The eigenvalues of a symmetric matrix, largest first, and its eigenvectors as rows. Only the
/// lower triangle is read.
pub fn compute_symmetric_eigen(matrix: &Matrix) -> Result<(Vec<f64>, Matrix)> {
    let size = matrix.row_count();
    let eigen = (matrix.view().self_adjoint_eigen(Side::Lower))
        .map_err(|_| Error::Numerical("an eigendecomposition"))?;
    let values = (0..size).rev().map(|i| eigen.S()[i]).collect();
    Ok((values, Matrix::from_fn(size, size, |row, column| eigen.U()[(column, size - 1 - row)])))
}

/// The Cholesky factorization of a positive definite matrix.
pub struct Cholesky(faer::linalg::solvers::Llt<f64>);

impl Cholesky {
    /// Factorizes `matrix`, of which only the lower triangle is read.
    pub fn new(matrix: &Matrix) -> Result<Self> {
        (matrix.view().llt(Side::Lower))
            .map(Self)
            .map_err(|_| Error::Numerical("a Cholesky factorization"))
    }

    /// The solution of `matrix * x = right`.
    pub fn solve(&self, right: &[f64]) -> Vec<f64> {
        let mut solution = right.to_vec();
        self.0.solve_in_place(MatMut::from_column_major_slice_mut(&mut solution, right.len(), 1));
        solution
    }

    /// The inverse of the matrix.
    pub fn inverse(&self) -> Matrix {
        use faer::linalg::solvers::DenseSolveCore;
        Matrix::from_view(self.0.inverse().as_ref())
    }

    /// The logarithm of the matrix's determinant.
    pub fn log_determinant(&self) -> f64 {
        let factor = self.0.L();
        (0..factor.nrows()).map(|i| 2.0 * factor[(i, i)].ln()).sum()
    }
}

/// Scales `vector` to unit norm, unless it is zero, and returns its original norm.
pub fn normalize(vector: &mut [f64]) -> f64 {
    let norm = simd::dot(vector, vector).sqrt();
    if norm > 0.0 {
        simd::map_in_place(vector, move |value| value / norm);
    }
    norm
}

/// The squared Euclidean norm of each column.
pub fn squared_column_norms(matrix: &Matrix) -> Vec<f64> {
    let mut squares = vec![0.0; matrix.column_count()];
    matrix
        .iter_rows()
        .for_each(|row| simd::update_elements(&mut squares, row, |sum, value| sum + value * value));
    squares
}

/// The Euclidean norm of each column.
pub fn column_norms(matrix: &Matrix) -> Vec<f64> {
    let mut squares = squared_column_norms(matrix);
    simd::map_in_place(&mut squares, f64::sqrt);
    squares
}

/// Subtracts from `vector` its projections on the given orthonormal rows.
pub fn remove_projections<'a>(
    vector: &mut [f64],
    orthonormal: impl IntoIterator<Item = &'a [f64]>,
) {
    for row in orthonormal {
        simd::add_scaled(vector, -simd::dot(vector, row), row);
    }
}

/// Orthonormalizes the rows by Gram-Schmidt, which preserves the span of each prefix. A row that is
/// linearly dependent on the preceding rows is replaced by an independent coordinate axis.
pub fn orthonormalize(frame: &mut Matrix) {
    let column_count = frame.column_count();
    assert!(
        frame.row_count() <= column_count,
        "cannot orthonormalize {} rows of length {column_count}",
        frame.row_count()
    );
    for row in 0..frame.row_count() {
        let (previous, rest) = frame.as_mut_slice().split_at_mut(row * column_count);
        let vector = &mut rest[..column_count];
        normalize(vector);
        remove_projections(vector, previous.chunks_exact(column_count));
        let residual_norm = normalize(vector);
        if residual_norm < 1e-10 {
            let squared_projection = |column: usize| {
                previous
                    .chunks_exact(column_count)
                    .map(|basis| basis[column] * basis[column])
                    .sum::<f64>()
            };
            let axis = (0..column_count)
                .min_by(|&a, &b| squared_projection(a).total_cmp(&squared_projection(b)));
            (vector.iter_mut().enumerate())
                .for_each(|(column, value)| *value = f64::from(Some(column) == axis));
        }
        if residual_norm < 0.5 {
            // Cancellation lost precision; a second pass restores orthogonality.
            remove_projections(vector, previous.chunks_exact(column_count));
            normalize(vector);
        }
    }
}

/// An orthonormal basis, as rows, of the orthogonal complement of the rows of `frame`.
pub fn orthogonal_complement(frame: &Matrix) -> Matrix {
    let (rank, column_count) = (frame.row_count(), frame.column_count());
    let basis = frame.view().transpose().qr().compute_Q();
    Matrix::from_fn(column_count - rank, column_count, |row, column| basis[(column, rank + row)])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random;

    fn assert_close(left: &Matrix, right: &Matrix) {
        for (a, b) in left.as_slice().iter().zip(right.as_slice()) {
            assert!((a - b).abs() < 1e-10, "{a} != {b}");
        }
    }

    fn compute_gram(rows: &Matrix) -> Matrix {
        matrix_product(rows.view(), rows.view().transpose())
    }

    #[test]
    fn factorizations_match_their_definitions() {
        let matrix =
            compute_gram(&random::sample_normal_matrix(&mut random::create_stream(1, 0), 6, 20));
        let (values, vectors) = compute_symmetric_eigen(&matrix).unwrap();
        assert!(values.is_sorted_by(|a, b| a >= b));
        let scaled = Matrix::from_fn(6, 6, |row, column| values[row] * vectors[(row, column)]);
        assert_close(&matrix_product(vectors.view().transpose(), scaled.view()), &matrix);

        let cholesky = Cholesky::new(&matrix).unwrap();
        assert_close(
            &matrix_product(cholesky.inverse().view(), matrix.view()),
            &Matrix::identity(6),
        );
        assert!((cholesky.solve(matrix.row(2))[2] - 1.0).abs() < 1e-10);
        let expected: f64 = values.iter().map(|value| value.ln()).sum();
        assert!((cholesky.log_determinant() - expected).abs() < 1e-10);
    }

    #[test]
    fn dependent_rows_are_orthonormalized_and_completed_by_the_complement() {
        let mut frame =
            Matrix::from_rows(4, [[1.0, 1.0, 0.0, 0.0], [2.0, 2.0, 0.0, 0.0], [0.0; 4]]);
        orthonormalize(&mut frame);
        frame.push_row(orthogonal_complement(&frame).row(0));
        assert_close(&compute_gram(&frame), &Matrix::identity(4));
    }
}
