//! The axes of the best product density (Huber's section 13): independent components by entropy.

use pp_index::{Context, Index};
use pp_numeric::linalg::{self, Cholesky};
use pp_numeric::{Matrix, Result, Runtime, order, random, simd};
use pp_optimize::{Budget, Manifold, maximize_lbfgs};
use pp_search::{Projector, WhitenedData};

use crate::direction_search::find_least_normal_views;
use crate::divergence::DivergenceIndex;
use crate::sample::WeightedSample;

struct ProductOptions {
    /// The local optima that one search returns. Accepting several saves searches.
    max_view_count: usize,
    /// An optimum whose component orthogonal to the accepted axes is shorter may mix sources.
    min_orthogonal_norm: f64,
    /// So may an optimum whose index is below this fraction of the best.
    min_relative_index: f64,
    /// The joint refinement, which starts near its optimum and so takes a small first step.
    refinement_budget: Budget,
}

const PRODUCT: ProductOptions = ProductOptions {
    max_view_count: 24,
    min_orthogonal_norm: 0.9,
    min_relative_index: 0.4,
    refinement_budget: Budget { max_evaluations: 100, tolerance: 1e-3, initial_step: 0.05 },
};

/// Returns unit rows, least normal first, that minimize the sum of the marginal entropies of the
/// whitened `data` minus the log determinant. They start orthogonal, and are refined without that
/// constraint.
pub fn find_independent_axes(
    data: &WeightedSample,
    seed: u64,
    runtime: &Runtime,
) -> Result<Matrix> {
    let dimension = data.dimension();
    let whitened = WhitenedData::from_columns(&data.points, runtime)?;
    let initial_axes = find_orthogonal_axes(&whitened, seed, runtime)?;

    let index = DivergenceIndex::new(data, None);
    let context = Context { bandwidth: index.bandwidth, runtime };
    let evaluate_axes = |axes: &Matrix| {
        runtime.map(dimension, 10.0 * data.len() as f64, |axis| {
            let [mut view, mut view_gradient] = [(); 2].map(|()| Matrix::zeros(1, data.len()));
            whitened.project_points(
                &Matrix::from_rows(dimension, [axes.row(axis)]),
                &mut view,
                runtime,
            )?;
            let value = index.evaluate(&view, Some(&mut view_gradient), context)?;
            Ok((value, whitened.apply_adjoint(&view_gradient, runtime)?))
        })
    };
    let mut evaluate_objective = |point: &Matrix, gradient: Option<&mut Matrix>| {
        let axes = Matrix::from_vec(dimension, dimension, point.as_slice().to_vec());
        let Ok(gram) = Cholesky::new(&linalg::matrix_product(axes.view(), axes.view().transpose()))
        else {
            return Ok(f64::NEG_INFINITY);
        };
        let mut total = 0.5 * gram.log_determinant();
        let mut total_gradient = linalg::matrix_product(gram.inverse().view(), axes.view());
        for (row, (value, axis_gradient)) in
            total_gradient.iter_rows_mut().zip(evaluate_axes(&axes)?)
        {
            total += value;
            simd::add_scaled(row, 1.0, axis_gradient.as_slice());
        }
        if let Some(gradient) = gradient {
            gradient.as_mut_slice().copy_from_slice(total_gradient.as_slice());
        }
        Ok(total)
    };
    let optimum = maximize_lbfgs(
        &mut evaluate_objective,
        &Manifold::Spheres(vec![dimension; dimension]),
        Matrix::from_vec(1, dimension * dimension, initial_axes.into_vec()),
        PRODUCT.refinement_budget,
    )?;
    let axes = Matrix::from_vec(dimension, dimension, optimum.point.into_vec());
    let sort_keys: Vec<f64> = evaluate_axes(&axes)?.into_iter().map(|(value, _)| -value).collect();
    let sorted_axes = order::argsort(&sort_keys).into_iter().map(|axis| axes.row(axis));
    Ok(Matrix::from_rows(dimension, sorted_axes))
}

/// Returns the least normal directions by deflation. When a search finds no more than sampling
/// noise, an arbitrary basis of the remaining subspace completes them.
fn find_orthogonal_axes(data: &WhitenedData, seed: u64, runtime: &Runtime) -> Result<Matrix> {
    let dimension = data.dimension();
    let mut axes = Matrix::zeros(0, dimension);
    while axes.row_count() < dimension {
        let subspace = (axes.row_count() > 0).then(|| linalg::orthogonal_complement(&axes));
        let remaining_count = dimension - axes.row_count();
        let view_count = remaining_count.min(PRODUCT.max_view_count);
        let seed = random::derive_seed(seed, axes.row_count() as u64);
        let views = find_least_normal_views(data, subspace.as_ref(), view_count, seed, runtime)?;
        let best_value = views[0].value;
        for (view_index, view) in views.into_iter().enumerate() {
            let mut direction = view.frame.into_vec();
            linalg::remove_projections(&mut direction, axes.iter_rows());
            if linalg::normalize(&mut direction) > PRODUCT.min_orthogonal_norm
                && (view_index == 0 || view.value > PRODUCT.min_relative_index * best_value)
            {
                axes.push_row(&direction);
            }
        }
        let noise_level = 2.0 * remaining_count as f64 / data.point_count() as f64;
        if best_value < noise_level && axes.row_count() < dimension {
            linalg::orthogonal_complement(&axes).iter_rows().for_each(|axis| axes.push_row(axis));
        }
    }
    Ok(axes)
}
