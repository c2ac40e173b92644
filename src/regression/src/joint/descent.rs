//! Minimization of the penalized loss with the priors held fixed.
//!
//! The first step is a Levenberg-Marquardt step. A gradient costs far less than a curvature, so
//! L-BFGS steps follow, preconditioned by the same matrix. They also supply the curvature between
//! groups of terms, which the matrix lacks.

use pp_numeric::simd::{add_scaled, dot};
use pp_numeric::{Result, Runtime, linalg};

use super::newton::NewtonSystem;
use super::prior::Prior;
use crate::engine::DirectionSpace;
use crate::loss::Loss;
use crate::model::Model;
use crate::subsampling::SumSource;
use crate::sums::{LossSums, SumRequest};

struct LineSearchOptions {
    /// The maximum rotation of a direction in one step, in radians. The linearization of a ridge
    /// function fails beyond it.
    max_rotation: f64,
    /// The limit on trials. Each costs a pass over the rows, and at least halves the step.
    max_trials: usize,
    /// The fraction of the linearly predicted decrease that a step must achieve (Armijo).
    sufficient_decrease: f64,
}

const OPTIONS: LineSearchOptions =
    LineSearchOptions { max_rotation: 0.6, max_trials: 6, sufficient_decrease: 1e-3 };

/// The loss over `rows`, plus `noise_scale` times the priors' penalties.
pub(super) struct Objective<'a> {
    pub rows: &'a dyn SumSource,
    pub loss: Loss,
    pub priors: &'a [Prior],
    pub space: DirectionSpace<'a>,
    pub noise_scale: f64,
}

/// A model, with the objective and its gradient there.
pub(super) struct Point {
    pub model: Model,
    pub sums: LossSums,
    pub value: f64,
    pub gradient: Vec<f64>,
}

/// One step, the change of the gradient along it, that change preconditioned by the Newton matrix,
/// and the inner product of the first two.
struct SecantPair {
    step: Vec<f64>,
    gradient_change: Vec<f64>,
    preconditioned: Vec<f64>,
    curvature: f64,
}

/// `model` plus `step_length` times `step`, with directions and loadings renormalized.
pub(super) fn apply_step(model: &Model, step_length: f64, step: &[f64]) -> Model {
    let (mut model, mut remainder) = (model.clone(), step);
    let mut update_parameters = |values: &mut [f64]| {
        add_scaled(
            values,
            step_length,
            remainder.split_off(..values.len()).expect("an entry per parameter"),
        );
    };
    for term in &mut model.terms {
        update_parameters(&mut term.direction);
        update_parameters(&mut term.ridge.coefficients);
        linalg::normalize(&mut term.direction);
    }
    for term in &mut model.terms {
        update_parameters(&mut term.loadings);
        linalg::normalize(&mut term.loadings);
    }
    update_parameters(&mut model.intercept);
    model
}

impl Objective<'_> {
    /// Adds the penalties to `sums`, and projects the gradient onto the unit-norm constraints.
    pub fn create_point(&self, model: Model, sums: LossSums) -> Point {
        let (mut value, mut gradient) = (sums.loss, Vec::new());
        for (term_index, (term, prior)) in model.terms.iter().zip(self.priors).enumerate() {
            let offset = gradient.len();
            gradient.extend_from_slice(sums.direction_gradient.row(term_index));
            gradient.extend_from_slice(sums.coefficient_gradient.row(term_index));
            value += self.noise_scale
                * prior.add_penalty_gradient(
                    term,
                    self.space.whitening,
                    self.noise_scale,
                    &mut gradient[offset..],
                );
            let direction_gradient = &mut gradient[offset..][..term.direction.len()];
            match self.space.fixed_directions {
                Some(_) => direction_gradient.fill(0.0),
                None => linalg::remove_projections(direction_gradient, [term.direction.as_slice()]),
            }
        }
        for (term, loading_gradient) in model.terms.iter().zip(sums.loading_gradient.iter_rows()) {
            let offset = gradient.len();
            gradient.extend_from_slice(loading_gradient);
            linalg::remove_projections(&mut gradient[offset..], [term.loadings.as_slice()]);
        }
        gradient.extend_from_slice(&sums.intercept_gradient);
        Point { model, sums, value, gradient }
    }

    /// Takes up to `max_steps` steps, stopping once the directional derivative along a step is
    /// below `tolerance`. Also returns the gain ratio of the first trial: its actual decrease over
    /// the decrease that the quadratic model predicts.
    pub fn minimize_from(
        &self,
        mut point: Point,
        newton: &NewtonSystem<'_>,
        max_steps: usize,
        tolerance: f64,
        runtime: &Runtime,
    ) -> Result<(Point, Option<f64>)> {
        let (mut history, mut gain_ratio) = (Vec::new(), None);
        let mut preconditioned = newton.solve(&point.gradient);
        for step_index in 0..max_steps {
            let mut step = compute_lbfgs_step(&point.gradient, &preconditioned, &history);
            let descent_rate = dot(&step, &point.gradient);
            if descent_rate.is_nan()
                || descent_rate <= if step_index == 0 { 0.0 } else { tolerance }
            {
                break;
            }
            let Some((next, step_length)) =
                self.search_line(&point, &step, descent_rate, &mut gain_ratio, runtime)?
            else {
                break;
            };
            if step_index + 1 < max_steps {
                step.iter_mut().for_each(|entry| *entry *= -step_length);
                let subtract =
                    |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a - b).collect::<Vec<_>>();
                let (gradient_change, next_preconditioned) =
                    (subtract(&next.gradient, &point.gradient), newton.solve(&next.gradient));
                let curvature = dot(&step, &gradient_change);
                if curvature > OPTIONS.sufficient_decrease * step_length * descent_rate {
                    history.push(SecantPair {
                        step,
                        gradient_change,
                        preconditioned: subtract(&next_preconditioned, &preconditioned),
                        curvature,
                    });
                }
                preconditioned = next_preconditioned;
            }
            point = next;
        }
        Ok((point, gain_ratio))
    }

    /// Backtracks along `-step`, and returns the accepted point with its step length. Sets
    /// `gain_ratio` from the first trial if it is `None`.
    fn search_line(
        &self,
        start: &Point,
        step: &[f64],
        descent_rate: f64,
        gain_ratio: &mut Option<f64>,
        runtime: &Runtime,
    ) -> Result<Option<(Point, f64)>> {
        let column_count = start.sums.direction_gradient.column_count();
        let term_len = column_count + start.sums.coefficient_gradient.column_count();
        let max_squared_rotation = (step.chunks(term_len).take(start.model.terms.len()))
            .map(|term_step| dot(&term_step[..column_count], &term_step[..column_count]))
            .fold(0.0, f64::max);
        let mut step_length = (OPTIONS.max_rotation / max_squared_rotation.sqrt()).min(1.0);
        for _ in 0..OPTIONS.max_trials {
            let model = apply_step(&start.model, -step_length, step);
            let sums =
                self.rows.compute_sums(&model, SumRequest::gradient_only(self.loss), runtime)?;
            let trial = self.create_point(model, sums);
            let gain = start.value - trial.value;
            gain_ratio.get_or_insert(gain / (descent_rate / 2.0));
            if gain > OPTIONS.sufficient_decrease * step_length * descent_rate {
                return Ok(Some((trial, step_length)));
            }
            // The minimum of the interpolating parabola, clamped to [0.1, 0.5] of this step.
            let shrink = 0.5 * descent_rate * step_length / (descent_rate * step_length - gain);
            step_length *= if shrink > 0.1 { shrink.min(0.5) } else { 0.1 };
        }
        Ok(None)
    }
}

/// The L-BFGS two-loop recursion, given the `preconditioned` gradient. The step is the negative of
/// the result.
fn compute_lbfgs_step(
    gradient: &[f64],
    preconditioned: &[f64],
    history: &[SecantPair],
) -> Vec<f64> {
    let (mut remainder, mut step) = (gradient.to_vec(), preconditioned.to_vec());
    let mut weights = Vec::with_capacity(history.len());
    for secant in history.iter().rev() {
        let weight = dot(&secant.step, &remainder) / secant.curvature;
        add_scaled(&mut remainder, -weight, &secant.gradient_change);
        add_scaled(&mut step, -weight, &secant.preconditioned);
        weights.push(weight);
    }
    if let Some(newest) = history.last() {
        let noise_scale = newest.curvature / dot(&newest.gradient_change, &newest.preconditioned);
        step.iter_mut().for_each(|entry| *entry *= noise_scale);
    }
    for (secant, weight) in history.iter().zip(weights.iter().rev()) {
        let correction = weight - dot(&secant.gradient_change, &step) / secant.curvature;
        add_scaled(&mut step, correction, &secant.step);
    }
    step
}
