//! The number of components and their starts: rounds of splits, then merges, by penalized likelihood.

use pp_numeric::{Matrix, Result, Runtime, linalg, order, simd};

use super::em::{MixtureFit, run_em};
use super::model::Mixture;
use crate::points::{compute_squared_norms, project_points};
use crate::sample::{WeightedSample, compute_weighted_moments, create_weights_only};

struct SearchOptions {
    /// The rows of the search...
    min_sample_size: usize,
    /// ...or this many for each dimension.
    rows_per_dimension: usize,
    /// Each round can double the number of components.
    max_round_count: usize,
    /// No round starts with this many components.
    max_component_count: usize,
    /// The iterations after which the starts of a split are ranked.
    start_iteration_count: usize,
    /// The further iterations of the best start, and those after a round or a merge.
    iteration_count: usize,
    /// The most overlapping pairs of components whose merge is tried.
    merge_candidate_count: usize,
}

const SEARCH: SearchOptions = SearchOptions {
    min_sample_size: 8192,
    rows_per_dimension: 50,
    max_round_count: 8,
    max_component_count: 24,
    start_iteration_count: 3,
    iteration_count: 10,
    merge_candidate_count: 3,
};

/// Returns a mixture of several components whose expected mean log density can exceed `target_score`.
///
/// `loadings` maps `sample` to scaled columns. The search is abandoned once the remaining rounds
/// could not reach the target at the rate of the last one.
pub fn find_mixture(
    sample: &WeightedSample,
    loadings: &Matrix,
    mut target_score: f64,
    runtime: &Runtime,
) -> Result<Option<Mixture>> {
    let size = SEARCH.min_sample_size.max(SEARCH.rows_per_dimension * sample.dimension());
    if sample.len() > size {
        // Two standard errors of a mean normal log density, since the target is from other rows.
        target_score -= (2.0 * sample.dimension() as f64 / size as f64).sqrt();
    }
    let sample = &sample.subsample_center(size);
    let Some(mut fit) = fit_single_component(sample, runtime)? else { return Ok(None) };
    for round in 1..=SEARCH.max_round_count {
        let Some(grown) = split_components(sample, &fit, loadings, runtime)? else { break };
        let gain = grown.expected_score - fit.expected_score;
        fit = grown;
        // The first splits of many groups gain little, so they do not predict the later ones.
        let reachable = fit.expected_score + (SEARCH.max_round_count - round) as f64 * gain;
        if (round > 2 && reachable < target_score)
            || fit.mixture.components.len() >= SEARCH.max_component_count
        {
            break;
        }
    }
    if fit.expected_score <= target_score {
        return Ok(None);
    }
    while let Some(merged) = merge_components(sample, &fit, runtime)? {
        fit = merged;
    }
    Ok(Some(fit.mixture).filter(|mixture| mixture.components.len() > 1))
}

fn fit_single_component(sample: &WeightedSample, runtime: &Runtime) -> Result<Option<MixtureFit>> {
    run_em(sample, &Matrix::from_vec(1, sample.len(), vec![1.0; sample.len()]), 1, runtime)
}

/// Splits each component that gains by it on its own rows. Returns the refitted mixture if it is better.
fn split_components(
    sample: &WeightedSample,
    fit: &MixtureFit,
    loadings: &Matrix,
    runtime: &Runtime,
) -> Result<Option<MixtureFit>> {
    let component_count = fit.posteriors.row_count();
    let mut members = vec![Vec::new(); component_count];
    for point in 0..sample.len() {
        let compare = |&i: &usize, &j: &usize| {
            fit.posteriors[(i, point)].total_cmp(&fit.posteriors[(j, point)])
        };
        members[(0..component_count).max_by(compare).expect("a component")].push(point);
    }
    let mut posteriors = Matrix::zeros(0, sample.len());
    for (indices, parent) in members.iter().zip(fit.posteriors.iter_rows()) {
        let Some(split) = split_sample(&sample.select_points(indices), loadings, runtime)? else {
            posteriors.push_row(parent);
            continue;
        };
        for child in split.compute_posteriors(&sample.points).1.iter_rows_mut() {
            simd::update_elements(child, parent, |child, parent| child * parent);
            posteriors.push_row(child);
        }
    }
    if posteriors.row_count() == component_count {
        return Ok(None);
    }
    let grown = run_em(sample, &posteriors, SEARCH.iteration_count, runtime)?;
    Ok(grown.filter(|grown| grown.penalized_score > fit.penalized_score))
}

/// Returns two components that fit `sample` better than one.
fn split_sample(
    sample: &WeightedSample,
    loadings: &Matrix,
    runtime: &Runtime,
) -> Result<Option<Mixture>> {
    if sample.len() < 2 * (sample.dimension() + 4) {
        return Ok(None);
    }
    let Some(single) = fit_single_component(sample, runtime)? else { return Ok(None) };
    let starts = propose_partitions(sample, &single.mixture, loadings, runtime)?;
    let cost = (20 * sample.len() * sample.dimension()) as f64;
    let fits = runtime.map_items(starts, cost, |_, is_second| {
        let posteriors = Matrix::from_fn(2, sample.len(), |row, point| {
            f64::from(is_second[point] == (row == 1))
        });
        run_em(sample, &posteriors, SEARCH.start_iteration_count, runtime)
    })?;
    let is_split = |fit: &MixtureFit| fit.mixture.components.len() == 2;
    let best = (fits.into_iter().flatten().filter(is_split))
        .max_by(|left, right| left.penalized_score.total_cmp(&right.penalized_score));
    let Some(best) = best else { return Ok(None) };
    let fit = run_em(sample, &best.posteriors, SEARCH.iteration_count, runtime)?;
    let is_better =
        |fit: &MixtureFit| is_split(fit) && fit.penalized_score > single.penalized_score;
    Ok(fit.filter(is_better).map(|fit| fit.mixture))
}

/// Returns one partition for each way in which two groups can differ: in location, along the
/// principal axis or the axis of least kurtosis; in size, along the skewness; in covariance, along
/// the axis of most kurtosis; and the neighbors of the most distant point, for a small group.
fn propose_partitions(
    sample: &WeightedSample,
    single: &Mixture,
    loadings: &Matrix,
    runtime: &Runtime,
) -> Result<Vec<Vec<bool>>> {
    let partition_points = |points: &Matrix, direction: &[f64], is_second: &dyn Fn(f64) -> bool| {
        project_points(points, direction).into_iter().map(is_second).collect()
    };
    let (mean, covariance) = sample.compute_moments(runtime)?;
    let half_product = linalg::matrix_product(loadings.view(), covariance.view());
    let scatter = linalg::matrix_product(half_product.view(), loadings.view().transpose());
    let principal_axis =
        project_points(loadings, linalg::compute_symmetric_eigen(&scatter)?.1.row(0));
    let principal_center = simd::dot(&principal_axis, &mean);

    let whitened = single.components[0].whitening.transform_block(&sample.points);
    let squared_norms = compute_squared_norms(&whitened);
    let farthest = *order::argsort(&squared_norms).last().expect("a point");
    let mut radial_weights = create_weights_only(sample.len(), sample.weights.clone());
    radial_weights.multiply_weights(squared_norms.iter().map(|square| square.ln()).collect());
    let (mut skewness, kurtosis) =
        compute_weighted_moments(&whitened, radial_weights.weights.as_deref(), runtime)?;
    linalg::normalize(&mut skewness);
    let axes = linalg::compute_symmetric_eigen(&kurtosis)?.1;
    Ok(vec![
        partition_points(&sample.points, &principal_axis, &|value| value > principal_center),
        partition_points(&whitened, axes.row(axes.row_count() - 1), &|value| value > 0.0),
        partition_points(&whitened, &skewness, &|value| value > 0.5),
        partition_points(&whitened, axes.row(0), &|value| value.abs() > 1.0),
        partition_points(&whitened, &whitened.column(farthest), &|value| {
            value > 0.5 * squared_norms[farthest]
        }),
    ])
}

/// Returns a better mixture in which two overlapping components are merged.
fn merge_components(
    sample: &WeightedSample,
    fit: &MixtureFit,
    runtime: &Runtime,
) -> Result<Option<MixtureFit>> {
    let posteriors = &fit.posteriors;
    let gram = linalg::matrix_product(posteriors.view(), posteriors.view().transpose());
    let compute_overlap =
        |&(i, j): &(usize, usize)| gram[(i, j)] / (gram[(i, i)] * gram[(j, j)]).sqrt();
    let mut pairs: Vec<_> =
        (0..gram.row_count()).flat_map(|j| (0..j).map(move |i| (i, j))).collect();
    pairs.sort_by(|left, right| compute_overlap(right).total_cmp(&compute_overlap(left)));
    for (kept, removed) in pairs.into_iter().take(SEARCH.merge_candidate_count) {
        let others = (0..gram.row_count()).filter(|&index| index != removed);
        let mut start = Matrix::from_rows(sample.len(), others.map(|index| posteriors.row(index)));
        simd::add_scaled(start.row_mut(kept), 1.0, posteriors.row(removed));
        let merged = run_em(sample, &start, SEARCH.iteration_count, runtime)?;
        if merged.as_ref().is_some_and(|merged| merged.penalized_score > fit.penalized_score) {
            return Ok(merged);
        }
    }
    Ok(None)
}
