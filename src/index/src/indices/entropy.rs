//! Standardized negative entropy, Huber's (5.12): `∫ f ln f + (k/2) ln 2πe` for unit covariance.
//!
//! `f` is a Gaussian kernel estimate of bandwidth `halved`, and the normal is convolved with the same
//! kernel, so the index is the relative entropy between the two smoothed densities. After
//! subtracting its mean for normal samples it is comparable across bandwidths, and the index is the
//! maximum over a bandwidth schedule.

use std::f64::consts::{E, PI, TAU};

use pp_numeric::{Matrix, Result, simd};
use pp_smooth::density::KernelDensity;

use crate::{Context, Index, Parameters, Properties};

struct Entropy {
    bandwidth: Option<f64>,
}

pub fn build_index(parameters: &Parameters) -> Result<impl Index + use<>> {
    Ok(Entropy { bandwidth: parameters.get_optional("bandwidth") })
}

impl Index for Entropy {
    fn properties(&self) -> Properties {
        Properties::affine(3)
    }

    fn list_bandwidths(&self, point_count: usize, axis_count: usize) -> Vec<f64> {
        if let Some(bandwidth) = self.bandwidth {
            return vec![bandwidth];
        }
        // Halving stops when a kernel covers too few points or the grid becomes too large.
        let (max_bandwidth, min_kernel_points, min_bandwidth) =
            [(0.36, 8.0, 0.005), (0.4, 0.9, 0.04), (0.5, 3.0, 0.1)][axis_count - 1];
        let halve_bandwidth = |&bandwidth: &f64| {
            Some(bandwidth / 2.0).filter(|&halved: &f64| {
                halved >= min_bandwidth
                    && point_count as f64 * halved.powi(axis_count as i32) >= min_kernel_points
            })
        };
        std::iter::successors(Some(max_bandwidth), halve_bandwidth).collect()
    }

    fn evaluate(
        &self,
        view: &Matrix,
        gradient: Option<&mut Matrix>,
        context: Context<'_>,
    ) -> Result<f64> {
        let (axis_count, bandwidth) = (view.row_count() as f64, context.bandwidth);
        let estimate = KernelDensity::new(view, bandwidth, 0.0, context.runtime)?;
        let density = estimate.evaluate_on_grid(None);
        let mut log_density = density.clone();
        simd::map_in_place(
            &mut log_density,
            #[inline(always)]
            |value| simd::ln(value + 1e-30),
        );
        if let Some(gradient) = gradient {
            estimate.write_gradient(&[(None, &log_density)], gradient)?;
        }
        let normal_entropy = 0.5 * axis_count * (TAU * E * (1.0 + bandwidth * bandwidth)).ln();
        let bias = estimate_null_bias(view.column_count() as f64, view.row_count(), bandwidth);
        Ok(simd::dot(&density, &log_density) * estimate.cell_volume() + normal_entropy - bias)
    }
}

/// The approximate mean of the uncorrected index for normal samples.
///
/// Where `m` points are expected under a kernel, the estimate has relative variance `1/m` and adds
/// `1/2m` per unit of mass; `ln(1 + 1/2m)` extends that to the sparse tails. The mass, mean and
/// covariance are fitted exactly, and each reduces the bias.
fn estimate_null_bias(point_count: f64, axis_count: usize, bandwidth: f64) -> f64 {
    const RADIAL_STEP: f64 = 0.375;
    let (dimension, variance) = (axis_count as f64, 1.0 + bandwidth * bandwidth);
    let central_count =
        point_count * (2.0 * bandwidth * bandwidth / variance).sqrt().powi(axis_count as i32);
    let shell_factor =
        [2.0, TAU, 4.0 * PI][axis_count - 1] * RADIAL_STEP / TAU.sqrt().powi(axis_count as i32);
    let radii: [f64; simd::LANES] = std::array::from_fn(|node| (node as f64 + 0.5) * RADIAL_STEP);
    let (is_2d, is_3d) = (f64::from(axis_count == 2), f64::from(axis_count == 3));
    let [variance_term] = simd::sum_terms(
        &radii,
        #[inline(always)]
        |radius| {
            let height = simd::exp(-0.5 * radius * radius);
            let area = 1.0 + is_2d * (radius - 1.0) + is_3d * (radius * radius - 1.0);
            [area * height * simd::ln(1.0 + 0.5 / (central_count * height))]
        },
    );
    let fitted_term =
        1.0 + dimension / variance + 0.5 * dimension * (dimension + 1.0) / (variance * variance);
    (shell_factor * variance_term - 0.5 * fitted_term / point_count).max(0.0)
}
