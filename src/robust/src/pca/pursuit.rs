//! Li and Chen's pursuit of the directions of largest scale.

use pp_index::estimators::Scale;
use pp_numeric::{Matrix, Result, Runtime, linalg, order, random};
use pp_optimize::Manifold;
use pp_search::{Candidate, Search, WhitenedData};

use super::options::{PcaOptions, PursuitBudget, TUNING};
use super::refit::fit_classical_pca;
use super::subspace::Subspace;
use crate::geometry::{project_points, to_row_matrix};

/// The directions of largest scale, each orthogonal to the earlier ones. The `points` are centered
/// on their spatial median. They are searched within `axes`, the leading principal axes of their
/// spatial signs; without those, the coordinate axes must be all such axes.
pub fn pursue_components(
    points: &Matrix,
    axes: Option<&Matrix>,
    options: PcaOptions,
    budget: &PursuitBudget,
    runtime: &Runtime,
) -> Result<Subspace> {
    let (dimension, PcaOptions { component_count, scale, .. }) = (points.row_count(), options);
    let (mut center, mut components) = (vec![0.0; dimension], Matrix::zeros(0, dimension));
    if scale == Scale::TrimmedDeviation(0.0) {
        // The pursuit of the standard deviation has a closed form: Huber's Example 4.2.
        Subspace { center, components, .. } =
            fit_classical_pca(points.clone(), TUNING.iteration_count, options, runtime)?;
    } else if let Some(axes) = axes {
        let scores = linalg::matrix_product(axes.view(), points.view());
        return Ok(pursue_components(&scores, None, options, budget, runtime)?.lift_from_axes(axes));
    }
    let data = WhitenedData::from_columns(points, runtime)?;
    let generator = &mut random::create_stream(options.seed, 1);
    runtime.plan_work(component_count - components.row_count());
    while components.row_count() < component_count {
        let complement = linalg::orthogonal_complement(&components);
        let search = Search { subspace: Some(&complement), ..Search::new(&data, &scale, runtime) };
        let starts = select_starts(search, points, &complement, budget, generator)?;
        let schedule = scale.bandwidth_schedule();
        let bandwidths = if budget.is_exact { schedule } else { &schedule[..1] };
        let mut best =
            search.anneal_candidates(starts, bandwidths, budget.step_count, budget.tolerance)?;
        if budget.is_exact {
            best = restart_with_perturbation(search, best, schedule, budget.tolerance, generator)?;
        }
        components.push_row(search.lift_frame(&best.frame).as_slice());
        runtime.advance_progress(1);
    }
    let scales: Vec<f64> = (components.iter_rows())
        .map(|axis| scale.estimate_scale(project_points(axis, points).as_slice(), 0.0, None))
        .collect();
    let descending: Vec<usize> = order::argsort(&scales).into_iter().rev().collect();
    Ok(Subspace {
        center,
        components: Matrix::from_rows(dimension, descending.iter().map(|&i| components.row(i))),
        scales: descending.iter().map(|&i| scales[i]).collect(),
    })
}

/// The best of the leading coordinate axes and of the directions through random points, in the
/// coordinates of `complement`.
fn select_starts(
    search: Search<'_>,
    points: &Matrix,
    complement: &Matrix,
    budget: &PursuitBudget,
    generator: &mut random::Stream,
) -> Result<Vec<Matrix>> {
    let dimension = points.row_count();
    let axis_count = dimension.min(dimension - complement.row_count() + TUNING.axis_start_count);
    let axes = (0..axis_count).map(|axis| to_row_matrix(&complement.column(axis)));
    let sample = random::sample_indices(generator, points.column_count(), budget.point_start_count);
    let point_directions = linalg::matrix_product(
        points.select_columns(&sample).view().transpose(),
        complement.view().transpose(),
    );
    let candidates = (axes.chain(point_directions.iter_rows().map(to_row_matrix)))
        .map(|frame| search.create_candidate(frame))
        .collect();
    let ranked = search.rank_candidates(candidates)?;
    Ok(ranked.into_iter().take(budget.candidate_count).map(|start| start.frame).collect())
}

/// Restarts near `best` at decreasing angles. A MAD has many local maxima near its global one.
fn restart_with_perturbation(
    search: Search<'_>,
    mut best: Candidate,
    bandwidths: &[f64],
    tolerance: f64,
    generator: &mut random::Stream,
) -> Result<Candidate> {
    let restart_count =
        (TUNING.restart_budget / search.projector.point_count()).min(TUNING.max_restart_count);
    for (angle, first_bandwidth) in TUNING.perturbations {
        if restart_count == 0 || first_bandwidth >= bandwidths.len() {
            continue;
        }
        let starts = (0..restart_count)
            .map(|_| {
                let perturbation = random::sample_frame(generator, 1, search.dimension());
                Manifold::Frames.take_step(&best.frame, angle, perturbation.as_slice())
            })
            .collect();
        let schedule = &bandwidths[first_bandwidth..];
        let optimum =
            search.anneal_candidates(starts, schedule, TUNING.restart_step_count, tolerance)?;
        if optimum.value > best.value {
            best = optimum;
        }
    }
    Ok(best)
}
