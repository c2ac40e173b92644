//! Rosenbrock's method of rotating coordinates (1960), which needs no derivatives.

use pp_numeric::{Matrix, Result, linalg, simd};

use crate::{Budget, Manifold, Objective, Optimum, StopReason};

struct RosenbrockOptions {
    /// Multiplies a step that increased the objective (Rosenbrock's α).
    expansion: f64,
    /// Multiplies a step that did not; the sign reverses it (Rosenbrock's β).
    contraction: f64,
    /// The minimum ratio of successive step lengths. It is between `contraction²` and
    /// `|contraction|`, so each axis is probed once in each direction before it is abandoned.
    min_step_ratio: f64,
}

const OPTIONS: RosenbrockOptions =
    RosenbrockOptions { expansion: 3.0, contraction: -0.5, min_step_ratio: 0.3 };

/// Maximizes a possibly nonsmooth objective from `start`.
///
/// It probes along each of a set of orthogonal axes, expanding a successful step and reversing and
/// contracting a failed one. Once every axis has had a success and a failure, the axes are rotated
/// so that the first is parallel to the total displacement.
pub fn maximize_rosenbrock(
    objective: &mut dyn Objective,
    manifold: &Manifold,
    mut start: Matrix,
    budget: Budget,
) -> Result<Optimum> {
    manifold.retract(&mut start);
    let value = objective.evaluate(&start, None)?;
    let mut best = Optimum::from_start(start, value);
    let mut displacement = vec![0.0; best.point.as_slice().len()];
    let mut axes = Matrix::identity(displacement.len());
    let mut step_length = budget.initial_step;

    while step_length >= budget.tolerance {
        axes = compute_tangent_basis(manifold, &best.point, &displacement, &axes);
        let origin = best.point.clone();
        let mut steps = vec![step_length; axes.row_count()];
        let mut improved = vec![false; axes.row_count()];
        let mut active_axes: Vec<usize> = (0..axes.row_count()).collect();
        while !active_axes.is_empty() {
            for axis in std::mem::take(&mut active_axes) {
                if best.evaluation_count >= budget.max_evaluations {
                    return Ok(best);
                }
                let point = manifold.take_step(&best.point, steps[axis], axes.row(axis));
                let value = objective.evaluate(&point, None)?;
                best.evaluation_count += 1;
                if value > best.value {
                    (best.point, best.value, improved[axis]) = (point, value, true);
                    steps[axis] = (OPTIONS.expansion * steps[axis]).clamp(-1.0, 1.0);
                    active_axes.push(axis);
                } else {
                    steps[axis] *= OPTIONS.contraction;
                    // An axis that fails in both directions has converged at this step length.
                    if !improved[axis] && steps[axis].abs() > OPTIONS.min_step_ratio * step_length {
                        active_axes.push(axis);
                    }
                }
            }
        }
        displacement = best.point.as_slice().to_vec();
        simd::add_scaled(&mut displacement, -1.0, origin.as_slice());
        let displacement_per_axis =
            linalg::normalize(&mut displacement) / (axes.row_count().max(1) as f64).sqrt();
        step_length =
            displacement_per_axis.clamp(OPTIONS.min_step_ratio * step_length, step_length);
    }
    best.stop_reason = StopReason::Converged;
    Ok(best)
}

/// An orthonormal basis of the tangent space, by Gram-Schmidt on `displacement` and then
/// `previous_axes`.
fn compute_tangent_basis(
    manifold: &Manifold,
    point: &Matrix,
    displacement: &[f64],
    previous_axes: &Matrix,
) -> Matrix {
    let mut axes = Matrix::zeros(0, displacement.len());
    for candidate in [displacement].into_iter().chain(previous_axes.iter_rows()) {
        let mut axis = candidate.to_vec();
        manifold.project_to_tangent(point, &mut axis);
        linalg::remove_projections(&mut axis, axes.iter_rows());
        if linalg::normalize(&mut axis) > 1e-5 {
            axes.push_row(&axis);
        }
    }
    axes
}
