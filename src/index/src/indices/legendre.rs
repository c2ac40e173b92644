//! Friedman's (1987) index: `∫ (g - uniform)²` for the density `g` of `r = 2Φ(y) - 1` on each axis,
//! expanded in Legendre polynomials up to a total order. The transformation works axis by axis, so
//! the index is not rotation invariant.

use pp_numeric::{Matrix, Result, normal, simd};

use crate::{Context, Index, Parameters, Properties, expansion};

struct Legendre {
    /// `sqrt(j + ½)`, which makes the polynomial of order `j` orthonormal.
    norms: Vec<f64>,
}

pub fn build_index(parameters: &Parameters) -> Result<impl Index + use<>> {
    let order = parameters.get_required("order")? as usize;
    Ok(Legendre { norms: (0..=order).map(|j| (j as f64 + 0.5).sqrt()).collect() })
}

impl Index for Legendre {
    fn properties(&self) -> Properties {
        Properties { rotation_invariant: false, ..Properties::affine(3) }
    }

    fn evaluate(
        &self,
        view: &Matrix,
        gradient: Option<&mut Matrix>,
        context: Context<'_>,
    ) -> Result<f64> {
        let mut normal_means = vec![0.0; self.norms.len()];
        normal_means[0] = self.norms[0];
        let evaluate_basis = |projection: &[f64]| {
            let (density, mut r) =
                (expansion::evaluate_normal_density(projection), projection.to_vec());
            simd::update_elements(&mut r, &density, normal::centered_cdf);
            let weights =
                |j: usize| ((2 * j + 1) as f64 / (j + 1) as f64, j as f64 / (j + 1) as f64);
            let mut values =
                expansion::evaluate_recurrence(&r, &vec![1.0; r.len()], self.norms.len(), weights);
            let mut derivative = vec![0.0; r.len()];
            let mut slopes = Matrix::zeros(self.norms.len(), r.len());
            for (order, norm) in self.norms.iter().enumerate() {
                simd::add_scaled(slopes.row_mut(order), 2.0 * norm, &derivative);
                simd::update_elements(slopes.row_mut(order), &density, |slope, density| {
                    slope * density
                });
                // P'_{j+1} = (j + 1) P_j + r P'_j
                simd::update_elements(&mut derivative, &r, |derivative, r| r * derivative);
                simd::add_scaled(&mut derivative, (order + 1) as f64, values.row(order));
                simd::map_in_place(values.row_mut(order), |value| norm * value);
            }
            [values, slopes]
        };
        expansion::compute_series_distance(
            view,
            gradient,
            &normal_means,
            evaluate_basis,
            context.runtime,
        )
    }
}
