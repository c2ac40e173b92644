//! Distances from the normal measured in an orthonormal series, in one to three dimensions.

use pp_numeric::{Matrix, Result, Runtime, linalg, simd};

/// The number of points whose basis functions are evaluated together.
const BLOCK_SIZE: usize = 256;

/// `Σ (mean of a product of basis functions - its mean under the normal)²` over all products, one
/// factor an axis, whose orders add up to less than `normal_means.len()`.
///
/// `evaluate_basis(projection)` returns the basis functions at those points, one order in each row,
/// and their derivatives.
pub fn compute_series_distance(
    view: &Matrix,
    gradient: Option<&mut Matrix>,
    normal_means: &[f64],
    evaluate_basis: impl Fn(&[f64]) -> [Matrix; 2] + Sync,
    runtime: &Runtime,
) -> Result<f64> {
    let (axis_count, order_count, point_count) =
        (view.row_count(), normal_means.len(), view.column_count() as f64);
    // A term combines an order on one axis with one of these multi-indices on the other axes.
    let multi_indices = list_multi_indices(axis_count - 1, order_count);
    let cost = (20 * axis_count + multi_indices.len()) as f64;
    let tabulate = |start: usize, len: usize| -> Vec<[Matrix; 2]> {
        view.iter_rows().map(|projection| evaluate_basis(&projection[start..][..len])).collect()
    };
    let multiply_other_axes = |tables: &[[Matrix; 2]], axis: usize| {
        let mut products =
            Matrix::from_fn(multi_indices.len(), tables[0][0].column_count(), |_, _| 1.0);
        for (product, multi_index) in products.iter_rows_mut().zip(&multi_indices) {
            for (other, &order) in (0..axis_count).filter(|&other| other != axis).zip(multi_index) {
                simd::update_elements(product, tables[other][0].row(order), |a, b| a * b);
            }
        }
        products
    };

    let parts = runtime.map_ranges(view.column_count(), BLOCK_SIZE, cost, |range| {
        let tables = tabulate(range.start, range.len());
        Ok(linalg::matrix_product(
            multiply_other_axes(&tables, 0).view(),
            tables[0][0].view().transpose(),
        ))
    })?;
    let mut excess = Matrix::zeros(multi_indices.len(), order_count);
    parts.iter().for_each(|sums| {
        simd::add_scaled(excess.as_mut_slice(), 1.0 / point_count, sums.as_slice())
    });
    for (row, multi_index) in excess.iter_rows_mut().zip(&multi_indices) {
        let other_axes_mean: f64 = multi_index.iter().map(|&order| normal_means[order]).product();
        simd::add_scaled(row, -other_axes_mean, normal_means);
        row[order_count - multi_index.iter().sum::<usize>()..].fill(0.0);
    }

    if let Some(gradient) = gradient {
        let axis_coefficients: Vec<Matrix> = (0..axis_count)
            .map(|axis| {
                Matrix::from_fn(multi_indices.len(), order_count, |row, order| {
                    let mut term = multi_indices[row].clone();
                    term.insert(axis, order);
                    let row =
                        multi_indices.iter().position(|multi_index| multi_index[..] == term[1..]);
                    row.map_or(0.0, |row| 2.0 * excess[(row, term[0])] / point_count)
                })
            })
            .collect();
        runtime.map_items(
            gradient.strips_mut(BLOCK_SIZE),
            cost * BLOCK_SIZE as f64,
            |block_index, strip| {
                let tables = tabulate(block_index * BLOCK_SIZE, strip[0].len());
                for (axis, total) in strip.into_iter().enumerate() {
                    let mut terms = linalg::matrix_product(
                        axis_coefficients[axis].view(),
                        tables[axis][1].view(),
                    );
                    simd::update_elements(
                        terms.as_mut_slice(),
                        multiply_other_axes(&tables, axis).as_slice(),
                        |a, b| a * b,
                    );
                    total.fill(0.0);
                    terms.iter_rows().for_each(|term| simd::add_scaled(total, 1.0, term));
                }
                Ok(())
            },
        )?;
    }
    Ok(simd::dot(excess.as_slice(), excess.as_slice()))
}

/// The rows `p₀ = first`, then `p_{j+1} = a x p_j - b p_{j-1}` with `(a, b) = weights(j)`.
pub fn evaluate_recurrence(
    x: &[f64],
    first: &[f64],
    row_count: usize,
    weights: impl Fn(usize) -> (f64, f64),
) -> Matrix {
    let mut table = Matrix::from_rows(x.len(), [first]);
    for order in 0..row_count - 1 {
        let ((a, b), mut next) = (weights(order), table.row(order).to_vec());
        simd::update_elements(&mut next, x, |p, x| a * x * p);
        simd::add_scaled(&mut next, -b, table.row(order.saturating_sub(1)));
        table.push_row(&next);
    }
    table
}

/// All multi-indices, with one order for each axis, whose sum is below `order_count`.
fn list_multi_indices(axis_count: usize, order_count: usize) -> Vec<Vec<usize>> {
    (0..axis_count).fold(vec![Vec::new()], |terms, _| {
        (terms.iter())
            .flat_map(|term| {
                (0..order_count - term.iter().sum::<usize>())
                    .map(move |order| [&term[..], &[order]].concat())
            })
            .collect()
    })
}

/// The normal density at each point.
pub fn evaluate_normal_density(projection: &[f64]) -> Vec<f64> {
    let (mut density, peak) = (projection.to_vec(), std::f64::consts::TAU.sqrt().recip());
    simd::map_in_place(
        &mut density,
        #[inline(always)]
        |y| peak * simd::exp(-0.5 * y * y),
    );
    density
}
