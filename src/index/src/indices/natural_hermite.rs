//! The natural Hermite index of Cook, Buja and Cabrera (1993): `∫ (f - φ)² φ`, expanded up to a
//! total order in the polynomials that are orthonormal under `φ`.

use std::f64::consts::PI;

use pp_numeric::{Matrix, Result, simd};

use crate::{Context, Index, Parameters, Properties, expansion};

struct NaturalHermite {
    /// `∫ p_j φ²` for each order `j`.
    normal_means: Vec<f64>,
    /// `sqrt(j)`, up to one past the last order.
    roots: Vec<f64>,
}

pub fn build_index(parameters: &Parameters) -> Result<impl Index + use<>> {
    let order = parameters.get_required("order")? as usize;
    let mut normal_means = vec![0.0; order + 1];
    normal_means[0] = 0.5 / PI.sqrt();
    for j in (2..=order).step_by(2) {
        normal_means[j] = -0.5 * normal_means[j - 2] * ((j - 1) as f64 / j as f64).sqrt();
    }
    Ok(NaturalHermite { normal_means, roots: (0..order + 2).map(|j| (j as f64).sqrt()).collect() })
}

impl Index for NaturalHermite {
    fn properties(&self) -> Properties {
        Properties::affine(3)
    }

    fn evaluate(
        &self,
        view: &Matrix,
        gradient: Option<&mut Matrix>,
        context: Context<'_>,
    ) -> Result<f64> {
        // The functions are p_j φ, and the derivative of each is -sqrt(j + 1) times the next.
        let evaluate_basis = |projection: &[f64]| {
            let (roots, density) = (&self.roots, expansion::evaluate_normal_density(projection));
            let weights = |j: usize| (roots[j + 1].recip(), roots[j] / roots[j + 1]);
            let table = expansion::evaluate_recurrence(projection, &density, roots.len(), weights);
            let mut slopes = Matrix::zeros(roots.len() - 1, projection.len());
            for (order, slope) in slopes.iter_rows_mut().enumerate() {
                simd::add_scaled(slope, -roots[order + 1], table.row(order + 1));
            }
            [
                Matrix::from_rows(projection.len(), table.iter_rows().take(slopes.row_count())),
                slopes,
            ]
        };
        expansion::compute_series_distance(
            view,
            gradient,
            &self.normal_means,
            evaluate_basis,
            context.runtime,
        )
    }
}
