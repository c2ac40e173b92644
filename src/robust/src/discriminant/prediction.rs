//! Classes and their log odds, from the splits of all pairs.

use pp_numeric::{Matrix, Result, Runtime, Table, simd};

use super::calibration::MIN_SEPARATION;
use crate::geometry::subtract_center;

/// The log odds of the predicted class against any other are at least this, also where the splits
/// form a cycle. The most probable class is then always the predicted one.
const MIN_LOG_ODDS: f64 = 1e-9;
const BLOCK_SIZE: usize = 256;

/// The fields of [`super::PairwiseSplits`] that classify a row.
pub struct SplitClassifier {
    /// The median of each column.
    pub center: Vec<f64>,
    /// One row for each split.
    pub directions: Matrix,
    /// One value for each split.
    pub thresholds: Vec<f64>,
    /// One value for each split.
    pub separations: Vec<f64>,
}

impl SplitClassifier {
    /// The class index of each row, by sequential elimination: the best class so far is compared
    /// with each next class by their split.
    pub fn predict_classes(&self, table: &Table<'_>, runtime: &Runtime) -> Result<Vec<usize>> {
        self.map_rows(table, runtime, |row, output| output.push(self.predict_class(row)))
    }

    /// For each row, the log odds of each class against the predicted one, by their split.
    pub fn compute_log_odds(&self, table: &Table<'_>, runtime: &Runtime) -> Result<Matrix> {
        let class_count = self.count_classes();
        let values = self.map_rows(table, runtime, |row, output| {
            let best = self.predict_class(row);
            output.extend((0..class_count).map(|class| match class.cmp(&best) {
                std::cmp::Ordering::Less => {
                    -self.compare_classes(row, class, best).max(MIN_LOG_ODDS)
                }
                std::cmp::Ordering::Equal => 0.0,
                std::cmp::Ordering::Greater => {
                    self.compare_classes(row, best, class).min(-MIN_LOG_ODDS)
                }
            }));
        })?;
        Ok(Matrix::from_vec(table.row_count(), class_count, values))
    }

    fn count_classes(&self) -> usize {
        (1 + 8 * self.thresholds.len()).isqrt().div_ceil(2)
    }

    /// The log odds of `second` against `first < second`, for unit normal densities along the split.
    fn compare_classes(&self, row: &[f64], first: usize, second: usize) -> f64 {
        let split = second * (second - 1) / 2 + first;
        let margin = simd::dot(row, self.directions.row(split)) - self.thresholds[split];
        self.separations[split].max(MIN_SEPARATION) * margin
    }

    fn predict_class(&self, row: &[f64]) -> usize {
        (1..self.count_classes()).fold(0, |best, class| {
            if self.compare_classes(row, best, class) > 0.0 { class } else { best }
        })
    }

    /// Concatenates what `append_row` appends for each centered row.
    fn map_rows<T: Clone + Send>(
        &self,
        table: &Table<'_>,
        runtime: &Runtime,
        append_row: impl Fn(&[f64], &mut Vec<T>) + Sync,
    ) -> Result<Vec<T>> {
        let row_cost = (self.count_classes() * (table.column_count() + 10)) as f64;
        let blocks = runtime.map_ranges(table.row_count(), BLOCK_SIZE, row_cost, |range| {
            let rows = subtract_center(table.read_block(range), &self.center).transposed();
            let mut output = Vec::new();
            rows.iter_rows().for_each(|row| append_row(row, &mut output));
            Ok(output)
        })?;
        Ok(blocks.concat())
    }
}
