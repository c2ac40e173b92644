//! The keyframes of a guided tour: the iterates of the optimizer on a projection index.

use std::sync::Mutex;

use pp_index::Invariance;
use pp_numeric::{Matrix, Result, Runtime, ensure, linalg, random};
use pp_search::{Candidate, Projector, SEARCH_PROGRESS_UNITS, Search, SearchBudget};

use super::geodesic::{Geodesic, align_frame};

struct GuidedTourOptions {
    /// Iterates closer than this angle in radians are visually identical, and are not recorded.
    min_recorded_angle: f64,
    /// The optimizer tolerance. Later iterates would be closer than `min_recorded_angle`.
    optimizer_tolerance: f64,
    /// An optimum within this relative difference of the target's index value counts as the target.
    target_tolerance: f64,
    /// Starting points to try in order, as fractions of the geodesic from a random view to the
    /// target. The last is the target itself, so one always succeeds.
    start_fractions: [f64; 6],
    /// The relative index gain that justifies the detour of replacing the second axis.
    min_replacement_gain: f64,
}

const OPTIONS: GuidedTourOptions = GuidedTourOptions {
    min_recorded_angle: 0.02,
    optimizer_tolerance: 1e-3,
    target_tolerance: 0.02,
    start_fractions: [0.0, 0.3, 0.55, 0.75, 0.9, 1.0],
    min_replacement_gain: 0.1,
};

/// The fixed end of a guided tour.
pub enum Endpoint {
    /// The tour starts at this view, and ends at the best optimum reached from it.
    Start(Matrix),
    /// The tour ends at this optimum, and starts as far away as the optimizer still converges to it.
    Target(Matrix),
}

/// The views that a local optimization evaluated, and its result.
struct Trajectory {
    evaluated_views: Vec<Matrix>,
    optimum: Candidate,
}

/// Returns the keyframes of a guided tour, and the index value of each.
pub fn trace_optimizer(
    search: Search<'_>,
    endpoint: Endpoint,
    seed: u64,
) -> Result<(Vec<Matrix>, Vec<f64>)> {
    let (first_view, Trajectory { evaluated_views, optimum }) = match &endpoint {
        Endpoint::Start(start) => (start.clone(), optimize_from_start(search, start, seed)?),
        Endpoint::Target(target) => optimize_toward_target(search, target, seed)?,
    };
    ensure!(optimum.value.is_finite(), "the index is not finite for any evaluated view");

    // The accepted iterates are the evaluated views that improve on all earlier ones.
    let mut values = vec![score_view(search, first_view.clone())?.value];
    let mut views = vec![first_view];
    for view in evaluated_views {
        let value = score_view(search, view.clone())?.value;
        if values[values.len() - 1] + 1e-9 * value.abs() < value && value < optimum.value {
            views.push(view);
            values.push(value);
        }
    }
    if optimum.value > values[0] || matches!(endpoint, Endpoint::Target(_)) {
        views.push(optimum.frame);
        values.push(optimum.value);
    }
    if search.index.properties().scores_subspace(2) {
        remove_in_plane_rotation(&mut views, endpoint);
    }
    Ok((views, values))
}

/// Aligns each view with its neighbor, starting at `endpoint`. The index must be rotation invariant.
fn remove_in_plane_rotation(views: &mut [Matrix], endpoint: Endpoint) {
    let (mut neighbor, ordered_views): (_, Vec<_>) = match endpoint {
        Endpoint::Start(start) => (start, views.iter_mut().skip(1).collect()),
        Endpoint::Target(target) => (target, views.iter_mut().rev().collect()),
    };
    for view in ordered_views {
        neighbor = align_frame(view, &neighbor);
        *view = neighbor.clone();
    }
}

/// Optimizes from `start`. One axis often converges to a local maximum of noise, so the optimization
/// is continued with a replaced second axis if that gains enough.
fn optimize_from_start(search: Search<'_>, start: &Matrix, seed: u64) -> Result<Trajectory> {
    let initial = record_trajectory(search, start.clone())?;
    // A user-defined index may have no one-dimensional form.
    if search.dimension() == 2 || search.index.properties().invariance == Invariance::Unknown {
        return Ok(initial);
    }
    let restart = replace_second_axis(search, &initial.optimum.frame, seed)?;
    let continued = record_trajectory(search, restart)?;
    let gain = continued.optimum.value - initial.optimum.value;
    if gain <= OPTIONS.min_replacement_gain * initial.optimum.value.abs() {
        return Ok(initial);
    }
    let mut evaluated_views = initial.evaluated_views;
    evaluated_views.push(initial.optimum.frame);
    evaluated_views.extend(continued.evaluated_views);
    Ok(Trajectory { evaluated_views, optimum: continued.optimum })
}

/// Returns the best direction within the plane of `frame`, with the best second axis for it.
fn replace_second_axis(search: Search<'_>, frame: &Matrix, seed: u64) -> Result<Matrix> {
    search.runtime.plan_work(2 * SEARCH_PROGRESS_UNITS);
    let budget = SearchBudget { start_count: None, view_count: 1, seed };
    let find_best_frame =
        |search: Search<'_>| Result::Ok(search.find_best_views(1, budget)?.remove(0).frame);
    let first_axis = find_best_frame(Search { subspace: Some(frame), ..search })?;
    let complement = linalg::orthogonal_complement(&first_axis);
    find_best_frame(Search { subspace: Some(&complement), fixed_axes: Some(&first_axis), ..search })
}

/// Returns a random view, and the trajectory that reaches `target` from the start nearest to it.
fn optimize_toward_target(
    search: Search<'_>,
    target: &Matrix,
    seed: u64,
) -> Result<(Matrix, Trajectory)> {
    let generator = &mut random::create_stream(seed, 0);
    let first_view =
        align_frame(&random::sample_frame(generator, 2, target.column_count()), target);
    let geodesic = Geodesic::new(&first_view, target);
    let target_value = score_view(search, target.clone())?.value;
    let [first_fraction, later_fractions @ ..] = OPTIONS.start_fractions;
    let mut trajectory = record_trajectory(search, geodesic.interpolate_view(first_fraction))?;
    for fraction in later_fractions {
        let difference = trajectory.optimum.value - target_value;
        if difference.abs() <= OPTIONS.target_tolerance * target_value.abs() {
            break;
        }
        trajectory = record_trajectory(search, geodesic.interpolate_view(fraction))?;
    }
    Ok((first_view, trajectory))
}

fn record_trajectory(search: Search<'_>, start: Matrix) -> Result<Trajectory> {
    let recorder = RecordingProjector { inner: search.projector, frames: Mutex::default() };
    let optimum = Search { projector: &recorder, ..search }
        .refine_optimum(score_view(search, start)?, OPTIONS.optimizer_tolerance)?;
    let evaluated_views = recorder.frames.into_inner().expect("recording does not panic");
    Ok(Trajectory { evaluated_views, optimum: score_view(search, optimum.frame)? })
}

/// Returns `view` as a candidate, scored at the bandwidth that maximizes the index.
fn score_view(search: Search<'_>, view: Matrix) -> Result<Candidate> {
    let candidate = search.create_candidate(view);
    let mut projection = Matrix::zeros(2, search.projector.point_count());
    search.projector.project_points(&candidate.frame, &mut projection, search.runtime)?;
    let bandwidths = search.list_bandwidths(2);
    let (value, bandwidth) = pp_index::score_at_best_bandwidth(
        search.index,
        &mut projection,
        &bandwidths,
        search.runtime,
    )?;
    Ok(Candidate { value, bandwidth, ..candidate })
}

/// A projector that records the frames that it projects on.
struct RecordingProjector<'a> {
    inner: &'a dyn Projector,
    frames: Mutex<Vec<Matrix>>,
}

impl Projector for RecordingProjector<'_> {
    fn point_count(&self) -> usize {
        self.inner.point_count()
    }

    fn dimension(&self) -> usize {
        self.inner.dimension()
    }

    fn project_points(&self, frame: &Matrix, view: &mut Matrix, runtime: &Runtime) -> Result<()> {
        let mut frames = self.frames.lock().expect("recording does not panic");
        let is_distinct = |last: &Matrix| {
            Geodesic::new(last, frame).compute_length() > OPTIONS.min_recorded_angle
        };
        if frames.last().is_none_or(is_distinct) {
            frames.push(frame.clone());
        }
        drop(frames);
        self.inner.project_points(frame, view, runtime)
    }

    fn apply_adjoint(&self, weights: &Matrix, runtime: &Runtime) -> Result<Matrix> {
        self.inner.apply_adjoint(weights, runtime)
    }

    fn gather_points(&self, points: &[usize]) -> Matrix {
        self.inner.gather_points(points)
    }
}
