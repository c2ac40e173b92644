//! One pass over the angles, which corrects the image to match one projection at a time. This is
//! backfitting with fixed directions.

use std::ops::Range;

use pp_numeric::{Matrix, Result, Runtime, order, simd};

use crate::beam::{Beam, Detector, requires_transpose};
use crate::image::{create_constant_image, transpose_in_place};
use crate::projection::project_support;
use crate::scan::Scan;

struct SweepOptions {
    /// Angles are grouped by orientation within batches of this size, to save transpositions.
    angle_batch_size: usize,
    /// The limit on the logarithm of the factor that one ray applies in a multiplicative step.
    max_log_ratio: f64,
    /// The floor on a ray sum relative to the largest, which keeps pixels from becoming subnormal
    /// numbers, whose arithmetic is slow.
    relative_ray_floor: f64,
    /// This multiple of the noise level is added to both terms of a ratio, so that a ray that noise
    /// has made 0 does not erase its pixels.
    noise_offset: f64,
}

const OPTIONS: SweepOptions = SweepOptions {
    angle_batch_size: 8,
    max_log_ratio: 4.0,
    relative_ray_floor: 1e-30,
    noise_offset: 8.0,
};

/// The correction that matches one projection.
#[derive(Clone, Copy, Debug)]
pub enum Method {
    /// Adds a ridge function (SART), and clips the pixels.
    Additive {
        /// The lower bound on a pixel.
        min: f64,
        /// The upper bound on a pixel.
        max: f64,
    },
    /// Multiplies by a ridge function (MART).
    Multiplicative,
}

/// The data and geometry that every sweep uses.
pub struct Solver<'a> {
    scan: &'a Scan,
    detector: Detector,
    support: &'a [Range<usize>],
    /// The length of each ray within the support.
    ray_lengths: Matrix,
    angle_order: Vec<usize>,
    method: Method,
    noise_level: f64,
}

impl<'a> Solver<'a> {
    pub fn new(
        scan: &'a Scan,
        detector: Detector,
        support: &'a [Range<usize>],
        method: Method,
        noise_level: f64,
        runtime: &Runtime,
    ) -> Result<Self> {
        let mask = create_constant_image(support, 1.0, runtime)?;
        let ray_lengths = project_support(&mask, support, &scan.angles, detector, runtime)?;
        let angle_order = order_angles(&scan.angles);
        Ok(Self { scan, detector, support, ray_lengths, angle_order, method, noise_level })
    }

    /// Returns an image that is constant on the support.
    pub fn create_initial_image(&self, runtime: &Runtime) -> Result<Matrix> {
        let level = match self.method {
            Method::Additive { min, max } => 0f64.clamp(min, max),
            Method::Multiplicative => {
                simd::sum(self.scan.rays.as_slice()) / simd::sum(self.ray_lengths.as_slice())
            }
        };
        create_constant_image(self.support, level, runtime)
    }

    /// Applies the fraction `relaxation` of the correction of every angle. `imputed_weight` is the
    /// weight of the rays that were not measured.
    pub fn run_sweep(
        &self,
        image: &mut Matrix,
        relaxation: f64,
        imputed_weight: f64,
        runtime: &Runtime,
    ) -> Result<()> {
        let mut is_transposed = false;
        for &angle_index in &self.angle_order {
            let beam = Beam::new(self.scan.angles[angle_index], image.row_count(), self.detector);
            if beam.is_transposed != is_transposed {
                transpose_in_place(image, runtime)?;
                is_transposed = beam.is_transposed;
            }
            let mut rays = beam.project_image(image, self.support, runtime)?;
            self.convert_to_corrections(&mut rays, angle_index);
            simd::update_elements(&mut rays, self.scan.weights.row(angle_index), |ray, weight| {
                let weight = if weight > 0.0 { weight } else { imputed_weight };
                // A large weight must not overshoot its ray.
                ray * (relaxation * weight).min(relaxation.max(1.0))
            });
            match self.method {
                Method::Additive { min, max } => {
                    let update =
                        move |pixel: f64, increment: f64| (pixel + increment).max(min).min(max);
                    beam.back_project_rays(&rays, image, self.support, update, runtime)?;
                }
                Method::Multiplicative => beam.back_project_rays(
                    &rays,
                    image,
                    self.support,
                    #[inline(always)]
                    |pixel, log_factor| pixel * simd::exp(log_factor),
                    runtime,
                )?,
            }
        }
        if is_transposed { transpose_in_place(image, runtime) } else { Ok(()) }
    }

    /// Replaces the fitted ray sums at one angle with their increments, or with the logarithms of
    /// their correction factors.
    fn convert_to_corrections(&self, rays: &mut [f64], angle_index: usize) {
        let measured = self.scan.rays.row(angle_index);
        match self.method {
            Method::Additive { .. } => {
                let lengths = self.ray_lengths.row(angle_index);
                for ((ray, measured), length) in rays.iter_mut().zip(measured).zip(lengths) {
                    // The lower bound keeps a very short ray from amplifying its noise.
                    *ray = (measured - *ray) / length.max(1.0);
                }
            }
            Method::Multiplicative => {
                let SweepOptions { max_log_ratio, relative_ray_floor, .. } = OPTIONS;
                let offset = OPTIONS.noise_offset * self.noise_level;
                let floor = (relative_ray_floor * simd::min_max(measured).1).max(f64::MIN_POSITIVE);
                for (ray, measured) in rays.iter_mut().zip(measured) {
                    let ratio = (measured.max(floor) + offset) / (ray.max(floor) + offset);
                    *ray = ratio.ln().clamp(-max_log_ratio, max_log_ratio);
                }
            }
        }
    }

    /// Returns the weighted norm of the residual of `image`, divided by that of the sinogram.
    pub fn compute_residual(&self, image: &Matrix, runtime: &Runtime) -> Result<f64> {
        let Scan { rays, weights, angles, .. } = self.scan;
        let fitted = project_support(image, self.support, angles, self.detector, runtime)?;
        let (mut residual_energy, mut total_energy) = (0.0, 0.0);
        for ((fitted, rays), weights) in
            fitted.iter_rows().zip(rays.iter_rows()).zip(weights.iter_rows())
        {
            runtime.check_cancellation()?;
            for ((fitted, ray), weight) in fitted.iter().zip(rays).zip(weights) {
                residual_energy += weight * (fitted - ray).powi(2);
                total_energy += weight * ray * ray;
            }
        }
        Ok((residual_energy / if total_energy > 0.0 { total_energy } else { 1.0 }).sqrt())
    }
}

/// Returns the angle indices in golden-ratio order. Consecutive angles are then far apart, so their
/// corrections are nearly independent.
fn order_angles(angles: &[f64]) -> Vec<usize> {
    const INVERSE_GOLDEN_RATIO: f64 = 0.618_033_988_749_895;
    let sorted_indices =
        order::argsort(&angles.iter().map(|angle| angle.rem_euclid(180.0)).collect::<Vec<_>>());
    let fractions: Vec<f64> =
        (0..angles.len()).map(|step| (step as f64 * INVERSE_GOLDEN_RATIO).fract()).collect();
    let mut angle_order = vec![0; angles.len()];
    for (step, angle_index) in order::argsort(&fractions).into_iter().zip(sorted_indices) {
        angle_order[step] = angle_index;
    }
    for (batch_index, batch) in angle_order.chunks_mut(OPTIONS.angle_batch_size).enumerate() {
        batch.sort_by_key(|&index| {
            requires_transpose(angles[index]) == batch_index.is_multiple_of(2)
        });
    }
    angle_order
}
