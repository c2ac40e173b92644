//! A sinogram in the form that calibration and the solver read.

use pp_numeric::{Matrix, Result, Runtime, ensure, order, simd};

use crate::image::{copy_image, update_rows};

/// The projections that have a measured ray, in ascending order of angle.
pub struct Scan {
    /// The ray sums divided by `scale`, with missing rays interpolated along the detector.
    pub rays: Matrix,
    /// The weight of each ray: 0 if it is missing, and 1 on average otherwise.
    pub weights: Matrix,
    /// In degrees.
    pub angles: Vec<f64>,
    /// A power of two near the largest ray sum, which keeps squares from overflowing or
    /// underflowing.
    pub scale: f64,
}

impl Scan {
    pub fn new(
        sinogram: &Matrix,
        weights: Option<&Matrix>,
        angles: &[f64],
        runtime: &Runtime,
    ) -> Result<Self> {
        let bin_count = sinogram.column_count();
        let get_weight = |row: usize, bin: usize| {
            let weight = weights.map_or(1.0, |weights| weights[(row, bin)]);
            if sinogram[(row, bin)].is_finite() { weight } else { 0.0 }
        };
        let (mut rows, mut max_ray, mut weight_sum, mut ray_count) = (Vec::new(), 0f64, 0.0, 0.0);
        for row in order::argsort(angles) {
            runtime.check_cancellation()?;
            let previous_count = ray_count;
            for bin in (0..bin_count).filter(|&bin| get_weight(row, bin) > 0.0) {
                max_ray = max_ray.max(sinogram[(row, bin)].abs());
                weight_sum += get_weight(row, bin);
                ray_count += 1.0;
            }
            if ray_count > previous_count {
                rows.push(row);
            }
        }
        ensure!(!rows.is_empty(), "every value of sinogram is missing or has weight 0");
        let scale =
            if max_ray.is_normal() { max_ray.log2().floor().min(1023.0).exp2() } else { 1.0 };
        let mean_weight = weight_sum / ray_count;

        let [mut rays, mut weights] = [(); 2].map(|()| Matrix::zeros(rows.len(), bin_count));
        update_rows(&mut weights, runtime, |index, weights| {
            for (bin, weight) in weights.iter_mut().enumerate() {
                *weight = get_weight(rows[index], bin) / mean_weight;
            }
        })?;
        update_rows(&mut rays, runtime, |index, rays| {
            simd::update_elements(rays, sinogram.row(rows[index]), |_, ray| ray / scale);
            interpolate_missing_rays(rays, weights.row(index));
        })?;
        Ok(Self { rays, weights, angles: rows.iter().map(|&row| angles[row]).collect(), scale })
    }

    pub fn bin_count(&self) -> usize {
        self.rays.column_count()
    }

    /// Returns the scan with `bins` missing at every angle, or `None` if `bins` is empty.
    pub fn exclude_bins(&self, bins: &[usize], runtime: &Runtime) -> Result<Option<Self>> {
        if bins.is_empty() {
            return Ok(None);
        }
        let (mut rays, mut weights) =
            (copy_image(&self.rays, runtime)?, copy_image(&self.weights, runtime)?);
        update_rows(&mut weights, runtime, |_, row| bins.iter().for_each(|&bin| row[bin] = 0.0))?;
        update_rows(&mut rays, runtime, |row, rays| {
            interpolate_missing_rays(rays, weights.row(row))
        })?;
        Ok(Some(Self { rays, weights, angles: self.angles.clone(), scale: self.scale }))
    }

    /// Returns the mean of each bin over the angles.
    pub fn compute_mean_profile(&self, runtime: &Runtime) -> Result<Vec<f64>> {
        let mut profile = vec![0.0; self.bin_count()];
        for rays in self.rays.iter_rows() {
            runtime.check_cancellation()?;
            simd::add_scaled(&mut profile, 1.0 / self.angles.len() as f64, rays);
        }
        Ok(profile)
    }

    /// Returns the indices of at most `max_count` evenly spaced projections.
    pub fn subsample_rows(&self, max_count: usize) -> Vec<usize> {
        (0..self.angles.len()).step_by(self.angles.len().div_ceil(max_count)).collect()
    }
}

/// Replaces each ray of weight 0 by linear interpolation, or by the nearest value at an end.
fn interpolate_missing_rays(rays: &mut [f64], weights: &[f64]) {
    let mut start = 0;
    for run in weights.chunk_by(|left, right| (*left > 0.0) == (*right > 0.0)) {
        let end = start + run.len();
        if run[0] == 0.0 {
            let (before, after) = (rays[..start].last().copied(), rays.get(end).copied());
            let left = before.or(after).unwrap_or(0.0);
            let slope = (after.unwrap_or(left) - left) / (run.len() + 1) as f64;
            for (offset, ray) in rays[start..end].iter_mut().enumerate() {
                *ray = left + slope * (offset + 1) as f64;
            }
        }
        start = end;
    }
}
