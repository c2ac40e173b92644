//! Sets of prototypes, each the mean of a few nearby rows.

use pp_numeric::{Matrix, linalg, order, random, simd};

use super::options::TUNING;
use crate::contributions::normalize_columns;
use crate::geometry::{compute_mean, scale_coordinates};

/// The mean over sets of the log squared distance to the set's nearest prototype.
#[derive(Clone, Debug)]
pub struct PrototypeEnsemble {
    /// The factor of each column in the distance.
    pub column_weights: Vec<f64>,
    /// Each set has one weighted prototype in each row.
    pub sets: Vec<Matrix>,
}

impl PrototypeEnsemble {
    /// Fits to `points` of unit variance. Columns are weighted by their inverse ranges, so that a
    /// sparse or long-tailed column does not dominate the distance.
    pub(super) fn fit(points: &Matrix, generator: &mut random::Stream) -> Self {
        let point_count = points.column_count();
        let trimmed_count = point_count / 1000;
        let mut column_weights: Vec<f64> = (points.iter_rows())
            .map(|values| {
                let values = &mut values.to_vec();
                let range = order::select_rank(values, point_count - 1 - trimmed_count)
                    - order::select_rank(values, trimmed_count);
                // No column of unit variance has a smaller range.
                range.max(2.0).recip()
            })
            .collect();
        let mean_weight = simd::sum(&column_weights) / column_weights.len() as f64;
        simd::map_in_place(&mut column_weights, |weight| weight / mean_weight);
        let fit_set = |&prototype_count: &usize| {
            let sample_size = (prototype_count * TUNING.rows_per_prototype)
                .min((point_count / 2).max(TUNING.rows_per_prototype));
            let sample = random::sample_indices(generator, point_count, sample_size);
            let weighted = scale_coordinates(points.select_columns(&sample), &column_weights);
            let count = (sample.len() / TUNING.rows_per_prototype).max(1);
            fit_centroids(&weighted, count, 1, generator)
        };
        let sets = TUNING.prototype_counts.iter().map(fit_set).collect();
        Self { column_weights, sets }
    }

    /// The score of each of `points`.
    pub(super) fn score_points(&self, points: &Matrix) -> Vec<f64> {
        let weighted = scale_coordinates(points.clone(), &self.column_weights);
        let norms = linalg::squared_column_norms(&weighted);
        let (offset, factor) = (TUNING.prototype_offset, (self.sets.len() as f64).recip());
        let mut scores = vec![0.0; norms.len()];
        for prototypes in &self.sets {
            let products = linalg::matrix_product(prototypes.view(), weighted.view());
            let mut minima = vec![f64::INFINITY; norms.len()];
            for (products, prototype) in products.iter_rows().zip(prototypes.iter_rows()) {
                let norm = simd::dot(prototype, prototype);
                simd::update_elements(&mut minima, products, |minimum: f64, product| {
                    minimum.min(norm - 2.0 * product)
                });
            }
            simd::add_scaled(&mut minima, 1.0, &norms);
            simd::update_elements(&mut scores, &minima, |score, square| {
                score + factor * simd::ln(square.max(0.0) + offset)
            });
        }
        scores
    }

    /// Each coordinate's fraction of the squared distances of `points` to their nearest prototypes.
    pub(super) fn compute_contributions(&self, points: &Matrix) -> Matrix {
        let weighted = scale_coordinates(points.clone(), &self.column_weights);
        let mut squares = Matrix::zeros(points.row_count(), points.column_count());
        for prototypes in &self.sets {
            let nearest =
                prototypes.transposed().select_columns(&assign_points(&weighted, prototypes));
            let pairs = weighted.as_slice().iter().zip(nearest.as_slice());
            for (square, (value, prototype)) in squares.as_mut_slice().iter_mut().zip(pairs) {
                *square += (value - prototype).powi(2);
            }
        }
        normalize_columns(squares)
    }
}

/// At most `count` centroids, as rows, after `step_count` steps of k-means from random points.
pub(super) fn fit_centroids(
    points: &Matrix,
    count: usize,
    step_count: usize,
    generator: &mut random::Stream,
) -> Matrix {
    let starts = random::sample_indices(generator, points.column_count(), count);
    let mut centroids = points.select_columns(&starts).transposed();
    for _ in 0..step_count {
        let groups = group_indices(&assign_points(points, &centroids), centroids.row_count());
        let means = (groups.iter().filter(|group| group.len() >= TUNING.min_prototype_size))
            .map(|group| compute_mean(&points.select_columns(group)));
        centroids = Matrix::from_rows(points.row_count(), means);
        if centroids.row_count() == 0 {
            centroids.push_row(&compute_mean(points));
        }
    }
    centroids
}

/// The index of the nearest row of `centroids` to each of `points`.
pub(super) fn assign_points(points: &Matrix, centroids: &Matrix) -> Vec<usize> {
    let mut costs = linalg::matrix_product(centroids.view(), points.view());
    for (products, centroid) in costs.iter_rows_mut().zip(centroids.iter_rows()) {
        let norm = simd::dot(centroid, centroid);
        simd::map_in_place(products, |product| norm - 2.0 * product);
    }
    find_column_minima(&costs).1
}

/// The minimum of each column of `costs`, and the index of its row.
pub(super) fn find_column_minima(costs: &Matrix) -> (Vec<f64>, Vec<usize>) {
    let (mut minima, mut indices) = (costs.row(0).to_vec(), vec![0; costs.column_count()]);
    for (row, costs) in costs.iter_rows().enumerate().skip(1) {
        for ((minimum, index), &cost) in minima.iter_mut().zip(&mut indices).zip(costs) {
            (*minimum, *index) = if cost < *minimum { (cost, row) } else { (*minimum, *index) };
        }
    }
    (minima, indices)
}

/// For each label below `label_count`, the indices at which `labels` has it.
pub(super) fn group_indices(labels: &[usize], label_count: usize) -> Vec<Vec<usize>> {
    let mut groups = vec![Vec::new(); label_count];
    labels.iter().enumerate().for_each(|(index, &label)| groups[label].push(index));
    groups
}
