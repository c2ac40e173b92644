//! Reconstruction-based contributions of columns to a squared distance.
//!
//! For the distance `vᵀPv`, replacing coordinate `j` by the value that the others predict removes
//! `(Pv)ⱼ² / Pⱼⱼ`. If one coordinate alone is displaced, its contribution is the largest, however
//! collinear the columns are (Cauchy-Schwarz).

use pp_numeric::faer::Accum;
use pp_numeric::{Matrix, linalg, simd};

/// The matrix `P = WᵀW + residual_precision * (I - AᵀA)`.
pub struct Precision<'a> {
    /// `W`.
    pub weights: &'a Matrix,
    /// The orthonormal rows `A`, and `residual_precision`.
    pub residual: Option<(&'a Matrix, f64)>,
}

impl Precision<'_> {
    /// `Pv` for each column `v` of `offsets`.
    pub fn multiply(&self, offsets: &Matrix) -> Matrix {
        let whitened = linalg::matrix_product(self.weights.view(), offsets.view());
        let mut products = linalg::matrix_product(self.weights.view().transpose(), whitened.view());
        if let Some((axes, precision)) = self.residual {
            let residuals = split_by_axes(offsets.clone(), axes).1;
            simd::add_scaled(products.as_mut_slice(), precision, residuals.as_slice());
        }
        products
    }

    /// The contributions to each column of `offsets`, as fractions of their sum.
    pub fn compute_contributions(&self, offsets: &Matrix) -> Matrix {
        let mut diagonal = linalg::squared_column_norms(self.weights);
        if let Some((axes, precision)) = self.residual {
            simd::update_elements(
                &mut diagonal,
                &linalg::squared_column_norms(axes),
                |sum, norm| sum + precision * (1.0 - norm).max(0.0),
            );
        }
        let mut contributions = self.multiply(offsets);
        for (products, entry) in contributions.iter_rows_mut().zip(diagonal) {
            let factor = if entry > 0.0 { entry.sqrt().recip() } else { 0.0 };
            simd::map_in_place(products, |product| (product * factor).powi(2).min(1e300));
        }
        normalize_columns(contributions)
    }
}

/// Scales each column of a non-negative matrix to sum to 1, unless it is zero.
pub fn normalize_columns(mut matrix: Matrix) -> Matrix {
    let mut totals = vec![f64::MIN_POSITIVE; matrix.column_count()];
    matrix.iter_rows().for_each(|row| simd::add_scaled(&mut totals, 1.0, row));
    for row in matrix.iter_rows_mut() {
        simd::update_elements(row, &totals, |value, total| value / total);
    }
    matrix
}

/// The coordinates of `points` along the orthonormal `axes`, and their residuals.
pub fn split_by_axes(mut points: Matrix, axes: &Matrix) -> (Matrix, Matrix) {
    let coordinates = linalg::matrix_product(axes.view(), points.view());
    let negated = axes.map(|weight| -weight);
    linalg::multiply_into(
        points.view_mut(),
        Accum::Add,
        negated.view().transpose(),
        coordinates.view(),
    );
    (coordinates, points)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::test_support::assert_close;

    #[test]
    fn contributions_match_their_closed_form() {
        // P = [[1.0, -0.75], [-0.75, 0.5625]] + 0.25 * aaᵀ with a = (0.6, 0.8).
        let (axes, weights) =
            (Matrix::from_rows(2, [[0.6, 0.8]]), Matrix::from_rows(2, [[0.3, 0.4]]));
        let precision = Precision { weights: &weights, residual: Some((&axes, 1.5625)) };
        let (first, second) = (1.09, 0.63 * 0.63 / 0.7225);
        let actual = precision.compute_contributions(&Matrix::from_vec(2, 1, vec![1.0, 0.0]));
        assert_close(
            actual.as_slice(),
            &[first, second].map(|value| value / (first + second)),
            1e-12,
        );
    }
}
