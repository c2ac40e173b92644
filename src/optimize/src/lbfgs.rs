//! Riemannian L-BFGS with a backtracking line search.

use std::collections::VecDeque;

use pp_numeric::simd::{add_scaled, dot};
use pp_numeric::{Matrix, Result, linalg};

use crate::{Budget, Manifold, Objective, Optimum, StopReason};

struct LbfgsOptions {
    /// The number of curvature pairs kept. The cost of a step is proportional to it.
    history_size: usize,
    /// The maximum step, in radians. A longer step leaves the basin of the current local maximum,
    /// so its curvature pair is uninformative.
    max_step: f64,
    /// The fraction of the predicted increase that a step must achieve (the Armijo condition).
    sufficient_increase: f64,
    /// The range of the factor that shortens a rejected step, which safeguards the interpolation.
    backtracking_range: (f64, f64),
}

const OPTIONS: LbfgsOptions = LbfgsOptions {
    history_size: 8,
    max_step: 0.7,
    sufficient_increase: 1e-4,
    backtracking_range: (0.1, 0.5),
};

/// One step, the decrease of the gradient over it, and their inner product.
struct CurvaturePair {
    step: Vec<f64>,
    gradient_decrease: Vec<f64>,
    inner_product: f64,
}

/// Maximizes a smooth objective from `start`.
///
/// Curvature pairs are not transported to each new tangent space. The quasi-Newton direction is
/// projected instead, which converges as fast and costs one projection.
pub fn maximize_lbfgs(
    objective: &mut dyn Objective,
    manifold: &Manifold,
    mut start: Matrix,
    budget: Budget,
) -> Result<Optimum> {
    let mut evaluate = |point: &Matrix| -> Result<(f64, Vec<f64>)> {
        let mut gradient = Matrix::zeros(point.row_count(), point.column_count());
        let value = objective.evaluate(point, Some(&mut gradient))?;
        manifold.project_to_tangent(point, gradient.as_mut_slice());
        Ok((value, gradient.into_vec()))
    };
    manifold.retract(&mut start);
    let (value, mut gradient) = evaluate(&start)?;
    let mut best = Optimum::from_start(start, value);
    let mut history = VecDeque::with_capacity(OPTIONS.history_size);
    let mut step_length = budget.initial_step;

    loop {
        let mut direction = compute_quasi_newton_direction(&gradient, &history);
        manifold.project_to_tangent(&best.point, &mut direction);
        let newton_length = linalg::normalize(&mut direction);
        if !history.is_empty() {
            step_length = newton_length;
        }
        step_length = step_length.min(OPTIONS.max_step);
        let slope = dot(&direction, &gradient);

        let (point, value, new_gradient) = loop {
            if slope.is_nan() || slope <= 0.0 || step_length < budget.tolerance {
                best.stop_reason = StopReason::Converged;
                return Ok(best);
            }
            if best.evaluation_count >= budget.max_evaluations {
                return Ok(best);
            }
            let point = manifold.take_step(&best.point, step_length, &direction);
            let (value, new_gradient) = evaluate(&point)?;
            best.evaluation_count += 1;
            let increase = value - best.value;
            if increase > OPTIONS.sufficient_increase * slope * step_length {
                break (point, value, new_gradient);
            }
            // The maximum of the interpolating parabola, as a fraction of the step.
            let factor = 0.5 * slope * step_length / (slope * step_length - increase);
            let (min_factor, max_factor) = OPTIONS.backtracking_range;
            step_length *= if factor > min_factor { factor.min(max_factor) } else { min_factor };
        };

        let step: Vec<f64> = direction.iter().map(|component| component * step_length).collect();
        let mut gradient_decrease = gradient;
        add_scaled(&mut gradient_decrease, -1.0, &new_gradient);
        let inner_product = dot(&step, &gradient_decrease);
        if inner_product > 1e-8 * step_length * dot(&gradient_decrease, &gradient_decrease).sqrt() {
            if history.len() == OPTIONS.history_size {
                history.pop_back();
            }
            history.push_front(CurvaturePair { step, gradient_decrease, inner_product });
        } else {
            // The objective is not concave along this step, so the stored curvature is invalid.
            history.clear();
            step_length *= 2.0;
        }
        (best.point, best.value, gradient) = (point, value, new_gradient);
    }
}

/// The two-loop recursion; `history` is newest first.
fn compute_quasi_newton_direction(gradient: &[f64], history: &VecDeque<CurvaturePair>) -> Vec<f64> {
    let mut direction = gradient.to_vec();
    let mut weights = [0.0; OPTIONS.history_size];
    for (pair, weight) in history.iter().zip(&mut weights) {
        *weight = dot(&pair.step, &direction) / pair.inner_product;
        add_scaled(&mut direction, -*weight, &pair.gradient_decrease);
    }
    if let Some(newest) = history.front() {
        let scale =
            newest.inner_product / dot(&newest.gradient_decrease, &newest.gradient_decrease);
        direction.iter_mut().for_each(|component| *component *= scale);
    }
    for (pair, weight) in history.iter().zip(&weights).rev() {
        let correction = weight - dot(&pair.gradient_decrease, &direction) / pair.inner_product;
        add_scaled(&mut direction, correction, &pair.step);
    }
    direction
}
