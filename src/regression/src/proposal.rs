//! Proposal of the next term: many directions are scored on the residuals, and the best few are
//! refined by Gauss-Newton steps.
//!
//! A direction's score is the variance that a quintic in the clipped projection explains. That
//! needs only sums of powers, which vectorize, so a row costs under a nanosecond.

use pp_numeric::faer::Accum;
use pp_numeric::random::{self, Stream};
use pp_numeric::{Matrix, Result, Runtime, linalg, simd};
use pp_smooth::Spline;

use crate::engine::DirectionSpace;
use crate::loss::Loss;
use crate::model::{Model, Term};
use crate::quintic::{COEFFICIENT_COUNT, NormalEquations, evaluate_polynomial, sum_powers};
use crate::sample::{Subset, combine_rows};
use crate::whitening::Whitening;

struct ProposalOptions {
    /// Projections are clipped at this many standard deviations, so that the tails do not dominate
    /// the quintic.
    clip_deviations: f64,
    /// The number of random starts of each kind. They find terms that low moments miss.
    random_start_count: usize,
    /// The number of best starts that are refined, since the score has many local maxima.
    refined_start_count: usize,
    /// The Gauss-Newton steps for each. Few are needed, because the engine refits the direction.
    refinement_step_count: usize,
    /// The floor on logistic curvatures, as a fraction of their mean.
    curvature_floor: f64,
    /// Knots end within this many standard deviations, beyond which there are too few rows.
    max_knot: f64,
}

const OPTIONS: ProposalOptions = ProposalOptions {
    clip_deviations: 2.5,
    random_start_count: 8,
    refined_start_count: 8,
    refinement_step_count: 4,
    curvature_floor: 0.2,
    max_knot: 4.0,
};

/// The working residuals of a model, with the rows that they belong to.
pub(crate) struct Residuals {
    /// `columns x rows`.
    pub x: Matrix,
    /// Minus the loss's gradient with respect to the outputs, `outputs x rows`.
    pub errors: Matrix,
    /// Each row's weight in a Newton step.
    pub weights: Vec<f64>,
}

/// A quintic in a projection, fitted to the residuals.
#[derive(Clone)]
struct Candidate {
    /// The decrease in the weighted sum of squares.
    gain: f64,
    direction: Vec<f64>,
    loadings: Vec<f64>,
    /// The projection is divided by this, and clipped to ±1.
    clip_radius: f64,
    quintic: [f64; COEFFICIENT_COUNT],
}

impl Residuals {
    pub fn new(subset: Subset<'_>, model: &Model, loss: Loss, runtime: &Runtime) -> Result<Self> {
        let mut errors = subset.predict_means(model, loss, runtime)?;
        let sample = subset.to_sample();
        let mut weights = vec![0.0; subset.len()];
        let output_weight = 1.0
            / if loss == Loss::Logistic { errors.row_count().min(2) } else { errors.row_count() }
                as f64;
        for (errors, y) in errors.iter_rows_mut().zip(sample.y.iter_rows()) {
            simd::update_elements(&mut weights, errors, |total, mean| {
                total + output_weight * loss.compute_curvature(mean)
            });
            simd::update_elements(errors, y, |mean, y| y - mean);
            simd::update_elements(errors, &sample.weights, |error, weight| error * weight);
        }
        if loss == Loss::Logistic {
            // A confidently misclassified row has no curvature, and would give an unbounded step.
            let floor = OPTIONS.curvature_floor * simd::sum(&weights) / subset.len() as f64;
            simd::map_in_place(&mut weights, |curvature| curvature + floor);
        }
        simd::update_elements(&mut weights, &sample.weights, |curvature, weight| {
            curvature * weight
        });
        Ok(Self { x: sample.x, errors, weights })
    }

    /// Fits the quintic along `direction`. On return, `projection` is scaled and clipped to ±1.
    fn fit_quintic(&self, direction: &[f64], projection: &mut [f64]) -> Candidate {
        let [total, squares] = simd::sum_pair_terms(projection, &self.weights, |projection, w| {
            [w, w * projection * projection]
        });
        let clip_radius = OPTIONS.clip_deviations * (squares / total).sqrt().max(1e-6);
        simd::map_in_place(projection, |projection| {
            (projection * (1.0 / clip_radius)).clamp(-1.0, 1.0)
        });
        let equations = NormalEquations::new(sum_powers(projection, &self.weights));
        let by_output: Vec<[f64; COEFFICIENT_COUNT]> = self
            .errors
            .iter_rows()
            .map(|errors| equations.solve_forward(sum_powers(projection, errors)))
            .collect();
        // The best single curve for all outputs, by power iteration from the largest.
        let inner_product = |a: &[f64; COEFFICIENT_COUNT], b: &[f64; COEFFICIENT_COUNT]| {
            (1..COEFFICIENT_COUNT).map(|i| a[i] * b[i]).sum::<f64>()
        };
        let largest =
            by_output.iter().max_by(|a, b| inner_product(a, a).total_cmp(&inner_product(b, b)));
        let (mut curve, mut loadings) = (*largest.expect("at least one output"), vec![1.0]);
        for _ in 0..if by_output.len() > 1 { 3 } else { 0 } {
            loadings = by_output.iter().map(|output| inner_product(output, &curve)).collect();
            if linalg::normalize(&mut loadings) == 0.0 {
                loadings[0] = 1.0;
            }
            curve = std::array::from_fn(|i| {
                by_output.iter().zip(&loadings).map(|(output, loading)| output[i] * loading).sum()
            });
        }
        let (gain, quintic) = (inner_product(&curve, &curve), equations.solve_backward(curve));
        Candidate { gain, direction: direction.to_vec(), loadings, clip_radius, quintic }
    }

    /// Fits a quintic along each direction. If `take_step`, also updates each direction in place by
    /// one Gauss-Newton step.
    fn score_directions(
        &self,
        directions: &mut Matrix,
        take_step: bool,
        runtime: &Runtime,
    ) -> Result<Vec<Candidate>> {
        let (row_count, column_count) = (self.x.column_count(), self.x.row_count());
        let batch_len = if take_step { 4 } else { 16 };
        let batches = directions.as_mut_slice().chunks_mut(batch_len * column_count);
        let batch_candidates = runtime.map_items(
            batches,
            (batch_len * row_count * (1 + self.errors.row_count())) as f64,
            |_, batch| {
                let mut directions = Matrix::from_rows(column_count, batch.chunks(column_count));
                let mut projections = linalg::matrix_product(directions.view(), self.x.view());
                let pairs = directions.iter_rows().zip(projections.iter_rows_mut());
                let candidates: Vec<_> = pairs
                    .map(|(direction, projection)| self.fit_quintic(direction, projection))
                    .collect();
                if take_step {
                    candidates
                        .iter()
                        .zip(projections.iter_rows_mut())
                        .for_each(|(candidate, t)| self.compute_row_gradients(candidate, t));
                    linalg::multiply_into(
                        directions.view_mut(),
                        Accum::Add,
                        projections.view(),
                        self.x.view().transpose(),
                    );
                    for (updated, direction) in
                        directions.iter_rows_mut().zip(batch.chunks_mut(column_count))
                    {
                        if linalg::normalize(updated) > 0.0 {
                            direction.copy_from_slice(updated);
                        }
                    }
                }
                Ok(candidates)
            },
        )?;
        Ok(batch_candidates.concat())
    }

    /// Replaces the clipped projection `t` by each row's coefficient in the Gauss-Newton step of
    /// the direction. On whitened rows the Gauss-Newton matrix is nearly a multiple of the
    /// identity.
    fn compute_row_gradients(&self, candidate: &Candidate, t: &mut [f64]) {
        let mut errors = vec![0.0; t.len()];
        for (row, &loading) in self.errors.iter_rows().zip(&candidate.loadings) {
            simd::add_scaled(&mut errors, loading, row);
        }
        let quintic = candidate.quintic;
        let slope: [f64; COEFFICIENT_COUNT - 1] =
            std::array::from_fn(|k| (k + 1) as f64 * quintic[k + 1] / candidate.clip_radius);
        let slope_at = |t: f64| if t.abs() < 1.0 { evaluate_polynomial(&slope, t) } else { 0.0 };
        let [curvature] =
            simd::sum_pair_terms(t, &self.weights, |t, w| [w * slope_at(t) * slope_at(t)]);
        let step = 1.0 / (curvature + 1e-300);
        simd::run_vectorized(
            #[inline(always)]
            || {
                for ((t, error), weight) in t.iter_mut().zip(&errors).zip(&self.weights) {
                    *t = step * slope_at(*t) * (error - weight * evaluate_polynomial(&quintic, *t));
                }
            },
        );
    }

    /// Starting directions from low moments of the residuals: each output's least-squares slope,
    /// and the principal Hessian directions (Li 1992) of the output with the largest residuals.
    fn compute_moment_directions(&self) -> Result<Matrix> {
        let mut directions = linalg::matrix_product(self.errors.view(), self.x.view().transpose());
        let sum_squares = |errors: &&[f64]| simd::dot(errors, errors);
        let errors =
            self.errors.iter_rows().max_by(|a, b| sum_squares(a).total_cmp(&sum_squares(b)));
        let mut weighted = self.x.clone();
        weighted.iter_rows_mut().for_each(|x| {
            simd::update_elements(x, errors.expect("at least one output"), |x, e| x * e)
        });
        let hessian = linalg::matrix_product(weighted.view(), self.x.view().transpose());
        let vectors = linalg::compute_symmetric_eigen(&hessian)?.1;
        for rank in 0..(vectors.row_count() / 2).min(2) {
            directions.push_row(vectors.row(rank));
            directions.push_row(vectors.row(vectors.row_count() - 1 - rank));
        }
        Ok(directions)
    }

    /// Unit starting directions: moment directions, column axes and random directions.
    fn create_starts(
        &self,
        model: &Model,
        whitening: &Whitening,
        stream: &mut Stream,
    ) -> Result<Matrix> {
        let column_count = self.x.row_count();
        let mut starts = self.compute_moment_directions()?;
        whitening.column_axes.iter_rows().for_each(|axis| starts.push_row(axis));
        random::sample_normal_matrix(stream, OPTIONS.random_start_count, column_count)
            .iter_rows()
            .for_each(|row| starts.push_row(row));
        if model.terms.len() > 1 {
            // Interactions lie in the span of the directions already found.
            let mixtures =
                random::sample_normal_matrix(stream, OPTIONS.random_start_count, model.terms.len())
                    .map(|x| x.powi(3));
            let mixed = linalg::matrix_product(
                mixtures.view(),
                model.stack_directions(column_count).view(),
            );
            mixed.iter_rows().for_each(|row| starts.push_row(row));
        }
        for start in starts.iter_rows_mut() {
            if linalg::normalize(start) == 0.0 {
                start[0] = 1.0;
            }
        }
        Ok(starts)
    }

    /// The direction that explains most of the residuals of `model`, among those searched.
    fn find_best_direction(
        &self,
        model: &Model,
        whitening: &Whitening,
        stream: &mut Stream,
        runtime: &Runtime,
    ) -> Result<Vec<f64>> {
        let column_count = self.x.row_count();
        let mut starts = self.create_starts(model, whitening, stream)?;
        let mut best = self.score_directions(&mut starts, false, runtime)?;
        let by_gain = |a: &Candidate, b: &Candidate| b.gain.total_cmp(&a.gain);
        best.sort_by(by_gain);
        best.truncate(OPTIONS.refined_start_count);
        let mut refined_directions =
            Matrix::from_rows(column_count, best.iter().map(|candidate| &candidate.direction));
        for _ in 0..OPTIONS.refinement_step_count {
            best.extend(self.score_directions(&mut refined_directions, true, runtime)?);
        }
        Ok(best.into_iter().min_by(by_gain).expect("at least one candidate").direction)
    }

    /// The term to add to `model`, with `spline_size` coefficients. Its direction is the next fixed
    /// direction if there are any, and otherwise the best that the search finds.
    pub fn propose_term(
        &self,
        model: &Model,
        space: DirectionSpace<'_>,
        spline_size: usize,
        stream: &mut Stream,
        runtime: &Runtime,
    ) -> Result<Term> {
        let direction = match space.fixed_directions {
            Some(fixed) => fixed.row(model.terms.len()).to_vec(),
            None => self.find_best_direction(model, space.whitening, stream, runtime)?,
        };
        let mut projection = combine_rows(&self.x, &direction);
        let (low, high) = choose_knot_range(simd::min_max(&projection));
        let Candidate { loadings, clip_radius, quintic, .. } =
            self.fit_quintic(&direction, &mut projection);
        let mut ridge = Spline::zero(low, high, spline_size);
        let evaluate_at_knot = |k| {
            evaluate_polynomial(
                &quintic,
                (ridge.greville_abscissa(k) / clip_radius).clamp(-1.0, 1.0),
            )
        };
        ridge.coefficients = (0..spline_size).map(evaluate_at_knot).collect();
        Ok(Term { direction, ridge, loadings })
    }
}

/// The knot range, given the range of a whitened projection. The few rows outside it fall on the
/// linear tails.
pub(crate) fn choose_knot_range((low, high): (f64, f64)) -> (f64, f64) {
    (low.clamp(-OPTIONS.max_knot, -1e-3), high.clamp(1e-3, OPTIONS.max_knot))
}
