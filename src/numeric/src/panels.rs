//! Points stored in single precision and multiplied in double precision, for projecting on a few
//! directions at a time. That operation is memory-bound, so halving the bytes halves the time.

use pulp::{Simd, WithSimd};

use crate::{Matrix, simd};

/// The number of points in a panel: four of the widest `f64` vectors.
pub const PANEL_SIZE: usize = 32;

/// One coordinate of the points of a panel, aligned to cache lines.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Lane([f32; PANEL_SIZE]);

impl Lane {
    #[inline(always)]
    fn load_f64(&self) -> [f64; PANEL_SIZE] {
        let mut wide = [0.0; PANEL_SIZE];
        for (element, &value) in wide.iter_mut().zip(&self.0) {
            *element = f64::from(value);
        }
        wide
    }
}

/// A sequence of panels, each with one lane for each coordinate, so that a pass reads memory
/// sequentially in any dimension.
pub struct Panels {
    dimension: usize,
    lanes: Vec<Lane>,
}

impl Panels {
    /// An empty sequence with capacity for `point_count` points.
    pub fn with_capacity(point_count: usize, dimension: usize) -> Self {
        Self { dimension, lanes: Vec::with_capacity(point_count.div_ceil(PANEL_SIZE) * dimension) }
    }

    /// Appends the columns of `block`, times `factor`. Only the last block may end inside a panel.
    pub fn push_block(&mut self, block: &Matrix, factor: f64) {
        for start in (0..block.column_count()).step_by(PANEL_SIZE) {
            for row in block.iter_rows() {
                let mut lane = Lane([0.0; PANEL_SIZE]);
                let values = &row[start..block.column_count().min(start + PANEL_SIZE)];
                simd::update_elements(&mut lane.0[..values.len()], values, move |_, value| {
                    (value * factor).clamp(-1e30, 1e30) as f32
                });
                self.lanes.push(lane);
            }
        }
    }

    /// The coordinates of one point.
    pub fn iter_coordinates(&self, point: usize) -> impl Iterator<Item = f64> {
        let panel = &self.lanes[point / PANEL_SIZE * self.dimension..][..self.dimension];
        panel.iter().map(move |lane| f64::from(lane.0[point % PANEL_SIZE]))
    }

    /// Writes to each of `projections` the projection on the corresponding row of `frame`.
    pub fn project_points(&self, frame: &Matrix, projections: &mut [&mut [f64]]) {
        pulp::Arch::new().dispatch(ProjectionKernel { panels: self, frame, projections });
    }

    /// For each of `weight_rows`, the weighted sum of the points.
    pub fn sum_weighted_points(&self, weight_rows: &[&[f64]]) -> Vec<f64> {
        pulp::Arch::new().dispatch(AdjointKernel { panels: self, weight_rows })
    }
}

struct ProjectionKernel<'a, 'row> {
    panels: &'a Panels,
    frame: &'a Matrix,
    projections: &'a mut [&'row mut [f64]],
}

impl WithSimd for ProjectionKernel<'_, '_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        for (panel_index, panel) in
            self.panels.lanes.chunks_exact(self.panels.dimension).enumerate()
        {
            for (projection, direction) in self.projections.iter_mut().zip(self.frame.iter_rows()) {
                let mut sums = [0.0; PANEL_SIZE];
                for (lane, &weight) in panel.iter().zip(direction) {
                    let (wide, weight) = (lane.load_f64(), simd.splat_f64s(weight));
                    for (sum, &value) in
                        S::as_mut_simd_f64s(&mut sums).0.iter_mut().zip(S::as_simd_f64s(&wide).0)
                    {
                        *sum = simd.mul_add_e_f64s(weight, value, *sum);
                    }
                }
                let rest = &mut projection[panel_index * PANEL_SIZE..];
                match rest.first_chunk_mut() {
                    Some(full_panel) => *full_panel = sums,
                    None => rest.copy_from_slice(&{ sums }[..rest.len()]),
                }
            }
        }
    }
}

struct AdjointKernel<'a> {
    panels: &'a Panels,
    weight_rows: &'a [&'a [f64]],
}

impl WithSimd for AdjointKernel<'_> {
    type Output = Vec<f64>;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Vec<f64> {
        let dimension = self.panels.dimension;
        let mut partial = vec![simd.splat_f64s(0.0); self.weight_rows.len() * dimension];
        for (panel_index, panel) in self.panels.lanes.chunks_exact(dimension).enumerate() {
            for (row, partial) in self.weight_rows.iter().zip(partial.chunks_exact_mut(dimension)) {
                let rest = &row[panel_index * PANEL_SIZE..];
                let weights: [f64; PANEL_SIZE] = rest.first_chunk().copied().unwrap_or_else(|| {
                    let mut padded = [0.0; PANEL_SIZE];
                    padded[..rest.len()].copy_from_slice(rest);
                    padded
                });
                for (total, lane) in partial.iter_mut().zip(panel) {
                    let (wide, mut sum) = (lane.load_f64(), *total);
                    for (&weight, &value) in
                        S::as_simd_f64s(&weights).0.iter().zip(S::as_simd_f64s(&wide).0)
                    {
                        sum = simd.mul_add_e_f64s(weight, value, sum);
                    }
                    *total = sum;
                }
            }
        }
        let mut sums = vec![0.0; partial.len()];
        for (sum, &total) in sums.iter_mut().zip(&partial) {
            *sum = simd.reduce_sum_f64s(total);
        }
        sums
    }
}
