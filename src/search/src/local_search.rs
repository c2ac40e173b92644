//! A projection index as an objective function, and local maximization from one start.

use pp_index::{Context, Index};
use pp_numeric::{Matrix, Result, Runtime, ensure, linalg};
use pp_optimize::{Budget, Manifold, Objective, StopReason, maximize_lbfgs, maximize_rosenbrock};

use crate::Projector;
use crate::options::OPTIONS;

/// The local optimizer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Optimizer {
    /// Riemannian L-BFGS, for an index with a gradient.
    Lbfgs,
    /// Rosenbrock's method, for any index.
    Rosenbrock,
}

/// A candidate view and its optimizer state.
#[derive(Clone, Debug)]
pub struct Candidate {
    /// Orthonormal directions.
    pub frame: Matrix,
    /// The index at `bandwidth`; minus infinity until it is scored.
    pub value: f64,
    /// The bandwidth at which it is being optimized.
    pub bandwidth: f64,
    /// The number of starts that converged to it.
    pub start_count: usize,
    /// The reason that its last optimization stopped.
    pub stop_reason: StopReason,
}

/// A search problem: a projector, an index and an optimizer.
#[derive(Clone, Copy)]
pub struct Search<'a> {
    /// The data.
    pub projector: &'a dyn Projector,
    /// The index to maximize.
    pub index: &'a dyn Index,
    /// The local optimizer.
    pub optimizer: Optimizer,
    /// The minimum bandwidth. Finer structure is an artifact of the data, such as rounding.
    pub min_bandwidth: f64,
    /// Orthonormal rows that span the space to search. Candidates are in their coordinates.
    pub subspace: Option<&'a Matrix>,
    /// Fixed directions that are prepended to every view.
    pub fixed_axes: Option<&'a Matrix>,
    /// Threads and cancellation.
    pub runtime: &'a Runtime,
}

impl<'a> Search<'a> {
    /// A search of the whole space, by L-BFGS if the index has a gradient.
    pub fn new(projector: &'a dyn Projector, index: &'a dyn Index, runtime: &'a Runtime) -> Self {
        let optimizer = if index.properties().differentiable {
            Optimizer::Lbfgs
        } else {
            Optimizer::Rosenbrock
        };
        Self {
            projector,
            index,
            optimizer,
            min_bandwidth: 0.0,
            subspace: None,
            fixed_axes: None,
            runtime,
        }
    }

    /// The length of a candidate's directions.
    pub fn dimension(&self) -> usize {
        self.subspace.map_or(self.projector.dimension(), Matrix::row_count)
    }

    /// The bandwidths for candidates with `axis_count` free axes, in decreasing order.
    pub fn list_bandwidths(&self, axis_count: usize) -> Vec<f64> {
        pp_index::select_bandwidths(
            self.index,
            self.projector.point_count(),
            self.fixed_axis_count() + axis_count,
            self.min_bandwidth,
        )
    }

    /// An unscored candidate at the coarsest bandwidth.
    pub fn create_candidate(&self, mut frame: Matrix) -> Candidate {
        linalg::orthonormalize(&mut frame);
        let bandwidth = self.list_bandwidths(frame.row_count())[0];
        Candidate {
            frame,
            value: f64::NEG_INFINITY,
            bandwidth,
            start_count: 1,
            stop_reason: StopReason::OutOfEvaluations,
        }
    }

    /// Converts a candidate's frame to the projector's coordinates, with the fixed axes prepended.
    pub fn lift_frame(&self, frame: &Matrix) -> Matrix {
        let free_axes = self.subspace.map_or_else(
            || frame.clone(),
            |basis| linalg::matrix_product(frame.view(), basis.view()),
        );
        match self.fixed_axes {
            Some(fixed_axes) => Matrix::from_rows(
                free_axes.column_count(),
                fixed_axes.iter_rows().chain(free_axes.iter_rows()),
            ),
            None => free_axes,
        }
    }

    /// The index of a frame at one bandwidth.
    pub fn evaluate_frame(&self, frame: &Matrix, bandwidth: f64) -> Result<f64> {
        self.create_objective(frame.row_count(), bandwidth).evaluate(frame, None)
    }

    /// Maximizes the index at the candidate's bandwidth for about `max_steps` steps, or until a
    /// step is shorter than `tolerance` radians. With `max_steps = 0` it only scores the candidate.
    pub fn maximize_locally(
        &self,
        candidate: Candidate,
        max_steps: usize,
        tolerance: f64,
    ) -> Result<Candidate> {
        let Candidate { frame, bandwidth, start_count, .. } = candidate;
        if max_steps == 0 {
            return Ok(Candidate {
                value: self.evaluate_frame(&frame, bandwidth)?,
                frame,
                ..candidate
            });
        }
        ensure!(
            self.optimizer == Optimizer::Rosenbrock || self.index.properties().differentiable,
            "this index has no gradient; use the derivative-free optimizer=\"rosenbrock\""
        );
        let manifold = if self.scores_subspace(frame.row_count()) {
            Manifold::Subspaces
        } else {
            Manifold::Frames
        };
        // The basin of a local maximum is about as wide as the kernel.
        let basin_width = if bandwidth > 0.0 {
            bandwidth.min(OPTIONS.max_basin_width)
        } else {
            OPTIONS.max_basin_width
        };
        let first_step = (if candidate.stop_reason == StopReason::Converged { 0.1 } else { 0.5 }
            * basin_width)
            .max(2.0 * tolerance);
        let budget = Budget {
            max_evaluations: 1 + max_steps * self.evaluations_per_step(frame.row_count()),
            tolerance,
            initial_step: first_step,
        };
        let objective = &mut self.create_objective(frame.row_count(), bandwidth);
        let optimum = match self.optimizer {
            Optimizer::Lbfgs => maximize_lbfgs(objective, &manifold, frame, budget)?,
            Optimizer::Rosenbrock => maximize_rosenbrock(objective, &manifold, frame, budget)?,
        };
        Ok(Candidate {
            frame: optimum.point,
            value: optimum.value,
            bandwidth,
            start_count,
            stop_reason: optimum.stop_reason,
        })
    }

    /// Maximizes to convergence, and reduces the bandwidth while that increases the penalized
    /// index.
    pub fn refine_optimum(&self, mut candidate: Candidate, tolerance: f64) -> Result<Candidate> {
        if candidate.value.is_finite() {
            self.reduce_bandwidth(&mut candidate)?;
        }
        loop {
            candidate =
                self.maximize_locally(candidate, OPTIONS.max_refinement_steps, tolerance)?;
            if !self.reduce_bandwidth(&mut candidate)? {
                return Ok(candidate);
            }
        }
    }

    /// Reduces the bandwidth of a scored candidate while the increase in the index exceeds a
    /// penalty. Returns whether the bandwidth changed.
    ///
    /// Free directions can always overfit by clustering a few points, so the penalty includes the
    /// cost of encoding each coordinate at the higher precision (minimum description length).
    pub(crate) fn reduce_bandwidth(&self, candidate: &mut Candidate) -> Result<bool> {
        let (axis_count, initial_bandwidth) = (candidate.frame.row_count(), candidate.bandwidth);
        let encoding_cost = (axis_count * (self.dimension() - axis_count)) as f64
            / self.projector.point_count() as f64;
        for bandwidth in self
            .list_bandwidths(axis_count)
            .into_iter()
            .filter(|&bandwidth| bandwidth < initial_bandwidth)
        {
            let value = self.evaluate_frame(&candidate.frame, bandwidth)?;
            let penalty = (encoding_cost + OPTIONS.min_refinement_gain * value.abs())
                * (candidate.bandwidth / bandwidth).ln();
            if value.is_infinite() || value - penalty <= candidate.value {
                break;
            }
            (candidate.value, candidate.bandwidth) = (value, bandwidth);
        }
        Ok(candidate.bandwidth < initial_bandwidth)
    }

    /// Whether only the span of a candidate of this many axes matters.
    pub(crate) fn scores_subspace(&self, axis_count: usize) -> bool {
        self.index.properties().scores_subspace(self.fixed_axis_count() + axis_count)
    }

    /// The estimated cost of one step of one candidate, in nanoseconds.
    pub(crate) fn estimate_step_cost(&self, axis_count: usize) -> f64 {
        let per_point = axis_count as f64 * (4.0 + 0.15 * self.projector.dimension() as f64);
        per_point * (self.projector.point_count() * self.evaluations_per_step(axis_count)) as f64
    }

    /// The objective evaluations in one step. Without a gradient, each coordinate needs one or two.
    fn evaluations_per_step(&self, axis_count: usize) -> usize {
        match self.optimizer {
            Optimizer::Lbfgs => 1,
            Optimizer::Rosenbrock => 2 * axis_count * self.dimension(),
        }
    }

    fn fixed_axis_count(&self) -> usize {
        self.fixed_axes.map_or(0, Matrix::row_count)
    }

    fn create_objective(&self, axis_count: usize, bandwidth: f64) -> IndexObjective<'a> {
        let view =
            Matrix::zeros(self.fixed_axis_count() + axis_count, self.projector.point_count());
        IndexObjective { search: *self, bandwidth, view, view_gradient: None }
    }
}

/// The index as a function of the frame, with its scratch buffers.
struct IndexObjective<'a> {
    search: Search<'a>,
    bandwidth: f64,
    view: Matrix,
    view_gradient: Option<Matrix>,
}

impl Objective for IndexObjective<'_> {
    fn evaluate(&mut self, frame: &Matrix, gradient: Option<&mut Matrix>) -> Result<f64> {
        let Search { projector, index, runtime, subspace, .. } = self.search;
        runtime.check_cancellation()?;
        projector.project_points(&self.search.lift_frame(frame), &mut self.view, runtime)?;
        let context = Context { bandwidth: self.bandwidth, runtime };
        let Some(gradient) = gradient else {
            return pp_index::score_view(index, &mut self.view, None, context);
        };
        let view_gradient = self
            .view_gradient
            .get_or_insert_with(|| Matrix::zeros(self.view.row_count(), self.view.column_count()));
        let value = pp_index::score_view(index, &mut self.view, Some(view_gradient), context)?;
        let frame_gradient = projector.apply_adjoint(view_gradient, runtime)?;
        let free_axes =
            frame_gradient.view().subrows(self.search.fixed_axis_count(), frame.row_count());
        *gradient = subspace.map_or_else(
            || Matrix::from_view(free_axes),
            |basis| linalg::matrix_product(free_axes, basis.view().transpose()),
        );
        Ok(value)
    }
}
