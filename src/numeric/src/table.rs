//! A borrowed table in row-major or columnar layout.

use std::ops::Range;

use crate::matrix::transpose_into;
use crate::{Matrix, Result, Runtime, linalg, simd};

/// A borrowed table, of finite numbers once preprocessed. Arrays are row-major and data frames are separate columns.
/// Both are read in blocks of rows, so neither is copied in full and both give bit-identical
/// results.
#[derive(Clone, Debug)]
pub struct Table<'a> {
    row_count: usize,
    column_count: usize,
    layout: Layout<'a>,
    value_map: Option<&'a dyn ValueMap>,
}

/// A function of each column that a [`Table`] applies to its values as they are read.
pub trait ValueMap: Sync + std::fmt::Debug {
    /// Replaces some values of one column by their images.
    fn map_values(&self, column: usize, values: &mut [f64]);
}

#[derive(Clone, Debug)]
enum Layout<'a> {
    Rows(&'a [f64]),
    Columns(Vec<&'a [f64]>),
}

impl<'a> Table<'a> {
    /// A table in row-major layout.
    pub fn from_row_major(values: &'a [f64], row_count: usize, column_count: usize) -> Self {
        assert_eq!(
            values.len(),
            row_count * column_count,
            "values.len() must equal {row_count} x {column_count}"
        );
        let layout = Layout::Rows(values);
        Self { row_count, column_count, layout, value_map: None }
    }

    /// A table stored as columns of equal length.
    pub fn from_columns(columns: Vec<&'a [f64]>) -> Self {
        let row_count = columns.first().map_or(0, |column| column.len());
        assert!(
            columns.iter().all(|column| column.len() == row_count),
            "every column must have {row_count} rows"
        );
        Self {
            row_count,
            column_count: columns.len(),
            value_map: None,
            layout: Layout::Columns(columns),
        }
    }

    /// The number of rows.
    pub fn row_count(&self) -> usize {
        self.row_count
    }

    /// The number of columns.
    pub fn column_count(&self) -> usize {
        self.column_count
    }

    /// The same table, read through `value_map`.
    pub fn with_value_map(self, value_map: &'a dyn ValueMap) -> Self {
        Self { value_map: Some(value_map), ..self }
    }

    fn map_block(&self, mut block: Matrix) -> Matrix {
        if let Some(value_map) = self.value_map {
            (block.iter_rows_mut().enumerate())
                .for_each(|(j, values)| value_map.map_values(j, values));
        }
        block
    }

    /// One element.
    #[inline]
    pub fn get(&self, row: usize, column: usize) -> f64 {
        let mut value = [self.get_stored(row, column)];
        if let Some(value_map) = self.value_map {
            value_map.map_values(column, &mut value);
        }
        value[0]
    }

    #[inline]
    fn get_stored(&self, row: usize, column: usize) -> f64 {
        match &self.layout {
            Layout::Rows(values) => values[row * self.column_count + column],
            Layout::Columns(columns) => columns[column][row],
        }
    }

    /// A range of rows, transposed: each column of the table is one row of the result.
    pub fn read_block(&self, rows: Range<usize>) -> Matrix {
        self.map_block(match &self.layout {
            Layout::Rows(values) => {
                let mut block = Matrix::zeros(self.column_count, rows.len());
                let elements =
                    &values[rows.start * self.column_count..rows.end * self.column_count];
                prefetch_values(elements);
                transpose_into(elements, self.column_count, block.as_mut_slice());
                block
            }
            Layout::Columns(columns) => {
                let parts: Vec<_> = columns.iter().map(|column| &column[rows.clone()]).collect();
                Matrix::from_vec(self.column_count, rows.len(), parts.concat())
            }
        })
    }

    /// The given rows, in the layout of [`Table::read_block`].
    pub fn gather_rows(&self, rows: impl ExactSizeIterator<Item = usize>) -> Matrix {
        let rows: Vec<usize> = rows.collect();
        let mut block = Matrix::zeros(self.column_count, rows.len());
        // Process tiles of 32 rows, so that the rows being transposed stay in the L1 cache.
        for (tile, tile_rows) in rows.chunks(32).enumerate() {
            if let Layout::Rows(values) = self.layout {
                tile_rows.iter().for_each(|row| {
                    prefetch_values(&values[row * self.column_count..][..self.column_count])
                });
            }
            for column in 0..self.column_count {
                for (value, &row) in block.row_mut(column)[tile * 32..].iter_mut().zip(tile_rows) {
                    *value = self.get_stored(row, column);
                }
            }
        }
        self.map_block(block)
    }

    /// The number of rows in a block that fits in the L2 cache.
    pub fn block_row_count(&self) -> usize {
        (12_288 / self.column_count.max(1)).clamp(64, 2048).next_multiple_of(64)
    }

    /// `(table - center) * directionsᵀ`, with one row for each row of the table.
    pub fn project_rows(
        &self,
        center: &[f64],
        directions: &Matrix,
        runtime: &Runtime,
    ) -> Result<Matrix> {
        let (axis_count, block_rows) = (directions.row_count(), self.block_row_count());
        let mut projected = Matrix::zeros(self.row_count, axis_count);
        let chunks = projected.as_mut_slice().chunks_mut(block_rows * axis_count.max(1));
        runtime.map_items(
            chunks,
            (block_rows * self.column_count) as f64,
            |block_index, chunk| {
                let projections = self.project_block(block_index, center, directions);
                for (axis, projection) in projections.iter_rows().enumerate() {
                    chunk[axis..]
                        .iter_mut()
                        .step_by(axis_count)
                        .zip(projection)
                        .for_each(|(target, source)| *target = *source);
                }
                Ok(())
            },
        )?;
        Ok(projected)
    }

    /// The transpose of [`Table::project_rows`], with bit-identical values.
    pub fn project_rows_transposed(
        &self,
        center: &[f64],
        directions: &Matrix,
        runtime: &Runtime,
    ) -> Result<Matrix> {
        let (mut projected, block_rows) =
            (Matrix::zeros(directions.row_count(), self.row_count), self.block_row_count());
        runtime.map_items(
            projected.strips_mut(block_rows),
            (block_rows * self.column_count) as f64,
            |block_index, strip| {
                let projections = self.project_block(block_index, center, directions);
                strip
                    .into_iter()
                    .zip(projections.iter_rows())
                    .for_each(|(target, source)| target.copy_from_slice(source));
                Ok(())
            },
        )?;
        Ok(projected)
    }

    fn project_block(&self, block_index: usize, center: &[f64], directions: &Matrix) -> Matrix {
        assert!(
            center.len() == self.column_count && directions.column_count() == self.column_count,
            "center and directions must have one entry per column"
        );
        let block_rows = self.block_row_count();
        let mut block = self.read_block(
            block_index * block_rows..self.row_count.min((block_index + 1) * block_rows),
        );
        for (column, offset) in block.iter_rows_mut().zip(center) {
            simd::map_in_place(column, |value| value - offset);
        }
        linalg::matrix_product(directions.view(), block.view())
    }
}

/// Loads `values` into the cache sequentially. The hardware prefetcher does not predict the reads
/// of a transpose, which otherwise takes three times as long.
fn prefetch_values(values: &[f64]) {
    std::hint::black_box(values.iter().step_by(8).fold(0, |bits, value| bits | value.to_bits()));
}

impl<'a> From<&'a Matrix> for Table<'a> {
    fn from(matrix: &'a Matrix) -> Self {
        Self::from_row_major(matrix.as_slice(), matrix.row_count(), matrix.column_count())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn row_major_and_columnar_layouts_give_equal_blocks() {
        let matrix = Matrix::from_fn(100, 3, |row, column| (10 * row + column) as f64);
        let columns = matrix.transposed();
        let expected = Matrix::from_fn(3, 70, |column, row| matrix[(row + 5, column)]);
        for table in [Table::from(&matrix), Table::from_columns(columns.iter_rows().collect())] {
            assert_eq!(table.read_block(5..75), expected);
            assert_eq!(table.gather_rows([7, 2].into_iter()).row(1), [71.0, 21.0]);
        }
    }
}
