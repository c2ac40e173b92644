//! The neighbor-embedding index of a linear view: how much closer neighbors are than other points.
//!
//! With the kernel `w = 1 / (1 + d²)` of t-SNE, it is the mean of `ln w` over the pairs of neighbors,
//! minus the logarithm of the mean of `w` over random pairs.

use pp_numeric::{Matrix, Result, Runtime, linalg, simd};
use pp_optimize::{Budget, Manifold, maximize_lbfgs};

use super::neighbors::{NEIGHBOR_COUNT, NeighborGraph};
use crate::views::sample::PrincipalAxes;

struct EmbeddingOptions {
    /// Each point is paired with this many successors. The points are in random order.
    random_pair_count: usize,
    /// The standard deviation of each starting axis, in kernel widths.
    initial_deviation: f64,
    /// Added to the variance of each principal axis in the preconditioner, so that the optimizer
    /// is slow to enter the axes of small variance.
    preconditioner_ridge: f64,
    /// Later steps fit the sampling error of the graph.
    max_evaluations: usize,
    /// The variances, in squared kernel widths, at which a whitened view is scored.
    variances: [f64; 5],
}

const OPTIONS: EmbeddingOptions = EmbeddingOptions {
    random_pair_count: 6,
    initial_deviation: 3.0,
    preconditioner_ridge: 0.05,
    max_evaluations: 28,
    variances: [0.4, 1.6, 6.4, 25.0, 100.0],
};

/// Maximizes the index from `start`. Both it and the result are weights on the principal axes.
pub fn maximize_embedding(
    principal: &PrincipalAxes,
    graph: &NeighborGraph,
    start: &Matrix,
    runtime: &Runtime,
) -> Result<Matrix> {
    let (deviation, ridge) = (OPTIONS.initial_deviation, OPTIONS.preconditioner_ridge);
    let factors: Vec<f64> =
        principal.variances.iter().map(|variance| deviation / (variance + ridge).sqrt()).collect();
    let apply_factors = |mut weights: Matrix| {
        for row in weights.iter_rows_mut() {
            simd::update_elements(row, &factors, |weight, factor| weight * factor);
        }
        weights
    };
    let mut point = start.clone();
    for row in point.iter_rows_mut() {
        let [variance] = simd::sum_pair_terms(row, &principal.variances, |w, v| [w * w * v]);
        let scale = deviation / variance.sqrt();
        simd::update_elements(row, &factors, |weight, factor| scale * weight / factor);
    }
    let scores = principal.scores.view();
    let mut objective = |point: &Matrix, gradient: Option<&mut Matrix>| {
        runtime.check_cancellation()?;
        let view = linalg::matrix_product(apply_factors(point.clone()).view(), scores);
        let (value, slopes) = match view.row_count() {
            1 => evaluate_embedding::<1>(&view, graph),
            2 => evaluate_embedding::<2>(&view, graph),
            _ => evaluate_embedding::<3>(&view, graph),
        };
        if let Some(gradient) = gradient {
            *gradient = apply_factors(linalg::matrix_product(slopes.view(), scores.transpose()));
        }
        Ok(value)
    };
    let budget =
        Budget { max_evaluations: OPTIONS.max_evaluations, tolerance: 3e-3, initial_step: 0.3 };
    Ok(apply_factors(maximize_lbfgs(&mut objective, &Manifold::Euclidean, point, budget)?.point))
}

/// Returns the index of a view of `N` axes, and its gradient.
fn evaluate_embedding<const N: usize>(view: &Matrix, graph: &NeighborGraph) -> (f64, Matrix) {
    let count = view.column_count();
    let points: Vec<[f64; N]> =
        (0..count).map(|point| std::array::from_fn(|axis| view[(axis, point)])).collect();
    // Adds `w` or `w²` times the difference of a pair to `forces`, and returns `w`.
    let add_pair = |forces: &mut [[f64; N]], left: usize, right: usize, is_squared: bool| {
        let difference: [f64; N] = std::array::from_fn(|i| points[left][i] - points[right][i]);
        let kernel = (1.0 + difference.iter().map(|value| value * value).sum::<f64>()).recip();
        let weight = if is_squared { kernel * kernel } else { kernel };
        for (axis, value) in difference.into_iter().enumerate() {
            forces[left][axis] += weight * value;
            forces[right][axis] -= weight * value;
        }
        kernel
    };
    let (mut attraction, mut repulsion) = (vec![[0.0; N]; count], vec![[0.0; N]; count]);
    let (mut log_sum, mut kernel_sum) = (0.0, 0.0);
    for (point, neighbors) in graph.iter().enumerate() {
        let mut product = 1.0;
        for &other in neighbors {
            product *= add_pair(&mut attraction, point, other as usize, false);
        }
        log_sum += product.ln();
        for other in point + 1..=point + OPTIONS.random_pair_count {
            let other = if other < count { other } else { other - count };
            kernel_sum += add_pair(&mut repulsion, point, other, true);
        }
    }
    let pair_count = (count * NEIGHBOR_COUNT) as f64;
    let gradient = Matrix::from_fn(N, count, |axis, point| {
        2.0 * (repulsion[point][axis] / kernel_sum - attraction[point][axis] / pair_count)
    });
    let mean_kernel = kernel_sum / (count * OPTIONS.random_pair_count) as f64;
    (log_sum / pair_count - mean_kernel.ln(), gradient)
}

/// Returns the index of a whitened `view` at its best scale, averaged over `graphs`.
pub fn score_embedding(view: &Matrix, graphs: &[NeighborGraph]) -> f64 {
    let count = view.column_count();
    let mut random_distances = vec![0.0; count * OPTIONS.random_pair_count];
    for (shift, distances) in random_distances.chunks_exact_mut(count).enumerate() {
        for values in view.iter_rows() {
            let others = values[shift + 1..].iter().chain(values);
            for ((distance, value), other) in distances.iter_mut().zip(values).zip(others) {
                *distance += (value - other).powi(2);
            }
        }
    }
    let compute_kernels = |distance: f64| OPTIONS.variances.map(|v| (1.0 + v * distance).recip());
    let normalizers = simd::sum_terms(&random_distances, compute_kernels)
        .map(|sum| (sum / random_distances.len() as f64).ln());
    let score_graph = |graph: &NeighborGraph| {
        // One logarithm of a product serves all neighbors of a point.
        let mut products = Matrix::zeros(OPTIONS.variances.len(), count);
        for (point, neighbors) in graph.iter().enumerate() {
            let mut distances = [0.0; NEIGHBOR_COUNT];
            for values in view.iter_rows() {
                for (distance, &other) in distances.iter_mut().zip(neighbors) {
                    *distance += (values[point] - values[other as usize]).powi(2);
                }
            }
            for (scale, variance) in OPTIONS.variances.into_iter().enumerate() {
                products[(scale, point)] = distances.iter().map(|d| 1.0 + variance * d).product();
            }
        }
        let pair_count = (count * NEIGHBOR_COUNT) as f64;
        (products.iter_rows().zip(normalizers))
            .map(|(row, normalizer)| {
                -simd::sum_terms(row, |product| [simd::ln(product)])[0] / pair_count - normalizer
            })
            .fold(f64::NEG_INFINITY, f64::max)
    };
    graphs.iter().map(score_graph).sum::<f64>() / graphs.len() as f64
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::test_support::sample_normal_points;

    fn create_graph() -> NeighborGraph {
        (0..30)
            .map(|point| std::array::from_fn(|rank| (point + 2 * rank as u32 + 1) % 30))
            .collect()
    }

    #[test]
    fn gradient_matches_finite_differences() {
        let (view, graph) = (sample_normal_points(2, 30), create_graph());
        let (value, gradient) = evaluate_embedding::<2>(&view, &graph);
        for element in 0..60 {
            let mut moved = view.clone();
            moved.as_mut_slice()[element] += 1e-7;
            let slope = (evaluate_embedding::<2>(&moved, &graph).0 - value) / 1e-7;
            assert!((slope - gradient.as_slice()[element]).abs() < 1e-6);
        }
    }

    #[test]
    fn score_is_the_index_at_the_best_scale() {
        let (view, graph) = (sample_normal_points(2, 30), create_graph());
        let expected = (OPTIONS.variances.iter())
            .map(|variance| evaluate_embedding::<2>(&view.map(|x| x * variance.sqrt()), &graph).0)
            .fold(f64::NEG_INFINITY, f64::max);
        assert!((score_embedding(&view, &[graph]) - expected).abs() < 1e-7);
    }
}
