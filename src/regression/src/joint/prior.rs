//! The penalties, as normal priors whose precisions maximize the marginal likelihood.
//!
//! Each update is the Fellner-Schall update: a precision becomes the number of parameters that the
//! data determine under it, divided by their sum of squares.

use pp_numeric::{Matrix, linalg, simd};

use super::regularization::Regularization;
use crate::engine::DirectionSpace;
use crate::model::Term;
use crate::whitening::Whitening;

/// The stencils of the penalized differences of the spline coefficients: orders 1, 2 and 3.
const STENCILS: [&[f64]; 3] = [&[-1.0, 1.0], &[1.0, -2.0, 1.0], &[-1.0, 3.0, -3.0, 1.0]];
/// A precision stops growing once the data determine fewer than this many of its parameters.
const MIN_DETERMINED: f64 = 1e-4;

/// The precisions of one term.
#[derive(Clone, Debug)]
pub(super) struct Prior {
    /// The precision of the direction's entry for each standardized column.
    pub column_precisions: Vec<f64>,
    /// The precision of each order of difference of the spline coefficients.
    pub difference_precisions: [f64; 3],
}

/// The parts of a term's posterior covariance that the updates need.
#[derive(Clone, Debug)]
pub(super) struct Posterior {
    /// The variance of the direction's entry for each standardized column.
    pub column_variances: Vec<f64>,
    /// The covariance of the coefficients.
    pub coefficient_covariance: Matrix,
}

fn compute_differences<'a>(
    values: &'a [f64],
    stencil: &'a [f64],
) -> impl Iterator<Item = f64> + 'a {
    values
        .windows(stencil.len())
        .map(move |window| window.iter().zip(stencil).map(|(a, b)| a * b).sum())
}

fn compute_roughness(coefficients: &[f64]) -> [f64; 3] {
    STENCILS.map(|stencil| compute_differences(coefficients, stencil).map(|d| d * d).sum())
}

/// Calls `visit(row, column, entry)` for each addend of DᵀD, where D applies `stencil`.
fn visit_penalty_entries(
    spline_size: usize,
    stencil: &[f64],
    mut visit: impl FnMut(usize, usize, f64),
) {
    for offset in 0..=spline_size - stencil.len() {
        for (i, a) in stencil.iter().enumerate() {
            stencil.iter().enumerate().for_each(|(j, b)| visit(offset + i, offset + j, a * b));
        }
    }
}

/// Moves `precision` toward `target`, by a factor of at most 10.
fn update_precision(precision: &mut f64, target: f64) {
    *precision = target.max(*precision / 10.0).min(*precision * 10.0).clamp(1e-12, 1e16);
}

impl Prior {
    /// A weak prior on the direction, and one that matches the term's current smoothness.
    pub fn for_new_term(term: &Term, space: DirectionSpace<'_>) -> Self {
        let entries = space.whitening.map_to_columns(&term.direction);
        let [first_order, second_order, _] = compute_roughness(&term.ridge.coefficients);
        let second_order = 3.0 / (second_order + 0.01 * first_order + 1e-12);
        Self {
            column_precisions: vec![
                entries.len() as f64 / simd::dot(&entries, &entries).max(1.0);
                entries.len()
            ],
            difference_precisions: [1.0 / (first_order + 1e-12), second_order, second_order],
        }
    }

    /// Adds `noise_scale` times the penalty's gradient to `gradient` (direction, then
    /// coefficients), and returns the unscaled penalty.
    pub fn add_penalty_gradient(
        &self,
        term: &Term,
        whitening: &Whitening,
        noise_scale: f64,
        gradient: &mut [f64],
    ) -> f64 {
        let (direction, coefficients) = gradient.split_at_mut(term.direction.len());
        let mut total = 0.0;
        for (row, precision) in whitening.to_standardized.iter_rows().zip(&self.column_precisions) {
            let entry = simd::dot(row, &term.direction);
            total += precision * entry * entry;
            simd::add_scaled(direction, noise_scale * precision * entry, row);
        }
        for (stencil, precision) in STENCILS.iter().zip(self.difference_precisions) {
            for (offset, difference) in
                compute_differences(&term.ridge.coefficients, stencil).enumerate()
            {
                total += precision * difference * difference;
                for (partial, entry) in coefficients[offset..].iter_mut().zip(*stencil) {
                    *partial += noise_scale * precision * difference * entry;
                }
            }
        }
        total / 2.0
    }

    /// Adds `noise_scale` times the penalty's Hessian to the diagonal block of `matrix` at
    /// `offset`.
    pub fn add_hessian(
        &self,
        matrix: &mut Matrix,
        offset: usize,
        spline_size: usize,
        whitening: &Whitening,
        noise_scale: f64,
    ) {
        let (to_standardized, column_count) =
            (&whitening.to_standardized, self.column_precisions.len());
        let scaled = Matrix::from_fn(column_count, column_count, |i, j| {
            noise_scale * self.column_precisions[i] * to_standardized[(i, j)]
        });
        let block = matrix.view_mut().submatrix_mut(offset, offset, column_count, column_count);
        linalg::multiply_into(
            block,
            pp_numeric::faer::Accum::Add,
            to_standardized.view(),
            scaled.view(),
        );
        let offset = offset + column_count;
        for (stencil, precision) in STENCILS.iter().zip(self.difference_precisions) {
            visit_penalty_entries(spline_size, stencil, |i, j, entry| {
                matrix[(offset + i, offset + j)] += noise_scale * precision * entry
            });
        }
    }

    /// Forces the direction's entries at `column_indices` to zero.
    pub fn exclude_columns(&mut self, column_indices: &[usize], posterior: &Posterior) {
        let max_variance = simd::min_max(&posterior.column_variances).1;
        for &column in column_indices {
            self.column_precisions[column] =
                (1e8 / max_variance.max(1e-12)).max(1e4 * self.column_precisions[column]);
        }
    }

    /// For each column, the fraction of the direction's entry that the data determine.
    pub fn compute_determined_fractions(&self, posterior: &Posterior) -> Vec<f64> {
        let compute_fraction =
            |(precision, variance): (&f64, &f64)| (1.0 - precision * variance).clamp(1e-9, 1.0);
        self.column_precisions
            .iter()
            .zip(&posterior.column_variances)
            .map(compute_fraction)
            .collect()
    }

    /// Updates the penalties on the coefficients, and returns their degrees of freedom.
    ///
    /// `direction_df` is the effective number of parameters of the direction. Uncertainty in the
    /// direction adds error in proportion to the squared slope, so they count toward the first
    /// differences. This shrinks to zero a term that explains no more than a search finds in noise.
    fn update_difference_precisions(
        &mut self,
        term: &Term,
        posterior: &Posterior,
        direction_df: f64,
        regularization: Regularization,
        term_count: usize,
    ) -> f64 {
        let (smoothing_factor, search_cost) = regularization.get_penalty_factors(term_count);
        let spline_size = term.ridge.coefficients.len();
        let compute_traces = |covariance: &Matrix| {
            STENCILS.map(|stencil| {
                let mut total = 0.0;
                visit_penalty_entries(spline_size, stencil, |i, j, entry| {
                    total += entry * covariance[(i, j)]
                });
                total
            })
        };
        // No order of difference penalizes a constant. Constraining one coefficient makes the
        // matrix invertible without changing the distribution of the differences.
        let mut precision = Matrix::zeros(spline_size, spline_size);
        for (stencil, weight) in STENCILS.iter().zip(self.difference_precisions) {
            visit_penalty_entries(spline_size, stencil, |i, j, entry| {
                precision[(i, j)] += weight * entry
            });
        }
        precision[(0, 0)] *= 2.0;
        let Ok(factor) = linalg::Cholesky::new(&precision) else { return 1.0 };
        let (prior_traces, posterior_traces) =
            (compute_traces(&factor.inverse()), compute_traces(&posterior.coefficient_covariance));
        let squares = compute_roughness(&term.ridge.coefficients);
        let mut effective_df = 0.0;
        for order in 0..3 {
            let determined = (self.difference_precisions[order]
                * (prior_traces[order] - posterior_traces[order]))
                .max(1e-9);
            effective_df += determined;
            let penalized_df = determined * smoothing_factor
                + if order == 0 { search_cost * direction_df } else { 0.0 };
            let target = penalized_df / (squares[order] + 1e-300);
            if determined > MIN_DETERMINED || target < self.difference_precisions[order] {
                update_precision(&mut self.difference_precisions[order], target);
            }
        }
        let [first_order, second_order, third_order] = &mut self.difference_precisions;
        *first_order = first_order.max(regularization.min_first_order_precision);
        *second_order = second_order.min(1e7 * *first_order);
        *third_order = third_order.min(1e7 * *first_order);
        effective_df
    }
}

/// Updates every term's precisions, and returns the model's degrees of freedom.
pub(super) fn update_priors(
    priors: &mut [Prior],
    terms: &[Term],
    posteriors: &[Posterior],
    space: DirectionSpace<'_>,
    excluded_columns: &[bool],
    regularization: Regularization,
) -> f64 {
    let (whitening, refits_directions) = (space.whitening, space.fixed_directions.is_none());
    let column_count = whitening.column_axes.row_count();
    let entries: Vec<_> =
        terms.iter().map(|term| whitening.map_to_columns(&term.direction)).collect();
    let fractions: Vec<_> = priors
        .iter()
        .zip(posteriors)
        .map(|(prior, posterior)| prior.compute_determined_fractions(posterior))
        .collect();
    let (mut squares, mut determined) = (vec![0.0; column_count], vec![0.0; column_count]);
    for (entries, fractions) in entries.iter().zip(&fractions) {
        simd::update_elements(&mut squares, entries, |total, entry| total + entry * entry);
        simd::add_scaled(&mut determined, 1.0, fractions);
    }
    // Hierarchical shrinkage: each entry's variance is pooled with that of its column over all
    // terms, and each column's with that of all columns.
    let overall_variance = simd::sum(&squares) / simd::sum(&determined);
    let Regularization { global_pooling, column_pooling, .. } = regularization;
    let mut effective_df = 0.0;
    for (term_index, prior) in priors.iter_mut().enumerate() {
        for j in (0..column_count).filter(|&j| refits_directions && !excluded_columns[j]) {
            let pooled =
                (squares[j] + global_pooling * overall_variance) / (determined[j] + global_pooling);
            let variance = (entries[term_index][j].powi(2) + column_pooling * pooled)
                / (fractions[term_index][j] + column_pooling);
            if fractions[term_index][j] > MIN_DETERMINED
                || 1.0 / variance < prior.column_precisions[j]
            {
                update_precision(&mut prior.column_precisions[j], 1.0 / variance);
            }
        }
        let direction_df = if refits_directions {
            (simd::sum(&fractions[term_index]) - 1.0).max(0.0)
        } else {
            0.0
        };
        effective_df += direction_df
            + (terms[term_index].loadings.len() - 1) as f64
            + prior.update_difference_precisions(
                &terms[term_index],
                &posteriors[term_index],
                direction_df,
                regularization,
                terms.len(),
            );
    }
    effective_df
}
