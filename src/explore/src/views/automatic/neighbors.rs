//! Nearest neighbors in a metric that is learned from their own scatter.
//!
//! The scatter `W` of the differences between neighbors estimates the covariance within groups. The
//! solutions of `T v = λ W v`, with `T` the total covariance, are then discriminant axes without
//! labels (invariant coordinate selection). The neighbors are recomputed in those coordinates.

use pp_numeric::faer::Accum;
use pp_numeric::whitening::compute_whitening_matrix;
use pp_numeric::{Matrix, Result, Runtime, linalg, simd};

use crate::views::sample::PrincipalAxes;

/// Fewer neighbors give a noisy scatter, and more cross the borders of small groups.
pub const NEIGHBOR_COUNT: usize = 10;
/// The points whose distances are computed at once, so that they stay in the cache.
const BLOCK_SIZE: usize = 32;
/// The distances that one vector comparison rejects together.
const LANE_COUNT: usize = 32;

/// The indices of the nearest neighbors of each point.
pub type NeighborGraph = Vec<[u32; NEIGHBOR_COUNT]>;

/// The options of [`learn_metric`]. Variances are in units of a standardized column.
#[derive(Clone, Copy)]
pub struct MetricOptions {
    /// The first metric divides each principal axis by `√(variance + whitening_ridge)`. With
    /// `None`, it is that of the standardized columns.
    pub whitening_ridge: Option<f64>,
    /// Added to the diagonal of `W`, so that an axis of negligible variance cannot lead.
    pub scatter_ridge: f64,
    /// Later metrics weight each axis by `λ` to this power.
    pub eigenvalue_power: f64,
    pub round_count: usize,
}

/// The result of [`learn_metric`].
pub struct LocalMetric {
    /// The neighbors of each round.
    pub graphs: Vec<NeighborGraph>,
    /// The discriminant axes as weights on the principal axes, by decreasing `λ`.
    pub axes: Matrix,
}

/// Alternates between the neighbors and the discriminant axes.
pub fn learn_metric(
    principal: &PrincipalAxes,
    options: MetricOptions,
    runtime: &Runtime,
) -> Result<LocalMetric> {
    let PrincipalAxes { scores, variances, .. } = principal;
    let mut axes = Matrix::identity(variances.len());
    if let Some(ridge) = options.whitening_ridge {
        for (axis, variance) in variances.iter().enumerate() {
            axes[(axis, axis)] = (variance + ridge).sqrt().recip();
        }
    }
    let mut graphs = Vec::new();
    for _ in 0..options.round_count {
        let graph = find_neighbors(&linalg::matrix_product(axes.view(), scores.view()), runtime)?;
        let mut scatter = compute_local_scatter(scores, &graph);
        (0..variances.len()).for_each(|axis| scatter[(axis, axis)] += options.scatter_ridge);
        let whitening = compute_whitening_matrix(&scatter, 0..variances.len(), runtime)?;
        let factor = Matrix::from_fn(whitening.row_count(), variances.len(), |row, axis| {
            whitening[(row, axis)] * variances[axis].sqrt()
        });
        let total = linalg::matrix_product(factor.view(), factor.view().transpose());
        let (ratios, rotation) = linalg::compute_symmetric_eigen(&total)?;
        axes = linalg::matrix_product(rotation.view(), whitening.view());
        for (axis, ratio) in axes.iter_rows_mut().zip(ratios) {
            let weight = ratio.max(0.0).powf(options.eigenvalue_power);
            simd::map_in_place(axis, |value| weight * value);
        }
        graphs.push(graph);
    }
    Ok(LocalMetric { graphs, axes })
}

/// Returns half of the mean outer product of the differences between neighbors.
///
/// This is `X L Xᵀ` for the Laplacian `L` of the graph, which needs one product of the points.
fn compute_local_scatter(coordinates: &Matrix, graph: &NeighborGraph) -> Matrix {
    let mut images = Matrix::zeros(coordinates.row_count(), graph.len());
    for (image, values) in images.iter_rows_mut().zip(coordinates.iter_rows()) {
        for (point, neighbors) in graph.iter().enumerate() {
            let mut total = 0.0;
            for &neighbor in neighbors {
                let difference = values[point] - values[neighbor as usize];
                total += difference;
                image[neighbor as usize] -= difference;
            }
            image[point] += total;
        }
    }
    let divisor = (2 * NEIGHBOR_COUNT * graph.len()) as f64;
    linalg::matrix_product(images.view(), coordinates.view().transpose()).map(|sum| sum / divisor)
}

/// Finds the neighbors of each column of `coordinates`, of which there must be more than
/// [`NEIGHBOR_COUNT`], by exhaustive search in single precision.
fn find_neighbors(coordinates: &Matrix, runtime: &Runtime) -> Result<NeighborGraph> {
    let point_count = coordinates.column_count();
    // With a last coordinate of 1 for a query and -|x|²/2 for a reference, their product decreases
    // with their distance.
    let mut references = coordinates.map(|value| value as f32);
    let mut queries = references.clone();
    let norms = linalg::squared_column_norms(coordinates);
    references.push_row(&Vec::from_iter(norms.iter().map(|norm| (-0.5 * norm) as f32)));
    queries.push_row(&vec![1.0; point_count]);
    let queries = queries.transposed();
    let mut products = Matrix::zeros(BLOCK_SIZE, point_count);
    let mut graph = Vec::with_capacity(point_count);
    for start in (0..point_count).step_by(BLOCK_SIZE) {
        runtime.check_cancellation()?;
        let size = BLOCK_SIZE.min(point_count - start);
        linalg::multiply_into_f32(
            products.view_mut().subrows_mut(0, size),
            Accum::Replace,
            queries.view().subrows(start, size),
            references.view(),
        );
        for (point, row) in (start..start + size).zip(products.iter_rows_mut()) {
            row[point] = f32::NEG_INFINITY;
            graph.push(simd::run_vectorized(
                #[inline(always)]
                || select_largest(row),
            ));
        }
    }
    Ok(graph)
}

/// Returns the indices of the largest `values`, in decreasing order of value.
#[inline(always)]
fn select_largest(values: &[f32]) -> [u32; NEIGHBOR_COUNT] {
    // The lanes' maxima are distinct elements, so they bound the selected values from below.
    let mut maxima = [f32::NEG_INFINITY; LANE_COUNT];
    for chunk in values.as_chunks::<LANE_COUNT>().0 {
        for (maximum, &value) in maxima.iter_mut().zip(chunk) {
            *maximum = if value > *maximum { value } else { *maximum };
        }
    }
    let mut bound = f32::NEG_INFINITY;
    for &maximum in &maxima {
        let rank: u32 = maxima.iter().map(|&other| u32::from(other >= maximum)).sum();
        bound = bound.max(if rank as usize >= NEIGHBOR_COUNT { maximum } else { bound });
    }
    let mut best = [(f32::NEG_INFINITY, 0); NEIGHBOR_COUNT];
    for (lane, _) in maxima.iter().enumerate().filter(|&(_, &maximum)| maximum >= bound) {
        for index in (lane..values.len() / LANE_COUNT * LANE_COUNT).step_by(LANE_COUNT) {
            if values[index] >= bound {
                insert_sorted(&mut best, values[index], index);
            }
        }
    }
    for (index, &value) in values.iter().enumerate().skip(values.len() / LANE_COUNT * LANE_COUNT) {
        insert_sorted(&mut best, value, index);
    }
    best.map(|(_, index)| index)
}

#[inline(always)]
fn insert_sorted(best: &mut [(f32, u32); NEIGHBOR_COUNT], value: f32, index: usize) {
    let mut position = NEIGHBOR_COUNT - 1;
    if value > best[position].0 {
        while position > 0 && value > best[position - 1].0 {
            best[position] = best[position - 1];
            position -= 1;
        }
        best[position] = (value, index as u32);
    }
}

#[cfg(test)]
mod tests {
    use pp_numeric::order;

    use super::*;
    use crate::test_support::{compute_distance, sample_normal_points};

    #[test]
    fn neighbors_and_their_scatter_match_a_naive_search() {
        for point_count in [11, 40, 150] {
            let points = sample_normal_points(3, point_count);
            let graph = find_neighbors(&points, &Runtime::serial()).unwrap();
            let mut expected = Matrix::zeros(3, 3);
            for (point, neighbors) in graph.iter().enumerate() {
                let differences = Matrix::from_fn(3, point_count, |axis, other| {
                    points[(axis, other)] - points[(axis, point)]
                });
                let nearest = &order::argsort(&linalg::column_norms(&differences))[1..=10];
                assert_eq!(neighbors.map(|index| index as usize), nearest);
                let block = differences.select_columns(nearest);
                let product = linalg::matrix_product(block.view(), block.view().transpose());
                let weight = 0.05 / point_count as f64;
                simd::add_scaled(expected.as_mut_slice(), weight, product.as_slice());
            }
            assert!(compute_distance(&compute_local_scatter(&points, &graph), &expected) < 1e-12);
        }
    }
}
