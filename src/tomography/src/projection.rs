//! The Radon transform at a set of angles, and its adjoint.

use std::ops::Range;

use pp_numeric::{Matrix, Result, Runtime, simd};

use crate::beam::{Beam, Detector};
use crate::image::{copy_image, transpose_in_place, update_rows};

/// Returns the projections of a square image onto `bin_count` bins, at `angles` in degrees.
pub fn project(
    image: &Matrix,
    angles: &[f64],
    bin_count: usize,
    runtime: &Runtime,
) -> Result<Matrix> {
    let size = image.row_count();
    project_support(image, &vec![0..size; size], angles, Detector::new_centered(bin_count), runtime)
}

/// Returns the projections of the pixels in `support`, which must be invariant to transposition.
pub fn project_support(
    image: &Matrix,
    support: &[Range<usize>],
    angles: &[f64],
    detector: Detector,
    runtime: &Runtime,
) -> Result<Matrix> {
    let (size, mut transposed) = (image.row_count(), copy_image(image, runtime)?);
    transpose_in_place(&mut transposed, runtime)?;
    let projections = runtime.map(angles.len(), 0.2 * (size * size) as f64, |angle_index| {
        let beam = Beam::new(angles[angle_index], size, detector);
        beam.project_image(if beam.is_transposed { &transposed } else { image }, support, runtime)
    })?;
    Ok(Matrix::from_rows(detector.bin_count, projections))
}

/// Applies the adjoint of [`project`].
pub fn back_project(
    sinogram: &Matrix,
    angles: &[f64],
    size: usize,
    runtime: &Runtime,
) -> Result<Matrix> {
    let support = vec![0..size; size];
    let [mut image, mut transposed] = [(); 2].map(|()| Matrix::zeros(size, size));
    for (&angle, rays) in angles.iter().zip(sinogram.iter_rows()) {
        let beam = Beam::new(angle, size, Detector::new_centered(rays.len()));
        let target = if beam.is_transposed { &mut transposed } else { &mut image };
        beam.back_project_rays(rays, target, &support, |pixel, value| pixel + value, runtime)?;
    }
    transpose_in_place(&mut transposed, runtime)?;
    update_rows(&mut image, runtime, |row, pixels| {
        simd::add_scaled(pixels, 1.0, transposed.row(row))
    })?;
    Ok(image)
}

#[cfg(test)]
mod tests {
    use pp_numeric::random;

    use super::*;

    const ANGLES: [f64; 7] = [0.0, 17.5, 45.0, 90.0, 123.0, 180.0, -70.0];

    #[test]
    fn gaussian_projects_to_its_closed_form() {
        let (center_x, center_y, variance) = (3.0, -5.0, 16.0);
        let evaluate_gaussian = |offset: f64| (-0.5 * offset * offset / variance).exp();
        let image = Matrix::from_fn(64, 64, |row, column| {
            evaluate_gaussian(column as f64 - 32.0 - center_x)
                * evaluate_gaussian(row as f64 - 32.0 - center_y)
        });
        let sinogram = project(&image, &ANGLES, 64, &Runtime::serial()).unwrap();
        let peak = (std::f64::consts::TAU * variance).sqrt();
        for (angle, rays) in ANGLES.iter().zip(sinogram.iter_rows()) {
            let (sin, cos) = angle.to_radians().sin_cos();
            for (bin, actual) in rays.iter().enumerate() {
                let offset = bin as f64 - 32.0 - (center_x * cos - center_y * sin);
                // Bilinear pixels add 1/6 to the variance, which lowers the peak by 0.5%.
                assert!((actual - peak * evaluate_gaussian(offset)).abs() < 0.007 * peak);
            }
        }
    }

    #[test]
    fn back_projection_is_the_adjoint() {
        let (runtime, stream) = (&Runtime::serial(), &mut random::create_stream(0, 0));
        for (size, bin_count) in [(1, 1), (8, 8), (13, 19), (300, 425)] {
            let image = random::sample_normal_matrix(stream, size, size);
            let rays = random::sample_normal_matrix(stream, ANGLES.len(), bin_count);
            let forward = project(&image, &ANGLES, bin_count, runtime).unwrap();
            let backward = back_project(&rays, &ANGLES, size, runtime).unwrap();
            let difference = simd::dot(forward.as_slice(), rays.as_slice())
                - simd::dot(image.as_slice(), backward.as_slice());
            assert!(difference.abs() < 1e-9);
        }
    }
}
