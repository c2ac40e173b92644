//! Binning of points in one to three dimensions, and its adjoint.
//!
//! Each point is distributed over its three nearest cells on each axis with quadratic B-spline
//! weights. Unlike linear binning, this is differentiable in the point and adds the same variance
//! to every point, so a grid can be twice as coarse on each axis and a gradient method still
//! converges.

use std::ops::Range;
use std::sync::atomic::{Ordering, compiler_fence};

use crate::{Matrix, ROW_CHUNK, Result, Runtime, simd};

/// The variance that binning adds to a point, in squared cells.
pub const BINNING_VARIANCE: f64 = 0.25;

/// The maximum distance of a cell from the origin, in cells, for one to three dimensions. Points
/// beyond it are clamped to the boundary.
pub const MAX_CELL_OFFSET: [f64; 3] = [16_384.0, 256.0, 48.0];

/// The weight of each of a point's three cells, as a polynomial in its offset from the middle cell.
const CELL_WEIGHTS: [[f64; 3]; 3] = [[0.125, -0.5, 0.5], [0.75, 0.0, -1.0], [0.125, 0.5, 0.5]];

/// The number of points located together, in a loop that vectorizes.
const BATCH_SIZE: usize = 128;

/// A regular grid with a cell at the origin, stored with its last axis varying fastest.
#[derive(Clone, Debug)]
pub struct Grid {
    step: f64,
    axes: Vec<Axis>,
}

#[derive(Clone, Copy, Debug)]
struct Axis {
    first_cell: f64,
    cell_count: usize,
    stride: usize,
}

impl Grid {
    /// The grid that contains the columns of `points` and `±min_extent` on every axis, plus
    /// `margin` empty cells at each end. The first axis has twice the margin, so a stencil never
    /// indexes out of bounds.
    pub fn from_points(
        points: &Matrix,
        step: f64,
        min_extent: f64,
        margin: usize,
        runtime: &Runtime,
    ) -> Result<Self> {
        let max_offset = MAX_CELL_OFFSET[points.row_count() - 1];
        let mut axes = Vec::new();
        for (axis_index, (low, high)) in
            compute_row_ranges(points, runtime)?.into_iter().enumerate()
        {
            let padding = (1 + margin * if axis_index == 0 { 2 } else { 1 }) as f64;
            let first_cell = (low.min(-min_extent) / step).max(-max_offset).floor() - padding;
            let last_cell = (high.max(min_extent) / step).min(max_offset).ceil() + padding;
            axes.push(Axis {
                first_cell,
                cell_count: (last_cell - first_cell) as usize + 1,
                stride: 1,
            });
        }
        for axis_index in (1..axes.len()).rev() {
            axes[axis_index - 1].stride = axes[axis_index].stride * axes[axis_index].cell_count;
        }
        Ok(Self { step, axes })
    }

    /// The distance between neighboring cells.
    pub fn step(&self) -> f64 {
        self.step
    }

    /// The coordinate of the first cell on an axis.
    pub fn first_coordinate(&self, axis: usize) -> f64 {
        self.axes[axis].first_cell * self.step
    }

    /// The number of cells.
    pub fn cell_count(&self) -> usize {
        self.axes[0].cell_count * self.axes[0].stride
    }

    /// The index difference between adjacent cells, for each axis.
    pub fn strides(&self) -> Vec<usize> {
        self.axes.iter().map(|axis| axis.stride).collect()
    }

    /// The product over the axes of `factor(coordinate)`, for every cell.
    pub fn tabulate_product(&self, factor: impl Fn(f64) -> f64) -> Vec<f64> {
        self.axes.iter().fold(vec![1.0], |table, axis| {
            let factors: Vec<f64> = (0..axis.cell_count)
                .map(|cell| factor((axis.first_cell + cell as f64) * self.step))
                .collect();
            table.iter().flat_map(|outer| factors.iter().map(move |inner| outer * inner)).collect()
        })
    }

    /// The number of points in each cell.
    pub fn bin_points(&self, points: &Matrix, runtime: &Runtime) -> Result<Vec<f64>> {
        self.bin_weighted(points, |_| 1.0, runtime)
    }

    /// The sum in each cell of `weight(point)`.
    pub fn bin_weighted(
        &self,
        points: &Matrix,
        weight: impl Fn(usize) -> f64 + Copy + Sync,
        runtime: &Runtime,
    ) -> Result<Vec<f64>> {
        // Each task fills its own grid, which must be small relative to its number of points.
        let point_count = points.column_count();
        let task_count =
            (point_count / ROW_CHUNK.max(self.cell_count())).clamp(1, 64).next_power_of_two();
        let mut partials = runtime.map_ranges(
            point_count,
            point_count.div_ceil(task_count),
            self.cost_per_point(),
            |range| {
                let mut counts = vec![0.0; self.cell_count()];
                match self.axes.len() {
                    1 => self.accumulate_counts::<1>(points, weight, range, &mut counts),
                    2 => self.accumulate_counts::<2>(points, weight, range, &mut counts),
                    _ => self.accumulate_counts::<3>(points, weight, range, &mut counts),
                }
                Ok(counts)
            },
        )?;
        let mut counts = partials.remove(0);
        partials.iter().for_each(|partial| simd::add_scaled(&mut counts, 1.0, partial));
        Ok(counts)
    }

    /// Writes the derivative of `factor * Σ potential * bin(points)` by each coordinate.
    pub fn write_gradient(
        &self,
        points: &Matrix,
        potential: &[f64],
        factor: f64,
        gradient: &mut Matrix,
        runtime: &Runtime,
    ) -> Result<()> {
        let cost = self.cost_per_point() * ROW_CHUNK as f64;
        runtime.map_items(gradient.strips_mut(ROW_CHUNK), cost, |chunk_index, mut strip| {
            let start = chunk_index * ROW_CHUNK;
            match self.axes.len() {
                1 => self.interpolate_gradient::<1>(points, start, potential, factor, &mut strip),
                2 => self.interpolate_gradient::<2>(points, start, potential, factor, &mut strip),
                _ => self.interpolate_gradient::<3>(points, start, potential, factor, &mut strip),
            }
            Ok(())
        })?;
        Ok(())
    }

    /// The estimated cost of one point, in nanoseconds.
    fn cost_per_point(&self) -> f64 {
        [1.5, 3.0, 8.0][self.axes.len() - 1]
    }

    fn accumulate_counts<const K: usize>(
        &self,
        points: &Matrix,
        weight: impl Fn(usize) -> f64,
        range: Range<usize>,
        counts: &mut [f64],
    ) {
        let (plane_stride, row_stride) = self.outer_strides::<K>();
        let mut batch = Batch::<K>::new();
        simd::run_vectorized(
            #[inline(always)]
            || {
                for start in range.clone().step_by(BATCH_SIZE) {
                    let batch_len = BATCH_SIZE.min(range.end - start);
                    batch.locate_points(self, points, start, batch_len);
                    for point in 0..batch_len {
                        let (corner, [plane_weights, row_weights, cell_weights]) =
                            (batch.corner[point] as usize, batch.compute_cell_weights(point));
                        let weight = weight(start + point);
                        for (i, plane_weight) in
                            plane_weights.iter().enumerate().take(count_taps(K, 0))
                        {
                            for (j, row_weight) in
                                row_weights.iter().enumerate().take(count_taps(K, 1))
                            {
                                let cells =
                                    &mut counts[corner + i * plane_stride + j * row_stride..][..3];
                                // The fence keeps the stores scalar: vector stores would overlap
                                // those of the preceding points, which stalls the processor.
                                for (cell, cell_weight) in cells.iter_mut().zip(cell_weights) {
                                    *cell += weight * plane_weight * row_weight * cell_weight;
                                    compiler_fence(Ordering::Release);
                                }
                            }
                        }
                    }
                }
            },
        );
    }

    fn interpolate_gradient<const K: usize>(
        &self,
        points: &Matrix,
        start: usize,
        potential: &[f64],
        factor: f64,
        strip: &mut [&mut [f64]],
    ) {
        let (plane_stride, row_stride) = self.outer_strides::<K>();
        let (factor, boundary) = (factor / self.step, MAX_CELL_OFFSET[K - 1] * self.step);
        let mut batch = Batch::<K>::new();
        simd::run_vectorized(
            #[inline(always)]
            || {
                let point_count = strip[0].len();
                let mut cells = [[0.0; BATCH_SIZE]; 3];
                for offset in (0..point_count).step_by(BATCH_SIZE) {
                    let batch_len = BATCH_SIZE.min(point_count - offset);
                    batch.locate_points(self, points, start + offset, batch_len);
                    let mut slopes = [[0.0; BATCH_SIZE]; K];
                    // Load three adjacent cells for every point, then weight them for the whole
                    // batch.
                    for (i, j) in (0..count_taps(K, 0))
                        .flat_map(|i| (0..count_taps(K, 1)).map(move |j| (i, j)))
                    {
                        let source = &potential[i * plane_stride + j * row_stride..];
                        for point in 0..batch_len {
                            let neighbors = &source[batch.corner[point] as usize..][..3];
                            (cells[0][point], cells[1][point], cells[2][point]) =
                                (neighbors[0], neighbors[1], neighbors[2]);
                        }
                        let (plane_polynomial, row_polynomial) = (CELL_WEIGHTS[i], CELL_WEIGHTS[j]);
                        for point in 0..BATCH_SIZE {
                            let evaluate_weight =
                                |from_last: usize, [constant, linear, square]: [f64; 3]| match K
                                    .checked_sub(from_last + 1)
                                {
                                    Some(axis) => {
                                        let cell_offset = batch.offset[axis][point];
                                        (
                                            constant
                                                + cell_offset * (linear + cell_offset * square),
                                            linear + 2.0 * square * cell_offset,
                                        )
                                    }
                                    None => (1.0, 0.0),
                                };
                            let ((plane_weight, plane_slope), (row_weight, row_slope)) = (
                                evaluate_weight(2, plane_polynomial),
                                evaluate_weight(1, row_polynomial),
                            );
                            let (cell_offset, [left, middle, right]) = (
                                batch.offset[K - 1][point],
                                [cells[0][point], cells[1][point], cells[2][point]],
                            );
                            let (first_difference, second_difference) =
                                (0.5 * (right - left), left + right - 2.0 * middle);
                            let interpolated = middle
                                + 0.125 * second_difference
                                + cell_offset
                                    * (first_difference + 0.5 * cell_offset * second_difference);
                            let partials = [
                                plane_slope * row_weight * interpolated,
                                plane_weight * row_slope * interpolated,
                                plane_weight
                                    * row_weight
                                    * (first_difference + cell_offset * second_difference),
                            ];
                            for axis in 0..K {
                                slopes[axis][point] += partials[3 - K + axis];
                            }
                        }
                    }
                    for (axis, slopes) in slopes.iter().enumerate() {
                        let values = &points.row(axis)[start + offset..][..batch_len];
                        for ((output, slope), value) in
                            strip[axis][offset..][..batch_len].iter_mut().zip(slopes).zip(values)
                        {
                            *output = if value.abs() < boundary { factor * slope } else { 0.0 };
                        }
                    }
                }
            },
        );
    }

    /// The strides of the two outer axes, with the grid treated as three-dimensional.
    fn outer_strides<const K: usize>(&self) -> (usize, usize) {
        let stride = |from_last: usize| {
            K.checked_sub(from_last + 1).map_or(0, |axis| self.axes[axis].stride)
        };
        (stride(2), stride(1))
    }
}

/// The number of cells that a point contributes to on one of three axes, of which only the last
/// `dimension` exist.
#[inline(always)]
const fn count_taps(dimension: usize, axis: usize) -> usize {
    if axis + dimension >= 3 { 3 } else { 1 }
}

/// The grid positions of a batch of points: the index of the first cell that each contributes to,
/// and its offset from the nearest cell.
struct Batch<const K: usize> {
    corner: [u32; BATCH_SIZE],
    offset: [[f64; BATCH_SIZE]; K],
}

impl<const K: usize> Batch<K> {
    fn new() -> Self {
        Self { corner: [0; BATCH_SIZE], offset: [[0.0; BATCH_SIZE]; K] }
    }

    #[inline(always)]
    fn locate_points(&mut self, grid: &Grid, points: &Matrix, start: usize, batch_len: usize) {
        let (per_unit, max_offset) = (1.0 / grid.step, MAX_CELL_OFFSET[K - 1]);
        self.corner.fill(0);
        for (axis_index, (axis, offsets)) in grid.axes.iter().zip(&mut self.offset).enumerate() {
            let values = &points.row(axis_index)[start..][..batch_len];
            for ((corner, offset), value) in self.corner.iter_mut().zip(offsets).zip(values) {
                let position =
                    (value * per_unit).clamp(-max_offset, max_offset) - (axis.first_cell + 1.0);
                let rounded = position + simd::ROUNDING_OFFSET;
                *corner += rounded.to_bits() as u32 * axis.stride as u32;
                *offset = position - (rounded - simd::ROUNDING_OFFSET);
            }
        }
    }

    #[inline(always)]
    fn compute_cell_weights(&self, point: usize) -> [[f64; 3]; 3] {
        let mut weights = [[1.0; 3]; 3];
        for axis in 0..K {
            let cell_offset = self.offset[axis][point];
            let even = 0.125 + 0.5 * cell_offset * cell_offset;
            weights[3 - K + axis] =
                [even - 0.5 * cell_offset, 1.0 - 2.0 * even, even + 0.5 * cell_offset];
        }
        weights
    }
}

/// The minimum and maximum of each row.
pub fn compute_row_ranges(points: &Matrix, runtime: &Runtime) -> Result<Vec<(f64, f64)>> {
    let partials = runtime.map_ranges(
        points.column_count(),
        ROW_CHUNK,
        0.2 * points.row_count() as f64,
        |range| {
            Ok(points.iter_rows().map(|row| simd::min_max(&row[range.clone()])).collect::<Vec<_>>())
        },
    )?;
    let merge_ranges = |a: (f64, f64), b: (f64, f64)| (a.0.min(b.0), a.1.max(b.1));
    Ok((0..points.row_count())
        .map(|row| {
            partials
                .iter()
                .map(|partial| partial[row])
                .fold((f64::INFINITY, f64::NEG_INFINITY), merge_ranges)
        })
        .collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random;

    #[test]
    fn binning_preserves_mass_and_mean_and_adds_binning_variance() {
        let runtime = Runtime::serial();
        let points = random::sample_normal_matrix(&mut random::create_stream(0, 0), 3, 20_000);
        for dimension in 1..=3 {
            let points =
                Matrix::from_rows(points.column_count(), points.iter_rows().take(dimension));
            let grid = Grid::from_points(&points, 0.3, 0.0, 2, &runtime).unwrap();
            let counts = grid.bin_points(&points, &runtime).unwrap();
            // The products over the axes of 1, x and x².
            for (exponent, added_variance) in [(0, 0.0), (1, 0.0), (2, 0.09 * BINNING_VARIANCE)] {
                let power = |x: f64| x.powi(exponent);
                let expected: f64 = (0..points.column_count())
                    .map(|point| {
                        points
                            .iter_rows()
                            .map(|row| power(row[point]) + added_variance)
                            .product::<f64>()
                    })
                    .sum();
                assert!(
                    (simd::dot(&counts, &grid.tabulate_product(power)) - expected).abs() < 1e-7
                );
            }
        }
    }
}
