//! The rows in the form that minibatches read: single precision, and stored by row.

use pp_numeric::{Matrix, simd};
use serde::{Deserialize, Serialize};

use super::curves::LAST_KNOT;
use super::tuning::TUNING;
use crate::sample::Sample;

/// The cells of the uniform grid on which a curve is exported: four for each of its segments.
pub const CELL_COUNT: usize = 124;
/// The limit on the rows that position the knots and rank the columns.
const MAX_HISTOGRAM_ROWS: usize = 20_000;

/// A column that has a curve of its own, with knots that are dense where its values are.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Axis {
    pub column: usize,
    pub low: f64,
    pub high: f64,
    /// The position among the knots of each grid point from `low` to `high`. It increases.
    pub positions: Vec<f32>,
    /// Whether the values occupy more grid cells than a code or a small count would.
    pub is_continuous: bool,
}

impl Axis {
    /// Returns `None` for a column of two values or fewer, on which every curve is a line. The
    /// number is the χ² of `residuals` (`outputs x rows`) over intervals, over its noise's scale.
    pub fn fit_column(column: usize, values: &[f64], residuals: &Matrix) -> Option<(Self, f64)> {
        let (low, high) = simd::min_max(values);
        let values = &values[..residuals.column_count().min(MAX_HISTOGRAM_ROWS)];
        if values.iter().all(|&value| value == low || value == high) {
            return None;
        }
        let mut axis = Self { column, low, high, positions: vec![0.0], is_continuous: false };
        let cells: Vec<usize> = values.iter().map(|&value| axis.locate_cell(value).0).collect();
        let mut counts = [0.0f32; CELL_COUNT];
        cells.iter().for_each(|&cell| counts[cell] += 1.0);
        axis.is_continuous = counts.iter().filter(|&&count| count > 0.0).count() >= CELL_COUNT / 4;
        // Pooling adjacent cells keeps a tied value from taking knots that the grid cannot resolve.
        let compute_density = |cell: usize| {
            let count: f32 = counts[cell.saturating_sub(2)..CELL_COUNT.min(cell + 3)].iter().sum();
            (count / values.len() as f32).clamp(1e-4, 0.25).powf(TUNING.density_exponent)
        };
        let densities: Vec<f32> = (0..CELL_COUNT).map(compute_density).collect();
        let factor = LAST_KNOT / densities.iter().sum::<f32>();
        for (cell, density) in densities.into_iter().enumerate() {
            axis.positions.push(axis.positions[cell] + (factor * density).min(1.0));
        }
        let intervals: Vec<usize> =
            cells.iter().map(|&cell| axis.positions[cell] as u32 as usize / 4).collect();
        let mut sums = [[0.0f64; 2]; 8];
        let mut chi_square = 0.0;
        for residuals in residuals.iter_rows().take(8) {
            sums = [[0.0; 2]; 8];
            for (&interval, residual) in intervals.iter().zip(residuals) {
                sums[interval] =
                    [sums[interval][0] + residual, sums[interval][1] + residual * residual];
            }
            chi_square +=
                sums.iter().map(|[sum, squares]| sum * sum / (squares + 1e-30)).sum::<f64>();
        }
        let interval_count = sums.iter().filter(|sums| sums[1] > 0.0).count();
        Some((axis, chi_square / (interval_count.max(1) as f64).sqrt()))
    }

    /// The cell that holds `value`, and the fraction of the cell that lies below it.
    #[inline]
    fn locate_cell(&self, value: f64) -> (usize, f32) {
        let scaled = ((value - self.low) * (CELL_COUNT as f64 / (self.high - self.low))) as f32;
        let scaled = scaled.clamp(0.0, CELL_COUNT as f32 - 1e-3);
        let cell = scaled as u32;
        (cell as usize, scaled - cell as f32)
    }

    #[inline]
    fn compute_position(&self, value: f64) -> f32 {
        let (cell, fraction) = self.locate_cell(value);
        self.positions[cell] + fraction * (self.positions[cell + 1] - self.positions[cell])
    }
}

/// The map from standardized columns to the inputs of a network.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct InputMap {
    /// The factor on each column. It is below 1 for a rare indicator or a long tail, whose extreme
    /// rows would otherwise move far in one step.
    pub column_factors: Vec<f64>,
    pub axes: Vec<Axis>,
}

impl InputMap {
    /// The map with no axes.
    pub fn from_sample(sample: &Sample) -> Self {
        let compute_factor = |values| {
            let (low, high) = simd::min_max(values);
            let ratio = TUNING.max_magnitude / high.max(-low);
            ratio.min(1.0).sqrt()
        };
        Self {
            column_factors: sample.x.iter_rows().map(compute_factor).collect(),
            axes: Vec::new(),
        }
    }

    pub fn convert_sample(&self, sample: &Sample) -> Rows {
        let row_count = sample.row_count();
        let mut x = Matrix::zeros(row_count, sample.column_count() + 1);
        for (row, target) in x.iter_rows_mut().enumerate() {
            for ((entry, values), factor) in
                target.iter_mut().zip(sample.x.iter_rows()).zip(&self.column_factors)
            {
                *entry = (values[row] * factor) as f32;
            }
            target[sample.column_count()] = 1.0;
        }
        Rows {
            x,
            positions: self.compute_positions(sample),
            y: Matrix::from_fn(row_count, sample.output_count(), |row, k| {
                sample.y[(k, row)] as f32
            }),
            weights: sample.weights.clone(),
        }
    }

    pub fn compute_positions(&self, sample: &Sample) -> Matrix<f32> {
        Matrix::from_fn(sample.row_count(), self.axes.len(), |row, index| {
            self.axes[index].compute_position(sample.x[(self.axes[index].column, row)])
        })
    }
}

/// Each matrix has a row for each row of the table.
pub struct Rows {
    /// The scaled columns, and then a one.
    pub x: Matrix<f32>,
    /// The position on each axis.
    pub positions: Matrix<f32>,
    pub y: Matrix<f32>,
    pub weights: Vec<f64>,
}
