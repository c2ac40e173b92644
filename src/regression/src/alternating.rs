//! Friedman's fit, for any smoother: one term at a time, alternating between its ridge function,
//! its loadings and its direction.
//!
//! Each smooth is stored as a spline fitted to it. That gives the derivatives for Gauss-Newton
//! steps, and one model representation for every smoother.

use pp_numeric::linalg::{self, Cholesky};
use pp_numeric::random::Stream;
use pp_numeric::{Matrix, Result, Runtime, simd};
use pp_optimize::{Budget, Manifold, maximize_rosenbrock};
use pp_smooth::{Scatterplot, Smoother, Spline, SplineSystem};

use crate::engine::{Convergence, DirectionSpace, Engine, FitBudget};
use crate::loss::Loss;
use crate::model::{Model, Term};
use crate::proposal::Residuals;
use crate::sample::{Sample, Subset, combine_rows};

struct TuningOptions {
    /// The number of coefficients of the spline that represents a smooth: enough to follow it.
    spline_size: usize,
    /// The log of that spline's penalty. It is small, and only interpolates across gaps.
    log_penalty: f64,
    /// Whitened projections beyond this fall on the linear tails.
    max_knot: f64,
    /// A relative decrease of the error below this ends a loop.
    tolerance: f64,
    /// The limit on direction steps for a new term, and on backfitting rounds in a full fit.
    max_iterations: usize,
    /// The limit on backfitting rounds in a fit that only compares sizes.
    max_quick_rounds: usize,
    /// The direction steps for each term in a round. Few are needed, since the rounds repeat them.
    steps_per_round: usize,
}

const TUNING: TuningOptions = TuningOptions {
    spline_size: 43,
    log_penalty: -2.0,
    max_knot: 6.0,
    tolerance: 1e-3,
    max_iterations: 20,
    max_quick_rounds: 3,
    steps_per_round: 2,
};

/// How a term's direction is found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Optimizer {
    /// Steps that hold the ridge function fixed, each followed by a new smooth (1984).
    GaussNewton,
    /// A search without derivatives, with a smooth for every trial (1981).
    Rosenbrock,
}

/// What is refitted in the earlier terms once a term is added.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Backfit {
    /// No refitting: the fit is stagewise.
    None,
    /// Their ridge functions and loadings.
    Functions,
    /// Their directions too.
    Directions,
}

/// The user's options for the alternating fit.
#[derive(Clone, Copy, Debug)]
pub struct AlternatingOptions {
    /// The smoother of each ridge function.
    pub smoother: Smoother,
    /// The search for each direction.
    pub optimizer: Optimizer,
    /// What is refitted.
    pub backfit: Backfit,
}

#[derive(Clone)]
pub(crate) struct AlternatingEngine<'a> {
    pub options: AlternatingOptions,
    pub space: DirectionSpace<'a>,
    pub model: Model,
}

/// Fits one term to the partial residuals of the others.
struct TermFitter<'a> {
    options: AlternatingOptions,
    sample: &'a Sample,
    /// `outputs x rows`.
    partial_residuals: &'a Matrix,
    runtime: &'a Runtime,
}

/// A term, with its projection and the weighted residual sum of squares of its smooth.
struct Trial {
    term: Term,
    projection: Vec<f64>,
    squared_error: f64,
}

/// Adds `sign` times a term to `residuals`.
fn add_to_residuals(residuals: &mut Matrix, sign: f64, term: &Term, sample: &Sample) {
    let mut values = combine_rows(&sample.x, &term.direction);
    term.ridge.evaluate(&mut values);
    for (row, loading) in residuals.iter_rows_mut().zip(&term.loadings) {
        simd::add_scaled(row, sign * loading, &values);
    }
}

fn sum_weighted_squares(rows: &Matrix, weights: &[f64]) -> f64 {
    rows.iter_rows().map(|row| simd::sum_pair_terms(row, weights, |r, w| [w * r * r])[0]).sum()
}

impl TermFitter<'_> {
    fn combine_responses(&self, loadings: &[f64]) -> Vec<f64> {
        combine_rows(self.partial_residuals, loadings)
    }

    /// Smooths along a direction, and then refits the loadings.
    fn smooth_along(&self, direction: &[f64], loadings: &[f64]) -> Result<Trial> {
        let (projection, weights) = (combine_rows(&self.sample.x, direction), &self.sample.weights);
        let scatter =
            Scatterplot::new(&projection, &self.combine_responses(loadings), Some(weights), None)?;
        let smooth = self.options.smoother.smooth_scatterplot(&scatter, self.runtime)?.fitted;
        let (low, high) = simd::min_max(&projection);
        let knots = Spline::zero(
            low.clamp(-TUNING.max_knot, -1e-3),
            high.clamp(1e-3, TUNING.max_knot),
            TUNING.spline_size,
        );
        let ridge = SplineSystem::new(knots, false, &projection, &smooth, weights)
            .fit_spline(TUNING.log_penalty);

        let mut weighted = smooth.clone();
        simd::update_elements(&mut weighted, weights, |value, weight| value * weight);
        let mut covariances: Vec<f64> =
            self.partial_residuals.iter_rows().map(|row| simd::dot(row, &weighted)).collect();
        let cross_product =
            if loadings.len() == 1 { covariances[0] } else { linalg::normalize(&mut covariances) };
        let loadings = if loadings.len() == 1 || cross_product == 0.0 {
            loadings.to_vec()
        } else {
            covariances
        };
        let squared_error = sum_weighted_squares(self.partial_residuals, weights)
            - 2.0 * cross_product
            + simd::dot(&smooth, &weighted);
        Ok(Trial {
            term: Term { direction: direction.to_vec(), ridge, loadings },
            projection,
            squared_error,
        })
    }

    /// The least-squares update of the direction, with the ridge function held fixed.
    fn compute_gauss_newton_step(&self, trial: &Trial) -> Result<Vec<f64>> {
        let Trial { term, projection, .. } = trial;
        let (mut errors, mut slopes, weights) =
            (projection.clone(), projection.clone(), &self.sample.weights);
        term.ridge.evaluate(&mut errors);
        term.ridge.evaluate_derivative(&mut slopes);
        simd::update_elements(&mut errors, &self.combine_responses(&term.loadings), |fitted, y| {
            y - fitted
        });
        let root_weights: Vec<f64> = weights.iter().map(|weight| weight.sqrt()).collect();
        simd::update_elements(&mut errors, &root_weights, |residual, root_weight| {
            residual * root_weight
        });
        simd::update_elements(&mut slopes, &root_weights, |slope, root_weight| slope * root_weight);
        // Remove each column's component along the projection: it only rescales the projection,
        // which the next smooth undoes.
        let mut jacobian = self.sample.x.clone();
        for (column, &entry) in jacobian.iter_rows_mut().zip(&term.direction) {
            simd::add_scaled(column, -entry, projection);
            simd::update_elements(column, &slopes, |x, slope| x * slope);
        }
        let mut normal_matrix =
            linalg::matrix_product(jacobian.view(), jacobian.view().transpose());
        let ridge = 1e-4 * simd::dot(&slopes, &slopes) + 1e-30;
        (0..normal_matrix.row_count()).for_each(|j| normal_matrix[(j, j)] += ridge);
        let gradient: Vec<f64> =
            jacobian.iter_rows().map(|column| simd::dot(column, &errors)).collect();
        Ok(Cholesky::new(&normal_matrix)?.solve(&gradient))
    }

    /// Improves the direction by at most `max_steps` Gauss-Newton steps, or by a derivative-free
    /// search of similar cost.
    fn optimize_direction(&self, mut best: Trial, max_steps: usize) -> Result<Trial> {
        let column_count = best.term.direction.len();
        if column_count == 1 {
            return Ok(best);
        }
        if self.options.optimizer == Optimizer::Rosenbrock {
            let loadings = &best.term.loadings;
            let mut objective = |point: &Matrix, _: Option<&mut Matrix>| {
                Ok(-self.smooth_along(point.row(0), loadings)?.squared_error)
            };
            let start = Matrix::from_rows(column_count, [&best.term.direction]);
            let budget = Budget {
                max_evaluations: 2 * max_steps * column_count,
                tolerance: 3e-3,
                initial_step: 0.1,
            };
            return self.smooth_along(
                maximize_rosenbrock(&mut objective, &Manifold::Frames, start, budget)?.point.row(0),
                loadings,
            );
        }
        for _ in 0..max_steps {
            let (step, previous_error) =
                (self.compute_gauss_newton_step(&best)?, best.squared_error);
            for step_length in [1.0, 0.5, 0.125] {
                let mut direction = best.term.direction.clone();
                simd::add_scaled(&mut direction, step_length, &step);
                linalg::normalize(&mut direction);
                let trial = self.smooth_along(&direction, &best.term.loadings)?;
                if trial.squared_error < best.squared_error {
                    best = trial;
                    break;
                }
            }
            if previous_error - best.squared_error <= TUNING.tolerance * best.squared_error {
                break;
            }
        }
        Ok(best)
    }
}

impl AlternatingEngine<'_> {
    fn compute_residuals(&self, sample: &Sample, runtime: &Runtime) -> Result<Matrix> {
        let mut residuals = sample.all_rows().predict_means(&self.model, Loss::Squared, runtime)?;
        simd::update_elements(residuals.as_mut_slice(), sample.y.as_slice(), |fitted, y| {
            y - fitted
        });
        Ok(residuals)
    }

    /// Moves the residuals' means into the intercept.
    fn center_residuals(&mut self, residuals: &mut Matrix, weights: &[f64]) {
        for (row, intercept) in residuals.iter_rows_mut().zip(&mut self.model.intercept) {
            let mean = simd::dot(row, weights) / simd::sum(weights);
            simd::map_in_place(row, |residual| residual - mean);
            *intercept += mean;
        }
    }
}

impl Engine for AlternatingEngine<'_> {
    fn model(&self) -> &Model {
        &self.model
    }

    fn refits_directions(&self) -> bool {
        self.options.backfit == Backfit::Directions && self.space.fixed_directions.is_none()
    }

    fn add_term(
        &mut self,
        subset: Subset<'_>,
        stream: &mut Stream,
        runtime: &Runtime,
    ) -> Result<()> {
        let start = Residuals::new(subset, &self.model, Loss::Squared, runtime)?;
        let start =
            start.propose_term(&self.model, self.space, TUNING.spline_size, stream, runtime)?;
        let sample = &subset.to_sample();
        let partial_residuals = &self.compute_residuals(sample, runtime)?;
        let fitter = TermFitter { options: self.options, sample, partial_residuals, runtime };
        let trial = fitter.smooth_along(&start.direction, &start.loadings)?;
        self.model.terms.push(
            if self.space.fixed_directions.is_some() {
                trial
            } else {
                fitter.optimize_direction(trial, TUNING.max_iterations)?
            }
            .term,
        );
        Ok(())
    }

    /// Drops the term of least variance.
    fn remove_weakest_term(&mut self, subset: Subset<'_>, _: &Runtime) -> Result<()> {
        let sample = subset.to_sample();
        let total_weight = simd::sum(&sample.weights);
        let variance = |values: &[f64]| {
            let [sum, squares] =
                simd::sum_pair_terms(values, &sample.weights, |f, w| [w * f, w * f * f]);
            squares - sum * sum / total_weight
        };
        let values = self.model.evaluate_terms(sample.x.view());
        let weakest =
            values.iter_rows().map(variance).enumerate().min_by(|a, b| a.1.total_cmp(&b.1));
        self.model.terms.remove(weakest.expect("at least one term").0);
        Ok(())
    }

    fn refit_terms(
        &mut self,
        subset: Subset<'_>,
        budget: FitBudget,
        runtime: &Runtime,
    ) -> Result<Convergence> {
        let sample = &subset.to_sample();
        let mut residuals = self.compute_residuals(sample, runtime)?;
        self.center_residuals(&mut residuals, &sample.weights);
        let refits_directions = self.refits_directions();
        let max_rounds = if budget == FitBudget::Quick {
            TUNING.max_quick_rounds
        } else {
            TUNING.max_iterations
        };
        let mut convergence =
            Convergence { round_count: 0, converged: self.options.backfit == Backfit::None };
        while convergence.round_count < max_rounds && !convergence.converged {
            let previous_error = sum_weighted_squares(&residuals, &sample.weights);
            for term in &mut self.model.terms {
                let current_error = sum_weighted_squares(&residuals, &sample.weights);
                add_to_residuals(&mut residuals, 1.0, term, sample);
                let fitter = TermFitter {
                    options: self.options,
                    sample,
                    partial_residuals: &residuals,
                    runtime,
                };
                let mut trial = fitter.smooth_along(&term.direction, &term.loadings)?;
                if refits_directions {
                    trial = fitter.optimize_direction(trial, TUNING.steps_per_round)?;
                }
                // A smoother is not an orthogonal projection, so a refit can increase the error.
                let mut updated_residuals = residuals.clone();
                add_to_residuals(&mut updated_residuals, -1.0, &trial.term, sample);
                if sum_weighted_squares(&updated_residuals, &sample.weights) < current_error {
                    (*term, residuals) = (trial.term, updated_residuals);
                } else {
                    add_to_residuals(&mut residuals, -1.0, term, sample);
                }
            }
            self.center_residuals(&mut residuals, &sample.weights);
            convergence.round_count += 1;
            convergence.converged = sum_weighted_squares(&residuals, &sample.weights)
                >= (1.0 - TUNING.tolerance) * previous_error;
        }
        Ok(convergence)
    }
}
