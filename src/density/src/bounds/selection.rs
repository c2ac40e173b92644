//! The softness of each bound, by the likelihood of a normal density of all mapped columns.

use pp_numeric::linalg::Cholesky;
use pp_numeric::{Matrix, Result, Runtime, simd};
use pp_preprocess::profile::ColumnProfile;

use super::limits::Limits;
use super::map::BoundMap;
use crate::points::project_points;
use crate::sample::WeightedSample;

struct SoftnessOptions {
    /// In column scales. The first is nearly the identity, and the last nearly the logarithm.
    candidates: [f64; 7],
    /// The index of the candidate that is used without evidence for another. It softens an edge.
    default_index: usize,
    /// In nats over the sample, the gain that another candidate must add.
    penalty: f64,
    /// The rows that the likelihood is evaluated on...
    min_sample_size: usize,
    /// ...or this many for each column.
    rows_per_column: usize,
    /// The logarithmic part ends this many times nearer to the bound than the nearest value.
    extrapolation_ratio: f64,
    /// In column scales, the distance from the bound below which values are rounding error.
    min_distance: f64,
    /// Added to each variance in column scales, so that dependent columns can be factorized.
    ridge: f64,
    /// A column that the others determine to this fraction of its variance is in a linear relation,
    /// which a map would destroy.
    max_relation_variance: f64,
}

const SOFTNESS: SoftnessOptions = SoftnessOptions {
    candidates: [0.003, 0.1, 0.3, 1.0, 3.0, 10.0, 100.0],
    default_index: 1,
    penalty: 4.0,
    min_sample_size: 2000,
    rows_per_column: 4,
    extrapolation_ratio: 30.0,
    min_distance: 1e-12,
    ridge: 1e-10,
    max_relation_variance: 1e-7,
};

/// The maps of one column, and the sample's values under them.
struct Candidate {
    maps: Vec<BoundMap>,
    /// Centered, and weighted so that dot products are covariances.
    values: Vec<f64>,
    mean_log_jacobian: f64,
}

/// Selects the maps of the bounded columns, and applies them to `sample`, which is in column scales.
pub fn fit_bound_maps(
    sample: &mut WeightedSample,
    profiles: &[ColumnProfile],
    limits: &[Limits],
    runtime: &Runtime,
) -> Result<Vec<BoundMap>> {
    if limits.iter().all(|limits| limits.range == Limits::UNBOUNDED.range) {
        return Ok(Vec::new());
    }
    let size = SOFTNESS.min_sample_size.max(SOFTNESS.rows_per_column * sample.dimension());
    let subsample = sample.select_window(0, size.min(sample.len()));
    let covariance = subsample.compute_moments(runtime)?.1;
    let precision = factorize_covariance(covariance.clone())?.inverse();
    let candidates = runtime.map(profiles.len(), 100.0 * size as f64, |column| {
        let variance = covariance[(column, column)];
        let max_residual = SOFTNESS.max_relation_variance * (1.0 + variance);
        let is_related = precision[(column, column)] * max_residual > 1.0;
        let limits = if is_related { Limits::UNBOUNDED } else { limits[column] };
        let (profile, extremes) = (&profiles[column], simd::min_max(sample.points.row(column)));
        let create_candidate = |softness| {
            let maps = create_maps(column, profile, limits, extremes.into(), softness);
            evaluate_candidate(maps, &subsample, column, profile)
        };
        Ok(SOFTNESS.candidates.map(create_candidate))
    })?;
    let indices = select_candidates(&candidates, subsample.effective_size(), runtime)?;
    let column_cost = 10.0 * sample.len() as f64;
    let maps =
        runtime.map_items(sample.points.iter_rows_mut(), column_cost, |column, values| {
            let maps = &candidates[column][indices[column]].maps;
            apply_to_scaled_values(maps, values, &profiles[column]);
            Ok(maps.clone())
        })?;
    Ok(maps.concat())
}

/// Returns a map for each finite limit. The first has the given `softness`, in column scales.
fn create_maps(
    column: usize,
    profile: &ColumnProfile,
    limits: Limits,
    scaled_extremes: [f64; 2],
    softness: f64,
) -> Vec<BoundMap> {
    let mut maps: Vec<BoundMap> = Vec::new();
    for (side, sign) in [1.0, -1.0].into_iter().enumerate() {
        if limits.range[side].is_finite() {
            let apply_earlier = |value| maps.first().map_or(value, |map| map.map_value(value));
            let edge = apply_earlier(limits.range[side] - sign * limits.margin);
            let extreme = apply_earlier(profile.center + profile.scale * scaled_extremes[side]);
            let distance = (sign * (extreme - edge) / profile.scale).max(SOFTNESS.min_distance);
            let softness = if maps.is_empty() {
                softness
            } else {
                SOFTNESS.candidates[SOFTNESS.default_index]
            };
            maps.push(BoundMap {
                column,
                edge,
                softness: sign * softness * profile.scale,
                anchor: profile.center,
                min_position: (distance / (SOFTNESS.extrapolation_ratio * softness)).min(1.0),
            });
        }
    }
    maps
}

/// Applies `maps` to `values` in column scales, and returns the log Jacobians.
fn apply_to_scaled_values(
    maps: &[BoundMap],
    values: &mut [f64],
    profile: &ColumnProfile,
) -> Vec<f64> {
    let mut log_jacobians = vec![0.0; values.len()];
    for map in maps {
        let edge = (map.edge - profile.center) / profile.scale;
        BoundMap { edge, softness: map.softness / profile.scale, anchor: 0.0, ..*map }
            .apply_map(values, &mut log_jacobians);
    }
    log_jacobians
}

fn evaluate_candidate(
    maps: Vec<BoundMap>,
    sample: &WeightedSample,
    column: usize,
    profile: &ColumnProfile,
) -> Candidate {
    let mut values = sample.points.row(column).to_vec();
    let mean_log_jacobian =
        sample.compute_mean(&apply_to_scaled_values(&maps, &mut values, profile));
    let (mean, factor) = (sample.compute_mean(&values), (sample.len() as f64).sqrt().recip());
    simd::map_in_place(&mut values, |value| factor * (value - mean));
    if let Some(weights) = &sample.weights {
        simd::update_elements(&mut values, weights, |value, weight| value * weight.sqrt());
    }
    Candidate { maps, values, mean_log_jacobian }
}

/// Returns the index of each column's candidate, by one sweep of coordinate ascent. It starts from
/// the best common index, since correlated columns gain only if all of them are mapped alike.
fn select_candidates(
    candidates: &[[Candidate; SOFTNESS.candidates.len()]],
    sample_size: f64,
    runtime: &Runtime,
) -> Result<Vec<usize>> {
    let compute_penalty = |index: usize, baseline: usize| {
        f64::from(index != baseline) * SOFTNESS.penalty / sample_size
    };
    let find_best = |scores: &[f64]| {
        (0..scores.len()).max_by(|&i, &j| scores[i].total_cmp(&scores[j])).expect("a candidate")
    };
    let (dimension, point_count) = (candidates.len(), candidates[0][0].values.len());
    let stack_values = |index: usize| {
        Matrix::from_rows(point_count, candidates.iter().map(|column| &column[index].values))
    };
    let factorize_values = |values: &Matrix| {
        let view = values.view();
        factorize_covariance(pp_numeric::linalg::matrix_product(view, view.transpose()))
    };
    let cost = (point_count * dimension * dimension / 10) as f64;
    let common_index = find_best(&runtime.map(SOFTNESS.candidates.len(), cost, |index| {
        let log_jacobian: f64 =
            candidates.iter().map(|column| column[index].mean_log_jacobian).sum();
        Ok(log_jacobian
            - 0.5 * factorize_values(&stack_values(index))?.log_determinant()
            - compute_penalty(index, SOFTNESS.default_index))
    })?);

    let mut values = stack_values(common_index);
    let mut precision = factorize_values(&values)?.inverse();
    let mut indices = vec![common_index; dimension];
    for (column, candidates) in candidates.iter().enumerate() {
        if candidates[0].maps.is_empty() {
            continue;
        }
        runtime.check_cancellation()?;
        // The precision of the other columns, padded with zeros.
        let removed = precision.row(column).to_vec();
        add_outer_product(&mut precision, -removed[column].recip(), &removed);
        let regressions = candidates.each_ref().map(|candidate| {
            let mut covariances: Vec<f64> =
                values.iter_rows().map(|other| simd::dot(other, &candidate.values)).collect();
            covariances[column] = 0.0;
            let coefficients = project_points(&precision, &covariances);
            let variance = simd::dot(&candidate.values, &candidate.values);
            let residual = variance - simd::dot(&coefficients, &covariances);
            (coefficients, residual.max(SOFTNESS.ridge * (1.0 + variance)))
        });
        let compute_score = |index: usize| {
            candidates[index].mean_log_jacobian
                - 0.5 * regressions[index].1.ln()
                - compute_penalty(index, common_index)
        };
        let best = find_best(&Vec::from_iter((0..candidates.len()).map(compute_score)));
        let (mut coefficients, residual) = regressions[best].clone();
        coefficients[column] = -1.0;
        add_outer_product(&mut precision, residual.recip(), &coefficients);
        values.row_mut(column).copy_from_slice(&candidates[best].values);
        indices[column] = best;
    }
    Ok(indices)
}

fn add_outer_product(matrix: &mut Matrix, factor: f64, vector: &[f64]) {
    for (row, entry) in matrix.iter_rows_mut().zip(vector) {
        simd::add_scaled(row, factor * entry, vector);
    }
}

fn factorize_covariance(mut covariance: Matrix) -> Result<Cholesky> {
    for axis in 0..covariance.row_count() {
        covariance[(axis, axis)] += SOFTNESS.ridge * (1.0 + covariance[(axis, axis)]);
    }
    Cholesky::new(&covariance)
}
