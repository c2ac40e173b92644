//! The damped Gauss-Newton matrix of all parameters, factorized group by group.
//!
//! A parameter vector holds each term's direction and coefficients, then each term's loadings, then
//! the intercept. The intercept is eliminated first, by centering the other derivatives.

use pp_numeric::{Matrix, Result, Runtime, linalg, simd};

use super::cholesky::CholeskyFactor;
use super::prior::{Posterior, Prior};
use crate::model::Model;
use crate::sums::LossSums;
use crate::whitening::Whitening;

/// The relative error of single-precision sums. The diagonal is inflated by it, to stay positive
/// definite.
const JITTER: f64 = 3e-7;

/// The loss's curvature at one model.
pub(super) struct Curvature {
    column_count: usize,
    spline_size: usize,
    group_size: usize,
    /// For each group of terms, the lower triangle with the intercept eliminated. The last row and
    /// column are unused.
    blocks: Vec<Matrix>,
    /// The mean derivative of the ridge functions with respect to each parameter.
    means: Vec<f64>,
    /// The second derivatives with respect to the loadings and then the intercept.
    diagonal: Vec<f64>,
    directions: Matrix,
    loadings: Matrix,
}

/// The Cholesky factors of curvature + penalty + damping.
pub(super) struct NewtonSystem<'a> {
    curvature: &'a Curvature,
    factors: Vec<CholeskyFactor>,
    damping: f64,
}

impl Curvature {
    /// Moves `grams` out of `sums`. Unless `refits_directions`, the directions are decoupled from
    /// the other parameters, so that a zero gradient gives a zero step.
    pub fn new(
        model: &Model,
        sums: &mut LossSums,
        group_size: usize,
        refits_directions: bool,
    ) -> Self {
        let (column_count, spline_size) =
            (sums.direction_gradient.column_count(), sums.coefficient_gradient.column_count());
        let (term_len, loadings) = (column_count + spline_size, model.stack_loadings());
        let loading_products = linalg::matrix_product(loadings.view(), loadings.view().transpose());
        let (mut blocks, mut means) = (Vec::new(), Vec::new());
        for (group_index, mut block) in std::mem::take(&mut sums.grams).into_iter().enumerate() {
            let (parameter_count, first_term) = (block.row_count() - 1, group_index * group_size);
            for i in
                (0..parameter_count).filter(|i| !refits_directions && i % term_len < column_count)
            {
                block.row_mut(i).fill(0.0);
                (i..=parameter_count).for_each(|row| block[(row, i)] = f64::from(row == i));
            }
            let (totals, weight) = (
                block.row(parameter_count).to_vec(),
                block[(parameter_count, parameter_count)].max(1e-30),
            );
            for (i, row) in block.iter_rows_mut().take(parameter_count).enumerate() {
                let (row, mean) = (&mut row[..=i], totals[i] / weight);
                row[i] *= 1.0 + JITTER;
                simd::add_scaled(row, -mean, &totals[..=i]);
                if model.output_count() > 1 {
                    for (term_index, slice) in row.chunks_mut(term_len).enumerate() {
                        simd::map_in_place(slice, |entry| {
                            entry
                                * loading_products
                                    [(first_term + i / term_len, first_term + term_index)]
                        });
                    }
                }
                means.push(mean);
            }
            blocks.push(block);
        }
        let diagonal = [sums.loading_curvature.as_slice(), &sums.intercept_curvature].concat();
        Self {
            column_count,
            spline_size,
            group_size,
            blocks,
            means,
            diagonal,
            directions: model.stack_directions(column_count),
            loadings,
        }
    }

    /// Adds `noise_scale` times the priors' Hessian and `damping` times the mean curvature, and
    /// factorizes the sum.
    pub fn factorize(
        &self,
        priors: &[Prior],
        whitening: &Whitening,
        noise_scale: f64,
        damping: f64,
        runtime: &Runtime,
    ) -> Result<NewtonSystem<'_>> {
        let cost = (self.blocks[0].row_count() as f64).powi(3) / 50.0;
        let factors = runtime.map(self.blocks.len(), cost, |group_index| {
            let try_factorize = |extra_damping: f64| {
                let mut matrix = self.blocks[group_index].clone();
                for index_in_group in 0..matrix.row_count() / (self.column_count + self.spline_size)
                {
                    let (term_index, offset) = (
                        group_index * self.group_size + index_in_group,
                        index_in_group * (self.column_count + self.spline_size),
                    );
                    self.add_damping(&mut matrix, offset, term_index, damping + extra_damping);
                    priors[term_index].add_hessian(
                        &mut matrix,
                        offset,
                        self.spline_size,
                        whitening,
                        noise_scale,
                    );
                }
                (0..matrix.row_count() - 1)
                    .for_each(|i| matrix[(i, i)] *= 1.0 + 1e-13 + extra_damping);
                CholeskyFactor::new(matrix.row_count() - 1, matrix)
            };
            // Rounding can leave a nearly singular matrix indefinite.
            [1e-6, 1e-4, 1e-2, 1.0].into_iter().fold(try_factorize(0.0), |result, extra_damping| {
                result.or_else(|_| try_factorize(extra_damping))
            })
        })?;
        Ok(NewtonSystem { curvature: self, factors, damping })
    }

    /// Each term's posterior, when the loss is `noise_scale` times the negative log likelihood.
    pub fn compute_posteriors(
        &self,
        priors: &[Prior],
        whitening: &Whitening,
        noise_scale: f64,
        runtime: &Runtime,
    ) -> Result<Vec<Posterior>> {
        let (column_count, spline_size, to_standardized) =
            (self.column_count, self.spline_size, &whitening.to_standardized);
        let factors = self.factorize(priors, whitening, noise_scale, 0.0, runtime)?.factors;
        let cost = (self.blocks[0].row_count() as f64).powi(3) / 50.0;
        let groups = runtime.map_items(factors, cost, |_, factor| {
            // The covariance is `L⁻ᵀ L⁻¹`, of which only the diagonal blocks are needed.
            let inverse_factor = factor.invert_factor();
            let extract_posterior = |offset: usize| {
                let trailing_rows =
                    inverse_factor.as_ref().subrows(offset, inverse_factor.nrows() - offset);
                let entries = linalg::matrix_product(
                    to_standardized.view(),
                    trailing_rows.subcols(offset, column_count).transpose(),
                );
                let slice = trailing_rows.subcols(offset + column_count, spline_size);
                let mut coefficients = linalg::matrix_product(slice.transpose(), slice);
                simd::map_in_place(coefficients.as_mut_slice(), |entry| noise_scale * entry);
                Posterior {
                    column_variances: entries
                        .iter_rows()
                        .map(|row| noise_scale * simd::dot(row, row))
                        .collect(),
                    coefficient_covariance: coefficients,
                }
            };
            Ok((0..inverse_factor.nrows())
                .step_by(column_count + spline_size)
                .map(extract_posterior)
                .collect::<Vec<_>>())
        })?;
        Ok(groups.into_iter().flatten().collect())
    }

    /// Damps one term, and constrains the parameters that are not identified: the direction's norm
    /// and the ridge function's mean.
    fn add_damping(&self, matrix: &mut Matrix, offset: usize, term_index: usize, damping: f64) {
        let basis_means = &self.means
            [term_index * (self.column_count + self.spline_size) + self.column_count..]
            [..self.spline_size];
        let parts = [
            (offset, self.directions.row(term_index), 1.0),
            (offset + self.column_count, basis_means, 0.1),
        ];
        for (offset, null_vector, damping_factor) in parts {
            let trace =
                (offset..offset + null_vector.len()).map(|i| matrix[(i, i)]).sum::<f64>() + 1e-20;
            for (i, &entry) in null_vector.iter().enumerate() {
                let row = &mut matrix.row_mut(offset + i)[offset..=offset + i];
                simd::add_scaled(row, 10.0 * trace * entry, &null_vector[..=i]);
                row[i] += (damping_factor * damping + 1e-10) * trace / null_vector.len() as f64;
            }
        }
    }
}

impl NewtonSystem<'_> {
    /// The inverse of the matrix, times `gradient`.
    pub fn solve(&self, gradient: &[f64]) -> Vec<f64> {
        let Curvature { means, loadings, diagonal, .. } = self.curvature;
        let term_len = self.curvature.column_count + self.curvature.spline_size;
        let intercept_offset = gradient.len() - loadings.column_count();
        let mut step = gradient.to_vec();
        for (term_index, loadings) in loadings.iter_rows().enumerate() {
            let intercept_component = simd::dot(loadings, &gradient[intercept_offset..]);
            simd::add_scaled(
                &mut step[term_index * term_len..][..term_len],
                -intercept_component,
                &means[term_index * term_len..][..term_len],
            );
        }
        let (terms, rest) = step.split_at_mut(means.len());
        for (slice, factor) in
            terms.chunks_mut(self.curvature.group_size * term_len).zip(&self.factors)
        {
            factor.solve_in_place(slice);
        }
        let (loading_steps, intercept_step) = rest.split_at_mut(intercept_offset - means.len());
        for (loading_step, diagonal) in loading_steps
            .chunks_mut(loadings.column_count())
            .zip(diagonal.chunks(loadings.column_count()))
        {
            let floor = (0.1 + self.damping) * simd::sum(diagonal) / diagonal.len() as f64 + 1e-20;
            simd::update_elements(loading_step, diagonal, |entry, curvature| {
                entry / (curvature + floor)
            });
        }
        let floor = if loadings.column_count() > 1 { 0.1 } else { 1e-6 };
        simd::update_elements(
            intercept_step,
            &diagonal[loading_steps.len()..],
            |entry, curvature| entry / (curvature + floor),
        );
        for (term_index, loadings) in loadings.iter_rows().enumerate() {
            let mean_shift = simd::dot(
                &terms[term_index * term_len..][..term_len],
                &means[term_index * term_len..][..term_len],
            );
            simd::add_scaled(intercept_step, -mean_shift, loadings);
        }
        step
    }
}
