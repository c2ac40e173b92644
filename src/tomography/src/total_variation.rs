//! The proximal operator of the total variation: `argmin ½‖u - x‖² + τ Σ ‖∇u‖`.
//!
//! It is computed by projected gradient ascent on the dual field `p`, with `u = x + τ div p` and
//! `‖p‖ ≤ 1`. The field is kept between calls, so each needs only a few iterations.

use std::ops::Range;

use pp_numeric::{Matrix, Result, Runtime, simd};

use crate::image::update_rows;
use crate::sweep::Method;

struct DenoiserOptions {
    /// The dual iterations after each sweep.
    iteration_count: usize,
    /// The penalty factor of the first sweep, before the gradient of the image is known.
    initial_factor: f64,
    /// The factor when the noise equals the mean gradient. Less of a flatter image is lost to the
    /// penalty, so the factor increases with their ratio.
    factor_scale: f64,
    /// The power of that ratio. The gradient falls as the penalty rises, so a power near 1 would
    /// flatten the image.
    factor_exponent: f64,
    /// Below this factor, noise accumulates from sweep to sweep.
    min_factor: f64,
    /// Above this factor, no noise is left to remove.
    max_factor: f64,
    /// The fraction of a pixel that is always kept for the multiplicative method, whose corrections
    /// cannot restore a pixel of 0.
    min_pixel_fraction: f64,
}

const OPTIONS: DenoiserOptions = DenoiserOptions {
    iteration_count: 8,
    initial_factor: 1.6,
    factor_scale: 0.7,
    factor_exponent: 0.25,
    min_factor: 0.5,
    max_factor: 3.0,
    min_pixel_fraction: 0.1,
};

/// The state of the denoising step.
pub struct Denoiser<'a> {
    support: &'a [Range<usize>],
    method: Method,
    /// The standard deviation that a sweep of relaxation 1 adds to a pixel.
    pixel_noise: f64,
    /// The order of the noise in a pixel of an unregularized reconstruction.
    direct_noise: f64,
    /// `τ` divided by the noise that the last sweep added.
    penalty_factor: f64,
    /// Each row holds a leading 0, then the horizontal components, then the vertical ones.
    field: Matrix,
    denoised: Matrix,
}

impl<'a> Denoiser<'a> {
    /// `noise_level` is the standard deviation of a ray sum.
    pub fn new(
        support: &'a [Range<usize>],
        method: Method,
        noise_level: f64,
        angle_count: usize,
    ) -> Self {
        let size = support.len();
        let (field, denoised) = (Matrix::zeros(size, 2 * size + 1), Matrix::zeros(size, size));
        let direct_noise = noise_level / (angle_count as f64).sqrt();
        let pixel_noise = direct_noise * angle_count as f64 / size as f64;
        Self {
            support,
            method,
            pixel_noise,
            direct_noise,
            penalty_factor: OPTIONS.initial_factor,
            field,
            denoised,
        }
    }

    /// Removes from `image` the noise of a sweep with the given `relaxation`.
    pub fn denoise_image(
        &mut self,
        image: &mut Matrix,
        relaxation: f64,
        runtime: &Runtime,
    ) -> Result<()> {
        let strength = self.penalty_factor * relaxation * self.pixel_noise;
        self.update_primal(image, strength, runtime)?;
        for _ in 0..OPTIONS.iteration_count {
            self.update_field(strength, runtime)?;
            self.update_primal(image, strength, runtime)?;
        }
        std::mem::swap(image, &mut self.denoised);
        let noise_ratio = self.direct_noise / self.compute_mean_gradient(image, runtime)?;
        self.penalty_factor = (OPTIONS.factor_scale * noise_ratio.powf(OPTIONS.factor_exponent))
            .clamp(OPTIONS.min_factor, OPTIONS.max_factor);
        Ok(())
    }

    /// Returns the mean absolute difference between adjacent pixels of the support.
    fn compute_mean_gradient(&self, image: &Matrix, runtime: &Runtime) -> Result<f64> {
        let (mut sum, mut count) = (f64::MIN_POSITIVE, 1);
        for (row, Range { start, end }) in self.support.iter().cloned().enumerate().skip(1) {
            runtime.check_cancellation()?;
            let (pixels, above) = (&image.row(row)[start..end], &image.row(row - 1)[start..end]);
            for (left, right) in [(pixels, above), (&pixels[1..], &pixels[..pixels.len() - 1])] {
                sum += simd::sum_pair_terms(left, right, |left, right| [(left - right).abs()])[0];
                count += left.len();
            }
        }
        Ok(sum / count as f64)
    }

    /// Sets `denoised` to `image + strength div p` on the support, within the bounds.
    fn update_primal(&mut self, image: &Matrix, strength: f64, runtime: &Runtime) -> Result<()> {
        let (size, field, support) = (image.row_count(), &self.field, self.support);
        let (min, max, min_fraction) = match self.method {
            Method::Additive { min, max } => (min, max, None),
            Method::Multiplicative => (0.0, f64::INFINITY, Some(OPTIONS.min_pixel_fraction)),
        };
        let zeros = vec![0.0; size];
        update_rows(&mut self.denoised, runtime, |row, pixels| {
            let Range { start, end } = support[row];
            let above = if row > 0 { &field.row(row - 1)[size + 1..] } else { &zeros };
            let [left, right, below, above, source] = [
                field.row(row),
                &field.row(row)[1..],
                &field.row(row)[size + 1..],
                above,
                image.row(row),
            ]
            .map(|values| &values[start..end]);
            let pixels = &mut pixels[start..end];
            simd::run_vectorized(
                #[inline(always)]
                move || {
                    let terms = right.iter().zip(left).zip(below.iter().zip(above)).zip(source);
                    for (pixel, (((right, left), (below, above)), source)) in
                        pixels.iter_mut().zip(terms)
                    {
                        let floor = min_fraction.map_or(min, |fraction| fraction * source);
                        *pixel = (source + strength * (right - left + below - above))
                            .max(floor)
                            .min(max);
                    }
                },
            );
        })
    }

    /// Takes one ascent step, of the largest stable size, and projects onto the unit disk.
    fn update_field(&mut self, strength: f64, runtime: &Runtime) -> Result<()> {
        let (image, size, step) = (&self.denoised, self.support.len(), 0.24 / strength);
        update_rows(&mut self.field, runtime, |row, field| {
            let (horizontal, vertical) = field[1..].split_at_mut(size);
            let (pixels, next_row) = (image.row(row), image.row((row + 1).min(size - 1)));
            simd::run_vectorized(
                #[inline(always)]
                move || {
                    let ascend = |x: &mut f64, y: &mut f64, pixel: f64, right: f64, below: f64| {
                        let new_x = *x + step * (right - pixel);
                        let new_y = *y + step * (below - pixel);
                        let factor = (new_x * new_x + new_y * new_y).max(1.0).sqrt().recip();
                        (*x, *y) = (factor * new_x, factor * new_y);
                    };
                    let neighbors = pixels.iter().zip(&pixels[1..]).zip(next_row);
                    for ((x, y), ((&pixel, &right), &below)) in
                        horizontal.iter_mut().zip(vertical.iter_mut()).zip(neighbors)
                    {
                        ascend(x, y, pixel, right, below);
                    }
                    let last = size - 1;
                    ascend(
                        &mut horizontal[last],
                        &mut vertical[last],
                        pixels[last],
                        pixels[last],
                        next_row[last],
                    );
                },
            );
        })
    }
}
