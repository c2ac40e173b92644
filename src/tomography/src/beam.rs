//! The projection at one angle, and its adjoint, computed by shearing.
//!
//! All pixels of an image row have the same subpixel offset from a common grid. Each row is
//! therefore added as one slice, without per-pixel indexing, to the two nearest of several copies
//! of that grid at evenly spaced phases. Interleaving the phases gives an oversampled profile,
//! which is convolved with the footprint of one pixel to give the detector bins.

use std::ops::Range;

use pp_numeric::{Matrix, Result, Runtime, simd};

/// The oversampling factor of the profile.
const PHASE_COUNT: usize = 4;
/// The widest footprint, at 45°, covers four pixels of a row.
const TAP_COUNT: usize = 4 * PHASE_COUNT;
/// The padding at each end of the profile, in pixels.
const PADDING: usize = 6;
/// The number of image rows that one parallel task processes.
const ROWS_PER_TASK: usize = 256;

/// The weights with which one detector bin reads the profile.
#[derive(Clone)]
struct BinKernel {
    /// The index of the first profile sample.
    start: usize,
    weights: [f64; TAP_COUNT],
}

/// A row of bins of unit width.
#[derive(Clone, Copy)]
pub struct Detector {
    pub bin_count: usize,
    /// The coordinate of the rotation axis, in bins.
    pub center: f64,
}

impl Detector {
    /// Returns the detector whose rotation axis is at bin `bin_count / 2`.
    pub fn new_centered(bin_count: usize) -> Self {
        Self { bin_count, center: (bin_count / 2) as f64 }
    }
}

/// The parallel rays at one angle.
pub struct Beam {
    /// Whether the image must be passed transposed, which keeps the shear below 45°.
    pub is_transposed: bool,
    size: usize,
    shear: f64,
    kernels: Vec<BinKernel>,
}

/// Whether the [`Beam`] at an angle reads the transposed image.
pub fn requires_transpose(degrees: f64) -> bool {
    let (sin, cos) = degrees.to_radians().sin_cos();
    sin.abs() > cos.abs()
}

impl Beam {
    pub fn new(degrees: f64, size: usize, detector: Detector) -> Self {
        let (sin, cos) = degrees.to_radians().sin_cos();
        let is_transposed = requires_transpose(degrees);
        // The change of the detector coordinate for one column and for one row.
        let (column_step, row_step) = if is_transposed { (-sin, cos) } else { (cos, -sin) };
        let shear = row_step / column_step;
        let (width, gain) = (shear.abs().max(1e-100), column_step.abs().recip());
        let mut kernels =
            vec![BinKernel { start: 0, weights: [0.0; TAP_COUNT] }; detector.bin_count];
        simd::run_vectorized(
            #[inline(always)]
            || {
                for (bin, kernel) in kernels.iter_mut().enumerate() {
                    let offset = (bin as f64 - detector.center) / column_step;
                    if offset.abs() > (size + PADDING - TAP_COUNT / PHASE_COUNT) as f64 + 1.0 {
                        // The ray misses the image, and its kernel would be outside the profile.
                        continue;
                    }
                    let center = PHASE_COUNT as f64 * (offset + (size + PADDING) as f64);
                    kernel.start = center as usize + 1 - TAP_COUNT / 2;
                    let start_offset = kernel.start as f64 - center;
                    for (tap, weight) in kernel.weights.iter_mut().enumerate() {
                        let tap_offset = (start_offset + tap as f64) / PHASE_COUNT as f64;
                        *weight = gain * evaluate_footprint(tap_offset, width);
                    }
                    simd::insert_vectorization_barrier();
                }
            },
        );
        Self { is_transposed, size, shear, kernels }
    }

    /// Returns the sum along each ray. `support` gives the columns to read in each row.
    pub fn project_image(
        &self,
        image: &Matrix,
        support: &[Range<usize>],
        runtime: &Runtime,
    ) -> Result<Vec<f64>> {
        let phases = self.accumulate_rows(image, support, runtime)?;
        let mut profile = vec![[0.0; PHASE_COUNT]; self.phase_length()];
        for (phase, values) in phases.chunks_exact(self.phase_length()).enumerate() {
            profile.iter_mut().zip(values).for_each(|(samples, &value)| samples[phase] = value);
        }
        let apply_kernel = |BinKernel { start, weights }: &BinKernel| {
            let mut sums = [0.0; PHASE_COUNT];
            let samples = &profile.as_flattened()[*start..][..TAP_COUNT];
            (0..TAP_COUNT).for_each(|tap| sums[tap % PHASE_COUNT] += weights[tap] * samples[tap]);
            sums.iter().sum()
        };
        Ok(self.kernels.iter().map(apply_kernel).collect())
    }

    /// Returns the sum of the sheared rows, as the concatenated phases of the profile.
    fn accumulate_rows(
        &self,
        image: &Matrix,
        support: &[Range<usize>],
        runtime: &Runtime,
    ) -> Result<Vec<f64>> {
        let row_cost = 0.15 * self.size as f64;
        let mut partial_sums = runtime.map_ranges(self.size, ROWS_PER_TASK, row_cost, |rows| {
            let mut phases = vec![0.0; PHASE_COUNT * self.phase_length()];
            simd::run_vectorized(
                #[inline(always)]
                || {
                    for row in rows {
                        let pixels = &image.row(row)[support[row].clone()];
                        for (start, weight) in self.locate_pixel(row, support[row].start) {
                            for (sum, pixel) in phases[start..].iter_mut().zip(pixels) {
                                *sum += weight * pixel;
                            }
                        }
                    }
                },
            );
            Ok(phases)
        })?;
        let mut phases = partial_sums.remove(0);
        partial_sums.iter().for_each(|partial_sum| simd::add_scaled(&mut phases, 1.0, partial_sum));
        Ok(phases)
    }

    /// Sets each pixel in `support` to `update(pixel, back projection of rays at that pixel)`.
    pub fn back_project_rays(
        &self,
        rays: &[f64],
        image: &mut Matrix,
        support: &[Range<usize>],
        update: impl Fn(f64, f64) -> f64 + Copy + Sync,
        runtime: &Runtime,
    ) -> Result<()> {
        let phases = &self.upsample_rays(rays);
        let chunks = image.as_mut_slice().chunks_mut(ROWS_PER_TASK * self.size);
        runtime.map_items(
            chunks,
            0.2 * (ROWS_PER_TASK * self.size) as f64,
            |task_index, chunk| {
                simd::run_vectorized(
                    #[inline(always)]
                    move || {
                        let update = update;
                        let rows = task_index * ROWS_PER_TASK..;
                        for (row, pixels) in rows.zip(chunk.chunks_exact_mut(self.size)) {
                            let [(lower_start, lower_weight), (upper_start, upper_weight)] =
                                self.locate_pixel(row, support[row].start);
                            let pixels = pixels[support[row].clone()].iter_mut();
                            for ((pixel, lower), upper) in
                                pixels.zip(&phases[lower_start..]).zip(&phases[upper_start..])
                            {
                                *pixel =
                                    update(*pixel, lower_weight * lower + upper_weight * upper);
                            }
                        }
                    },
                );
                Ok(())
            },
        )?;
        Ok(())
    }

    /// Applies the adjoint of the bin kernels, and returns the concatenated phases of the profile.
    fn upsample_rays(&self, rays: &[f64]) -> Vec<f64> {
        let mut profile = vec![[0.0; PHASE_COUNT]; self.phase_length()];
        for (BinKernel { start, weights }, ray) in self.kernels.iter().zip(rays) {
            let samples = &mut profile.as_flattened_mut()[*start..][..TAP_COUNT];
            samples.iter_mut().zip(weights).for_each(|(sample, weight)| *sample += weight * ray);
        }
        let mut phases = Vec::with_capacity(PHASE_COUNT * profile.len());
        for phase in 0..PHASE_COUNT {
            phases.extend(profile.iter().map(|samples| samples[phase]));
        }
        phases
    }

    /// The number of samples in one phase of the profile.
    fn phase_length(&self) -> usize {
        2 * (self.size + PADDING)
    }

    /// Returns the two nearest samples of a pixel in the concatenated phases, as `(index, weight)`.
    #[inline(always)]
    fn locate_pixel(&self, row: usize, column: usize) -> [(usize, f64); 2] {
        let center = (self.size / 2) as f64;
        let shift = (self.size + PADDING) as f64 - center + self.shear * (row as f64 - center);
        let position = PHASE_COUNT as f64 * shift;
        let lower = position as usize;
        let to_index = |sample: usize| {
            sample % PHASE_COUNT * self.phase_length() + sample / PHASE_COUNT + column
        };
        let fraction = position - lower as f64;
        [(to_index(lower), 1.0 - fraction), (to_index(lower + 1), fraction)]
    }
}

/// Returns the footprint of a bilinear pixel: the convolution of triangles with half-widths 1 and
/// `width`. This is the wider triangle plus a cubic correction at its apex and at each base corner.
#[inline(always)]
fn evaluate_footprint(offset: f64, width: f64) -> f64 {
    let (distance, inverse_width) = (offset.abs(), 1.0 / width);
    let apex = (1.0 - distance * inverse_width).max(0.0);
    let base = (1.0 - (distance - 1.0).abs() * inverse_width).max(0.0);
    (1.0 - distance).max(0.0) + width / 6.0 * (base * base * base - 2.0 * apex * apex * apex)
}
