//! One pass over rows: the loss, its gradient and its Gauss-Newton curvature.

use pp_numeric::faer::Accum;
use pp_numeric::{Matrix, Result, Runtime, linalg, simd};
use pp_smooth::spline::{evaluate_cubic, evaluate_cubic_slope};
use serde::{Deserialize, Serialize};

use crate::jacobian::{TermValues, compute_root_weights};
use crate::loss::Loss;
use crate::model::Model;
use crate::sample::Block;

/// Blocks summed in single precision before they join a total in double precision.
const BLOCKS_PER_F32_SUM: usize = 4;
/// Rows below this fraction of a block's largest weight are left out of the projection ranges.
const NEGLIGIBLE_WEIGHT_RATIO: f64 = 0.05;

/// What to sum.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct SumRequest {
    /// The loss.
    pub loss: Loss,
    /// If set, also sum the curvature within each group of this many consecutive terms. It must be
    /// 1 for a logistic loss of several outputs, where each term weights the rows differently.
    pub group_size: Option<usize>,
    /// The total weight of a subsample that is sufficient to estimate the curvature.
    pub curvature_sample_weight: f64,
}

impl SumRequest {
    /// The loss and its gradient alone.
    pub fn gradient_only(loss: Loss) -> Self {
        Self { loss, group_size: None, curvature_sample_weight: 0.0 }
    }
}

/// Weighted sums over rows. Matrices have a row for each term.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LossSums {
    /// The total weight.
    pub weight: f64,
    /// The total loss.
    pub loss: f64,
    /// The gradient with respect to the directions.
    pub direction_gradient: Matrix,
    /// The gradient with respect to the spline coefficients.
    pub coefficient_gradient: Matrix,
    /// The gradient with respect to the loadings. Zero if there is one output.
    pub loading_gradient: Matrix,
    /// The gradient with respect to the intercept.
    pub intercept_gradient: Vec<f64>,
    /// The minimum and the maximum projection on each direction.
    pub projection_ranges: Vec<(f64, f64)>,
    /// The sum of each ridge function.
    pub ridge_totals: Vec<f64>,
    /// For each group, the lower triangle of JᵀJ. J has the derivatives of the ridge functions
    /// with respect to direction and coefficients, term after term, and then a one; its rows are
    /// scaled by the roots of their weights and of the loss's curvature. Empty unless requested.
    pub grams: Vec<Matrix>,
    /// The second derivative with respect to each loading. Zero unless curvature was requested.
    pub loading_curvature: Matrix,
    /// The second derivative with respect to each intercept. Zero unless curvature was requested.
    pub intercept_curvature: Vec<f64>,
}

impl LossSums {
    /// The sums over the union of two disjoint sets of rows.
    pub fn merge(mut self, other: Self) -> Self {
        self.weight += other.weight;
        self.loss += other.loss;
        let matrices = [
            (&mut self.direction_gradient, &other.direction_gradient),
            (&mut self.coefficient_gradient, &other.coefficient_gradient),
            (&mut self.loading_gradient, &other.loading_gradient),
            (&mut self.loading_curvature, &other.loading_curvature),
        ];
        for (total, addend) in matrices.into_iter().chain(self.grams.iter_mut().zip(&other.grams)) {
            simd::add_scaled(total.as_mut_slice(), 1.0, addend.as_slice());
        }
        simd::add_scaled(&mut self.intercept_gradient, 1.0, &other.intercept_gradient);
        simd::add_scaled(&mut self.ridge_totals, 1.0, &other.ridge_totals);
        simd::add_scaled(&mut self.intercept_curvature, 1.0, &other.intercept_curvature);
        for (range, other) in self.projection_ranges.iter_mut().zip(other.projection_ranges) {
            *range = (range.0.min(other.0), range.1.max(other.1));
        }
        self
    }

    /// These sums, with the curvature taken from `subsample_sums`.
    pub fn with_curvature(self, subsample_sums: Self) -> Self {
        let Self { grams, loading_curvature, intercept_curvature, .. } = subsample_sums;
        Self { grams, loading_curvature, intercept_curvature, ..self }
    }

    /// The sums over no rows.
    fn zeros(model: &Model, column_count: usize, request: SumRequest) -> Self {
        let (term_count, output_count) = (model.terms.len(), model.output_count());
        let spline_size = model.terms.first().map_or(4, |term| term.ridge.coefficients.len());
        let create_gram = |terms: &[_]| {
            let parameter_count = terms.len() * (column_count + spline_size) + 1;
            Matrix::zeros(parameter_count, parameter_count)
        };
        Self {
            weight: 0.0,
            loss: 0.0,
            direction_gradient: Matrix::zeros(term_count, column_count),
            coefficient_gradient: Matrix::zeros(term_count, spline_size),
            loading_gradient: Matrix::zeros(term_count, output_count),
            intercept_gradient: vec![0.0; output_count],
            projection_ranges: vec![(f64::INFINITY, f64::NEG_INFINITY); term_count],
            ridge_totals: vec![0.0; term_count],
            grams: (request.group_size).map_or(Vec::new(), |group_size| {
                model.terms.chunks(group_size).map(create_gram).collect()
            }),
            loading_curvature: Matrix::zeros(term_count, output_count),
            intercept_curvature: vec![0.0; output_count],
        }
    }

    /// The sums over `blocks`, which must not be empty.
    pub(crate) fn from_blocks(
        blocks: &[Block<'_>],
        model: &Model,
        request: SumRequest,
        runtime: &Runtime,
    ) -> Result<Self> {
        let (term_count, column_count) = (model.terms.len(), blocks[0].x().nrows());
        let mut sums = Self::zeros(model, column_count, request);
        let directions = model.stack_directions(column_count);
        let polynomials: Vec<_> =
            model.terms.iter().map(|term| term.ridge.compute_pieces()).collect();
        let piece_count = sums.coefficient_gradient.column_count() - 1;
        let mut moments = Matrix::<[f64; 4]>::zeros(term_count, piece_count);
        let mut grams: Vec<Matrix<f32>> = sums
            .grams
            .iter()
            .map(|gram| Matrix::zeros(gram.row_count(), gram.row_count()))
            .collect();
        let mut jacobian = Vec::new();

        for batch in blocks.chunks(BLOCKS_PER_F32_SUM) {
            for (block_index, block) in batch.iter().enumerate() {
                runtime.check_cancellation()?;
                let mut term_values =
                    sums.run_forward_pass(block, model, &directions, &polynomials);
                let mut means = model.combine_terms(&term_values.values);
                let losses = request
                    .loss
                    .compute_means_and_losses(&mut means, |output_index| block.y(output_index));
                sums.loss += simd::dot(&losses, block.weights());
                sums.weight += simd::sum(block.weights());
                if let Some(group_size) = request.group_size {
                    sums.add_diagonal_curvature(block, request.loss, &term_values, &means);
                    let accum = if block_index == 0 { Accum::Replace } else { Accum::Add };
                    for (first_term, gram) in (0..term_count).step_by(group_size).zip(&mut grams) {
                        let loadings = &model.terms[first_term].loadings;
                        let root_weights =
                            compute_root_weights(block, request.loss, loadings, &means);
                        let terms = first_term..term_count.min(first_term + group_size);
                        let transposed = term_values.write_jacobian(
                            block,
                            model,
                            terms,
                            &root_weights,
                            &mut jacobian,
                        );
                        linalg::accumulate_lower_gram(gram.view_mut(), accum, transposed);
                    }
                }
                sums.run_backward_pass(block, model, &mut term_values, means, &mut moments);
            }
            for (total, gram) in sums.grams.iter_mut().zip(&grams) {
                simd::update_elements(total.as_mut_slice(), gram.as_slice(), |a, b| {
                    a + f64::from(b)
                });
            }
        }
        for (term_index, term) in model.terms.iter().enumerate() {
            term.ridge.add_basis_sums(
                moments.row(term_index),
                sums.coefficient_gradient.row_mut(term_index),
            );
        }
        Ok(sums)
    }

    /// Evaluates the terms on `block`, and updates the projection ranges and ridge totals.
    fn run_forward_pass(
        &mut self,
        block: &Block<'_>,
        model: &Model,
        directions: &Matrix,
        polynomials: &[Vec<[f64; 4]>],
    ) -> TermValues {
        let (term_count, row_count) = (model.terms.len(), block.len());
        let mut term_values = TermValues {
            pieces: Matrix::zeros(term_count, row_count),
            positions: linalg::matrix_product(directions.view(), block.x()),
            values: Matrix::zeros(term_count, row_count),
            slopes: Matrix::zeros(term_count, row_count),
        };
        // Rows of negligible weight must not widen the knot range.
        let (min_weight, max_weight) = simd::min_max(block.weights());
        for (term_index, term) in model.terms.iter().enumerate() {
            let (positions, pieces) =
                (term_values.positions.row_mut(term_index), term_values.pieces.row_mut(term_index));
            let (low, high) = if min_weight < NEGLIGIBLE_WEIGHT_RATIO * max_weight {
                let mut weighted_positions = positions.to_vec();
                simd::update_elements(&mut weighted_positions, block.weights(), |z, weight| {
                    if weight < NEGLIGIBLE_WEIGHT_RATIO * max_weight { 0.0 } else { z }
                });
                simd::min_max(&weighted_positions)
            } else {
                simd::min_max(positions)
            };
            self.projection_ranges[term_index] = (
                self.projection_ranges[term_index].0.min(low),
                self.projection_ranges[term_index].1.max(high),
            );
            term.ridge.locate_pieces(positions, pieces);
            let (polynomials, segments_per_unit) =
                (polynomials[term_index].as_slice(), term.ridge.segments_per_unit());
            let results = term_values
                .values
                .row_mut(term_index)
                .iter_mut()
                .zip(term_values.slopes.row_mut(term_index));
            for ((value, slope), (&t, &piece)) in results.zip(positions.iter().zip(&*pieces)) {
                let powers = &polynomials[piece as usize];
                (*value, *slope) = (
                    evaluate_cubic(powers, t),
                    segments_per_unit * evaluate_cubic_slope(powers, t),
                );
            }
            self.ridge_totals[term_index] +=
                simd::dot(term_values.values.row(term_index), block.weights());
        }
        term_values
    }

    /// Adds the gradient of `block`. `errors` holds the predicted means on entry, and `moments`
    /// accumulates Σ error · tⁿ, n = 0..3, for each spline piece, where t is the position in it.
    fn run_backward_pass(
        &mut self,
        block: &Block<'_>,
        model: &Model,
        term_values: &mut TermValues,
        mut errors: Matrix,
        moments: &mut Matrix<[f64; 4]>,
    ) {
        for (output_index, errors) in errors.iter_rows_mut().enumerate() {
            simd::add_scaled(errors, -1.0, block.y(output_index));
            simd::update_elements(errors, block.weights(), |error, weight| error * weight);
            self.intercept_gradient[output_index] += simd::sum(errors);
        }
        // With one output the loadings are all one, and every term has the same errors.
        let term_errors = (model.output_count() > 1).then(|| {
            let (values, transposed) = (term_values.values.view(), errors.view().transpose());
            linalg::multiply_into(self.loading_gradient.view_mut(), Accum::Add, values, transposed);
            linalg::matrix_product(model.stack_loadings().view(), errors.view())
        });
        for term_index in 0..model.terms.len() {
            let errors =
                term_errors.as_ref().map_or(errors.row(0), |errors| errors.row(term_index));
            let (moments, locations) = (
                moments.row_mut(term_index),
                term_values
                    .positions
                    .row(term_index)
                    .iter()
                    .zip(term_values.pieces.row(term_index)),
            );
            for ((&t, &piece), &error) in locations.zip(errors) {
                let (sums, square) = (&mut moments[piece as usize], t * t);
                let low_moments = [error, error * t];
                *sums = [
                    sums[0] + low_moments[0],
                    sums[1] + low_moments[1],
                    sums[2] + low_moments[0] * square,
                    sums[3] + low_moments[1] * square,
                ];
            }
            simd::update_elements(
                term_values.slopes.row_mut(term_index),
                errors,
                |slope, error| slope * error,
            );
        }
        let (weighted_slopes, transposed) = (term_values.slopes.view(), block.x().transpose());
        linalg::multiply_into(
            self.direction_gradient.view_mut(),
            Accum::Add,
            weighted_slopes,
            transposed,
        );
    }

    fn add_diagonal_curvature(
        &mut self,
        block: &Block<'_>,
        loss: Loss,
        term_values: &TermValues,
        means: &Matrix,
    ) {
        let mut curvatures = means.clone();
        for (row, total) in curvatures.iter_rows_mut().zip(&mut self.intercept_curvature) {
            simd::update_elements(row, block.weights(), |mean, weight| {
                weight * loss.compute_curvature(mean)
            });
            *total += simd::sum(row);
        }
        if means.row_count() > 1 {
            let (squares, transposed) =
                (term_values.values.map(|value| value * value), curvatures.view().transpose());
            linalg::multiply_into(
                self.loading_curvature.view_mut(),
                Accum::Add,
                squares.view(),
                transposed,
            );
        }
    }
}
