//! Rotations of factor loadings as pursuit of kurtosis (Huber's section 5.2). Each variable is a
//! point in the space of the factors, and a simple structure is a heavy-tailed projection of them.

use pp_index::{Context, Index, Invariance, Properties};
use pp_numeric::{Matrix, Result, Runtime, linalg, order, random, simd};
use pp_search::Search;

use crate::geometry::{
    compute_spatial_signs, find_leading_sign, scale_to_unit_range, to_row_matrix,
};

struct RotationTuning {
    /// Random rotations that start beside the identity, since the criteria have local maxima.
    random_start_count: usize,
    /// An evaluation is cheap, so each maximization may run to convergence.
    step_count: usize,
    /// In radians.
    tolerance: f64,
    /// Two oblique factors with a larger absolute cosine are duplicates.
    max_factor_cosine: f64,
}

const TUNING: RotationTuning = RotationTuning {
    random_start_count: 11,
    step_count: 2000,
    tolerance: 1e-9,
    max_factor_cosine: 0.99,
};

/// The criterion of one rotated factor with loadings `v` on `p` variables.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RotationMethod {
    /// `Σ v⁴`, over orthogonal factors.
    Quartimax,
    /// `Σ v⁴ - (Σ v²)² / p`, over orthogonal factors.
    Varimax,
    /// `Σ v⁴ / (Σ v²)²`, for each factor separately.
    Oblimax,
}

impl Index for RotationMethod {
    fn properties(&self) -> Properties {
        Properties { invariance: Invariance::Unknown, ..Properties::affine(1) }
    }

    fn evaluate(
        &self,
        view: &Matrix,
        gradient: Option<&mut Matrix>,
        _: Context<'_>,
    ) -> Result<f64> {
        let [squares, quartics] = simd::sum_terms(view.as_slice(), |v| [v * v, v * v * v * v]);
        let count = view.column_count() as f64;
        let (value, squares_derivative, quartics_derivative) = match self {
            Self::Quartimax => (quartics, 0.0, 1.0),
            Self::Varimax => (quartics - squares * squares / count, -2.0 * squares / count, 1.0),
            Self::Oblimax if squares == 0.0 => (0.0, 0.0, 0.0),
            Self::Oblimax => {
                (quartics / squares.powi(2), -2.0 * quartics / squares.powi(3), squares.powi(-2))
            }
        };
        if let Some(gradient) = gradient {
            simd::update_elements(gradient.as_mut_slice(), view.as_slice(), |_, v| {
                v * (2.0 * squares_derivative + 4.0 * quartics_derivative * v * v)
            });
        }
        Ok(value)
    }
}

/// The rotated factors as unit rows, for `loadings` with one factor in each row. They are in
/// descending order of their sums of squares, each with its largest loading positive. With
/// `normalize`, all variables have equal weight (Kaiser).
pub fn find_rotation(
    loadings: &Matrix,
    method: RotationMethod,
    normalize: bool,
    seed: u64,
    runtime: &Runtime,
) -> Result<Matrix> {
    let mut loadings = loadings.clone();
    scale_to_unit_range(loadings.as_mut_slice());
    let points = if normalize { compute_spatial_signs(&loadings) } else { loadings.clone() };
    let (factor_count, generator) = (points.row_count(), &mut random::create_stream(seed, 0));
    let starts = (0..TUNING.random_start_count)
        .map(|_| random::sample_frame(generator, factor_count, factor_count))
        .chain([Matrix::identity(factor_count)])
        .collect();
    let is_oblique = method == RotationMethod::Oblimax;
    let orthogonal_method = if is_oblique { RotationMethod::Varimax } else { method };
    let mut rotation = Search::new(&points, &orthogonal_method, runtime)
        .anneal_candidates(starts, &[0.0, 0.0], TUNING.step_count, TUNING.tolerance)?
        .frame;
    if is_oblique {
        maximize_each_factor(&Search::new(&points, &method, runtime), &mut rotation)?;
    }
    Ok(sort_and_orient_factors(&rotation, &loadings))
}

/// Moves each row of `rotation` to its local maximum, unless that duplicates another row.
fn maximize_each_factor(search: &Search<'_>, rotation: &mut Matrix) -> Result<()> {
    for factor in 0..rotation.row_count() {
        let start = search.create_candidate(to_row_matrix(rotation.row(factor)));
        let optimum = search.maximize_locally(start, TUNING.step_count, TUNING.tolerance)?.frame;
        let is_distinct = rotation.iter_rows().enumerate().all(|(other, direction)| {
            other == factor
                || simd::dot(direction, optimum.as_slice()).abs() < TUNING.max_factor_cosine
        });
        if is_distinct {
            rotation.row_mut(factor).copy_from_slice(optimum.as_slice());
        }
    }
    Ok(())
}

fn sort_and_orient_factors(rotation: &Matrix, loadings: &Matrix) -> Matrix {
    let rotated = linalg::matrix_product(rotation.view(), loadings.view());
    let (keys, signs): (Vec<f64>, Vec<f64>) = (rotated.iter_rows())
        .map(|factor| (-simd::dot(factor, factor), find_leading_sign(factor.iter().copied())))
        .unzip();
    let order = order::argsort(&keys);
    Matrix::from_fn(order.len(), order.len(), |i, j| signs[order[i]] * rotation[(order[i], j)])
}

#[cfg(test)]
mod tests {
    use super::RotationMethod::{Oblimax, Quartimax, Varimax};
    use super::*;
    use crate::test_support::{assert_close, assert_gradient_matches, sample_normal_points};

    #[test]
    fn each_method_has_the_right_gradient_and_inverts_a_rotation_of_a_simple_structure() {
        let simple = Matrix::from_rows(4, [[0.9, 0.8, 0.0, 0.0], [0.0, 0.0, 0.7, 0.6]]);
        let mixing = Matrix::from_rows(2, [[0.8, -0.6], [0.6, 0.8]]);
        let mixed = linalg::matrix_product(mixing.view(), simple.view());
        for method in [Quartimax, Varimax, Oblimax] {
            assert_gradient_matches(&method, &sample_normal_points(1, 9), 0.0);
            let rotation = find_rotation(&mixed, method, false, 0, &Runtime::serial()).unwrap();
            assert_close(rotation.as_slice(), mixing.transposed().as_slice(), 1e-6);
        }
    }
}
