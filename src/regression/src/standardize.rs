//! Conversion of the user's table to standardized rows in a pseudo-random order.

use pp_numeric::{Matrix, Result, Runtime, Table, simd};
use serde::{Deserialize, Serialize};

use crate::loss::Loss;
use crate::model::Model;
use crate::sample::{Sample, compute_mean_and_std, scale_to_effective_count, split_into_chunks};
use crate::shuffle::{compute_row_order, order_by_group};

/// The rows read by one task.
const CHUNK_LEN: usize = 1024;

/// The user's data.
#[derive(Clone, Copy)]
pub struct TrainingData<'a> {
    /// The predictors.
    pub x: &'a Table<'a>,
    /// The responses, or class indicators.
    pub y: &'a Table<'a>,
    /// Positive row weights.
    pub weights: Option<&'a [f64]>,
    /// The weight of each response's squared error; by default, one over its variance.
    pub response_weights: Option<&'a [f64]>,
    /// Fixed directions, in this order and in the user's units, instead of a search.
    pub directions: Option<&'a Matrix>,
    /// The index of each row's group. The rows of a group share a fold.
    pub groups: Option<&'a [i64]>,
    /// For each column, 1 or -1 if the output must not fall or rise with it, and otherwise 0.
    pub monotonic_signs: Option<&'a [i8]>,
}

/// The center and scale of each column. A constant column has scale 0.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ColumnScaling {
    /// Weighted means.
    pub center: Vec<f64>,
    /// Weighted standard deviations.
    pub scale: Vec<f64>,
}

impl ColumnScaling {
    /// Scales `columns` to mean 0 and variance 1.
    fn fit_columns(columns: &mut Matrix, weights: &[f64], runtime: &Runtime) -> Result<Self> {
        let cost = weights.len() as f64;
        let moments = runtime.map_items(columns.iter_rows_mut(), cost, |_, values| {
            let (low, high) = simd::min_max(values);
            if low == high {
                values.fill(0.0);
                return Ok((low, 0.0));
            }
            // Dividing by the range first prevents overflow and underflow in the squares.
            let range = high - low;
            simd::map_in_place(values, |value| (value - low) / range);
            let (mean, deviation) = compute_mean_and_std(values, weights);
            let deviation = deviation.max(1e-12);
            simd::map_in_place(values, |value| (value - mean) * (1.0 / deviation));
            Ok((low + mean * range, deviation * range))
        })?;
        let (center, scale) = moments.into_iter().unzip();
        Ok(Self { center, scale })
    }

    /// Applies the scaling to other `columns`.
    fn transform_columns(&self, columns: &mut Matrix) {
        for (column, values) in columns.iter_rows_mut().enumerate() {
            let factor = if self.scale[column] > 0.0 { 1.0 / self.scale[column] } else { 0.0 };
            let mean = self.center[column];
            simd::map_in_place(values, |value| (value - mean) * factor);
        }
    }

    /// Restores standardized class indicators to 0 and 1, and resets the scaling to the identity.
    fn restore_indicators(&mut self, y: &mut Matrix) {
        for (k, values) in y.iter_rows_mut().enumerate() {
            simd::map_in_place(values, |y| (y * self.scale[k] + self.center[k]).round());
        }
        self.center.fill(0.0);
        self.scale.fill(1.0);
    }

    /// Converts standardized responses to their ratios to their means, for a log link.
    fn divide_by_means(&mut self, y: &mut Matrix) {
        for (k, values) in y.iter_rows_mut().enumerate() {
            simd::map_in_place(values, |y| (1.0 + y * self.scale[k] / self.center[k]).max(0.0));
            self.scale[k] = std::mem::take(&mut self.center[k]);
        }
    }

    /// Rescales standardized responses so that their squared errors have `response_weights`.
    fn apply_response_weights(&mut self, y: &mut Matrix, response_weights: &[f64]) {
        let weighted_scales: Vec<f64> = response_weights
            .iter()
            .zip(&self.scale)
            .map(|(weight, scale)| weight.sqrt() * scale)
            .collect();
        let max_scale = simd::min_max(&weighted_scales).1;
        for (k, values) in y.iter_rows_mut().enumerate().filter(|(k, _)| weighted_scales[*k] > 0.0)
        {
            simd::map_in_place(values, |y| y * weighted_scales[k] / max_scale);
            self.scale[k] *= max_scale / weighted_scales[k];
        }
    }
}

/// Copies `table` into a `columns x rows` matrix.
fn read_table(table: &Table<'_>, runtime: &Runtime) -> Result<Matrix> {
    let mut values = Matrix::zeros(table.column_count(), table.row_count());
    let cost = (CHUNK_LEN * table.column_count()) as f64;
    runtime.map_items(split_into_chunks(&mut values, CHUNK_LEN), cost, |index, targets| {
        let start = index * CHUNK_LEN;
        let block = table.read_block(start..table.row_count().min(start + CHUNK_LEN));
        for (target, column) in targets.into_iter().zip(block.iter_rows()) {
            target.copy_from_slice(column);
        }
        Ok(())
    })?;
    Ok(values)
}

/// Returns `weights / max_weight`, or ones. The floor keeps every weight positive.
fn compute_relative_weights(
    weights: Option<&[f64]>,
    max_weight: f64,
    row_count: usize,
) -> Vec<f64> {
    match weights {
        Some(weights) => weights.iter().map(|weight| (weight / max_weight).max(1e-30)).collect(),
        None => vec![1.0; row_count],
    }
}

/// The fitted transform from the user's rows to standardized, weighted rows.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Standardizer {
    max_user_weight: f64,
    /// The weight of a row that has the largest user weight.
    weight_scale: f64,
    pub x_scaling: ColumnScaling,
    pub y_scaling: ColumnScaling,
}

impl Standardizer {
    /// Fits the transform. Also returns the transformed rows, shuffled.
    pub fn fit_data(
        data: TrainingData<'_>,
        loss: Loss,
        seed: u64,
        runtime: &Runtime,
    ) -> Result<(Self, Sample)> {
        let (mut x, mut y) = (read_table(data.x, runtime)?, read_table(data.y, runtime)?);
        let max_user_weight = data.weights.map_or(1.0, |weights| simd::min_max(weights).1);
        let mut weights = compute_relative_weights(data.weights, max_user_weight, x.column_count());
        let mut weight_scale = scale_to_effective_count(&mut weights);
        let x_scaling = ColumnScaling::fit_columns(&mut x, &weights, runtime)?;
        let mut y_scaling = ColumnScaling::fit_columns(&mut y, &weights, runtime)?;

        let (mut row_order, independent_fraction) = compute_row_order(&x, &y, loss, seed);
        let group_starts =
            data.groups.map_or(Vec::new(), |groups| order_by_group(&mut row_order, groups));
        simd::map_in_place(&mut weights, |weight| weight * independent_fraction);
        weight_scale *= independent_fraction;
        let columns = x.iter_rows_mut().chain(y.iter_rows_mut()).chain([weights.as_mut_slice()]);
        runtime.map_items(columns, 2.0 * row_order.len() as f64, |_, values| {
            let reordered: Vec<f64> = row_order.iter().map(|&row| values[row]).collect();
            values.copy_from_slice(&reordered);
            Ok(())
        })?;

        if loss == Loss::Logistic {
            y_scaling.restore_indicators(&mut y);
        } else if matches!(loss, Loss::Tweedie(_)) {
            y_scaling.divide_by_means(&mut y);
        } else if let Some(response_weights) = data.response_weights {
            y_scaling.apply_response_weights(&mut y, response_weights);
        }
        Ok((
            Self { max_user_weight, weight_scale, x_scaling, y_scaling },
            Sample { x, y, weights, group_starts },
        ))
    }

    /// Converts a model of the standardized data to the user's units, about the columns' centers.
    pub fn convert_to_user_units(&self, model: &Model, loss: Loss) -> Model {
        let mut output_scaling = self.y_scaling.clone();
        if matches!(loss, Loss::Tweedie(_)) {
            output_scaling.center = output_scaling.scale.iter().map(|mean| mean.ln()).collect();
            output_scaling.scale.fill(1.0);
        }
        crate::canonical::convert_to_user_units(model, &self.x_scaling, &output_scaling)
    }

    /// Transforms blocks from [`Table::read_block`].
    pub fn transform_block(&self, mut x: Matrix, mut y: Matrix, weights: Option<&[f64]>) -> Sample {
        let mut weights = compute_relative_weights(weights, self.max_user_weight, x.column_count());
        simd::map_in_place(&mut weights, |weight| weight * self.weight_scale);
        self.x_scaling.transform_columns(&mut x);
        self.y_scaling.transform_columns(&mut y);
        Sample::new(x, y, weights)
    }
}
