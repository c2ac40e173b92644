//! Trimmed classification EM for an ensemble of mixtures.

use pp_numeric::whitening::{Moments, Whitening};
use pp_numeric::{Matrix, Result, Runtime, linalg, order, random, simd};

use super::mixture::{Component, MixtureEnsemble, ReducedPoints};
use super::options::{MixtureOptions, TUNING};
use super::prototypes::{assign_points, find_column_minima, fit_centroids, group_indices};
use crate::geometry::{approximate_leading_axes, scale_coordinates};

/// A component is dropped below this many points, or below a quarter of the mean size. A small group
/// is then scored against the large ones.
const MIN_COMPONENT_SIZE: usize = 5;
/// Steps of k-means before the first round.
const INITIAL_STEP_COUNT: usize = 2;

/// Fits to `points` that have about zero mean and unit variance.
pub fn fit_mixture_ensemble(
    points: &Matrix,
    is_coarse: &[bool],
    options: &MixtureOptions,
    generator: &mut random::Stream,
    runtime: &Runtime,
) -> Result<MixtureEnsemble> {
    let (dimension, point_count) = (points.row_count(), points.column_count());
    let rank = options.max_rank.min(point_count / TUNING.min_rows_per_axis).clamp(1, dimension);
    let ridges: Vec<f64> = (is_coarse.iter())
        .map(|&is_coarse| if is_coarse { options.coarse_ridge } else { options.ridge })
        .collect();
    let mut ensemble =
        MixtureEnsemble { axes: None, residual_precision: 1.0, mixtures: Vec::new() };
    let mut residual_log_determinant = 0.0;
    let ridge = if rank < dimension {
        let axes = approximate_leading_axes(points, rank, 1, generator, runtime)?.1;
        let weighted = scale_coordinates(axes.transposed(), &ridges);
        let ridge = linalg::matrix_product(axes.view(), weighted.view());
        ensemble.axes = Some(axes);
        let squares = &mut ensemble.reduce_points(points).residual_squares;
        let variance = order::median(squares) / (dimension - rank) as f64
            + simd::sum(&ridges) / dimension as f64;
        ensemble.residual_precision = variance.recip();
        residual_log_determinant = (dimension - rank) as f64 * variance.ln();
        ridge
    } else {
        Matrix::from_fn(rank, rank, |i, j| if i == j { ridges[i] } else { 0.0 })
    };
    let fitter = MixtureFitter { ridge, residual_log_determinant, dimension, options, runtime };
    for &component_count in options.component_counts {
        let sample = random::sample_indices(generator, point_count, options.sample_size);
        let reduced = ensemble.reduce_points(&points.select_columns(&sample));
        let component_count = component_count.min(sample.len() / (4 * MIN_COMPONENT_SIZE)).max(1);
        ensemble.mixtures.push(fitter.fit_mixture(&reduced, component_count, generator)?);
    }
    Ok(ensemble)
}

struct MixtureFitter<'a> {
    /// Added to each scatter.
    ridge: Matrix,
    residual_log_determinant: f64,
    /// The number of columns before the reduction.
    dimension: usize,
    options: &'a MixtureOptions,
    runtime: &'a Runtime,
}

impl MixtureFitter<'_> {
    fn fit_mixture(
        &self,
        points: &ReducedPoints,
        component_count: usize,
        generator: &mut random::Stream,
    ) -> Result<Vec<Component>> {
        let coordinates = &points.coordinates;
        let centroids = fit_centroids(coordinates, component_count, INITIAL_STEP_COUNT, generator);
        let mut labels = assign_points(coordinates, &centroids);
        let mut costs = linalg::squared_column_norms(coordinates);
        for (point, (cost, &label)) in costs.iter_mut().zip(&labels).enumerate() {
            let centroid = centroids.row(label).iter().enumerate();
            *cost += centroid.map(|(i, c)| c * (c - 2.0 * coordinates[(i, point)])).sum::<f64>();
        }
        let mut components =
            self.estimate_components(coordinates, &costs, &labels, component_count)?;
        for _ in 1..self.options.round_count {
            (costs, labels) = find_column_minima(&points.compute_costs(&components));
            components = self.estimate_components(coordinates, &costs, &labels, component_count)?;
        }
        Ok(components)
    }

    /// Estimates a component from the points of least `costs` with each label. Its scatter is shrunk
    /// toward the pooled one, with the weight of one point for each dimension.
    fn estimate_components(
        &self,
        coordinates: &Matrix,
        costs: &[f64],
        labels: &[usize],
        label_count: usize,
    ) -> Result<Vec<Component>> {
        self.runtime.check_cancellation()?;
        let rank = coordinates.row_count();
        let max_cost = order::quantile(&mut costs.to_vec(), self.options.retained_fraction);
        let mut groups = group_indices(labels, label_count);
        groups.iter_mut().for_each(|group| group.retain(|&point| costs[point] <= max_cost));
        let largest_size = groups.iter().map(Vec::len).max().unwrap_or(0);
        let min_size = MIN_COMPONENT_SIZE.max(labels.len() / (4 * label_count)).min(largest_size);
        let moments: Vec<Moments> = (groups.iter().filter(|group| group.len() >= min_size))
            .map(|group| Moments::from_block(&coordinates.select_columns(group)))
            .collect();
        let total_size = moments.iter().map(Moments::row_count).sum::<usize>() as f64;
        let mut pooled = Matrix::zeros(rank, rank);
        for moments in &moments {
            let weight = moments.row_count() as f64 / total_size;
            simd::add_scaled(pooled.as_mut_slice(), weight, moments.covariance().as_slice());
        }
        let create_component = |moments: &Moments| {
            let size = moments.row_count() as f64;
            let (mut scatter, weight) = (self.ridge.clone(), size / (size + rank as f64));
            simd::add_scaled(scatter.as_mut_slice(), weight, moments.covariance().as_slice());
            simd::add_scaled(scatter.as_mut_slice(), 1.0 - weight, pooled.as_slice());
            let whitening = Whitening::new(moments.mean(), &scatter, self.runtime)?;
            // The ridge gives full rank, so the weights are triangular.
            let log_determinant = self.residual_log_determinant
                - 2.0 * (0..rank).map(|i| whitening.weights[(i, i)].ln()).sum::<f64>();
            let penalty = (log_determinant - 2.0 * (size / total_size).ln())
                / (self.dimension as f64 + TUNING.degrees_of_freedom);
            Ok(Component { whitening, penalty })
        };
        moments.iter().map(create_component).collect()
    }
}
