//! The projection median.

use pp_numeric::linalg::{self, Cholesky};
use pp_numeric::whitening::Whitening;
use pp_numeric::{Matrix, Result, Runtime, simd};
use pp_search::outlyingness::ProjectionScales;

use crate::geometry::project_points;

struct LawsonTuning {
    /// Multiplications for all iterations. Each costs the directions times the squared dimension.
    operation_budget: f64,
    /// The bounds on the iteration count. Convergence is linear.
    iteration_range: (f64, f64),
    /// Added to each residual, since a weight that reaches zero never recovers.
    residual_offset: f64,
    /// A ridge toward the inliers' center, for the coordinates that the weights leave undetermined.
    ridge: f64,
}

const TUNING: LawsonTuning = LawsonTuning {
    operation_budget: 3e6,
    iteration_range: (8.0, 100.0),
    residual_offset: 1e-6,
    ridge: 1e-5,
};

/// The point of smallest outlyingness over `scales`, starting from the center of `whitening`.
///
/// That is a minimax fit of one point to all medians. Lawson's algorithm solves it by weighted
/// least squares, multiplying the weights by the residuals in each iteration.
pub fn find_deepest_point(
    scales: &ProjectionScales,
    whitening: &Whitening,
    runtime: &Runtime,
) -> Result<Vec<f64>> {
    let (ProjectionScales { directions, spreads }, center) = (scales, &whitening.center);
    let (direction_count, dimension) = (spreads.len(), center.len());
    let offsets: Vec<f64> = (directions.iter_rows().zip(spreads))
        .map(|(direction, spread)| spread.center - simd::dot(direction, center))
        .collect();
    let precision =
        linalg::matrix_product(whitening.weights.view().transpose(), whitening.weights.view());
    let iteration_count = (TUNING.operation_budget
        / (direction_count * dimension * dimension) as f64)
        .clamp(TUNING.iteration_range.0, TUNING.iteration_range.1);
    let mut weights = vec![1.0 / direction_count as f64; direction_count];
    let (mut point, mut best_point) = (center.clone(), center.clone());
    let mut best_outlyingness = f64::INFINITY;
    for _ in 0..iteration_count as usize {
        runtime.check_cancellation()?;
        let mut inverse_scales = Vec::with_capacity(direction_count);
        let mut outlyingness: f64 = 0.0;
        for ((direction, spread), weight) in directions.iter_rows().zip(spreads).zip(&mut weights) {
            let projection = simd::dot(direction, &point);
            let residual = spread.compute_outlyingness(projection);
            outlyingness = outlyingness.max(residual);
            *weight *= residual + TUNING.residual_offset;
            let scale =
                if projection < spread.center { spread.lower_scale } else { spread.upper_scale };
            inverse_scales.push(scale.recip());
        }
        if outlyingness < best_outlyingness {
            (best_outlyingness, best_point) = (outlyingness, point.clone());
        }
        let total_weight = simd::sum(&weights);
        simd::map_in_place(&mut weights, |weight| weight / total_weight);
        let weighted = Matrix::from_fn(direction_count, dimension, |i, j| {
            weights[i] * inverse_scales[i] * inverse_scales[i] * directions[(i, j)]
        });
        let mut gram = linalg::matrix_product(weighted.view().transpose(), directions.view());
        simd::add_scaled(gram.as_mut_slice(), TUNING.ridge, precision.as_slice());
        let Ok(cholesky) = Cholesky::new(&gram) else { break };
        point = cholesky.solve(project_points(&offsets, &weighted).as_slice());
        simd::add_scaled(&mut point, 1.0, center);
    }
    Ok(best_point)
}

#[cfg(test)]
mod tests {
    use pp_search::outlyingness::Spread;

    use super::*;
    use crate::test_support::assert_close;

    #[test]
    fn deepest_point_equalizes_the_extreme_residuals() {
        // The largest of |x|, |x - 1| and |x - 6| / 2 is smallest at x = 2.
        let spreads = [(0.0, 1.0), (1.0, 1.0), (6.0, 2.0)].map(|(center, scale)| Spread {
            center,
            lower_scale: scale,
            upper_scale: scale,
        });
        let directions = Matrix::from_vec(3, 1, vec![1.0; 3]);
        let scales = ProjectionScales { directions, spreads: spreads.to_vec() };
        let whitening = Whitening { center: vec![0.5], weights: Matrix::identity(1) };
        let point = find_deepest_point(&scales, &whitening, &Runtime::serial()).unwrap();
        assert_close(&point, &[2.0], 1e-3);
    }
}
