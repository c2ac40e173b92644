//! The chi-square form of entropy, Huber's (5.17): `½ ∫ (f - φ)² / φ`.
//!
//! `f` is a Gaussian kernel estimate and `φ` the normal density convolved with the same kernel. The
//! integral diverges even for Laplace tails, so the denominator has a floor, analogous to pooling
//! the sparse cells of a chi-square test.

use pp_numeric::{Matrix, Result, normal, simd};
use pp_smooth::density::KernelDensity;

use crate::{Context, Index, Parameters, Properties};

/// Added to the denominator, as a fraction of the normal peak: the density at 3.5 standard
/// deviations.
const DENSITY_FLOOR: f64 = 0.002;
/// The grid extent, in standard deviations. Beyond it the normal density is negligible.
const GRID_EXTENT: f64 = 5.0;

struct ChiSquare {
    bandwidth: Option<f64>,
}

pub fn build_index(parameters: &Parameters) -> Result<impl Index + use<>> {
    Ok(ChiSquare { bandwidth: parameters.get_optional("bandwidth") })
}

impl Index for ChiSquare {
    fn properties(&self) -> Properties {
        Properties::affine(3)
    }

    fn list_bandwidths(&self, point_count: usize, axis_count: usize) -> Vec<f64> {
        vec![self.bandwidth.unwrap_or((point_count as f64).powf(-1.0 / (axis_count + 4) as f64))]
    }

    fn evaluate(
        &self,
        view: &Matrix,
        gradient: Option<&mut Matrix>,
        context: Context<'_>,
    ) -> Result<f64> {
        let smoothed_deviation = context.bandwidth.hypot(1.0);
        let estimate = KernelDensity::new(
            view,
            context.bandwidth,
            GRID_EXTENT * smoothed_deviation,
            context.runtime,
        )?;
        let mut ratio = estimate
            .grid()
            .tabulate_product(|x| normal::density(x / smoothed_deviation) / smoothed_deviation);
        let floor = DENSITY_FLOOR
            * (normal::density(0.0) / smoothed_deviation).powi(view.row_count() as i32);
        let mut excess = estimate.evaluate_on_grid(None);
        simd::add_scaled(&mut excess, -1.0, &ratio);
        simd::update_elements(&mut ratio, &excess, |normal, excess| excess / (normal + floor));
        if let Some(gradient) = gradient {
            estimate.write_gradient(&[(None, &ratio)], gradient)?;
        }
        Ok(0.5 * simd::dot(&excess, &ratio) * estimate.cell_volume())
    }
}
