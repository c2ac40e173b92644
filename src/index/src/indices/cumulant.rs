//! The absolute standardized cumulant of any order, Huber's (5.10): `|c_m| / c_2^(m/2)`.
//!
//! For two or three axes it is the root mean square of that over all directions in the view. The
//! square is a polynomial of degree `2m` in the direction, so a quadrature rule gives the mean
//! exactly.

use std::f64::consts::PI;

use pp_numeric::{Matrix, Result, ensure, linalg, simd};

use crate::{Context, Index, Parameters, Properties};

struct Cumulant {
    order: usize,
    /// Quadrature directions and weights, for one, two and three axes.
    quadrature_rules: [Vec<(Vec<f64>, f64)>; 3],
}

pub fn build_index(parameters: &Parameters) -> Result<impl Index + use<>> {
    let order = parameters.get_required("order")? as usize;
    ensure!(order >= 3, "order must be at least 3; got {order}");
    let node_count = order + 1;
    let circle: Vec<_> = (0..node_count)
        .map(|node| (PI * node as f64 / node_count as f64).sin_cos())
        .map(|(sin, cos)| (vec![cos, sin], 1.0 / node_count as f64))
        .collect();
    // Gauss-Legendre nodes for the third coordinate, from the Jacobi matrix (Golub and Welsch).
    let jacobi_matrix = Matrix::from_fn(node_count, node_count, |i, j| match i.max(j) as f64 {
        step if i.abs_diff(j) == 1 => step / (4.0 * step * step - 1.0).sqrt(),
        _ => 0.0,
    });
    let (heights, vectors) = linalg::compute_symmetric_eigen(&jacobi_matrix)?;
    let mut sphere = Vec::new();
    for (height, vector) in heights.iter().zip(vectors.iter_rows()) {
        let radius = (1.0 - height * height).sqrt();
        sphere.extend(circle.iter().map(|(planar, weight)| {
            (vec![radius * planar[0], radius * planar[1], *height], weight * vector[0] * vector[0])
        }));
    }
    Ok(Cumulant { order, quadrature_rules: [vec![(vec![1.0], 1.0)], circle, sphere] })
}

impl Index for Cumulant {
    fn properties(&self) -> Properties {
        Properties::affine(3)
    }

    fn evaluate(
        &self,
        view: &Matrix,
        mut gradient: Option<&mut Matrix>,
        context: Context<'_>,
    ) -> Result<f64> {
        let point_count = view.column_count() as f64;
        gradient.iter_mut().for_each(|gradient| gradient.as_mut_slice().fill(0.0));
        let (mut projection, mut scratch) =
            (vec![0.0; view.column_count()], vec![0.0; view.column_count()]);
        let mut mean_square = 0.0;
        for (direction, weight) in &self.quadrature_rules[view.row_count() - 1] {
            context.runtime.check_cancellation()?;
            projection.fill(0.0);
            view.iter_rows()
                .zip(direction)
                .for_each(|(axis, &component)| simd::add_scaled(&mut projection, component, axis));
            scratch.fill(1.0);
            let mut moments = vec![1.0];
            for _ in 0..self.order {
                simd::update_elements(&mut scratch, &projection, |power, value| power * value);
                moments.push(simd::sum(&scratch) / point_count);
            }
            let (cumulant, moment_gradient) = compute_cumulant(&moments);
            mean_square += weight * cumulant * cumulant;
            if let Some(gradient) = &mut gradient {
                scratch.fill(0.0);
                for power in (1..=self.order).rev() {
                    let coefficient =
                        weight * cumulant * moment_gradient[power] * power as f64 / point_count;
                    simd::update_elements(&mut scratch, &projection, |total, value| {
                        total * value + coefficient
                    });
                }
                gradient
                    .iter_rows_mut()
                    .zip(direction)
                    .for_each(|(axis, &component)| simd::add_scaled(axis, component, &scratch));
            }
        }
        let value = mean_square.sqrt();
        if let Some(gradient) = gradient.filter(|_| value > 0.0) {
            simd::map_in_place(gradient.as_mut_slice(), |slope| slope / value);
        }
        Ok(value)
    }
}

/// The highest-order cumulant of these raw moments, and its derivative with respect to each moment.
///
/// The generating functions satisfy `K = ln M`, so `K' = M' / M` and `dK = dM / M`: both come from
/// the series of `1 / M`.
fn compute_cumulant(moments: &[f64]) -> (f64, Vec<f64>) {
    let order = moments.len() - 1;
    let binomial =
        |n: usize, k: usize| (0..k).map(|i| (n - i) as f64 / (i + 1) as f64).product::<f64>();
    let mut inverse = vec![1.0];
    for n in 1..=order {
        inverse.push(-(1..=n).map(|k| binomial(n, k) * moments[k] * inverse[n - k]).sum::<f64>());
    }
    let cumulant =
        (1..=order).map(|k| binomial(order - 1, k - 1) * moments[k] * inverse[order - k]).sum();
    (cumulant, (0..=order).map(|k| binomial(order, k) * inverse[order - k]).collect())
}
