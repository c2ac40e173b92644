//! Standardized Fisher information, Huber's (5.11): `σ² ∫ |∇f|² / f - k`.
//!
//! `f` is a Gaussian kernel estimate and `σ²` its variance, so the index is finite for uniform
//! data too, and zero for the normal.

use pp_numeric::{Matrix, Result, simd};
use pp_smooth::density::KernelDensity;

use crate::{Context, Index, Parameters, Properties};

struct FisherInformation {
    bandwidth: Option<f64>,
}

pub fn build_index(parameters: &Parameters) -> Result<impl Index + use<>> {
    Ok(FisherInformation { bandwidth: parameters.get_optional("bandwidth") })
}

impl Index for FisherInformation {
    fn properties(&self) -> Properties {
        Properties::affine(3)
    }

    fn list_bandwidths(&self, point_count: usize, axis_count: usize) -> Vec<f64> {
        // The rate for estimating the derivative of a density.
        vec![
            self.bandwidth
                .unwrap_or(0.8 * (point_count as f64).powf(-1.0 / (axis_count + 6) as f64)),
        ]
    }

    fn evaluate(
        &self,
        view: &Matrix,
        gradient: Option<&mut Matrix>,
        context: Context<'_>,
    ) -> Result<f64> {
        let variance = 1.0 + context.bandwidth.powi(2);
        let estimate = KernelDensity::new(view, context.bandwidth, 0.0, context.runtime)?;
        let density = estimate.evaluate_on_grid(None);
        let mut information = 0.0;
        let mut density_gradient = vec![0.0; density.len()];
        let mut slope_gradients = Vec::new();
        for axis in 0..view.row_count() {
            let slope = estimate.evaluate_on_grid(Some(axis));
            let mut score = slope.clone();
            simd::update_elements(&mut score, &density, |slope, density| slope / (density + 1e-30));
            information += simd::dot(&score, &slope);
            simd::update_elements(&mut density_gradient, &score, |total, score| {
                total - variance * score * score
            });
            simd::map_in_place(&mut score, |score| 2.0 * variance * score);
            slope_gradients.push(score);
        }
        if let Some(gradient) = gradient {
            let mut parts = vec![(None, &density_gradient[..])];
            parts.extend(
                slope_gradients.iter().enumerate().map(|(axis, field)| (Some(axis), &field[..])),
            );
            estimate.write_gradient(&parts, gradient)?;
        }
        Ok(variance * information * estimate.cell_volume() - view.row_count() as f64)
    }
}
