//! Standardization of a view, and backpropagation of a gradient through it. This makes every Class
//! III index exactly affine invariant, regardless of how the data were whitened.

use pp_numeric::binning::compute_row_ranges;
use pp_numeric::whitening::compute_whitening_matrix;
use pp_numeric::{Matrix, ROW_CHUNK, Result, Runtime, simd};

/// The lower triangular `W` of `standardized = W * (view - mean)`.
pub struct Standardization(Matrix);

/// Transforms the axes to zero mean and identity covariance by Gram-Schmidt. Returns `None` if they
/// are linearly dependent.
pub fn standardize_view(view: &mut Matrix, runtime: &Runtime) -> Result<Option<Standardization>> {
    let (axis_count, point_count) = (view.row_count(), view.column_count() as f64);
    // Scaling each axis to [-1, 1] first prevents cancellation and overflow in the squares.
    let ranges = compute_row_ranges(view, runtime)?;
    let factors: Vec<f64> =
        ranges.iter().map(|(low, high)| 1.0 / (0.5 * high - 0.5 * low)).collect();
    if !factors.iter().all(|factor| factor.is_normal()) {
        return Ok(None);
    }
    let partials = runtime.map_items(
        view.strips_mut(ROW_CHUNK),
        estimate_chunk_cost(axis_count),
        |_, mut strip| {
            for ((projection, (low, high)), &factor) in strip.iter_mut().zip(&ranges).zip(&factors)
            {
                let midpoint = 0.5 * low + 0.5 * high;
                simd::map_in_place(projection, |value| (value - midpoint) * factor);
            }
            Ok(compute_products(&strip, |axis| strip[axis]))
        },
    )?;
    let (sums, products) = sum_partials(partials);
    let mean: Vec<f64> = sums.iter().map(|sum| sum / point_count).collect();
    let covariance = Matrix::from_fn(axis_count, axis_count, |i, j| {
        products[(i, j)] / point_count - mean[i] * mean[j]
    });
    let weights = compute_whitening_matrix(&covariance, 0..axis_count, runtime)?;
    if weights.row_count() < axis_count {
        return Ok(None);
    }
    runtime.map_items(
        view.strips_mut(ROW_CHUNK),
        estimate_chunk_cost(axis_count),
        |_, mut strip| {
            while let Some(projection) = strip.pop() {
                let row = weights.row(strip.len());
                let (diagonal, shift) = (row[strip.len()], simd::dot(row, &mean));
                simd::map_in_place(projection, |value| diagonal * value - shift);
                strip
                    .iter()
                    .zip(row)
                    .for_each(|(earlier, &weight)| simd::add_scaled(projection, weight, earlier));
            }
            Ok(())
        },
    )?;
    Ok(Some(Standardization(Matrix::from_fn(axis_count, axis_count, |i, j| {
        weights[(i, j)] * factors[j]
    }))))
}

impl Standardization {
    /// Converts a gradient `G` with respect to the standardized view `Y` to one with respect to the
    /// original view: `Wᵀ (G - mean G - S Y)`, where `S` is the symmetric matrix with the lower
    /// triangle of `G Yᵀ / n`.
    pub fn backpropagate_gradient(
        &self,
        standardized: &Matrix,
        gradient: &mut Matrix,
        runtime: &Runtime,
    ) -> Result<()> {
        let (axis_count, point_count) =
            (standardized.row_count(), standardized.column_count() as f64);
        let get_chunk = |axis: usize, chunk_index: usize, len: usize| {
            &standardized.row(axis)[chunk_index * ROW_CHUNK..][..len]
        };
        let partials = runtime.map_items(
            gradient.strips_mut(ROW_CHUNK),
            estimate_chunk_cost(axis_count),
            |chunk_index, strip| {
                Ok(compute_products(&strip, |axis| get_chunk(axis, chunk_index, strip[0].len())))
            },
        )?;
        let (sums, cross_products) = sum_partials(partials);
        runtime.map_items(
            gradient.strips_mut(ROW_CHUNK),
            estimate_chunk_cost(axis_count),
            |chunk_index, mut strip| {
                for (i, projection) in strip.iter_mut().enumerate() {
                    for j in 0..axis_count {
                        let (weight, shift) = (
                            cross_products[(i, j)] / point_count,
                            sums[i] / (point_count * axis_count as f64),
                        );
                        simd::update_elements(
                            projection,
                            get_chunk(j, chunk_index, projection.len()),
                            |slope, value| slope - weight * value - shift,
                        );
                    }
                }
                for i in 0..axis_count {
                    let (projection, later) = strip[i..].split_first_mut().expect("axis i exists");
                    let diagonal = self.0[(i, i)];
                    simd::map_in_place(projection, |slope| diagonal * slope);
                    for (j, other) in later.iter().enumerate() {
                        simd::add_scaled(projection, self.0[(i + 1 + j, i)], other);
                    }
                }
                Ok(())
            },
        )?;
        Ok(())
    }
}

fn estimate_chunk_cost(axis_count: usize) -> f64 {
    0.3 * (axis_count * ROW_CHUNK) as f64
}

/// The sum of each row, and the symmetric matrix whose lower triangle holds the inner products of
/// `rows` with `other`.
fn compute_products<'a>(
    rows: &[&mut [f64]],
    other: impl Fn(usize) -> &'a [f64],
) -> (Vec<f64>, Matrix) {
    let mut products = Matrix::zeros(rows.len(), rows.len());
    for (i, projection) in rows.iter().enumerate() {
        for j in 0..=i {
            products[(i, j)] = simd::dot(projection, other(j));
            products[(j, i)] = products[(i, j)];
        }
    }
    (rows.iter().map(|projection| simd::sum(projection)).collect(), products)
}

fn sum_partials(partials: Vec<(Vec<f64>, Matrix)>) -> (Vec<f64>, Matrix) {
    (partials.into_iter())
        .reduce(|mut total, partial| {
            simd::add_scaled(&mut total.0, 1.0, &partial.0);
            simd::add_scaled(total.1.as_mut_slice(), 1.0, partial.1.as_slice());
            total
        })
        .expect("a view has points")
}
