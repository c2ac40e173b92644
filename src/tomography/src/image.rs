//! Operations on square images that check for cancellation, because an image may take gigabytes.

use std::ops::Range;

use pp_numeric::{Matrix, Result, Runtime, simd};

/// The number of rows that one parallel task updates.
const UPDATE_CHUNK: usize = 32;

/// Returns the columns of each row that may be nonzero. The support is invariant to transposition.
pub fn compute_support(size: usize, circle: bool) -> Vec<Range<usize>> {
    let center = size / 2;
    let compute_chord = |row: usize| {
        let half_width = (center.pow(2) - row.abs_diff(center).pow(2)).isqrt();
        center - half_width..size.min(center + half_width + 1)
    };
    (0..size).map(|row| if circle { compute_chord(row) } else { 0..size }).collect()
}

/// Calls `update(row, values)` on each row of `matrix`, in parallel.
pub fn update_rows(
    matrix: &mut Matrix,
    runtime: &Runtime,
    update: impl Fn(usize, &mut [f64]) + Sync,
) -> Result<()> {
    let width = matrix.column_count();
    let chunks = matrix.as_mut_slice().chunks_mut(UPDATE_CHUNK * width);
    runtime.map_items(chunks, 0.5 * (UPDATE_CHUNK * width) as f64, |task_index, chunk| {
        for (row, values) in (task_index * UPDATE_CHUNK..).zip(chunk.chunks_exact_mut(width)) {
            update(row, values);
        }
        Ok(())
    })?;
    Ok(())
}

/// Returns the image that is `level` on `support` and 0 elsewhere.
pub fn create_constant_image(
    support: &[Range<usize>],
    level: f64,
    runtime: &Runtime,
) -> Result<Matrix> {
    let mut image = Matrix::zeros(support.len(), support.len());
    update_rows(&mut image, runtime, |row, pixels| pixels[support[row].clone()].fill(level))?;
    Ok(image)
}

/// Returns a copy of `image`.
pub fn copy_image(image: &Matrix, runtime: &Runtime) -> Result<Matrix> {
    let mut copy = Matrix::zeros(image.row_count(), image.column_count());
    update_rows(&mut copy, runtime, |row, pixels| pixels.copy_from_slice(image.row(row)))?;
    Ok(copy)
}

/// Transposes `image` by swapping tiles, so that each cache line is loaded once.
pub fn transpose_in_place(image: &mut Matrix, runtime: &Runtime) -> Result<()> {
    const TILE_SIZE: usize = 8;
    let (size, pixels) = (image.row_count(), image.as_mut_slice());
    for top in (0..size).step_by(TILE_SIZE) {
        runtime.check_cancellation()?;
        for left in (top..size).step_by(TILE_SIZE) {
            for row in top..size.min(top + TILE_SIZE) {
                for column in left.max(row + 1)..size.min(left + TILE_SIZE) {
                    pixels.swap(row * size + column, column * size + row);
                }
            }
        }
    }
    Ok(())
}

/// Returns the norm of `image - previous` divided by the norm of `image`.
pub fn compute_relative_change(
    image: &Matrix,
    previous: &Matrix,
    runtime: &Runtime,
) -> Result<f64> {
    let (mut change, mut energy) = (0.0, f64::MIN_POSITIVE);
    for (new, old) in image.iter_rows().zip(previous.iter_rows()) {
        runtime.check_cancellation()?;
        let sums = simd::sum_pair_terms(new, old, |new, old| [(new - old).powi(2), new * new]);
        (change, energy) = (change + sums[0], energy + sums[1]);
    }
    Ok((change / energy).sqrt())
}
