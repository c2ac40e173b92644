//! Points in a memory layout that is optimized for projection.

use std::ops::Range;

use pp_numeric::panels::{PANEL_SIZE, Panels};
use pp_numeric::{Matrix, ROW_CHUNK, Result, Runtime, simd};

use crate::Projector;

/// The number of points read from the source at once.
const BLOCK_SIZE: usize = 8 * PANEL_SIZE;

/// Points stored in single precision, in chunks that are processed in parallel. Sums use double
/// precision, so the only error is a relative 1e-7 in each centered coordinate.
pub struct WhitenedData {
    point_count: usize,
    dimension: usize,
    scale: f64,
    chunks: Vec<Panels>,
}

impl WhitenedData {
    /// Reads the points from `read_block(range)`, which returns one coordinate in each row. The
    /// coordinates should be within about 30 orders of magnitude of `scale`.
    pub fn new(
        point_count: usize,
        dimension: usize,
        scale: f64,
        read_block: impl Fn(Range<usize>) -> Matrix + Sync,
        runtime: &Runtime,
    ) -> Result<Self> {
        let inverse_scale = scale.recip();
        let chunks =
            runtime.map_ranges(point_count, ROW_CHUNK, 2.0 * dimension as f64, |range| {
                let mut panels = Panels::with_capacity(range.len(), dimension);
                for start in range.clone().step_by(BLOCK_SIZE) {
                    runtime.check_cancellation()?;
                    panels.push_block(
                        &read_block(start..range.end.min(start + BLOCK_SIZE)),
                        inverse_scale,
                    );
                }
                Ok(panels)
            })?;
        Ok(Self { point_count, dimension, scale, chunks })
    }

    /// Stores the columns of `coordinates` as points.
    pub fn from_columns(coordinates: &Matrix, runtime: &Runtime) -> Result<Self> {
        let read_block = |range| coordinates.column_range(range);
        Self::new(
            coordinates.column_count(),
            coordinates.row_count(),
            compute_binary_scale(coordinates),
            read_block,
            runtime,
        )
    }

    /// The estimated cost of one point in a pass with `axis_count` axes, in nanoseconds.
    fn cost_per_point(&self, axis_count: usize) -> f64 {
        0.07 * (self.dimension * axis_count) as f64
    }
}

/// A power of two near the largest absolute value in `matrix`, so that division by it is exact.
pub(crate) fn compute_binary_scale(matrix: &Matrix) -> f64 {
    let (low, high) = simd::min_max(matrix.as_slice());
    Some(high.max(-low))
        .filter(|magnitude| magnitude.is_normal())
        .map_or(1.0, |magnitude| magnitude.log2().floor().exp2())
}

impl Projector for WhitenedData {
    fn point_count(&self) -> usize {
        self.point_count
    }

    fn dimension(&self) -> usize {
        self.dimension
    }

    fn project_points(&self, frame: &Matrix, view: &mut Matrix, runtime: &Runtime) -> Result<()> {
        let (frame, cost) = (
            frame.map(|weight| weight * self.scale),
            self.cost_per_point(frame.row_count()) * ROW_CHUNK as f64,
        );
        runtime.map_items(view.strips_mut(ROW_CHUNK), cost, |chunk_index, mut strip| {
            self.chunks[chunk_index].project_points(&frame, &mut strip);
            Ok(())
        })?;
        Ok(())
    }

    fn apply_adjoint(&self, weights: &Matrix, runtime: &Runtime) -> Result<Matrix> {
        let parts = runtime.map_ranges(
            self.point_count,
            ROW_CHUNK,
            self.cost_per_point(weights.row_count()),
            |range| {
                let weight_rows: Vec<&[f64]> =
                    weights.iter_rows().map(|row| &row[range.clone()]).collect();
                Ok(self.chunks[range.start / ROW_CHUNK].sum_weighted_points(&weight_rows))
            },
        )?;
        let mut total = Matrix::zeros(weights.row_count(), self.dimension);
        parts.iter().for_each(|part| simd::add_scaled(total.as_mut_slice(), self.scale, part));
        Ok(total)
    }

    fn gather_points(&self, indices: &[usize]) -> Matrix {
        let mut gathered = Matrix::zeros(self.dimension, indices.len());
        for (column, point) in indices.iter().enumerate() {
            let coordinates = self.chunks[point / ROW_CHUNK].iter_coordinates(point % ROW_CHUNK);
            gathered
                .iter_rows_mut()
                .zip(coordinates)
                .for_each(|(row, value)| row[column] = self.scale * value);
        }
        gathered
    }
}

#[cfg(test)]
mod tests {
    use pp_numeric::{linalg, random};

    use super::*;

    #[test]
    fn projection_and_its_adjoint_match_matrix_products() {
        let runtime = Runtime::serial();
        let generator = &mut random::create_stream(0, 0);
        for (point_count, dimension, axis_count) in [(5, 1, 1), (100, 7, 2), (ROW_CHUNK + 45, 3, 4)]
        {
            let data = random::sample_normal_matrix(generator, dimension, point_count)
                .map(|x| f64::from(x as f32));
            let (frame, weights) = (
                random::sample_normal_matrix(generator, axis_count, dimension),
                random::sample_normal_matrix(generator, axis_count, point_count),
            );
            let projector = WhitenedData::from_columns(&data, &runtime).unwrap();
            let mut view = Matrix::zeros(axis_count, point_count);
            projector.project_points(&frame, &mut view, &runtime).unwrap();
            for (actual, expected) in [
                (view, linalg::matrix_product(frame.view(), data.view())),
                (
                    projector.apply_adjoint(&weights, &runtime).unwrap(),
                    linalg::matrix_product(weights.view(), data.view().transpose()),
                ),
                (
                    projector.gather_points(&[point_count - 1, 2]),
                    data.select_columns(&[point_count - 1, 2]),
                ),
            ] {
                assert!(
                    actual
                        .as_slice()
                        .iter()
                        .zip(expected.as_slice())
                        .all(|(a, b)| (a - b).abs() < 1e-10)
                );
            }
        }
    }
}
