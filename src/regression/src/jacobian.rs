//! The Jacobian of the ridge functions with respect to their directions and spline coefficients.

use std::ops::Range;

use pp_numeric::faer::MatRef;
use pp_numeric::{Matrix, simd};

use crate::loss::Loss;
use crate::model::Model;
use crate::sample::Block;

/// The ridge functions evaluated on one block. Matrices are `terms x rows`.
pub struct TermValues {
    /// The spline piece that contains each projection.
    pub pieces: Matrix<u32>,
    /// The position of each projection within its piece.
    pub positions: Matrix,
    pub values: Matrix,
    pub slopes: Matrix,
}

/// The square root of each row's weight times the loss's curvature along `loadings`.
pub fn compute_root_weights(
    block: &Block<'_>,
    loss: Loss,
    loadings: &[f64],
    class_probabilities: &Matrix,
) -> Vec<f64> {
    let mut root_weights = vec![1.0; block.len()];
    if loss == Loss::Logistic {
        // The variance of the loading of a class drawn with the predicted probabilities.
        let mut means = vec![0.0; block.len()];
        root_weights.fill(1e-9);
        for (probabilities, &loading) in class_probabilities.iter_rows().zip(loadings) {
            simd::add_scaled(&mut means, loading, probabilities);
            simd::add_scaled(&mut root_weights, loading * loading, probabilities);
        }
        simd::update_elements(&mut root_weights, &means, |square, mean| square - mean * mean);
    }
    simd::update_elements(&mut root_weights, block.weights(), |curvature, weight| {
        (curvature * weight).sqrt()
    });
    root_weights
}

impl TermValues {
    /// Writes Jᵀ for `terms` into `jacobian`, and returns a view of it. Single precision is
    /// sufficient, since the curvature affects the steps but not the optimum.
    pub fn write_jacobian<'a>(
        &self,
        block: &Block<'_>,
        model: &Model,
        terms: Range<usize>,
        root_weights: &[f64],
        jacobian: &'a mut Vec<f32>,
    ) -> MatRef<'a, f32> {
        let (row_count, column_count) = (block.len(), block.x().nrows());
        let spline_size = model.terms[0].ridge.coefficients.len();
        jacobian.resize((terms.len() * (column_count + spline_size) + 1) * row_count, 0.0);
        let mut jacobian_rows = jacobian.chunks_exact_mut(row_count);
        let mut next_row = || jacobian_rows.next().expect("a row for each parameter");
        let root_weights_f32: Vec<f32> =
            root_weights.iter().map(|&root_weight| root_weight as f32).collect();
        let (mut weighted_slopes, mut knot_positions, mut tail_offsets) =
            (vec![0.0; row_count], vec![0.0; row_count], vec![0.0; row_count]);
        let segment_count = (spline_size - 3) as f64;
        simd::run_vectorized(
            #[inline(always)]
            || {
                for term_index in terms {
                    let (slopes, positions, pieces) = (
                        self.slopes.row(term_index),
                        self.positions.row(term_index),
                        self.pieces.row(term_index),
                    );
                    for ((weighted_slope, slope), root_weight) in
                        weighted_slopes.iter_mut().zip(slopes).zip(root_weights)
                    {
                        *weighted_slope = slope * root_weight;
                    }
                    for column in 0..column_count {
                        for ((entry, x), weighted_slope) in
                            next_row().iter_mut().zip(block.column(column)).zip(&weighted_slopes)
                        {
                            *entry = (x * weighted_slope) as f32;
                        }
                    }
                    let locations = positions.iter().zip(pieces);
                    for ((knot_position, tail_offsets), (t, &piece)) in
                        knot_positions.iter_mut().zip(&mut tail_offsets).zip(locations)
                    {
                        let position = f64::from(piece as i32) - 1.0 + t;
                        let inside = position.clamp(0.0, segment_count);
                        (*knot_position, *tail_offsets) =
                            (inside as f32, (0.5 * (position - inside)) as f32);
                    }
                    for basis_index in 0..spline_size {
                        write_basis_values(
                            next_row(),
                            basis_index,
                            spline_size,
                            &knot_positions,
                            &tail_offsets,
                            &root_weights_f32,
                        );
                    }
                }
            },
        );
        next_row().copy_from_slice(&root_weights_f32);
        MatRef::from_row_major_slice(jacobian, jacobian.len() / row_count, row_count)
    }
}

/// Writes one B-spline at every row, times `root_weights`. Writing all rows, zeros included,
/// vectorizes and is faster than scattering each row's four values.
#[inline(always)]
fn write_basis_values(
    output: &mut [f32],
    basis_index: usize,
    spline_size: usize,
    knot_positions: &[f32],
    tail_offsets: &[f32],
    root_weights: &[f32],
) {
    let positive_part = |x: f32| if x > 0.0 { x } else { 0.0 };
    let tail_slope = |rising: usize, falling: usize| {
        f32::from(basis_index == rising) - f32::from(basis_index == falling)
    };
    let (basis_center, low_slope, high_slope) =
        (basis_index as f32 - 1.0, tail_slope(2, 0), tail_slope(spline_size - 1, spline_size - 3));
    for (((entry, knot_position), &tail_offsets), root_weight) in
        output.iter_mut().zip(knot_positions).zip(tail_offsets).zip(root_weights)
    {
        let distance = (knot_position - basis_center).abs();
        let (outer, inner) = (positive_part(2.0 - distance), positive_part(1.0 - distance));
        let bspline = outer * outer * outer * (1.0 / 6.0) - inner * inner * inner * (4.0 / 6.0);
        *entry = root_weight
            * (bspline + tail_offsets * if tail_offsets < 0.0 { low_slope } else { high_slope });
    }
}
