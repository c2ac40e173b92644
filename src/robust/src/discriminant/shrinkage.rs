//! Fisher's direction under a covariance that is shrunk toward a multiple of the identity, by the
//! oracle approximating rule of Chen and others (2010).

use pp_numeric::linalg::{self, Cholesky};
use pp_numeric::{Matrix, Result, simd};

use crate::geometry::{project_points, to_row_matrix};

/// Keeps the shrunk covariance invertible.
const MIN_SHRINKAGE: f64 = 1e-3;

/// Adds the shrinkage to the diagonal of `gram`, which is `R Rᵀ` or `Rᵀ R` for the residuals `R`,
/// and factorizes it. Returns `None` if the shrinkage is complete.
fn factorize_shrunk_gram(
    mut gram: Matrix,
    dimension: usize,
    point_count: usize,
) -> Result<Option<Cholesky>> {
    let trace: f64 = (0..gram.row_count()).map(|i| gram[(i, i)]).sum();
    let squared_norm = simd::dot(gram.as_slice(), gram.as_slice());
    let shrinkage = ((squared_norm + trace * trace)
        / ((point_count as f64 + 1.0) * (squared_norm - trace * trace / dimension as f64)))
        .abs()
        .max(MIN_SHRINKAGE);
    if trace <= 0.0 || shrinkage >= 1.0 {
        return Ok(None);
    }
    let ridge = shrinkage / (1.0 - shrinkage) * trace / dimension as f64;
    (0..gram.row_count()).for_each(|i| gram[(i, i)] += ridge);
    Cholesky::new(&gram).map(Some)
}

/// The direction for a `difference` of means, from `R Rᵀ` over `point_count` residuals `R`.
pub fn solve_from_gram(difference: Vec<f64>, gram: Matrix, point_count: usize) -> Result<Vec<f64>> {
    let factor = factorize_shrunk_gram(gram, difference.len(), point_count)?;
    Ok(factor.map(|factor| factor.solve(&difference)).unwrap_or(difference))
}

/// The direction for a `difference` of means, from the smaller Gram matrix of the `residuals`.
pub fn solve_from_residuals(mut difference: Vec<f64>, residuals: &Matrix) -> Result<Vec<f64>> {
    let (dimension, point_count) = (residuals.row_count(), residuals.column_count());
    let (view, transposed) = (residuals.view(), residuals.view().transpose());
    if dimension <= point_count {
        return solve_from_gram(difference, linalg::matrix_product(view, transposed), point_count);
    }
    let gram = linalg::matrix_product(transposed, view);
    if let Some(factor) = factorize_shrunk_gram(gram, dimension, point_count)? {
        // Woodbury: (R Rᵀ + λ)⁻¹ d is proportional to d - R (Rᵀ R + λ)⁻¹ Rᵀ d.
        let coefficients = factor.solve(project_points(&difference, residuals).as_slice());
        let correction = linalg::matrix_product(to_row_matrix(&coefficients).view(), transposed);
        simd::add_scaled(&mut difference, -1.0, correction.as_slice());
    }
    Ok(difference)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::test_support::{assert_close, sample_normal_points};

    #[test]
    fn both_gram_matrices_give_one_direction() {
        let mut residuals = sample_normal_points(9, 8);
        simd::map_in_place(residuals.row_mut(0), |value| 10.0 * value);
        let gram = linalg::matrix_product(residuals.view(), residuals.view().transpose());
        let mut expected = solve_from_gram(vec![1.0; 9], gram, 8).unwrap();
        let mut actual = solve_from_residuals(vec![1.0; 9], &residuals).unwrap();
        linalg::normalize(&mut expected);
        linalg::normalize(&mut actual);
        assert_close(&actual, &expected, 1e-10);
        assert!(actual[0] < 0.5 * actual[1]);
    }
}
